"""Whether a result has the gold rows. Its columns may have any names, come in any order, and include others."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import islice, product

from erp_ai.evaluation.questions import Gold
from erp_ai.evaluation.values import Value, comparable, same
from erp_ai.results import Result

MAX_PAIRINGS = 1_000  # of columns; there are several only when columns hold the same values


def has_rows(result: Result, gold: Gold, ordered: bool) -> bool:
    rows = [list(map(comparable, row)) for row in result.rows if not result.summary(row)]
    if result.truncated or len(rows) != len(gold):
        return False
    money = [field.kind == "money" for field in result.fields]

    def equal(wanted: Sequence[int], positions: Sequence[int]) -> bool:
        ours, theirs = [[row[at] for at in wanted] for row in gold], [[row[at] for at in positions] for row in rows]
        if not ordered:
            ours.sort(key=_order)
            theirs.sort(key=_order)
        return all(
            same(one, other, money[position])
            for pair in zip(ours, theirs, strict=True)
            for one, other, position in zip(*pair, positions, strict=True)
        )

    columns = range(len(gold[0]))
    candidates = [[position for position in range(len(money)) if equal([column], [position])] for column in columns]
    pairings = islice(product(*candidates), MAX_PAIRINGS)
    return any(len(set(positions)) == len(positions) and equal(columns, positions) for positions in pairings)


def has_values(result: Result, values: Sequence[Value]) -> bool:
    """One gold row may also be shown down a column, or as the table's totals."""
    if has_rows(result, [[value] for value in values], ordered=False):
        return True
    totals = [(result.totals[field.name], field) for field in result.fields if field.name in result.totals]
    return all(any(same(value, total, field.kind == "money") for total, field in totals) for value in values)


def _order(row: list[Value]) -> tuple[list[str], list[Decimal]]:
    """Text first, since numbers that count as the same need not be equal."""
    numbers = [value or Decimal(0) for value in row if not isinstance(value, str)]
    return [value if isinstance(value, str) else "" for value in row], numbers
