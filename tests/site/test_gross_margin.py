"""The cost in `gross_margin` is what the books charged for each sale."""

from contextlib import closing

import frappe
import pytest
from frappe.utils import add_days, today

from erp_ai.knowledge.metrics.cost.reader import BUNDLE_NOTE, GENERAL_LEDGER_NOTE, UNKNOWN_COST_NOTE
from erp_ai.site.source import SiteSource
from erp_ai.sql import fence
from erp_ai.tools.base import Context
from erp_ai.tools.metric import TOOL
from tests.harness.session import as_user, make_user, permit
from tests.site.margin_scenarios import SCENARIOS
from tests.site.trade_documents import (
    COMPANY,
    Trade,
    create_item,
    submit_delivery,
    submit_invoice,
    submit_return,
    temporary_documents,
)

pytestmark = pytest.mark.erpnext

FIGURES = ("sales", "cost", "sales_with_unknown_cost")
STOCK_SCENARIOS = [name for name in SCENARIOS if not name.startswith("drop_shipment")]


@pytest.fixture(scope="module")
def posted():
    """By scenario: its customer, and the expected figures by invoice."""
    with temporary_documents():
        scenarios = {}
        for name, post in SCENARIOS.items():
            trade = Trade()
            expected = post(trade)
            invoices = frappe.get_all("Sales Invoice", {"customer": trade.customer}, pluck="name", order_by="creation")
            scenarios[name] = trade.customer, dict(zip(invoices, expected, strict=True))
        frappe.db.commit()
        yield scenarios


@pytest.fixture
def trade():
    with temporary_documents():
        yield Trade()


def run_margin(customer, by="invoice", period="all time"):
    frappe.db.commit()
    arguments = TOOL.arguments(metric="gross_margin", period=period, by=by, filters={"customer": customer})
    with closing(SiteSource()) as source:
        return TOOL.run(Context(source), arguments).result


def get_figures(result, by="invoice"):
    rows = (dict(zip(result.columns, row, strict=True)) for row in result.rows)
    return {row[by]: tuple(float(row[name]) for name in FIGURES) for row in rows}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_invoice_has_the_cost_that_the_books_charged(posted, scenario):
    customer, expected = posted[scenario]
    assert get_figures(run_margin(customer)) == expected


def test_the_costs_of_invoiced_goods_add_up_to_the_stock_ledger(posted):
    customers = [posted[name][0] for name in STOCK_SCENARIOS]
    vouchers = [
        name
        for doctype in ("Sales Invoice", "Delivery Note")
        for name in frappe.get_all(doctype, {"customer": ("in", customers)}, pluck="name")
    ]
    entries = {"voucher_no": ("in", vouchers), "is_cancelled": 0}
    expected = -sum(frappe.get_all("Stock Ledger Entry", entries, pluck="stock_value_difference"))
    assert float(run_margin(customers).totals["cost"]) == pytest.approx(expected)


def test_an_accounts_user_gets_the_same_costs_from_the_general_ledger(posted):
    customers = [posted[name][0] for name in STOCK_SCENARIOS]
    with as_user(make_user("Accounts User")):
        result = run_margin(customers)
    assert get_figures(result) == {key: value for name in STOCK_SCENARIOS for key, value in posted[name][1].items()}
    assert GENERAL_LEDGER_NOTE in result.basis and "Stock Ledger Entry" not in result.reads


def test_a_bundle_is_never_taken_for_a_service(trade):
    service, bundle = create_item(is_stock_item=0), trade.create_bundle((trade.item_code, 1))
    trade.submit_sale("Sales Invoice", 1, items=[trade.build_row(1, item_code=code) for code in (service, bundle)])
    expected = {service: (100, 0, 0), bundle: (0, 0, 100)}
    assert get_figures(run_margin(trade.customer, by="item"), by="item") == expected
    with as_user(make_user("Accounts User")):
        result = run_margin(trade.customer, by="item")
    if frappe.__version__.startswith("15."):  # version 16 lets this role list bundles
        expected[service] = (0, 0, 100)
        assert BUNDLE_NOTE in result.basis
    assert get_figures(result, by="item") == expected


def test_a_user_who_cannot_read_purchase_orders_gets_drop_shipments_apart(posted):
    with as_user(make_user("Accounts User")):
        result = run_margin(posted["drop_shipment_billed_in_part"][0])
    assert list(get_figures(result).values()) == [(0, 0, 500)]
    assert "needs Purchase Order, which you may not read" in result.basis


def test_an_accounts_manager_gets_the_costs_that_need_no_delivery_note(posted):
    expected = {
        "stale_draft": [(500, 250, 0), (500, 50, 0)],
        "bundle_from_the_order": [(0, 0, 300), (200, 94, 0), (-100, -47, 0), (0, 0, 100)],
        "return_and_an_unlinked_credit": [(0, 0, 500), (0, 0, -200)],
        "two_returns_and_one_credit_less_a_fee": [(0, 0, 500), (0, 0, -170)],
        "drop_shipment_billed_in_part": [(0, 0, 500)],
        "service": [(0, 0, 200)],
    }
    with as_user(make_user("Accounts Manager")):
        result = run_margin([customer for customer, _ in posted.values()])
    figures = get_figures(result)
    assert {name: [figures[invoice] for invoice in posted[name][1]] for name in expected} == expected
    assert "may not read Delivery Note" in result.basis and "may not read Item" in result.basis
    assert not {"Item", "Delivery Note", "Delivery Note Item"} & set(result.reads)


def test_an_accounts_manager_gets_a_service_on_an_invoice_that_updates_stock(trade):
    service = create_item(is_stock_item=0)
    trade.receive_stock((5, 10))
    rows = [trade.build_row(2), trade.build_row(1, item_code=service)]
    submit_return(trade.submit_sale("Sales Invoice", 1, update_stock=1, items=rows[:1]), 1, update_stock=0)
    trade.submit_sale("Sales Invoice", 1, update_stock=1, items=rows)
    with as_user(make_user("Accounts Manager")):
        figures = get_figures(run_margin(trade.customer, by="item"), by="item")
    assert figures == {trade.item_code: (300, 40, 0), service: (100, 0, 0)}


def test_an_unlinked_credit_matches_its_return_in_any_period(trade):
    yesterday = add_days(today(), -1)
    dated = {"set_posting_time": 1, "posting_date": yesterday}
    trade.receive_stock((20, 10))
    delivery = trade.submit_sale("Delivery Note", 5, **dated)
    submit_invoice(delivery, **dated)
    submit_return(delivery, 2)
    trade.submit_sale("Sales Invoice", -2, is_return=1)
    figures = [list(get_figures(run_margin(trade.customer, period=day)).values()) for day in (yesterday, today())]
    assert figures == [[(500, 50, 0)], [(-200, -20, 0)]]


def test_a_sale_with_unknown_cost_is_outside_the_margin(posted):
    result = run_margin(posted["part_deliveries_after_the_invoice"][0])
    assert (result.totals["gross_profit"], float(result.totals["margin"])) == (500, 83.33)
    assert UNKNOWN_COST_NOTE in result.basis
    assert UNKNOWN_COST_NOTE not in run_margin(posted["stale_draft"][0]).basis


@pytest.mark.parametrize("roles", [["Accounts User"], ["Accounts User", "Stock User"], ["Accounts Manager"]])
def test_a_restricted_user_needs_no_fenced_statement(posted, monkeypatch, roles):
    verdicts, needed = [], fence.needed
    monkeypatch.setattr(fence, "needed", lambda statement: verdicts.append(needed(statement)) or verdicts[-1])
    with as_user(make_user(*roles, permissions={"Company": COMPANY})):
        run_margin([customer for customer, _ in posted.values()], by=["sales_person", "month"], period="last 7 days")
    assert verdicts and not any(verdicts)


def test_a_stale_rate_on_an_invoice_of_several_items_is_unknown_without_the_stock_ledger(trade):
    other_item = create_item()
    trade.receive_stock((5, 10), (20, 50))
    trade.receive_stock((5, 7), item_code=other_item)
    rows = [trade.build_row(5), trade.build_row(1, item_code=other_item)]
    draft = trade.build_sale("Sales Invoice", 5, update_stock=1, items=rows).insert()
    trade.submit_sale("Sales Invoice", 5, update_stock=1)
    draft.submit()
    frappe.db.set_value("Sales Invoice Item", draft.items[0].name, "incoming_rate", 10)  # version 16 refreshes it
    assert get_figures(run_margin(trade.customer))[draft.name] == (600, 257, 0)
    with as_user(make_user("Accounts User")):
        assert get_figures(run_margin(trade.customer))[draft.name] == (0, 0, 600)


def test_a_hidden_ledger_entry_makes_the_cost_unknown(trade):
    hidden_item = create_item()
    trade.receive_stock((20, 10))
    trade.receive_stock((20, 7), item_code=hidden_item)
    item_codes = [trade.item_code, hidden_item, trade.create_bundle((trade.item_code, 1), (hidden_item, 1))]
    trade.submit_sale(
        "Sales Invoice", 1, update_stock=1, items=[trade.build_row(1, item_code=code) for code in item_codes]
    )
    user = make_user("Accounts User", "Stock User")
    permit(user, "Item", trade.item_code, apply_to_all_doctypes=0, applicable_for="Stock Ledger Entry")
    with as_user(user):
        figures = get_figures(run_margin(trade.customer, by="item"), by="item")
    assert [figures[code] for code in item_codes] == [(100, 10, 0), (0, 0, 100), (0, 0, 100)]


def test_a_return_counts_on_its_own_date(trade):
    yesterday = add_days(today(), -1)
    trade.receive_stock((20, 10))
    submit_return(trade.submit_sale("Sales Invoice", 10, update_stock=1, set_posting_time=1, posting_date=yesterday), 2)
    result = run_margin(trade.customer, by="day", period=f"{yesterday} to {today()}")
    assert list(get_figures(result, by="day").values()) == [(1000, 100, 0), (-200, -20, 0)]


def test_a_shared_sale_shares_its_cost_and_its_unknown_part(trade):
    trade.receive_stock((20, 10))
    first, second = frappe.get_all("Sales Person", {"is_group": 0}, pluck="name", limit=2)
    team = [{"sales_person": first, "allocated_percentage": 75}, {"sales_person": second, "allocated_percentage": 25}]
    invoice = trade.submit_sale("Sales Invoice", 10, sales_team=team)
    submit_delivery(invoice, 6)
    result = run_margin(trade.customer, by="sales_person")
    assert get_figures(result, by="sales_person") == {first: (450, 45, 300), second: (150, 15, 100)}
