"""Frappe as a source of data and a store of conversations."""
