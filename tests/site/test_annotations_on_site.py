"""Row currencies, marks and totals on ERPNext's own fields, through the permission rules."""

from contextlib import closing

import frappe
import pytest
from frappe.custom.doctype.property_setter.property_setter import delete_property_setter, make_property_setter

from erp_ai.errors import Fixable
from erp_ai.site.source import SiteSource
from erp_ai.sql.review import review
from tests.harness.session import as_user, make_user
from tests.sql import row_checks
from tests.sql.cases import cases
from tests.sql.row_checks import assert_same_rows, get_currency, run_query

pytestmark = pytest.mark.erpnext


@pytest.fixture(scope="module")
def source():
    with closing(SiteSource()) as opened:
        yield opened


@pytest.mark.parametrize(("sql", "notes"), cases("currencies"))
def test_each_amount_gets_its_currency_when_the_statement_leaves_it_out(source, sql, notes):
    row_checks.check_currencies(source, sql, notes)


@pytest.mark.parametrize(("sql", "notes"), cases("statuses"))
def test_a_list_marks_exactly_its_draft_and_cancelled_rows(source, sql, notes):
    row_checks.check_marks(source, sql, notes)


@pytest.mark.parametrize(("sql", "notes"), cases("totals"))
def test_a_column_has_a_total_only_when_it_is_known_to_add_up(source, sql, notes):
    row_checks.check_total(source, sql, notes)


def test_child_rows_of_several_doctypes_get_their_parents_currencies_and_no_total(source):
    rows = "SELECT parent, payment_amount FROM `tabPayment Schedule` WHERE docstatus = 1"
    result = run_query(source, rows)
    parenttypes = dict(frappe.get_all("Payment Schedule", fields=["parent", "parenttype"], as_list=True))
    expected = [frappe.db.get_value(parenttypes[row[0]], row[0], "currency") for row in result.rows]
    assert [get_currency(result, row, 1) for row in result.rows] == expected
    invoices, orders = (
        f"parent IN (SELECT name FROM `tab{doctype}` WHERE currency = 'USD')"
        for doctype in ("Sales Invoice", "Sales Order")
    )
    both = run_query(source, f"{rows} AND ({invoices} OR {orders})")
    assert (both.fields[1].currency, both.totals) == ("USD", {})
    assert "payment_amount" in run_query(source, f"{rows} AND {invoices}").totals


def test_a_sum_may_not_add_child_rows_of_orders_to_those_of_their_invoices(source):
    sql = "SELECT SUM(allocated_amount) FROM `tabSales Team` WHERE docstatus = 1"
    assert ["Filter on parenttype" in problem for problem in review(sql, source)] == [True]
    invoices = "SELECT name FROM `tabSales Invoice` WHERE company = 'Larkspur Cycles'"
    assert review(f"{sql} AND parent IN ({invoices})", source) == []


def test_ledger_amounts_are_in_their_accounts_or_their_companys_currency(source):
    result = run_query(source, "SELECT name, debit, debit_in_account_currency FROM `tabGL Entry` WHERE debit > 0")
    entries = {each.name: each for each in frappe.get_all("GL Entry", fields=["name", "company", "account_currency"])}
    for row in result.rows:
        entry = entries[row[0]]
        expected = [frappe.get_cached_value("Company", entry.company, "default_currency"), entry.account_currency]
        assert [get_currency(result, row, index) for index in (1, 2)] == expected


@pytest.mark.parametrize("name", ["currencies", "statuses"])
def test_a_restricted_user_gets_annotations_on_exactly_their_own_rows(name):
    with as_user(make_user("Accounts User", permissions={"Territory": "West"})), closing(SiteSource()) as limited:
        for case in cases(name):
            if "`tabBin`" not in (sql := case.values[0]):
                assert_same_rows(limited, sql, limited.query(sql, annotate=True))
        result = run_query(limited, "SELECT parent, amount FROM `tabSales Invoice Item` WHERE docstatus = 1")
        expected = [frappe.db.get_value("Sales Invoice", row[0], "currency") for row in result.rows]
        assert [get_currency(result, row, 1) for row in result.rows] == expected != []


def test_a_hidden_currency_column_is_not_read():
    user = make_user("Accounts User")
    make_property_setter("Sales Invoice", "currency", "permlevel", 7, "Int", validate_fields_for_doctype=False)
    frappe.clear_cache(doctype="Sales Invoice")
    try:
        with as_user(user), closing(SiteSource()) as limited:
            assert not limited.describe("Sales Invoice").get("currency")
            for table, column in (("Sales Invoice", "grand_total"), ("Sales Invoice Item", "amount")):
                result = run_query(limited, f"SELECT {column} FROM `tab{table}` WHERE docstatus = 1")
                assert (result.columns, result.totals) == ([column], {})
                assert result.fields[0].has_unknown_currency
    finally:
        delete_property_setter("Sales Invoice", "permlevel", "currency")
        frappe.db.commit()
        frappe.clear_cache(doctype="Sales Invoice")


@pytest.mark.v16
def test_a_filter_on_open_statuses_may_not_miss_an_order_that_awaits_an_advance(source):
    sql = "SELECT name FROM `tabSales Order` WHERE status IN ('To Deliver and Bill', 'To Deliver')"
    assert review(sql, source) == []
    name, status = frappe.db.get_value("Sales Order", {"status": "To Deliver and Bill"}, ["name", "status"])
    frappe.db.set_value("Sales Order", name, "status", "To Pay", update_modified=False)
    frappe.db.commit()
    try:
        with closing(SiteSource()) as fresh:
            assert ["'To Pay'" in problem for problem in review(sql, fresh)] == [True]
            assert review(sql.replace("'To Deliver')", "'To Deliver', 'To Pay')"), fresh) == []
            assert review(f"{sql} AND status <> 'To Pay'", fresh) == []
            assert review(f"{sql} AND name <> '{name}'", fresh) == []
    finally:
        frappe.db.set_value("Sales Order", name, "status", status, update_modified=False)
        frappe.db.commit()


@pytest.mark.v16
def test_budgets_are_not_read_from_the_child_table_that_is_no_longer_filled(source):
    with pytest.raises(Fixable, match="budget_amount from Budget itself"):
        run_query(source, "SELECT account, budget_amount FROM `tabBudget Account` WHERE docstatus = 1")
    result = run_query(source, "SELECT account, budget_amount FROM `tabBudget` WHERE docstatus = 1")
    assert result.fields[1].currency == "USD"
