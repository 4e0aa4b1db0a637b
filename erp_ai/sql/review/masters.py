"""A total that a join shrinks: the user may read an invoice, but not the Item that one of its rows names."""

from collections.abc import Iterator

from sqlglot import exp

from erp_ai.sql.grain import Cell, cell, cells, conjuncts
from erp_ai.sql.review.subject import Subject
from erp_ai.sql.statement import Relation, column


def check(subject: Subject) -> Iterator[str]:
    relations = subject.statement.relations
    for master in subject.statement.tables if subject.folds else ():
        if not (master.table and master.table.primary_key == ("name",) and _filters(master)):
            continue
        for alias, name in sorted(subject.lineage.grain.equal(Cell(master.alias, "name"))):
            other = relations[alias]
            link = other.field(name) if other.table and name not in ("name", "parent") else None
            if link and link.link == master.name and _names_hidden_ones(subject, other, name, master):
                yield (
                    f"This user cannot open every {master.name} that {other.name} rows name, so the join would leave"
                    f" those rows out. Use a LEFT JOIN, and filter on the columns of {other.name}. Or add"
                    f" `{master.alias}.name IS NOT NULL`, and tell the user that the figure is partial."
                )


def _filters(master: Relation) -> bool:
    """Whether a row with no such record is dropped, though the author has not said that it should be."""
    conditions = list(conjuncts(master.select.args.get("where")))
    tests = (node for condition in conditions for node in condition.find_all(exp.Is))
    if any(cell(test.this) == Cell(master.alias, "name") for test in tests):
        return False
    return not master.optional or any(each.alias == master.alias for node in conditions for each in cells(node))


def _names_hidden_ones(subject: Subject, other: Relation, link: str, master: Relation) -> bool:
    if not subject.source.hides_rows(master.name):
        return False
    assert other.table and master.table
    named = column("a", link)
    visible = exp.select("1").from_(exp.table_(master.table.sql_name, alias="b", quoted=True))
    missing = exp.not_(exp.Exists(this=visible.where(column("b", "name").eq(named))))
    rows = exp.select("1").from_(exp.table_(other.table.sql_name, alias="a", quoted=True))
    return bool(subject.rows(rows.where(named.neq(""), missing).limit(1)))
