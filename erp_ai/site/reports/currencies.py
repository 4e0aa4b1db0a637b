"""What currency a report's amounts are in. The desk assumes the site's default one, whatever the company.

A column's `get_currency`, if set, is a function of a row that overrides what the column declares.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import frappe

from erp_ai.site.documents.currencies import COMPANY_OPTION, FieldCurrencies, get_currency_option, get_deciding_fields
from erp_ai.site.permissions import catalogue
from erp_ai.site.permissions.withheld import Withheld

Row = dict[str, Any]
CurrencyGetter = Callable[[Row], str]


class Currencies:
    def __init__(self, withheld: Withheld, filters: Mapping[str, Any], reads: Mapping[str, Collection[str]]) -> None:
        """`filters` are those that the report ran with. `reads` maps each of its statements to the doctypes in it."""
        self.fields, self._withheld, self._reads = FieldCurrencies(withheld), withheld, reads
        company = filters.get("company") or filters.get("Company")
        self._company = company if isinstance(company, str) else ""
        self._presented: str = filters.get("presentation_currency") or ""
        self.usual = self._presented or self.fields.by_company.get(self._company, self.fields.common_code)
        self._table_codes: dict[tuple[str, str], set[str]] = {}

    @cached_property
    def spans_currencies(self) -> bool:
        """Whether the report may have read amounts of several currencies without saying which is which."""
        doctypes = {doctype for names in self._reads.values() for doctype in names}
        return (not self.usual and any(map(_kept_by_company, doctypes))) or self._reads_foreign_amounts

    def get_code(self, column: Any, row: Row) -> str:
        """Return the currency of `column` in `row`, or "" if it cannot be known."""
        if column.get_currency:
            return str(column.get_currency(row))
        option = str(column.options or "")
        if row.get(option):
            return str(row[option])
        if self.fields.is_code(option):
            return option
        code = self.get_company_code(row)
        if option.startswith("Company:") or re.search("^base_|company_currency", column.fieldname):
            return code
        # A column that declares nothing may be in the row's own currency, or in that of a document that was read.
        return code if (row.get("currency") or code) == code and not self._reads_foreign_amounts else ""

    def get_company_code(self, row: Row) -> str:
        return self._presented or self.fields.by_company.get(row.get("company", ""), self.usual)

    def build_getter(self, df: Any, link_columns: Mapping[str, str], rows: Sequence[Row]) -> CurrencyGetter:
        """Return the currency getter of a column that is read from the DocField `df`.

        `link_columns` maps a doctype to the column of `rows` that names its documents.
        """
        option = get_currency_option(df)
        doctypes = _find_deciding_doctypes(df.parent, option)
        link_column, codes = "", {}
        if len(doctypes) == 1 and (link_column := link_columns.get(doctypes[0], "")):
            names = list({row.get(link_column) for row in rows} - {None})
            codes = self._load_codes(doctypes[0], option, {"name": ("in", names)}, by_name=True)

        def get_code(row: Row) -> str:
            if code := codes.get(row.get(link_column)) or self.fields.get_code(option, row.get):
                return code
            if option == COMPANY_OPTION and self.usual:
                return self.usual
            possible_codes = self._get_possible_codes(df) or {self.usual}
            return min(possible_codes) if len(possible_codes) == 1 else ""

        return get_code

    @cached_property
    def _reads_foreign_amounts(self) -> bool:
        """Whether a statement uses an amount field that some document holds in other than its company's currency."""
        for statement, doctypes in self._reads.items():
            words = {word for alias, word in re.findall(r"""(\bas\s+[`"']?)?(\w+)""", statement.lower()) if not alias}
            for df in (df for doctype in doctypes for df in frappe.get_meta(doctype).fields if df.fieldname in words):
                is_foreign = get_currency_option(df) not in ("", COMPANY_OPTION)
                if is_foreign and self._get_possible_codes(df) - {self.usual}:
                    return True
        return False

    def _get_possible_codes(self, df: Any) -> set[str]:
        """Return the currencies that the amount `df` has in any document of the report's company."""
        option = get_currency_option(df)
        if (df.parent, option) not in self._table_codes:
            codes = self._table_codes[df.parent, option] = set()
            for doctype in _find_deciding_doctypes(df.parent, option):
                is_limited = self._company and frappe.get_meta(doctype).has_field("company")
                codes.update(
                    self._load_codes(doctype, option, {"company": self._company} if is_limited else {}).values()
                )
        return self._table_codes[df.parent, option]

    def _load_codes(self, doctype: str, option: str, filters: dict[str, Any], by_name: bool = False) -> dict[Any, str]:
        """Return the currency for `option` of the documents that match `filters`, by name or by distinct value."""
        meta = frappe.get_meta(doctype)
        fieldnames = [name for name in get_deciding_fields(option) if meta.has_field(name)]
        if meta.issingle or meta.is_virtual or any(self._withheld.field(doctype, name) for name in fieldnames):
            return {None: ""}
        fieldnames += ["name"] if by_name else []
        documents = frappe.get_all(doctype, fields=fieldnames, filters=filters, distinct=True, order_by=None)
        codes = {row.get("name", index): self.fields.get_code(option, row.get) for index, row in enumerate(documents)}
        return {key: code for key, code in codes.items() if code}


def _find_deciding_doctypes(doctype: str, option: str) -> list[str]:
    """Return `doctype` if its own fields decide the currency for `option`, or else its parents whose fields do."""
    fieldnames = get_deciding_fields(option)
    meta = frappe.get_meta(doctype)
    if not meta.istable or meta.has_field(fieldnames[0]):
        return [doctype] if any(map(meta.has_field, fieldnames)) else []
    return [parent for parent in catalogue.holders(doctype) if frappe.get_meta(parent).has_field(fieldnames[0])]


def _kept_by_company(doctype: str) -> bool:
    return any(df.options in ("Company", "Currency") for df in frappe.get_meta(doctype).get_link_fields())
