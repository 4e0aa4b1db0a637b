"""A database behind the `Source` protocol. Whoever can open it sees all of it, or all of its allowed tables."""

import hashlib
import threading
import time
from collections.abc import Sequence
from datetime import date

from erp_ai.database import exact
from erp_ai.database.catalogue import Catalogue
from erp_ai.database.connection import Connection
from erp_ai.database.doctypes import Doctypes, has_doctypes
from erp_ai.errors import Fixable
from erp_ai.knowledge.erpnext import companies
from erp_ai.results import Result
from erp_ai.source import Company, Entry, Profile, Stored, Table
from erp_ai.sql import pipeline
from erp_ai.sql.names import table_advice
from erp_ai.sql.statement import Statement

SCHEMA_SECONDS = 300  # how long a page that stays open goes without seeing a new table or column


class _Schema:
    """The tables by every name that they may be asked for."""

    def __init__(self, connection: Connection, allowed: Sequence[str]) -> None:
        self.read_at = time.monotonic()
        self.catalogue = catalogue = Catalogue(connection, allowed)
        self.doctypes = Doctypes(connection, catalogue) if has_doctypes(list(catalogue.places)) else None
        self.sql_names = self.doctypes.sql_names if self.doctypes else {name: name for name in catalogue.places}
        self.described: dict[str, Table] = {}
        self.spellings: dict[str, str] = {}
        # The default schema comes first, and keeps a bare name that another schema also has.
        for name, sql_name in self.sql_names.items():
            schema, table = catalogue.places[sql_name]
            full = f"{schema or catalogue.default_schema}.{table}"
            for spelling in (name, table, full, f"{connection.database}.{full}", f"{connection.database}.{table}"):
                self.spellings.setdefault(spelling.lower(), name)

    def describe(self, written: str) -> Table:
        name = written if written in self.sql_names else self.spellings.get(written.strip().lower())
        if name is None:
            raise Fixable(f"There is no table {written[:80]}. {table_advice(written, self.sql_names)}")
        if name not in self.described:
            self.described[name] = (self.doctypes or self.catalogue).table(name)
        return self.described[name]


class Database:
    def __init__(self, connection: Connection, allowed: Sequence[str]) -> None:
        self._connection, self._allowed = connection, allowed
        self._lock = threading.RLock()
        self._known: _Schema | None = None
        self._companies: tuple[Company, ...] | None = None

    @property
    def dialect(self) -> str:
        return self._connection.dialect

    def close(self) -> None:
        self._connection.close()

    def refresh(self) -> None:
        with self._lock:
            self._companies = None
            if self._known and time.monotonic() - self._known.read_at > SCHEMA_SECONDS:
                self._known = None

    def _schema(self) -> _Schema:
        with self._lock:
            self._known = self._known or _Schema(self._connection, self._allowed)
            return self._known

    def profile(self) -> Profile:
        with self._lock:
            if self._companies is None:
                self._companies = companies(self) if self._schema().doctypes else ()
            return Profile(date.today(), companies=self._companies)

    def tables(self) -> Sequence[Entry]:
        with self._lock:
            schema = self._schema()
            children = schema.doctypes.holders if schema.doctypes else {}
            return [Entry(name, "child" if name in children else "table") for name in schema.sql_names]

    def describe(self, name: str) -> Table:
        with self._lock:
            return self._schema().describe(name)

    def query(self, sql: str, stored: Stored | None = None, annotate: bool = False) -> Result:
        return pipeline.run(sql, self, stored, self._connection.rows, self._adapt, annotate)

    def _adapt(self, statement: Statement) -> None:
        if self.dialect == "sqlite":
            exact.rewrite(statement)

    def hides_rows(self, table: str) -> bool:
        return False

    def stamp(self, reads: Sequence[str]) -> str:
        """Access changes only when a table leaves the allowed list."""
        lost = sorted(set(reads) - set(self._schema().sql_names))
        return hashlib.sha256(repr(lost).encode()).hexdigest()[:16]

    def check_export(self, reads: Sequence[str]) -> None:
        """A database has no permission to export apart from the permission to read."""
