"""Permission checks written in Python. No list runs them, so SQL may read only the documents that have passed them."""

import time
from typing import Any, NamedTuple

import frappe
from frappe.model import table_fields
from frappe.model.base_document import get_controller
from frappe.model.document import Document
from frappe.permissions import get_user_permissions, has_controller_permissions

from erp_ai.errors import Refused
from erp_ai.site.permissions.rows import Right, restricted_links

MAX_DOCUMENTS = 2_000

# Each of these denies nothing that its doctype's query condition lists.
MIRRORED = frozenset(
    {
        "frappe.core.doctype.user.user.has_permission",
        "frappe.desk.doctype.event.event.has_permission",
        "frappe.desk.doctype.note.note.has_permission",
        "frappe.desk.doctype.todo.todo.has_permission",
    }
)
CONTACT_HOOK = "frappe.contacts.address_and_contact.has_permission"


class CheckedDocuments(NamedTuple):
    readable: list[Any]  # the names of listed documents whose own fields the user may read
    unopened: list[Any]  # of those whose form does not open, some of which can be readable
    hidden_count: int  # of listed documents that are not readable


def needs_python(meta: Any) -> bool:
    if _overrides_permission_check(meta.name):
        return True
    if frappe.session.user == "Administrator":
        return False
    hooks = frappe.get_hooks("has_permission")
    if any(not _settled_by_list(hook, meta) for hook in hooks.get(meta.name, []) + hooks.get("*", [])):
        return True
    # User Permissions also apply to child rows that are computed, not stored.
    tables = [df for df in meta.fields if df.fieldtype in table_fields and get_user_permissions(frappe.session.user)]
    children = ((df, frappe.get_meta(df.options)) for df in tables)
    return any(any(restricted_links(child, meta.name)) for df, child in children if df.is_virtual or child.is_virtual)


def overrides(doctype: str) -> set[str]:
    """The permission methods that a controller replaces. Cached as hooks are: importing one can take half a second."""

    def find() -> list[str]:
        methods = ("has_permission", "check_permission", "apply_fieldlevel_read_permissions")
        try:
            controller = get_controller(doctype)
        except ImportError:
            raise Refused(f"The app behind {doctype} is missing, so its permissions cannot be checked.") from None
        return [name for name in methods if getattr(controller, name) is not getattr(Document, name)]

    return set(frappe.cache.hget("erp_ai_overrides", doctype, find))


def opens(document: Any, right: Right = "read") -> bool:
    # A share gives the right to read, which on version 15 does not imply the right to select.
    for attempt in dict.fromkeys((right, "read")):
        try:
            if document.has_permission(attempt):
                document.check_permission(attempt)
                return True
        except frappe.PermissionError:
            continue
    return False


def sort_out(doctype: str, right: Right, seconds: float) -> CheckedDocuments:
    """Run the Python permission checks on every listed document of `doctype`, within `seconds`."""
    too_many = Refused(
        f"An app checks each {doctype} separately, and there are too many to check for SQL."
        " Use get_document for one of them, or run_report."
    )
    try:
        names = frappe.get_list(doctype, pluck="name", order_by="name", limit=MAX_DOCUMENTS + 1)
    except frappe.db.ProgrammingError:
        raise Refused(f"Frappe's own list of {doctype} fails for this user. Use get_document.") from None
    if len(names) > MAX_DOCUMENTS:
        raise too_many
    deadline = time.monotonic() + seconds
    readable, unopened = [], []
    for name in names:
        if time.monotonic() > deadline:
            raise too_many
        document = frappe.get_doc(doctype, name)
        if not (is_opened := opens(document, right)):
            unopened.append(name)
        if is_opened or _is_denied_only_by_child_rows(document, right):
            readable.append(name)
    return CheckedDocuments(readable, unopened, len(names) - len(readable))


def _overrides_permission_check(doctype: str) -> bool:
    return bool({"has_permission", "check_permission"} & overrides(doctype))


def _is_denied_only_by_child_rows(document: Any, right: Right) -> bool:
    """Return whether `document` would open but for User Permissions on its child rows. This modifies `document`."""
    # A hook or a controller may deny a document because of a child row, so neither may judge it without them.
    if _overrides_permission_check(document.doctype) or not has_controller_permissions(document, right):
        return False
    document.get_all_children = lambda *_, **__: []
    return opens(document, right)


def _settled_by_list(hook: str, meta: Any) -> bool:
    if hook == CONTACT_HOOK:
        from frappe.contacts.address_and_contact import get_permitted_and_not_permitted_links

        return not get_permitted_and_not_permitted_links(meta.name)["not_permitted_links"]
    return hook in MIRRORED
