"""A statement that is right for ERPNext 15 and misses rows on a later version. The site's own fields tell which."""

from collections.abc import Iterator

from sqlglot import exp

from erp_ai.sql import facts
from erp_ai.sql.grain import Cell, cells
from erp_ai.sql.review.subject import Subject
from erp_ai.sql.statement import Relation, column, quoted


def check(subject: Subject) -> Iterator[str]:
    for relation in subject.statement.tables:
        if advice := facts.get_moved_rows_advice(subject.source, relation.name):
            yield advice
        field = relation.field("status")
        for status, replaced in facts.OVERRIDING_STATUS.items():
            if field and status in field.options and _misses_status(subject, relation, status, replaced):
                yield (
                    f"An open {relation.name} has the status {status!r} while an advance is requested, and this leaves"
                    f" those out. Add {status!r} and test per_billed and per_delivered or per_received; or, if the"
                    f" user asked for that status alone, add AND status <> {status!r}."
                )


def _misses_status(subject: Subject, relation: Relation, status: str, replaced: list[str]) -> bool:
    """Whether the statement selects some of the statuses `replaced` without naming `status`, which a row has."""
    status_cell, selected, named = Cell(relation.alias, "status"), set[str](), set[str]()
    for test in subject.statement.tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like):
        columns = [side for side in test.iter_expressions() if cells(side)]
        if len(columns) == 1 and status_cell in subject.lineage.value(columns[0]).origins:
            texts = {side.name.lower() for side in test.iter_expressions() if side.is_string}
            named |= texts
            is_negated = isinstance(test, exp.NEQ) or isinstance(test.parent, exp.Not) or test.args.get("negate")
            selected |= set() if is_negated else {text.strip("%") for text in texts}
    if status.lower() in named or not selected & set(map(str.lower, replaced)):
        return False
    table = exp.Table(this=quoted(relation.name), alias=exp.TableAlias(this=quoted(relation.alias)))
    conditions = [
        test.copy()
        for test in subject.lineage.grain.conditions(relation)
        if {each.alias for each in cells(test)} == {relation.alias} and status_cell not in cells(test)
    ]
    probe = exp.select("1").from_(table).where(column(*status_cell).eq(status), *conditions).limit(1)
    return bool(subject.rows(probe))
