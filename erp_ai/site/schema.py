"""A doctype as a `Table`, with only what the user may read of it."""

from typing import Any

import frappe

from erp_ai.results import Field, Kind
from erp_ai.site.permissions.access import Access
from erp_ai.site.permissions.refusals import plain
from erp_ai.source import Table

KINDS: dict[str, Kind] = {
    "Check": "integer",
    "Currency": "money",
    "Date": "date",
    "Datetime": "datetime",
    "Duration": "number",
    "Float": "number",
    "Int": "integer",
    "Long Int": "integer",
    "Percent": "percent",
    "Rating": "number",
}


def table(access: Access, doctype: str) -> Table:
    meta = frappe.get_meta(doctype)
    columns = access.columns(doctype)
    parents = tuple(access.holders(doctype)) if meta.istable else ()
    # A child row has its parent's docstatus.
    submittable = any(frappe.get_meta(name).is_submittable for name in parents or [doctype])
    title = meta.get_title_field()
    search = [name for name in meta.get_search_fields() if name in columns and name != "name"]
    leading = {"parent" if meta.istable else "name", "status", title, *search, *["docstatus"] * submittable}
    return Table(
        name=doctype,
        sql_name="" if meta.issingle or meta.is_virtual else f"tab{doctype}",
        fields=tuple(_field(meta, df, parents, name in leading) for name, df in columns.items()),
        primary_key=("name",),
        children=access.children(doctype) if not meta.istable and access.right(doctype) == "read" else {},
        parents=parents,
        title_field=title if title in columns and title != "name" else "",
        search_fields=tuple(search),
        submittable=submittable,
        tree=bool(meta.is_tree) and "lft" in columns,
        description=plain(meta.description) if meta.description else "",
    )


def _field(meta: Any, df: Any, parents: tuple[str, ...], leading: bool) -> Field:
    name, fieldtype, options = df.fieldname, df.fieldtype, df.options or ""
    if fieldtype == "Int" and (df.length or 0) > 11:
        fieldtype = "Long Int"  # as it is stored; the fence trusts an Int to be small
    link = options if fieldtype == "Link" else ""
    if name == "name" and not meta.istable:
        link = meta.name
    elif name == "parent" and len(parents) == 1:
        link = parents[0]
    choices = options.split("\n") if fieldtype == "Select" else parents if name == "parenttype" else ()
    return Field(
        name=name,
        kind=KINDS.get(fieldtype, "text"),
        label=df.label or "",
        type=fieldtype,
        link=link,
        link_by=options if fieldtype == "Dynamic Link" and not link else "",
        currency=_get_site_currency() if fieldtype == "Currency" and not options else "",
        currency_by=options if fieldtype == "Currency" and options.isidentifier() else "",
        options=tuple(filter(None, choices)),
        description=plain(df.description) if df.description else "",
        prominent=leading or (bool(df.reqd or df.in_list_view or df.in_standard_filter) and name != "naming_series"),
        custom=bool(df.get("is_custom_field")),
    )


def _get_site_currency() -> str:
    """Return the currency that the desk shows for a field without options. ERPNext's companies each have their own."""
    return "" if "erpnext" in frappe.get_installed_apps() else frappe.db.get_default("currency") or ""
