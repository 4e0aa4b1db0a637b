"""The site as the signed-in user sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import frappe

from erp_ai.errors import Fixable, Refused
from erp_ai.results import Result
from erp_ai.site import schema
from erp_ai.site.connection import Connection
from erp_ai.site.permissions import caches, catalogue, export, restrictions
from erp_ai.site.permissions.access import Access
from erp_ai.site.profile import profile
from erp_ai.source import Document, Entry, Profile, Restriction, Stored, Table
from erp_ai.sql import fence, pipeline
from erp_ai.sql.scope import Rows, scope
from erp_ai.sql.statement import Statement

TIME_LIMIT = 30.0


class SiteSource:
    """Documents and reports are imported when used: they import this module, and most turns need neither."""

    dialect = "mysql"
    _access: Access | None
    _profile: Profile | None
    _entries: Sequence[Entry] | None

    def __init__(self, time_limit: float = TIME_LIMIT) -> None:
        self.user: str = frappe.session.user
        self.time_limit = time_limit
        self._connection = Connection(time_limit)
        self._forget()

    @property
    def access(self) -> Access:
        # Frappe answers for whoever is current, and it retries a job as Administrator.
        if frappe.session.user != self.user:
            raise Refused("The signed-in user changed while this was running.")
        if not self._access:
            self._access = Access(self.time_limit)
        return self._access

    def refresh(self) -> None:
        caches.forget()
        self._forget()

    def close(self) -> None:
        self._connection.close()

    def profile(self) -> Profile:
        if not self._profile:
            self._profile = profile()
        return self._profile

    def tables(self) -> Sequence[Entry]:
        access = self.access
        if self._entries is None:
            self._entries = catalogue.entries(access.withheld)
        return self._entries

    def describe(self, name: str) -> Table:
        doctype = self.access.doctype(name.strip())
        if doctype not in self._tables:
            self._tables[doctype] = schema.table(self.access, doctype)
        return self._tables[doctype]

    def query(self, sql: str, stored: Stored | None = None, annotate: bool = False) -> Result:
        read_warnings = False

        def apply_rules(statement: Statement) -> None:
            nonlocal read_warnings
            read_warnings = fence.reads_warnings(statement)
            scope(statement, self.rows)

        result = pipeline.run(
            sql, self, stored, lambda text: self._connection.rows(text, read_warnings), apply_rules, annotate
        )
        return replace(result, stamp=self.stamp(result.reads))

    def hides_rows(self, table: str) -> bool:
        return bool(self.access.rule(table).sql)

    def get_restrictions(self, reads: Sequence[str], linked_tables: Sequence[str] = ()) -> list[Restriction]:
        return restrictions.get_restrictions(self.access, reads, linked_tables)

    def stamp(self, reads: Sequence[str]) -> str:
        return self.access.stamp(reads)

    def check_export(self, reads: Sequence[str]) -> None:
        export.check_export(self.access, reads)

    def document(self, doctype: str, name: str, include: Sequence[str] = ()) -> Document:
        from erp_ai.site.documents import document

        return document(self, doctype, name, include)

    def reports(self) -> Sequence[Entry]:
        from erp_ai.site.permissions import reports

        return reports.entries(self.access.withheld)

    def run_report(self, name: str, filters: Mapping[str, Any], period: str = "") -> Result:
        from erp_ai.site.reports import run_report

        return run_report(self, name, filters, period)

    def rows(self, doctype: str, joined: str) -> Rows:
        """The `sql.scope.Rule` of this user."""
        if reason := self.access.why_no_sql(doctype):
            raise Fixable(reason)
        return Rows(self.access.rule(doctype, joined).sql, self.access.hidden_indexes(doctype))

    def _forget(self) -> None:
        self._access = self._profile = self._entries = None
        self._tables: dict[str, Table] = {}
