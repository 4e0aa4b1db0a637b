"""A report's filters. Most are declared only in its JavaScript, so that is run against a stand-in for the desk."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import frappe
import quickjs
from frappe.desk.query_report import get_script

from erp_ai.errors import Fixable
from erp_ai.source import Company, Profile

SECONDS = 1
MEMORY = 32 * 2**20
DESK = Path(__file__).with_name("desk.js")


@dataclass(frozen=True)
class Filter:
    name: str
    label: str = ""
    type: str = "Data"
    link: str = ""  # the doctype whose records it takes
    options: tuple[str, ...] = ()
    default: Any = None
    required: bool = False
    applies: bool = True  # whether `condition` holds, given the other filters
    condition: str = ""
    hidden: bool = False
    wildcard: bool = False


class Script:
    """The filters that the desk would offer this user, with `company` as their default."""

    def __init__(self, report: Any, profile: Profile, company: Company | None) -> None:
        self._name = report.name
        self._parameters = (
            re.findall(r"%\((\w+)\)s", report.query or "") if report.report_type == "Query Report" else []
        )
        self._configured = frappe.as_json([_configured(row, profile) for row in report.filters])
        own = get_script(report.get("custom_report") or report.name)["script"]
        self._sources = (*_shared(own), own)
        self._facts = frappe.as_json(_facts("".join(self._sources), profile, company))

    def filters(self, values: Mapping[str, Any]) -> dict[str, Filter]:
        """What a filter links to, and whether it applies or is required, can depend on the others' values."""
        start = f"const facts = {self._facts}, values = {frappe.as_json(values)};"
        end = f"describeFilters({json.dumps(self._name)}, {self._configured})"
        try:
            found = json.loads(_evaluate(start, self._sources, end))
        except quickjs.JSException as error:
            raise Fixable(f"The filters of {self._name} could not be read ({str(error).splitlines()[0]}).") from None
        declared = {item["name"]: Filter(**item | {"options": tuple(item["options"])}) for item in found}
        return declared | {name: Filter(name, required=True) for name in self._parameters if name not in declared}


@lru_cache(maxsize=64)
def _evaluate(start: str, sources: tuple[str, ...], end: str) -> str:
    engine = quickjs.Context()
    engine.set_time_limit(SECONDS)
    engine.set_memory_limit(MEMORY)
    engine.eval(start)
    for source in (DESK.read_text(encoding="utf-8"), *sources):
        # Each file has a scope of its own, as in the desk's bundles: many declare the same `get_filters`.
        engine.eval(f"(function () {{{source}\n}})(); null")
    return str(engine.eval(end))


def _shared(script: str) -> list[str]:
    """Apps keep what several reports use, such as `erpnext.financial_statements`, in a file of that name."""
    apps = "|".join(app for app in frappe.get_installed_apps() if app != "frappe")
    mentioned = sorted(set(re.findall(rf"\b({apps})\.(?!utils\b)(\w+)", script))) if apps else []
    paths = (Path(frappe.get_app_path(app, "public", "js", f"{name}.js")) for app, name in mentioned)
    sources = (path.read_text(encoding="utf-8") for path in paths if path.is_file())
    return [source for source in sources if "fieldname" in source and not re.search(r"^(im|ex)port ", source, re.M)]


def _configured(row: Any, profile: Profile) -> dict[str, Any]:
    """A filter from the Report's own table."""
    default = profile.today if row.fieldtype == "Date" and row.default == "Today" else row.default
    return {**row.as_dict(no_default_fields=True), "default": default}


def _facts(script: str, profile: Profile, company: Company | None) -> dict[str, Any]:
    keys = re.findall(r"""(?:_default\(\s*["']|sys_defaults\.)([\w ]+)""", script)
    defaults = {key: frappe.defaults.get_user_default(key) for key in keys}
    years = company.fiscal_years if company else ()
    if company:
        defaults |= {"Company": company.name, "company": company.name, "Currency": company.currency}
    for year in years:
        if year.start <= profile.today <= year.end:
            defaults |= {"fiscal_year": year.name, "year_start_date": year.start, "year_end_date": year.end}
    return {
        "apps": frappe.get_installed_apps(),
        "user": frappe.session.user,
        "today": profile.today,
        "defaults": defaults,
        # Some reports offer translated options, and compare what they get with the translation.
        "translations": {text: frappe._(text) for _, text in re.findall(r"""__\((["'])(.+?)\1""", script)},
        "companies": {company.name: _booted(company)} if company and "locals" in script else {},
        "fiscal_years": [(year.name, year.start, year.end) for year in years],
        "currencies": frappe.get_all("Currency", filters={"enabled": 1}, pluck="name"),
        **_dimensions(script),
    }


def _booted(company: Company) -> dict[str, str]:
    """What the desk tells every user about a company."""
    account = frappe.get_cached_value("Company", company.name, "default_bank_account")
    return {"default_currency": company.currency, "default_bank_account": account}


def _dimensions(script: str) -> dict[str, list[dict[str, str]]]:
    accounting, inventory = [], []
    if "erpnext" in frappe.get_installed_apps() and "_dimensions" in script:
        accounting = frappe.get_all("Accounting Dimension", ["fieldname", "label", "document_type"], {"disabled": 0})
        fields = ["target_fieldname as fieldname", "dimension_name as label", "reference_document as document_type"]
        inventory = frappe.get_all("Inventory Dimension", fields=fields)
    return {
        "accounting_dimensions": [{**row} for row in accounting],
        "inventory_dimensions": [{**row} for row in inventory],
    }
