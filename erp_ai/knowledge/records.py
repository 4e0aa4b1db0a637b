"""Records by their name as people type it. Look-ups use `source.query`, so they find only what the user may see."""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from rapidfuzz import fuzz
from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.knowledge.words import fold
from erp_ai.source import Source, Table

CLOSE = 75  # of 100
MAX_CANDIDATES = 500
MAX_WORDS = 8
ID_PREFIX = "id:"  # selects a record by its name alone, when that name is also another record's title
_SPECIAL = re.compile(r"[%\[\\]")


class Match(NamedTuple):
    name: str
    title: str
    score: float
    is_ambiguous: bool = False  # `name` is also the title of another record

    @property
    def label(self) -> str:
        return f"{self.name} ({self.title})" if self.title and self.title != self.name else self.name

    @property
    def selector(self) -> str:
        """The text that `resolve` reads as this record and no other."""
        return ID_PREFIX + self.name if self.is_ambiguous else self.name

    def __str__(self) -> str:
        return f'{self.label} [shared name: in filters, write "{self.selector}"]' if self.is_ambiguous else self.label


def search(source: Source, table: str, text: str, limit: int = 5, company: str = "") -> list[Match]:
    """Best first: the records of that name or title, else those that hold every word, else those spelt nearly so."""
    finder = Finder(source, source.describe(table), company)
    text = text.strip()
    parts = text.split()[:MAX_WORDS]
    if not fold(text):
        return []
    if text.casefold().startswith(ID_PREFIX) and (found := finder.named([text[len(ID_PREFIX) :].strip()])):
        return finder.add_same_title(found)[:1]
    found = finder.add_same_title(finder.named([text])) or finder.holding(parts, text, every=True)
    if not found:
        ends = [end for part in parts for end in (part[:3], part[-3:])]
        found = [match for match in finder.holding(ends, text, every=False) if match.score >= CLOSE]
    return found[:limit]


def resolve(source: Source, table: str, text: str, company: str = "") -> str:
    """The name of the one record that `text` means. A misspelt or ambiguous name is never guessed.

    Each company has its own "Stores" and "Marketing Expenses", and a figure for one `company` means its own.
    """
    try:
        return _only(search(source, table, text, limit=8), table, text)
    except Fixable:
        if company and source.describe(table).get("company"):
            with suppress(Fixable):
                return _only(search(source, table, text, limit=8, company=company), table, text)
        raise


def get_selector(source: Source, table: str, name: str) -> str:
    """Return the text that selects the record `name` and no other. If the user cannot read it, return `name`."""
    with suppress(Fixable):
        for match in search(source, table, ID_PREFIX + name):
            if match.name == name:
                return match.selector
    return name


def filter_exact(matches: Sequence[Match], text: str) -> list[Match]:
    """Return the items of `matches` whose name, title or `ID_PREFIX` form is `text`."""
    return [match for match in matches if fold(text) in map(fold, (match.name, match.title, ID_PREFIX + match.name))]


def mark_ambiguous(matches: Sequence[Match]) -> list[Match]:
    """Return `matches`, with `is_ambiguous` set on each whose name is the title of another."""
    title_counts = Counter(fold(match.title) for match in matches if match.title)
    return [
        match._replace(is_ambiguous=title_counts[fold(match.name)] > (fold(match.name) == fold(match.title)))
        for match in matches
    ]


def create_ambiguity_error(matches: Sequence[Match], table: str, text: str) -> Fixable:
    return Fixable(
        f"{text!r} could be any of these {table} records: {'; '.join(map(str, matches))}. Ask the user which."
    )


def _only(matches: Sequence[Match], table: str, text: str) -> str:
    same = filter_exact(matches, text)
    if len(same) == 1:
        return same[0].name
    if not matches:
        raise Fixable(f"No {table} that this user can see is named like {text!r}.")
    if len(matches) == 1 and f" {fold(text)} " in f" {fold(matches[0].label)} ":
        return matches[0].name
    if len(matches) == 1:
        raise Fixable(f"No {table} is named {text!r}. The closest is {matches[0]}: if you use it, say so.")
    raise create_ambiguity_error(same or matches, table, text)


class Finder:
    def __init__(self, source: Source, table: Table, company: str = "") -> None:
        texts = [field.name for field in table.fields if field.kind == "text"]
        if not table.sql_name or not table.fields:
            raise Fixable(f"{table.name} has no records to search.")
        self._source, self._table = source, table
        self._within = [_column("company").eq(company)] if company else []
        self._key = table.primary_key[0] if table.primary_key else table.fields[0].name
        named = [name for name in texts if re.search("name|title", name, re.IGNORECASE) and name != self._key]
        titles = [table.title_field] if table.title_field in texts else [] if self._key in texts else named or texts
        self._titles = titles[:3]
        self._searched = [name for name in dict.fromkeys([self._key, *self._titles]) if name in texts]

    def named(self, names: Sequence[str]) -> list[Match]:
        if self._key not in self._searched:
            names = [name for name in names if name.isascii() and name.isdigit() and len(name) < 10]
        return self._matches(_column(self._key).isin(*names), names[0]) if names else []

    def add_same_title(self, matches: Sequence[Match]) -> list[Match]:
        """Return `matches`, followed by the other records whose title is the name of one of them.

        A submittable document is identified by its number alone, and its table can be too large to scan.
        """
        if not matches or not self._titles or self._table.submittable:
            return list(matches)
        names = [match.name for match in matches]
        condition = exp.or_(
            *(self._create_like(title, _escape_wildcards(name)) for title in self._titles for name in names)
        )
        others = [
            match
            for match in self._matches(condition, names[0])
            if match.name not in names and fold(match.title) in map(fold, names)
        ]
        return mark_ambiguous([*matches, *others])

    def holding(self, parts: Sequence[str], text: str, every: bool) -> list[Match]:
        """Records whose name or title holds all of `parts`, or any; scored against `text`."""
        if not self._searched:
            return []
        patterns = [f"%{_escape_wildcards(part)}%" for part in parts]
        tests = [exp.or_(*(self._create_like(name, pattern) for name in self._searched)) for pattern in patterns]
        # A common word can be in more names than we score, so the database ranks them first: most parts, then shortest.
        held = reduce(operator.add, (exp.case().when(test, "1").else_("0") for test in tests))
        shortest = exp.Length(this=_column(self._searched[-1]))
        if every:
            return self._matches(exp.and_(*tests), text, shortest)
        return self._matches(exp.or_(*tests), text, held.desc(), shortest)

    def _create_like(self, column_name: str, pattern: str) -> exp.Condition:
        like = exp.ILike if self._source.dialect == "postgres" else exp.Like
        return like(this=_column(column_name), expression=exp.Literal.string(pattern))

    def _matches(self, condition: exp.Condition, text: str, *order: exp.Expr) -> list[Match]:
        table = exp.table_(self._table.sql_name, quoted=True)
        select = exp.select(*map(_column, [self._key, *self._titles])).from_(table).where(condition, *self._within)
        select = select.order_by(*order, _column(self._key))
        rows = self._source.query(select.limit(MAX_CANDIDATES).sql(self._source.dialect)).rows
        wanted = fold(text)
        found = []
        for key, *titles in rows:
            name, title = str(key), " ".join(filter(None, titles))
            found.append(Match(name, title, max(fuzz.WRatio(wanted, fold(each)) for each in (name, title))))
        return sorted(mark_ambiguous(found), key=lambda match: (-match.score, match.name))


def _escape_wildcards(text: str) -> str:
    """Dialects escape wildcards differently, and "any one character" is near enough before scoring."""
    return _SPECIAL.sub("_", text)


def _column(name: str) -> exp.Column:
    return exp.column(name, quoted=True)
