"""Append columns to the queries of a bound statement without changing which rows they return.

    SELECT t.due FROM (SELECT si.grand_total AS due FROM invoice si) t
    SELECT t.due, t._tag1 AS _tag2 FROM (SELECT si.grand_total AS due, si.currency AS _tag1 FROM invoice si) t

The edits go to a copy of the tree. Its text is bound again, so the new columns pass the same checks as the author's.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count

from sqlglot import exp

from erp_ai.sql.functions import is_aggregate, name_of
from erp_ai.sql.grain import Grain, cell, cells, written_out
from erp_ai.sql.statement import Statement, branches, call, column, generate, own_nodes, quoted

Reducer = Callable[[exp.Expr], exp.Expr]
"""Builds the aggregate that gives one value of an appended column for a group of rows."""

_APPENDED_COUNT = "appended_count"  # in a node's `meta`, which copies of the node keep


class UntraceableError(Exception):
    """A column cannot be carried through a query without changing its rows."""


class Rewriter:
    def __init__(self, statement: Statement, grain: Grain) -> None:
        self._statement, self._grain = statement, grain
        self._reducers: dict[str, Reducer] = {}
        self._numbers = count(1)

    @cached_property
    def _copies(self) -> dict[int, exp.Expr]:
        """The editable copy of each node, by the id of the original."""
        tree = self._statement.tree
        return {id(node): copy for node, copy in zip(tree.walk(), tree.copy().walk(), strict=True)}

    def append_column(
        self, query: exp.Expr, build: Callable[[exp.Select], exp.Expr | None], reducer: Reducer
    ) -> str | None:
        """Append `build(select)` to each branch of `query`, and return the column's name, or None if it is all NULL."""
        selects = self._get_selects(query)
        values = [build(select) for select in selects]
        if not any(values):
            return None
        name = f"_erp_ai_tag{next(self._numbers)}"
        self._reducers[name] = reducer
        blank = call("NULLIF", exp.Literal.string(""), exp.Literal.string(""))  # PostgreSQL needs a typed NULL
        for select, value in zip(selects, values, strict=True):
            self._copies[id(select)].append("expressions", exp.Alias(this=(value or blank).copy(), alias=quoted(name)))
        for node in _find_distinct(query):
            meta = self._copies[id(node)].meta
            meta[_APPENDED_COUNT] = meta.get(_APPENDED_COUNT, 0) + 1
        holder = self._copies[id(query)].parent
        if holder and holder.alias_column_names:
            holder.args["alias"].append("columns", quoted(name))
        return name

    def copy_subquery(self, select: exp.Select, value: exp.Expr) -> exp.Expr:
        """Return the scalar subquery `select` with `value` as its only column."""
        copy = self._copies[id(select)].copy()
        for key in ("group", "order"):
            for item in copy.args[key].expressions if copy.args.get(key) else ():
                node = item.this if isinstance(item, exp.Ordered) else item
                node.replace(written_out(copy, node).copy())
        copy.set("expressions", [value.copy()])
        return exp.Subquery(this=copy)

    def generate_sql(self) -> str:
        root = exp.Paren(this=self._copies[id(self._statement.tree)])
        for node in reversed([node for node in root.find_all(exp.Query) if _APPENDED_COUNT in node.meta]):
            self._regroup_rows(node)
        return generate(root.this, self._statement.dialect, copy=False)

    def _get_selects(self, query: exp.Expr) -> list[exp.Select]:
        parts = branches(query)
        selects = [part for part in parts if isinstance(part, exp.Select)]
        is_recursive = any(relation.query is query for part in parts for relation in self._statement.feeding(part))
        operations = query.walk(prune=lambda node: isinstance(node, exp.Select))
        if is_recursive or len(selects) < len(parts) or any(map(self._reads_extreme_row, selects)):
            raise UntraceableError
        if any(isinstance(node, exp.Except | exp.Intersect) for node in operations):
            raise UntraceableError
        for node in _find_distinct(query):
            _get_outer_order(node)
        return selects

    def _reads_extreme_row(self, select: exp.Select) -> bool:
        """In SQLite an ungrouped column comes from the row of the MIN or MAX, which a second one would change."""
        keys = self._grain.keys(select)
        if self._statement.dialect != "sqlite" or keys is None:
            return False
        calls = {name_of(node) for item in select.expressions for node in own_nodes(item) if is_aggregate(node)}
        bare_cells = filter(None, (cell(item.this) for item in select.expressions))
        return bool(calls & {"MIN", "MAX"}) and not self._grain.fixed(select, keys).covers(bare_cells)

    def _regroup_rows(self, query: exp.Query) -> None:
        """Merge the rows of a DISTINCT or a UNION that differ only in the appended columns."""
        names = [item.alias for item in branches(query)[0].expressions]
        width = len(names) - query.meta[_APPENDED_COUNT]
        values = [column("merged", name) for name in names[:width]]
        reduced = [self._reducers[name](column("merged", name)) for name in names[width:]]
        items = zip([*values, *reduced], names, strict=True)
        outer = exp.Select(expressions=[exp.Alias(this=value, alias=quoted(name)) for value, name in items])
        order = _get_outer_order(query)
        if not order and self._statement.dialect == "mysql":  # MariaDB would sort by the GROUP BY
            order = exp.Order(expressions=[exp.Ordered(this=exp.null(), nulls_first=True)])
        outer.set("order", order)
        query.set("order", None)
        for key in ("with_", "limit", "offset"):
            value = query.args.get(key)
            query.set(key, None)
            outer.set(key, value)
        query.replace(outer)
        outer.from_(query.subquery(quoted("merged"), copy=False), copy=False)
        outer.group_by(*(value.copy() for value in values), copy=False)


def _find_distinct(query: exp.Expr, is_covered: bool = False) -> Iterator[exp.Expr]:
    """Yield the nodes of `query` that drop duplicates. `is_covered` says that an enclosing UNION drops them again."""
    distinct = query.args.get("distinct")
    is_distinct = bool(distinct) and not (isinstance(distinct, exp.Distinct) and distinct.args.get("on"))
    has_limit = bool(query.args.get("limit"))
    if is_distinct and (has_limit or not is_covered):
        yield query
    if isinstance(query, exp.SetOperation | exp.Subquery):
        for side in filter(None, (query.this, query.expression)):
            yield from _find_distinct(side, is_distinct or (is_covered and not has_limit))


def _get_outer_order(query: exp.Expr) -> exp.Expr | None:
    """Return the ORDER BY of `query` in terms of its output columns."""
    if not query.args.get("order"):
        return None
    names = {item.this: item.alias for item in query.expressions}
    order: exp.Expr = query.args["order"].transform(
        lambda node: exp.Column(this=quoted(names[node])) if node in names and not node.is_number else node
    )
    if cells(order) or any(map(is_aggregate, order.walk())):
        raise UntraceableError
    return order
