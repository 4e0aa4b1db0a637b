"""The filters that a report runs with: those given, then the period's, then the desk's defaults."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import frappe

from erp_ai.errors import Fixable
from erp_ai.knowledge import periods
from erp_ai.site.reports.conversion import CONSOLIDATED_STATEMENT
from erp_ai.site.reports.dates import GRAINS, RANGES, YEARS, Dates
from erp_ai.site.reports.script import Filter, Script
from erp_ai.site.reports.values import check_company, checked, choices, listed
from erp_ai.source import Company

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

# The desk starts these with each period as a running total, which reads as that period's profit.
RUNNING_TOTALS = ("Profit and Loss Statement", "Gross and Net Profit Report")
# Optional in the desk, but the report crashes without it.
NEEDED = {"Available Serial No": "item_code"}
# The same filter in ERPNext 15 and 16, with its option for ageing to today.
AGEING_DATE_FILTERS = {"calculate_ageing_with": "Today Date", "age_as_on": "Today"}
PERIODICITIES: dict[str, periods.Grain] = {"weekly": "week", "monthly": "month", "quarterly": "quarter"}
PARTIES = ("customer", "supplier", "employee")
EMPTY: tuple[Any, ...] = (None, "", [])
TIMING = {*YEARS, *(name for pair in RANGES for name in pair)}


@dataclass(frozen=True)
class Chosen:
    filters: dict[str, Filter]
    values: dict[str, Any]
    note: str

    def sent(self, to_query: bool) -> dict[str, Any]:
        """As from the desk, which leaves out an unticked box. A query, though, fails for want of any parameter."""
        values = {name: value for name, value in self.values.items() if value or self.filters[name].type != "Check"}
        unset = {name: 0 if each.type == "Check" else None for name, each in self.filters.items() if to_query}
        return unset | {name: f"%{value}%" if self.filters[name].wildcard else value for name, value in values.items()}

    def summary(self) -> str:
        shown = ((self.filters[name], value) for name, value in self.values.items())
        return "; ".join(_said(each, value) for each, value in shown if _worth_saying(each, value))

    def menu(self) -> str:
        return _menu(self.filters)


def choose(source: "SiteSource", report: Any, asked: Mapping[str, Any], phrase: str) -> Chosen:
    profile = source.profile()
    saved = report.get("custom_filters") or {}
    saved = json.loads(saved) if isinstance(saved, str) else saved
    company = _company(source, asked.get("company") or asked.get("Company") or saved.get("company"))
    script = Script(report, profile, company)
    filters = script.filters({})
    given, phrase = _recognised(filters, asked, phrase)
    period = periods.resolve(phrase, profile, company, _get_grain(filters, saved | given)) if phrase else None
    # A saved report's dates give way to new ones as a whole, or half of each range would remain.
    retimed = bool(period or TIMING & given.keys())
    saved = {name: value for name, value in saved.items() if name in filters and not (retimed and name in TIMING)}
    defaults = _defaults(report, filters, company)

    # These decide what the others mean, such as the doctype that `party` names.
    leading = {name for name in given if name in TIMING or name.endswith("_type") or filters[name].options}
    given |= _checked(source, filters, {name: given[name] for name in leading})
    dates = Dates(filters, company.fiscal_years if company else (), profile.today)
    overrides = saved | (dates.values(period, given) if retimed or not saved else {}) | given
    filters = script.filters(defaults | overrides)
    values = _checked(
        source,
        filters,
        defaults | overrides,
        _trusted(filters, defaults.keys() - overrides.keys()),
        filters.keys() - given.keys(),
    )

    filters = script.filters(values)
    _check_complete(source, report.name, filters, values)
    for name in given.keys() & values.keys() - TIMING:
        if values[name] and not filters[name].applies:
            raise Fixable(f"{name} has no effect unless {filters[name].condition}.")
        if company and values.get("company"):
            check_company(source, filters[name], values[name], company.name)
    return Chosen(filters, {name: values[name] for name in filters if name in values}, dates.note)


def _get_grain(filters: dict[str, Filter], values: Mapping[str, Any]) -> periods.Grain | None:
    """Return the unit that the report splits its period by. Yearly, the statements' default, does not align it."""
    choices = (values.get(name) or filters[name].default for name in GRAINS if name in filters)
    return next((PERIODICITIES.get(str(choice).casefold()) for choice in choices), None)


def _check_complete(source: "SiteSource", report: str, filters: dict[str, Filter], values: dict[str, Any]) -> None:
    for each in filters.values():
        required = each.required or each.name == NEEDED.get(report)
        if required and each.applies and each.name not in values and each.type != "Check":
            pick = choices(source, each) if each.link and not each.options else ""
            raise Fixable(f"{report} needs the filter {_offered(each)}. Ask the user rather than guess. {pick}".strip())


def _company(source: "SiteSource", name: Any) -> Company | None:
    companies = source.profile().companies
    name = name[0] if isinstance(name, list) and name else name  # a consolidated trial balance takes several
    if name and companies:
        name = checked(source, Filter("company", type="Link", link="Company"), name)
    return next((company for company in companies if not name or company.name == name), None)


def _recognised(filters: dict[str, Filter], asked: Mapping[str, Any], phrase: str) -> tuple[dict[str, Any], str]:
    """Filters by their own names. Labels, and the usual names for a party or a range of dates, are understood too."""
    labels = {frappe.scrub(each.label): name for name, each in filters.items()}
    given: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for key, value in asked.items():
        name = key if key in filters else frappe.scrub(key)
        name = name if name in filters else labels.get(name, name)
        if value in EMPTY and (name == "company" or name in TIMING):
            continue  # an empty value clears any other default
        if name in AGEING_DATE_FILTERS and (current := next(iter(AGEING_DATE_FILTERS.keys() & filters.keys()), None)):
            given[current] = AGEING_DATE_FILTERS[current] if value in AGEING_DATE_FILTERS.values() else value
        elif name in filters:
            given[name] = value
        elif name in PARTIES and {"party", "party_type"} <= filters.keys() and value not in EMPTY:
            given |= {"party_type": name.title(), "party": value}
        elif value not in EMPTY:
            unknown[name] = value
    if not phrase and {"from_date", "to_date"} <= unknown.keys():
        phrase = f"{unknown.pop('from_date')} to {unknown.pop('to_date')}"
    if unknown:
        raise Fixable(f"This report has no filter {', '.join(unknown)[:200]}. {_menu(filters)}")
    return given, phrase


def _defaults(report: Any, filters: dict[str, Filter], company: Company | None) -> dict[str, Any]:
    defaults = {name: each.default for name, each in filters.items() if each.default not in EMPTY}
    if company and "company" in filters and filters["company"].link == "Company":
        # Left empty, it would add up companies of different currencies.
        defaults["company"] = company.name
    if report.name in RUNNING_TOTALS and "accumulated_values" in filters:
        defaults["accumulated_values"] = 0
    if report.name == CONSOLIDATED_STATEMENT:
        defaults.pop("presentation_currency", None)  # the site's currency, which may have no exchange rate
    defaults |= {name: "Report Date" for name in AGEING_DATE_FILTERS if name in filters}
    return defaults


def _trusted(filters: dict[str, Filter], defaults: set[str]) -> set[str]:
    """The desk's own defaults need no checking, unless they name a record that the user may be kept from."""
    return {name for name in defaults & filters.keys() if filters[name].link in ("", "DocType", "Currency")}


def _checked(
    source: "SiteSource",
    filters: dict[str, Filter],
    values: Mapping[str, Any],
    trusted: set[str] | None = None,
    exact: Collection[str] = (),
) -> dict[str, Any]:
    """`exact` names the filters whose values are records' own names, as saved and default ones are."""

    def settle(each: Filter, value: Any) -> Any:
        if each.name in (trusted or ()) and each.type not in ("Check", "Int", "Float"):
            return value[0] if each.type == "Select" and isinstance(value, list) else value
        return checked(source, each, value, is_exact=each.name in exact)

    return {name: settle(each, values[name]) for name, each in filters.items() if values.get(name) not in EMPTY}


def _menu(filters: dict[str, Filter]) -> str:
    offered = [_offered(each) for each in filters.values() if not each.hidden or each.name in TIMING]
    return f"Its filters: {', '.join(offered)}." if offered else "It takes no filters."


def _offered(each: Filter) -> str:
    kind = listed(each.options) or each.link or {"Check": "0/1"}.get(each.type, each.type)
    return each.name if frappe.scrub(kind) == each.name else f"{each.name} ({kind})"


def _worth_saying(each: Filter, value: Any) -> bool:
    if each.type == "Check":
        return bool(value) != bool(each.default)
    return each.applies and not str(value).startswith("--") and each.name != "filter_based_on"


def _said(each: Filter, value: Any) -> str:
    if each.type == "Check":
        value = "yes" if value else "no"
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if each.link == "Company" else f"{each.label or each.name}: {text}"
