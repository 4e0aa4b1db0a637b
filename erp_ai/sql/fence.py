"""Decide whether a statement may be merged with the row rules, or must be kept from the rows that they hide.

    WHERE name = 'X' AND EXP(IF(total > 50, 1000, 1))

Merged, this can be tested before the row rule, and then fails or not according to a hidden row. Moving it out of WHERE
is no cure: conditions are pushed down, sorts run before joins, and a LIMIT stops wherever the plan has got to. So a
statement is merged only if nothing in it can fail. Otherwise every table that hides rows is fenced.
"""

import re
from collections.abc import Iterator

from sqlglot import exp

from erp_ai.sql.functions import is_aggregate, name_of
from erp_ai.sql.harmless import Judge
from erp_ai.sql.statement import Relation, Statement, clause, generate, own_nodes, results_of

ROWS = 1_000_000_000  # far more than a statement has time to copy

_DATE = re.compile(
    r"[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|[12]\d{3}-(0[13-9]|1[0-2])-30|[12]\d{3}-(0[13578]|1[02])-31"
)


def needed(statement: Statement) -> bool:
    tree, judge = statement.tree, Judge(statement)
    plain = (_is_plain(statement, select) for select in tree.find_all(exp.Select))
    return reads_warnings(statement) or any(map(judge.can_fail, tree.dfs())) or not all(plain)


def around(select: str, width: int, key: str) -> str:
    """Make a SELECT opaque: its rows are copied out, in order of `key`, before the statement can look at any.

    A LIMIT is what prevents merging. But the planner would still estimate the number of rows, hidden ones included, and
    the plan decides whether a visible row that fails is ever reached. The branch that yields nothing is estimated at
    more rows than the limit, which makes the estimate the limit, whatever the table holds.
    """
    nothing = f"SELECT {', '.join(['NULL'] * width)} FROM (SELECT 1 LIMIT 0) _none STRAIGHT_JOIN seq_1_to_{ROWS}"
    return f"SELECT * FROM (({select} ORDER BY {key} LIMIT {ROWS}) UNION ALL ({nothing})) _fenced LIMIT {ROWS}"


def copies(statement: Statement, relation: Relation) -> Iterator[str]:
    """The conditions on one table alone that are safe inside its fence, where they can use its indexes."""
    judge, quiet = Judge(statement), reads_warnings(statement)
    for condition in binding_conditions(relation, own_columns=True):
        nodes = list(condition.dfs())
        alone = {node.table for node in nodes if isinstance(node, exp.Column)} == {relation.alias}
        harmless = not any(isinstance(node, exp.Query) or judge.can_fail(node) for node in nodes)
        if alone and harmless and (not quiet or _cannot_warn(condition, relation)):
            copy = condition.copy()
            for column in copy.find_all(exp.Column):
                column.set("table", None)
            yield generate(copy, statement.dialect)


def binding_conditions(relation: Relation, own_columns: bool = False) -> Iterator[exp.Expr]:
    """Conditions that a row of this table must meet to affect the result of its SELECT.

    `own_columns` leaves out those that a missing row of an outer join could meet, such as `IS NULL`.
    """
    joins = relation.select.args.get("joins") or []
    if any(join.side in ("RIGHT", "FULL") for join in joins):
        return
    items = [part.this for part in (clause(relation.select, "from"), *joins) if part]
    if not any(item is relation.node for item in items) or relation.node.args.get("joins"):
        return  # in a bracketed join
    holders = [join.args.get("on") for join in joins if join.this is relation.node]
    if not (own_columns and relation.optional):
        holders += [join.args.get("on") for join in joins if not join.side and join.this is not relation.node]
        holders += [where.this for where in [relation.select.args.get("where")] if where]
    pending = [holder for holder in holders if holder]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.And | exp.Paren):
            pending += node.iter_expressions()
        else:
            yield node


def _is_plain(statement: Statement, select: exp.Select) -> bool:
    """Whether it folds no rows, or folds them in a way known to use only those that passed the row rule.

    A folded row is put together after the server has read on, so a column in it can be that of the last row read,
    hidden or not: `SELECT total, COUNT(*)`, or `GROUP BY name HAVING (SELECT total) > 50`. Plain is: aggregates, and
    under a simple GROUP BY also windows and the values kept for each group.
    """
    group, parts = select.args.get("group"), results_of(select)
    nodes = [node for part in parts for node in own_nodes(part)]
    if not group and not any(map(is_aggregate, nodes)):
        return True
    if group.find(exp.Rollup) if group else any(isinstance(node, exp.Window) for node in nodes):
        return False
    kept = _kept_for_each_group(select, group) if group else set()

    def settled(node: exp.Expr) -> bool:
        return (is_aggregate(node) or node in kept) and node.parent_select is select

    rest = [node for part in parts for node in part.dfs(prune=settled)]
    columns = [node for node in rest if isinstance(node, exp.Column) and not settled(node)]
    own = {relation.alias for relation in statement.sources(select)}
    if any(column.table in own for column in columns):
        return False
    # The server may take the name of a projection for the column of that name.
    bare = [column for column in columns if not column.table]
    if any(column.parent_select is not select for column in bare):
        return False
    used = {name.lower() for relation in statement.sources(select) for name in relation.used}
    return bool(group) or all(isinstance(each.parent, exp.Ordered) or each.name.lower() not in used for each in bare)


def _kept_for_each_group(select: exp.Select, group: exp.Group) -> set[exp.Expr]:
    """Its keys, and the projections that are computed from one row alone."""
    values = {*group.expressions}
    names = {key.name for key in values if isinstance(key, exp.Column) and not key.table}
    positions = {int(key.name) for key in values if isinstance(key, exp.Literal) and key.is_int}
    for position, projection in enumerate(select.expressions, 1):
        if projection.alias in names or position in positions or not projection.find(exp.Query):
            values.add(projection.unalias())
    return {value for value in values if not any(map(is_aggregate, value.dfs()))}


def reads_warnings(statement: Statement) -> bool:
    """A cut GROUP_CONCAT is looked for among the server's warnings, so hidden rows must add none."""
    return any(name_of(node) == "GROUP_CONCAT" for node in statement.tree.find_all(exp.Func))


def _cannot_warn(condition: exp.Expr, relation: Relation) -> bool:
    """A column compared with literals of its own kind."""
    if not isinstance(condition, exp.EQ | exp.NEQ | exp.GT | exp.GTE | exp.LT | exp.LTE | exp.In | exp.Between):
        return False
    column = relation.field(condition.this.name) if isinstance(condition.this, exp.Column) else None
    values = [value for value in condition.iter_expressions() if value is not condition.this]
    if not column or not all(isinstance(value, exp.Literal) for value in values):
        return False
    if column.numeric:
        return all(value.is_int for value in values)
    if column.kind in ("date", "datetime"):
        return all(_DATE.fullmatch(value.name) for value in values)
    return column.type in ("Data", "Link", "Dynamic Link", "Select") and all(value.is_string for value in values)
