"""Every doctype that Frappe ships, and each of ERPNext's that could hold a copy of another, has been reviewed."""

import frappe
import pytest

from erp_ai.errors import Refused
from erp_ai.site.permissions import withheld
from tests.site.permissions.world import opened

# ERPNext's logs, and its doctypes with a Code, JSON or Long Text field. These hold only their own data, apart from the
# fields in `withheld.COPY_FIELDS`.
REVIEWED_ERPNEXT_DOCTYPES = {
    *("Appointment", "Asset Maintenance Log", "Asset Repair"),
    *("BOM Update Batch", "BOM Update Log", "Bank Statement Import"),
    *("Bank Statement Import Log", "Bulk Transaction Log", "Call Log"),
    *("Common Code", "Company", "Daily Log"),
    *("Financial Report Row", "Homepage Section", "Incoterm"),
    *("Integration Config", "Inventory Dimension", "Item Quality Inspection Parameter"),
    *("Job Card Time Log", "Mobile Sync Log", "POS Invoice Merge Log"),
    *("Pricing Rule", "Process Payment Reconciliation", "Process Payment Reconciliation Log"),
    *("Process Period Closing Voucher", "Process Period Closing Voucher Detail", "Purchase Invoice Item"),
    *("Purchase Order", "Purchase Order Item", "Purchase Receipt Item"),
    *("Purchase Taxes and Charges", "Quality Action Resolution", "Quality Inspection Reading"),
    *("Quotation Item", "Repost Accounting Ledger", "Repost Accounting Ledger Items"),
    *("Repost Item Valuation", "Repost Payment Ledger", "Request for Quotation"),
    *("SMS Center", "Sales Order Item", "Sales Taxes and Charges"),
    *("Service Level Agreement", "Share Transfer", "Share Type"),
    *("Shareholder", "Stock Closing Balance", "Stock Ledger Entry"),
    *("Stock Reconciliation Item", "Supplier Quotation Item", "Support Settings"),
    *("Task", "Transaction Deletion Record"),
}


def test_every_core_doctype_is_classified():
    """Add a new doctype to `SIDE_DOORS`, `CREDENTIALS` or allowed_core_doctypes.txt."""
    assert sorted(withheld.Withheld().unclassified_doctypes) == []
    assert not withheld.ALLOWED_CORE_DOCTYPES & (withheld.SIDE_DOORS | withheld.CREDENTIALS)


@pytest.mark.erpnext
def test_every_erpnext_doctype_that_could_hold_a_copy_is_reviewed():
    candidates = frappe.db.sql_list(
        """select name from tabDocType where module in %s and not custom and (name like '%% Log' or name in
        (select parent from tabDocField where fieldtype in ('Code', 'JSON', 'Long Text')))""",
        [frappe.get_module_list("erpnext")],
    )
    denylist = withheld.Withheld()
    assert candidates
    assert [name for name in candidates if name not in REVIEWED_ERPNEXT_DOCTYPES and not denylist.doctype(name)] == []


def test_an_unclassified_core_doctype_is_withheld(monkeypatch):
    monkeypatch.setattr(withheld, "ALLOWED_CORE_DOCTYPES", withheld.ALLOWED_CORE_DOCTYPES - {"Note"})
    with opened() as source:
        assert "Note" not in {entry.name for entry in source.tables()}
        with pytest.raises(Refused, match="Note is newer than this version"):
            source.query("SELECT content FROM tabNote")


@pytest.mark.v16
@pytest.mark.parametrize(
    "doctype",
    [
        "Automation Run",
        "Automation Run Step",
        "Automation Trigger Queue",
        "Data Import Skipped Row",
        "Web Form Request",
    ],
)
def test_copies_added_in_version_16_are_refused(doctype):
    with opened() as source, pytest.raises(Refused, match="not offered"):
        source.query(f"SELECT * FROM `tab{doctype}`")


@pytest.mark.erpnext
def test_the_traceback_of_a_background_job_is_withheld():
    with opened() as source:
        columns = source.query("SELECT * FROM `tabRepost Item Valuation`").columns
    assert "status" in columns and "error_log" not in columns
