"""Trace the columns of a Query Report to the fields that they select, which say what their values mean."""

import re
from collections.abc import Sequence
from typing import Any

import frappe
import sqlglot
from sqlglot import exp

from erp_ai.site.documents.currencies import get_currency_option

_PARAMETER = re.compile(r"%\(\w+\)s")
_NUMERIC_TYPES = ("Currency", "Float", "Int", "Percent")


def trace_origins(query: str, fieldnames: Sequence[str], columns: Sequence[Any]) -> None:
    """Set `origin`, a DocField, on each of `columns` that `query` computes from numeric fields of one currency.

    `fieldnames` are the names of the report's columns in the order of the SELECT list.
    """
    try:
        select = sqlglot.parse_one(_PARAMETER.sub("NULL", query).replace("%%", "%"), "mysql")
    except sqlglot.errors.SqlglotError:
        return
    if not isinstance(select, exp.Select) or select.is_star or len(select.expressions) != len(fieldnames):
        return
    tables = [table for table in select.find_all(exp.Table) if table.parent_select is select]
    doctypes = {table.alias_or_name: frappe.db.exists("DocType", table.name.removeprefix("tab")) for table in tables}
    metas = {alias: frappe.get_meta(doctype) for alias, doctype in doctypes.items() if doctype}
    expressions = dict(zip(fieldnames, select.expressions, strict=True))
    for column in columns:
        expression = expressions.get(column.fieldname)
        if not expression or expression.find(exp.Select, exp.Count):
            continue
        fields = [_find_field(node, metas) for node in expression.find_all(exp.Column)]
        numeric_fields = [df for df in fields if df and df.fieldtype in _NUMERIC_TYPES]
        if not numeric_fields or not all(fields):
            continue
        if expression.find(exp.Avg, exp.Min, exp.Max, exp.Window):
            column.is_additive = False
        is_plain = len(set(map(get_currency_option, numeric_fields))) == 1 and not expression.find(exp.Mul, exp.Div)
        if is_plain:
            column.origin = numeric_fields[0]
            if get_currency_option(column.origin) and column.fieldtype in (None, "", "Data", "Float"):
                column.fieldtype = "Currency"
            if not frappe.get_meta(column.origin.parent).istable and any(meta.istable for meta in metas.values()):
                column.is_additive = False  # the join repeats a parent's value for each of its child rows


def _find_field(column: exp.Column, metas: dict[str, Any]) -> Any:
    """Return the DocField that `column` refers to, or None. A standard field such as `docstatus` has a placeholder."""
    if column.name in frappe.model.default_fields:
        return frappe._dict(fieldname=column.name)
    candidates = (meta.get_field(column.name) for alias, meta in metas.items() if column.table in ("", alias))
    return next(filter(None, candidates), None)
