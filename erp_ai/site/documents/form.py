"""The values of a document: all that the user may read, or only those that say something."""

import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

import frappe
from frappe.utils import cint

from erp_ai.results import Record
from erp_ai.site.documents.currencies import FieldCurrencies, get_currency_option
from erp_ai.site.documents.decimals import quantiser
from erp_ai.site.permissions.access import Access
from erp_ai.site.permissions.refusals import plain
from erp_ai.site.permissions.rows import literals

STATES = {0: "0 (draft)", 1: "1 (submitted)", 2: "2 (cancelled)"}
# By whether everything was asked for.
MAX_ROWS = {False: 20, True: 30}
MAX_TEXT = {False: 200, True: 2_000}

# Zero is the answer to "has it been paid?" and "has it been delivered?".
ZERO_MATTERS = re.compile(
    r"^(outstanding(_amount)?|grand_total|per_(billed|delivered|received|ordered)|qty|unallocated_amount)$"
)
# These restate other fields, or are about printing.
NOISE = re.compile(r"in_words$|address_display$|^(naming_series|other_charges_calculation|lft|rgt|old_parent|idx)$")
ROW_KEEPING = frozenset(
    ("name", "parent", "parenttype", "parentfield", "docstatus", "owner", "creation", "modified", "modified_by")
)
# What a row says beyond its grid's columns.
ROW_DETAIL = re.compile(r"^(item_name|uom|(delivered|received|returned)_qty|discount_percentage|reference_\w+)$")


class Form:
    def __init__(self, access: Access, doc: Any, everything: bool) -> None:
        self._access, self._doc, self._everything = access, doc, everything
        self._currencies = FieldCurrencies(access.withheld)
        self._amounts_by_currency: dict[str, list[str]] = defaultdict(list)
        self._has_row_currencies = False
        self.mentions: list[Record] = []

    def values(self) -> dict[str, Any]:
        doc = self._doc
        fields = self._access.fields(doc.doctype)
        values = self._read(doc, fields)
        for name in (name for name in values if get_currency_option(fields[name])):
            self._amounts_by_currency[self._currencies.get_document_code(fields[name], (doc.doctype, doc))].append(name)
        values.pop("docstatus", None)
        if doc.meta.is_submittable:
            values = {"name": doc.name, "docstatus": STATES[doc.docstatus], **values}
        for fieldname, child in self._access.children(doc.doctype).items():
            values |= self._table(fieldname, child)
        return values | self._describe_currencies()

    def _describe_currencies(self) -> dict[str, str]:
        """Return an entry for each currency that names the amounts in it."""
        groups = self._amounts_by_currency
        if len(groups) == 1 and not self._has_row_currencies:
            return {f"amounts in {code or 'an unknown currency'}": "all" for code in groups}
        return {f"amounts in {code or 'an unknown currency'}": ", ".join(names) for code, names in groups.items()}

    def _label_rows(self, fieldname: str, fields: dict[str, Any], rows: list[Any], cells: list[dict[str, Any]]) -> None:
        """Record the currency of each amount column in `cells`, or add it to each row where `rows` differ in it."""
        for name, df in fields.items():
            if not get_currency_option(df):
                continue
            parent = (self._doc.doctype, self._doc)
            filled = [(row, values) for row, values in zip(rows, cells, strict=False) if name in values]
            codes = [self._currencies.get_document_code(df, (row.doctype, row), parent) for row, _ in filled]
            if len(set(codes)) == 1:
                self._amounts_by_currency[codes[0]].append(f"{fieldname}.{name}")
                continue
            for (_, values), code in zip(filled, codes, strict=True):
                values[f"{name} (currency)"] = code or "unknown"
                self._has_row_currencies = True

    def _table(self, fieldname: str, child: str) -> dict[str, Any]:
        rows, limit = self._doc.get(fieldname) or [], MAX_ROWS[self._everything]
        fields = self._access.fields(child, self._doc.doctype)
        fields = {name: df for name, df in fields.items() if name not in ROW_KEEPING}
        if not self._everything and any(df.in_list_view for df in fields.values()):
            fields = {name: df for name, df in fields.items() if _in_grid(df)}
        table: dict[str, Any] = {fieldname: [self._read(row, fields) for row in rows[:limit]]} if rows else {}
        self._label_rows(fieldname, fields, rows, table.get(fieldname, []))
        if len(rows) > limit:
            where = f"parent = {literals([str(self._doc.name)])} AND parentfield = '{fieldname}'"
            table[f"{fieldname} (cut)"] = f"first {limit} of {len(rows)} rows; query `tab{child}` WHERE {where}"
        return table

    def _read(self, doc: Any, fields: dict[str, Any]) -> dict[str, Any]:
        # A virtual field has no value until it is computed.
        stored = doc.get_valid_dict() if any(df.is_virtual for df in fields.values()) else doc
        values = {name: shown(df, stored.get(name)) for name, df in fields.items()}
        values = {name: value for name, value in values.items() if value not in (None, "")}
        if not self._everything:
            values = {name: value for name, value in values.items() if _says_something(fields[name], values)}
        self.mentions += named_records(fields, values)
        limit = MAX_TEXT[self._everything]
        return {name: shortened(value, limit) for name, value in values.items()}


def shown(df: Any, value: Any) -> Any:
    if value is None:
        return None
    if df.fieldtype in ("Currency", "Float", "Percent") and not isinstance(value, str):
        return quantiser(df)(value)
    if df.fieldtype == "Datetime":
        return str(value)[:19]
    if df.fieldtype in ("Text Editor", "HTML Editor", "Small Text", "Text"):
        return readable(str(value))
    return value


def readable(text: str) -> str:
    """Without markup, if it has any: "a < b" is not markup."""
    marked = "<" in text and re.search(r"</\w+>|<(br|img)\b", text)
    return plain(re.sub(r"</(p|div|li|td|tr)>", " ", text)) if marked else text


def shortened(value: Any, limit: int) -> Any:
    return f"{value[:limit]}…" if isinstance(value, str) and len(value) > limit else value


def named_records(fields: dict[str, Any], values: Any) -> list[Record]:
    links = (df for df in fields.values() if df.fieldtype in ("Link", "Dynamic Link") and values.get(df.fieldname))
    tables = ((df.options if df.fieldtype == "Link" else values.get(df.options), df.fieldname) for df in links)
    return [Record(table, str(values.get(name))) for table, name in tables if table]


def _in_grid(df: Any) -> bool:
    """Its grid's columns, and the transactions that a row comes from."""
    source = df.fieldtype == "Link" and frappe.db.get_value("DocType", df.options, "is_submittable", cache=True)
    return bool(df.in_list_view or source or ROW_DETAIL.match(df.fieldname))


def _says_something(df: Any, values: dict[str, Any]) -> bool:
    name, value = df.fieldname, values[df.fieldname]
    if name == "status" or ZERO_MATTERS.match(name):
        return True
    if name.endswith("_currency"):
        return bool(value != values.get("currency"))
    if (df.hidden and not name.endswith("_name")) or NOISE.search(name):
        return False
    if df.fieldtype == "Check":
        return bool(value or cint(df.default))  # a box that is usually ticked is news when it is not
    if isinstance(value, int | Decimal):
        same_in_company_currency = name.startswith("base_") and value == values.get(name.removeprefix("base_"))
        return bool(value) and not same_in_company_currency and not (name.endswith("conversion_rate") and value == 1)
    return not (name == "item_name" and value == values.get("item_code"))
