"""The statement under review: its aggregates, and a way to ask the database about the rows that they fold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.source import Stored
from erp_ai.sql.fetch import QueryTimeoutError
from erp_ai.sql.functions import is_aggregate, is_windowed, name_of
from erp_ai.sql.grain import cell, cells, conjuncts, has_rollup, partition
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.pipeline import prepare
from erp_ai.sql.statement import Relation, branches, call, clause, column, generate
from erp_ai.sql.value import Value

ADDING = ("SUM", "TOTAL", "AVG")


@dataclass(frozen=True)
class Fold:
    """A call that combines rows: an aggregate, or one used as a window function."""

    node: exp.Expr
    name: str
    select: exp.Select
    value: Value  # of its argument, on each row
    distinct: bool
    keys: list[exp.Expr]  # what separates the rows that it combines from the rest


class Subject:
    def __init__(self, lineage: Lineage, stored: Stored | None) -> None:
        self.lineage, self.stored = lineage, stored
        self.statement, self.source = lineage.statement, lineage.source
        self.mixed_folds: set[int] = set()  # the ids of the aggregates that were reported for mixing currencies
        self._answers: dict[str, list[list[Any]]] = {}

    @cached_property
    def folds(self) -> list[Fold]:
        found = []
        for node in self.statement.tree.find_all(exp.Anonymous):
            name, select = name_of(node), node.parent_select
            if select and node.expressions and (is_aggregate(node) or name in (*ADDING, "COUNT")):
                argument = node.expressions[0]
                value = self.lineage.per_row(argument, select)
                distinct = isinstance(argument, exp.Distinct)
                found.append(Fold(node, name, select, value, distinct, self._keys(node, select)))
        return found

    def _keys(self, node: exp.Expr, select: exp.Select) -> list[exp.Expr]:
        if is_windowed(node) and (window := node.find_ancestor(exp.Window)):
            return partition(window)
        return [] if has_rollup(select) else self.lineage.grain.keys(select) or []

    def written(self, node: exp.Expr) -> str:
        """For a message."""
        copy = node.copy()
        for identifier in copy.find_all(exp.Identifier):
            identifier.set("quoted", not identifier.name.isidentifier())
        return generate(copy, self.statement.dialect)[:120]

    def earlier(self, value: Value) -> Iterator[tuple[Relation, "Subject", Value]]:
        """For each stored result of a query that a value is made from: that query, and the column's lineage in it."""
        for alias, name in sorted(value.inputs):
            relation = self.statement.relations[alias]
            if relation.result and relation.result.sql and len(relation.result.rows) > 1:
                try:
                    before = Lineage(prepare(relation.result.sql, self.source, self.stored), self.source)
                except Fixable:
                    continue
                tree = before.statement.tree
                # A metric reshapes the rows of its statement. Annotations only follow the selected columns.
                width = len(tree.named_selects)
                is_annotated = all(field.annotation for field in relation.result.fields[width:])
                if tree.named_selects == relation.columns[:width] and is_annotated and name in tree.named_selects:
                    yield relation, Subject(before, self.stored), before.output(tree, relation.columns.index(name))

    def rows(self, query: exp.Expr) -> list[list[Any]]:
        """Empty if it cannot be run, since the statement itself will then meet the same error.

        Raises `QueryTimeoutError`, because the statement can be faster than a query about it.
        """
        text = generate(query, self.statement.dialect)
        if text not in self._answers:
            try:
                self._answers[text] = self.source.query(text, self.stored).rows
            except QueryTimeoutError:
                raise
            except Fixable:
                self._answers[text] = []
        return self._answers[text]

    def probe(
        self, select: exp.Select, show: Sequence[exp.Expr], keys: Sequence[exp.Expr], having: exp.Expr
    ) -> list[Any] | None:
        """Group the rows that a SELECT reads by `keys`, and give `show` for one group that meets `having`, if any."""
        return next(iter(self.rows(self.grouped(select, show, keys).having(having))), None)

    def first_row(self, select: exp.Select, show: Sequence[exp.Expr], where: exp.Expr) -> list[Any] | None:
        """`show` for one of the rows that a SELECT reads which meets `where`. Not for a correlated one."""
        if _conditions(select, correlated=True):
            return None
        return next(iter(self.rows(_reading(select, show).where(where))), None)

    @contextmanager
    def carried(self, nodes: Sequence[exp.Expr], start: exp.Select, end: exp.Select) -> Iterator[list[exp.Expr] | None]:
        """Expressions on a subquery's rows, as columns of a SELECT that reads it, whose joins and filters then apply.

        The subqueries between the two select them meanwhile. None if one of those cannot take another column.
        """
        path, columns = self._path(start, end), list(nodes)
        widths = [(select, len(select.expressions)) for select, _ in path or ()]
        try:
            for select, alias in path or ():
                folded = self.lineage.grain.keys(select) is not None
                for at, node in enumerate(columns):
                    name = f"_carried{len(select.expressions)}"
                    select.append("expressions", exp.alias_(call("MIN", node) if folded else node, name, quoted=True))
                    columns[at] = column(alias, name)
            yield None if path is None else columns
        finally:
            for select, width in widths:
                del select.expressions[width:]

    def _path(self, start: exp.Select, end: exp.Select) -> list[tuple[exp.Select, str]] | None:
        """Each subquery from the innermost, with the alias that the next one reads it under."""
        path: list[tuple[exp.Select, str]] = []
        while start is not end:
            derived = [each for each in self.statement.feeding(end) if each.query]
            readers = [each for each in derived if [id(part) for part in branches(each.query or end)] == [id(start)]]
            cte = start.find_ancestor(exp.CTE)
            if len(readers) != 1 or start.args.get("distinct") or (cte and cte.alias_column_names):
                return None
            path.append((start, readers[0].alias))
            start = readers[0].select
        return path

    def grouped(self, select: exp.Select, show: Sequence[exp.Expr], keys: Sequence[exp.Expr]) -> exp.Select:
        own = {relation.alias for relation in self.statement.sources(select)}
        keys = [key for key in keys if cells(key)]
        for condition in _conditions(select, correlated=True):
            if isinstance(condition, exp.EQ):  # a correlated subquery folds one group for each outer row
                keys += [side for side in condition.iter_expressions() if (at := cell(side)) and at.alias in own]
        query = _reading(select, show)
        return query.group_by(*(key.copy() for key in keys)) if keys else query


def _reading(select: exp.Select, show: Sequence[exp.Expr]) -> exp.Select:
    """A query for one row, over those that a SELECT reads."""
    query = exp.Select(expressions=[node.copy() for node in show]).limit(1)
    for key, value in select.args.items():
        if key.rstrip("_") in ("from", "joins") and value:
            query.set(key, [join.copy() for join in value] if isinstance(value, list) else value.copy())
    query = query.where(*kept) if (kept := _conditions(select, correlated=False)) else query
    for with_ in reversed(list(_withs(select))):
        for cte in with_.expressions:
            query = query.with_(cte.args["alias"].copy(), cte.this, recursive=with_.args.get("recursive"))
    return query


def _conditions(select: exp.Select, correlated: bool) -> list[exp.Expr]:
    """Those of its WHERE that do, or do not, use a column of an enclosing query."""
    inner = {table.alias for table in select.find_all(exp.Table, exp.Subquery, exp.Values, exp.Lateral)}
    conditions = conjuncts(select.args.get("where"))
    return [node for node in conditions if any(each.alias not in inner for each in cells(node)) == correlated]


def _withs(node: exp.Expr | None) -> Iterator[exp.Expr]:
    while node:
        if with_ := clause(node, "with"):
            yield with_
        node = node.parent
