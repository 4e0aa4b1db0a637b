"""Take rows from the database until they end or reach a cap, in the types that a result holds."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.results import FRACTIONS, MAX_BYTES, MAX_ROWS, Field, Kind, exact, to_wire
from erp_ai.sql.statement import Statement

Execute = Callable[[str], Generator[Sequence[Any], None, None]]
"""Runs a statement, with no parameters, and yields its rows. It may be closed before they end."""


class QueryTimeoutError(Fixable):
    """The database stopped a statement at its time limit."""


def too_slow(seconds: float) -> Fixable:
    return QueryTimeoutError(
        f"The statement was stopped at its time limit of {seconds:g} seconds. Narrow it with a date range or another"
        " filter, and check that every join has its condition."
    )


def add_limit(statement: Statement) -> None:
    """One row more than the cap shows that there are more. SQL Server has no LIMIT, and is simply hung up on."""
    tree = statement.tree
    cap, limit = exp.Literal.number(MAX_ROWS + 1), tree.args.get("limit")
    if statement.dialect == "tsql" or isinstance(tree, exp.Subquery):
        return
    if not limit:
        tree.set("limit", exp.Limit(expression=cap))
    elif limit.text("expression").isdecimal() and float(limit.text("expression")) > MAX_ROWS:
        limit.set("expression", cap)


def fetch(text: str, execute: Execute) -> tuple[list[list[Any]], bool]:
    """The rows, and whether any were left out."""
    rows: list[list[Any]] = []
    room = MAX_BYTES
    with closing(execute(text)) as cursor:
        for raw in cursor:
            row = [value if type(value) in _PLAIN else _plain(value) for value in raw]
            room -= _size(row)
            if room < 0 or len(rows) == MAX_ROWS:
                return rows, True
            rows.append(row)
    return rows, False


def settle(column: Field, rows: list[list[Any]], position: int) -> Field:
    """Give a column the kind of the values that came back, where lineage expected another or could not tell."""
    types = {type(row[position]) for row in rows} - {type(None)}
    kind: Kind = "text"
    if not types:
        return column
    if types <= {int, float, Decimal}:
        whole = types == {int} or (column.kind == "integer" and not any((row[position] or 0) % 1 for row in rows))
        kind = column.kind if column.numeric and column.kind != "integer" else "integer" if whole else "number"
    elif types <= {date, datetime}:
        kind = "date" if types == {date} else "datetime"
    elif types == {str} and column.kind in ("date", "datetime"):  # SQLite keeps dates as text
        read = date.fromisoformat if column.kind == "date" else datetime.fromisoformat
        with suppress(ValueError):
            values = [row[position] and read(row[position]) for row in rows]
            for row, value in zip(rows, values, strict=True):
                row[position] = value
            return column
    return column if kind == column.kind else replace(column, kind=kind, currency="", currency_by="")


_PLAIN = {type(None), str, int, date, datetime}


def _plain(value: Any) -> Any:
    if isinstance(value, FRACTIONS):
        return exact(value) if math.isfinite(value) else None
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, timedelta) and not value.days:  # MariaDB's TIME
        return str(value).zfill(8)
    return to_wire(value)


def _size(row: list[Any]) -> int:
    """As JSON, or a little more. Nearly every row can be measured in one piece."""
    texts = list(map(str, row))
    whole = "".join(texts)
    return (_text_size(whole) if whole.isprintable() else sum(map(_text_size, texts))) + 3 * len(row) + 2


def _text_size(text: str) -> int:
    if text.isprintable():
        return len(text.encode()) + text.count('"') + text.count("\\")
    return len(text.encode("unicode_escape")) + text.count('"')
