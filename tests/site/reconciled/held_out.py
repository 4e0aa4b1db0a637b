"""The answers of `held-out`. Do not read this while tuning: it gives away what is asked."""

import frappe
from frappe.utils import add_days, add_months, get_first_day, getdate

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
    net_debit,
    periods,
    report,
    statement,
    stock_value,
    total,
    totals,
)


def answers():
    today = getdate()
    last_year, last_quarter = periods(today)
    ever, month_end = (add_months(today, -25), today), add_days(get_first_day(today), -1)
    sold, sold_last_quarter = (during("Item-wise Sales Register", *days) for days in (ever, last_quarter))
    register = during("Sales Register", *last_year)
    customers = totals(register, "customer", "net_total")
    foreign = frappe.get_all("Sales Invoice", {"currency": ("!=", "USD")}, pluck="name")
    orders = during("Sales Order Analysis", add_days(today, -60), today)
    part_shipped = next(row.sales_order for row in orders if 0 < row.delivered_qty < row.qty)
    bought = during("Item-wise Purchase Register", *last_year)
    bills = during("Purchase Register", add_months(today, -18), today)
    stock = [row for company in (MAIN, EUROPE) for row in during("Stock Balance", today, today, company)]
    projected = report("Stock Projected Qty")
    owing = [
        row for row in ageing("Accounts Receivable") if row.voucher_type == "Sales Invoice" and row.outstanding > 0
    ]
    late_in_europe = [row for row in ageing("Accounts Receivable", EUROPE) if row.due_date < today]
    in_euros = report("Accounts Receivable", company=MAIN, report_date=str(today), in_party_currency=1)
    fiscal_year = f"{last_year[0].year}-{last_year[1].year}"
    centers = during("Profitability Analysis", *last_year, based_on="Cost Center", fiscal_year=fiscal_year)
    team = during("Sales Person-wise Transaction Summary", *last_year, doc_type="Sales Invoice", show_return_entries=1)
    margins = during("Gross Profit", *last_year, group_by="Item Code", include_returned_invoices=1)
    income = "Profit and Loss Statement"
    return {
        "accounts-22": balance("Cash - LC", today),
        "accounts-23": sum(row.outstanding for row in owing if 0 <= (row.due_date - today).days <= 14),
        "accounts-24": statement(income, *last_quarter)["Cost of Goods Sold - LC"],
        "accounts-26": net_debit(ledger("Exchange Gain/Loss - LC", *ever)),
        "accounts-27": [(row.account, row.expense) for row in having(centers, indent=1) if row.expense],
        "accounts-28": balance("Sales Tax - LE", today, EUROPE),
        "accounts-29": balance("Current Assets - LC", today) - balance("Current Liabilities - LC", today),
        "accounts-30": columns([min(owing, key=lambda row: row.posting_date)], "voucher_no", "party"),
        "accounts-32": total(in_euros, "outstanding", party="Müller Radsport GmbH"),
        "buying-13": total(bills, "net_total", supplier_group="Raw Material"),
        "buying-17": total(bought, "stock_qty", item_group="Helmets"),
        "buying-18": total(ledger("Creditors - LC", *last_year), "debit", voucher_type="Payment Entry"),
        "follow-up-10a": total(team, "contribution_amt", sales_person="Ben Okafor"),
        "follow-up-10b": total(team, "contribution_amt", sales_person="Chloé Martin"),
        "follow-up-10c": list(totals(team, "customer", "contribution_amt", sales_person="Chloé Martin").items()),
        "follow-up-13a": balance("Bank Account - LC", month_end),
        "follow-up-13b": balance("Bank Account - LC", add_days(get_first_day(month_end), -1)),
        "language-11": by_party("Accounts Payable")["Société Roue Libre"],
        "language-12": total(sold, "amount", territory="Canada"),
        "language-13": total(sold, "stock_qty", item_code="CABLE"),
        "language-14": statement(income, *last_year, EUROPE)["Total Expense (Debit)"],
        "restricted-13": totals(owing, "party", "outstanding", territory="West").most_common(1),
        "restricted-14": totals(sold, "item_code", "amount", territory="West").most_common(1),
        "restricted-16": list(totals(late_in_europe, "party", "outstanding").items()),
        "restricted-17": net_debit(ledger("Office Rent - LE", *ever, EUROPE)),
        "restricted-18": total(projected, "reserved_qty", item_code="BIKE-MTB", warehouse="Stores - LE"),
        "sales-23": sum(row.net_total for row in register if row.voucher_no in foreign),
        "sales-24": total(orders, "amount"),
        "sales-26": [row for row in totals(sold_last_quarter, "item_code", "stock_qty").items() if "BIKE" in row[0]],
        "sales-27": max(total(during("Sales Register", *month), "net_total") for month in months(last_year[0])),
        "sales-28": list(totals(sold, "customer", "stock_qty", item_code="SERVICE").items()),
        "sales-30": columns(having(orders, sales_order=part_shipped), "item_code", "pending_qty"),
        "sales-31": total(margins, "gross_profit", item_code="BIKE-MTB"),
        "sales-32": 100 * sum(amount for _, amount in customers.most_common(3)) / customers.total(),
        "stock-16": list(totals(stock, "warehouse", "bal_qty", item_code="BIKE-ROAD").items()),
        "stock-17": list(totals(stock, "item_group", "bal_val", company=MAIN).items()),
        "stock-18": total(during("Stock Balance", *last_quarter), "out_qty", item_code="BIKE-MTB"),
        "stock-20": total(projected, "projected_qty", item_code="TUBE", warehouse="Stores - LC"),
        "stock-21": stock_value(today) - stock_value(add_months(today, -12)),
    }
