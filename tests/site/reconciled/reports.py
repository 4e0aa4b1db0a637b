"""Running ERPNext's reports, and summing their rows."""

from collections import Counter
from datetime import date
from functools import cache

import frappe
from frappe.desk.query_report import run
from frappe.utils import add_days, add_months, get_quarter_start, getdate

MAIN, EUROPE = "Larkspur Cycles", "Larkspur Europe"


@cache
def report(name, **filters):
    rows = run(name, filters, ignore_prepared_report=True)["result"]
    return [frappe._dict(row) for row in rows if row and isinstance(row, dict)]


def ageing(name, company=MAIN, day=None):
    day = str(day or getdate())
    return report(name, company=company, report_date=day, ageing_based_on="Due Date", range="30, 60, 90, 120")


def during(name, first, last, company=MAIN, **filters):
    return report(name, company=company, from_date=str(first), to_date=str(last), **filters)


def having(rows, **values):
    return [row for row in rows if values.items() <= row.items()]


def total(rows, field, **values):
    return sum(row[field] for row in having(rows, **values))


def totals(rows, by, field, **values):
    sums = Counter()
    for row in having(rows, **values):
        sums[row[by]] += row[field]
    return +sums


def columns(rows, *fields):
    return [[row[field] for field in fields] for row in rows]


def by_party(name, **where):
    return totals(ageing(name, **where), "party", "outstanding")


def statement(name, first, last, company=MAIN):
    """Each account's figure, and those of the statement's own total lines."""
    dates = {"filter_based_on": "Date Range", "period_start_date": str(first), "period_end_date": str(last)}
    rows = report(name, company=company, periodicity="Yearly", accumulated_values=int(name == "Balance Sheet"), **dates)
    return {row.account.strip("'"): row.get(f"{last:%b_%Y}".lower()) for row in rows}


def balance(account, day, company=MAIN):
    return statement("Balance Sheet", day, day, company)[account]


def stock_value(day):
    return total(during("Stock Balance", day, day), "bal_val")


def periods(today):
    """The last whole fiscal year and quarter."""
    year, quarter = date(today.year - (today.month < 4), 4, 1), get_quarter_start(today)
    return (add_months(year, -12), add_days(year, -1)), (add_months(quarter, -3), add_days(quarter, -1))


def months(first):
    return [(add_months(first, n), add_days(add_months(first, n + 1), -1)) for n in range(12)]


def ledger(account, first, last, company=MAIN):
    filters = {"categorize_by": "Categorize by Voucher (Consolidated)"}
    rows = having(during("General Ledger", first, last, company, **filters), account=account)
    return [row for row in rows if row.voucher_type != "Period Closing Voucher"]


def net_debit(rows):
    return total(rows, "debit") - total(rows, "credit")
