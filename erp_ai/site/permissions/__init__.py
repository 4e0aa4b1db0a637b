"""What the signed-in user may read. `access.Access` is the way in; docs/security.md states the rules in prose.

Outside this folder: `site.access` has the roles that may chat, and `sql.scope` the pass that applies the row
rules. `site.reports.sandbox` keeps a report from writing, and `site.reports.builder` reads a saved view's columns.
"""
