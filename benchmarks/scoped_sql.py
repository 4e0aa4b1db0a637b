"""Time scoped SQL against the same statement filtered by hand. It fills its site with invoices, so give it a new one:

    python -m tests.harness up speed
    python -m tests.harness python speed benchmarks/scoped_sql.py 100000 1000000
    python -m tests.harness down speed

The two sides take turns and medians are compared, so that a busy machine slows both alike.
"""

import sys
import time
from statistics import median

import frappe

from benchmarks.bulk import fill
from erp_ai.site.connection import Connection
from erp_ai.site.source import SiteSource
from erp_ai.sql import fence, pipeline
from tests.harness.session import as_user, make_user

TIME_LIMIT = 600
RATIO, SLACK = 1.25, 0.005
SECONDS_A_CASE, LEAST_RUNS, MOST_RUNS = 2, 3, 41

INVOICES = "`tabSales Invoice` si"
WITH_ITEMS = f"{INVOICES} JOIN `tabSales Invoice Item` item ON item.parent = si.name"
ONE = "si.name = 'INV-0035000'"  # every user below may see it
QUARTER = "si.docstatus = 1 AND si.posting_date BETWEEN '2026-01-01' AND '2026-03-31'"
TOP = "GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"

# {} is where a person would add the user's filter.
STATEMENTS = {
    "point look-up": f"SELECT si.customer, si.grand_total FROM {INVOICES} WHERE {ONE} {{}}",
    "one invoice's items": f"SELECT item.item_code, item.amount FROM {WITH_ITEMS} WHERE {ONE} {{}} ORDER BY item.idx",
    "top customers, quarter": f"SELECT si.customer, SUM(si.grand_total) FROM {INVOICES} WHERE {QUARTER} {{}} {TOP}",
    "sales by month": f"SELECT DATE_FORMAT(si.posting_date, '%Y-%m'), ROUND(SUM(si.grand_total) / COUNT(*), 2)"
    f" FROM {INVOICES} WHERE si.docstatus = 1 {{}} GROUP BY 1 ORDER BY 1",
    "top items, quarter": f"SELECT item.item_code, SUM(item.amount) FROM {WITH_ITEMS} WHERE {QUARTER} {{}} {TOP}",
    "top items, ever": f"SELECT item.item_code, SUM(item.amount) FROM {WITH_ITEMS} WHERE si.docstatus = 1 {{}} {TOP}",
}
CAN_FAIL = "AND POW(si.grand_total, 2) >= 0 {}"
FENCED = ("point look-up", "one invoice's items", "top customers, quarter", "top items, quarter")


def restricted(doctype, values, roles=("Accounts User",)):
    """A user with these User Permissions, and the filter that a person would write for them."""
    user = make_user(*roles)
    rows = [(frappe.generate_hash(), user, doctype, value, 1) for value in values]
    frappe.db.bulk_insert("User Permission", ["name", "user", "allow", "for_value", "apply_to_all_doctypes"], rows)
    frappe.db.commit()
    frappe.clear_cache(user=user)
    return user, f"AND si.{doctype.lower()} IN ({', '.join(map(frappe.db.escape, values))})" if values else ""


def medians(*sides):
    times, started = [[] for _ in sides], time.perf_counter()
    while len(times[0]) < LEAST_RUNS or (len(times[0]) < MOST_RUNS and time.perf_counter() - started < SECONDS_A_CASE):
        for side, taken in zip(sides, times, strict=True):
            before = time.perf_counter()
            side()
            taken.append(time.perf_counter() - before)
    return [median(taken) for taken in times]


def compare(source, connection, template, by_hand):
    sql, written = template.format(""), template.format(by_hand)
    rows = source.query(sql).rows
    assert rows and rows == [list(row) for row in connection.rows(written)], "the two sides must agree"

    def as_a_tool_call():
        source.refresh()
        source.query(sql)

    return medians(lambda: list(connection.rows(written)), as_a_tool_call, lambda: source.query(sql))


def main(sizes):
    users = {
        "unrestricted": restricted("Customer", []),
        "one territory": restricted("Territory", ["Territory 0"]),
        "2,000 customers": restricted("Customer", [f"Customer {number}" for number in range(2_000)]),
    }
    cases = [*STATEMENTS.items(), *((name, STATEMENTS[name].replace("{}", CAN_FAIL)) for name in FENCED)]
    connection = Connection(TIME_LIMIT)
    print("| Invoices | User | Statement | By hand, ms | Scoped, ms | Ratio | Target | With rights read afresh, ms |")
    print("|--:|---|---|--:|--:|--:|---|--:|")
    for size in sizes:
        fill(size)
        for label, (user, by_hand) in users.items():
            with as_user(user):
                source = SiteSource(TIME_LIMIT)
                for name, template in cases:
                    fenced = fence.needed(pipeline.prepare(template.format(""), source))
                    hand, afresh, scoped = compare(source, connection, template, by_hand)
                    verdict = "fenced" if fenced else "met" if scoped <= hand * RATIO + SLACK else "missed"
                    times = f"{hand * 1000:.1f} | {scoped * 1000:.1f} | {scoped / hand:.2f}"
                    print(f"| {size:,} | {label} | {name} | {times} | {verdict} | {afresh * 1000:.1f} |", flush=True)
                source.close()


if __name__ == "__main__":
    main(sorted(map(int, sys.argv[1:])) or [100_000])
