"""Correct the period columns of Stock Analytics, Sales Analytics and Purchase Analytics."""

from collections import defaultdict, deque
from typing import Any

import frappe

from erp_ai.site.reports.currencies import Row

_STOCK_MODULE = "erpnext.stock.report.stock_analytics.stock_analytics"
_ANALYTICS_CLASS = "erpnext.selling.report.sales_analytics.sales_analytics.Analytics"
PAYMENT_ENTRY = "Payment Entry"


def correct_stock_balances(filters: Any, rows: list[Row]) -> str:
    """Set each period of `rows` to the stock ledger's closing balance, and return a note if a value changed.

    ERPNext omits an item's opening balance until the item's first movement in the date range.
    """
    if not rows:
        return ""
    module = frappe.get_module(_STOCK_MODULE)
    entries = deque(module.get_stock_ledger_entries(filters, [row["name"] for row in rows]))  # in posting order
    balances: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))  # by item, then by warehouse
    has_changed = False
    for _, end_date in module.get_period_date_ranges(filters):
        while entries and entries[0].posting_date <= end_date:
            entry = entries.popleft()
            if filters.value_quantity == "Quantity":
                # Not a sum of `actual_qty`, which is 0 in a Stock Reconciliation.
                balances[entry.item_code][entry.warehouse] = entry.qty_after_transaction
            else:
                balances[entry.item_code][entry.warehouse] += entry.stock_value_difference
        fieldname = frappe.scrub(module.get_period(end_date, filters))
        if all(row.get(fieldname) is None for row in rows):
            continue  # a future period
        for row in rows:
            balance = sum(balances[row["name"]].values(), 0.0)
            has_changed |= bool(round(balance - (row.get(fieldname) or 0), 3))
            row[fieldname] = balance
    return "Balances are the stock ledger's at the end of each period. The desk's differ." if has_changed else ""


def separate_document_types(filters: Any, columns: list[Any], rows: list[Row]) -> str:
    """Label `rows` where `filters.doc_type` is "All" or "Payment Entry", and return a note for the basis."""
    payment_rows = rows
    notes = ["Payments include those of every party type, received or paid, so they have no total."]
    if filters.doc_type == "All":
        columns.insert(0, {"fieldname": "doc_type", "label": frappe._("Based On"), "fieldtype": "Data"})
        heading = ""
        for row in filter(None, rows):
            heading = heading if "total" in row else row["entity"]
            row["doc_type"] = heading
        payment_rows = [row for row in rows if "total" in row and row["doc_type"] == frappe._(PAYMENT_ENTRY)]
        notes.insert(0, "One sale appears under several document types, so the rows have no total.")
    columns.append({"fieldname": "payment_type", "label": frappe._("Payment Type"), "fieldtype": "Data"})
    if _clear_mixed_payments(filters, payment_rows):
        notes.append("A cell that would add receipts to payments is empty.")
    return " ".join(notes)


def _clear_mixed_payments(filters: Any, rows: list[Row]) -> bool:
    """Set `payment_type` on `rows`, and clear each cell that adds up several types. Return whether any was cleared."""
    analytics = frappe.get_attr(_ANALYTICS_CLASS)(filters)
    analytics.update_company_list_for_parent_company()
    entity_field = "project" if filters.tree_type == "Project" and filters.doc_type != "All" else "party"
    conditions = {"docstatus": 1, "is_opening": "No", "company": ("in", analytics.filters.company)}
    conditions["posting_date"] = ("between", [filters.from_date, filters.to_date])
    fieldnames = [entity_field, "posting_date", "payment_type"]
    payment_types: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))  # by entity, then by column
    for payment in frappe.get_list(PAYMENT_ENTRY, fieldnames, conditions, limit_page_length=0):
        for fieldname in (frappe.scrub(analytics.get_period(payment.posting_date)), "total"):
            payment_types[payment[entity_field]][fieldname].add(payment.payment_type)
    for row in rows:
        types_by_column = payment_types[row["entity"]]
        row.update({fieldname: None for fieldname, types in types_by_column.items() if len(types) > 1})
        row["payment_type"] = ", ".join(sorted(types_by_column["total"]))
    return any(row["total"] is None for row in rows)
