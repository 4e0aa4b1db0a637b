"""Rows that a tool produced, with what is needed to show, total, link and check them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

MAX_ROWS = 100_000
MAX_BYTES = 12_000_000  # of JSON; leaves room under MariaDB's default 16 MB packet
ROW_TYPE = "row_type"
FRACTIONS, _BINARY = (float, Decimal), (bytes, memoryview)  # made once, as every cell is tested

Kind = Literal["text", "integer", "number", "money", "percent", "date", "datetime"]
NUMERIC: tuple[Kind, ...] = ("integer", "number", "money", "percent")


class Record(NamedTuple):
    table: str
    name: str


@dataclass(frozen=True)
class Field:
    """A column of a table or of a result."""

    name: str
    kind: Kind = "text"
    label: str = ""
    type: str = ""  # in the source's own words: "Currency", "varchar(140)"
    link: str = ""  # the table whose record each value names
    link_key: str = "name"  # the column of that table which it matches
    link_by: str = ""  # or the field that holds that table's name, row by row
    stand_ins: tuple[str, ...] = ()  # values that name no record, as in COALESCE(customer, 'None')
    currency: str = ""  # the currency code of every value, when it is known
    currency_by: str = ""  # or the field that holds the code, row by row
    options: tuple[str, ...] = ()
    description: str = ""
    prominent: bool = False  # belongs in a short description of its table
    custom: bool = False  # added to its table by the site or another app
    # In a result: the numbers that the statement's author typed into this column's value (not into its conditions),
    # and whether it reads no data at all. A figure is only as good as these.
    literals: tuple[Decimal, ...] = ()
    constant: bool = False
    # Set on a column that was added to those that a statement selected. "currency" is another field's `currency_by`.
    # "status" marks draft and cancelled rows, and must be shown wherever the rows are. "unit" is a quantity's unit.
    # "period" gives the dates that a row's week, month, quarter or year is limited to.
    annotation: Literal["", "currency", "unit", "status", "period"] = ""

    @property
    def has_unknown_currency(self) -> bool:
        """In a result: whether this is money that may be in several currencies, with nothing to tell them apart."""
        return self.kind == "money" and not (self.currency or self.currency_by)

    @property
    def numeric(self) -> bool:
        return self.kind in NUMERIC


@dataclass(frozen=True)
class Result:
    fields: list[Field]
    rows: list[list[Any]]
    truncated: bool = False
    totals: dict[str, Decimal] = field(default_factory=dict)  # by column; over all rows, or absent
    basis: str = ""  # one line for the reader: company, dates, currency, what was left out
    restriction: str = ""  # why the rows can be only a part of the whole for this user; the toolbox sets it
    sql: str = ""  # the statement as its author wrote it, if there was one
    url: str = ""  # the same rows in the desk
    reads: tuple[str, ...] = ()  # what `Source.stamp` needs: table names, and "report:<name>"
    stamp: str = ""
    # By column, the reads whose data it shows. A column that is absent, as in a result of 0.2.0, shows all `reads`.
    column_reads: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[str]:
        """Unique within a result."""
        return [column.name for column in self.fields]

    @property
    def shown_reads(self) -> tuple[str, ...]:
        """The reads that a download needs the Export permission on."""
        if not self.column_reads:
            return self.reads
        return tuple(dict.fromkeys(read for name in self.columns for read in self.column_reads.get(name, self.reads)))

    def summary(self, row: list[Any]) -> str | None:
        """For a report's own summary row: "opening", "subtotal", "total", "closing", or a tree's "group"."""
        return row[self.columns.index(ROW_TYPE)] if ROW_TYPE in self.columns else None

    def record(self, row: list[Any], position: int) -> Record | None:
        """The record that a cell names, if it names one."""
        if self.summary(row) not in (None, "", "group"):
            return None
        column, value = self.fields[position], row[position]
        table = row[self.columns.index(column.link_by)] if column.link_by else column.link
        return Record(str(table), str(value)) if table and value not in (None, "", *column.stand_ins) else None

    def records(self) -> Iterator[Record]:
        for position, column in enumerate(self.fields):
            if column.link or column.link_by:
                yield from filter(None, (self.record(row, position) for row in self.rows))

    def dumps(self) -> str:
        head = _ADAPTER.dump_python(replace(self, rows=[]), mode="json", exclude_defaults=True)
        rows = [[value if type(value) is str else to_wire(value) for value in row] for row in self.rows]
        return json.dumps({**head, "rows": rows}, ensure_ascii=False, check_circular=False, separators=(",", ":"))

    @staticmethod
    def loads(text: str) -> "Result":
        data = json.loads(text)
        head = _ADAPTER.validate_python({**data, "rows": []})
        for position, column in enumerate(head.fields):
            if read := _READERS.get(column.kind):
                for row in data["rows"]:
                    row[position] = _restore(row[position], read)
        return replace(head, rows=data["rows"])


def exact(value: int | float | Decimal) -> Decimal:
    """A float is good to 15 digits; the rest is noise from binary fractions."""
    if type(value) is Decimal:
        return value
    return Decimal(f"{value:.15g}") if isinstance(value, float) else Decimal(value)


def to_wire(value: Any) -> str | int | None:
    """A cell as JSON carries it. Fractions travel as strings, so that no reader rounds them."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**53 else str(value)
    if isinstance(value, FRACTIONS):
        text = f"{exact(value):f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, _BINARY):
        return bytes(value).decode(errors="replace")
    return str(value)


def _restore(value: Any, read: Callable[[str], Any]) -> Any:
    try:
        return read(value) if isinstance(value, str) else value
    except (ValueError, ArithmeticError):
        return value  # reports put labels such as "Total" in columns of any kind


_ADAPTER = TypeAdapter(Result)
_READERS: dict[Kind, Callable[[str], Any]] = {
    **dict.fromkeys(NUMERIC, Decimal),
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}
