"""Amounts in reports and documents carry their own currency, on the sample's books in USD, EUR and CAD."""

from collections import defaultdict
from decimal import Decimal

import frappe
import pytest

from erp_ai.errors import Fixable
from erp_ai.knowledge import periods
from erp_ai.site.profile import profile
from tests.harness.session import make_user
from tests.site.reading.conftest import rows_of, run, source_of, tool
from tests.site.reading.test_erpnext_reports import EUROPE, MAIN, booked, line

pytestmark = pytest.mark.erpnext

PERIOD = "last fiscal year"
INVOICE = "Sales Invoice"
SUBMITTED_IN_MAIN = [[INVOICE, "docstatus", "=", 1], [INVOICE, "company", "=", MAIN]]


def get_field(result, name):
    return result.fields[result.columns.index(name)]


def get_currency(result, name, row):
    field = get_field(result, name)
    return field.currency or row.get(field.currency_by)


def sum_invoices(amount, group_by, **filters):
    totals = defaultdict(Decimal)
    for invoice in frappe.get_all(INVOICE, [amount, group_by], {"docstatus": 1, **filters}):
        totals[invoice[group_by]] += round(Decimal(invoice[amount]), 2)
    return totals


def get_foreign_invoice(is_foreign_account):
    """Return an invoice of the USD company in another currency, whose receivable account is or is not in USD."""
    account_currency = ("!=" if is_foreign_account else "=", "USD")
    filters = {"company": MAIN, "docstatus": 1, "currency": ("!=", "USD"), "party_account_currency": account_currency}
    return frappe.get_last_doc(INVOICE, filters | {"outstanding_amount": (">", 0)})


@pytest.fixture
def company_group():
    """Make the EUR company a subsidiary of the USD one."""
    fieldnames = ["is_group", "parent_company", "lft", "rgt"]
    originals = {name: frappe.db.get_value("Company", name, fieldnames, as_dict=True) for name in (MAIN, EUROPE)}
    frappe.db.set_value("Company", MAIN, {"is_group": 1, "lft": 1001, "rgt": 1004})
    frappe.db.set_value("Company", EUROPE, {"parent_company": MAIN, "lft": 1002, "rgt": 1003})
    yield
    for name, values in originals.items():
        frappe.db.set_value("Company", name, values)
    frappe.db.commit()


@pytest.fixture
def add_exchange_rate():
    names = []

    def add_rate(from_currency, to_currency, rate):
        values = {"from_currency": from_currency, "to_currency": to_currency, "exchange_rate": rate}
        names.append(frappe.get_doc({"doctype": "Currency Exchange", "date": "2001-01-01", **values}).insert().name)

    was_enabled = frappe.db.get_value("Currency", "CHF", "enabled")
    frappe.db.set_value("Currency", "CHF", "enabled", 1)
    yield add_rate
    frappe.db.delete("Currency Exchange", {"name": ("in", names)})
    frappe.db.set_value("Currency", "CHF", "enabled", was_enabled)
    frappe.db.commit()


def test_columns_of_zeros_have_the_currency_of_their_rows():
    customer = get_foreign_invoice(is_foreign_account=True).customer
    result = run("Accounts Receivable", {"customer": customer, "in_party_currency": 1})
    assert {field.currency for field in result.fields if field.kind == "money"} == {"EUR"}
    assert "Amounts in EUR" in result.basis


def test_a_ledger_of_a_foreign_account_is_in_that_currency():
    account = get_foreign_invoice(is_foreign_account=True).debit_to
    result = run("General Ledger", {"account": account}, "all time")
    expected = sum(
        frappe.get_all("GL Entry", {"account": account, "is_cancelled": 0}, pluck="debit_in_account_currency")
    )
    assert (result.totals["debit"], get_field(result, "debit").currency) == (round(Decimal(expected), 2), "EUR")


def test_a_bank_report_is_in_the_currency_of_its_account():
    account = frappe.db.get_value("Payment Entry", {"company": MAIN, "payment_type": "Receive"}, "paid_to")
    frappe.db.set_value("Account", account, "account_currency", "CAD")
    try:
        result = run("Bank Clearance Summary", {"account": account}, "all time")
    finally:
        frappe.db.set_value("Account", account, "account_currency", "USD")
        frappe.db.commit()
    assert result.rows and get_field(result, "amount").currency == "CAD"


@pytest.mark.parametrize("is_foreign_account", [True, False])
def test_a_register_gives_outstanding_amounts_as_the_payment_ledger_does(is_foreign_account):
    invoice = get_foreign_invoice(is_foreign_account)
    result = run("Sales Register", period=str(invoice.posting_date))
    (row,) = (row for row in rows_of(result) if row["voucher_no"] == invoice.name)
    entries = frappe.get_all(
        "Payment Ledger Entry", {"against_voucher_no": invoice.name, "delinked": 0}, pluck="amount"
    )
    assert row["outstanding_amount"] == round(Decimal(sum(entries)), 2)
    assert get_currency(result, "outstanding_amount", row) == "USD"


def test_a_report_that_assumes_the_sites_currency_has_the_companys():
    assert get_field(run("Territory-wise Sales", {"company": EUROPE}), "billing_amount").currency == "EUR"


def test_subsidiaries_of_different_currencies_get_their_own_rows(company_group):
    filters = {"doc_type": INVOICE, "range": "Yearly", "show_aggregate_value_from_subsidiary_companies": 1}
    result = run("Sales Analytics", filters, PERIOD)
    actual = defaultdict(Decimal)
    for row in rows_of(result):
        actual[get_currency(result, "total", row)] += row["total"]
    own_filters = {"doc_type": INVOICE, "range": "Yearly"}
    assert actual == {
        code: run("Sales Analytics", own_filters | {"company": company}, PERIOD).totals["total"]
        for company, code in ((MAIN, "USD"), (EUROPE, "EUR"))
    }
    assert result.totals == {}
    limited_user = make_user("Accounts User", "Sales Manager", permissions={"Company": EUROPE})
    assert "USD" not in tool("run_report", limited_user, report="Sales Analytics", filters=filters, period=PERIOD)


def test_each_column_of_a_consolidated_statement_is_in_its_companys_currency(company_group):
    filters = {"report": "Profit and Loss Statement", "accumulated_in_group_company": 0}
    result = run("Consolidated Financial Statement", filters, PERIOD)
    income = line(result, "Total Income (Credit)")
    for company, code in ((MAIN, "USD"), (EUROPE, "EUR")):
        assert (income[company], get_field(result, company).currency) == (booked("Income", PERIOD, company), code)
    with pytest.raises(Fixable, match="converts only some rows"):
        run("Consolidated Financial Statement", {"report": "Cash Flow", "presentation_currency": "USD"}, PERIOD)


def test_an_accumulated_statement_converts_a_subsidiary_into_the_groups_currency(company_group):
    filters = {"report": "Profit and Loss Statement", "accumulated_in_group_company": 1}
    end_date = periods.resolve(PERIOD, profile()).end
    rates = [
        frappe.get_doc(
            {"doctype": "Currency Exchange", "date": end_date, "for_buying": 1, "for_selling": 1}
            | {"from_currency": from_currency, "to_currency": to_currency, "exchange_rate": rate}
        ).insert()
        for from_currency, to_currency, rate in (("EUR", "USD", 2), ("USD", "EUR", 0.5))
    ]
    try:
        result = run("Consolidated Financial Statement", filters, PERIOD)
    finally:
        frappe.db.delete("Currency Exchange", {"name": ("in", [rate.name for rate in rates])})
    income, subsidiary_income = line(result, "Total Income (Credit)"), booked("Income", PERIOD, EUROPE)
    assert (income[MAIN], get_field(result, MAIN).currency) == (booked("Income", PERIOD) + 2 * subsidiary_income, "USD")
    assert income[EUROPE] == subsidiary_income * {"EUR": 1, "USD": 2}[get_field(result, EUROPE).currency]


def test_a_presentation_currency_needs_an_exchange_rate(add_exchange_rate):
    arguments = ("Profit and Loss Statement", {"presentation_currency": "CHF"}, PERIOD)
    with pytest.raises(Fixable, match="no exchange rate from CHF to USD"):
        run(*arguments)
    add_exchange_rate("CHF", "USD", 2)
    result = run(*arguments)
    (field, *_) = (field for field in result.fields if field.kind == "money")
    assert field.currency == "CHF"
    assert abs(line(result, "Total Income (Credit)")[field.name] - booked("Income", PERIOD) / 2) <= Decimal("0.01")


@pytest.mark.parametrize(("view", "kinds"), [("Growth", ["money"] + ["percent"] * 3), ("Margin", ["percent"] * 4)])
def test_percentages_in_a_statement_are_not_labelled_as_money(view, kinds):
    result = run("Profit and Loss Statement", {"selected_view": view, "periodicity": "Quarterly"}, PERIOD)
    assert [field.kind for field in result.fields if field.numeric][:4] == kinds


class TestQueryReport:
    WHERE = f"from `tabSales Invoice` where docstatus = 1 and company = '{MAIN}'"

    def run_query(self, make_report, query):
        company = {"fieldname": "company", "label": "Company", "fieldtype": "Link", "options": "Company"}
        return run(make_report(query=query, filters=[company], add_total_row=1))

    def test_an_amount_has_the_currency_of_its_document(self, make_report):
        columns = 'name as "Invoice:Link/Sales Invoice", grand_total as "Amount:Currency", base_grand_total'
        result = self.run_query(make_report, f"select {columns} {self.WHERE}")
        actual = defaultdict(Decimal)
        for row in rows_of(result):
            actual[get_currency(result, "amount", row)] += row["amount"]
        assert actual == sum_invoices("grand_total", "currency", company=MAIN)
        assert result.totals == {"base_grand_total": sum_invoices("base_grand_total", "company")[MAIN]}

    @pytest.mark.parametrize("tables", ["{}", "from (select customer, grand_total {}) invoices"])
    def test_a_sum_of_several_currencies_is_not_given_the_companys(self, make_report, tables):
        query = f'select customer, sum(grand_total) as "Amount:Currency" {tables.format(self.WHERE)} group by 1'
        result = self.run_query(make_report, query)
        assert (get_field(result, "amount").currency, result.totals) == ("", {})
        assert "The currency of Amount is not known" in result.basis


class TestReportBuilder:
    def run_view(self, make_report, fields, **view):
        view = {"fields": fields, "filters": SUBMITTED_IN_MAIN, "add_totals_row": 1, **view}
        return run(make_report(view=view, ref_doctype=INVOICE))

    def test_each_amount_has_its_own_currency(self, make_report):
        names = ("name", "grand_total", "outstanding_amount", "base_grand_total")
        result = self.run_view(make_report, [[name, INVOICE] for name in names])
        invoice = get_foreign_invoice(is_foreign_account=False)
        (row,) = (row for row in rows_of(result) if row["name"] == invoice.name)
        assert [get_currency(result, name, row) for name in names[1:]] == [invoice.currency, "USD", "USD"]
        assert result.totals.keys() == {"base_grand_total"}

    def test_a_grouped_sum_is_split_by_currency(self, make_report):
        table = f"`tab{INVOICE}`"
        group = {
            "group_by": f"{table}.`company`",
            "aggregate_function": "sum",
            "aggregate_on": f"{table}.`grand_total`",
        }
        result = self.run_view(make_report, [["company", INVOICE]], group_by=group)
        actual = {get_currency(result, "sum_grand_total", row): row["sum_grand_total"] for row in rows_of(result)}
        assert actual == sum_invoices("grand_total", "currency", company=MAIN) and len(actual) == 3
        assert result.totals == {}

    def test_drafts_and_cancelled_documents_are_marked_and_not_totalled(self, make_report):
        result = self.run_view(make_report, [["base_grand_total", INVOICE]], filters=SUBMITTED_IN_MAIN[1:])
        assert {row["docstatus"] for row in rows_of(result)} == {"Draft", "Submitted", "Cancelled"}
        assert result.totals == {}


class TestDocuments:
    def get_values(self, doctype, name, *include):
        with source_of() as source:
            return source.document(doctype, name, include).values

    def test_each_amount_of_a_foreign_invoice_is_listed_under_its_currency(self):
        invoice = get_foreign_invoice(is_foreign_account=False)
        values = self.get_values(INVOICE, invoice.name)
        assert {"grand_total", "items.rate"} <= set(values[f"amounts in {invoice.currency}"].split(", "))
        assert {"outstanding_amount", "base_grand_total"} <= set(values["amounts in USD"].split(", "))

    def test_a_document_without_a_currency_field_has_its_companys(self):
        name = frappe.db.get_value("Stock Entry", {"company": MAIN, "docstatus": 1})
        assert self.get_values("Stock Entry", name)["amounts in USD"] == "all"

    def test_rows_in_different_account_currencies_are_labelled_one_by_one(self):
        foreign = get_foreign_invoice(is_foreign_account=True)
        accounts = [
            {"account": foreign.debit_to, "party_type": "Customer", "party": foreign.customer}
            | {"debit_in_account_currency": 10, "exchange_rate": 2},
            {"account": "Cash - LC", "debit_in_account_currency": 5},
            {"account": "Cash - LC", "credit_in_account_currency": 25},
        ]
        values = {"company": MAIN, "posting_date": foreign.posting_date, "multi_currency": 1, "accounts": accounts}
        entry = frappe.get_doc({"doctype": "Journal Entry", **values}).insert()
        try:
            rows = self.get_values("Journal Entry", entry.name)["accounts"]
        finally:
            entry.delete(delete_permanently=True)
            frappe.db.commit()
        assert [row.get("debit_in_account_currency (currency)") for row in rows] == ["EUR", "USD", "USD"]

    def test_a_linked_invoice_labels_an_outstanding_amount_in_another_currency(self):
        invoice = get_foreign_invoice(is_foreign_account=False)
        linked = self.get_values("Customer", invoice.customer, "links")["linked Sales Invoice"]
        (row,) = (row for row in linked if row["name"] == invoice.name)
        assert (row["currency"], row["outstanding_amount (currency)"]) == (invoice.currency, "USD")

    def test_a_payments_allocation_is_in_the_partys_currency(self):
        payment = frappe.get_last_doc("Payment Entry", {"company": EUROPE, "docstatus": 1, "payment_type": "Receive"})
        linked = self.get_values(INVOICE, payment.references[0].reference_name, "links")["linked Payment Entry"]
        assert {row["allocated_here (currency)"] for row in linked} == {"EUR"}
