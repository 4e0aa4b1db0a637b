"""The tuning files' answers."""

from datetime import date, timedelta

import frappe
from frappe.utils import add_days, add_months, getdate

from tests.site.reconciled.reports import (
    EUROPE,
    MAIN,
    ageing,
    balance,
    by_party,
    columns,
    during,
    having,
    ledger,
    months,
    periods,
    statement,
    stock_value,
    total,
    totals,
)


def answers():
    today, a_day = getdate(), timedelta(1)
    last_year, last_quarter = periods(today)
    calendar_year = (date(today.year - 1, 1, 1), date(today.year - 1, 12, 31))
    profit, income = "Profit for the year", "Profit and Loss Statement"
    year, quarter = statement(income, *last_year), statement(income, *last_quarter)
    owing, owed = by_party("Accounts Receivable"), by_party("Accounts Payable")
    invoices = [row for row in ageing("Accounts Receivable") if row.voucher_type == "Sales Invoice"]
    late = [row for row in invoices if row.outstanding > 0 and row.due_date < today]
    expenses = frappe.get_all("Account", {"company": MAIN, "root_type": "Expense", "is_group": 0}, pluck="name")
    tax = [balance("Sales Tax - LC", day) for day in (calendar_year[0] - a_day, calendar_year[1])]
    return {
        "accounts-01": owing.total(),
        "accounts-02": owed.total(),
        "accounts-03": owing["Harbor Wheels"],
        "accounts-04": year[profit],
        "accounts-05": balance("Bank Account - LC", today),
        "accounts-06": [(account, quarter[account]) for account in expenses if quarter.get(account)],
        "accounts-07": [(row.voucher_no,) for row in late if row.age > 90],
        "accounts-09": tax[1] - tax[0],
        "accounts-10": next(row.outstanding for row in invoices if row.voucher_no.endswith("-1")),
        "accounts-11": balance("Total Asset (Debit)", last_year[1]),
        "accounts-12": sum(row.outstanding for row in ageing("Accounts Receivable", day=last_year[1])),
        "accounts-13": owing.most_common(3),
        "accounts-14": [
            (row.voucher_no, row.outstanding) for row in ageing("Accounts Payable") if row.due_date < today
        ],
        "accounts-19": statement(income, *calendar_year, EUROPE)[profit],
        "accounts-21": sum(row.outstanding for row in late),
        "ask-reply-01b": owing["Summit Cycle Works"],
        "ask-reply-02b": owed["Atlas Components"],
        "follow-up-06a": year["Salary - LC"],
        "follow-up-06b": year["Office Rent - LC"],
        "follow-up-07a": list(owed.items()),
        "language-08": owed["Brightside Media"],
        "restricted-06": by_party("Accounts Receivable", company=EUROPE).total(),
        "restricted-08": balance("Bank Account - LE", today, EUROPE),
        "restricted-09": statement(income, *last_year, EUROPE)[profit],
        "stock-02": stock_value(today),
        "stock-12": stock_value(last_year[1]),
        "typo-01": owing["Fogline Bikes"],
        "typo-04": owed["Atlas Cycle Supply"],
        "typo-06": quarter["Marketing Expenses - LC"],
    }


def long_answers():
    today = getdate()
    last_year, last_quarter = periods(today)
    ever = (add_months(today, -25), today)
    invoices = having(ageing("Accounts Receivable"), voucher_type="Sales Invoice")
    statements = [statement("Profit and Loss Statement", *month) for month in months(last_year[0])]
    receipts = having(ledger("Bank Account - LC", add_days(today, -180), today), voucher_subtype="Receive")
    sold = [row for row in during("Item-wise Sales Register", *ever) if row.item_code]
    moves = having(during("Stock Ledger", *last_year, valuation_field_type="Currency"), item_code="BIKE-ROAD")
    in_the_west = having(during("Sales Register", *ever), territory="West")
    return {
        "long-01": columns([row for row in invoices if row.outstanding > 0], "voucher_no", "party", "outstanding"),
        "long-02": [[total(during("Sales Register", *month), "net_total")] for month in months(last_year[0])],
        "long-03": columns(during("Stock Balance", today, today), "item_code", "bal_qty", "bal_val"),
        "long-04": columns(ageing("Accounts Receivable Summary"), "party", "outstanding", "range2", "range3"),
        "long-05": columns(
            during("Sales Register", *last_year), "voucher_no", "posting_date", "customer", "grand_total"
        ),
        "long-06": columns(receipts, "posting_date", "against", "debit"),
        "long-07": columns(during("Purchase Register", *ever), "voucher_no", "supplier_id", "grand_total"),
        "long-08": columns(ledger("Bank Account - LC", *last_quarter), "voucher_no", "debit", "credit"),
        "long-09": columns(statements, "Total Income (Credit)", "Total Expense (Debit)"),
        "long-10": list(totals(sold, "item_code", "amount").items()),
        "long-11": columns(moves, "voucher_no", "actual_qty"),
        "long-12": columns(in_the_west, "voucher_no", "customer", "grand_total"),
    }
