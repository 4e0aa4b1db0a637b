"""Whether a statement has said which documents it means: submitted ones, drafts, cancelled ones, or named ones.

WHERE docstatus = 1       has said
WHERE status <> 'Paid'    has not: drafts and cancelled invoices are not paid either
"""

from collections.abc import Iterable
from itertools import product

from sqlglot import exp

from erp_ai.sql import facts
from erp_ai.sql.arms import arms, is_choice
from erp_ai.sql.grain import Cell, cell, cells, conjuncts
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.statement import Relation, Statement, branches


def flag(relation: Relation) -> str:
    """The column that tells a table's rows that count from those that do not, if it has both sorts."""
    name = facts.LEDGERS.get(relation.name) or ("docstatus" if relation.table and relation.table.submittable else "")
    return name if relation.table and name in relation.columns else ""


def unfiltered(lineage: Lineage, relations: Iterable[Relation], within: exp.Expr | None = None) -> list[Relation]:
    """Those of them whose drafts or cancelled rows would be counted without the author having asked for that."""
    open_ = [relation for relation in relations if flag(relation) and not is_decided(lineage, relation, within)]
    if not open_:
        return []
    others = [relation for relation in lineage.statement.tables if flag(relation)]
    decided = {relation.alias for relation in others if relation not in open_ and is_decided(lineage, relation)}
    pairs = _joins(lineage)
    # A row has its document's status, and what a live entry or document refers to is live too.
    while more := {one.alias for one, other in pairs if other.alias in decided and _follows(one, other)} - decided:
        decided |= more & {relation.alias for relation in others}
        pairs = [pair for pair in pairs if pair[0].alias not in more]
    return [relation for relation in open_ if relation.alias not in decided]


def _follows(one: Cell, other: Cell) -> bool:
    return one.column == "name" or (one.column == "parent" and other.column in ("name", "parent"))


def _joins(lineage: Lineage) -> list[tuple[Cell, Cell]]:
    """A column, and one that it must match for its row to be kept."""
    pairs: list[tuple[Cell, Cell]] = []
    for relation in lineage.statement.relations.values():
        conditions = lineage.grain.conditions(relation)
        for node in conditions:
            if isinstance(node, exp.Exists):
                conditions += conjuncts(node.this.args.get("where"))
            other = node.args.get("query") or node.expression
            if not isinstance(node, exp.EQ | exp.In) or node.args.get("negate") or not other:
                continue
            for ours, theirs in ((node.this, other), (other, node.this)):
                if (found := cell(ours)) and found.alias == relation.alias:
                    pairs += product(lineage.value(ours).origins, lineage.value(theirs).origins)
    return pairs


def tests_for(lineage: Lineage, relation: Relation, expression: exp.Expr) -> bool:
    """Whether one expression chooses its own rows of a table, as `SUM(CASE WHEN docstatus = 1 ...)` does."""
    defined: dict[Cell, bool] = {}

    def chooses(node: exp.Expr) -> bool:
        if isinstance(node.parent, exp.Filter) and _together_decide(lineage, relation, [node.parent.expression.this]):
            return True
        if is_choice(node):
            # An ELSE gets the drafts and cancelled documents, unless the arms before it have taken them.
            counted = [arm for arm in arms(node) if not (arm.is_blank or chooses(arm.result))]
            return all(_together_decide(lineage, relation, arm.conditions) for arm in counted)
        if isinstance(node, exp.Predicate | exp.Connector | exp.Not):
            return _together_decide(lineage, relation, [node])
        if found := cell(node):  # a subquery may zero or flag the rows that its reader is not to count
            if found not in defined:
                parts = _definitions(lineage.statement, relation, node)
                defined[found] = bool(parts) and all(map(chooses, parts))
            return defined[found]
        parts = [part for part in node.iter_expressions() if part.find(exp.Column)]
        return bool(parts) and (all if isinstance(node, exp.Add | exp.Sub) else any)(map(chooses, parts))

    return chooses(expression)


def _separates(lineage: Lineage, relation: Relation, key: exp.Expr) -> bool:
    """Whether a GROUP BY key keeps drafts and cancelled rows apart. `IF(status = 'Paid', 'paid', 'open')` does not."""
    names = _named(lineage, relation, key)
    if flag(relation) in names or _status(relation) not in names:
        return flag(relation) in names
    tests = [test for test in key.find_all(exp.Predicate, exp.Case) if isinstance(test, exp.Predicate) or test.this]
    texts = {literal.name.lower() for test in tests for literal in test.find_all(exp.Literal)}
    shown = any(each.column == _status(relation) for each in lineage.value(key).origins)
    return shown or not tests or texts >= facts.UNSUBMITTED


def is_decided(lineage: Lineage, relation: Relation, within: exp.Expr | None = None) -> bool:
    """For the rows that one SELECT folds, which a query further out may choose among; or else for any."""
    statement = lineage.statement
    own = statement.sources(within) if within and relation in statement.feeding(within) else []
    selects = {id(each.select): each.select for each in statement.relations.values()}.values()
    readers = (select for select in selects if {relation, *own} <= set(statement.feeding(select)))
    return any(_chooses(lineage, relation, select) for select in readers)


def _chooses(lineage: Lineage, relation: Relation, select: exp.Expr) -> bool:
    """Whether a SELECT filters or groups the table's rows so, or all the subqueries that it has them from do."""
    statement = lineage.statement
    holders = [each for each in statement.sources(select) if each is relation or _feeds(statement, relation, each)]
    conditions = [node for holder in holders for node in lineage.grain.conditions(holder)]
    if _together_decide(lineage, relation, [*conditions, *conjuncts(select.args.get("having"))]):
        return True
    keys = [key for key in lineage.grain.keys(select) or () if _separates(lineage, relation, key)]
    if any(_is_read(statement, select, key) for key in keys):
        return True
    parts = [part for holder in holders if holder.query for part in branches(holder.query)]
    parts = [part for part in parts if relation in (fed := statement.feeding(part)) and not set(holders) & set(fed)]
    return bool(parts) and all(_chooses(lineage, relation, part) for part in parts)


def _is_read(statement: Statement, select: exp.Expr, key: exp.Expr) -> bool:
    """A subquery's groups keep nothing apart if its reader takes no notice of their key."""
    derived = (each for each in statement.relations.values() if each.query)
    readers = [each for each in derived if any(part is select for part in branches(each.query or select))]
    shown = [at for at, item in enumerate(select.expressions) if item.this == key]
    return not readers or any(each.columns[at] in each.used for each in readers for at in shown)


def _definitions(statement: Statement, relation: Relation, node: exp.Expr) -> list[exp.Expr]:
    """What a subquery's column stands for, in each of its branches that reads the table."""
    found = cell(node)
    if not found or not (derived := statement.relations[found.alias]).query:
        return []
    fed = ((part, statement.feeding(part)) for part in branches(derived.query))
    at = derived.columns.index(found.column)
    return [part.expressions[at] for part, feeding in fed if relation in feeding and derived not in feeding]


def _feeds(statement: Statement, relation: Relation, derived: Relation) -> bool:
    return any(relation in statement.feeding(part) for part in (branches(derived.query) if derived.query else ()))


def _status(relation: Relation) -> str:
    return flag(relation) if relation.name in facts.LEDGERS else "status"


def _together_decide(lineage: Lineage, relation: Relation, conditions: list[exp.Expr]) -> bool:
    excluded: set[str] = set()
    for node in conditions:
        if isinstance(node, exp.Or):
            if all(_together_decide(lineage, relation, list(conjuncts(side))) for side in node.flatten()):
                return True
            continue
        if isinstance(node, exp.And | exp.Paren):
            if _together_decide(lineage, relation, list(conjuncts(node))):
                return True
            continue
        names = _named(lineage, relation, node)
        texts = {literal.name.lower() for literal in node.find_all(exp.Literal) if literal.is_string}
        negative = isinstance(node, exp.NEQ | exp.Not) or node.args.get("negate")
        if flag(relation) in names:
            return True
        if texts and _status(relation) in names:
            excluded |= texts
            if not negative or excluded >= facts.UNSUBMITTED:
                return True
        if isinstance(node, exp.EQ | exp.In) and texts and not node.find(exp.Select):
            if relation.name not in facts.LEDGERS and names & {"name", "parent"}:
                return True
            if "parenttype" in names and relation.table:  # Sales Team rows are held by customers as well as invoices
                parents = [name for name in relation.table.parents if name.lower() in texts]
                if parents and not any(lineage.source.describe(name).submittable for name in parents):
                    return True
    return False


def _named(lineage: Lineage, relation: Relation, node: exp.Expr) -> set[str]:
    """The columns of a table that an expression mentions, perhaps through a subquery's."""
    found = {each for each in cells(node) if each.alias == relation.alias}
    for column in node.find_all(exp.Column):
        if column.table and lineage.statement.relations[column.table].query:
            found |= lineage.value(column).origins
            defined = _definitions(lineage.statement, relation, column)
            found |= {each for part in defined for each in cells(part) if each.column == flag(relation)}
    return {each.column for each in found if each.alias == relation.alias}
