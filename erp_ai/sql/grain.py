"""What fixes what within a SELECT, going by its equalities and its tables' keys.

In `invoice JOIN item ON item.parent = invoice.name` an item fixes its invoice, but an invoice fixes no item. So an
invoice's total can be repeated there, and an item's amount cannot.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlglot import exp

from erp_ai.sql.functions import is_aggregate
from erp_ai.sql.statement import Relation, Statement, branches, own_nodes, projection


class Cell(NamedTuple):
    alias: str
    column: str


def cell(node: exp.Expr) -> Cell | None:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    return Cell(node.table, node.name) if isinstance(node, exp.Column) and node.table else None


def cells(node: exp.Expr) -> set[Cell]:
    return set(filter(None, map(cell, node.find_all(exp.Column))))


def conjuncts(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    pending = [condition] if condition else []
    while pending:
        node = pending.pop()
        if isinstance(node, exp.And | exp.Paren | exp.Where | exp.Having):
            pending += node.iter_expressions(reverse=True)
        else:
            yield node


def _group_keys(select: exp.Expr) -> list[exp.Expr] | None:
    if group := select.args.get("group"):
        keys = [key for key in group.iter_expressions() if not isinstance(key, exp.Rollup | exp.Cube)]
        keys += [key for wrapper in group.find_all(exp.Rollup, exp.Cube) for key in wrapper.expressions]
        return [written_out(select, key) for key in keys]
    return [] if any(is_aggregate(node) for item in select.expressions for node in own_nodes(item)) else None


def has_rollup(select: exp.Expr) -> bool:
    group = select.args.get("group")
    return bool(group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets))


def partition(window: exp.Window) -> list[exp.Expr]:
    """Its PARTITION BY, or that of the named window which it refers to."""
    select = window.parent_select
    named = [each for each in (select and select.args.get("windows")) or () if each.name == window.alias]
    return [key for each in (window, *named) for key in each.args.get("partition_by") or ()]


def written_out(select: exp.Expr, key: exp.Expr) -> exp.Expr:
    """Return the expression that a GROUP BY or ORDER BY `key` refers to by position or alias."""
    if isinstance(key, exp.Literal) and key.is_int and len(key.name) < 6:
        position = int(key.name)
        return select.expressions[position - 1].this if 0 < position <= len(select.expressions) else key
    return projection(select, key.name) if isinstance(key, exp.Column) and not key.table else key


def _equated(start: Cell, pairs: list[tuple[Cell, exp.Expr]]) -> set[Cell]:
    found = {start}
    while more := {same for one, other in pairs if one in found and (same := cell(other))} - found:
        found |= more
    return found


def _joined_by(node: exp.Expr) -> str | None:
    """The alias that a LEFT JOIN adds, if this is in its ON. None in any other outer join's, and otherwise empty."""
    join = node.find_ancestor(exp.Join, exp.Select)
    if not isinstance(join, exp.Join) or not join.side:
        return ""
    return (join.this.alias or None) if join.side == "LEFT" else None


def _is_optional(relation: Relation, condition: exp.Expr) -> bool:
    """In the outer join that has this condition, and not just in some other."""
    join = condition.find_ancestor(exp.Join)
    assert join
    joined = relation.alias in {node.alias for node in join.this.walk()}
    return relation.optional and join.side == ("LEFT" if joined else "RIGHT")


class Grain:
    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._filters: dict[int, list[tuple[exp.Expr, bool]]] = {}
        self._keys: dict[int, list[exp.Expr] | None] = {}
        self._unique: dict[tuple[str, frozenset[str]], bool] = {}

    def keys(self, select: exp.Expr) -> list[exp.Expr] | None:
        """With positions and aliases written out. Empty if all rows fold into one, and None if none are folded."""
        if id(select) not in self._keys:
            self._keys[id(select)] = _group_keys(select)
        return self._keys[id(select)]

    def conditions(self, relation: Relation) -> list[exp.Expr]:
        """Those that its rows must meet. An outer join's ON does not filter the side that is kept."""
        return [node for node, outer in self._all(relation.select) if not outer or _is_optional(relation, node)]

    def _all(self, select: exp.Expr) -> list[tuple[exp.Expr, bool]]:
        if id(select) not in self._filters:
            found = [(node, False) for node in conjuncts(select.args.get("where"))]
            for join in select.dfs(prune=lambda node: isinstance(node, exp.Select | exp.Alias) and node is not select):
                if isinstance(join, exp.Join):
                    found += [(node, bool(join.side)) for node in conjuncts(join.args.get("on"))]
            self._filters[id(select)] = found
        return self._filters[id(select)]

    def _equalities(self, select: exp.Expr) -> Iterator[tuple[Cell, exp.Expr]]:
        for node, outer in self._all(select):
            sides: list[exp.Expr] = []
            if isinstance(node, exp.EQ | exp.NullSafeEQ | exp.Is) and not node.args.get("negate"):
                sides = [node.this, node.expression]
            elif isinstance(node, exp.In) and len(node.expressions) == 1:
                sides = [node.this, node.expressions[0]]
            for one, other in (sides, sides[::-1]) if sides else ():
                if (found := cell(one)) and (not outer or cell(other) or self._relation(found).optional):
                    yield found, other

    def _relation(self, of: Cell) -> Relation:
        return self._statement.relations[of.alias]

    def equal(self, start: Cell) -> set[Cell]:
        """It and the columns that its SELECT equates it with."""
        return _equated(start, list(self._equalities(self._relation(start).select)))

    def get_joined_parent(self, child: Relation) -> Relation | None:
        """Return the parent table that every row of the table `child` is joined to, if there is one."""
        parents = child.table.parents if child.table else ()
        for alias, column in sorted(self.equal(Cell(child.alias, "parent"))) if parents else ():
            other = self._statement.relations[alias]
            if column == "name" and other.name in parents and other.table and not other.optional:
                return other
        return None

    def pinned(self, start: Cell) -> str:
        """The one text that a column can hold, if a condition says so."""
        pairs = list(self._equalities(self._relation(start).select))
        # An outer join's ON is true only where it found a row: for the joined table, or when a filter insists on one.
        found = {"", start.alias, *(one.alias for one, other in pairs if other.is_string and not _joined_by(other))}
        pairs = [(one, other) for one, other in pairs if _joined_by(other) in found]
        same = _equated(start, pairs)
        return next((other.name for one, other in pairs if one in same and other.is_string), "")

    def fixed(self, select: exp.Expr, keys: Iterable[exp.Expr] = (), rows: Iterable[Relation] = ()) -> "Fixed":
        """All that is settled once the keys that are plain columns, and these relations' rows, are."""
        sources = self._statement.sources(select)
        given_rows = {relation.alias for relation in rows}
        known = Fixed({relation.alias for relation in sources} - given_rows, set(filter(None, map(cell, keys))))
        pairs = [(one, other, cells(other), _joined_by(other)) for one, other in self._equalities(select)]
        # A LEFT JOIN's ON says nothing of the kept side until the joined table is known to have a row.
        found = {"", None, *given_rows}
        while True:
            before = len(known.columns) + len(found) - len(known.free)
            for one, other, needs, joined in pairs:
                if (joined in found or joined == one.alias) and known.covers(needs):
                    known.columns.add(one)
                    if joined != one.alias and not isinstance(other, exp.Null):
                        found.add(one.alias)
            for relation in sources:
                given = frozenset(name for alias, name in known.columns if alias == relation.alias)
                if relation.alias in known.free and self.is_key(relation, given):
                    known.free.remove(relation.alias)
            if before == len(known.columns) + len(found) - len(known.free):
                return known

    def is_key(self, relation: Relation, columns: frozenset[str]) -> bool:
        """Whether no two of its rows agree on all these columns."""
        key = (relation.alias, columns)
        if key not in self._unique:
            self._unique[key] = False  # which is what a recursive CTE then finds of itself
            self._unique[key] = self._is_key(relation, columns)
        return self._unique[key]

    def _is_key(self, relation: Relation, columns: frozenset[str]) -> bool:
        if table := relation.table:
            by_position = bool(table.parents) and {"parent", "idx"} <= columns
            return by_position or (bool(table.primary_key) and set(table.primary_key) <= columns)
        positions = [position for position, name in enumerate(relation.columns) if name in columns]
        if result := relation.result:
            return len({tuple(row[position] for position in positions) for row in result.rows}) == len(result.rows)
        assert relation.query
        select, *others = branches(relation.query)
        whole = len(positions) == len(relation.columns)
        if others or not isinstance(select, exp.Select):
            return whole and relation.query.args.get("distinct") is not False
        limit = select.args.get("limit")
        if (whole and select.args.get("distinct")) or (limit and limit.text("expression") == "1"):
            return True
        given = [select.expressions[position].this for position in positions]
        known = self.fixed(select, given)
        if (keys := self.keys(select)) is None:
            return not known.free
        return all(key in given or known.covers(cells(key)) for key in keys)


class Fixed(NamedTuple):
    free: set[str]  # the aliases whose row is still open
    columns: set[Cell]  # those of theirs that are settled all the same

    def covers(self, needed: Iterable[Cell]) -> bool:
        return all(each.alias not in self.free or each in self.columns for each in needed)
