"""The test site from inside this process: connecting, making users and becoming them."""

import contextlib
import os
import uuid

import frappe
from frappe.utils.password import update_password

from erp_ai.site.access import ROLE
from tests.harness.site import PASSWORD, VARIABLE, Site


def current_site():
    return Site(os.environ[VARIABLE])


def connect():
    """Connect as Administrator. Frappe finds its logs and assets from the working directory."""
    site = current_site()
    os.chdir(site.sites)
    frappe.init(site.name)
    frappe.connect()
    return site


@contextlib.contextmanager
def as_user(user):
    previous = frappe.session.user
    frappe.set_user(user)
    try:
        yield
    finally:
        frappe.set_user(previous)


def make_user(*roles, permissions=None, chat=True, **fields):
    """Commit a new user and return their name. `permissions` maps a doctype to the record or records allowed."""
    frappe.db.commit()
    with as_user("Administrator"):
        user = frappe.get_doc(
            {
                "doctype": "User",
                "email": f"user-{uuid.uuid4().hex[:8]}@example.com",
                "first_name": "Test",
                "send_welcome_email": 0,
                # Frappe asks Gravatar about a user who has no image, each time that they are saved.
                "user_image": "/assets/frappe/images/default-avatar.png",
                "roles": [{"role": role} for role in (*roles, *[ROLE] * chat)],
                **fields,
            }
        ).insert()
        _drop_pending_jobs()
        update_password(user.name, PASSWORD)
        for doctype, names in (permissions or {}).items():
            for name in [names] if isinstance(names, str) else names:
                permit(user.name, doctype, name)
    frappe.db.commit()
    return user.name


def _drop_pending_jobs():
    """Saving a user queues a job to make their Contact, and every test's question would wait behind it."""
    callbacks = frappe.db.after_commit._functions
    for callback in [each for each in callbacks if getattr(each, "__name__", "") == "enqueue_call"]:
        callbacks.remove(callback)


def delete_user(user):
    """Frappe notes when a user was last active just after replying to them. It fails to delete a locked user."""
    frappe.db.get_value("User", user, for_update=True)
    frappe.delete_doc("User", user)


def permit(user, doctype, name, **fields):
    """Add a User Permission, uncommitted. `fields` may give applicable_for, hide_descendants and the like."""
    record = {"doctype": "User Permission", "user": user, "allow": doctype, "for_value": name}
    with as_user("Administrator"):
        return frappe.get_doc(record | {"apply_to_all_doctypes": "applicable_for" not in fields} | fields).insert()
