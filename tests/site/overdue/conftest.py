import frappe
import pytest
from frappe.utils import now

POSTED_DOCTYPES = (
    *("Sales Invoice", "Purchase Invoice", "Sales Order", "Payment Entry", "Journal Entry", "Customer", "Supplier"),
    *("GL Entry", "Payment Ledger Entry", "Advance Payment Ledger Entry", "Exchange Rate Revaluation"),
    *("Payment Term", "Payment Terms Template"),
)


@pytest.fixture(scope="module", autouse=True)
def _delete_posted_rows():
    """Metrics read only committed rows. These tests move no stock, so deleting their rows restores the books."""
    start_time = now()
    yield
    frappe.db.rollback()
    for doctype in POSTED_DOCTYPES:
        if names := frappe.get_all(doctype, {"creation": (">=", start_time)}, pluck="name"):
            for field in frappe.get_meta(doctype).get_table_fields():
                frappe.db.delete(field.options, {"parenttype": doctype, "parent": ("in", names)})
            frappe.db.delete(doctype, {"name": ("in", names)})
    frappe.db.commit()
