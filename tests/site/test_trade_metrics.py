"""Sales, orders and stock on books that the sample company does not have."""

from contextlib import closing
from decimal import Decimal

import frappe
import pytest
from frappe.utils import add_days, today

from erp_ai.site.source import SiteSource
from erp_ai.tools.base import Context
from erp_ai.tools.metric import TOOL
from tests.harness.session import as_user, make_user
from tests.site.trade_documents import (
    COMPANY,
    SUPPLIER,
    WAREHOUSE,
    Trade,
    insert_document,
    submit_document,
    temporary_documents,
)

pytestmark = pytest.mark.erpnext


@pytest.fixture
def trade():
    with temporary_documents():
        yield Trade()


def run_metric(name, filters, **arguments):
    frappe.db.commit()
    with closing(SiteSource()) as source:
        return TOOL.run(Context(source), TOOL.arguments(metric=name, filters=filters, **arguments)).result


def get_value(column, name, filters, **arguments):
    result = run_metric(name, filters | {"company": COMPANY}, **arguments)
    return sum(row[result.columns.index(column)] for row in result.rows)


def submit_purchase(trade, doctype, rows, **fields):
    rows = [trade.build_row(**row) for row in rows]
    return submit_document(doctype, supplier=SUPPLIER, currency="USD", items=rows, **fields)


def create_project():
    return insert_document("Project", project_name=frappe.generate_hash(), company=COMPANY).name


@pytest.mark.parametrize("side", ["sales", "purchase"])
def test_an_order_is_open_until_it_is_held_or_closed(trade, side):
    from erpnext.accounts.doctype.payment_request.payment_request import make_payment_request

    dates = dict.fromkeys(("transaction_date", "delivery_date", "schedule_date"), add_days(today(), -2))
    if side == "sales":
        order = trade.submit_sale("Sales Order", 3, **dates)
    else:
        order = submit_purchase(trade, "Purchase Order", [{"qty": 3}], **dates)
    if not frappe.__version__.startswith("15."):
        request = make_payment_request(dt=order.doctype, dn=order.name, mute_email=1, return_doc=1)
        request.save().submit()
        assert order.reload().status == "To Pay"
    names, filters = (f"open_{side}_orders", f"late_{side}_orders"), {"item": trade.item_code}
    assert [get_value("pending", name, filters) for name in names] == [300, 300]
    for status in ("On Hold", "Closed"):
        order.db_set("status", status)
        assert [get_value("pending", name, filters) for name in names] == [0, 0]


def test_an_order_that_needs_no_delivery_is_not_open(trade):
    trade.submit_sale("Sales Order", 3, order_type="Maintenance", skip_delivery_note=1).db_set("status", "To Pay")
    assert get_value("pending", "open_sales_orders", {"item": trade.item_code}) == 0


@pytest.mark.parametrize(
    ("name", "column", "doctype"),
    [
        ("sales", "sales", "Sales Invoice"),
        ("sales_orders", "ordered", "Sales Order"),
        ("purchases", "purchases", "Purchase Invoice"),
        ("purchase_orders", "ordered", "Purchase Order"),
    ],
)
def test_a_row_has_its_own_project_or_else_the_documents(trade, name, column, doctype):
    own, shared = create_project(), create_project()
    rows = [{"qty": 1, "project": own}, {"qty": 2, "rate": 101}]
    if doctype.startswith("Sales"):
        document = trade.submit_sale(doctype, 1, items=[trade.build_row(**row) for row in rows], project=shared)
    else:
        document = submit_purchase(trade, doctype, rows, project=shared, schedule_date=today())
    document.items[1].db_set("project", None)
    assert [get_value(column, name, {"project": project}) for project in (own, shared)] == [100, 202]


@pytest.fixture
def pos_session(trade):
    """Return an open POS session with a sale of 3 units at 100 and a return of 1. A unit costs 10."""
    from erpnext.accounts.doctype.pos_invoice.pos_invoice import make_sales_return

    has_setting = frappe.get_meta("POS Settings").has_field("invoice_type")  # version 16
    invoice_type = frappe.db.get_single_value("POS Settings", "invoice_type") if has_setting else None
    if has_setting:
        frappe.db.set_single_value("POS Settings", "invoice_type", "POS Invoice")
    trade.receive_stock((10, 10))
    accounts = {"write_off_account": "Write Off - LC", "write_off_cost_center": "Main - LC"}
    profile = insert_document(
        "POS Profile",
        name=trade.customer,
        company=COMPANY,
        currency="USD",
        warehouse=WAREHOUSE,
        payments=[{"mode_of_payment": "Cash", "default": 1}],
        **accounts,
    )
    opening = submit_document(
        "POS Opening Entry",
        pos_profile=profile.name,
        user="Administrator",
        period_start_date=f"{today()} 00:00:00",
        balance_details=[{"mode_of_payment": "Cash", "opening_amount": 0}],
    )
    paid = {"paid_amount": 300, "payments": [{"mode_of_payment": "Cash", "amount": 300}]}
    sale = trade.submit_sale("POS Invoice", 3, is_pos=1, update_stock=1, pos_profile=profile.name, **paid)
    refund = make_sales_return(sale.name)
    refund.items[0].qty, refund.payments[0].amount, refund.paid_amount = -1, -100, -100
    refund.insert().submit()
    yield opening
    if has_setting:
        frappe.db.set_single_value("POS Settings", "invoice_type", invoice_type)
        frappe.db.commit()


def test_pos_sales_count_once_before_and_after_consolidation(trade, pos_session):
    from erpnext.accounts.doctype.pos_closing_entry.pos_closing_entry import make_closing_entry_from_opening

    filters = {"customer": trade.customer}
    trade.submit_sale("Sales Invoice", 1, update_stock=1)
    before = run_metric("sales", filters, by="invoice")
    assert before.totals["sales"] == 300 and "includes POS Invoices" in before.basis
    assert [record.table for record in before.records()] == ["POS Invoice", "Sales Invoice", "POS Invoice"]
    assert all(frappe.db.exists(*record) for record in before.records())
    assert run_metric("gross_margin", filters).rows == [[90, 90, 100, 10, 200]]

    make_closing_entry_from_opening(pos_session).insert().submit()
    after = run_metric("sales", filters)
    assert after.rows == [[300]] and "POS" not in after.basis
    assert run_metric("gross_margin", filters).rows == [[270, 90, 300, 30, 0]]


def test_a_user_who_cannot_read_pos_invoices_is_told_that_they_are_left_out(trade, pos_session):
    user = make_user("Stock User")
    frappe.share.add("Sales Invoice", trade.submit_sale("Sales Invoice", 1).name, user)
    with as_user(user):
        result = run_metric("sales", {"customer": trade.customer})
    assert result.rows == [[100]] and "leaves out any POS Invoices" in result.basis


def test_amounts_keep_the_precision_that_they_were_posted_with(trade):
    original_precision = frappe.db.get_default("currency_precision") or ""
    filters = {"customer": trade.customer}
    frappe.db.set_default("currency_precision", 3)
    try:
        trade.submit_sale("Sales Invoice", 1, {"rate": 10.124}, disable_rounded_total=1)
        trade.submit_sale("Sales Order", 1, {"rate": 0.004}, disable_rounded_total=1)
        assert get_value("pending", "open_sales_orders", filters) == Decimal("0.004")
        assert get_value("sales", "sales", filters, by="sales_person") == Decimal("10.124")
    finally:
        frappe.db.set_default("currency_precision", original_precision)
        frappe.db.commit()
    assert get_value("sales", "sales", filters) == Decimal("10.124")


def test_a_user_of_one_project_gets_the_quantity_of_the_entries_that_they_can_read(trade):
    own, other = create_project(), create_project()
    user, filters = make_user("Stock User", permissions={"Project": own}), {"item": trade.item_code}

    def receive_project_stock(qty, project):
        row = {"item_code": trade.item_code, "qty": qty, "basic_rate": 10, "t_warehouse": WAREHOUSE, "project": project}
        submit_document("Stock Entry", stock_entry_type="Material Receipt", project=project, items=[row])

    def get_balance():
        with as_user(user):
            return [get_value(column, "stock_quantity", filters) for column in ("quantity", "stock_value")]

    for qty, project in ((20, other), (3, own), (50, other)):
        receive_project_stock(qty, project)
    assert get_balance() == [3, 30]
    counted = {"item_code": trade.item_code, "warehouse": WAREHOUSE, "qty": 70, "valuation_rate": 10}
    submit_document("Stock Reconciliation", purpose="Stock Reconciliation", items=[counted])
    receive_project_stock(4, own)
    assert get_balance()[0] == 74
