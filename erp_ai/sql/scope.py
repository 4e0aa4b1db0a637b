"""Replace each table with the rows and columns of it that the user may see.

    SELECT si.customer FROM `tabSales Invoice` AS si
    SELECT si.customer FROM (SELECT `customer` FROM `tabSales Invoice` WHERE <the user's row rule>) AS si

MariaDB merges such a table back into the statement, so it costs nothing. `fence` says when that must be prevented.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlglot import exp

from erp_ai.sql import fence
from erp_ai.sql.statement import Relation, Statement


class Rows(NamedTuple):
    condition: str  # SQL text; empty for all rows
    hidden_indexes: Sequence[str] = ()  # reading along one would sort the rows by a hidden column


Rule = Callable[[str, str], Rows]
"""Takes a table's name, and that of a parent which the rule need not check, if there is one."""


def scope(statement: Statement, rule: Rule) -> None:
    fenced = fence.needed(statement)
    texts = [_select(statement, relation, rule, fenced) for relation in statement.tables]
    for relation, text in zip(statement.tables, texts, strict=True):
        relation.replace(text)


def _select(statement: Statement, relation: Relation, rule: Rule, fenced: bool) -> str:
    assert relation.table
    parent = _joined_parent(statement, relation)
    rows = rule(relation.name, parent.name if parent else "")
    select = f"SELECT {_names(sorted(relation.used)) or 1} FROM {_names([relation.table.sql_name])}"
    if rows.hidden_indexes:
        select += f" IGNORE INDEX ({_names(rows.hidden_indexes)})"
    if not rows.condition:
        return select
    if not fenced:
        return f"{select} WHERE {rows.condition}"
    conditions = [rows.condition, *fence.copies(statement, relation)]
    # The join is outside the fence, so here the parent's rule is needed after all. Its filters save copying every row.
    if parent and parent.table:
        of_parent = all_of(rule(parent.name, "").condition, *fence.copies(statement, parent))
        if of_parent:
            conditions.append(f"parent IN (SELECT name FROM {_names([parent.table.sql_name])} WHERE {of_parent})")
    width, key = len(relation.used) or 1, _names(relation.table.primary_key)
    return fence.around(f"{select} WHERE {all_of(*conditions)}", width, key)


def _joined_parent(statement: Statement, child: Relation) -> Relation | None:
    """The parent that each surviving row of a child table is joined to. It is scoped itself, so once is enough."""
    assert child.table
    parents = {other.alias: other for other in statement.sources(child.select) if other.table}
    for condition in fence.binding_conditions(child) if child.table.parents else ():
        if isinstance(condition, exp.EQ):
            sides = {side.name: side.table for side in condition.iter_expressions() if isinstance(side, exp.Column)}
            parent = parents.get(sides.get("name", ""))
            if sides.get("parent") == child.alias and parent and parent.name in child.table.parents:
                return parent
    return None


def all_of(*conditions: str) -> str:
    """An empty condition holds for every row."""
    return " AND ".join(f"({condition})" for condition in conditions if condition)


def _names(words: Iterable[str]) -> str:
    return ", ".join("`{}`".format(word.replace("`", "``")) for word in words)
