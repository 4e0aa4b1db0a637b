"""Why a user reads only some rows of a doctype. `rows` enforces these limits; this module names them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import frappe
from frappe.model.db_query import DatabaseQuery
from frappe.permissions import get_role_permissions, get_user_permissions

from erp_ai.site.permissions.access import REPORT, Access
from erp_ai.site.permissions.rows import get_allowed_names, has_user_permission_check, restricted_links
from erp_ai.source import Restriction


def get_restrictions(access: Access, reads: Sequence[str], linked_tables: Sequence[str]) -> list[Restriction]:
    """Return the restrictions on `reads`, which are doctypes and "report:<name>" entries."""
    found: list[Restriction] = []
    for read in reads:
        if read.startswith(REPORT):
            found += _get_report_restrictions(access, read.removeprefix(REPORT), linked_tables)
        elif frappe.get_meta(read).istable:
            found += _get_child_restrictions(access, read, reads)
        else:
            found += _get_parent_restrictions(access, read)
    return list(dict.fromkeys(found))


def _get_parent_restrictions(access: Access, doctype: str) -> Iterator[Restriction]:
    right = access.right(doctype)
    if not right or access.why_no_sql(doctype) or not access.rule(doctype).sql:
        return
    yield from _get_list_restrictions(access, doctype)
    if access.rule(doctype).has_python_denials:
        yield Restriction(doctype, "site_rule")


def _get_list_restrictions(access: Access, doctype: str) -> Iterator[Restriction]:
    role, right = get_role_permissions(doctype), access.right(doctype) or "read"
    if not role.get(right):
        yield Restriction(doctype, "share")
        return
    if right in role.get("if_owner", {}):
        yield Restriction(doctype, "owner")
    if allowed := get_allowed_names(doctype):
        yield _build_user_permission(access, doctype, doctype, allowed)
    yield from _get_link_restrictions(access, doctype, doctype)
    if DatabaseQuery(doctype).get_permission_query_conditions():
        yield Restriction(doctype, "site_rule")


def _get_child_restrictions(access: Access, child: str, reads: Sequence[str]) -> Iterator[Restriction]:
    """The rows are taken to be those of the parents in `reads`, or of every readable parent if it has none."""
    parents = access.holders(child)
    for parent in [name for name in parents if name in reads] or parents:
        yield from _get_parent_restrictions(access, parent)
        if has_user_permission_check(parent, "read"):
            yield from _get_link_restrictions(access, child, parent)


def _get_report_restrictions(access: Access, report: str, linked_tables: Sequence[str]) -> Iterator[Restriction]:
    doctype, report_type = frappe.db.get_value("Report", report, ["ref_doctype", "report_type"]) or ("", "")
    found: list[Restriction] = []
    if doctype and access.right(doctype):
        found += _get_list_restrictions(access, doctype)
        if report_type == "Report Builder":
            found += _get_parent_restrictions(access, doctype)
        for child in access.children(doctype).values():
            found += _get_link_restrictions(access, child, doctype)
    permissions = get_user_permissions(access.user)
    for link in sorted(permissions.keys() & set(linked_tables)):
        found.append(_build_user_permission(access, report, link, [each.doc for each in permissions[link]]))
    yield from (replace(restriction, table=report, by_report=True) for restriction in found)


def _get_link_restrictions(access: Access, doctype: str, parent: str) -> Iterator[Restriction]:
    for link_field, allowed in restricted_links(frappe.get_meta(doctype), parent):
        yield _build_user_permission(access, doctype, link_field.options, allowed)


def _build_user_permission(access: Access, doctype: str, link: str, allowed: Sequence[str]) -> Restriction:
    names = () if access.withheld.doctype(link) else tuple(sorted(set(map(str, allowed))))
    return Restriction(doctype, "user_permission", link, names)
