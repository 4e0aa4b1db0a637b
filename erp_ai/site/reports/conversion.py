"""Keep ERPNext's reports from passing one currency off as another, across companies or at a missing exchange rate."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import frappe

from erp_ai.errors import Fixable
from erp_ai.source import Company

_SUBSIDIARIES_FILTER = "show_aggregate_value_from_subsidiary_companies"
CONSOLIDATED_STATEMENT = "Consolidated Financial Statement"


def adjust_consolidation(report: str, filters: dict[str, Any]) -> None:
    """Set the presentation currency in `filters` where a consolidated statement needs one to convert correctly."""
    if report != CONSOLIDATED_STATEMENT:
        return
    group_currencies = _get_group_currencies(filters["company"])
    presented = filters.get("presentation_currency")
    if len({*group_currencies.values(), *filter(None, [presented])}) == 1:
        return
    is_version_15 = frappe.get_attr("erpnext.__version__").startswith("15.")
    if filters.get("report") == "Cash Flow" and (presented or is_version_15):
        raise Fixable("ERPNext converts only some rows of this statement. Run the Cash Flow report for each company.")
    if is_version_15 and filters.get("accumulated_in_group_company") and not presented:
        # It would convert into the currency of the company that an account was first found in, not the column's.
        filters["presentation_currency"] = group_currencies[filters["company"]]


def run_by_company(
    execute: Callable[[dict[str, Any]], dict[str, Any]], filters: dict[str, Any], companies: Sequence[Company]
) -> dict[str, Any]:
    """Return `execute(filters)`, split by company if it would add up subsidiaries of different currencies.

    `companies` are those that the user can read.
    """
    if not filters.get(_SUBSIDIARIES_FILTER):
        return execute(filters)
    group_currencies = _get_group_currencies(filters["company"])
    members = [company for company in companies if company.name in group_currencies]
    if len({company.currency for company in members}) <= 1:
        return execute(filters)
    outputs = {
        company.name: execute(filters | {"company": company.name, _SUBSIDIARIES_FILTER: 0}) for company in members
    }
    company_column = {"fieldname": "company", "label": frappe._("Company"), "fieldtype": "Link", "options": "Company"}
    columns = {column["fieldname"]: column for output in outputs.values() for column in output["columns"]}
    return outputs[filters["company"]] | {
        "columns": [company_column, *columns.values()],
        "result": [{**row, "company": name} for name, output in outputs.items() for row in output["result"] or []],
        "produced": sum(output["produced"] for output in outputs.values()),
    }


@contextmanager
def require_exchange_rates() -> Iterator[None]:
    """Raise `Fixable` if a report in this block converts at a rate that does not exist. ERPNext then uses 1."""
    _get_rate_cache().clear()  # it lives as long as the process, so it can hold a 1 from before the rate was entered
    yield
    for key, rate in list(_get_rate_cache().items()):
        pair, _, day = key.partition("@")
        from_currency, _, to_currency = pair.partition("-")
        if rate != 1 or from_currency in (to_currency, "None"):
            continue
        if not frappe.get_attr("erpnext.setup.utils.get_exchange_rate")(from_currency, to_currency, _parse_date(day)):
            raise Fixable(
                f"There is no exchange rate from {from_currency} to {to_currency}, so ERPNext would convert at 1."
                " Add a Currency Exchange record, or run the report in each company's own currency."
            )


def _parse_date(text: str) -> str | None:
    return None if text == "None" else text


def _get_rate_cache() -> dict[str, float]:
    """Return ERPNext's rates by "FROM-TO@date". Its module is imported when a report first needs it."""
    return getattr(sys.modules.get("erpnext.accounts.report.utils"), "__exchange_rates", {})


def _get_group_currencies(company: str) -> dict[str, str]:
    """Return the currency of `company` and of each company under it."""
    filters = {"name": ("in", [company, *frappe.db.get_descendants("Company", company)])}
    return dict(frappe.get_all("Company", ["name", "default_currency"], filters, as_list=True))
