"""The current user's date, formats and companies."""

import frappe
from frappe.core.doctype.user_permission.user_permission import get_user_permissions
from frappe.model.meta import get_field_precision
from frappe.utils import getdate, nowdate

from erp_ai.source import Company, FiscalYear, Profile


def profile() -> Profile:
    return Profile(
        today=getdate(nowdate()),  # in the site's time zone, which is the one that posting dates use
        language=frappe.local.lang or "en",
        companies=_companies() if "erpnext" in frappe.get_installed_apps() else (),
        number_format=frappe.db.get_default("number_format") or "#,###.##",
        date_format=frappe.db.get_default("date_format") or "yyyy-mm-dd",
        desk=desk(),
    )


def desk() -> str:
    return "/app" if frappe.__version__.startswith("15.") else "/desk"


def _companies() -> tuple[Company, ...]:
    default = frappe.defaults.get_user_default("Company")
    if frappe.has_permission("Company", "select") or frappe.has_permission("Company"):
        names = frappe.get_list("Company", pluck="name", order_by="name asc", limit_page_length=0)
        names = sorted({*names, *_get_companies_of_permitted_records()})
    else:
        # A Manufacturing User cannot list companies, yet the desk fills their forms with the default one.
        names = [default] if default else []
    return tuple(_company(name) for name in sorted(names, key=lambda name: name != default))


def _get_companies_of_permitted_records() -> set[str]:
    """Return the companies that own the records in the user's User Permissions, if those allow the company too.

    On version 16, a User Permission for one warehouse hides its company, which links to other warehouses as defaults.
    """
    permitted = {
        doctype: [each.get("doc") for each in permissions] for doctype, permissions in get_user_permissions().items()
    }
    owners = {
        company
        for doctype, names in permitted.items()
        if (field := frappe.get_meta(doctype).get_field("company")) and field.options == "Company"
        for company in frappe.get_all(doctype, {"name": ("in", names)}, pluck="company", distinct=True, order_by=None)
    }
    return {name for name in owners if name and name in permitted.get("Company", owners)}


def _company(name: str) -> Company:
    """The desk gives every user these facts about a company, whatever their roles."""
    from erpnext.accounts.utils import get_fiscal_years

    years = (FiscalYear(year.name, year.year_start_date, year.year_end_date) for year in get_fiscal_years(company=name))
    currency, book = frappe.get_cached_value("Company", name, ["default_currency", "default_finance_book"])
    precision = get_field_precision(frappe.get_meta("GL Entry").get_field("debit"), currency=currency)
    return Company(name, currency, tuple(sorted(years, key=lambda year: year.start)), book or "", precision)
