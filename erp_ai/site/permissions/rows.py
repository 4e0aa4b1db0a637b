"""The rows of a doctype that the user may read, as a SQL condition on its table.

The list's condition is Frappe's own text. The form (`frappe.permissions.has_permission`) asks more:

    shared with the user, or (allowed by hooks, and by a role, and by User Permissions on the document and its rows)

A document must pass both, with one exception: a User Permission on a child row's Link hides that row and, as in the
list, not the document's own fields. Hooks are Python, and `controllers` deals with them. The rest is written here.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import frappe
from frappe.core.doctype.server_script.server_script_utils import get_server_script_map
from frappe.permissions import get_allowed_docs_for_doctype, get_role_permissions, get_user_permissions
from pymysql.converters import escape_item

from erp_ai.errors import Refused
from erp_ai.sql.scope import all_of

Right = Literal["read", "select"]


class RowRule(NamedTuple):
    header: str  # the documents whose own fields the user may read
    form: str  # the subset whose form opens, since every child row is permitted too


def literals(values: Iterable[Any]) -> str:
    return ", ".join(escape_item(value, "utf8mb4") for value in values)


def row_rule(meta: Any, right: Right) -> RowRule:
    listed = _indexable(_list_rule(meta.name), meta)
    if frappe.session.user == "Administrator":
        return RowRule(listed, listed)
    rules = _role_rule(meta, right)
    shared_rule = _build_shared_rule(meta.name, f"`tab{meta.name}`.`name`") if any(rules) else ""
    return RowRule(*(all_of(listed, _include_shared(rule, shared_rule)) for rule in rules))


def build_child_row_rule(child: Any, parent: str) -> str:
    """Return the condition on the table of `child` that User Permissions set for its rows in a `parent` document."""
    table = f"`tab{child.name}`"
    if not (condition := _links_allowed(child, parent, table)) or not has_user_permission_check(parent, "read"):
        return ""
    return _include_shared(condition, _build_shared_rule(parent, f"{table}.`parent`"))


def has_user_permission_check(doctype: str, right: Right) -> bool:
    """Return whether User Permissions limit `doctype`. They do not limit Administrator, a share or an owner's right."""
    role = get_role_permissions(doctype)
    return frappe.session.user != "Administrator" and bool(role.get(right)) and right not in role.get("if_owner", {})


def get_allowed_names(doctype: str) -> list[str]:
    """Return the documents of `doctype` that User Permissions on `doctype` itself allow, or none if it has no limit."""
    return list(get_allowed_docs_for_doctype(get_user_permissions(frappe.session.user).get(doctype, []), doctype))


def restricted_links(meta: Any, doctype: str) -> Iterator[tuple[Any, list[str]]]:
    """The Link fields of `meta` that User Permissions limit within a document of `doctype`, and the values allowed."""
    permissions = get_user_permissions(frappe.session.user)
    for df in meta.get_link_fields() if permissions else ():
        if df.options in permissions and not df.ignore_user_permissions:
            allowed = get_allowed_docs_for_doctype(permissions[df.options], doctype)
            if allowed:
                yield df, allowed


def _list_rule(doctype: str) -> str:
    query = frappe.get_list(doctype, fields=["name"], order_by=None, run=False)
    if hasattr(query, "walk"):  # version 16
        text, values = query.walk()
        query = text % {name: literals([value]) for name, value in values.items()}
    table = re.escape(f"`tab{doctype}`")
    shape = rf"select\s+(?:{table}\.)?`?name`?\s+from\s+{table}(?:\s+where\s+(.+))?"
    if not (found := re.fullmatch(shape, str(query).strip(), re.IGNORECASE | re.DOTALL)):
        raise Refused(f"SQL cannot apply the permissions of {doctype}. Use get_document or run_report.")
    return f"{found[1]}\n" if found[1] else ""  # a hook's condition may end in a comment


def _indexable(rule: str, meta: Any) -> str:
    """Frappe lets blank links through with `IFNULL(link, '') = ''`, which keeps MariaDB off the link's index."""
    links = "|".join(re.escape(df.fieldname) for df in meta.get_link_fields())
    blank = rf"(?<=\()ifnull\(((?:`tab{re.escape(meta.name)}`\.)?`(?:{links})`), ?''\)=''(?= or )"
    return re.sub(blank, r"\1 IS NULL OR \1=''", rule, flags=re.IGNORECASE)


def _build_shared_rule(doctype: str, column: str) -> str:
    shared = sorted(frappe.share.get_shared(doctype))
    return f"{column} IN ({literals(shared)})" if shared else ""


def _include_shared(condition: str, shared_rule: str) -> str:
    return f"({condition}) OR {shared_rule}" if condition and shared_rule else condition


def _role_rule(meta: Any, right: Right) -> RowRule:
    """What the form asks of a document that is not shared, short of what the list is known to have asked."""
    role = get_role_permissions(meta)
    if not role.get(right):
        return RowRule("FALSE", "FALSE")  # version 15 lists everything for a user with one share and a User Permission
    if right in role.get("if_owner", {}):
        # The list drops this for a user who may also select. Owners are exempt from User Permissions.
        owned = f"`tab{meta.name}`.`owner` = {literals([frappe.session.user])}"
        return RowRule(owned, owned)
    if not get_user_permissions(frappe.session.user):
        return RowRule("", "")
    conditions = []
    if _has_query_conditions(meta.name):
        # Version 15 joins those on without brackets, so an OR among them cancels User Permissions.
        conditions.append(_links_allowed(meta, meta.name, f"`tab{meta.name}`"))
        if allowed := get_allowed_names(meta.name):
            conditions.append(f"`tab{meta.name}`.`name` IN ({literals(allowed)})")
    child_conditions = [_children_allowed(meta, df) for df in meta.get_table_fields()]
    return RowRule(all_of(*conditions), all_of(*child_conditions, *conditions))


def _children_allowed(meta: Any, table_field: Any) -> str:
    child = frappe.get_meta(table_field.options)
    if child.is_virtual or not (allowed := _links_allowed(child, meta.name, "_row")):
        return ""
    return (
        f"NOT EXISTS (SELECT 1 FROM `tab{child.name}` _row WHERE _row.parent = `tab{meta.name}`.`name`"
        f" AND _row.parenttype = {literals([meta.name])} AND _row.parentfield = {literals([table_field.fieldname])}"
        f" AND NOT ({allowed}))"
    )


def _links_allowed(meta: Any, doctype: str, table: str) -> str:
    blank = [] if frappe.get_system_settings("apply_strict_user_permissions") else [""]
    conditions = []
    for df, allowed in restricted_links(meta, doctype):
        value = "''" if df.is_virtual else f"IFNULL({table}.`{df.fieldname}`, '')"
        conditions.append(f"{value} IN ({literals(blank + allowed)})")
    return all_of(*conditions)


def _has_query_conditions(doctype: str) -> bool:
    hooks = frappe.get_hooks("permission_query_conditions")
    return bool(
        hooks.get(doctype) or hooks.get("*") or get_server_script_map().get("permission_query", {}).get(doctype)
    )
