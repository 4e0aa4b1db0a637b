"""What one user can find, describe and query. Everything that comes through here is already within their rights."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, Protocol, runtime_checkable

from erp_ai.results import Field, Record, Result

Stored = Callable[[str], Result | None]
"""Finds an earlier result of the conversation by its id. Raises `Refused` if the user has since lost access to it."""

running_tool: ContextVar[str] = ContextVar("running_tool", default="")
"""The tool that is reading, for a source that keeps an audit trail."""

glimpsed: ContextVar[dict[str, str] | None] = ContextVar("glimpsed", default=None)
"""While a tool runs, the stamp of each table and report that it has read. A hint or an error can quote any of them."""


@dataclass(frozen=True)
class FiscalYear:
    name: str
    start: date
    end: date


@dataclass(frozen=True)
class Company:
    name: str
    currency: str
    fiscal_years: tuple[FiscalYear, ...] = ()
    finance_book: str = ""  # the default one
    currency_precision: int = 2  # the decimal places to which the site rounds amounts in `currency`


@dataclass(frozen=True)
class Profile:
    """Who is asking, when, and how they read numbers."""

    today: date
    language: str = "en"
    companies: tuple[Company, ...] = ()  # the user's default comes first
    number_format: str = "#,###.##"  # as Frappe spells it
    date_format: str = "yyyy-mm-dd"
    desk: str = ""  # "/app" or "/desk"; empty where there is no desk to link to


@dataclass(frozen=True)
class Entry:
    """A line of the catalogue: cheap enough to list for every table."""

    name: str
    kind: Literal["table", "child", "single", "report"] = "table"
    module: str = ""
    custom: bool = False


@dataclass(frozen=True)
class Table:
    name: str  # "Sales Invoice"
    sql_name: str  # "tabSales Invoice"; empty when SQL cannot read it
    fields: tuple[Field, ...]
    primary_key: tuple[str, ...] = ()
    children: Mapping[str, str] = field(default_factory=dict)  # child table by the field that holds it
    parents: tuple[str, ...] = ()  # the tables that hold this one as a child
    title_field: str = ""
    search_fields: tuple[str, ...] = ()
    submittable: bool = False
    tree: bool = False
    description: str = ""

    def get(self, name: str) -> Field | None:
        return next((column for column in self.fields if column.name.lower() == name.lower()), None)


class Source(Protocol):
    @property
    def dialect(self) -> str:
        """sqlglot's name for the SQL that `query` takes."""

    def refresh(self) -> None:
        """Forget cached permissions and data. Called before every tool."""

    def profile(self) -> Profile: ...

    def tables(self) -> Sequence[Entry]: ...

    def describe(self, name: str) -> Table:
        """Takes a name in any letter case, with or without `tab`. Raises `Fixable` or `Refused`."""

    def query(self, sql: str, stored: Stored | None = None, annotate: bool = False) -> Result:
        """Run one read-only statement, which may use stored results as tables. Raises `Fixable` or `Refused`.

        With `annotate`, columns are appended where needed to give each row's currency or mark it as draft or cancelled.
        """

    def hides_rows(self, table: str) -> bool:
        """Whether a rule limits the rows of this table that the user may read."""

    def stamp(self, reads: Sequence[str]) -> str:
        """A digest of the user's access to these, as of the last `refresh`. It changes when their access does."""

    def check_export(self, reads: Sequence[str]) -> None:
        """Raises `Refused` unless the user may download data from all of these."""


def glimpse(source: Source, reads: Sequence[str]) -> None:
    """Call before reading. The first stamp stands: the analyst runs for long enough that a right can go meanwhile."""
    if (stamps := glimpsed.get()) is not None:
        stamps.update({read: source.stamp((read,)) for read in reads if read not in stamps})


@dataclass(frozen=True)
class Document:
    record: Record
    values: dict[str, Any]  # child tables are lists of dicts
    mentions: tuple[Record, ...] = ()  # other records that it names
    reads: tuple[str, ...] = ()
    searched_tables: tuple[str, ...] = ()  # those searched for linked documents, whether or not any was found


@dataclass(frozen=True)
class Restriction:
    """One reason why the user reads only some rows of a table."""

    table: str
    cause: Literal["user_permission", "owner", "share", "site_rule"]
    link: str = ""  # the table that a User Permission is on
    allowed: tuple[str, ...] = ()  # the records of `link` that it allows; empty if they may not be named
    by_report: bool = False  # a report reads the table, and its own code decides whether this applies


@runtime_checkable
class RowSecurity(Protocol):
    """An ability that only a site has."""

    def get_restrictions(self, reads: Sequence[str], linked_tables: Sequence[str] = ()) -> list[Restriction]:
        """Return what limits the rows of `reads` for this user. The result does not depend on hidden rows.

        `linked_tables` are those that the result's columns link to, by which a report's rows are filtered too.
        """


@runtime_checkable
class Documents(Protocol):
    """An ability that only a site has."""

    def document(self, doctype: str, name: str, include: Sequence[str] = ()) -> Document: ...


@runtime_checkable
class Reports(Protocol):
    """An ability that only a site has."""

    def reports(self) -> Sequence[Entry]: ...

    def run_report(self, name: str, filters: Mapping[str, Any], period: str = "") -> Result: ...
