"""What a statement covers, in the words of its tables and fields.

SELECT SUM(base_net_total) FROM `tabSales Invoice` WHERE docstatus = 1 AND posting_date >= '2026-04-01'
->  From Sales Invoice: submitted; Date ≥ 2026-04-01; amounts from Net Total (Company Currency).
"""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from erp_ai.results import Field
from erp_ai.source import Source, Stored
from erp_ai.sql.functions import RANKS, name_of
from erp_ai.sql.grain import Cell, cell, cells, conjuncts
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.pipeline import prepare, within_depth
from erp_ai.sql.statement import Statement, branches, column, own_nodes

MAX_BASIS = 800  # characters
_STATUS = {"= 0": "drafts", "= 1": "submitted", "= 2": "cancelled", "< 2": "not cancelled", "<> 2": "not cancelled"}
_CHECKED = {"= 0": "no", "= 1": "yes"}
_SIGNS = {"<=>": "=", "<>": "≠", "<=": "≤", ">=": "≥"}
_SPELT_OUT = re.compile(r"\b(?:AND|BETWEEN|IN|IS|LIKE|NOT|NULL|OR)\b|<=>|<>|<=|>=")
_NEGATED = re.compile("not (\0\\d+\0) (is )?(?=in |like |between |null)")


class Basis(NamedTuple):
    text: str = ""  # empty for a statement that reads no table
    limit: int | None = None  # with this many rows, there may be more


def basis(sql: str, source: Source, stored: Stored | None = None) -> Basis:
    statement = prepare(sql, source, stored)
    with within_depth():
        outermost = branches(statement.tree)
        values = [node for select in outermost for item in select.expressions for node in own_nodes(item)]
        selects = [*outermost, *(each for node in values if isinstance(node, exp.Query) for each in branches(node))]
        amounts = _amounts(statement, source)
        parts = [part for select in selects for part in _sentences(statement, select, amounts)]
    limit = _limit(statement.tree)
    parts += [f"Row limit: {limit}."] if parts and limit else []
    cut = any(_is_cut(relation.select) for select in outermost for relation in statement.feeding(select))
    text = textwrap.shorten(" ".join(dict.fromkeys(parts)), MAX_BASIS, placeholder=" …")
    return Basis(text, 0 if cut else limit)


def _limit(query: exp.Expr) -> int | None:
    """If it is a plain number of rows."""
    if not (clause := query.args.get("limit")) or any(each.args.get("percent") for each in clause.walk()):
        return None
    count = clause.text("expression") or clause.text("count")
    return int(count) if count.isdecimal() else None


def _is_cut(select: exp.Expr) -> bool:
    """Whether rows are left out in any way but by a plain limit on the whole statement."""
    return _is_ranked(select) or any(
        query.args.get("offset") or (query.args.get("limit") and (query.parent or _limit(query) is None))
        for query in _enclosing(select)
    )


def _is_ranked(select: exp.Expr) -> bool:
    """Whether it numbers its rows for a condition further out, which is how a top N is taken without a limit."""
    windows = (window for window in select.find_all(exp.Window) if window.parent_select is select)
    if not any(name_of(window.this) in (*RANKS, "PERCENT_RANK", "CUME_DIST") for window in windows):
        return False
    conditions = select.root().find_all(exp.Where, exp.Having, exp.Join)
    return bool(select.parent) and any(each.parent_select is not select for each in conditions)


def _enclosing(query: exp.Expr) -> Iterator[exp.Expr]:
    """A SELECT, and the brackets and set operations around it."""
    yield query
    while isinstance(query.parent, exp.Subquery | exp.SetOperation):
        query = query.parent
        yield query


def _amounts(statement: Statement, source: Source) -> set[Cell]:
    """The columns that the result's values are made of. What is only tested or counted is not among them."""
    lineage, width = Lineage(statement, source, look_ups=0), len(branches(statement.tree)[0].expressions)
    values = (lineage.output(statement.tree, position) for position in range(width))
    return {each for value in values if value.kind != "integer" for each in value.inputs}


def _sentences(statement: Statement, outer: exp.Expr, amounts: set[Cell]) -> Iterator[str]:
    """One for each table, and one for the conditions that belong to no single table."""
    relations = statement.feeding(outer)
    facts: dict[str, list[str]] = {relation.alias: [] for relation in relations if relation.table or relation.result}
    others: list[str] = []
    for select in {id(relation.select): relation.select for relation in relations}.values():
        for node, filters in _conditions(select):
            if _only_joins(statement, node):
                continue
            aliases, text = {each.alias for each in cells(node)}, _condition(statement, node)
            own = filters and len(aliases) == 1 and not node.find(exp.Query)
            owner = facts.get(aliases.pop(), others) if own else others
            owner.append(text if filters else f"rows are matched only if {text}")
        others += ["only some rows are taken"] if _is_cut(select) else []
    for alias, said in facts.items():
        relation = statement.relations[alias]
        read = (column(alias, name) for name in relation.columns if (alias, name) in amounts)
        money = [
            _label(statement, each) for each in read if (field := _field(statement, each)) and field.kind == "money"
        ]
        said += [f"amounts from {', '.join(dict.fromkeys(money))}"] if money else []
        queries = _enclosing(relation.select)
        removed = any(isinstance(query.parent, exp.Except) and query.arg_key == "expression" for query in queries)
        yield f"{'Without those from' if removed else 'From'} {relation.name}{': ' * bool(said)}{'; '.join(said)}."
    if facts and others:
        yield f"Where {'; '.join(dict.fromkeys(others))}."


def _conditions(select: exp.Expr) -> Iterator[tuple[exp.Expr, bool]]:
    """Each, and whether it filters the rows that it tests. An outer join's ON does not filter the side that is kept."""
    for join in select.find_all(exp.Join, bfs=False):
        for node in conjuncts(join.args.get("on")) if join.parent_select is select else ():
            joined = {each.alias for each in cells(node)} == {join.this.alias}
            yield node, not join.side or (join.side == "LEFT" and joined)
    for clause in ("where", "having"):
        yield from ((node, True) for node in conjuncts(select.args.get(clause)))


def _only_joins(statement: Statement, node: exp.Expr) -> bool:
    if not isinstance(node, exp.EQ):
        return False
    sides = list(filter(None, map(cell, node.iter_expressions())))
    if any(side.column == "parenttype" for side in sides):
        read = {relation.name for relation in statement.tables}
        return len(sides) == 2 or any(part.name in read for part in node.iter_expressions())
    return len({side.alias for side in sides}) == 2


def _condition(statement: Statement, node: exp.Expr) -> str:
    if node.find(exp.Query):
        read = (statement.relations.get(table.alias) for table in node.find_all(exp.Table))
        return f"a condition on {', '.join(dict.fromkeys(each.name for each in read if each)) or 'a subquery'} holds"
    if isinstance(node, exp.Binary) and (field := _field(statement, node.this)):
        test = node.sql().removeprefix(node.this.sql()).strip()
        if field.name == "docstatus" and test in _STATUS:
            return _STATUS[test]
        if field.type == "Check" and test in _CHECKED:
            return f"{_label(statement, node.this)} = {_CHECKED[test]}"

    texts: list[str] = []  # names and values, which go in last, so that nothing in them is taken for SQL

    def marked(part: exp.Expr) -> exp.Expr:
        if not isinstance(part, exp.Column) and not part.is_string:
            return part
        texts.append(_label(statement, part) if isinstance(part, exp.Column) else part.name or "blank")
        return exp.Var(this=f"\0{len(texts) - 1}\0")

    text = node.transform(marked).sql(statement.dialect, comments=False)
    text = _NEGATED.sub(r"\1 \2not ", _SPELT_OUT.sub(lambda word: _SIGNS.get(word[0], word[0].lower()), text))
    return re.sub("\0(\\d+)\0", lambda mark: texts[int(mark[1])], text)


def _field(statement: Statement, node: exp.Expr) -> Field | None:
    found = cell(node)
    return statement.relations[found.alias].field(found.column) if found else None


def _label(statement: Statement, node: exp.Expr) -> str:
    field = _field(statement, node)
    return field.label if field and field.label else node.name.replace("_", " ")
