"""A total that a join multiplies: an invoice's, once for each of its items."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from erp_ai.sql.review.subject import ADDING, Fold, Subject
from erp_ai.sql.statement import Relation, call, column, quoted


def check(subject: Subject) -> Iterator[str]:
    for fold in subject.folds:
        if fold.distinct and fold.name == "SUM" and fold.value.additive:
            yield (
                f"{subject.written(fold.node)} counts equal amounts of different rows once. Leave out DISTINCT, and if"
                " a join repeats rows, use EXISTS or total the joined table in a subquery."
            )
        elif problem := _first_problem(subject, fold):
            yield problem
        for result, before, value in subject.earlier(fold.value) if fold.name in ADDING else ():
            if result.select is fold.select and (problem := _first_problem(before, replace(fold, value=value))):
                yield f"{result.name} repeats rows. Query its tables instead. {problem}"


def _first_problem(subject: Subject, fold: Fold) -> str:
    relations = subject.statement.relations
    repeats = () if fold.distinct else sorted(fold.value.repeats)
    return next(filter(None, (_problem(subject, fold, relations[a], relations[b]) for a, b in repeats)), "")


def _problem(subject: Subject, fold: Fold, owner: Relation, other: Relation) -> str:
    holds = bool(other.table and owner.name in other.table.parents)
    repeated, by = owner.name or owner.alias, other.name or other.alias
    said = f"{subject.written(fold.node)} counts each {repeated} row once for every {by} row that it is joined to."
    if fold.name == "COUNT":
        counts_documents = holds and {each.column for each in fold.value.origins} == {"name"}
        return f"{said} Use COUNT(DISTINCT ...)." if counts_documents else ""
    # A price, added once for each sale, is meant to be repeated.
    if fold.name not in ADDING or not fold.value.additive:
        return ""
    if not holds and (fold.name == "AVG" or not _really_repeats(subject, fold, owner)):
        return ""
    return (
        f"{said} Add up a column of {by} instead; or, if {by} is only a filter, use EXISTS; or total {by} by the join's"
        " key in a subquery and join that."
    )


def _really_repeats(subject: Subject, fold: Fold, owner: Relation) -> bool:
    """The keys do not rule it out, but many a join on other columns still finds one row."""
    names = owner.table.primary_key if owner.table else owner.columns
    if not names:
        return False
    key: list[exp.Expr] = [column(owner.alias, name) for name in names]
    count = call("COUNT", key[0] if owner.optional else exp.Star())
    groups = fold.keys if owner.select is fold.select else []
    query = subject.grouped(owner.select, [count], [*groups, *key]).having(count > 1)
    if not subject.lineage.grain.is_key(owner, frozenset(names)):
        _drop_duplicates(query, owner)
    return bool(subject.rows(query))


def _drop_duplicates(query: exp.Select, owner: Relation) -> None:
    """Rows of a subquery or a stored result may be alike without being repeats."""
    node = next(each for each in query.find_all(type(owner.node)) if each.alias == owner.alias)
    distinct = exp.select("*").distinct().from_(node.copy())
    node.replace(distinct.subquery(quoted(owner.alias)))
