"""The metrics of the ERPNext pack, read from its TOML files."""

import re
from collections.abc import Iterable, Set
from functools import cache, cached_property, lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from erp_ai.knowledge.erpnext import read, substitute_terms
from erp_ai.knowledge.words import fold

FILES = ("trade", "accounts", "stock")
SHORT_DAYS = 92


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Dimension(Definition):
    sql: str
    kind: Literal["text", "date"] = "text"
    title: str = ""  # SQL for the record's title
    link: str = ""
    link_by: str = ""  # the dimension that names the table, row by row
    tree: bool = False
    options: tuple[str, ...] = ()  # every value, in the order to show them


class Measure(Definition):
    kind: Literal["money", "quantity", "percent"] = "money"
    sql: str = ""  # summed
    by_line: str = ""  # summed instead once the document's lines are joined
    difference: tuple[str, str] | None = None
    ratio: tuple[str, str] | None = None
    rounded: bool = False  # `sql` computes an amount that no document holds, so it takes the currency's precision


class OptionalTable(Definition):
    sql: str  # an empty derived table with the columns that `from` uses
    basis: str  # what the figures lack without the real table


class Metric(Definition):
    name: str
    about: str
    words: tuple[str, ...]
    basis: str
    time: Literal["flow", "balance", "now"] = "flow"
    instead: str = ""  # the nearest metric, for a user who may not have this one
    source: str = Field(alias="from")
    without: dict[str, str] = {}  # by a costly column of `from`: the same rows, for when nothing uses that column
    short: str = ""  # the same rows as `from`, read in a way that suits a period of up to SHORT_DAYS
    optional: dict[str, OptionalTable] = {}  # by a doctype of `from` that the user need not be able to read
    restricted: dict[str, str] = {}  # by doctype: the `from` for a user who can read only some of its rows
    supplement: "Metric | None" = None  # the same figures from another doctype, added if the user can read it
    allocates_cost: bool = False  # `cost.reader.CostReader` supplies the measures that have no `sql`
    date: str = ""
    where: tuple[str, ...] = ()
    joins: dict[str, str] = {}  # by alias; each is made only when something uses its alias
    weights: dict[str, str] = {}  # by alias: the part of a row that each joined row stands for
    vouchers: tuple[str, ...] = ()  # the doctypes whose row rules also limit the ledger `entry`
    measures: dict[str, Measure]  # the first one ranks the rows
    dimensions: dict[str, Dimension]

    @cached_property
    def main(self) -> str:
        return next(iter(self.measures))

    def fit(self, text: str) -> int:
        """How many of a text's words point at this metric."""
        return sum(len(stems.split()) for stems in set(map(_stems, self.words)) if stems in _stems(text))

    def joined(self, expressions: Iterable[str]) -> dict[str, str]:
        """The joins that these expressions need, directly or through a later join."""
        text, needed = " ".join(expressions), {}
        for alias, join in reversed(self.joins.items()):
            if re.search(rf"\b{alias}\.", text):
                needed[alias] = join
                text += f" {join}"
        return dict(reversed(needed.items()))

    def rows(self, expressions: Iterable[str], days: int) -> str:
        """The cheapest `from` that has what these expressions need, for a period of so many days."""
        if self.short and days <= SHORT_DAYS:
            return self.short
        text = " ".join(expressions)
        return next((sql for column, sql in self.without.items() if f".{column}" not in text), self.source)

    def tables(self, *expressions: str) -> set[str]:
        """The doctypes that the metric reads, with those for `expressions`."""
        used = [self.source, self.date, *self.where, self.measures[self.main].sql, *expressions]
        used += [measure.sql for measure in self.measures.values() if measure.kind == "money"]
        named = re.findall(r"`tab([^`]+)`", " ".join([*used, *self.joined(used).values()]))
        return {*named} - {*self.optional}

    def replace_unreadable_tables(self, readable: Set[str]) -> "Metric":
        """Return a copy in which each `optional` doctype that is not in `readable` is an empty table."""
        source, basis = self.source, self.basis
        for doctype in sorted(self.optional.keys() - readable):
            source = source.replace(f"`tab{doctype}`", self.optional[doctype].sql)
            basis += f"; {self.optional[doctype].basis}"
        return self.model_copy(update={"source": source, "basis": basis})


@cache
def metrics() -> dict[str, Metric]:
    written = {name: table for file in FILES for name, table in read(file).items()}
    return {name: _build_metric(written, name, written[name]) for name in written if not name.startswith("_")}


def _build_metric(written: dict[str, Any], name: str, table: dict[str, Any]) -> Metric:
    fields = _inherit(written | {"": table}, "")
    terms = fields.pop("terms", {})
    fields = substitute_terms(fields, terms)
    if supplement := fields.pop("supplement", ""):
        fields["supplement"] = _build_metric(written, name, {"extends": [name, supplement], "supplement": ""})
    return Metric(name=name, **fields)


def _inherit(written: dict[str, Any], name: str) -> dict[str, Any]:
    """Conditions add up, tables merge, and the rest (measures too) is replaced."""
    own = dict(written[name])
    fields: dict[str, Any] = {}
    for part in [*(_inherit(written, parent) for parent in own.pop("extends", [])), own]:
        for key, value in part.items():
            if key == "where":
                value = fields.get(key, []) + value
            elif isinstance(value, dict) and key != "measures":
                value = fields.get(key, {}) | value
            fields[key] = value
    return fields


@lru_cache(maxsize=256)
def _stems(text: str) -> str:
    return " " + "".join(f"{word.removesuffix('s')} " for word in fold(text).split())
