"""Whether a report's column has a meaningful sum over some of its rows. `sql.additivity` defines that by name.

A column may carry `origin` (the DocField that it is read from), `is_quantity`, or a decided `is_additive`.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from erp_ai.errors import Fixable
from erp_ai.knowledge.erpnext import read
from erp_ai.results import Field
from erp_ai.site.documents.currencies import COMPANY_OPTION, get_currency_option
from erp_ai.site.reports.currencies import Currencies, Row
from erp_ai.source import Table
from erp_ai.sql.additivity import has_additive_name, is_additive

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

_TOTALS = read("totals")
_UNIT_COLUMNS = {*_TOTALS["units"]["columns"], *_TOTALS["units"]["item_columns"]}
_COUNT_NAME = re.compile(r"(^|_)(count|number_of|no_of|customers|issues|tasks)($|_)")
_BALANCE_NAME = re.compile(r"(^|_)(balance|bal|opening|closing)($|_)")
_AMOUNT_NAME = re.compile("amount|amt|total|value|debit|credit|balance|cost")
_PERIOD_COLUMNS = {"date", "posting_date", "transaction_date", "week", "month", "quarter", "year", "period"}


class Additivity:
    def __init__(self, source: "SiteSource", currencies: Currencies, doctypes: Collection[str]) -> None:
        """`doctypes` are those that the report read."""
        self._source, self._currencies, self._doctypes = source, currencies, doctypes
        self._tables: dict[str, Table | None] = {}

    def has_one_currency(self, field: Field, column: Any, rows: Sequence[Row]) -> bool:
        """Return whether `field` holds no amounts in `rows`, or amounts of one currency. Some are typed Float."""
        if field.kind != "money" and (not _AMOUNT_NAME.search(field.name) or "qty" in field.name or column.is_quantity):
            return True
        filled_rows = [row for row in rows if row.get(field.name)]
        codes = {self._currencies.get_code(column, row) for row in filled_rows}
        if codes != {""}:
            return len(codes) <= 1
        if column.get_currency:
            is_company_amount = column.origin and get_currency_option(column.origin) == COMPANY_OPTION
            return bool(is_company_amount) and not self._currencies.spans_currencies
        row_codes = {row.get("currency") for row in filled_rows}
        return len(row_codes) == 1 and (all(row_codes) or not self._currencies.spans_currencies)

    def is_additive(self, field: Field, column: Any, rows: Sequence[Row]) -> bool:
        """Return whether `field` is known to add up over `rows`, apart from its currency."""
        if column.is_additive is not None:
            return bool(column.is_additive)
        if column.origin and (table := self._get_table(column.origin.parent)):
            return self._is_additive_in_table(field, column, rows, table)
        keys = set(rows[0]) if rows else set()
        if _BALANCE_NAME.search(field.name) and any(_has_several_values(rows, name) for name in _PERIOD_COLUMNS & keys):
            return False
        if self._mixes_directions([row for row in rows if row.get(field.name)]):
            return False
        if field.kind == "money" or (field.kind == "integer" and _COUNT_NAME.search(field.name)):
            return is_additive(field, rows, declared=True)
        if column.is_quantity or (has_additive_name(field) and _UNIT_COLUMNS & keys and "qty" not in field.name):
            field, rows = _rename_field(field, rows, "qty")  # beside an item, a number that is not money needs a unit
        return is_additive(field, rows)

    def _is_additive_in_table(self, field: Field, column: Any, rows: Sequence[Row], table: Table) -> bool:
        field, rows = _rename_field(field, rows, column.origin.fieldname)
        has_units = any(other.link in ("Item", "UOM") or other.name in _UNIT_COLUMNS for other in table.fields)
        if field.name in ("qty", "quantity") and not has_units:
            return True  # a count, since the doctype has neither items nor units
        return is_additive(field, rows, table, declared=field.kind == "money")

    def _mixes_directions(self, rows: Sequence[Row]) -> bool:
        """Return whether `rows` hold both receipts and payments, or both the inputs and the output of stock entries."""
        for doctype in self._doctypes:
            if any(_has_several_values(rows, name) for name in _TOTALS["direction"].get(doctype, ())):
                return True
            for name in _TOTALS["direction_by_presence"].get(doctype, ()):
                if len({bool(row.get(name)) for row in rows}) > 1:
                    return True
        return _has_several_values(rows, "payment_type")

    def _get_table(self, doctype: str) -> Table | None:
        """Return None if the user may run the report but not read `doctype`."""
        if doctype not in self._tables:
            self._tables[doctype] = None
            with suppress(Fixable):
                self._tables[doctype] = self._source.describe(doctype)
        return self._tables[doctype]


def _has_several_values(rows: Sequence[Row], name: str) -> bool:
    return len({str(row.get(name) or "") for row in rows}) > 1


def _rename_field(field: Field, rows: Sequence[Row], name: str) -> tuple[Field, Sequence[Row]]:
    if name == field.name:
        return field, rows
    return replace(field, name=name), [{**row, name: row.get(field.name)} for row in rows]
