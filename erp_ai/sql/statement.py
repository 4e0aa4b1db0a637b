"""A statement whose names are all resolved, which is what every pass after `bind` works on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from erp_ai.errors import Fixable
from erp_ai.results import Field, Result
from erp_ai.source import Table


@dataclass(eq=False)
class Relation:
    """One item of a FROM clause: a real table, a stored result, a query (derived or a CTE), or listed values."""

    node: exp.Expr
    select: exp.Select
    columns: list[str]
    alias: str = ""  # unique in the statement
    table: Table | None = None
    result: Result | None = None
    query: exp.Expr | None = None
    name: str = ""  # of the table, stored result or CTE, for messages
    used: set[str] = field(default_factory=set)  # the columns that the statement touches
    optional: bool = False  # on the null side of an outer join

    def field(self, column: str) -> Field | None:
        fields = self.table.fields if self.table else self.result.fields if self.result else ()
        return fields[self.columns.index(column)] if fields and column in self.columns else None

    def replace(self, select: str) -> None:
        """Read from this text instead, under the same alias. It is trusted, and is not parsed."""
        derived = exp.Subquery(this=exp.Var(this=select), alias=exp.TableAlias(this=quoted(self.alias)))
        derived.set("joins", self.node.args.get("joins"))
        self.node.replace(derived)
        self.node = derived


@dataclass
class Statement:
    """Every projection is an `exp.Alias`. Every column is `alias.column`, except a reference to a projection."""

    tree: exp.Query
    dialect: str
    relations: dict[str, Relation]  # by alias

    @property
    def tables(self) -> list[Relation]:
        """One for each mention of a real table."""
        return [relation for relation in self.relations.values() if relation.table]

    @property
    def reads(self) -> tuple[str, ...]:
        names = [relation.name for relation in self.tables]
        names += [name for relation in self.relations.values() if relation.result for name in relation.result.reads]
        return tuple(dict.fromkeys(names))

    def sources(self, select: exp.Expr) -> list[Relation]:
        return list(self._by_select.get(id(select), ()))

    @cached_property
    def _by_select(self) -> dict[int, list[Relation]]:
        found: dict[int, list[Relation]] = {}
        for relation in self.relations.values():
            found.setdefault(id(relation.select), []).append(relation)
        return found

    def feeding(self, select: exp.Expr) -> list[Relation]:
        """Its sources, and theirs in turn."""
        found = self.sources(select)
        for relation in found:
            for part in branches(relation.query) if relation.query else ():
                found.extend(inner for inner in self.sources(part) if inner not in found)
        return found

    def text(self) -> str:
        return generate(self.tree, self.dialect, copy=False)


def generate(node: exp.Expr, dialect: str, copy: bool = True) -> str:
    try:
        return node.sql(dialect, copy=copy, comments=False, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise Fixable(f"This is not {dialect} SQL: {error}. Write it another way.") from None


def quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def column(alias: str, name: str) -> exp.Column:
    return exp.Column(this=quoted(name), table=quoted(alias))


def call(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=[argument.copy() for argument in arguments])


def clause(node: exp.Expr, name: Literal["from", "with"]) -> exp.Expr | None:
    """FROM or WITH, which sqlglot keeps under a name with an underscore."""
    found: exp.Expr | None = node.args.get(f"{name}_")
    return found


def projection(select: exp.Expr, name: str) -> exp.Expr:
    found: exp.Expr = next(node.this for node in select.expressions if node.alias == name)
    return found


def branches(query: exp.Expr) -> list[exp.Expr]:
    """The SELECTs (or VALUES) of a query from left to right: several if it is a set operation."""
    found, pending = [], [query]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.SetOperation):
            pending += [node.expression, node.this]
        elif isinstance(node, exp.Subquery):
            pending.append(node.this)
        else:
            found.append(node)
    return found


def results_of(select: exp.Expr) -> list[exp.Expr]:
    """The clauses that are computed once its rows have been grouped."""
    later = (select.args.get("having"), *(select.args.get("windows") or ()), select.args.get("order"))
    return [*select.expressions, *filter(None, later)]


def own_nodes(node: exp.Expr) -> Iterator[exp.Expr]:
    """The nodes of an expression, in the order written, down to its subqueries but not into them."""
    return node.dfs(prune=lambda child: isinstance(child, exp.Query))
