"""Where an ERPNext report's rows are not what its columns say. The desk patches these in JavaScript, or not at all."""

import re
from collections.abc import Mapping
from typing import Any

import frappe

from erp_ai.site.reports.analytics import PAYMENT_ENTRY, correct_stock_balances, separate_document_types
from erp_ai.site.reports.currencies import Currencies, CurrencyGetter
from erp_ai.site.reports.party_ledger import REGISTERS, reconcile_register

# The keys below are reports, and the patterns match the whole name of a numeric column.
_ANY_COLUMN = ".*"
# Amounts that a report declares as Float.
_FLOAT_AMOUNT = re.compile(r"(?!.*(qty|quantity|percent))(.*_)?(amount|amt|cost|debit|credit)(_.*)?")
_FLOAT_AMOUNTS = {
    "Budget Variance Report": _ANY_COLUMN,
    "Campaign Efficiency": "order_value",
    "Lead Owner Efficiency": "order_value",
    "Process Loss Report": ".*_value",
    "Serial and Batch Summary": "stock_value_difference",
    "Stock Ageing": r"range\dvalue",
    "Stock Balance": "(in|out)_val",
    "Warehouse Wise Stock Balance": "stock_balance",
}
# Filters that choose between amounts and quantities for all numeric columns, with the value that chooses amounts.
_MEASURE_FILTERS = {"value_quantity": "Value", "target_on": "Amount"}

# Amounts in the company's currency, although the report also reads or shows a document's own currency.
_IN_COMPANY_CURRENCY = {
    "Asset Depreciation Ledger": _ANY_COLUMN,
    "COGS By Item Group": _ANY_COLUMN,
    "Gross and Net Profit Report": _ANY_COLUMN,
    "POS Register": _ANY_COLUMN,
    "Procurement Tracker": "estimated_cost|.*_in_company_currency",
    "Purchase Register": "debit|credit|balance",
    "Sales Partner Transaction Summary": _ANY_COLUMN,
    "Sales Register": "debit|credit|balance",
    "Stock and Account Value Comparison": _ANY_COLUMN,
    "Supplier Quotation Comparison": "base_.*",
    "Tax Withholding Details": "(tax|total)_amount",
    "Territory-wise Sales": "(quotation|order|billing)_amount",
}
# Amounts in the currency of the account that the `account` filter names.
_IN_ACCOUNT_CURRENCY = (
    "Bank Clearance Summary",
    "Bank Reconciliation Statement",
    "Cheques and Deposits Incorrectly cleared",
)
# Columns that copy a document's field unconverted: the pattern, the doctype and the field.
_ORIGINS = {
    "Billed Items To Be Received": ("rate|amount", "Purchase Invoice Item", "amount"),
    "Item Price Stock": ("(buying|selling)_rate", "Item Price", "price_list_rate"),
    "Procurement Tracker": ("actual_cost|purchase_order_amt", "Purchase Order Item", "amount"),
    "Territory-wise Sales": ("opportunity_amount", "Opportunity", "opportunity_amount"),
}

# Whether columns add up, where their names suggest otherwise.
_ADDITIVE = {
    # One row for each asset, category or batch.
    "Asset Depreciations and Balances": (_ANY_COLUMN, True),
    "Batch-Wise Balance History": ("balance_value", True),
    "Fixed Asset Register": (_ANY_COLUMN, True),
    # A sale is repeated for each of its sales people.
    "Sales Person Commission Summary": ("amount", False),
    "Sales Person-wise Transaction Summary": ("amount|qty", False),
    # An invoice is repeated for each of its withholding entries.
    "Tax Withholding Details": ("(base|grand)_total", False),
}
_ANALYTICS_REPORTS = ("Sales Analytics", "Purchase Analytics")
_MIXED_DOCUMENT_TYPES = ("All", PAYMENT_ENTRY)
_ORDER_QUANTITIES = "(.*_)?qty(_to_.*)?"
# Columns that stop adding up under a filter: its name, its values (None for any that is set) and the column pattern.
_NOT_ADDITIVE_BY_FILTER: dict[str, tuple[str, tuple[str, ...] | None, str]] = {
    **dict.fromkeys(_ANALYTICS_REPORTS, ("doc_type", _MIXED_DOCUMENT_TYPES, _ANY_COLUMN)),
    # A document is repeated for each of its payment terms, sales people or assignees.
    "Accounts Payable": ("based_on_payment_terms", None, "invoice_grand_total"),
    "Accounts Receivable": ("based_on_payment_terms", None, "invoice_grand_total"),
    "Gross Profit": ("group_by", ("Sales Person",), "(?!allocated_amount).*"),
    "Issue Analytics": ("based_on", ("Assigned To",), _ANY_COLUMN),
    # A row adds up all items of a document, but keeps the item and unit of the first.
    "Purchase Order Analysis": ("group_by_po", None, _ORDER_QUANTITIES),
    "Requested Items to Order and Receive": ("group_by_mr", None, _ORDER_QUANTITIES),
    "Sales Order Analysis": ("group_by_so", None, _ORDER_QUANTITIES),
}


def correct_rows(report: str, filters: Mapping[str, Any], columns: list[Any], rows: list[Any]) -> str:
    """Correct `rows` in place where they disagree with the books, and return a note for the basis.

    Call this in the report's sandbox, before Frappe filters `rows` by permission.
    """
    if report in REGISTERS and filters.get("include_payments"):
        return reconcile_register(REGISTERS[report], filters, rows)
    if report == "Stock Analytics":
        return correct_stock_balances(frappe._dict(filters), rows)
    if report in _ANALYTICS_REPORTS and filters.get("doc_type") in _MIXED_DOCUMENT_TYPES:
        return separate_document_types(frappe._dict(filters), columns, rows)
    return ""


def straighten(report: str, filters: Mapping[str, Any], columns: list[Any], rows: list[Any]) -> None:
    if report.endswith(" Trends") and filters.get("group_by"):
        # Each group's rows follow its subtotal, unmarked, and the desk's total counts both.
        for row in rows:
            row["indent"] = int(not row.get(columns[0].fieldname))
    if report == "Gross Profit" and filters.get("group_by") == "Invoice" and columns:
        # The column of invoices holds their items too.
        columns[0].update(fieldtype="Dynamic Link", options="record_type")
        for row in filter(lambda row: isinstance(row, dict), rows):
            row["record_type"] = "Item" if row.get("indent") else "Sales Invoice"
    if report in _ANALYTICS_REPORTS and filters.get("doc_type") == "All":
        filters = {**filters, "value_quantity": "Value"}  # ERPNext overrides this filter
    _correct_column_types(report, filters, columns)
    _mark_percentage_views(filters, columns, rows)
    pattern, is_additive = _ADDITIVE.get(report, ("", None))
    if report == "Tax Withholding Details" and len({row.get("party_type") for row in rows}) > 1:
        pattern = _ANY_COLUMN  # an empty `party_type` filter lists both customers and suppliers
    for column in _select_columns(columns, pattern):
        column.is_additive = is_additive
    filter_name, values, pattern = _NOT_ADDITIVE_BY_FILTER.get(report, ("", None, ""))
    if filters.get(filter_name) and (values is None or filters[filter_name] in values):
        for column in (column for column in columns if re.fullmatch(pattern, column.fieldname)):
            column.is_additive = False


def correct_currencies(
    report: str, filters: Mapping[str, Any], columns: list[Any], rows: list[Any], currencies: Currencies
) -> None:
    """Set `get_currency` or `origin` on each of `columns` whose declared currency is missing or incorrect."""
    for column in _select_columns(columns, _IN_COMPANY_CURRENCY.get(report, "")):
        column.get_currency = currencies.get_company_code
    if report in _IN_ACCOUNT_CURRENCY and filters.get("account"):
        code = frappe.db.get_value("Account", filters["account"], "account_currency")
        for column in _select_columns(columns, _ANY_COLUMN):
            column.get_currency = _build_constant_getter(code)
    for column in columns:
        if column.company_name:  # a consolidated statement has a column for each company
            code = filters.get("presentation_currency") or currencies.fields.by_company.get(column.company_name, "")
            column.get_currency = _build_constant_getter(code)
    pattern, doctype, fieldname = _ORIGINS.get(report, ("", "", ""))
    if report in ("Delayed Item Report", "Delayed Order Report"):
        pattern, doctype, fieldname = "rate|amount|grand_total", filters["based_on"], "grand_total"
    for column in _select_columns(columns, pattern):
        column.currency_origin = frappe.get_meta(doctype).get_field(fieldname)
    if report in REGISTERS:
        _correct_outstanding_amounts(REGISTERS[report].invoice_doctype, columns, rows, currencies)


def _correct_outstanding_amounts(doctype: str, columns: list[Any], rows: list[Any], currencies: Currencies) -> None:
    """Give a register's outstanding amounts in the company's currency, as it labels them.

    They are stored in the party account's currency. ERPNext 15 never converts them, and ERPNext 16 converts them even
    if that is already the company's currency.
    """
    if not _select_columns(columns, "outstanding_amount"):
        return
    fieldnames = ["name", "company", "outstanding_amount", "party_account_currency", "conversion_rate"]
    filters = {"name": ("in", [row.get("voucher_no") for row in rows]), "conversion_rate": ("!=", 1)}
    invoices = {invoice.name: invoice for invoice in frappe.get_all(doctype, fieldnames, filters)}
    for row in rows:
        if row.get("voucher_type") == doctype and (invoice := invoices.get(row.get("voucher_no"))):
            is_foreign = invoice.party_account_currency != currencies.fields.by_company[invoice.company]
            row["outstanding_amount"] = invoice.outstanding_amount * (invoice.conversion_rate if is_foreign else 1)


def _correct_column_types(report: str, filters: Mapping[str, Any], columns: list[Any]) -> None:
    measures = [filters[name] == amount_value for name, amount_value in _MEASURE_FILTERS.items() if name in filters]
    for column in (column for column in columns if column.fieldtype == "Float"):
        is_listed = re.fullmatch(_FLOAT_AMOUNTS.get(report, ""), column.fieldname)
        if any(measures) or is_listed or _FLOAT_AMOUNT.fullmatch(column.fieldname):
            column.fieldtype = "Currency"
        elif measures or (report == "Warehouse wise Item Balance Age and Value" and column.fieldname != "age"):
            column.is_quantity = True


def _mark_percentage_views(filters: Mapping[str, Any], columns: list[Any], rows: list[Any]) -> None:
    """The Growth and Margin views of a financial statement replace amounts with percentages, in Currency columns."""
    view = None if filters.get("report_template") else filters.get("selected_view")
    amounts = [column for column in columns if column.fieldtype == "Currency"]
    periods = [column for column in amounts if column.fieldname != "total"]
    percentages = []
    if view == "Growth":
        percentages = periods[1:]
    elif view == "Margin":
        # ERPNext leaves the amounts unchanged unless it finds the Income row, which then reads 100.
        filled_rows = [row for row in rows if any(column.fieldname in row for column in periods)]
        if any(all(row.get(column.fieldname) in (100, None) for column in periods) for row in filled_rows):
            percentages = amounts
    for column in percentages:
        column.update(fieldtype="Percent", options=None)


def _select_columns(columns: list[Any], pattern: str) -> list[Any]:
    numeric_columns = (column for column in columns if column.fieldtype in ("Currency", "Float"))
    return [column for column in numeric_columns if pattern and re.fullmatch(pattern, column.fieldname)]


def _build_constant_getter(code: str) -> CurrencyGetter:
    return lambda _row: code
