"""Frappe remembers permissions for a whole request or job, and its transaction keeps seeing old data."""

import frappe


def forget() -> None:
    """Unlike `frappe.set_user`, this leaves the session and the request's arguments alone."""
    if not frappe.db.transaction_writes:
        # Not `frappe.db.commit`, which would also run whatever the caller has put off until then.
        frappe.db.sql("commit and chain")
    elif getattr(frappe.local, "job", None):
        frappe.db.commit()
    # Otherwise a request has unsaved work, which is not ours to commit. Its view is no older than the request.

    frappe.local.cache = {}
    frappe.local.role_permissions = {}
    frappe.local.user_perms = None
    frappe.local.system_settings = None
    frappe.db.value_cache.clear()
    getattr(frappe.local, "request_cache", {}).clear()
    # Version 16 keeps this one fresh with a thread, which a forked job does not inherit.
    if client_cache := getattr(frappe, "client_cache", None):
        client_cache.clear_cache()
