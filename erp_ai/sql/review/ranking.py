"""A top N or a rank by amounts in different currencies, in which JPY 1,000 would beat USD 900."""

from collections.abc import Iterator

from sqlglot import exp

from erp_ai.sql.grain import partition, written_out
from erp_ai.sql.review.currencies import find_mixed_codes, get_advice
from erp_ai.sql.review.subject import Fold, Subject
from erp_ai.sql.statement import branches
from erp_ai.sql.value import either


def check(subject: Subject) -> Iterator[str]:
    for order in list(subject.statement.tree.find_all(exp.Order)):
        for fold in _get_rankings(subject, order):
            units = {subject.lineage.currencies.settled(unit) for unit in fold.value.units}
            if codes := find_mixed_codes(subject, units, fold):
                advice = get_advice(subject, fold.value, units, is_ranking=True)
                yield f"ORDER BY {subject.written(fold.node)} ranks {codes} together. {advice}"


def _get_rankings(subject: Subject, order: exp.Order) -> Iterator[Fold]:
    """Yield the first key of `order` if it is money that decides which rows are kept, or what their ranks are."""
    holder, key = order.parent, order.expressions[0].this
    if isinstance(holder, exp.Window) and order.parent_select:
        ranked, keys = [(order.parent_select, key)], partition(holder)
    elif isinstance(holder, exp.Query) and holder.args.get("limit"):
        ranked, keys = _get_sort_keys(holder, key), []
    else:
        return
    if not ranked:
        return
    select, node = ranked[0]
    value = either([subject.lineage.value(each) for _select, each in ranked])
    is_reported = any(id(part) in subject.mixed_folds for part in node.walk())
    if value.kind == "money" and not is_reported:
        yield Fold(node, "ORDER", select, value, False, keys)


def _get_sort_keys(query: exp.Query, key: exp.Expr) -> list[tuple[exp.Select, exp.Expr]]:
    """Return what `key` stands for in each branch of `query`."""
    selects = [part for part in branches(query) if isinstance(part, exp.Select)]
    if len(selects) < 2:
        return [(select, written_out(select, key)) for select in selects]
    first = written_out(selects[0], key)
    indexes = [index for index, item in enumerate(selects[0].expressions) if item.this is first]
    return [(select, select.expressions[index].this) for index in indexes for select in selects]
