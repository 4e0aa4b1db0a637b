"""Real servers and a throwaway Frappe site for the tests. See docs/development.md."""
