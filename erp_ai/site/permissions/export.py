"""Frappe's Export permission, which a download needs on each doctype whose data it shows."""

from collections.abc import Iterable

import frappe
from frappe.permissions import can_export, get_role_permissions

from erp_ai.errors import Refused
from erp_ai.language import _
from erp_ai.site.permissions.access import REPORT, Access

REFUSAL = (
    "You are not allowed to export {0}. A System Manager can tick Export for your role in Role Permissions Manager."
)


def check_export(access: Access, reads: Iterable[str]) -> None:
    """Raise `Refused`, naming every missing permission, unless the user may export all of `reads`."""
    if doctypes := get_unexportable_doctypes(access, reads):
        raise Refused(_(REFUSAL, ", ".join(map(_, doctypes))))


def get_unexportable_doctypes(access: Access, reads: Iterable[str]) -> list[str]:
    """Return the doctypes behind `reads` on which the user lacks the Export permission."""
    missing: set[str] = set()
    for read in reads:
        if read.startswith(REPORT):
            doctype = frappe.db.get_value("Report", read.removeprefix(REPORT), "ref_doctype")
            if not doctype or not can_export(doctype):
                missing.add(doctype or read.removeprefix(REPORT))
            continue
        doctype = access.doctype(read)
        parents = list(access.holders(doctype)) if frappe.get_meta(doctype).istable else [doctype]
        missing.update(parent for parent in parents if not can_export(parent, is_owner=_reads_only_own(parent)))
    return sorted(missing)


def _reads_only_own(doctype: str) -> bool:
    """The permission to export one's own documents is enough for a user who can read no others."""
    return "read" in get_role_permissions(doctype).get("if_owner", {}) and not frappe.share.get_shared(doctype)
