"""A report's columns and rows as a `Result`: typed, exact, and totalled only where the sum has a meaning."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import frappe

from erp_ai.errors import Fixable
from erp_ai.knowledge.records import Finder
from erp_ai.results import ROW_TYPE, Field, Kind, Result, exact
from erp_ai.site.documents.decimals import quantiser
from erp_ai.site.documents.form import readable
from erp_ai.site.reports.additivity import Additivity
from erp_ai.site.reports.currencies import Currencies, Row
from erp_ai.site.reports.totals import LINKS, NUMBERS, Summaries, column_sum
from erp_ai.site.schema import KINDS
from erp_ai.sql.fetch import fetch, settle

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

HALF_CENT = Decimal("0.005")
MAX_NAMED_COLUMNS = 6


class Sheet:
    def __init__(
        self,
        source: "SiteSource",
        columns: list[Any],
        rows: Sequence[Any],
        currencies: Currencies,
        doctypes: Collection[str],
    ) -> None:
        """`doctypes` are those that the report read."""
        self._additivity = Additivity(source, currencies, doctypes)
        self._currency_columns: list[str] = []
        self._source, self._every, self._currencies = source, columns, currencies
        names = [column.fieldname for column in columns]
        keyed = (dict(row if isinstance(row, dict) else zip(names, row, strict=False)) for row in rows if row)
        self._rows = [row for row in keyed if not _spacer(row, names)]

        summaries = Summaries(columns, cache(self._is_record))
        labels = [summaries.label(row) for row in self._rows]
        for row, label in zip(self._rows, labels, strict=True):
            row[ROW_TYPE] = summaries.kind(label)
        position = summaries.grand_total(labels)
        self._grand = None if position is None else self._rows[position]
        self._data = [row for row in self._rows if not row[ROW_TYPE]]
        self._tree = any(row.get("indent") for row in self._data)
        self._notes = ["Parent rows include the rows under them."] * self._tree

    def drop_summaries(self) -> None:
        if len(self._data) < len(self._rows):
            self._rows, self._grand = self._data, None
            self._notes.append("Its own total rows are left out, as they cover more than this user's rows.")

    def result(self, columns: list[Any], adds_total: bool) -> Result:
        """`columns` are those that may be shown. `adds_total` is whether the desk would add a total row."""
        shown = {column.fieldname: column for column in columns if not column.hidden}
        barred = {column.fieldname for column in self._every if column not in columns}
        self._currency_columns = [name for name in shown if "currency" in name and shown[name].fieldtype != "Currency"]
        fields = [self._field(column, barred) for column in shown.values()]
        totals = self._compute_totals([(field, shown[field.name]) for field in fields if field.numeric], adds_total)
        rows = [row for row in self._rows if not (totals and row is self._grand)]
        for row, following in pairwise(self._data):
            if (following.get("indent") or 0) > (row.get("indent") or 0):
                row[ROW_TYPE] = "group"

        helpers = {name: Field(name) for field in fields for name in (field.link_by, field.currency_by) if name}
        helpers |= {"indent": Field("indent", "integer")} if self._tree else {}
        helpers |= {ROW_TYPE: Field(ROW_TYPE)} if any(row[ROW_TYPE] for row in rows) else {}
        fields += [helper for name, helper in helpers.items() if name not in shown]
        readers = {field.name: _reader(field, shown.get(field.name, frappe._dict())) for field in fields}
        cells, cut = fetch("", lambda _: ([read(row.get(name)) for name, read in readers.items()] for row in rows))
        totals = {name: exact(readers[name](total)) for name, total in totals.items()}
        return Result(
            fields,
            cells,
            cut,
            totals,
            basis=" ".join(filter(None, [_amounts_in(fields, self._currencies), *dict.fromkeys(self._notes)])),
        )

    def _compute_totals(self, numeric: list[tuple[Field, Any]], adds_total: bool) -> dict[str, Any]:
        """Return the totals of the `numeric` fields and their columns. Clear meaningless summary cells."""
        for row, covered_rows in self._iterate_summaries():
            for field, column in numeric:
                if self._is_meaningless(field, column, row, covered_rows):
                    row[field.name] = None
        if not (self._grand or adds_total):
            return {}
        in_one_currency = [
            (field, column)
            for field, column in numeric
            if not field.currency_by and self._additivity.has_one_currency(field, column, self._data)
        ]
        if len(in_one_currency) < len(numeric):
            self._notes.append("Amounts that may be in different currencies are not totalled.")
        additive = [
            field for field, column in in_one_currency if self._additivity.is_additive(field, column, self._data)
        ]
        if self._grand:
            return self._own_totals([field for field, _ in numeric if field in additive or field.kind == "percent"])
        return self._sums(additive)

    def _iterate_summaries(self) -> Iterator[tuple[Row, list[Row]]]:
        """Yield each summary row with the data rows that it covers: those since the last summary, or else all."""
        block: list[Row] = []
        for row in self._rows:
            if row[ROW_TYPE]:
                yield row, block if block and row is not self._grand else self._data
                block = []
            else:
                block.append(row)

    def _is_meaningless(self, field: Field, column: Any, summary: Row, covered_rows: list[Row]) -> bool:
        """Return whether the `summary` row adds up values of `field` that do not add up."""
        if not isinstance(summary.get(field.name), NUMBERS) or not summary[field.name]:
            return False
        filled_rows = [row for row in covered_rows if row.get(field.name)]
        if len(filled_rows) < 2 or summary[ROW_TYPE] == "opening":
            return False
        if not self._additivity.has_one_currency(field, column, filled_rows):
            return True
        if self._tree or summary[ROW_TYPE] == "closing":
            return False
        value, total = exact(summary[field.name]), column_sum(filled_rows, field.name)
        is_sum = abs(value - total) <= HALF_CENT * len(filled_rows)
        return is_sum and not self._additivity.is_additive(field, column, filled_rows)

    def _own_totals(self, fields: list[Field]) -> dict[str, Any]:
        grand = self._grand or {}
        fields = [field for field in fields if isinstance(grand.get(field.name), NUMBERS)]
        for field in fields:
            if field.kind == "money" and not self._tree:
                gap = abs(exact(grand[field.name]) - column_sum(self._data, field.name))
                if gap > HALF_CENT * (len(self._data) + 1):
                    self._notes.append(f"Its Total row is not the sum of its rows under {field.label or field.name}.")
                    return {}
        return {field.name: grand[field.name] for field in fields}

    def _sums(self, fields: list[Field]) -> dict[str, Any]:
        if self._tree or not self._data or len(self._data) < len(self._rows):
            return {}
        filled_fields = (field for field in fields if any(row.get(field.name) not in (None, "") for row in self._data))
        return {field.name: column_sum(self._data, field.name) for field in filled_fields}

    def _field(self, column: Any, barred: set[str]) -> Field:
        name, fieldtype, options = column.fieldname, column.fieldtype or "Data", str(column.options or "")
        kind = KINDS.get(fieldtype) or _kind_of([row.get(name) for row in self._data], fieldtype)
        field = Field(name, kind, readable(str(column.label or "")), fieldtype)
        by = options if options not in barred and any(options in row for row in self._rows) else ""
        if fieldtype == "Link" and not self._only_labels(column) and frappe.db.exists("DocType", {"name": options}):
            return replace(field, link=options)
        if fieldtype == "Dynamic Link":
            return replace(field, link_by=by)
        if column.is_quantity and not any(other.options == "UOM" for other in self._every):
            self._notes.append("A row may add up quantities in different units of measure.")
        return self._assign_currency(field, column, barred) if kind == "money" else field

    def _assign_currency(self, field: Field, column: Any, barred: set[str]) -> Field:
        """Return `field` with its currency, or with the column that holds it for each row."""
        rows = [row for row in self._data or self._rows if isinstance(row.get(field.name), NUMBERS)]
        row_codes = [(row, self._currencies.get_code(column, row)) for row in rows or self._data]
        row_codes = [(row, code) for row, code in row_codes if code or row.get(field.name)]
        codes = {code for _, code in row_codes} or {self._currencies.get_code(column, {})}
        if len(codes) == 1:
            return replace(field, currency=codes.pop())
        if barred & {column.options, "company"}:
            return field
        for summary, covered_rows in self._iterate_summaries():
            if summary.get(field.name):
                covered = {self._currencies.get_code(column, row) for row in covered_rows if row.get(field.name)}
                row_codes.append((summary, covered.pop() if len(covered) == 1 else ""))
        for name in (str(column.options), *self._currency_columns):
            if all(row.get(name, "") == code for row, code in row_codes):
                return replace(field, currency_by=name)
        name = f"{field.name}_currency"
        self._currency_columns.append(name)
        for row, code in row_codes:
            row[name] = code
        return replace(field, currency_by=name)

    def _only_labels(self, column: Any) -> bool:
        """Some reports declare a Link for a heading, or for the title beside a record's name."""
        twin = any(other is not column and other.options == column.options for other in self._every)
        return bool(column.fieldname == "section" or (twin and column.fieldname.endswith("_name")))

    def _is_record(self, doctype: str, name: str) -> bool:
        try:
            return bool(Finder(self._source, self._source.describe(doctype)).named([name]))
        except Fixable:
            return False


def _spacer(row: Row, names: list[str]) -> bool:
    """An empty row. A ledger gives these a balance of zero."""
    values = [row.get(name) for name in names]
    return not any(values) and (0 not in values or any(name not in row for name in names))


def _kind_of(values: list[Any], fieldtype: str) -> Kind:
    """Many reports declare no type, or call a number Data."""
    present = [[value] for value in values if value not in (None, "")]
    return "text" if fieldtype in LINKS else settle(Field(""), present, 0).kind


def _reader(field: Field, column: Any) -> Callable[[Any], Any]:
    quantise, numeric = cache(quantiser(column)), field.numeric  # columns repeat their values

    @cache
    def tidy(value: str) -> str:
        text = readable(value)
        quoted = field.type in LINKS and text.startswith("'") and text.endswith("'")
        return text[1:-1] if quoted else text

    def read(value: Any) -> Any:
        if value is None or value == "":
            return None
        if numeric and isinstance(value, NUMBERS):
            return int(value) if field.kind == "integer" and value == int(value) else quantise(value)
        if isinstance(value, date) and field.kind in ("date", "datetime"):
            return value.date() if isinstance(value, datetime) and field.kind == "date" else value
        return tidy(str(value))

    return read


def _amounts_in(fields: list[Field], currencies: Currencies) -> str:
    money = [field for field in fields if field.kind == "money"]
    codes = {field.currency for field in money}
    unknown = [field.label or field.name for field in money if not (field.currency or field.currency_by)]
    if unknown and currencies.spans_currencies and not currencies.usual:
        return "It is not limited to one company, so its amounts may mix currencies."
    if unknown and currencies.usual:
        return f"The currency of {', '.join(unknown[:MAX_NAMED_COLUMNS])} is not known, and may differ by row."
    if len(codes) > 1 or any(field.currency_by for field in money):
        return "Amounts are in more than one currency."
    return f"Amounts in {codes.pop()}." if len(codes) == 1 and all(codes) else ""
