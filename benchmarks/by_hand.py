"""Time the slow cases of `scale.py` beside the least that gives the same figures, on the same site:

    python -m tests.harness python speed benchmarks/by_hand.py 1000000 [--only PATTERN] [--runs N]

Each metric is timed for the large company and for the small one, and some for a user who is limited to one territory.
The two sides take turns, and the quickest run of each is kept. Work is the processor time of this process and of
MariaDB, which a busy machine changes less than it does the clock.
"""

import argparse
import io
import re
import time
from contextlib import closing

import frappe
import psutil
from frappe.desk.query_report import generate_report_result, get_report_doc
from xlsxwriter import Workbook

from benchmarks.bulk import companies, fill, vary
from benchmarks.overheads import ROLES
from benchmarks.scale import LISTING, Subject
from benchmarks.scoped_sql import TIME_LIMIT, restricted
from erp_ai.knowledge.metrics.definitions import metrics
from erp_ai.knowledge.metrics.run import Ask, run
from erp_ai.render.export import export
from erp_ai.site.connection import Connection
from erp_ai.site.source import SiteSource
from tests.harness.session import as_user, current_site, make_user

# {mine} and {my_entries} are where a person would add the filter of a user with one territory.
INVOICES = "si.docstatus = 1 AND si.company = {company} AND si.is_opening = 'No' {mine}"
DOCUMENTS = "doc.docstatus = 1 AND doc.company = {company}"
LEDGER = """`tabGL Entry` gl JOIN tabAccount account ON account.name = gl.account
    WHERE gl.is_cancelled = 0 AND gl.company = {company}"""
MY_ENTRIES = """AND (voucher_type <> 'Sales Invoice'
    OR voucher_no IN (SELECT name FROM `tabSales Invoice` si WHERE TRUE {}))"""
MOVES = "`tabStock Ledger Entry` WHERE is_cancelled = 0 AND company = {company} AND posting_date <= CURDATE()"
MARGIN = f"""SELECT line.item_code, SUM(line.base_net_amount + entry.stock_value_difference) FROM (
    SELECT name FROM `tabSales Invoice` si WHERE {INVOICES} AND posting_date {{month}}
) doc JOIN `tabSales Invoice Item` line ON line.parent = doc.name
JOIN `tabStock Ledger Entry` entry ON entry.voucher_detail_no = line.name AND entry.is_cancelled = 0 GROUP BY 1"""
LATE_MONTH = "2026-06-01 to 2026-06-30"  # the subject's month is the first, so it has no history behind it

# A request for a metric, and a statement whose second column adds up to the metric's main measure.
METRICS = {
    "top customers": (
        {"metric": "sales", "by": ["customer"], "top": 5, "period": "year"},
        f"""SELECT customer, SUM(base_net_total), MAX(customer_name) FROM `tabSales Invoice` si
        WHERE {INVOICES} AND posting_date {{year}} GROUP BY 1 ORDER BY 2 DESC LIMIT 5""",
    ),
    "sales by month": (
        {"metric": "sales", "grain": "month", "period": "year"},
        f"""SELECT MONTH(posting_date), SUM(base_net_total) FROM `tabSales Invoice` si
        WHERE {INVOICES} AND posting_date {{year}} GROUP BY 1""",
    ),
    "sales by day": (
        {"metric": "sales", "grain": "day", "period": "year"},
        f"""SELECT posting_date, SUM(base_net_total) FROM `tabSales Invoice` si
        WHERE {INVOICES} AND posting_date {{year}} GROUP BY 1""",
    ),
    "receivables by customer": (
        {"metric": "receivables", "by": ["customer"]},
        """SELECT party, SUM(owed), SUM(IF(owed > 0 AND due < CURDATE(), owed, 0)) FROM (
            SELECT party, SUM(amount) AS owed, MIN(due_date) AS due FROM `tabPayment Ledger Entry`
            WHERE delinked = 0 AND company = {company} AND party_type = 'Customer' AND posting_date <= CURDATE()
            GROUP BY against_voucher_no, against_voucher_type, party HAVING owed <> 0
        ) vouchers GROUP BY 1""",
    ),
    "a year's profit": (
        {"metric": "profit", "period": "year"},
        f"""SELECT root_type, SUM(credit - debit) FROM {LEDGER} AND root_type IN ('Income', 'Expense')
        AND voucher_type <> 'Period Closing Voucher' AND posting_date {{year}} {{my_entries}} GROUP BY 1""",
    ),
    "a month's profit": (
        {"metric": "profit", "period": "month"},
        f"""SELECT root_type, SUM(credit - debit) FROM {LEDGER} AND root_type IN ('Income', 'Expense')
        AND voucher_type <> 'Period Closing Voucher' AND posting_date {{month}} {{my_entries}} GROUP BY 1""",
    ),
    "cash": (
        {"metric": "cash", "by": ["account"]},
        f"""SELECT gl.account, SUM(debit - credit) FROM {LEDGER} AND account_type IN ('Bank', 'Cash')
        AND posting_date <= CURDATE() {{my_entries}} GROUP BY 1""",
    ),
    "stock value": (
        {"metric": "stock_value", "by": ["warehouse"]},
        f"SELECT warehouse, SUM(stock_value_difference) FROM {MOVES} GROUP BY 1",
    ),
    "stock quantity": (
        {"metric": "stock_quantity", "by": ["item"]},
        f"""SELECT item_code, (
            SELECT qty_after_transaction FROM {MOVES} AND item_code = held.item_code AND warehouse = held.warehouse
            ORDER BY posting_datetime DESC, creation DESC LIMIT 1
        ), worth FROM (
            SELECT item_code, warehouse, SUM(stock_value_difference) AS worth FROM {MOVES} GROUP BY 1, 2
        ) held""",
    ),
    "a month's gross margin": (
        {"metric": "gross_margin", "by": ["item"], "period": "month"},
        MARGIN,
    ),
    "a late month's gross margin": (
        {"metric": "gross_margin", "by": ["item"], "period": "late_month"},
        MARGIN.replace("{month}", "{late_month}"),
    ),
    "purchases by supplier": (
        {"metric": "purchases", "by": ["supplier"], "period": "year"},
        f"""SELECT supplier, SUM(base_net_total), MAX(supplier_name) FROM `tabPurchase Invoice` doc
        WHERE {DOCUMENTS} AND is_opening = 'No' AND posting_date {{year}} GROUP BY 1""",
    ),
    "purchases by item": (
        {"metric": "purchases", "by": ["item"], "period": "year"},
        f"""SELECT item_code, SUM(base_net_amount), SUM(stock_qty), MAX(item_name) FROM `tabPurchase Invoice` doc
        JOIN `tabPurchase Invoice Item` line ON line.parent = doc.name
        WHERE {DOCUMENTS} AND is_opening = 'No' AND posting_date {{year}} GROUP BY 1""",
    ),
    "sales orders by month": (
        {"metric": "sales_orders", "grain": "month", "period": "year"},
        """SELECT MONTH(transaction_date), SUM(base_net_total) FROM `tabSales Order` si
        WHERE docstatus = 1 AND company = {company} {mine} AND transaction_date {year} GROUP BY 1""",
    ),
    "open sales orders by customer": (
        {"metric": "open_sales_orders", "by": ["customer"]},
        """SELECT customer, SUM((qty - delivered_qty) * base_rate), MAX(customer_name) FROM `tabSales Order` si
        JOIN `tabSales Order Item` line ON line.parent = si.name WHERE si.docstatus = 1 AND company = {company} {mine}
        AND status IN ('To Deliver', 'To Deliver and Bill') AND qty > delivered_qty GROUP BY 1""",
    ),
    "late purchase orders by supplier": (
        {"metric": "late_purchase_orders", "by": ["supplier"]},
        f"""SELECT supplier, SUM((qty - received_qty) * base_rate), MAX(supplier_name) FROM `tabPurchase Order` doc
        JOIN `tabPurchase Order Item` line ON line.parent = doc.name WHERE {DOCUMENTS} AND qty > received_qty
        AND status IN ('To Receive', 'To Receive and Bill') AND line.schedule_date < CURDATE() GROUP BY 1""",
    ),
    "production by item": (
        {"metric": "production", "by": ["item"], "period": "year"},
        f"""SELECT item_code, SUM(transfer_qty), SUM(amount), MAX(item_name) FROM `tabStock Entry` doc
        JOIN `tabStock Entry Detail` line ON line.parent = doc.name WHERE {DOCUMENTS}
        AND purpose = 'Manufacture' AND is_finished_item = 1 AND posting_date {{year}} GROUP BY 1""",
    ),
}


def metric_cases(source, connection, subject, company, mine=""):
    """Each case's name, with our way and the plain one. Each returns a figure that the other must agree with."""
    periods = {"year": subject.year, "month": subject.month, "late_month": LATE_MONTH}
    blanks = {name: "BETWEEN '{}' AND '{}'".format(*text.split(" to ")) for name, text in periods.items()}
    blanks |= {"company": frappe.db.escape(company), "mine": mine, "my_entries": mine and MY_ENTRIES.format(mine)}

    def metric(metric, period="", **options):
        ask = Ask(metrics()[metric], periods.get(period, ""), filters={"company": [company]}, **options)
        result, _ = run(source, ask)
        return sum(row[result.columns.index(ask.metric.main)] for row in result.rows)

    for name, (request, template) in METRICS.items():
        sql = template.format(**blanks)
        if mine in sql:
            yield (
                name,
                lambda request=request: metric(**request),
                lambda sql=sql: sum(row[1] for row in connection.rows(sql)),
            )


def other_cases(source, connection, subject, company):
    def register():
        report = get_report_doc("Sales Register").update({"prepared_report": 1, "add_total_row": 0})
        filters = dict(zip(("from_date", "to_date"), subject.month.split(" to "), strict=True), company=company)
        return len(generate_report_result(report, filters)["result"])

    yield "a month's Sales Register", lambda: len(source.run_report("Sales Register", {}, subject.month).rows), register

    listing = LISTING.format(subject.rows)
    yield "a large result", lambda: len(source.query(listing).rows), lambda: len(list(connection.rows(listing)))

    def workbook():
        with Workbook(io.BytesIO(), {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for position, row in enumerate(result.rows):
                sheet.write_row(position, 0, row)
        return True

    result = source.query(listing)
    yield "that result in Excel", lambda: bool(export(result, "xlsx")), workbook


def measure(action, server):
    """Seconds of work, of which MariaDB's, and by the clock; and the figure."""

    def clocks():
        database = sum(server.cpu_times()[:2])
        return time.process_time() + database, database, time.perf_counter()

    before, figure = clocks(), action()
    return [after - earlier for after, earlier in zip(clocks(), before, strict=True)], figure


def every_case(subject):
    """Each runs as the user who is current when it is yielded."""
    (large, small), connection = (company.name for company in companies()), Connection(TIME_LIMIT)
    limited, mine = restricted("Territory", [subject.territory], ROLES)
    with as_user(make_user(*ROLES)), closing(SiteSource(TIME_LIMIT)) as source:
        yield from metric_cases(source, connection, subject, large)
        yield from other_cases(source, connection, subject, large)
        for name, *sides in metric_cases(source, connection, subject, small):
            yield f"{name} (small company)", *sides
    with as_user(limited), closing(SiteSource(TIME_LIMIT)) as source:
        for name, *sides in metric_cases(source, connection, subject, large, mine):
            yield f"{name} (one territory)", *sides


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("size", type=int)
    parser.add_argument("--only", default="", help="just the cases whose name matches this regular expression")
    parser.add_argument("--runs", type=int, default=2)
    options = parser.parse_args()
    fill(options.size)
    vary(options.size)
    subject, server = Subject(options.size), psutil.Process(current_site().mariadb.pid)
    print("| Case | Work, s | In MariaDB | Clock | By hand: work, s | In MariaDB | Clock | Ratio of work |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, *sides in every_case(subject):
        if re.search(options.only, name):
            runs = [[measure(side, server) for side in sides] for _ in range(options.runs)]
            (ours, figure), (plain, expected) = map(min, zip(*runs, strict=True))
            # The sample's own invoices take their cost from their deliveries, which the plain statement leaves out.
            assert abs(figure - expected) * 1000 <= abs(expected), f"{name}: {figure} against {expected}"
            times = " | ".join(f"{seconds:.2f}" for seconds in (*ours, *plain))
            print(f"| {name} | {times} | {ours[0] / plain[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
