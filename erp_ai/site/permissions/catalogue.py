"""Every doctype that the user can read something of, from a few queries: loading each one's metadata takes seconds."""

import frappe

from erp_ai.site.permissions.withheld import Withheld
from erp_ai.source import Entry

TABLE_FIELDS = """
    select parent, fieldname, options, permlevel from tabDocField
    where fieldtype in ('Table', 'Table MultiSelect') and not is_virtual and parenttype = 'DocType' and {only}
    union all
    select dt, fieldname, options, permlevel from `tabCustom Field`
    where fieldtype in ('Table', 'Table MultiSelect') and not is_virtual and {only}
"""
# Frappe ignores custom role permissions on these.
FIXED = ("DocType", "DocField", "DocPerm", "Custom DocPerm")


def holders(child: str) -> list[str]:
    """The doctypes that have a table of `child`, whoever may read them."""
    return sorted({row[0] for row in frappe.db.sql(TABLE_FIELDS.format(only="options = %(child)s"), {"child": child})})


def entries(withheld: Withheld) -> list[Entry]:
    doctypes = frappe.db.sql("select name, module, istable, issingle, custom from tabDocType order by name")
    offered = [row for row in doctypes if not withheld.doctype(row[0], row[1] or "")]
    everything = frappe.session.user == "Administrator"
    reads, selects = _role_rights()
    shared = frappe.db.sql_list(
        "select distinct share_doctype from tabDocShare where `read` = 1 and (user = %s or everyone = 1)",
        frappe.session.user,
    )
    read = {
        name for name, *_ in offered if everything or (name, 0) in reads or (name in shared and name not in selects)
    }

    moved = frappe.db.sql("select doc_type, field_name, value from `tabProperty Setter` where property = 'permlevel'")
    levels = {(doctype, field): frappe.utils.cint(value) for doctype, field, value in moved}
    children = set()
    for parent, field, child, standard in frappe.db.sql(TABLE_FIELDS.format(only="true")):
        level = levels.get((parent, field), standard)
        reachable = parent in read and (everything or not level or (parent, level) in reads)
        if reachable and (parent.lower(), field) not in withheld.listed:
            children.add(child)

    return [
        Entry(name, "child" if child else "single" if single else "table", module or "", bool(custom))
        for name, module, child, single, custom in offered
        if (name in children if child else name in read or name in selects)
    ]


def _role_rights() -> tuple[set[tuple[str, int]], set[str]]:
    rules = frappe.db.sql(
        """
        select parent, permlevel, `read`, `select` from tabDocPerm
        where role in %(roles)s
        and (parent in %(fixed)s or parent not in (select parent from `tabCustom DocPerm` where parent is not null))
        union all
        select parent, permlevel, `read`, `select` from `tabCustom DocPerm`
        where role in %(roles)s and parent not in %(fixed)s
        """,
        {"roles": frappe.get_roles(), "fixed": FIXED},
    )
    reads = {(doctype, level) for doctype, level, read, _ in rules if read}
    return reads, {doctype for doctype, level, _, select in rules if select and not level}
