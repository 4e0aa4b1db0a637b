"""Post documents for a new customer or supplier, and read that party's metrics. Dates are days from today."""

from contextlib import closing

import frappe
from frappe.utils import add_days, getdate

from erp_ai.site.source import SiteSource
from erp_ai.tools.base import Context
from erp_ai.tools.metric import TOOL

COMPANY = "Larkspur Cycles"
BANK = "Bank Account - LC"


def get_date(offset):
    return add_days(getdate(), offset)


def submit_document(doctype, **fields):
    return frappe.get_doc({"doctype": doctype, "company": COMPANY, **fields}).insert().submit()


class PartyLedger:
    def __init__(self, party_type="Customer", account=None):
        self.party_type, self.is_customer = party_type, party_type == "Customer"
        self.party_field = party_type.lower()
        self.account = account or ("Debtors - LC" if self.is_customer else "Creditors - LC")
        self.invoice_doctype = "Sales Invoice" if self.is_customer else "Purchase Invoice"
        self.metric_name = "receivables" if self.is_customer else "payables"
        fields = {
            "doctype": party_type,
            f"{self.party_field}_name": f"Overdue {frappe.generate_hash(length=8)}",
            "customer_group": "Dealers",
            "territory": "East",
            "default_currency": frappe.db.get_value("Account", self.account, "account_currency"),
            "accounts": [{"company": COMPANY, "account": self.account}],
        }
        self.party = frappe.get_doc(fields).insert().name

    def submit_invoice(self, amount, instalments, posted=-60, **fields):
        """`instalments` maps each due date to its percentage. Their payment terms are "Term 1", "Term 2"..."""
        schedule = []
        for index, (due, portion) in enumerate(instalments.items(), 1):
            term = frappe.get_doc({"doctype": "Payment Term", "payment_term_name": f"Term {index}"})
            term.insert(ignore_if_duplicate=True)
            schedule.append({"payment_term": term.name, "due_date": get_date(due), "invoice_portion": portion})
        defaults = {
            self.party_field: self.party,
            "set_posting_time": 1,
            "posting_date": get_date(posted),
            "currency": "USD",
            "disable_rounded_total": 1,
            "items": [{"item_code": "SERVICE", "qty": 1 if amount > 0 else -1, "rate": abs(amount)}],
            "is_return": int(amount < 0),
            "payment_schedule": schedule,
        }
        return submit_document(self.invoice_doctype, **defaults | fields)

    def submit_credit_note(self, amount, invoice):
        """The credit note keeps its own balance, as it does by default."""
        return self.submit_invoice(-amount, {}, posted=-6, return_against=invoice.name, update_outstanding_for_self=1)

    def submit_payment(self, amount, against=None, posted=-5, term=None, exchange_rate=1):
        """A negative `amount` is a refund."""
        is_receipt = self.is_customer == (amount > 0)
        party_side, bank_side = (self.account, abs(amount), exchange_rate), (BANK, abs(amount) * exchange_rate, 1)
        source, target = (party_side, bank_side) if is_receipt else (bank_side, party_side)
        reference = against and {"reference_doctype": against.doctype, "reference_name": against.name}
        return submit_document(
            "Payment Entry",
            payment_type="Receive" if is_receipt else "Pay",
            party_type=self.party_type,
            party=self.party,
            posting_date=get_date(posted),
            reference_no="Test",
            reference_date=get_date(posted),
            references=[reference | {"allocated_amount": amount, "payment_term": term}] if reference else [],
            **dict(zip(("paid_from", "paid_amount", "source_exchange_rate"), source, strict=True)),
            **dict(zip(("paid_to", "received_amount", "target_exchange_rate"), target, strict=True)),
        )

    def submit_journal(self, debit, against=None, posted=-5, **fields):
        """Debit the party's account by `debit`, or credit it if that is negative."""
        party_row = {"account": self.account, "party_type": self.party_type, "party": self.party}
        if against:
            party_row |= {"reference_type": against.doctype, "reference_name": against.name}
            party_row["is_advance"] = "Yes" if against.doctype == "Sales Order" else "No"
        rows = [
            row | {"debit_in_account_currency": max(amount, 0), "credit_in_account_currency": max(-amount, 0)}
            for row, amount in ((party_row, debit), ({"account": "Cash - LC"}, -debit))
        ]
        return submit_document("Journal Entry", posting_date=get_date(posted), accounts=rows, **fields)

    def run_metric(self, name, as_of=0, **arguments):
        frappe.db.commit()
        filters = {self.party_field: self.party, "company": COMPANY}
        arguments = TOOL.arguments(metric=name, period=f"as of {get_date(as_of)}", filters=filters, **arguments)
        with closing(SiteSource()) as source:
            return TOOL.run(Context(source), arguments).result

    def get_balances(self, as_of=0):
        """Return the outstanding and overdue amounts. The overdue metric must agree with the overdue column."""
        [[outstanding, overdue, _]] = self.run_metric(self.metric_name, as_of).rows
        assert self.run_metric(f"overdue_{self.metric_name}", as_of).rows == [[overdue]]
        return float(outstanding), float(overdue)

    def get_breakdown(self, dimension):
        return {row[0]: float(row[1]) for row in self.run_metric(self.metric_name, by=[dimension]).rows}
