"""Time every tool, endpoint and command on small and large inputs. It fills its site, so give it a new one:

    python -m tests.harness up speed
    python -m tests.harness python speed benchmarks/scale.py 0 1000000 [--only PATTERN]
    python -m tests.harness down speed

A size is a number of invoices to add to the sample company, and a site keeps those that it has. From 100,000 on, a
result has 100,000 rows, a conversation 200 turns, and the other database 1,000 tables. Below that they shrink with it,
to 100 rows, 2 turns and 10 tables. Each case runs once, and a tool's time is that of a whole turn.
"""

import argparse
import tempfile
from pathlib import Path

import frappe
from frappe.permissions import update_permission_property
from frappe.utils import get_first_day, get_last_day

from benchmarks import wide
from benchmarks.bulk import fill, vary
from benchmarks.live import LONGEST_TURN, Live
from benchmarks.overheads import CHART, ROLES, TABLE
from benchmarks.scoped_sql import restricted
from benchmarks.timing import HEADING, Run
from erp_ai.results import MAX_ROWS
from erp_ai.site.access import ADMIN_ROLE
from erp_ai.site.doctypes import MESSAGE, SUBSCRIPTION, TURN
from erp_ai.site.saved import scheduler
from tests.harness.service import wait_until
from tests.harness.session import make_user
from tests.scripted_model import call

LISTING = "SELECT name, customer, posting_date, base_grand_total FROM `tabSales Invoice` WHERE docstatus = 1 LIMIT {}"
APPROVAL = '{"well_formed": true, "answers_question": true, "nothing_needless": true, "rows_make_sense": true}'
TRIAL = call("get_stock", item="A-100")  # the reply to the request that tests a connection


class Subject:
    """What the cases ask about: one invoice, with its customer and its dates."""

    def __init__(self, size):
        wanted = {"name": "INV-0000700"} if size else {"docstatus": 1, "is_return": 0, "currency": "USD"}
        doc = frappe.get_last_doc("Sales Invoice", wanted, order_by="posting_date desc")
        self.invoice, self.customer, self.title, self.territory = (
            doc.name,
            doc.customer,
            doc.customer_name,
            doc.territory,
        )
        day = doc.posting_date
        self.year, self.month = f"{day.year}-01-01 to {day.year}-12-31", f"{get_first_day(day)} to {get_last_day(day)}"
        self.rows = min(max(size, 100), MAX_ROWS)
        self.turns, self.tables = max(self.rows // 500, 2), max(self.rows // 100, 10)
        own = f"docstatus = 1 AND customer = {frappe.db.escape(self.customer)}"
        self.count = f"SELECT COUNT(*) AS invoices FROM `tabSales Invoice` WHERE {own}"


def for_every_user(of):
    """The replies of the model, short of its last."""
    return {
        "find, a misspelt name": [call("find", text=of.title[:3] + of.title[4:])],
        "get_document, with links": [call("get_document", doctype="Sales Invoice", name=of.invoice, include=["links"])],
        "metric, top customers": [call("metric", metric="sales", by="customer", top=5, period=of.year)],
        "metric, one customer's receivables": [call("metric", metric="receivables", filters={"customer": of.title})],
        "metric, receivables by customer": [call("metric", metric="receivables", by="customer")],
        "metric, a year's profit": [call("metric", metric="profit", period=of.year)],
    }


def for_one_user(of):
    extras = ["links", "history"]
    return {
        "calculate_expression": [call("calculate_expression", expression="2 ** 10")],
        "describe_doctype": [call("describe_doctype", doctype="Sales Invoice", everything=True)],
        "find, a word in many names": [call("find", text=of.title.split()[-2], doctype="Customer")],
        "get_document, a customer": [call("get_document", doctype="Customer", name=of.customer, include=extras)],
        "metric, sales by month": [call("metric", metric="sales", grain="month", period=of.year)],
        "metric, a month's items": [call("metric", metric="sales", by="item", period=of.month)],
        "metric, a month's gross margin": [call("metric", metric="gross_margin", by="item", period=of.month)],
        "metric, cash": [call("metric", metric="cash", by="account")],
        "metric, stock value": [call("metric", metric="stock_value", by="warehouse")],
        "metric, stock quantity": [call("metric", metric="stock_quantity", by="item")],
        "run_report, a month's Sales Register": [call("run_report", report="Sales Register", period=of.month)],
        "analyse": [
            call("analyse", question=f"Count the invoices of {of.title}"),
            '{"clear": true}',
            f"```sql\n{of.count}\n```",
            APPROVAL,
        ],
    }


def tools(run, me, limited, subject):
    for client, who in ((me, ""), (limited, " (one territory)")):
        run.turn(f"A question that names a customer{who}", client, "Done.", question=f"How is {subject.title} doing?")
        run.turn(f"A verified question{who}", client, question=f"Has {subject.invoice} been paid?")
        for name, replies in for_every_user(subject).items():
            run.turn(name + who, client, *replies, "Done.")
    for name, replies in for_one_user(subject).items():
        run.turn(name, me, *replies, "Done.")
    run.turn("ask_user", me, call("ask_user", question="Which year?"), ends="question")


def long_conversation(run, me, subject):
    first = run.live.ask(me, "List some invoices", call("query", sql=LISTING.format(200)), TABLE)
    repeat(first["turn"], subject.turns - 1)
    within = {"conversation": first["conversation"]}
    last = run.turn("A turn of a long conversation", me, "Done.", needed=True, **within)
    run.request(me, "start", page={"kind": "form", "doctype": "Customer", "name": subject.customer})
    run.request(me, "conversation", **within)
    run.request(me, "conversations", search="nowhere")
    run.request(me, "events", turn=last["turn"])
    run.request(me, "cancel", turn=last["turn"])
    run.request(me, "feedback", turn=last["turn"], rating="up")
    saved_question(run, me, first["turn"])
    run.request(me, "rename", title="Long", **within)
    run.request(me, "delete", **within)


def repeat(turn, times):
    """Copy a conversation's one turn: asking 200 times would take a minute."""
    name, numbers = f"CONCAT('{turn}-', seq)", f"seq_1_to_{times}"
    frappe.db.commit()
    frappe.db.sql(f"""INSERT INTO `tab{TURN}` (name, creation, user, conversation, position, state, question, content)
        SELECT {name}, creation, user, conversation, seq, state, question, REPLACE(content, name, {name})
        FROM `tab{TURN}`, {numbers} WHERE name = '{turn}'""")
    frappe.db.sql(f"""INSERT INTO `tab{MESSAGE}` (name, conversation, turn, position, content)
        SELECT CONCAT(name, '-', seq), conversation, {name}, position, REPLACE(content, '"call_', CONCAT('"', seq, '_'))
        FROM `tab{MESSAGE}`, {numbers} WHERE turn = '{turn}'""")
    frappe.db.commit()


def saved_question(run, me, turn):
    def scheduled():
        frappe.db.set_value(SUBSCRIPTION, {"saved": saved}, "next_run", "2000-01-01")
        frappe.db.commit()
        notified(me, scheduler.tick)

    run.request(me, "preview_saved", turn=turn)
    saved = run.request(me, "save", turn=turn, title=turn, needed=True).json()["message"]["id"]
    run.request(me, "saved")
    run.request(me, "change_saved", saved=saved, shared=True)
    run.turn("A saved question", me, question="", saved=saved)
    run.request(me, "subscribe", saved=saved, schedule={"frequency": "daily", "email": False}, needed=True)
    run.time("A scheduled run, to its notice", scheduled)
    run.request(me, "delete_saved", saved=saved, needed=True)


def notified(client, action):
    def count():
        frappe.db.commit()
        return frappe.db.count("Notification Log", {"for_user": client.user})

    before = count()
    action()
    wait_until(lambda: count() > before, "a notice", LONGEST_TURN)


def large_result(run, me, subject):
    listing, total = LISTING.format(subject.rows), "SELECT customer, COUNT(*) AS invoices FROM r1 GROUP BY 1"
    asked = run.turn("query, a large result as a table", me, call("query", sql=listing), TABLE, needed=True)
    within = {"conversation": asked["conversation"]}
    run.turn("A large result as a chart", me, CHART, **within)
    run.turn("query, on that result", me, call("query", sql=total), "Done.", **within)
    run.request(me, "result_page", result="r1", start=500, **within)
    run.request(me, "result_page", ", sorted", result="r1", sort="customer", **within)
    run.request(me, "export", ", CSV", result="r1", **within)
    run.request(me, "export", ", Excel", result="r1", format="xlsx", **within)
    run.request(me, "query", sql=listing)
    run.request(me, "run_tool", name="query", arguments={"sql": listing})


def administration(run, admin, subject, folder):
    model, questions = run.live.model, folder / "site.csv"
    run.request(admin, "setup", replies=[TRIAL], base_url=model.url, model=model.name)
    run.request(admin, "test_connection", replies=[TRIAL])
    run.time("`draft_schema_notes`, to its notice", lambda: notified(admin, lambda: admin.call("draft_schema_notes")))
    run.bench("doctor", replies=[TRIAL], statuses=(0, 1))  # it finds that no scheduler runs
    questions.write_text(f'id,question,sql\none,Count the invoices of {subject.title},"{subject.count}"\n')
    run.bench("eval", questions, replies=[call("query", sql=subject.count), TABLE])


def commands(run, subject, folder):
    database, questions = ("--db", folder / "wide.db"), folder / "questions.csv"
    wide.build(database[1], subject.tables)
    question, sql = "What is the amount in depot 7?", "SELECT SUM(amount) AS amount FROM depot_7"
    questions.write_text(f"id,question,sql\none,{question},{sql}\n")
    run.command("sql", *database, sql)
    run.command("ask", *database, question, replies=[call("query", sql=sql), TABLE])
    run.command("eval", *database, questions, replies=[call("query", sql=sql), TABLE])
    run.command("describe", *database)
    run.command("serve", *database, serves=True)
    run.command("demo", serves=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sizes", type=int, nargs="*", default=[0, 100_000])
    parser.add_argument("--only", default="", help="just the cases whose name matches this regular expression")
    options = parser.parse_args()
    update_permission_property("Sales Invoice", "Accounts Manager", 0, "export", 1)
    frappe.clear_cache(doctype="Sales Invoice")
    print(HEADING)
    for size in sorted(options.sizes):
        fill(size)
        vary(size)
        subject = Subject(size)
        limited_user = restricted("Territory", [subject.territory])[0]
        users = make_user("Accounts Manager", *ROLES), limited_user, make_user(ADMIN_ROLE, *ROLES)
        with Live() as live, tempfile.TemporaryDirectory() as folder:
            run, (me, limited, admin) = Run(live, f"{size:,}", options.only), map(live.client, users)
            for client in (me, limited):  # fills Frappe's caches, and the web server's imports
                live.ask(client, f"Has {subject.invoice} been paid?")
                client.call("run_tool", name="query", arguments={"sql": subject.count})
            tools(run, me, limited, subject)
            long_conversation(run, me, subject)
            large_result(run, me, subject)
            administration(run, admin, subject, Path(folder))
            commands(run, subject, Path(folder))


if __name__ == "__main__":
    main()
