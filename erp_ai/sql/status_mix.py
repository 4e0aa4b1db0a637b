"""Detect a total that would add draft or cancelled rows to submitted ones, though the statement selects both."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import exp

from erp_ai.sql.annotations import Tags
from erp_ai.sql.grain import Cell, cell
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.statement import Relation
from erp_ai.sql.status import flag
from erp_ai.sql.value import Value

_SUBMITTED = "submitted"
_BY_DOCSTATUS = {0: "draft", 1: _SUBMITTED, 2: "cancelled"}
_BY_LEDGER_FLAG = {0: _SUBMITTED, 1: "cancelled"}
_COMPARISONS: dict[type[exp.Expr], Callable[[float, float], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}


def has_mixed_statuses(
    lineage: Lineage, relations: Sequence[Relation], values: Sequence[Value], rows: list[list[Any]], tags: Tags
) -> bool:
    """Return whether `rows`, whose columns are `values`, can hold more than one of draft, submitted and cancelled.

    The marks in `tags` and the columns that show a status decide. Without them, the conditions on `relations` do.
    """
    marked = {_to_status(mark and mark.split()[0]) for mark in tags.marks or ()}
    by_select: dict[int, set[str]] = {}
    for relation in filter(flag, relations):
        statuses = _get_shown_statuses(relation, values, rows) or _get_selected_statuses(lineage, relation)
        if len(statuses) > 1 and tags.has_complete_marks and len(marked) == 1 and relation.name in tags.mark_reads:
            statuses = marked
        if len(statuses) > 1:
            return True
        if statuses:
            by_select.setdefault(id(relation.select), set()).update(statuses)
    # Branches of a UNION that each select one status. A join of two statuses is the same on every row.
    branches = [statuses for key, statuses in by_select.items() if key in _get_union_branch_ids(relations)]
    return len(marked) > 1 or any(statuses != branches[0] for statuses in branches)


def _get_union_branch_ids(relations: Sequence[Relation]) -> set[int]:
    return {id(relation.select) for relation in relations if relation.select.find_ancestor(exp.Union)}


def _to_status(text: Any) -> str:
    status = str(text).lower()
    return status if status in _BY_DOCSTATUS.values() else _SUBMITTED


def _get_flag_statuses(relation: Relation) -> dict[int, str]:
    return _BY_DOCSTATUS if flag(relation) == "docstatus" else _BY_LEDGER_FLAG


def _get_shown_statuses(relation: Relation, values: Sequence[Value], rows: list[list[Any]]) -> set[str]:
    """Return the statuses in an output column that is the flag or the `status` of `relation`, if there is one."""
    for name in (flag(relation), "status"):
        for index, value in enumerate(values):
            if value.origins == {Cell(relation.alias, name)}:
                shown = {row[index] for row in rows} - {None}
                by_flag = _get_flag_statuses(relation)
                return {_to_status(item if name == "status" else by_flag.get(item)) for item in shown}
    return set()


def _get_selected_statuses(lineage: Lineage, relation: Relation) -> set[str]:
    """Return the statuses that the conditions on `relation` allow. Empty if none of them tests its status."""
    tested = (_evaluate_condition(relation, condition) for condition in lineage.grain.conditions(relation))
    allowed = [statuses for statuses in tested if statuses is not None]
    return set.intersection(*allowed) if allowed else set()


def _evaluate_condition(relation: Relation, node: exp.Expr) -> set[str] | None:
    """Return the statuses that can satisfy `node`, or None if it is not a comparison of a status with literals."""
    node, by_flag = node.unnest() if isinstance(node, exp.Paren) else node, _get_flag_statuses(relation)
    if isinstance(node, exp.Or):
        left, right = (_evaluate_condition(relation, side) for side in (node.left, node.right))
        return None if left is None or right is None else left | right
    is_negated = isinstance(node, exp.Not) or bool(node.args.get("negate"))
    node = node.this.unnest() if isinstance(node, exp.Not) else node
    if not isinstance(node, (exp.In, exp.Between, *_COMPARISONS)):
        return None
    tested, *operands = node.iter_expressions()
    if not operands or not all(isinstance(operand, exp.Literal) for operand in operands):
        return None
    texts = [operand.name for operand in operands]
    if cell(tested) == Cell(relation.alias, "status") and isinstance(node, exp.EQ | exp.NEQ | exp.In):
        named = set(map(_to_status, texts))
        return set(by_flag.values()) - (named - {_SUBMITTED}) if is_negated != isinstance(node, exp.NEQ) else named
    if cell(tested) != Cell(relation.alias, flag(relation)) or not all(map(str.isdecimal, texts)):
        return None
    numbers = list(map(float, texts))

    def is_match(number: int) -> bool:
        if isinstance(node, exp.Between):
            return numbers[0] <= number <= numbers[1]
        return any(_COMPARISONS.get(type(node), operator.eq)(number, operand) for operand in numbers)

    return {status for number, status in by_flag.items() if is_match(number) != is_negated}
