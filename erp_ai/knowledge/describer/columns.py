"""The columns of a table that could hold keys, and what is in them."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from sqlglot import exp

from erp_ai.knowledge.samples import column, is_plain, select
from erp_ai.results import Field
from erp_ai.source import Source, Table

SAMPLE_ROWS = 5_000
COLUMNS_PER_QUERY = 50
MAX_KEY_LENGTH = 140
PLACEHOLDERS = (0, -1, "")  # what older systems store for "none"

Value = int | str


class Extent(NamedTuple):
    """Over the whole table, without nulls."""

    filled: int
    distinct: int
    low: Value | None
    high: Value | None


@dataclass(eq=False)
class Column:
    source: Source
    table: Table
    field: Field
    seen: Counter[Value]  # in the sample; digits are read as a number, however they are stored
    rows: int  # of the sample
    whole: bool  # the sample is the whole table
    width: int = 0  # of digits that are stored as text with leading zeros

    @cached_property
    def values(self) -> list[Value]:
        return [value for value in self.seen if value not in PLACEHOLDERS]

    @cached_property
    def numbers(self) -> bool:
        return all(isinstance(value, int) for value in self.values)

    @cached_property
    def median(self) -> Value:
        return sorted(self.values)[len(self.values) // 2]

    @cached_property
    def formats(self) -> set[str]:
        """`INV-0012` has the format `a-9`."""
        return {re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", str(value))) for value in self.values}

    @cached_property
    def repeats(self) -> bool:
        return any(self.seen[value] > 1 for value in self.values)

    @cached_property
    def extent(self) -> Extent:
        if self.whole:
            ends = (min(self.values), max(self.values)) if self.numbers else (None, None)
            return Extent(sum(self.seen[value] for value in self.values), len(self.values), *ends)
        own = column(self.field)
        totals: list[exp.Expr] = [exp.Count(this=own), exp.Count(this=exp.Distinct(expressions=[own.copy()]))]
        if self.numbers:
            totals += [exp.Min(this=own.copy()), exp.Max(this=own.copy())]
        filled, distinct, *range_ = self.run(select(self.table, *totals).where(self.is_set()))[0]
        low, high = map(_value, range_ or (None, None))
        return Extent(filled, distinct, low, high)

    def span(self, low: int, high: int) -> tuple[int, int] | None:
        """The least and the greatest number between these bounds, which keep out strays such as 999999."""
        ends = [self.extent.low, self.extent.high]
        strays = not all(isinstance(end, int) and low <= end <= high for end in ends)
        if strays and self.whole:
            ends = list(self.values)
        elif strays:
            own = column(self.field)
            within = own.between(self._literal(low), self._literal(high))
            query = select(self.table, exp.Min(this=own), exp.Max(this=own.copy())).where(within, self.is_set())
            ends = list(map(_value, self.run(query)[0]))
        inside = [end for end in ends if isinstance(end, int) and low <= end <= high]
        return (min(inside), max(inside)) if inside else None

    def holding(self, values: Collection[Value]) -> set[Value]:
        """Those of `values` that are anywhere in this column."""
        if self.whole:
            return self.seen.keys() & values
        _, distinct, low, high = self.extent
        if isinstance(low, int) and isinstance(high, int) and distinct == high - low + 1 and self.field.kind != "text":
            return {value for value in values if isinstance(value, int) and low <= value <= high}
        wanted = map(self._literal, values)
        rows = self.run(select(self.table, column(self.field)).where(column(self.field).isin(*wanted)))
        return set(values).intersection(_value(value) for (value,) in rows)

    def is_set(self) -> exp.Expr:
        """SQL for: this is neither null nor a placeholder."""
        own = column(self.field)
        unset = [self._literal(value) for value in PLACEHOLDERS if value in self.seen]
        return own.isin(*unset).not_() if unset else own.is_(exp.null()).not_()

    def run(self, query: exp.Select) -> list[list[Any]]:
        return self.source.query(query.sql(self.source.dialect)).rows

    def _literal(self, value: Value) -> Value:
        return str(value).zfill(self.width) if self.field.kind == "text" and isinstance(value, int) else value


def read_columns(source: Source, table: Table, only_key: bool = False) -> list[Column]:
    fields = [field for field in table.fields if field.kind in ("text", "integer", "number") and is_plain(field)]
    if only_key:
        fields = [field for field in fields if field.name in (table.primary_key or ("id", table.fields[0].name))]
    columns = []
    for start in range(0, len(fields), COLUMNS_PER_QUERY):
        batch = fields[start : start + COLUMNS_PER_QUERY]
        result = source.query(select(table, *map(column, batch)).limit(SAMPLE_ROWS + 1).sql(source.dialect))
        whole = len(result.rows) <= SAMPLE_ROWS and not result.truncated
        for position, field in enumerate(batch):
            cells = Counter(row[position] for row in result.rows if row[position] is not None)
            seen: Counter[Value] = Counter()
            for cell, count in cells.items():
                if (value := _value(cell)) is None:
                    break
                seen[value] += count
            else:
                padded = [
                    len(cell.strip()) for cell in cells if isinstance(cell, str) and re.fullmatch(r"0\d+ *", cell)
                ]
                columns.append(Column(source, table, field, seen, len(result.rows), whole, max(padded, default=0)))
    return [each for each in columns if each.values]


def _value(cell: Any) -> Value | None:
    """None for what cannot be a key: a flag, a fraction or a long text."""
    if cell is None or isinstance(cell, bool):
        return None
    if isinstance(cell, int | float | Decimal):
        return int(cell) if Decimal(cell).is_finite() and cell == int(cell) else None
    text = str(cell).rstrip()
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    return text if len(text) <= MAX_KEY_LENGTH else None
