"""The audit trail: which tool read which doctype for whom. It holds names of ours and of doctypes, and nothing else.

It is kept by the source, so no tool can read without leaving an entry, and data is handed on only once that is stored.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import frappe

from erp_ai.results import Result
from erp_ai.site.doctypes import AUDIT_LOG
from erp_ai.site.permissions.access import REPORT
from erp_ai.site.records import insert, new_name, transaction
from erp_ai.site.source import SiteSource
from erp_ai.source import Document, Stored, running_tool


class AuditedSource(SiteSource):
    """Makes one entry for each tool and doctype, however often that tool reads it through this source."""

    def __init__(self, time_limit: float) -> None:
        super().__init__(time_limit)
        self._recorded: set[tuple[str, str]] = set()
        self._pending: list[str] | None = None

    def query(self, sql: str, stored: Stored | None = None, annotate: bool = False) -> Result:
        with self._reading() as reads:
            result = super().query(sql, stored, annotate)
            reads += result.reads
        return result

    def document(self, doctype: str, name: str, include: Sequence[str] = ()) -> Document:
        with self._reading() as reads:
            document = super().document(doctype, name, include)
            reads += document.reads
        return document

    def run_report(self, name: str, filters: Mapping[str, Any], period: str = "") -> Result:
        with self._reading() as reads:
            result = super().run_report(name, filters, period)
            reads += result.reads
        return result

    def record_export(self, reads: tuple[str, ...]) -> None:
        self._record("export", reads)

    @contextmanager
    def _reading(self) -> Iterator[list[str]]:
        """A read within another waits for the outer one: a report runs on a connection that is never committed."""
        if self._pending is not None:
            yield self._pending
            return
        reads: list[str] = []
        self._pending = reads
        try:
            yield reads
        finally:
            self._pending = None
            self._record(running_tool.get(), reads)

    def _record(self, tool: str, reads: Sequence[str]) -> None:
        if not (new := [read for read in dict.fromkeys(reads) if (tool, read) not in self._recorded]):
            return
        with transaction():
            for read in new:
                insert(AUDIT_LOG, new_name(), user=self.user, tool=tool, via=_via(), **_subject(read))
        self._recorded.update((tool, read) for read in new)


def _via() -> str:
    """The RPC method, command or job that is running."""
    return frappe.flags.erp_ai_via or (frappe.job.method.removeprefix("erp_ai.site.") if frappe.job else "")


def _subject(read: str) -> dict[str, str]:
    if not read.startswith(REPORT):
        return {"document_type": read}
    report = read.removeprefix(REPORT)
    return {"document_type": frappe.db.get_value("Report", report, "ref_doctype"), "report": report}
