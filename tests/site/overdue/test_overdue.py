"""Overdue follows the payment schedule, and counts only what a party owes late."""

from contextlib import closing

import frappe
import pytest

from erp_ai.knowledge import verified
from erp_ai.knowledge.notes import Notes
from erp_ai.site.source import SiteSource
from tests.harness.session import as_user, make_user
from tests.site.overdue.party_ledger import COMPANY, PartyLedger, get_date, submit_document

pytestmark = pytest.mark.erpnext

THREE_INSTALMENTS = {-40: 50, -10: 30, 20: 20}
IN_EUROS = {"currency": "EUR", "conversion_rate": 1.1}
TOTAL_CURRENCIES = {"total": "EUR", "total_in_company_currency": "USD"}


def ask_whether_paid(invoice):
    """Return the row that the verified question shows, and the currency of each amount."""
    frappe.db.commit()
    with closing(SiteSource()) as source:
        script = verified.match(f"Has {invoice.name} been paid?", source, Notes())
        result = source.query(script.calls[0].arguments["sql"], annotate=True)
    currencies = {field.name: field.currency for field in result.fields if field.kind == "money"}
    return frappe._dict(zip(result.columns, result.rows[0], strict=True)), currencies


@pytest.mark.parametrize("party_type", ["Customer", "Supplier"])
def test_each_instalment_is_aged_from_its_own_date_and_payments_settle_the_oldest(party_type):
    ledger = PartyLedger(party_type)
    invoice = ledger.submit_invoice(1000, THREE_INSTALMENTS)
    assert ledger.get_breakdown("ageing") == {"Not due": 200, "0-30 days": 300, "31-60 days": 500}

    ledger.submit_payment(600, invoice)
    assert ledger.get_breakdown("due_date") == {get_date(-10): 200, get_date(20): 200}
    expected = {-40: (1000, 0), -39: (1000, 500), -6: (1000, 800), 0: (400, 200), 21: (400, 400)}
    assert {offset: ledger.get_balances(offset) for offset in expected} == expected
    assert ask_whether_paid(invoice)[0].due_date == get_date(-10)


@pytest.mark.parametrize("party_type", ["Customer", "Supplier"])
def test_a_payment_for_a_named_term_settles_that_term_from_its_posting_date(party_type):
    ledger = PartyLedger(party_type)
    invoice = ledger.submit_invoice(1000, THREE_INSTALMENTS)
    ledger.submit_payment(100, invoice, posted=-30)
    payment = ledger.submit_payment(200, invoice, term="Term 3")
    assert ledger.get_breakdown("due_date") == {get_date(-40): 400, get_date(-10): 300}
    assert (ledger.get_balances(), ledger.get_balances(-6)) == ((700, 700), (900, 700))

    payment.cancel()
    assert ledger.get_balances() == (900, 700)


def test_a_user_who_cannot_read_payments_gets_the_schedule_and_the_limitation():
    ledger = PartyLedger("Supplier")
    ledger.submit_invoice(1000, THREE_INSTALMENTS)
    with as_user(make_user("Auditor", "Purchase User")):
        assert ledger.get_balances() == (1000, 800)
        assert "without access to Payment Entry" in ledger.run_metric("payables").basis


def test_a_user_of_one_territory_gets_the_instalments():
    ledger = PartyLedger()
    ledger.submit_payment(200, ledger.submit_invoice(1000, THREE_INSTALMENTS), term="Term 3")
    with as_user(make_user("Accounts User", permissions={"Territory": "East"})):
        assert ledger.get_balances() == (800, 800)


@pytest.mark.parametrize("is_standalone", [0, 1])
def test_a_credit_note_reduces_the_oldest_instalments_of_its_invoice(is_standalone):
    ledger = PartyLedger()
    invoice = ledger.submit_invoice(1000, THREE_INSTALMENTS)
    ledger.submit_invoice(-550, {}, posted=-5, return_against=invoice.name, update_outstanding_for_self=is_standalone)
    assert (ledger.get_balances(), ledger.get_balances(-6)) == ((450, 250), (1000, 800))


def test_advances_and_write_offs_are_not_overdue():
    ledger = PartyLedger()
    ledger.submit_payment(150, posted=-70)
    invoice = ledger.submit_invoice(1150, THREE_INSTALMENTS, allocate_advances_automatically=1)
    assert [term.payment_amount for term in invoice.payment_schedule] == [500, 300, 200]
    assert (ledger.get_balances(), ledger.get_balances(-65)) == ((1000, 800), (-150, 0))

    ledger.submit_journal(-120, invoice)
    assert ledger.get_balances() == (880, 680)


@pytest.mark.parametrize("amount", [100.01, 100.03])
def test_the_rounding_difference_of_a_schedule_is_never_overdue(amount):
    ledger = PartyLedger()
    invoice = ledger.submit_invoice(amount, {-10: 50, 20: 50})
    first_amount = invoice.payment_schedule[0].payment_amount
    assert 2 * first_amount != amount and ledger.get_balances() == (amount, first_amount)

    ledger.submit_payment(first_amount, invoice)
    assert ledger.get_balances() == (round(amount - first_amount, 2), 0)
    assert ask_whether_paid(invoice)[0].due_date == get_date(20)


def test_instalments_in_a_foreign_account_are_valued_at_the_invoices_rate():
    ledger = PartyLedger(account="Debtors EUR - LC")
    invoice = ledger.submit_invoice(1000, THREE_INSTALMENTS, **IN_EUROS)
    ledger.submit_payment(500, invoice, exchange_rate=1.2)
    assert ledger.get_balances() == (550, 330)
    row, currencies = ask_whether_paid(invoice)
    assert (row.outstanding_amount, row.total, row.due_date) == (500, 1000, get_date(-10))
    assert currencies == TOTAL_CURRENCIES | {"outstanding_amount": "EUR", "credit_deducted": "EUR"}


def test_a_foreign_invoice_on_an_account_in_the_companys_currency_uses_base_amounts():
    ledger = PartyLedger()
    invoice = ledger.submit_invoice(1000, THREE_INSTALMENTS, **IN_EUROS)
    ledger.submit_payment(550, invoice)
    assert ledger.get_balances() == (550, 330)
    row, currencies = ask_whether_paid(invoice)
    assert (row.outstanding_amount, row.total_in_company_currency, row.due_date) == (550, 1100, get_date(-10))
    assert currencies == TOTAL_CURRENCIES | {"outstanding_amount": "USD", "credit_deducted": "USD"}


def test_an_exchange_difference_is_never_overdue():
    ledger = PartyLedger(account="Debtors EUR - LC")
    ledger.submit_invoice(1000, {-10: 100}, currency="EUR", conversion_rate=0.9)
    frappe.db.set_value("Company", COMPANY, "unrealized_exchange_gain_loss_account", "Exchange Gain/Loss - LC")
    revaluation = frappe.new_doc("Exchange Rate Revaluation", company=COMPANY, posting_date=get_date(0))
    revaluation.extend("accounts", [row for row in revaluation.get_accounts_data() if row["party"] == ledger.party])
    frappe.get_doc("Journal Entry", revaluation.submit().make_jv_entries()["revaluation_jv"]).submit()
    outstanding, overdue = ledger.get_balances(1)
    assert outstanding > overdue == 900

    ledger.submit_payment(1000, exchange_rate=0.8)
    assert ledger.get_balances(1) == (pytest.approx(outstanding - 800), 0)


def test_overdue_is_at_most_what_the_party_owes_in_all():
    ledger = PartyLedger()
    ledger.submit_invoice(1000, {-40: 100})
    newer = ledger.submit_invoice(300, {-10: 100})
    ledger.submit_payment(1100)
    assert ledger.run_metric("overdue_receivables", by=["invoice"]).rows[0][:3] == [newer.name, "Sales Invoice", 200]

    ledger.submit_payment(250, posted=-4)
    assert ledger.get_balances() == (-50, 0)

    ledger.submit_payment(-1100, posted=-3)  # the first payment is reversed
    assert ledger.get_balances() == (1050, 1050)


@pytest.mark.parametrize("party_type", ["Customer", "Supplier"])
def test_a_refund_is_not_overdue(party_type):
    ledger = PartyLedger(party_type)
    ledger.submit_invoice(500, {20: 100})
    ledger.submit_invoice(-300, {})
    ledger.submit_payment(-100)
    ledger.submit_journal(200 if ledger.is_customer else -200)
    assert ledger.get_balances() == (500, 0)


def test_a_charge_by_journal_entry_is_due_on_its_due_date_or_else_when_posted():
    ledger = PartyLedger()
    ledger.submit_journal(70)
    ledger.submit_journal(400, bill_no="B-1", due_date=get_date(10))
    assert (ledger.get_balances(), ledger.get_balances(11)) == ((470, 70), (470, 470))


def test_an_advance_on_an_order_does_not_cover_an_overdue_invoice():
    ledger = PartyLedger()
    ledger.submit_invoice(1000, {-40: 100})
    items = [{"item_code": "SERVICE", "qty": 1, "rate": 5000}]
    dates = {"transaction_date": get_date(-20), "delivery_date": get_date(30)}
    order = submit_document("Sales Order", customer=ledger.party, currency="USD", items=items, **dates)
    ledger.submit_payment(700, order)
    ledger.submit_journal(-200, order)
    assert ledger.get_balances() == (100, 1000)


def test_a_balance_with_three_decimals_is_kept():
    ledger, precision = PartyLedger(), frappe.db.get_default("currency_precision") or ""
    frappe.db.set_default("currency_precision", 3)
    try:
        ledger.submit_payment(10.12, ledger.submit_invoice(10.124, {-10: 100}))
        assert ledger.get_balances() == (0.004, 0.004)
    finally:
        frappe.db.set_default("currency_precision", precision)
        frappe.db.commit()
