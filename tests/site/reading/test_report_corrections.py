"""Where an ERPNext report disagrees with the books, `run_report` returns the books' values."""

from decimal import Decimal

import frappe
import pytest
from frappe.utils import add_days, add_months, get_first_day, get_last_day, today

from erp_ai.results import exact
from tests.harness.session import make_user
from tests.site import trade_documents
from tests.site.reading.conftest import rows_of, run
from tests.site.reading.test_erpnext_reports import MAIN
from tests.site.reading.test_report_currencies import get_currency, get_foreign_invoice
from tests.site.trade_documents import WAREHOUSE, insert_document, submit_document, temporary_documents

pytestmark = pytest.mark.erpnext

CASH = "Cash - LC"


@pytest.fixture
def customer(monkeypatch):
    """Return a new customer. The documents that the test posts are deleted afterwards."""
    extra_doctypes = ("Payment Entry", "Journal Entry", "Supplier", "Sales Person", "Account")
    monkeypatch.setattr(trade_documents, "POSTED_DOCTYPES", (*trade_documents.POSTED_DOCTYPES, *extra_doctypes))
    with temporary_documents():
        yield insert_document("Customer", customer_name="Report Test", customer_group="Dealers", territory="West").name


def build_dates(day_offset):
    return {"set_posting_time": 1, "posting_date": add_days(today(), day_offset)}


def build_range(day_count):
    return {"from_date": add_days(today(), -day_count), "to_date": today()}


def submit_invoice(doctype, rate, day_offset=0, **fields):
    items = [{"item_code": "SERVICE", "qty": 1, "rate": rate}]
    return submit_document(doctype, **{"currency": "USD", "items": items, **build_dates(day_offset), **fields})


def submit_payment(customer, payment_type, amount, day_offset=0):
    accounts = ("Debtors - LC", CASH) if payment_type == "Receive" else (CASH, "Debtors - LC")
    fields = dict(zip(("paid_from", "paid_to"), accounts, strict=True)) | build_dates(day_offset)
    fields |= {"party_type": "Customer", "party": customer, "paid_amount": amount, "received_amount": amount}
    return submit_document("Payment Entry", payment_type=payment_type, **fields)


def submit_journal(voucher_type, customer, debits, cash_debit=0):
    party = {"account": "Debtors - LC", "party_type": "Customer", "party": customer}
    rows = [*((party, debit) for debit in debits), ({"account": CASH}, -sum(debits) - cash_debit)]
    rows += [({"account": "Administrative Expenses - LC"}, cash_debit)] if cash_debit else []
    accounts = [
        {**row, "debit_in_account_currency": max(debit, 0), "credit_in_account_currency": max(-debit, 0)}
        for row, debit in rows
    ]
    return submit_document("Journal Entry", voucher_type=voucher_type, posting_date=today(), accounts=accounts)


def sum_ledger(doctype, fieldname, **filters):
    values = frappe.get_all(doctype, {"company": MAIN, "is_cancelled": 0, **filters}, pluck=fieldname)
    return round(sum(map(exact, values), Decimal(0)), 2)


def get_movements(result):
    return [(row["debit"], row["credit"], row["balance"]) for row in rows_of(result)]


class TestRegisters:
    def test_a_foreign_customers_payments_and_balance_match_the_general_ledger(self):
        party = get_foreign_invoice(is_foreign_account=True).customer
        result = run("Sales Register", {"customer": party, "include_payments": 1, **build_range(3650)})
        rows = rows_of(result)
        payments = [row for row in rows if row["voucher_type"] == "Payment Entry"]
        assert payments
        for row in payments:
            expected = sum_ledger("GL Entry", "credit", party=party, voucher_no=row["voucher_no"])
            assert (row["credit"], get_currency(result, "credit", row), row["net_total"]) == (expected, "USD", None)
        debit, credit = (sum_ledger("GL Entry", side, party=party) for side in ("debit", "credit"))
        assert rows[-1]["balance"] == debit - credit

    def test_refunds_and_journals_are_listed_once_at_the_partys_amount(self, customer):
        submit_invoice("Sales Invoice", 1000, -20, customer=customer)
        submit_payment(customer, "Receive", 300, -3)
        submit_payment(customer, "Pay", 50, -2)
        submit_journal("Journal Entry", customer, [10, 20], cash_debit=500)
        submit_journal("Cash Entry", customer, [-80])
        result = run("Sales Register", {"customer": customer, "include_payments": 1, **build_range(10)})
        assert get_movements(result) == [(1000, 0, 1000), (0, 300, 700), (50, 0, 750), (30, 0, 780), (0, 80, 700)]
        assert rows_of(result)[0]["row_type"] == "opening" and "not listed" not in result.basis

    def test_a_subset_of_vouchers_states_the_ledger_balance(self, customer):
        submit_invoice("Sales Invoice", 1000, customer=customer)
        submit_journal("Cash Entry", customer, [-80])
        filters = {"customer": customer, "include_payments": 1, "customer_group": "Dealers", **build_range(10)}
        result = run("Sales Register", filters, user=make_user("Accounts User"))
        assert get_movements(result) == [(0, 0, 0), (1000, 0, 1000)]
        assert "not the party's balance, which is USD 920.00" in result.basis

    def test_a_period_without_vouchers_has_the_opening_balance(self, customer):
        submit_invoice("Sales Invoice", 1000, -20, customer=customer)
        result = run("Sales Register", {"customer": customer, "include_payments": 1, **build_range(10)})
        assert (get_movements(result), result.totals) == ([(1000, 0, 1000)], {})

    def test_the_opening_balance_omits_an_account_that_the_user_cannot_read(self, customer):
        fields = {"parent_account": "Accounts Receivable - LC", "account_type": "Receivable", "company": MAIN}
        other_account = insert_document("Account", account_name="Disputed Debtors", **fields).name
        submit_invoice("Sales Invoice", 1000, -20, customer=customer)
        submit_invoice("Sales Invoice", 70, -20, customer=customer, debit_to=other_account)
        filters = {"customer": customer, "include_payments": 1, **build_range(10)}
        assert get_movements(run("Sales Register", filters)) == [(1070, 0, 1070)]
        user = make_user("Accounts User", permissions={"Account": "Debtors - LC"})
        result = run("Sales Register", filters, user=user)
        assert get_movements(result) == [(1000, 0, 1000)]
        assert "not the party's balance." in result.basis

    def test_an_invoice_that_the_user_cannot_read_is_not_added(self, customer):
        submit_invoice("Sales Invoice", 1000, customer=customer)
        submit_invoice("Sales Invoice", 70, customer=customer, territory="East")
        user = make_user("Accounts User", permissions={"Territory": "West"})
        result = run("Sales Register", {"customer": customer, "include_payments": 1, **build_range(10)}, user=user)
        assert get_movements(result) == [(0, 0, 0), (1000, 0, 1000)]
        assert "vouchers are not listed" in result.basis

    def test_a_suppliers_invoices_are_on_the_side_of_the_opening_balance(self, customer):
        supplier = insert_document("Supplier", supplier_name="Report Test Supplier").name
        submit_invoice("Purchase Invoice", 400, -20, supplier=supplier)
        submit_invoice("Purchase Invoice", 100, supplier=supplier, currency="EUR", conversion_rate=1.5)
        result = run("Purchase Register", {"supplier": supplier, "include_payments": 1, **build_range(10)})
        assert get_movements(result) == [(0, 400, -400), (0, 150, -550)]

    @pytest.mark.parametrize("account_currency", ["USD", "EUR"])
    def test_a_foreign_bills_outstanding_amount_is_in_the_companys_currency(self, customer, account_currency):
        fields = {"account_name": "Report Test", "account_type": "Payable", "account_currency": account_currency}
        parent = frappe.db.get_value("Account", "Creditors - LC", "parent_account")
        account = insert_document("Account", company=MAIN, parent_account=parent, **fields)
        supplier = insert_document("Supplier", supplier_name="Report Test Supplier").name
        fields = {"supplier": supplier, "currency": "EUR", "conversion_rate": 1.5, "credit_to": account.name}
        submit_invoice("Purchase Invoice", 100, **fields)
        result = run("Purchase Register", {"supplier": supplier, **build_range(10)})
        (row,) = rows_of(result)
        assert (row["outstanding_amount"], get_currency(result, "outstanding_amount", row)) == (150, "USD")


class TestStockAnalytics:
    def run_months(self, first_offset, last_offset, **filters):
        """Return the result and its period fields, for the months at these offsets from today."""
        first_day, last_day = get_first_day(today(), d_months=first_offset), add_months(today(), last_offset)
        dates = {"from_date": str(first_day), "to_date": str(get_last_day(last_day))}
        result = run("Stock Analytics", {"range": "Monthly", **dates, **filters})
        return result, [field for field in result.fields if field.numeric]

    def test_each_month_totals_the_stock_ledger_and_a_future_month_has_no_total(self):
        result, fields = self.run_months(-9, 2)
        month_ends = [get_last_day(add_months(today(), offset)) for offset in range(-9, 1)]
        expected = [
            sum_ledger("Stock Ledger Entry", "stock_value_difference", posting_date=("<=", day)) for day in month_ends
        ]
        assert [result.totals.get(field.name) for field in fields] == [*expected, None, None]

    @pytest.mark.parametrize(("measure", "expected"), [("Value", [50, 50, 30]), ("Quantity", [5, 5, 3])])
    def test_an_item_keeps_its_opening_balance_until_it_moves(self, customer, measure, expected):
        item = insert_document("Item", item_code="REPORT-TEST", item_group="Products", stock_uom="Nos").name
        row = {"item_code": item, "qty": 5, "basic_rate": 10, "t_warehouse": WAREHOUSE}
        submit_document("Stock Entry", stock_entry_type="Material Receipt", items=[row], **build_dates(-100))
        row = {"item_code": item, "qty": 3, "valuation_rate": 10, "warehouse": WAREHOUSE}
        submit_document("Stock Reconciliation", purpose="Stock Reconciliation", items=[row])
        result, fields = self.run_months(-2, 0, item_code=item, value_quantity=measure)
        assert [rows_of(result)[0][field.name] for field in fields] == expected
        assert "The desk's differ" in result.basis


class TestFiltersThatChangeAdditivity:
    @pytest.mark.parametrize("doc_type", ["All", "Payment Entry"])
    def test_sales_analytics_never_adds_receipts_to_payments_or_orders_to_invoices(self, customer, doc_type):
        if frappe.get_attr("erpnext.__version__").startswith("15."):
            pytest.skip("Sales Analytics has no such doc_type in ERPNext 15")
        submit_invoice("Sales Invoice", 1000, customer=customer)
        submit_payment(customer, "Receive", 300, -40)
        submit_payment(customer, "Receive", 200)
        submit_payment(customer, "Pay", 50)
        filters = {"doc_type": doc_type, "range": "Monthly", **build_range(40)}
        filters["value_quantity"] = "Quantity" if doc_type == "All" else "Value"  # "All" ignores it
        result = run("Sales Analytics", filters, user=make_user("Accounts User", "Sales Manager", "Sales User"))
        assert result.totals == {}
        rows = {row.get("doc_type", doc_type): row for row in rows_of(result) if row["entity"] == customer}
        first, *_, last, total = (rows["Payment Entry"][field.name] for field in result.fields if field.numeric)
        assert (first, last, total, rows["Payment Entry"]["payment_type"]) == (300, None, None, "Pay, Receive")
        assert get_currency(result, "total", rows["Payment Entry"]) == "USD"
        if doc_type == "All":
            assert rows["Sales Invoice"]["total"] == 1000

    def test_an_invoice_is_not_totalled_for_each_payment_term(self, customer):
        terms = [{"due_date": add_days(today(), offset), "invoice_portion": 50} for offset in (10, 20)]
        submit_invoice("Sales Invoice", 1000, customer=customer, payment_schedule=terms)
        result = run("Accounts Receivable", {"customer": customer, "based_on_payment_terms": 1})
        assert [row["invoice_grand_total"] for row in rows_of(result)] == [1000, 1000]
        assert (result.totals["outstanding"], result.totals.get("invoice_grand_total")) == (1000, None)

    def test_gross_profit_is_not_totalled_for_each_sales_person(self, customer):
        names = [insert_document("Sales Person", sales_person_name=f"Report Test {index}").name for index in (1, 2)]
        team = [{"sales_person": name, "allocated_percentage": 50} for name in names]
        invoice = submit_invoice("Sales Invoice", 1000, customer=customer, sales_team=team)
        result = run("Gross Profit", {"group_by": "Sales Person", "sales_invoice": invoice.name, **build_range(1)})
        assert [row["selling_amount"] for row in rows_of(result) if row["selling_amount"]] == [1000, 1000]
        assert not {"selling_amount", "gross_profit"} & result.totals.keys()

    def test_quantities_grouped_by_order_are_not_totalled(self, customer):
        items = [{"item_code": code, "qty": 2, "rate": 10, "warehouse": WAREHOUSE} for code in ("SERVICE", "HELMET")]
        order = submit_document("Sales Order", customer=customer, currency="USD", delivery_date=today(), items=items)
        result = run("Sales Order Analysis", {"group_by_so": 1, "sales_order": [order.name], **build_range(1)})
        assert result.totals["amount"] == 40
        assert not [field.name for field in result.fields if field.kind != "money" and field.name in result.totals]

    def test_tax_withheld_from_suppliers_is_not_added_to_that_of_customers(self, customer):
        doctype = "Tax Withholding Entry"
        if not frappe.db.exists("DocType", doctype):
            pytest.skip("The report requires party_type in ERPNext 15")
        fields = {"doctype": doctype, "company": MAIN, "docstatus": 1, "status": "Settled", "withholding_date": today()}
        fields |= {"withholding_name": "REPORT-TEST", "withholding_amount": 10, "taxable_amount": 100}
        try:
            for party_type, party in (("Customer", customer), ("Supplier", trade_documents.SUPPLIER)):
                frappe.get_doc({**fields, "party_type": party_type, "party": party}).db_insert()
            both = run("Tax Withholding Details", build_range(1))
            suppliers = run("Tax Withholding Details", {"party_type": "Supplier", **build_range(1)})
        finally:
            frappe.db.delete(doctype, {"withholding_name": "REPORT-TEST"})
            frappe.db.commit()
        assert (len(both.rows), both.totals) == (2, {})
        assert suppliers.totals == {"tax_amount": 10, "total_amount": 100}


def test_a_register_runs_when_an_imported_row_has_no_income_account(customer):
    invoice = submit_invoice("Sales Invoice", 125, customer=customer)
    frappe.db.set_value("Sales Invoice Item", invoice.items[0].name, "income_account", "")
    frappe.db.commit()
    (row,) = rows_of(run("Sales Register", {"customer": customer, **build_range(0)}))
    assert (row["voucher_no"], row["grand_total"]) == (invoice.name, 125)
