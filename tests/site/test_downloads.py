"""Who may download what, with ERPNext's stock roles."""

import csv
import io

import frappe
import pytest
from frappe.permissions import reset_perms, update_permission_property
from playwright.sync_api import expect

from erp_ai.knowledge.notes import Call, Script
from erp_ai.site.downloads import get_missing_export_permissions, get_script_export_refusal
from tests.chat_page import block
from tests.harness.session import as_user, make_user
from tests.scripted_model import call
from tests.site.sidebar import open_sidebar
from tests.site.test_audit_trail import trail

pytestmark = [pytest.mark.erpnext, pytest.mark.usefixtures("worker")]

INVOICE = "Sales Invoice"
LEDGER = """SELECT entry.voucher_no, entry.debit{} FROM `tabGL Entry` entry
    JOIN `tabSales Invoice` invoice ON invoice.name = entry.voucher_no
    WHERE entry.is_cancelled = 0 AND invoice.docstatus = 1 AND invoice.is_return = 0"""


@pytest.fixture(scope="module")
def manager():
    return make_user("Accounts Manager")


@pytest.fixture
def grant_invoice_export():
    def grant():
        frappe.db.commit()
        update_permission_property(INVOICE, "Accounts Manager", 0, "export", 1)
        frappe.db.commit()
        frappe.clear_cache(doctype=INVOICE)

    yield grant
    frappe.db.rollback()
    reset_perms(INVOICE)
    frappe.db.commit()
    frappe.clear_cache(doctype=INVOICE)


def get_refusal(me, turn, result):
    """Also check that the download agrees with the reason that the chat shows."""
    stored = {"conversation": turn["conversation"], "result": result}
    refusal, download = me.call("export_refusal", **stored), me.post("export", **stored)
    assert (download.status_code, "" if download.ok else download.json()["message"]) == (
        403 if refusal else 200,
        refusal,
    )
    return refusal


@pytest.mark.parametrize(
    "question",
    [
        "What's our overdue AR?",
        "What's our profit this fiscal year?",
        "What do we owe our suppliers?",
        "How much cash do we have?",
    ],
)
def test_an_accounts_manager_can_download_answers_from_the_ledgers(client, manager, question):
    me = client(manager)
    turn = me.ask(question)
    assert {get_refusal(me, turn, result) for result in turn["ending"]["results"]} == {""}


def test_a_doctype_that_only_filters_needs_no_permission_and_is_audited(client, model):
    me = client(make_user("Accounts Manager"))
    reuse = "SELECT voucher_no FROM r2 WHERE due_date IS NOT NULL"
    statements = (LEDGER.format(""), LEDGER.format(", invoice.due_date"), reuse, "SELECT due_date FROM r2")
    model.script(*(call("query", sql=sql) for sql in statements), "Done.")
    turn = me.ask("Which entries?")
    assert [step["error"] for step in turn["steps"]] == [None] * 4

    assert me.call("export_refusal", conversation=turn["conversation"], result="r1") == ""
    assert INVOICE in get_refusal(me, turn, "r2") and INVOICE in get_refusal(me, turn, "r4")
    assert [entry for entry in trail(me.user) if entry[1] == "export"] == []
    assert get_refusal(me, turn, "r1") == get_refusal(me, turn, "r3") == ""
    assert {entry[2] for entry in trail(me.user) if entry[1] == "export"} == {"GL Entry", INVOICE}


def test_a_script_is_judged_by_the_results_that_it_shows_without_running(manager):
    def get_reason(answer, *calls):
        with as_user(manager):
            return get_script_export_refusal(Script(calls=list(calls), answer=answer))

    sales = Call(tool="metric", arguments={"metric": "sales", "filters": {"customer": "Harbor Wheels"}})
    purchases = Call(tool="metric", arguments={"metric": "purchases", "by": ["month"]})
    ledger = Call(tool="query", arguments={"sql": LEDGER.format("")})
    report = Call(tool="run_report", arguments={"report": "Sales Register"})
    first, second = block("table", result="r1"), block("table", result="r2")
    assert "export Purchase Invoice, Sales Invoice." in get_reason(first + second, sales, purchases)
    assert get_reason(second, sales, ledger) == ""
    assert INVOICE in get_reason(second, report, Call(tool="query", arguments={"sql": "SELECT customer FROM r1"}))

    frappe.get_doc({"doctype": "POS Invoice", "name": "POS-EXPORT", "docstatus": 1}).db_insert()
    assert "export POS Invoice, Sales Invoice." in get_reason(first, sales)


def test_the_buttons_follow_the_permission_that_the_user_has_now(desk, manager, grant_invoice_export):
    chat = open_sidebar(desk(manager, "note"))
    answer = chat.ask("Show me the top 5 customers in the last 12 months")
    answer.locator("table").scroll_into_view_if_needed()
    expect(answer.get_by_text("You are not allowed to export Sales Invoice.")).to_be_visible()
    for label in ("CSV", "Excel"):
        expect(chat.button(f"Download {label}")).to_be_disabled()
    assert "Accounts Manager" in get_missing_export_permissions()[INVOICE]

    grant_invoice_export()
    with chat.page.expect_response("**/erp_ai.api.export_refusal"):
        chat.button("Customer").click()
    assert len(list(csv.reader(io.StringIO(chat.download("CSV").decode("utf-8-sig"))))) == 6
    expect(answer.get_by_text("You are not allowed to export")).to_have_count(0)
