"""Every metric against ERPNext's own report, to the cent, and within each user's rights."""

from collections import Counter
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import frappe
import pytest
from frappe.utils import getdate

from erp_ai.errors import Fixable, Refused
from erp_ai.knowledge import periods, verified
from erp_ai.knowledge.metrics import hints, refusals
from erp_ai.knowledge.metrics.definitions import metrics
from erp_ai.knowledge.metrics.run import PARTIAL
from erp_ai.knowledge.notes import Notes
from erp_ai.site.profile import profile
from erp_ai.site.source import SiteSource
from erp_ai.sql import fence
from erp_ai.tools.base import Context
from erp_ai.tools.metric import TOOL
from tests.harness.session import as_user, make_user
from tests.site.unusual_documents import unusual_documents

pytestmark = pytest.mark.erpnext

MAIN, EUROPE = "Larkspur Cycles", "Larkspur Europe"
WEST = {"Summit Cycles", "Pacific Trail Outfitters", "Fogline Bikes"}
SPANS = [(MAIN, "this quarter"), (MAIN, "last fiscal year"), (MAIN, "last 2 fiscal years"), (MAIN, "last 25 months")]
SPANS += [(EUROPE, "last 12 months")]
DATES = [(MAIN, 0), (MAIN, 40), (MAIN, 186), (EUROPE, 0)]


@pytest.fixture(scope="module", autouse=True)
def _more_than_the_sample():
    with unusual_documents():
        yield


def metric(name, company=None, **arguments):
    arguments["filters"] = arguments.get("filters", {}) | ({"company": company} if company else {})
    with closing(SiteSource()) as source:
        return TOOL.run(Context(source), TOOL.arguments(metric=name, **arguments)).result


def ours(name, by, column, company=None, **arguments):
    result = metric(name, company, by=[by], **arguments)
    return added((row[result.columns.index(by)], row[result.columns.index(column)]) for row in result.rows)


def added(pairs):
    sums = Counter()
    for key, amount in pairs:
        sums[key] += Decimal(str(amount))
    return {key: round(amount, 2) for key, amount in sums.items() if round(amount, 2)}


def report(name, **filters):
    rows = frappe.get_doc("Report", name).execute_module(frappe._dict(filters))[1]
    return [frappe._dict(row) for row in rows if isinstance(row, dict) and row]


def dates(phrase):
    """Cut to the fiscal years on record, as ERPNext's reports insist."""
    start, end, _ = periods.resolve(phrase, profile())
    return {"from_date": max(start, profile().companies[0].fiscal_years[0].start), "to_date": end}


def analytics(doctype, tree, company, period, measure="Value"):
    name = "Sales Analytics" if doctype.startswith("Sales") else "Purchase Analytics"
    options = {"doc_type": doctype, "tree_type": tree, "value_quantity": measure, "range": "Monthly"}
    return report(name, company=company, **options, **dates(period))


def owed(name, company, day, **filters):
    ageing = {"ageing_based_on": "Due Date", "calculate_ageing_with": "Report Date", "age_as_on": "Report Date"}
    return report(name, company=company, report_date=day, **ageing, **filters)


def statement(name, company, start, end):
    span = {"filter_based_on": "Date Range", "period_start_date": start, "period_end_date": end}
    options = {"periodicity": "Yearly", "accumulated_values": 0, "include_default_book_entries": 1}
    return report(name, company=company, **span, **options)


@pytest.mark.parametrize(("company", "period"), SPANS)
@pytest.mark.parametrize(
    ("name", "column", "doctype", "party"),
    [
        ("sales", "sales", "Sales Invoice", "Customer"),
        ("purchases", "purchases", "Purchase Invoice", "Supplier"),
        ("sales_orders", "ordered", "Sales Order", "Customer"),
        ("purchase_orders", "ordered", "Purchase Order", "Supplier"),
    ],
)
def test_trade_by_party_equals_the_analytics_reports(name, column, doctype, party, company, period):
    expected = added((row.entity, row.total) for row in analytics(doctype, party, company, period))
    assert ours(name, party.lower(), column, company, period=period) == expected
    assert expected or (company, period) != (MAIN, "last 25 months")


@pytest.mark.parametrize(("column", "measure"), [("sales", "Value"), ("quantity", "Quantity")])
def test_sales_by_item_equal_sales_analytics(column, measure):
    rows = analytics("Sales Invoice", "Item", MAIN, "last 12 months", measure)
    assert ours("sales", "item", column, period="last 12 months") == added((r.entity, r.total) for r in rows) != {}


@pytest.mark.parametrize(("tree", "node"), [("Territory", "Americas"), ("Item Group", "Accessories")])
def test_a_group_includes_its_descendants(tree, node):
    [row] = [row for row in analytics("Sales Invoice", tree, MAIN, "last 12 months") if row.entity == node]
    assert metric("sales", period="last 12 months", filters={tree: node}).rows == [[round(Decimal(row.total), 2)]]


def test_a_shared_sale_is_split_as_erpnext_splits_it():
    listed = frappe.get_doc("Report", "Sales Person-wise Transaction Summary").execute_module(
        frappe._dict(doc_type="Sales Invoice", company=MAIN, show_return_entries=1)
    )
    names = [column["fieldname"] for column in listed[0]]
    rows = [dict(zip(names, row, strict=True)) for row in listed[1] if row[0]]
    expected = added((row["sales_person"], row["contribution_amt"]) for row in rows)
    found = ours("sales", "sales_person", "sales", period="all time")
    assert [[sum(found.values())]] == metric("sales", period="all time").rows
    assert found.pop(None) and found == expected  # the report omits invoices that have no sales team


@pytest.mark.parametrize(("company", "period"), SPANS)
def test_gross_margin_covers_all_sales(company, period):
    columns = [
        ours("gross_margin", "item", name, company, period=period) for name in ("sales", "sales_with_unknown_cost")
    ]
    expected = ours("sales", "item", "sales", company, period=period)
    assert added(pair for column in columns for pair in column.items()) == expected != {}


@pytest.mark.parametrize("company", [MAIN, EUROPE])
def test_the_cost_in_gross_margin_equals_the_stock_ledger_of_invoiced_goods(company):
    entries = frappe.db.sql(
        """select coalesce(sold.item_code, shipped.item_code), -entry.stock_value_difference
        from `tabStock Ledger Entry` entry
        left join `tabSales Invoice Item` sold on sold.name = entry.voucher_detail_no
        left join `tabDelivery Note Item` shipped on shipped.name = entry.voucher_detail_no
        where entry.company = %s and entry.is_cancelled = 0 and (sold.name is not null or shipped.billed_amt > 0)""",
        company,
    )
    assert ours("gross_margin", "item", "cost", company, period="all time") == added(entries) != {}


@pytest.mark.parametrize(("company", "days"), DATES)
@pytest.mark.parametrize(("name", "title"), [("receivables", "Accounts Receivable"), ("payables", "Accounts Payable")])
def test_what_is_owed_equals_the_report_on_any_date(name, title, company, days):
    day = getdate() - timedelta(days)
    rows, on = owed(title, company, day), {"company": company, "period": str(day)}
    assert ours(name, "invoice", "outstanding", **on) == added((r.voucher_no, r.outstanding) for r in rows) != {}

    ranges = metrics()[name].dimensions["ageing"].options
    aged = [(label, row[f"range{n}"]) for row in rows for n, label in enumerate(ranges[1:], 1)]
    aged += [(ranges[0], row.outstanding - row.total_due) for row in rows]
    assert ours(name, "ageing", "outstanding", **on) == added(aged)

    overdue = ours(f"overdue_{name}", "invoice", "overdue", **on)
    assert overdue == ours(name, "invoice", "overdue", **on)
    # Credit, refunds and revaluations are where the report differs; tests/site/overdue/ has those values.
    unusual_parties = {row.party for row in rows if row.outstanding < 0 or not row.voucher_type.endswith("Invoice")}
    for row in (row for row in rows if row.party in unusual_parties):
        assert overdue.pop(row.voucher_no, 0) <= max(round(Decimal(row.outstanding), 2), 0)
    assert overdue == added((r.voucher_no, r.outstanding) for r in rows if r.age > 0 and r.party not in unusual_parties)


@pytest.mark.parametrize(("company", "period"), SPANS)
def test_income_expenses_and_profit_equal_the_profit_and_loss_statement(company, period):
    rows = statement("Profit and Loss Statement", company, *dates(period).values())
    accounts = dict(frappe.get_all("Account", {"is_group": 0}, ["name", "root_type"], as_list=True))
    for name, root_type in (("income", "Income"), ("expenses", "Expense")):
        expected = added((row.account, row.total) for row in rows if accounts.get(row.account) == root_type)
        assert ours(name, "account", name, company, period=period) == expected != {}
    assert metric("profit", company, period=period).rows[0][0] == round(Decimal(rows[-1].total), 2)


@pytest.mark.parametrize(("name", "types"), [("cash", ["Bank", "Cash"]), ("bank_balance", ["Bank"])])
@pytest.mark.parametrize(("company", "days"), DATES)
def test_cash_and_bank_equal_the_trial_balance(company, days, name, types):
    day = getdate() - timedelta(days)
    year = periods.Calendar.of(profile()).fiscal_year(day)
    rows = report("Trial Balance", company=company, fiscal_year=year.name, from_date=year.start, to_date=day)
    money = frappe.get_all("Account", {"account_type": ("in", types), "is_group": 0}, pluck="name")
    expected = added((row.account, row.closing_debit - row.closing_credit) for row in rows if row.account in money)
    assert ours(name, "account", "balance", company, period=str(day)) == expected != {}


@pytest.mark.parametrize(("company", "days"), DATES)
def test_stock_equals_the_stock_balance_report(company, days):
    day = getdate() - timedelta(days)
    rows = report("Stock Balance", company=company, from_date=day, to_date=day)
    for name in ["stock_value", "stock_quantity", *["stock_now"] * (not days)]:
        for column, theirs in (("quantity", "bal_qty"), ("stock_value", "bal_val")):
            expected = added((row.item_code, row[theirs]) for row in rows)
            assert ours(name, "item", column, company, period=str(day)) == expected != {}


@pytest.mark.parametrize(
    ("side", "title", "done", "due"),
    [
        ("sales", "Sales Order Analysis", "delivered_qty_amount", "delivery_date"),
        ("purchase", "Purchase Order Analysis", "received_qty_amount", "required_date"),
    ],
)
def test_open_and_late_orders_equal_the_order_analysis(side, title, done, due):
    rows = [row for row in report(title, company=MAIN, **dates("last 25 months")) if row.status != "Closed"]
    for state, lines in (("open", rows), ("late", [row for row in rows if row[due] < getdate()])):
        expected = added((row[f"{side}_order"], row.amount - row[done]) for row in lines)
        assert ours(f"{state}_{side}_orders", "order", "pending") == expected != {}


def test_production_equals_the_work_order_summary():
    rows = report("Work Order Summary", company=MAIN, **dates("last 25 months"))
    expected = added((row.name, row.produced_qty) for row in rows)
    assert ours("production", "work_order", "quantity", period="all time") == expected != {}


@pytest.fixture(scope="module")
def west():
    return make_user("Accounts User", permissions={"Territory": "West"})


@pytest.mark.parametrize("name", [name for name, each in metrics().items() if "territory" in each.dimensions])
def test_a_user_of_one_territory_gets_that_territory_alone(west, name):
    on = {"period": "all time"} if metrics()[name].time == "flow" else {}
    main = metrics()[name].main
    everyone = ours(name, "customer", main, **on)
    with as_user(west):
        theirs, [[total, *_]] = ours(name, "customer", main, **on), metric(name, **on).rows
    assert theirs == {customer: amount for customer, amount in everyone.items() if customer in WEST} != everyone
    assert total == sum(theirs.values()) > 0


def test_their_receivables_equal_the_report_that_they_would_run(west):
    with as_user(west):
        rows = frappe.call("frappe.desk.query_report.run", "Accounts Receivable", {"company": MAIN})["result"]
        expected = added((row["voucher_no"], row["outstanding"]) for row in rows if isinstance(row, dict))
        assert ours("receivables", "invoice", "outstanding") == expected != {}


def test_their_income_covers_their_invoices_and_says_that_it_is_partial(west):
    with as_user(west):
        income, sales = metric("income", period="all time"), metric("sales", period="all time")
        assert PARTIAL in metric("profit").basis
    assert income.rows == sales.rows and PARTIAL in income.basis
    assert PARTIAL not in metric("income", period="all time").basis


def test_a_ledger_figure_depends_on_the_right_to_invoices_even_for_a_user_who_sees_them_all():
    assert {"GL Entry", "Sales Invoice", "Purchase Invoice"} <= set(metric("profit").reads)


def test_a_customer_outside_their_territory_is_not_confirmed_to_exist(west):
    with as_user(west), pytest.raises(Fixable) as error:
        metric("sales", filters={"customer": "Harbor Wheel"})
    assert "Harbor Wheels" not in str(error.value)


def test_a_sales_person_filter_works_without_the_right_to_list_sales_persons(west):
    with as_user(west):
        expected = ours("sales", "sales_person", "sales")["Ana Ruiz"]
        assert metric("sales", filters={"sales_person": "ana ruiz"}).rows == [[expected]]
        with pytest.raises(Fixable, match="closest: Ana Ruiz"):
            metric("sales", filters={"sales_person": "Anna Ruis"})


def test_a_sales_user_is_offered_orders():
    expected = metric("sales_orders").rows
    with as_user(make_user("Sales User")), closing(SiteSource()) as source:
        with pytest.raises(Refused, match=r"may not read Sales Invoice.*They can have sales_orders"):
            metric("sales")
        assert metric("sales_orders").rows == expected
        assert "sales_orders:" in hints("top customers by revenue", source)
        assert "They can have sales_orders" in refusals("top customers by revenue", source)
        assert verified.match("What's our overdue AR?", source, Notes()) is None
        assert "Show me the top 5 customers by orders this quarter" in verified.starters(source, Notes())


@pytest.mark.parametrize(
    ("role", "some"),
    [
        ("Accounts User", {"sales", "gross_margin", "receivables", "payables", "profit", "cash"}),
        ("Auditor", {"profit", "cash"}),
        ("Purchase User", {"purchases", "late_purchase_orders", "stock_now"}),
        ("Stock User", {"stock_value", "production", "open_sales_orders"}),
        ("Manufacturing User", {"production"}),
        ("Accounts Manager", {"sales", "gross_margin", "receivables", "profit"}),
    ],
)
def test_each_role_gets_the_whole_figure_or_a_refusal(role, some):
    expected, answered = {name: metric(name).rows for name in metrics()}, set()
    with as_user(make_user(role)):
        for name, rows in expected.items():
            try:
                result = metric(name)
                if (role, name) == ("Accounts Manager", "gross_margin"):  # cannot read Delivery Note
                    figures = dict(zip(result.columns, result.rows[0], strict=True))
                    assert figures["sales"] + figures["sales_with_unknown_cost"] == expected["sales"][0][0]
                else:
                    assert result.rows == rows, name
                answered.add(name)
            except Refused as error:
                assert "can have" in str(error)
    assert some <= answered


def test_a_user_of_one_company_gets_its_figures_by_default():
    expected = metric("sales", EUROPE)
    with as_user(make_user("Accounts User", permissions={"Company": EUROPE})):
        result = metric("sales", by=["company"])
        with pytest.raises(Fixable, match="no company that this user can see"):
            metric("sales", MAIN)
    assert (result.rows, result.fields[0].currency) == (expected.rows, "EUR") and MAIN not in result.basis


def test_no_metric_takes_the_slow_way_of_scoping(monkeypatch):
    verdicts, needed = [], fence.needed
    monkeypatch.setattr(fence, "needed", lambda statement: verdicts.append(needed(statement)) or verdicts[-1])
    for name, each in metrics().items():
        metric(name, by=list(each.dimensions))
        assert verdicts and not any(verdicts), name


@pytest.mark.parametrize(
    ("doctype", "record"), [("Supplier", "Atlas Components"), ("Warehouse", "Finished Goods - LC")]
)
def test_a_user_of_one_supplier_or_warehouse_gets_that_alone(doctype, record):
    user, by = make_user("Purchase User", "Stock User", "Accounts User", permissions={doctype: record}), doctype.lower()
    names = ["stock_value", "stock_quantity", "stock_now"]
    for name in names if doctype == "Warehouse" else [name for name in metrics() if by in metrics()[name].dimensions]:
        on = {"period": "all time"} if metrics()[name].time == "flow" else {}
        everyone = ours(name, by, metrics()[name].main, **on)
        with as_user(user):
            assert ours(name, by, metrics()[name].main, **on) == {record: everyone[record]}, name


def test_receivables_keep_a_customer_whose_form_the_user_cannot_open():
    expected = ours("receivables", "customer", "outstanding", EUROPE)
    customer = frappe.get_doc("Customer", "Fahrradhaus Köln")
    customer.update({"credit_limits": [{"company": MAIN, "credit_limit": 5000}]}).save()
    try:
        with as_user(make_user("Accounts User", permissions={"Company": EUROPE})):
            assert not frappe.has_permission("Customer", doc=customer.name)
            assert ours("receivables", "customer", "outstanding") == expected and customer.name in expected
    finally:
        customer.update({"credit_limits": []}).save()
        frappe.db.commit()
