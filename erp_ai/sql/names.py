"""The columns that one SELECT can see, and what to say when a name is not among them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from rapidfuzz import process, utils
from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.sql.statement import Relation, column


@dataclass(eq=False)
class Item:
    """A relation under the names its author may call it by."""

    relation: Relation
    spellings: set[str]

    def __post_init__(self) -> None:
        self._columns = {name.lower(): name for name in reversed(self.relation.columns)}

    def find(self, name: str) -> str | None:
        found = self._columns.get(name.lower())
        return name if found and found != name and name in self.relation.columns else found


@dataclass
class Scope:
    outer: "Scope | None" = None
    items: list[Item] = field(default_factory=list)
    star: list[tuple[str, Relation | exp.Expr]] = field(default_factory=list)  # what * stands for, in order
    merged: dict[str, exp.Expr] = field(default_factory=dict)  # the columns of USING, by lower-case name

    def has(self, name: str) -> bool:
        return any(item.find(name) for item in self.items)

    def item(self, qualifier: str) -> Item:
        scope: Scope | None = self
        while scope:
            for item in scope.items:
                if qualifier.lower() in item.spellings:
                    return item
            scope = scope.outer
        aliases = ", ".join(item.relation.alias for item in self.items) or "none"
        raise Fixable(f"There is no table or alias {qualifier} here. The ones in this FROM are: {aliases}.")

    def resolve(self, name: str, qualifier: str = "") -> exp.Expr:
        if qualifier:
            item = self.item(qualifier)
            if found := item.find(name):
                return use(item.relation, found)
            raise _unknown(name, [item], [other for other in self.items if other is not item])
        scope: Scope | None = self
        while scope:
            if name.lower() in scope.merged:
                return scope.merged[name.lower()].copy()
            holders = [(item.relation, found) for item in scope.items if (found := item.find(name))]
            if len(holders) > 1:
                choices = " or ".join(f"{relation.alias}.{found}" for relation, found in holders)
                raise Fixable(f"The column {name} is ambiguous. Write {choices}.")
            if holders:
                return use(*holders[0])
            scope = scope.outer
        raise _unknown(name, self.items, [])


def use(relation: Relation, name: str) -> exp.Column:
    relation.used.add(name)
    return column(relation.alias, name)


def unique(name: str, taken: set[str]) -> str:
    """`name`, `name_2`, `name_3`: whichever is free in any letter case. It is then taken."""
    free, number = name, 1
    while free.lower() in taken:
        number += 1
        free = f"{name[:55]}_{number}"
    taken.add(free.lower())
    return free


def is_result_id(name: str) -> bool:
    return bool(re.fullmatch(r"[rR]\d+", name))


def closest(text: str, choices: Iterable[str], limit: int = 5, cutoff: int = 60) -> list[str]:
    found = process.extract(text, list(choices), processor=utils.default_process, limit=limit, score_cutoff=cutoff)
    return [choice for choice, *_ in found]


def table_advice(written: str, tables: Iterable[str]) -> str:
    close = closest(written.removeprefix("tab"), tables)
    return f"The closest are: {', '.join(close)}." if close else "Use find to list the tables."


def _unknown(name: str, searched: list[Item], others: list[Item]) -> Fixable:
    where = " or ".join(dict.fromkeys(item.relation.name or item.relation.alias for item in searched))
    message = f"There is no column {name[:80]}{f' in {where}' if where else ''}."
    columns = dict.fromkeys(found for item in searched for found in item.relation.columns)
    for item in searched:
        if item.relation.table and (child := item.relation.table.children.get(name.lower())):
            return Fixable(f"{message} Those rows are in the table {child}: join it on parent = name.")
    if holder := next((item for item in others if item.find(name)), None):
        return Fixable(f"{message} Did you mean {holder.relation.alias}.{name}?")
    if close := closest(name, columns) if len(columns) > 12 else list(columns):
        return Fixable(f"{message} {'The closest are' if len(columns) > 12 else 'It has'}: {', '.join(close)}.")
    return Fixable(f"{message} Use a column that describe_doctype lists, and put text in single quotes.")
