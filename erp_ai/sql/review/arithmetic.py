"""Arithmetic on amounts in different currencies, within one row or between sums.

grand_total - outstanding_amount        the invoice's currency, less that of the customer's account
outstanding_amount * conversion_rate    the rate is from the invoice's currency
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from sqlglot import exp

from erp_ai.sql.arms import guards, terms
from erp_ai.sql.currency import Unit
from erp_ai.sql.grain import Cell, cell
from erp_ai.sql.review.currencies import code_of, differing
from erp_ai.sql.review.subject import ADDING, Subject


def check(subject: Subject) -> Iterator[str]:
    yield from _check_comparisons(subject)
    summed = {id(node) for fold in subject.folds if fold.name in ADDING for node in fold.node.walk()}
    for node in list(subject.statement.tree.find_all(exp.Add, exp.Sub, exp.Mul)):
        if isinstance(node, exp.Mul):
            yield from _converted(subject, node)
        # A sum's own terms are compared by the check on currencies.
        elif id(node) not in summed and not isinstance(node.parent, exp.Add | exp.Sub):
            units = [unit for term in terms(node) if (unit := _unit(subject, term))]
            if codes := _clash(subject, node, units):
                yield (
                    f"{subject.written(node)} mixes {' and '.join(codes)}. Use amounts that are in one currency, such"
                    " as one company's base_ columns, or show them side by side."
                )


def _check_comparisons(subject: Subject) -> Iterator[str]:
    for node in list(subject.statement.tree.find_all(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.NEQ)):
        units = [unit for side in (node.left, node.right) if (unit := _unit(subject, side))]
        if len(set(units)) < 2 or not _is_unguarded(node):
            continue
        # The rows that the comparison rejects are judged by it as well.
        stand_in = node.replace(exp.Literal.number(1).eq(1))
        try:
            codes = _clash(subject, stand_in, units)
        finally:
            stand_in.replace(node)
        if codes:
            yield (
                f"{subject.written(node)} compares {' with '.join(codes)}. Compare amounts in one currency, or add a"
                " condition that their currencies are equal."
            )


def _is_unguarded(node: exp.Expr) -> bool:
    """False in a join's ON, and where a neighbouring test that the probe lacks may select rows in one currency."""
    is_first_test = isinstance(node.parent, exp.If) and node.arg_key == "this" and not node.parent.index
    guarding = (exp.Or, exp.Not, exp.Join) if is_first_test else (exp.Or, exp.Not, exp.Join, exp.If, exp.Case)
    return isinstance(node.find_ancestor(*guarding, exp.Select), exp.Select)


def _converted(subject: Subject, node: exp.Mul) -> Iterator[str]:
    for amount, factor in ((node.left, node.right), (node.right, node.left)):
        rate = cell(factor)
        if not rate or rate.column != "conversion_rate" or not (unit := _unit(subject, amount)):
            continue
        if "currency" in subject.statement.relations[rate.alias].columns:
            own = subject.lineage.currencies.settled(Unit(by=Cell(rate.alias, "currency")))
            if codes := _clash(subject, node, [unit, own], factor.neq(1)):
                yield (
                    f"{subject.written(node)} converts an amount that is in {codes[0]} at the rate for {codes[1]}."
                    " Use a base_ column as it is, and convert another only where it is in the document's currency."
                )


def _unit(subject: Subject, node: exp.Expr) -> Unit | None:
    value = subject.lineage.value(node)
    units = set(map(subject.lineage.currencies.settled, value.units))
    if value.kind != "money" or value.has_typed_factor or len(units) != 1 or Unit() in units:
        return None
    return units.pop()


def _clash(subject: Subject, node: exp.Expr, units: Sequence[Unit], *only: exp.Expr) -> list[str]:
    """The currencies of a row on which they differ, if the expression is computed for one."""
    units = list(dict.fromkeys(units))
    if len(units) < 2:
        return []
    conditions = [*guards(node), *only]
    if not conditions and all(unit.code for unit in units):
        return [unit.code for unit in units]
    select, codes = node.parent_select, list[exp.Expr]()
    if not select:
        return []
    with ExitStack() as stack:
        for unit in units:
            start = subject.statement.relations[unit.by.alias].select if unit.by else select
            carried = stack.enter_context(subject.carried([code_of(subject, unit)], start, select))
            codes += carried or ()
        # The arms of a CASE share the first answer, which is nearly always that no row differs.
        row = subject.first_row(select, codes, differing(codes)) if len(codes) > 1 else None
        if row and conditions:
            row = subject.first_row(select, codes, exp.and_(differing(codes), *conditions))
    return list(dict.fromkeys(filter(None, row or ())))
