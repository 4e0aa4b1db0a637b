"""A sum of amounts that are in more than one currency. The rows decide: most companies only ever use one."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from erp_ai.sql.currency import Unit
from erp_ai.sql.functions import name_of
from erp_ai.sql.grain import Cell, Fixed, cell, cells, written_out
from erp_ai.sql.review.subject import ADDING, Fold, Subject
from erp_ai.sql.statement import branches, call, column, own_nodes, quoted
from erp_ai.sql.value import Value

_FORMATS = ("FORMAT", "PRINTF", "TO_CHAR")


def check(subject: Subject) -> Iterator[str]:
    for fold in subject.folds:
        if not _adds_amounts(subject, fold):
            continue
        units = {subject.lineage.currencies.settled(unit) for unit in fold.value.units}
        if codes := find_mixed_codes(subject, units, fold):
            subject.mixed_folds.add(id(fold.node))
            yield f"{subject.written(fold.node)} mixes {codes}. {get_advice(subject, fold.value, units)}"
        for result, before, value in subject.earlier(fold.value) if Unit() in units else ():
            units = {_inside(before, unit) for unit in value.units}
            if not _is_separated(subject, fold) and (codes := find_mixed_codes(before, units, None)):
                yield f"{result.name} mixes {codes}. Query its tables instead. {get_advice(before, value, units)}"


def check_formats(subject: Subject) -> Iterator[str]:
    """An amount that is shown as text gets no currency, which matters where the rows can differ."""
    items = (item for select in branches(subject.statement.tree) for item in select.expressions)
    for node in (node for item in items for node in own_nodes(item) if name_of(node) in _FORMATS):
        units = {unit for argument in node.expressions for unit in subject.lineage.value(argument).units}
        if not all(subject.lineage.currencies.settled(unit).code for unit in units):
            yield f"{subject.written(node)} turns an amount into text, which loses its currency. Select the number."


def _adds_amounts(subject: Subject, fold: Fold) -> bool:
    if fold.name in ("MIN", "MAX"):
        return fold.value.kind == "money" and not _is_one_row(subject, fold)
    return fold.name in ADDING and fold.value.kind != "number"


def _is_one_row(subject: Subject, fold: Fold) -> bool:
    """MAX(total) in a group for each invoice compares nothing."""
    return subject.lineage.grain.fixed(fold.select, fold.keys).covers(cells(fold.node))


def _inside(subject: Subject, unit: Unit) -> Unit:
    """A unit of a statement's output, in terms of its own tables."""
    if not unit.by or unit.by.alias:
        return unit
    return unit._replace(by=cell(branches(subject.statement.tree)[0].expressions[int(unit.by.column)].this))


def _is_separated(subject: Subject, fold: Fold) -> bool:
    """Whether the companies of a stored result are told apart."""
    relations = [subject.statement.relations[each.alias] for each in fold.value.inputs]
    return any(field.link == "Company" for r in relations for name in r.used if (field := r.field(name)))


def find_mixed_codes(subject: Subject, units: set[Unit], fold: Fold | None) -> str:
    """Two of the currencies, if there are several. Groups that are compared must show it, or not differ at all."""
    known = {unit.code for unit in units} - {""}
    by_select: dict[int, list[Unit]] = {}
    for unit in units:
        if unit.by:
            by_select.setdefault(id(subject.statement.relations[unit.by.alias].select), []).append(unit)
    for together in by_select.values():
        deciders = [unit.by for unit in together if unit.by]
        select = subject.statement.relations[deciders[0].alias].select
        if fold and len(units) == 1 and _encloses(select, fold.select):
            return ""  # a correlated subquery has one currency for each outer row
        keys: Sequence[exp.Expr] = fold.keys if fold and fold.select is select else []
        fixed = subject.lineage.grain.fixed(select, keys)
        if fixed.covers(deciders):
            if len(units) == 1:
                return ""
        elif not (fold and (_is_by_document(fold, fixed) or _is_only_listed(subject, fold))):
            keys = []
        codes = [code_of(subject, unit) for unit in together]
        with subject.carried(codes, select, fold.select if fold else select) as carried:
            if fold and carried:
                select, codes = fold.select, carried
            ends = [call(end, code) for code in codes for end in ("MIN", "MAX")]
            row = subject.probe(select, ends, keys, differing([*ends, *map(exp.Literal.string, sorted(known))]))
            if not row and len(by_select) > 1:
                row = subject.probe(select, ends[:1], [], exp.Not(this=ends[0].is_(exp.null())))
        known.update(filter(None, row or ()))
        if len(known) > 1:
            break
    return " and ".join(sorted(known)) if len(known) > 1 else ""


def _encloses(outer: exp.Select, inner: exp.Select) -> bool:
    return any(select is inner and select is not outer for select in outer.find_all(exp.Select))


def _is_by_document(fold: Fold, fixed: Fixed) -> bool:
    """A group for each payment, or each invoice that is paid, is as good as a list of them."""
    held = (Cell(each.alias, name) for each in fold.value.inputs for name in ("parent", "reference_name"))
    return any(each in fixed.columns for each in held)


def _is_only_listed(subject: Subject, fold: Fold) -> bool:
    """Whether its groups are the result's rows, which get their own currencies, and nothing compares their amounts."""
    select = fold.select
    if select is not subject.statement.tree or select.args.get("having") or select.find(exp.Window):
        return False
    order = select.args.get("order")
    keys = (written_out(select, item.this) for item in (order.expressions if order else ()))
    return not any(subject.lineage.value(key).kind == "money" for key in keys)


def differing(codes: Sequence[exp.Expr]) -> exp.Expr:
    """Whether any two differ. One that is NULL has no rows, and differs from none."""
    first = call("COALESCE", *codes)
    return exp.or_(*(first.neq(code) for code in codes[1:]))


def code_of(subject: Subject, unit: Unit) -> exp.Expr:
    """SQL for a row's currency."""
    if not unit.by:
        return exp.Literal.string(unit.code)
    if unit.when:
        return exp.Case(ifs=[exp.If(this=unit.when.copy(), true=code_of(subject, unit._replace(when=None)))])
    decider: exp.Expr = column(*unit.by)
    if unit.via:
        record = exp.Table(this=quoted(unit.via.alias), alias=exp.TableAlias(this=quoted("record")))
        found = exp.select(column("record", unit.via.column)).from_(record).where(column("record", "name").eq(decider))
        decider = found.subquery()
    itself = call("NULLIF", decider, exp.Literal.string(""))
    # A company that the user cannot list stands for its own currency.
    return (subject.lineage.currencies.build_company_code(decider, itself) if unit.company else None) or itself


def get_advice(subject: Subject, value: Value, units: set[Unit], is_ranking: bool = False) -> str:
    relations = subject.statement.relations
    bases = sorted(f"base_{name}" for alias, name in value.inputs if f"base_{name}" in relations[alias].columns)
    if bases:
        alternative = "filter on one currency" if is_ranking else "add the currency to the GROUP BY"
        return f"Use {', '.join(bases)} (the company's currency) for one company, or {alternative}."
    unit = min((unit for unit in units if unit.by), key=repr, default=None)
    if not unit or not unit.by:
        return f"Keep each currency in a {'ranking' if is_ranking else 'sum'} of its own."
    name = unit.via.column if unit.via else unit.by.column
    join = f"Join {unit.via.alias}, and filter" if unit.via else "Filter"
    alternative = f"rank within each {name}" if is_ranking else f"add {name} to the SELECT and the GROUP BY"
    return f"{join} on one {name}, or {alternative}."
