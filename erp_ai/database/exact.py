"""Keep SQLite's sums exact. It holds decimals as binary floats, so that 100.10 - 100 comes to 0.0999999999999943.

    SELECT SUM(debit - credit) ...
    SELECT exact_sum(exact_add(debit, -(credit))) ...

A float holds 15 digits of each term, so rounding a sum to 15 digits of its terms' size gives the decimal answer.
"""

import math
import re
import sqlite3
import sys
from typing import Any

from sqlglot import exp

from erp_ai.sql.functions import is_windowed, name_of
from erp_ai.sql.statement import Statement

_WINDOWS = sys.version_info >= (3, 11)
_ADDING = {"SUM": "sum", "TOTAL": "sum", "AVG": "average"}
_LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def rewrite(statement: Statement) -> None:
    for node in reversed(list(statement.tree.find_all(exp.Anonymous, exp.Add, exp.Sub))):
        if isinstance(node, exp.Anonymous):
            if name_of(node) in _ADDING and _has_fractions(node, statement) and (_WINDOWS or not is_windowed(node)):
                _make_exact(node)
        elif _has_fractions(node, statement):
            second = node.expression if isinstance(node, exp.Add) else exp.Neg(this=exp.Paren(this=node.expression))
            node.replace(exp.Anonymous(this="exact_add", expressions=[node.this, second]))


def _make_exact(call: exp.Expr) -> None:
    name = name_of(call)
    call.set("this", f"{'running' if is_windowed(call) else 'exact'}_{_ADDING[name]}")
    if name == "TOTAL":  # a sum that is never NULL and never an integer
        while isinstance(call.parent, exp.Filter | exp.Window) and call.arg_key == "this":
            call = call.parent
        filled = exp.Anonymous(this="COALESCE")
        call.replace(exp.Paren(this=exp.Add(this=filled, expression=exp.Literal.number("0.0"))))
        filled.set("expressions", [call, exp.Literal.number(0)])


def _has_fractions(node: exp.Expr, statement: Statement) -> bool:
    for column in node.find_all(exp.Column):
        relation = statement.relations.get(column.table)
        field = relation.field(column.name) if relation else None
        if field is None or field.kind in ("money", "number", "percent"):
            return True
    return False


def register(connection: sqlite3.Connection) -> None:
    connection.create_function("exact_add", 2, _add, deterministic=True)
    classes: dict[str, tuple[Any, Any]] = {"sum": (_Sum, _RunningSum), "average": (_Average, _RunningAverage)}
    for name, (whole, running) in classes.items():
        connection.create_aggregate(f"exact_{name}", 1, whole)
        if sys.version_info >= (3, 11):
            connection.create_window_function(f"running_{name}", 1, running)


def _rounded(total: float, size: float) -> float:
    return round(total, 14 - math.floor(math.log10(size))) if isinstance(total, float) and 0 < size < 1e14 else total


def _number(value: Any) -> float:
    """Text and blobs as SQLite's own arithmetic reads them."""
    if isinstance(value, int | float):
        return value
    found = _LEADING_NUMBER.match(value if isinstance(value, str) else value.decode(errors="replace"))
    return 0 if not found else int(found[0]) if found[0].strip().lstrip("+-").isdigit() else float(found[0])


def _add(left: Any, right: Any) -> float | None:
    if left is None or right is None:
        return None
    left, right = _number(left), _number(right)
    return _rounded(left + right, max(abs(left), abs(right)))


class _Sum:
    """Its step is a list's own method, so that no Python runs for each row."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.step = self.values.append

    def finalize(self) -> float | None:
        terms, types = self.values, set(map(type, self.values))
        if not types <= {int, float}:
            terms = [_number(value) for value in terms if value is not None]
            types = set(map(type, terms))
        if float not in types:
            return sum(terms) if terms else None
        total = math.fsum(terms)
        return _rounded(total, sum(map(abs, terms)))


class _Average(_Sum):
    def finalize(self) -> float | None:
        total = super().finalize()
        return None if total is None else total / (len(self.values) - self.values.count(None))


class _RunningSum:
    """Compensated summation: `lost` collects what each addition rounds away."""

    def __init__(self) -> None:
        self.count = 0
        self.total: float = 0
        self.lost: float = 0
        self.largest: float = 0

    def step(self, value: Any, sign: int = 1) -> None:
        if value is not None:
            term = sign * _number(value)
            total = self.total + term
            kept = total - self.total
            self.lost += (self.total - (total - kept)) + (term - kept)
            self.count, self.total = self.count + sign, total
            self.largest = max(self.largest, abs(total), abs(term))

    def inverse(self, value: Any) -> None:
        self.step(value, -1)

    def value(self) -> float | None:
        return _rounded(self.total + self.lost, self.largest) if self.count else None

    def finalize(self) -> float | None:
        return self.value()


class _RunningAverage(_RunningSum):
    def value(self) -> float | None:
        total = super().value()
        return None if total is None else total / self.count
