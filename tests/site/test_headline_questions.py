"""The three questions that the app is for, in the desk, against ERPNext's own figures."""

import re
from collections import Counter
from decimal import Decimal

import frappe
import pytest
from frappe.utils import get_quarter_ending, get_quarter_start, getdate
from playwright.sync_api import expect

from tests.chat_page import Pause, amount
from tests.harness.session import make_user
from tests.scripted_model import call
from tests.site.sidebar import open_sidebar, wait_for_form

pytestmark = pytest.mark.erpnext

COMPANY = "Larkspur Cycles"


def run_report(name, **filters):
    rows = frappe.call("frappe.desk.query_report.run", name, {"company": COMPANY, **filters})["result"]
    return [frappe._dict(row) for row in rows if isinstance(row, dict)]


def by_customer(pairs, territory):
    totals = Counter()
    for customer, value in pairs:
        if territory in (None, frappe.db.get_value("Customer", customer, "territory")):
            totals[customer] += round(Decimal(value), 2)
    return totals


def sales_this_quarter(territory):
    quarter = {"from_date": get_quarter_start(getdate()), "to_date": get_quarter_ending(getdate())}
    return by_customer(((row.customer, row.net_total) for row in run_report("Sales Register", **quarter)), territory)


def overdue(territory):
    rows = run_report("Accounts Receivable", report_date=getdate(), ageing_based_on="Due Date")
    late = by_customer(((row.party, row.outstanding) for row in rows if row.age > 0 and row.outstanding > 0), territory)
    return late & by_customer(((row.party, row.outstanding) for row in rows), territory)  # the lesser, by customer


def unpaid_invoice(territory):
    return frappe.get_last_doc("Sales Invoice", {"company": COMPANY, "territory": territory, "status": "Overdue"})


def shown(chat):
    return [(row[0], amount(row[1])) for row in chat.rows()]


@pytest.fixture(params=[True, False], ids=["realtime", "socket down"])
def realtime(request, socketio):
    if not request.param:
        socketio.stop()
    return request.param


@pytest.mark.parametrize("territory", [None, "West"], ids=["unrestricted", "one territory"])
def test_the_headline_questions_get_sourced_answers_within_the_users_rights(desk, worker, model, realtime, territory):
    page = desk(make_user("Accounts User", permissions=territory and {"Territory": territory}), "sales-invoice")
    chat = open_sidebar(page)
    page.wait_for_function("wanted => frappe.realtime.socket.connected === wanted", arg=realtime)
    page.evaluate("window.pushed = 0; frappe.realtime.on('erp_ai', () => window.pushed++)")

    answer = chat.ask("Show me the top 5 customers this quarter as a chart")
    top = sales_this_quarter(territory).most_common(5)
    assert shown(chat) == top and len(top) == (3 if territory else 5)
    expect(answer.locator("rect.bar")).to_have_count(len(top))
    expect(answer.locator(".erp-ai-axis span")).to_have_text([customer for customer, _ in top])
    expect(chat.grade).to_have_text("Verified")
    answer.get_by_role("link", name=top[0][0], exact=True).click()
    wait_for_form(page, "Customer", top[0][0])

    answer = chat.ask("What's our overdue AR?")
    owed = overdue(territory)
    assert dict(shown(chat)) == owed != {}
    assert amount(answer.locator("strong").first.inner_text()) == owed.total()

    def reply_from_the_document(request):
        status, due = (
            re.search(rf"^{field}: (.*)", request.last, re.M)[1] for field in ("status", "outstanding_amount")
        )
        return pause.between(f"No, {invoice.name} is ", f"{status}, with **{due}** still to pay.")

    invoice, pause = unpaid_invoice("West"), Pause()
    model.script(call("get_document", doctype="Sales Invoice", name=invoice.name), reply_from_the_document)
    chat.send(f"Find {invoice.name} and tell me if it's been paid")
    expect(chat.draft).to_have_text(f"No, {invoice.name} is")
    pause.resume()
    answer = chat.finished()
    expect(chat.grade).to_have_text("Checked")
    expect(answer).to_contain_text("is Overdue")
    assert amount(answer.locator("strong").inner_text()) == Decimal(str(invoice.outstanding_amount))
    answer.get_by_role("link", name=invoice.name).click()
    wait_for_form(page, "Sales Invoice", invoice.name)
    expect(chat.chip).to_contain_text(invoice.name)

    elsewhere = unpaid_invoice("East")
    model.script(call("get_document", doctype="Sales Invoice", name=elsewhere.name), "That is all I can say.")
    chat.ask(f"Find {elsewhere.name} and tell me if it's been paid")
    assert (elsewhere.customer in model.requests[-1].last) == (territory is None)
    assert (page.evaluate("window.pushed") > 0) == realtime


def test_the_open_report_and_its_filters_go_with_the_question(desk, worker, model):
    chat = open_sidebar(desk(make_user("Accounts User"), "query-report/Accounts Receivable"))
    chat.page.wait_for_function("frappe.query_report?.data?.length")
    is_list = chat.page.evaluate("frappe.query_report.get_filter('territory').df.fieldtype === 'MultiSelectList'")
    territory = ["Canada"] if is_list else "Canada"
    chat.page.evaluate("value => frappe.query_report.set_filter_value('territory', value)", territory)
    # The desk first asks the server whether there is such a territory.
    chat.page.wait_for_function("String(frappe.query_report.get_filter_values().territory) === 'Canada'")
    model.script(call("run_report", report="Accounts Receivable", filters={"territory": "Canada"}), "See the report.")
    answer = chat.ask("Who owes the most here?")
    assert re.search("Accounts Receivable.*Canada", model.requests[0].text)

    answer.get_by_text("How I got this").click()
    expect(answer.locator("dl")).to_contain_text("territoryCanada")
    expect(answer.get_by_role("link", name="Open in the desk")).to_have_attribute(
        "href", re.compile("territory=%5B%22Canada%22%5D" if is_list else "territory=Canada")
    )


def test_starter_questions_fit_the_page_and_the_users_roles(desk):
    invoice = unpaid_invoice("West").name
    accountant = open_sidebar(desk(make_user("Accounts User"), f"sales-invoice/{invoice}"))
    expect(accountant.starters.first).to_contain_text(invoice)
    expect(accountant.starters.filter(has_text="overdue AR")).to_be_visible()

    storekeeper = open_sidebar(desk(make_user("Stock User"), "item"))
    expect(storekeeper.starters.first).to_be_visible()
    expect(storekeeper.starters.filter(has_text="overdue AR")).to_have_count(0)
