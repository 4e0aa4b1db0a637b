"""An aggregate that counts drafts, cancelled documents or cancelled ledger entries without having been asked to."""

from collections.abc import Iterator

from sqlglot import exp

from erp_ai.sql.review.subject import ADDING, Fold, Subject
from erp_ai.sql.statement import Relation
from erp_ai.sql.status import flag, is_decided, tests_for, unfiltered


def check(subject: Subject) -> Iterator[str]:
    counted: dict[int, tuple[exp.Select, list[Relation]]] = {}
    for fold in subject.folds:
        _, relations = counted.setdefault(id(fold.select), (fold.select, []))
        for relation in _counted(subject, fold):
            if flag(relation) and relation not in relations and not tests_for(subject.lineage, relation, fold.node):
                relations.append(relation)
    for select, relations in counted.values():
        for relation in unfiltered(subject.lineage, relations, select):
            yield _problem(subject, relation)
    for fold in subject.folds:
        for result, before, value in subject.earlier(fold.value) if fold.name in ADDING else ():
            inputs = [before.statement.relations[each.alias] for each in value.inputs]
            chosen = is_decided(subject.lineage, result, fold.select) or tests_for(subject.lineage, result, fold.node)
            if not (chosen or _is_live(result, fold)) and not {"docstatus", *map(flag, inputs)} & result.used:
                for relation in unfiltered(before.lineage, inputs):
                    yield f"{result.name} cannot be added up. Correct its query first. {_problem(before, relation)}"


def _is_live(relation: Relation, fold: Fold) -> bool:
    """Whether a stored result was totalled, so holds no unsubmitted row, or the statement uses its marks."""
    assert relation.result
    names = {each.column for each in fold.value.inputs if each.alias == relation.alias}
    marks = {field.name for field in relation.result.fields if field.annotation == "status"}
    return names <= set(relation.result.totals) or bool(marks & relation.used)


def _counted(subject: Subject, fold: Fold) -> list[Relation]:
    """The tables that a fold reads. A count of customers over their invoices depends on the invoices too."""
    aliases = {each.alias for each in fold.value.inputs}
    read = [relation for relation in subject.statement.tables if relation.alias in aliases]
    if read and (fold.name in ADDING or any(map(flag, read))):
        return read
    return subject.statement.feeding(fold.select)


def _problem(subject: Subject, relation: Relation) -> str:
    name = flag(relation)
    column = name if len(subject.statement.sources(relation.select)) == 1 else f"{relation.alias}.{name}"
    place = "to its join's ON" if relation.optional else "to the WHERE"
    if name != "docstatus":
        return (
            f"This counts cancelled entries of {relation.name}. Add {column} = 0 {place}."
            f" If the user asked for cancelled entries, say so with {column} = 1 or IN (0, 1)."
        )
    return (
        f"This counts draft and cancelled rows of {relation.name}. Add {column} = 1 {place}."
        f" If the user asked for drafts (0) or cancelled ones (2), say so with {column} IN (...)."
    )
