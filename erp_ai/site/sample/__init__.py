"""Post the sample company on a fresh site, as real documents through ERPNext.

bench --site SITE execute erp_ai.site.sample.create
"""

import json
import re
from datetime import date, datetime, timezone
from decimal import Decimal

import frappe
from frappe.desk.page.setup_wizard.setup_wizard import setup_complete
from frappe.model.naming import NamingSeries

from erp_ai.standalone.sample.masters import MAIN, Doc, fiscal_year
from erp_ai.standalone.sample.plan import plan

# ERPNext works these out; the plan carries them for the SQLite file.
DERIVED = ("lft", "rgt", "status", "unallocated_amount")
BATCH_SETTING = "enable_serial_and_batch_no_for_item"  # ERPNext 16 refuses batches without it


def create() -> None:
    """Complete ERPNext's setup and post two years of documents, up to today."""
    if "erpnext" not in frappe.get_installed_apps():
        frappe.throw("The sample company needs ERPNext. Install it on this site first.")
    if frappe.is_setup_complete() or frappe.db.count("Company"):
        frappe.throw("This site is already set up. The sample company goes on a fresh site only.")
    today = datetime.now(timezone.utc).date()
    docs = plan(today)
    _set_up(today)
    _reserve_names(docs)
    # ERPNext 16 refuses a budget that is already overspent, so budgets go between the masters and the transactions.
    for doc in sorted(docs, key=lambda doc: "posting_time" in doc and doc["doctype"] != "Budget"):
        # The setup has made the standard accounts, warehouses and groups.
        if not frappe.db.exists(doc["doctype"], doc["name"]):
            _post(doc)
            frappe.db.commit()
    frappe.clear_cache()


def _set_up(today: date) -> None:
    year = fiscal_year(today)
    setup_complete(
        {
            "language": "English",
            "country": MAIN.country,
            "timezone": "UTC",
            "currency": MAIN.currency,
            "company_name": MAIN.name,
            "company_abbr": MAIN.abbr,
            "chart_of_accounts": "Standard",
            "fy_start_date": str(year["year_start_date"]),
            "fy_end_date": str(year["year_end_date"]),
        }
    )
    # The setup makes the country a leaf; the plan has it as a group.
    frappe.delete_doc("Territory", MAIN.country, delete_permanently=True)
    for currency in ("EUR", "CAD"):
        frappe.db.set_value("Currency", currency, "enabled", 1)
    frappe.db.set_single_value("Currency Exchange Settings", "disabled", 1)
    frappe.db.set_single_value("Accounts Settings", "allow_multi_currency_invoices_against_single_party_account", 1)
    frappe.db.set_single_value("Stock Settings", "auto_insert_price_list_rate_if_missing", 0)
    if frappe.get_meta("Stock Settings").has_field(BATCH_SETTING):
        frappe.db.set_single_value("Stock Settings", BATCH_SETTING, 1)
    frappe.clear_cache()


def _reserve_names(docs: list[Doc]) -> None:
    """Move each naming series past the plan's names, or the next document anyone enters would collide."""
    numbered = (re.fullmatch(r"([A-Z-]+-(?:\d{4}-)?)(\d{4,5})", doc["name"]) for doc in docs)
    for prefix, last in {match[1]: int(match[2]) for match in numbered if match}.items():
        NamingSeries(prefix).update_counter(last)


def _post(planned: Doc) -> None:
    fields = {field: value for field, value in planned.items() if field not in DERIVED}
    fields = json.loads(json.dumps(fields, default=lambda v: float(v) if isinstance(v, Decimal) else str(v)))
    if fields["doctype"] == "Budget":
        fields = _adapt_budget(fields)
    if fields["doctype"] == "Period Closing Voucher" and frappe.db.exists("DocType", "Stock Closing Entry"):
        _close_stock(fields["company"], fields["period_end_date"])
    docstatus = fields.get("docstatus", 0)
    doc = frappe.get_doc(fields | {"docstatus": 0, "set_posting_time": 1})
    doc.insert(set_name=planned["name"], set_child_names=False)
    if docstatus:
        doc.submit()
    if docstatus == 2:
        doc.reload()
        doc.cancel()
    if planned.get("status") == "Closed":
        doc.update_status("Closed")


def _adapt_budget(budget: Doc) -> Doc:
    """Let `budget` be overspent. On ERPNext 16, also give it its one account and its range of fiscal years."""
    budget = budget | {"action_if_annual_budget_exceeded": "Warn"}
    if not frappe.get_meta("Budget").has_field("budget_amount"):
        return budget
    (account_row,) = budget["accounts"]
    fields = {name: value for name, value in budget.items() if name not in ("accounts", "fiscal_year")}
    return {**fields, **account_row, "from_fiscal_year": budget["fiscal_year"], "to_fiscal_year": budget["fiscal_year"]}


def _close_stock(company: str, end_date: str) -> None:
    """Complete the Stock Closing Entry that ERPNext 16 requires before it closes a period."""
    entry = frappe.get_doc({"doctype": "Stock Closing Entry", "company": company, "to_date": end_date}).insert()
    # Submitting would queue the calculation, and the next document cannot wait for a worker.
    entry.db_set("docstatus", 1)
    entry.create_stock_closing_balance_entries()
    entry.db_set("status", "Completed")
