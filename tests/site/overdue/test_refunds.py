"""Refunds, reversed receipts and unreconciled credit notes, in overdue amounts and in "Has X been paid?"."""

from contextlib import closing

import pytest

from erp_ai.site.source import SiteSource
from tests.harness.session import as_user, make_user
from tests.knowledge.test_verified_questions import answer
from tests.site.overdue.party_ledger import PartyLedger, get_date, submit_document
from tests.site.overdue.test_overdue import THREE_INSTALMENTS, ask_whether_paid

pytestmark = pytest.mark.erpnext


@pytest.fixture(params=["Customer", "Supplier"])
def ledger(request):
    return PartyLedger(request.param)


def get_paid_state(invoice):
    row, _ = ask_whether_paid(invoice)
    return row.status, row.outstanding_amount, row.credit_deducted


def test_a_refunded_credit_note_no_longer_reduces_its_invoice(ledger):
    invoice = ledger.submit_invoice(1000, {-10: 100})
    ledger.submit_credit_note(300, invoice)
    ledger.submit_payment(-100, posted=-3)
    assert (ledger.get_balances(-4), ledger.get_balances()) == ((700, 700), (800, 800))
    assert get_paid_state(invoice) == ("Overdue", 800, 200)

    ledger.submit_payment(-200, posted=0)
    assert ledger.get_balances() == (1000, 1000)
    assert [row[0] for row in ledger.run_metric(f"overdue_{ledger.metric_name}", by=["invoice"]).rows] == [invoice.name]
    assert get_paid_state(invoice) == ("Overdue", 1000, 0)


def test_a_refund_by_journal_entry_restores_the_latest_credited_instalment_first(ledger):
    ledger.submit_credit_note(900, ledger.submit_invoice(1000, THREE_INSTALMENTS))
    ledger.submit_journal(250 if ledger.is_customer else -250)
    assert ledger.get_balances() == (350, 150)


def test_a_reversed_receipt_is_overdue_and_an_advance_to_the_party_is_not(ledger):
    ledger.submit_payment(-50, posted=-35)
    ledger.submit_payment(1000, ledger.submit_invoice(1000, {-40: 100}), posted=-30)
    assert ledger.get_balances() == (50, 0)

    ledger.submit_payment(-1000, posted=-25)
    assert (ledger.get_balances(-26), ledger.get_balances()) == ((50, 0), (1050, 1000))

    ledger.submit_payment(1050)
    assert ledger.get_balances() == (0, 0)


def test_a_reversed_receipt_is_not_overdue_before_its_invoice_is(ledger):
    ledger.submit_payment(1000, ledger.submit_invoice(1000, {20: 100}), posted=-30)
    ledger.submit_payment(-1000)
    assert (ledger.get_balances(), ledger.get_balances(21)) == ((1000, 0), (1000, 1000))


def test_the_refund_of_an_advance_is_not_overdue():
    ledger = PartyLedger()
    ledger.submit_payment(400, ledger.submit_invoice(1000, {-40: 100}), posted=-30)
    items = [{"item_code": "SERVICE", "qty": 1, "rate": 5000}]
    dates = {"transaction_date": get_date(-20), "delivery_date": get_date(30)}
    order = submit_document("Sales Order", customer=ledger.party, currency="USD", items=items, **dates)
    ledger.submit_payment(700, order, posted=-15)
    ledger.submit_payment(200, posted=-15)
    ledger.submit_payment(-600)
    ledger.submit_journal(300)
    assert ledger.get_balances() == (600, 600)


def test_an_invoice_is_shown_net_of_its_unreconciled_credit_notes(ledger):
    invoice = ledger.submit_invoice(1000, THREE_INSTALMENTS)
    ledger.submit_journal(40 if ledger.is_customer else -40, bill_no="B-1", due_date=get_date(10))
    ledger.submit_credit_note(850, invoice)
    assert get_paid_state(invoice) == ("Partly Paid", 150, 850)
    assert ask_whether_paid(invoice)[0].due_date == get_date(20)


def test_a_fully_credited_invoice_has_nothing_outstanding(ledger):
    invoice = ledger.submit_invoice(1000, {-10: 100})
    ledger.submit_credit_note(1000, invoice)
    expected = ("Credit Note Issued" if ledger.is_customer else "Debit Note Issued", 0, 1000)
    users = [make_user("Accounts User", permissions={ledger.party_type: ledger.party})]
    if not ledger.is_customer:
        users.append(make_user("Purchase User"))  # cannot read the payment ledger
    for user in users:
        with as_user(user):
            assert get_paid_state(invoice) == expected
            with closing(SiteSource()) as source:
                ending = answer(source, f"Has {invoice.name} been paid?")
            assert ending.grade == "verified" and expected[0] in ending.markdown
            assert "Outstanding amount (USD)" in ending.markdown
