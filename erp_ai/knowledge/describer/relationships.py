"""Relationships that a database does not declare: found in samples, then verified on the whole tables."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.knowledge.describer import counters, names
from erp_ai.knowledge.describer.columns import Column
from erp_ai.knowledge.describer.keys import Keys
from erp_ai.knowledge.describer.overlap import MIN_SHARE, could_show, overlap
from erp_ai.knowledge.samples import column as sql_column
from erp_ai.knowledge.samples import select
from erp_ai.knowledge.written import Relationship

MIN_SHARE_WHEN_NAMED = 0.7
PLAINLY_NAMED = 3  # an affinity
MIN_SURPRISE = 20  # bits: one in a million
MIN_FIT = 7  # bits: about one pair of an integer column and a counter in a hundred is a relationship
MIN_ROWS_FOR_CHANCE_KEY = 20  # in a smaller table, any column can be unique


@dataclass(frozen=True)
class Found:
    join: Relationship
    one_to_one: bool
    matched: float  # the share of the rows with a value that find their key
    by_range: bool  # nothing but the range of its numbers speaks for it

    @property
    def note(self) -> str:
        facts = ["one to one" if self.one_to_one else "many to one"]
        if self.matched < 1:
            facts.append(f"{int(self.matched * 100)}% of rows match")
        if self.by_range:
            facts.append("inferred from the range of its numbers alone")
        return "; ".join(facts)


class Candidate(NamedTuple):
    column: Column
    key: Column
    affinity: int
    surprising: bool
    fit: float

    @property
    def by_range(self) -> bool:
        return not self.affinity and not self.surprising

    @property
    def lookalike(self) -> bool:
        return self.by_range and not counters.has_favourites(self.column)

    @property
    def rank(self) -> tuple[float, ...]:
        return self.affinity, self.surprising, _standing(self.key), round(self.fit)


def find(columns: Sequence[Column], targets: Sequence[Column], progress: Callable[[str], None]) -> list[Found]:
    """From `columns`, to each other or to `targets`. A column that is too slow to check is left out."""
    keys = Keys([column for column in (*columns, *targets) if _is_key(column)])
    candidates: dict[Column, list[Candidate]] = {}
    table = None
    for column in columns:
        if column.table is not table:
            table = column.table
            progress(f"Looking for relationships from {table.name}")
        if not (column.field.link or column.field.link_by or (column.field.name == "parent" and table.parents)):
            named = _ranked(column, keys.by_name(column))
            # No other key can win then, and no other column asks what one that repeats refers to.
            settled = column.repeats and named and named[0].affinity >= PLAINLY_NAMED
            candidates[column] = named if settled else _ranked(column, keys.by_name_or_values(column))

    progress("Verifying the relationships")
    return list(filter(None, map(_verified, _without_lookalikes(_chosen(candidates)))))


def _ranked(column: Column, keys: Sequence[Column]) -> list[Candidate]:
    found = filter(None, (_candidate(column, key) for key in keys))
    return sorted(found, key=lambda candidate: candidate.rank, reverse=True)


def _standing(column: Column) -> int:
    """How likely a unique column is to be what its table's rows are known by."""
    table, name = column.table, column.field.name
    if table.primary_key:
        return 2 * (table.primary_key == (name,))
    return int(name == table.fields[0].name or name.lower() == "id") + (names.affinity(name, table.name, "") > 1)


def _is_key(column: Column) -> bool:
    refers_onward = column.field.link not in ("", column.table.name)
    if column.repeats or refers_onward or len(column.values) < 0.9 * column.rows:
        return False
    if not _standing(column):
        prose = any(re.search(r"[\s@]|^\d{4}-\d\d-\d\d", str(value)) for value in column.values[:50])
        if prose or (column.rows < MIN_ROWS_FOR_CHANCE_KEY and not names.is_identifier(column.field.name)):
            return False
    with suppress(Fixable):
        return column.extent.filled == column.extent.distinct
    return False


def _candidate(column: Column, key: Column) -> Candidate | None:
    if not column.repeats and (column.table is key.table or not _standing(key)):
        return None  # a table's second key, or a value copied from one table to another
    own_key = not column.repeats and _standing(column) > 0
    affinity = _affinity(column, key, own_key)
    with suppress(Fixable):
        if not affinity and not could_show(column, key):
            return None
        share, surprise = overlap(column, key)
        if share < (MIN_SHARE_WHEN_NAMED if affinity else MIN_SHARE):
            return None
        surprising = surprise >= MIN_SURPRISE
        if affinity or (surprising and not (own_key and _starts_alike(column, key))):
            return Candidate(column, key, affinity, surprising, counters.fit(column, key))
        could_refer = column.repeats and _standing(key) and not names.is_measure(column.field.name)
        if could_refer and (fit := counters.fit(column, key)) >= MIN_FIT:
            return Candidate(column, key, affinity, surprising, fit)
    return None


def _affinity(column: Column, key: Column, own_key: bool) -> int:
    affinity = names.affinity(column.field.name, key.table.name, key.field.name)
    if affinity == 1 and not _standing(key):
        return 0  # two tables can both have an email
    if affinity and own_key and names.affinity(column.field.name, column.table.name, "") >= max(affinity, 2):
        return 0  # its own table explains the name as well
    return affinity


def _starts_alike(column: Column, key: Column) -> bool:
    """Two tables that number their own rows in one format, such as A001, A002."""
    ours, theirs = (sorted(map(str, each.values)) for each in (column, key))
    return len(ours) < len(theirs) and ours == theirs[: len(ours)]


def _chosen(candidates: dict[Column, list[Candidate]]) -> list[Candidate]:
    """At most one key for each column, and never a key that only refers onward to another."""

    def seniority(column: Column) -> tuple[int, ...]:
        named = names.affinity(column.field.name, column.table.name, "")
        return len(column.values), named, _standing(column), len(column.table.fields)

    def outranked(candidate: Candidate) -> bool:
        """Two unique columns can each hold the other's values."""
        back = [each for each in candidates.get(candidate.key, ()) if each.key is candidate.column]
        ours = (candidate.affinity, seniority(candidate.key), candidate.key.table.name)
        return bool(back) and (back[0].affinity, seniority(candidate.column), candidate.column.table.name) > ours

    left = {column: [each for each in found if not outranked(each)] for column, found in candidates.items()}
    chosen = []
    for found in left.values():
        keys = {each.key for each in found}
        roots = [each for each in found if not any(on.key in keys for on in left.get(each.key, ()))]
        roots = found[:1] if found and found[0].affinity >= PLAINLY_NAMED else roots
        if len(roots) == 1 or (roots and roots[0].rank != roots[1].rank):
            chosen.append(roots[0])
        elif roots and not roots[0].by_range:
            chosen.append(min(roots[:2], key=lambda each: len(each.key.values)))  # the key that it fills best
    return chosen


def _without_lookalikes(chosen: Sequence[Candidate]) -> list[Candidate]:
    """Drops values copied along with a reference, and a crowd of columns that share a range, such as percentages."""
    main = {(each.column.table.name, each.key.table.name) for each in chosen if _standing(each.key)}
    crowd = Counter((each.column.table.name, each.key) for each in chosen if each.lookalike)
    return [
        each
        for each in chosen
        if (_standing(each.key) or (each.column.table.name, each.key.table.name) not in main)
        and not (each.lookalike and crowd[each.column.table.name, each.key] > 2)
    ]


def _verified(candidate: Candidate) -> Found | None:
    column, key = candidate.column, candidate.key

    def compared(side: Column) -> exp.Expr:
        if (column.field.kind == "text") == (key.field.kind == "text") or side.field.kind == "text":
            return sql_column(side.field)
        return exp.cast(sql_column(side.field), "varchar(40)")

    own = select(column.table, compared(column).as_("v"), exp.Count(this=exp.Star()).as_("n"))
    own = own.where(column.is_set()).group_by(compared(column))
    query = (
        exp.select("COUNT(*)", "COUNT(k.v)", "SUM(c.n)", "SUM(CASE WHEN k.v IS NULL THEN 0 ELSE c.n END)")
        .from_(own.subquery("c"))
        .join(select(key.table, compared(key).as_("v")).subquery("k"), on="c.v = k.v", join_type="left")
    )
    with suppress(Fixable):
        distinct, found, rows, matched = column.run(query)[0]
        if found and found / distinct >= (MIN_SHARE_WHEN_NAMED if candidate.affinity else MIN_SHARE):
            join = Relationship(column.table.name, column.field.name, key.table.name, key.field.name)
            return Found(join, rows == distinct, int(matched) / int(rows), candidate.by_range)
    return None
