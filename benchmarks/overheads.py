"""Time what the app adds to a question, on the sample company. It changes the site's settings, so give it a new one:

    python -m tests.harness up speed
    python -m tests.harness python speed benchmarks/overheads.py [ROUNDS]
    python -m tests.harness down speed

Each question is followed by an empty request and job, so that a busy machine slows both alike.
"""

import sys
from statistics import median

import frappe

from benchmarks.live import Live
from tests.harness.session import make_user
from tests.scripted_model import call

ROLES = ("Accounts User", "Sales User", "Stock User", "Purchase User")
TABLE = 'Here they are.\n\n```table\n{"result": "r1"}\n```'
CHART = 'Here it is.\n\n```chart\n{"result": "r1", "type": "bar"}\n```'


def questions(invoice, customer):
    """Each with the model's replies. A verified question has none."""
    largest = """SELECT name, customer, base_grand_total FROM `tabSales Invoice`
        WHERE docstatus = 1 AND company = 'Larkspur Cycles' ORDER BY 3 DESC"""
    bought = f"""SELECT item.item_code, COUNT(*) AS times FROM `tabSales Invoice` si JOIN `tabSales Invoice Item` item
        ON item.parent = si.name WHERE si.docstatus = 1 AND si.customer = {frappe.db.escape(customer)} GROUP BY 1"""
    leader = "{first.item} sold most."
    return {
        "How were sales split by territory last year?": [
            call("metric", metric="sales", by="territory", period="last year"),
            CHART,
        ],
        "Which product earned the most last year?": [
            call("metric", metric="sales", by="item", period="last year", answer=leader)
        ],
        "Break down the money customers owe by age": [call("metric", metric="receivables", by="ageing"), TABLE],
        "List our ten biggest invoices": [call("query", sql=f"{largest} LIMIT 10"), TABLE],
        f"What does {customer} usually buy?": [call("query", sql=bought), TABLE],
        f"Tell me about {invoice}": [call("get_document", doctype="Sales Invoice", name=invoice), "It is submitted."],
        f"Do we have a client called {customer[:6]}?": [call("find", text=customer[:6]), "Yes."],
        "Show me the top 5 customers last year as a chart": [],
        "What's our overdue AR?": [],
        "Which sales orders are late?": [],
        "What was our profit last year?": [],
        "What's our stock worth?": [],
        f"What does {customer} owe us?": [],
        f"Has {invoice} been paid?": [],
    }


def measure(live, client, asked, rounds):
    """The costs of turns with the model, of verified ones, and of empty jobs. A first round fills Frappe's caches."""
    modelled, verified, empty = [], [], []
    for round_ in range(rounds + 1):
        for question, replies in asked.items():
            cost = live.measure(lambda: live.ask(client, question, *replies))  # noqa: B023
            steps = client.call("events", turn=cost.value["turn"])["turn"]["steps"]
            assert steps and not any(step["error"] for step in steps), f"{question}: {steps}"
            assert cost.value["grade"] == ("checked" if replies else "verified"), f"{question}: {cost.value}"
            if round_:
                (modelled if replies else verified).append(cost)
                empty.append(live.measure(lambda: live.empty_job(client)))
    return modelled, verified, empty


def report(user, modelled, verified, empty):
    floor = median(cost.seconds for cost in empty)
    for name, target, costs, seconds in (
        ("An empty request and job", None, empty, lambda cost: cost.seconds),
        ("`send` to the first request at the model", 250, modelled, lambda cost: cost.to_model),
        ("A whole turn, less the database", 300, modelled, lambda cost: cost.seconds - cost.database),
        ("A verified question, `send` to answer", 400, verified, lambda cost: cost.seconds),
    ):
        times = [seconds(cost) * 1000 for cost in costs]
        verdict = f"{target}: {'met' if median(times) <= target else 'missed'}" if target else ""
        work = f"{median(cost.cpu for cost in costs) * 1000:.0f} | {median(cost.statements for cost in costs):.0f}"
        figures = f"{median(times):.0f} | {max(times):.0f} | {median(times) / floor / 1000:.2f}"
        print(f"| {user} | {name} | {figures} | {verdict} | {work} |", flush=True)


def main(rounds=2):
    invoice = frappe.get_last_doc("Sales Invoice", {"docstatus": 1, "is_return": 0, "currency": "USD"})
    limits = {"Company": invoice.company, "Territory": invoice.territory}
    users = {"unrestricted": make_user(*ROLES), "one company and territory": make_user(*ROLES, permissions=limits)}
    print("| User | Measure | Median, ms | Slowest, ms | Ratio to empty | Target, ms | CPU in all, ms | Statements |")
    print("|---|---|--:|--:|--:|---|--:|--:|")
    with Live() as live:
        for label, user in users.items():
            report(label, *measure(live, live.client(user), questions(invoice.name, invoice.customer), rounds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
