"""Ways of trading that the sample company lacks, posted for one test module and cancelled after it."""

from contextlib import contextmanager

import frappe
from frappe.utils import add_days, today

COMPANY = "Larkspur Cycles"


@contextmanager
def unusual_documents():
    posted = []

    def post(doc=None, **fields):
        doc = doc or frappe.get_doc({"company": COMPANY, **fields})
        posted.append(doc.save().submit())
        return doc

    _sales(post)
    _ledger(post)
    _unpaid_bill_in_europe(post)
    frappe.db.commit()  # metrics read on a connection of their own
    try:
        yield
    finally:
        for doc in reversed(posted):
            frappe.get_doc(doc.doctype, doc.name).cancel()
        frappe.db.commit()


def _lines(*lines):
    return [{"item_code": code, "qty": qty, "rate": rate, "warehouse": "Stores - LC"} for code, qty, rate in lines]


def _sales(post):
    from erpnext.accounts.doctype.payment_entry.payment_entry import get_payment_entry
    from erpnext.accounts.doctype.sales_invoice import sales_invoice
    from erpnext.selling.doctype.sales_order import sales_order

    def invoice(*lines, **fields):
        return post(doctype="Sales Invoice", customer="Fogline Bikes", items=_lines(*lines), **fields)

    billed_first = invoice(("BIKE-MTB", 3, 999.99))
    post(sales_invoice.make_delivery_note(billed_first.name))

    credit = sales_invoice.make_sales_return(invoice(("HELMET", 7, 61.37), ("KIT", 2, 70)).name)
    credit.items[0].qty, credit.items = -2, credit.items[:1]
    post(credit)
    invoice(("TUBE", -3, 7), is_return=1)

    lines = _lines(("HELMET-PRO", 3, 111.11), ("KIT", 3, 77))
    order = post(doctype="Sales Order", customer="Harbor Wheels", delivery_date=today(), items=lines)
    post(sales_order.make_sales_invoice(order.name))
    post(sales_order.make_delivery_note(order.name))

    post(doctype="Purchase Invoice", supplier="Brightside Media", items=_lines(("SERVICE", 2, 33)))
    tax = {"charge_type": "On Net Total", "account_head": "Sales Tax - LC", "description": "Tax", "rate": 7.5}
    invoice(("SERVICE", 3, 85), taxes=[tax | {"included_in_print_rate": 1}], discount_amount=13.13)

    advance = get_payment_entry("Sales Invoice", billed_first.name)
    advance.update({"references": [], "paid_amount": 500, "received_amount": 500, "reference_no": "Advance"})
    post(advance.update({"posting_date": add_days(today(), -45)}))
    invoice(("SERVICE", 30, 85), allocate_advances_automatically=1)


def _unpaid_bill_in_europe(post):
    """The sample has one on some days only."""
    line = {"item_code": "SERVICE", "qty": 1, "rate": 240}
    post(
        doctype="Purchase Invoice",
        company="Larkspur Europe",
        currency="EUR",
        supplier="Polder Fietsen BV",
        items=[line],
    )


def _ledger(post):
    def journal(debit, amount, **fields):
        credit = {"account": "Cash - LC", "credit_in_account_currency": amount}
        post(doctype="Journal Entry", accounts=[debit | {"debit_in_account_currency": amount}, credit], **fields)

    frappe.get_doc({"doctype": "Finance Book", "finance_book_name": "Tax"}).insert(ignore_if_duplicate=True)
    journal({"account": "Salary - LC"}, 77, posting_date=today(), finance_book="Tax")
    customer = {"account": "Debtors - LC", "party_type": "Customer", "party": "Harbor Wheels"}
    journal(customer, 321, posting_date=add_days(today(), -50))

    frappe.db.set_value("Company", COMPANY, "unrealized_exchange_gain_loss_account", "Exchange Gain/Loss - LC")
    revaluation = frappe.new_doc("Exchange Rate Revaluation", company=COMPANY, posting_date=today())
    revaluation.extend("accounts", revaluation.get_accounts_data())
    post(frappe.get_doc("Journal Entry", post(revaluation).make_jv_entries()["revaluation_jv"]))
