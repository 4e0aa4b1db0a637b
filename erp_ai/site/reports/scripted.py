"""Script, Query and Custom Reports."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import frappe
from frappe.core.utils import ljust_list
from frappe.desk.query_report import generate_report_result, get_column_as_dict
from frappe.permissions import get_user_permissions

from erp_ai.errors import Fixable
from erp_ai.render.links import report_url
from erp_ai.results import Result
from erp_ai.site.documents.currencies import get_currency_option
from erp_ai.site.permissions.refusals import plain
from erp_ai.site.permissions.screen import Screen
from erp_ai.site.reports.conversion import adjust_consolidation, require_exchange_rates, run_by_company
from erp_ai.site.reports.currencies import Currencies
from erp_ai.site.reports.filters import choose
from erp_ai.site.reports.origins import trace_origins
from erp_ai.site.reports.quirks import correct_currencies, correct_rows, straighten
from erp_ai.site.reports.sandbox import Sandbox
from erp_ai.site.reports.sheet import Sheet

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

MAX_MESSAGE = 300


def run(source: "SiteSource", report: Any, filters: Mapping[str, Any], period: str) -> Result:
    name = report.get("custom_report") or report.name
    chosen = choose(source, report, filters, period)
    adds_total, sandbox = bool(report.add_total_row), Sandbox(name, source.time_limit)
    adjust_consolidation(report.name, chosen.values)
    sent, companies = chosen.sent(report.report_type == "Query Report"), source.profile().companies
    frappe.clear_messages()
    try:
        output = sandbox.run(lambda: run_by_company(lambda values: _execute(report, values, sandbox), sent, companies))
    except (Fixable, frappe.ValidationError) as error:
        Screen(source.access, report, sandbox.statements, sandbox.cached_doctypes).columns(
            []
        )  # the message may quote what it read
        raise Fixable(f"{plain(error).rstrip('.')}. {chosen.menu()}") from None

    every = [frappe._dict(column) for column in output["columns"]]
    screen = Screen(source.access, report, sandbox.statements, sandbox.cached_doctypes)
    columns = screen.columns(every)
    said = " ".join(dict.fromkeys(plain(each.get("message")) for each in frappe.get_message_log()))[:MAX_MESSAGE]
    rows = output["result"] or []
    if report.report_type == "Query Report":
        trace_origins(report.query, output["fieldnames"], every)
    straighten(report.name, chosen.values, every, rows)
    currencies = Currencies(source.access.withheld, chosen.values, screen.reads)
    correct_currencies(report.name, chosen.values, every, rows, currencies)
    link_columns = {column.options: column.fieldname for column in reversed(every) if column.fieldtype == "Link"}
    for column in every:
        if (origin := column.currency_origin or column.origin) and get_currency_option(origin):
            column.get_currency = currencies.build_getter(origin, link_columns, rows)
    sheet = Sheet(source, every, rows, currencies, screen.doctypes)
    has_hidden_rows = len(rows) < output["produced"]  # Frappe has taken out rows that this user may not see
    if has_hidden_rows:
        sheet.drop_summaries()
    result = sheet.result(columns, adds_total and not output["skip_total_row"])

    left_out = [column.label or column.fieldname for column in every if column not in columns]
    notes = [
        f"{name} report: {chosen.summary()}." if chosen.summary() else f"{name} report.",
        result.basis,
        "" if has_hidden_rows else output["correction_note"],  # it can describe the hidden rows
        chosen.note,
        f"Columns kept back: {', '.join(left_out)}." if left_out else said,
        _unapplied_limits(report, every),
    ]
    url = report_url(source.profile(), name, chosen.values)
    return replace(result, basis=" ".join(filter(None, notes)), url=url)


def _execute(report: Any, filters: dict[str, Any], sandbox: Sandbox) -> dict[str, Any]:
    """Not `query_report.run`, which logs a failure with its local variables. `get_report_doc` has made its checks."""
    # On this copy only. Frappe times a report that is not prepared, and switches it for the whole site if it is slow.
    report.prepared_report = 1
    report.add_total_row = 0
    report.snapshot_report = 0  # a snapshot is out of date, and its reads bypass `sandbox.statements`
    method = "execute_query_report" if report.report_type == "Query Report" else "execute_script_report"
    execute = getattr(type(report), method)
    unfiltered: dict[str, Any] = {}

    def execute_recorded(values: Any) -> Any:
        with require_exchange_rates(), sandbox.recording():
            output = execute(report, values)
            columns, rows = ljust_list(list(output or ()), 2)[:2]
            unfiltered["correction_note"] = correct_rows(report.name, values, columns, rows)
        unfiltered["fieldnames"] = [get_column_as_dict(column).fieldname for column in columns or []]
        unfiltered["produced"] = len(rows or [])
        return output

    setattr(report, method, execute_recorded)
    return {**generate_report_result(report, filters), **unfiltered}


def _unapplied_limits(report: Any, columns: list[Any]) -> str:
    """Frappe applies User Permissions only to a report's Link columns. Any other limit is up to the report."""
    applied = {"Company", *(column.options for column in columns if column.fieldtype == "Link")}
    if all(df.options != "Employee" for df in frappe.get_meta(report.ref_doctype).get_link_fields()):
        applied.add("Employee")  # most staff are limited to their own, which has no bearing on a ledger
    limits = sorted(get_user_permissions(frappe.session.user).keys() - applied)
    return f"As in the desk, it may not be limited to this user's {' or '.join(limits)}." if limits else ""
