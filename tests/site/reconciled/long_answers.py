"""The answers of `long-answers`. Do not read this while tuning: it gives away what is asked."""

from collections import Counter
from datetime import date

import frappe
from frappe.utils import add_days, add_months, get_first_day, get_last_day, getdate

from tests.site.reconciled.reports import (
    EUROPE,
    MAIN,
    balance,
    columns,
    during,
    having,
    ledger,
    months,
    periods,
    report,
    statement,
    stock_value,
    total,
    totals,
)


def answers():
    today = getdate()
    ever = (add_months(today, -25), today)
    return sales(today, ever) | buying(today, ever) | stock(today, ever) | accounts(today, ever) | manufacturing(ever)


def full_months(today, count):
    firsts = [add_months(get_first_day(today), -n) for n in range(count, 0, -1)]
    return [(first, get_last_day(first)) for first in firsts]


def by_item(rows, party):
    """Each party's amount for each item, largest first and then by name."""
    sums = Counter()
    for row in rows:
        if row.item_code:
            sums[row[party], row.item_code] += row.amount
    return sorted(([*pair, amount] for pair, amount in sums.items()), key=lambda row: (-round(row[2], 2), row))


def bikes(rows):
    return [row for row in rows if (row.item_code or "").startswith("BIKE")]


def entries(ever):
    shown = {"show_opening_entries": 1, "add_values_in_transaction_currency": 1}
    return during("General Ledger", *ever, categorize_by="Categorize by Voucher", **shown)


def moves(ever, company=MAIN):
    return during("Stock Ledger", *ever, company, valuation_field_type="Currency")


def posted_to(figures, report_type):
    """A statement's ledger accounts, without its groups and totals."""
    names = frappe.get_all("Account", {"company": MAIN, "report_type": report_type, "is_group": 0}, pluck="name")
    return [(name, figures[name]) for name in names if figures.get(name)]


def sales(today, ever):
    last_year, _ = periods(today)
    sold = during("Item-wise Sales Register", *ever)
    now, before = during("Sales Register", add_days(last_year[1], 1), today), during("Sales Register", *last_year)
    billed = having(entries(ever), voucher_type="Sales Invoice", party_type="Customer")
    foreign = [row for row in billed if row.transaction_currency != "USD"]
    return {
        "long-13": by_item(sold, "customer")[:10],
        "long-14": [
            [total(bikes(during("Item-wise Sales Register", *month)), "stock_qty")]
            for month in months(date(today.year - 1, 1, 1))
        ],
        "long-15": [
            (name, total(now, "net_total", customer=name), total(before, "net_total", customer=name))
            for name in {row.customer for row in now + before}
        ],
        "long-16": columns(during("Sales Order Analysis", *ever), "sales_order", "item_code", "qty", "delivered_qty"),
        "long-17": columns(foreign, "voucher_no", "transaction_currency", "debit_in_transaction_currency", "debit"),
        "long-18": columns(having(sold, customer="Summit Cycles"), "invoice", "item_code", "amount"),
    }


def buying(today, ever):
    bought = during("Item-wise Purchase Register", *ever)
    in_order = sorted((row for row in bought if row.item_code and row.stock_qty > 0), key=lambda row: row.posting_date)
    since = add_months(today.replace(day=15), -18)
    banks = ledger("Bank Account - LC", since, today) + ledger("Bank Account - LE", since, today, EUROPE)
    return {
        "long-19": list(totals(bikes(bought), "posting_date", "stock_qty").items()),
        "long-20": by_item(bought, "supplier"),
        "long-21": columns(
            having(banks, voucher_subtype="Pay"), "voucher_no", "against", "credit", "presentation_currency"
        ),
        "long-22": columns({row.item_code: row for row in in_order}.values(), "item_code", "supplier", "posting_date"),
    }


def stock(today, ever):
    _, last_quarter = periods(today)
    stores = having(during("Stock Balance", *last_quarter), warehouse="Stores - LC")
    received = [row for row in moves(ever, EUROPE) if row.actual_qty > 0]
    bins = [row for row in report("Stock Projected Qty") if row.warehouse]
    return {
        "long-23": columns(stores, "item_code", "opening_qty", "in_qty", "out_qty", "bal_qty"),
        "long-24": [[stock_value(last)] for _, last in full_months(today, 12)],
        "long-25": columns(received, "posting_date", "item_code", "actual_qty"),
        "long-26": columns(bins, "item_code", "warehouse", "actual_qty", "reserved_qty", "ordered_qty"),
    }


def accounts(today, ever):
    (_, year_end), _ = periods(today)
    income = "Profit and Loss Statement"
    lifetime = Counter()
    for month in [*full_months(today, 24), (get_first_day(today), today)]:
        lifetime.update(dict(posted_to(statement(income, *month), "Profit and Loss")))
    harbor = having(entries(ever), party="Harbor Wheels")
    receipts = having(entries(ever), voucher_subtype="Receive", party_type="Customer")
    applied = [row for row in receipts if row.against_voucher and row.posting_date >= full_months(today, 5)[0][0]]
    # ERPNext 16 posts an advance against its own payment, and names the order only in the advance ledger.
    orders = dict(
        frappe.get_all("Advance Payment Ledger Entry", fields=["voucher_no", "against_voucher_no"], as_list=True)
    )
    applied = [
        row | {"against_voucher": orders[row.voucher_no]} if row.against_voucher == row.voucher_no else row
        for row in applied
    ]
    return {
        "long-27": posted_to(statement("Balance Sheet", year_end, year_end), "Balance Sheet"),
        "long-28": [(account, amount) for account, amount in lifetime.items() if round(amount, 2)],
        "long-29": [[statement(income, *month)["Marketing Expenses - LC"]] for month in full_months(today, 24)],
        "long-30": columns(harbor, "posting_date", "voucher_no", "debit", "credit"),
        "long-31": columns(during("Sales Register", *ever, EUROPE), "voucher_no", "net_total", "tax_total"),
        "long-32": [[balance("Accounts Receivable - LC", last)] for _, last in full_months(today, 9)],
        "long-33": columns(applied, "voucher_no", "against_voucher", "credit_in_account_currency"),
    }


def manufacturing(ever):
    orders = during("Work Order Summary", *ever, based_on="Planned Date", charts_based_on="Status")
    parts = report("BOM Explorer", bom="BOM-BIKE-CITY-001")
    return {
        "long-35": [
            (order.name, part.item_code, part.qty * order.qty, part.qty * order.produced_qty)
            for order in orders
            for part in parts
        ],
        "long-36": [
            (row.voucher_no, row.item_code, abs(row.actual_qty), abs(row.stock_value_difference))
            for row in having(moves(ever), voucher_type="Stock Entry")
        ],
    }
