"""A sum that counts one figure several times, or drops one.

SUM(qty_after_transaction)               each entry's balance includes the earlier entries
SUM(t.customer_total)                    where that is a window total or a subquery, repeated on each invoice
SUM(x) FROM (... UNION ...)              equal rows were merged
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from erp_ai.sql.additivity import RUNNING_BALANCES
from erp_ai.sql.arms import terms
from erp_ai.sql.functions import is_windowed, name_of
from erp_ai.sql.grain import Cell, cell, cells, partition
from erp_ai.sql.review.subject import Fold, Subject
from erp_ai.sql.statement import Relation, branches, call, column

_SUMS = ("SUM", "TOTAL")


class _Series(NamedTuple):
    """A figure that stands for all the rows of `select` that agree on `keys`."""

    select: exp.Select
    keys: list[exp.Expr]
    advice: str


def check(subject: Subject) -> Iterator[str]:
    for fold in subject.folds:
        if fold.name not in _SUMS or fold.distinct or is_windowed(fold.node):
            continue
        for series in _find_series(subject, fold.node.expressions[0], set()):
            if _is_repeated(subject, fold, series):
                yield f"{subject.written(fold.node)} {series.advice}"
        if any(_drops_rows(subject, fold, union) for union in _find_unions(subject, fold)):
            yield f"{subject.written(fold.node)} misses the equal rows that UNION drops. Use UNION ALL."
        if parents := _find_mixed_parents(subject, fold):
            yield f"{subject.written(fold.node)} adds up rows of {' and '.join(parents)}. Filter on parenttype."


def _find_series(subject: Subject, node: exp.Expr, visited: set[Cell]) -> Iterator[_Series]:
    parts = terms(node)
    # The difference of two balances is a movement, which adds up.
    for term in parts if len(parts) == 1 or not subject.lineage.value(node).inputs & _get_running(subject) else ():
        select, reference = term.parent_select, cell(term)
        if name_of(term) in ("COALESCE", "IFNULL"):
            yield from _find_series(subject, term.expressions[0], visited)
        elif isinstance(term, exp.Window) and select and name_of(term.this) in (*_SUMS, "COUNT"):
            yield _Series(select, partition(term), "adds a window total once for each row. Sum its argument instead.")
        elif isinstance(term, exp.Query) and select and subject.lineage.output(term, 0).additive:
            outer_aliases = {relation.alias for relation in subject.statement.sources(select)}
            keys: list[exp.Expr] = [column(*each) for each in sorted(cells(term)) if each.alias in outer_aliases]
            yield _Series(select, keys, "adds a subquery's figure once for each row. Sum the subquery's table instead.")
        elif reference and reference not in visited:
            yield from _follow_column(subject, reference, visited | {reference})


def _follow_column(subject: Subject, reference: Cell, visited: set[Cell]) -> Iterator[_Series]:
    relation = subject.statement.relations[reference.alias]
    for part in branches(relation.query) if relation.query else ():
        if isinstance(part, exp.Select):
            yield from _find_series(subject, part.expressions[relation.columns.index(reference.column)].this, visited)
    names = RUNNING_BALANCES.get(f"{relation.name}.{reference.column}", []) if relation.table else []
    if names and set(names) <= set(relation.columns):
        advice = f"adds up running balances. Take the last row of each {' and '.join(names)}, or sum the movements."
        yield _Series(relation.select, [column(relation.alias, name) for name in names], advice)


def _get_running(subject: Subject) -> set[Cell]:
    tables = subject.statement.tables
    return {
        Cell(each.alias, name) for each in tables for name in each.used if f"{each.name}.{name}" in RUNNING_BALANCES
    }


def _is_repeated(subject: Subject, fold: Fold, series: _Series) -> bool:
    """Whether one group of `fold` has two rows of a series on which the summed value is not zero."""
    if series.select is fold.select and not subject.lineage.grain.fixed(fold.select, [*fold.keys, *series.keys]).free:
        return False
    count = call("COUNT", call("NULLIF", fold.node.expressions[0], exp.Literal.number(0)))
    with subject.carried(series.keys, series.select, fold.select) as keys:
        return keys is not None and bool(subject.probe(fold.select, [count], [*fold.keys, *keys], count > 1))


def _find_mixed_parents(subject: Subject, fold: Fold) -> list[str]:
    """Return two parent doctypes whose child rows one group adds up, such as an order's and its invoice's."""
    for alias in sorted({each.alias for each in fold.value.constraints if each.dimension.name == "parenttype"}):
        relation = subject.statement.relations[alias]
        if "parenttype" in relation.used or subject.lineage.grain.pinned(Cell(alias, "parent")):
            continue
        with subject.carried([column(alias, "parenttype")], relation.select, fold.select) as carried:
            ends = [call(name, node) for node in carried or () for name in ("MIN", "MAX")]
            if ends and (row := subject.probe(fold.select, ends, fold.keys, ends[0].neq(ends[1]))):
                return row
    return []


def _find_unions(subject: Subject, fold: Fold) -> Iterator[exp.Union]:
    """Yield each UNION that the summed value passes through, unless a key shows that equal rows are one record."""
    for relation in subject.statement.feeding(fold.select):
        union = relation.query.unnest() if relation.query else None
        if not isinstance(union, exp.Union) or not union.args.get("distinct"):
            continue
        values = [subject.lineage.output(union, index) for index in range(len(relation.columns))]
        is_keyed = any(_is_key(subject.statement.relations[a], name) for each in values for a, name in each.origins)
        is_recursive = any(relation.query is inner.query for inner in subject.statement.sources(union.expression))
        if not (is_keyed or is_recursive) and any(each.inputs & fold.value.inputs for each in values):
            yield union


def _is_key(relation: Relation, name: str) -> bool:
    return relation.table is not None and relation.table.primary_key == (name,)


def _drops_rows(subject: Subject, fold: Fold, union: exp.Union) -> bool:
    """Whether the sum changes when `union` keeps its duplicates."""
    merged = subject.rows(subject.grouped(fold.select, [fold.node], []))
    union.set("distinct", False)
    try:
        return subject.rows(subject.grouped(fold.select, [fold.node], [])) != merged
    finally:
        union.set("distinct", True)
