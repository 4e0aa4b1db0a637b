"""The fields of a doctype that its form shows this user. Frappe's lists skip these rules for core doctypes."""

from collections.abc import Collection
from typing import Any

import frappe
from frappe.model import data_fieldtypes

from erp_ai.site.permissions.withheld import Withheld


def _standard(*fields: tuple[str, str, str, str]) -> dict[str, Any]:
    keys = ("fieldname", "fieldtype", "label", "options")
    return {field[0]: frappe._dict(zip(keys, field, strict=True)) for field in fields}


NAME = _standard(("name", "Data", "ID", ""))
AUDIT = _standard(
    ("docstatus", "Int", "Document Status", ""),
    ("idx", "Int", "Index", ""),
    ("owner", "Link", "Created By", "User"),
    ("creation", "Datetime", "Created On", ""),
    ("modified", "Datetime", "Last Updated On", ""),
    ("modified_by", "Link", "Last Updated By", "User"),
)
OF_CHILD = _standard(
    ("parent", "Dynamic Link", "Parent", "parenttype"),
    ("parenttype", "Data", "Parent Type", ""),
    ("parentfield", "Data", "Parent Field", ""),
)
OF_PARENT = _standard(("_assign", "Text", "Assigned To", ""), ("_user_tags", "Data", "Tags", ""))


def form_fields(meta: Any, holder: Any, withheld: Withheld) -> dict[str, Any]:
    """`holder` is the doctype whose role permissions apply: the parent, for a child table."""
    own = {df.fieldname: df for df in _shown(meta, holder, withheld) if df.fieldtype in data_fieldtypes}
    return NAME | (OF_CHILD if meta.istable else {}) | own | AUDIT


def search_fields(meta: Any, withheld: Withheld) -> dict[str, Any]:
    """All that a user who may only select a document gets to see of it."""
    offered = meta.get_search_fields()
    return {name: df for name, df in form_fields(meta, meta, withheld).items() if name in offered}


def table_fields(meta: Any, withheld: Withheld) -> dict[str, str]:
    tables = {df.fieldname for df in meta.get_table_fields()}
    shown = (df for df in _shown(meta, meta, withheld, among=tables))
    # Knowing that it is not ours saves loading every child's fields: ours are children of our own doctypes only.
    return {df.fieldname: df.options for df in shown if not withheld.doctype(df.options, module="")}


def hidden_indexes(meta: Any, shown: Collection[str]) -> list[str]:
    hidden = {df.fieldname for df in meta.fields if df.fieldtype in data_fieldtypes and df.fieldname not in shown}
    parts = frappe.db.sql(f"show index from `tab{meta.name}`", as_dict=True) if hidden else ()
    return sorted({part.Key_name for part in parts if part.Column_name in hidden})


def _shown(meta: Any, holder: Any, withheld: Withheld, among: set[str] | None = None) -> list[Any]:
    fields = [df for df in meta.fields if among is None or df.fieldname in among]
    if frappe.session.user != "Administrator":
        levels = {0, *holder.get_permlevel_access("read")}
        # Not `get_masked_fields`: Frappe caches that for each user, and keeps it when their roles change.
        unmasked = meta.get_permlevel_access("mask")
        fields = [
            df
            for df in fields
            if (df.permlevel or 0) in levels and (not getattr(df, "mask", 0) or df.permlevel in unmasked)
        ]
    return [df for df in fields if not withheld.docfield(meta, df)]
