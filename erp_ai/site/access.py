"""Who may chat, who may configure, and why nobody may open a conversation's records.

Conversations are served by erp_ai.api alone. Frappe's own routes are shut to their owner too, because those routes
would not notice that the owner has since lost access to the data in a result.
"""

from typing import Any

import frappe

from erp_ai.site.doctypes import PRIVATE

ROLE = "ERP AI User"
ADMIN_ROLE = "System Manager"


def has_role(role: str) -> bool:
    return frappe.session.user != "Guest" and role in frappe.get_roles()


def may_chat(user: str) -> bool:
    return bool(frappe.db.get_value("User", user, "enabled")) and ROLE in frappe.get_roles(user)


def extend_boot(bootinfo: Any) -> None:
    if has_role(ROLE):
        bootinfo.erp_ai = {"admin": has_role(ADMIN_ROLE)}


def deny_document() -> bool:
    return False


def deny_rows() -> str:
    return "1 = 0"


def refuse_grant(doc: Any, _event: str) -> None:
    if doc.parent in PRIVATE:
        frappe.throw("Conversations are private: no role can be given access to them.", frappe.PermissionError)
