"""The demo's SQLite file says what ERPNext itself made of the same plan."""

import sqlite3
from contextlib import closing

import frappe
import pytest

from erp_ai.site.sample import create
from erp_ai.standalone.sample import build, tables

pytestmark = pytest.mark.erpnext


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    posted_on = frappe.db.get_value("Company", "Larkspur Cycles", "creation").date()
    with closing(sqlite3.connect(build(tmp_path_factory.mktemp("demo") / "demo.db", posted_on))) as connection:
        yield connection


def plain(rows):
    return sorted(tuple(f"{v + 0.0:.2f}" if isinstance(v, int | float) else str(v) for v in row) for row in rows)


def test_the_demo_has_no_column_that_erpnext_lacks():
    # The demo has ERPNext 15's tables. Version 16 gives a budget a range of fiscal years.
    replaced = {"Budget": {"fiscal_year"}} if frappe.db.has_column("Budget", "from_fiscal_year") else {}
    for doctype in tables.TABLES:
        missing = set(tables.columns(doctype)) - set(frappe.db.get_table_columns(doctype))
        assert missing == replaced.get(doctype, set()), doctype


@pytest.mark.parametrize(
    "query",
    [
        "select name, docstatus, base_net_total, grand_total, territory from `tabSales Invoice`",
        "select name, status, outstanding_amount from `tabSales Invoice` where docstatus = 1",
        "select name, status, base_grand_total, outstanding_amount from `tabPurchase Invoice` where docstatus = 1",
        "select name, status, per_delivered, per_billed, advance_paid, base_net_total from `tabSales Order`",
        "select name, status, per_received, per_billed from `tabPurchase Order`",
        "select name, status from `tabQuotation`",
        "select name, status, produced_qty from `tabWork Order`",
        "select account, posting_date, sum(debit - credit) from `tabGL Entry` where is_cancelled = 0"
        " group by 1, 2 having abs(sum(debit - credit)) > 0.001",
        "select party, sum(amount) from `tabPayment Ledger Entry` where delinked = 0 group by 1",
        "select item_code, warehouse, actual_qty, stock_value from tabBin where actual_qty <> 0",
    ],
)
def test_the_demo_and_the_site_agree(demo, query):
    expected, found = plain(demo.execute(query)), plain(frappe.db.sql(query))
    if query.startswith("select name"):  # other tests add documents of their own
        planned = {row[0] for row in expected}
        found = [row for row in found if row[0] in planned]
    assert found == expected != []


def test_the_next_invoice_gets_a_free_name():
    invoice = frappe.copy_doc(frappe.get_last_doc("Sales Invoice", {"docstatus": 0})).insert()
    assert frappe.db.count("Sales Invoice", {"name": invoice.name}) == 1


def test_a_site_in_use_is_refused():
    with pytest.raises(frappe.ValidationError, match="fresh site only"):
        create()
