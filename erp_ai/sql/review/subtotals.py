"""A sum over a report, a rollup or a list with a total row, which adds those totals to the rows they stand for."""

from collections.abc import Iterator

from sqlglot import exp

from erp_ai.results import ROW_TYPE
from erp_ai.sql.grain import cells, has_rollup
from erp_ai.sql.review.subject import ADDING, Subject
from erp_ai.sql.statement import branches


def check(subject: Subject) -> Iterator[str]:
    yield from _of_reports(subject)
    yield from _of_queries(subject)


def _of_queries(subject: Subject) -> Iterator[str]:
    for fold in subject.folds:
        if fold.name not in ADDING or fold.keys or fold.node.find(exp.Predicate, exp.Case):
            continue
        read = [subject.statement.relations[each.alias] for each in sorted(cells(fold.node))]
        queries = [(relation, relation.query) for relation in read if relation.query]
        queries += [(result, before.statement.tree) for result, before, _ in subject.earlier(fold.value)]
        for relation, query in queries:
            if relation in read and _has_totals(query) and not subject.lineage.grain.conditions(relation):
                yield (
                    f"{relation.name or relation.alias} holds its own total rows, which"
                    f" {subject.written(fold.node)} would count again. Leave them out in the WHERE."
                )


def _has_totals(query: exp.Expr) -> bool:
    parts = branches(query)
    labels = [[item.this.name for item in part.expressions if item.alias and item.this.is_string] for part in parts]
    named = {any("total" in label.lower() for label in each) for each in labels}
    return len(named) > 1 or any(map(has_rollup, parts))


def _of_reports(subject: Subject) -> Iterator[str]:
    for fold in subject.folds:
        for alias in sorted({each.alias for each in fold.value.inputs}) if fold.name in ADDING else ():
            relation = subject.statement.relations[alias]
            if not relation.result or ROW_TYPE not in relation.columns or ROW_TYPE in relation.used:
                continue
            position = relation.columns.index(ROW_TYPE)
            kinds = sorted({row[position] for row in relation.result.rows if row[position]})
            tested = {each.column for node in subject.lineage.grain.conditions(relation) for each in cells(node)}
            # A level of the tree, or rows picked by name, are a choice among the summary rows.
            if kinds and not tested & {"indent", "is_group", relation.columns[0]}:
                yield (
                    f"{relation.name} holds the report's own {', '.join(kinds)} rows, which this would count again."
                    f" Add {alias}.{ROW_TYPE} IS NULL to the WHERE, or read the total from its own row."
                )
