"""Tell who can download the results of a saved or verified question, without running it."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import frappe

from erp_ai.errors import Fixable, Refused, validated
from erp_ai.knowledge import verified
from erp_ai.knowledge.erpnext import doctypes
from erp_ai.knowledge.metrics.definitions import metrics
from erp_ai.knowledge.notes import Call, Script
from erp_ai.results import Result
from erp_ai.site.access import ROLE, may_chat
from erp_ai.site.notes import notes
from erp_ai.site.permissions.access import REPORT
from erp_ai.site.permissions.export import get_unexportable_doctypes
from erp_ai.site.source import SiteSource
from erp_ai.source import Stored
from erp_ai.sql import pipeline
from erp_ai.tools import metric
from erp_ai.tools.base import Context


class DryRunSource(SiteSource):
    """Analyses each statement within the user's permissions, and returns its columns with no rows."""

    def query(self, sql: str, stored: Stored | None = None, annotate: bool = False) -> Result:
        return pipeline.run(sql, self, stored, _yield_no_rows, lambda statement: None)


def get_script_export_refusal(script: Script) -> str:
    """Return why the current user may not download the results that `script` shows, or "" if they may."""
    with closing(DryRunSource()) as source:
        try:
            source.check_export(get_script_shown_reads(source, script))
        except Refused as error:
            return str(error)
    return ""


def get_script_shown_reads(source: DryRunSource, script: Script) -> list[str]:
    """Return the `Result.shown_reads` of the tables and charts in `script.answer`."""
    results: dict[str, Result] = {}
    calls = [call for call in script.calls if call.tool in ("query", "metric", "run_report")]
    for index, call in enumerate(calls, 1):
        with suppress(Fixable):  # such as SQL on a report's result, whose columns are unknown until it runs
            results[f"r{index}"] = _dry_run(source, call, results.get)
    shown = [f"r{index}" for index in range(1, len(calls) + 1) if f'"r{index}"' in script.answer]
    needed = shown if results.keys() >= set(shown) else list(results)
    return list(dict.fromkeys(read for name in needed for read in results[name].shown_reads))


def get_missing_export_permissions() -> dict[str, set[str]]:
    """Return, by doctype, the roles through which chat users read a starter question's data and cannot export it."""
    with closing(DryRunSource()) as source:
        site_notes = notes()
        examples = [question.example for question in (*site_notes.verified, *verified.shipped()) if question.example]
        scripts = {example: verified.match(example, source, site_notes) for example in examples}
        reads = {example: get_script_shown_reads(source, script) for example, script in scripts.items() if script}
    missing: dict[str, set[str]] = {}
    original_user = frappe.session.user
    try:
        for roles, user in _get_chat_user_by_roles().items():
            frappe.set_user(user)
            with closing(DryRunSource()) as source:
                offered = [example for example in reads if verified.match(example, source, site_notes)]
                for read in {read for example in offered for read in reads[example]}:
                    with suppress(Refused):  # a question can leave out a doctype that this user cannot read
                        for doctype in get_unexportable_doctypes(source.access, [read]):
                            missing.setdefault(doctype, set()).update(_get_reader_roles(doctype) & roles)
    finally:
        frappe.set_user(original_user)
    return missing


def _get_chat_user_by_roles() -> dict[frozenset[str], str]:
    """Return one enabled chat user for each distinct set of roles."""
    users = frappe.get_all("Has Role", {"role": ROLE, "parenttype": "User"}, pluck="parent", distinct=True)
    return {frozenset(frappe.get_roles(user)): user for user in users if may_chat(user)}


def _get_reader_roles(doctype: str) -> set[str]:
    return {rule.role for rule in frappe.get_meta(doctype).permissions if rule.read and not rule.permlevel}


def _dry_run(source: DryRunSource, call: Call, stored: Stored) -> Result:
    if call.tool == "query":
        return source.query(str(call.arguments.get("sql")), stored)
    if call.tool == "run_report":
        return Result([], [], reads=(f"{REPORT}{call.arguments.get('report')}",))
    # Resolving a filter needs rows, and a filter adds nothing to what is shown.
    arguments = validated(metric.Metric, {**call.arguments, "filters": {}})
    result = metric.TOOL.run(Context(source), arguments).result or Result([], [])
    extra = _get_supplement_reads(source, arguments.metric)
    return replace(result, column_reads={name: (*reads, *extra) for name, reads in result.column_reads.items()})


def _get_supplement_reads(source: DryRunSource, name: str) -> list[str]:
    """A run shows a metric's supplement, such as POS Invoice, only if that has rows, and a dry run has none."""
    supplement = metrics()[name].supplement if name in metrics() else None
    readable = supplement.tables() & doctypes(source) if supplement else set()
    return [doctype for doctype in sorted(readable) if frappe.get_list(doctype, filters={"docstatus": 1}, limit=1)]


def _yield_no_rows(sql: str) -> Generator[Sequence[Any], None, None]:
    yield from ()
