"""A text that matches no record or option while a close one exists, which would read as "there are none"."""

import re
from collections.abc import Iterator
from itertools import islice

from rapidfuzz import fuzz, process
from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.knowledge import records
from erp_ai.knowledge.words import fold
from erp_ai.results import Field
from erp_ai.sql.functions import name_of
from erp_ai.sql.grain import Cell, cell
from erp_ai.sql.review.subject import Subject
from erp_ai.sql.statement import Relation, call, column, quoted

MAX_TEXTS = 12  # checked in one statement, each at the cost of a look-up
MAX_VALUES = 5_000  # of a column, compared with a text that it lacks
CLOSE = 80  # of 100


def check(subject: Subject) -> Iterator[str]:
    for test, origin, text in islice(_comparisons(subject), MAX_TEXTS):
        relation = subject.statement.relations[origin.alias]
        field = relation.field(origin.column)
        assert field
        if text in field.options:
            continue
        target = field.link or (field.link_by and subject.lineage.grain.pinned(Cell(origin.alias, field.link_by)))
        # The linked table is asked first: it is the smaller, and is looked up by its key.
        places = [(target, field.link_key)] * bool(target) + [(relation.name, field.name)]
        if any(subject.rows(_rows_with(table, name, test, text)) for table, name in places):
            continue
        where = f"{relation.name}.{field.name}"
        if close := _close(subject, relation, field, target, text.strip("%")):
            yield (
                f"Nothing in {where} matches {text!r}. The closest: {'; '.join(close)}. Use the one that is plainly"
                " meant and say so; if several could be, ask the user; if none is, say that there is no such record."
            )
        elif field.options and isinstance(test, exp.EQ):
            yield f"{where} is never {text!r}. It is one of: {', '.join(field.options)}."


def _comparisons(subject: Subject) -> Iterator[tuple[exp.Expr, Cell, str]]:
    seen = set()
    for test in subject.statement.tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike):
        sides = list(test.iter_expressions())
        columns = [side for side in sides if cell(_unwrapped(side))]
        origins = subject.lineage.value(_unwrapped(columns[0])).origins if len(columns) == 1 else ()
        if len(origins) != 1:
            continue
        (origin,) = origins
        field = subject.statement.relations[origin.alias].field(origin.column)
        if not field or field.kind != "text":
            continue
        # A pattern that finds nothing in free text is usually a search that has simply found nothing.
        if isinstance(test, exp.Like | exp.ILike) and not (field.link or field.options or "name" in field.name.lower()):
            continue
        for side in sides:
            is_text = side.is_string or isinstance(side, exp.National)
            if is_text and re.search(r"[^\W\d_]", side.name) and (origin, side.name) not in seen:
                seen.add((origin, side.name))
                yield test, origin, side.name


def _unwrapped(node: exp.Expr) -> exp.Expr:
    return node.expressions[0] if name_of(node) in ("LOWER", "UPPER") and node.expressions else node


def _from(table: str, *show: exp.Expr) -> exp.Select:
    return exp.select(*show).from_(exp.Table(this=quoted(table), alias=exp.TableAlias(this=quoted("t"))))


def _rows_with(table: str, name: str, test: exp.Expr, text: str) -> exp.Select:
    """The same comparison on the whole table, so that the database's own rules of letter case apply."""
    wrapper = next((name_of(side) for side in test.iter_expressions() if _unwrapped(side) is not side), "")
    left = call(wrapper, column("t", name)) if wrapper else column("t", name)
    compare = type(test) if isinstance(test, exp.Like | exp.ILike) else exp.EQ
    right = next(side for side in test.iter_expressions() if side.name == text and not isinstance(side, exp.Column))
    return _from(table, exp.Literal.number(1)).where(compare(this=left, expression=right.copy())).limit(1)


def _close(subject: Subject, relation: Relation, field: Field, target: str, text: str) -> list[str]:
    table = relation.table
    if not target and table and table.primary_key == (field.name,):
        target = table.name
    if target and not field.options:
        try:
            return [str(match) for match in records.search(subject.source, target, text)]
        except Fixable:
            pass  # the user may see a link's values without being able to read what it links to
    values = list(field.options)
    if not values:
        rows = subject.rows(_from(relation.name, column("t", field.name)).distinct().limit(MAX_VALUES))
        values = [value for (value,) in rows if isinstance(value, str) and len(value) < 200]
    found = process.extract(text, values, scorer=_likeness, processor=fold, limit=5, score_cutoff=CLOSE)
    return [value for value, *_ in found]


def _likeness(text: str, value: str, **_: object) -> float:
    """A misspelling, or a part of a longer name."""
    part = fuzz.partial_ratio(text, value) - 5 if 4 <= len(text) < len(value) else 0
    return max(fuzz.ratio(text, value), part)
