"""A filter's value as the desk's control would send it, or the reason why the control would not take it."""

from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import frappe
from frappe.utils import sbool

from erp_ai.errors import Fixable, Refused
from erp_ai.knowledge import records
from erp_ai.site.permissions.rows import literals
from erp_ai.site.reports.script import Filter

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

MAX_CHOICES = 200
MAX_LISTED = 12


def checked(source: "SiteSource", target: Filter, value: Any, is_exact: bool = False) -> Any:
    many = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, str | int | float | date) for each in many) or len(many) > MAX_CHOICES:
        raise Fixable(
            f"{target.name} takes a plain value, or a list of up to {MAX_CHOICES} where it is a multi-select."
        )
    if target.type == "MultiSelectList":
        return [_one(source, target, each, is_exact) for each in many]
    if target.type.replace(" ", "") == "DateRange" and len(many) == 2:
        return [_typed(target.name, "Date", each) for each in many]
    if len(many) != 1:
        raise Fixable(f"{target.name} takes one value. Run the report once for each.")
    return _one(source, target, many[0], is_exact)


def _one(source: "SiteSource", target: Filter, value: Any, is_exact: bool = False) -> Any:
    if target.options:
        return _option(target.name, target.options, value)
    if target.link:
        return _record(source, target, str(value), is_exact)
    if target.type == "Dynamic Link" or (target.type == "MultiSelectList" and target.name == "party"):
        raise Fixable(f"{target.name} needs the filter that says which type of record it is.")
    return _typed(target.name, target.type, value)


def _option(name: str, options: tuple[str, ...], value: Any) -> str:
    text = str(value).strip()
    if match := next(
        (each for each in options if each.casefold() in (text.casefold(), frappe._(text).casefold())), None
    ):
        return match
    raise Fixable(f"{name} cannot be {str(value)[:100]!r}. It takes: {listed(options, 40)}.")


def _record(source: "SiteSource", target: Filter, text: str, is_exact: bool) -> str:
    """Frappe leaves most Link filters to the desk's picker, so the server would take any record."""
    companies = source.profile().companies
    if target.link == "Fiscal Year" and companies:
        years = dict.fromkeys(year.name for company in companies for year in company.fiscal_years)
        return _option(target.name, tuple(years), text)
    if target.link == "Company" and any(company.name == text for company in companies):
        return text
    if target.link == "DocType":
        return source.access.doctype(text)
    try:
        return records.resolve(
            source, target.link, records.get_selector(source, target.link, text) if is_exact else text
        )
    except Refused as error:
        raise Refused(f"{target.name}: {error}") from None
    except Fixable as error:
        others = "" if records.search(source, target.link, text) else choices(source, target)
        raise Fixable(f"{target.name}: {error} {others}".strip()) from None


def check_company(source: "SiteSource", target: Filter, value: Any, company: str) -> None:
    """The desk offers only the chosen company's accounts and warehouses. Another's would give an empty report."""
    if target.link in ("", "Company", "DocType", "Fiscal Year") or target.options:
        return
    table = source.describe(target.link)
    if (field := table.get("company")) and field.link == "Company":
        names = literals(value if isinstance(value, list) else [value])
        where = f"name IN ({names}) AND company NOT IN ('', {literals([company])})"
        for name, other in source.query(f"SELECT name, company FROM `{table.sql_name}` WHERE {where}").rows:
            raise Fixable(f"{name} belongs to {other}, not {company}. Set the company filter to match.")


def _typed(name: str, fieldtype: str, value: Any) -> Any:
    try:
        if fieldtype == "Date":
            return str(date.fromisoformat(str(value)[:10]))
        if fieldtype == "Datetime":
            timeless_end = len(str(value)) == 10 and name.startswith(("to", "end"))
            return str(datetime.fromisoformat(f"{value} 23:59:59" if timeless_end else str(value)))
        if fieldtype == "Check":
            return (0, 1).index(sbool(value))
        if fieldtype in ("Int", "Float", "Currency", "Percent"):
            return int(value) if fieldtype == "Int" else float(value)
    except (ValueError, TypeError, OverflowError):
        wanted = "YYYY-MM-DD" if fieldtype.startswith("Date") else "0 or 1" if fieldtype == "Check" else "a number"
        raise Fixable(f"{name} takes {wanted}, not {str(value)[:100]!r}.") from None
    return str(value)


def choices(source: "SiteSource", target: Filter) -> str:
    """Some of the records that this user could pick."""
    try:
        table = source.describe(target.link)
        rows = source.query(f"SELECT name FROM `{table.sql_name}` ORDER BY name LIMIT {MAX_LISTED + 1}").rows
    except Fixable:
        return ""
    names = tuple(str(row[0]) for row in rows)
    return f"This user can pick: {listed(names)}." if names else f"This user can pick no {frappe._(target.link)}."


def listed(options: tuple[str, ...], limit: int = MAX_LISTED) -> str:
    return " | ".join(options[:limit]) + " | …" * (len(options) > limit)
