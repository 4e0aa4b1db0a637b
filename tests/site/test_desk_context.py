"""The chat and the desk around it: which page a question is about, keyboard shortcuts, and an ended session."""

import re

import frappe
import pytest
from playwright.sync_api import expect

from erp_ai.site.doctypes import TURN
from tests.harness.session import make_user
from tests.harness.site import PASSWORD
from tests.scripted_model import call
from tests.site.sidebar import go, open_sidebar, wait_for_form
from tests.site.test_desk_sidebar import todo_of

CLARIFICATION = call("ask_user", question="Which sense?", options=["Closed", "Assigned"])


@pytest.fixture
def user():
    return make_user()


def get_last_page_name(user):
    frappe.db.commit()
    [content] = frappe.get_all(TURN, {"user": user}, pluck="content", order_by="creation desc", limit=1)
    return frappe.parse_json(content).request["page"]["name"]


def test_replies_retries_and_edits_keep_the_page_of_their_question(desk, worker, model, user):
    first, second = todo_of(user), todo_of(user)
    model.script(CLARIFICATION, CLARIFICATION, "Typed.", "Retried.", "Edited.", CLARIFICATION, "Switched.")
    page = desk(user, f"todo/{first}")
    chat = open_sidebar(page)
    chat.ask("Has this been done?")
    go(page, "Form", "ToDo", second)
    wait_for_form(page, "ToDo", second)

    chat.button("Closed").click()
    expect(chat.finished()).to_contain_text("ClosedWhich sense?")
    assert get_last_page_name(user) == first
    expect(chat.chip).to_contain_text(first)
    chat.ask("The first sense")
    assert get_last_page_name(user) == first
    expect(chat.chip).to_contain_text(second)
    chat.button("Try again").click()
    expect(chat.finished()).to_contain_text("Retried.")
    chat.button("Edit question", chat.last).click()
    page.keyboard.type(", please\n")
    expect(chat.finished()).to_contain_text("Edited.")
    assert not any(second in request.text for request in model.requests)

    chat.ask("And this one?")
    go(page, "Form", "ToDo", first)
    chat.root.get_by_role("button", name=re.compile(f"Ask about .*{first} instead")).click()
    chat.ask("Never mind. Who owns this?")
    assert get_last_page_name(user) == first


def test_desk_shortcuts_and_pastes_in_the_chat_do_not_reach_the_form_behind_it(desk, worker, model, user):
    model.script("Hello.")
    name = todo_of(user)
    page = desk(user, f"todo/{name}")
    wait_for_form(page, "ToDo", name)
    chat = open_sidebar(page)
    chat.ask("Hi")
    page.evaluate("cur_frm.set_value('priority', 'High')")
    page.evaluate("""() => {
        window.deskEvents = [];
        $(document).on("keydown paste", (event) => void deskEvents.push(event.key ?? event.type));
    }""")

    chat.button("Edit question").click()
    chat.button("Bad answer").click()
    for target in [*chat.root.get_by_role("textbox").all(), chat.last.get_by_text("Hello."), chat.root.locator("h2")]:
        target.click()
        for keys in ("Control+s", "Meta+s", "Control+b", "Control+g", "Alt+s", "Shift+Control+z", "Control+ArrowDown"):
            page.keyboard.press(keys)
        target.dispatch_event("paste")

    assert page.evaluate("[deskEvents, cur_frm.is_dirty(), cur_frm.docname]") == [[], True, name]
    chat.input.press("Control+i")
    expect(chat.root).to_be_hidden()
    page.keyboard.press("Control+s")
    page.wait_for_function("!cur_frm.is_dirty()")


@pytest.mark.parametrize("cause", ["expired", "signed out"])
def test_an_ended_session_is_named_and_the_question_is_there_after_signing_in(desk, worker, model, user, cause):
    model.script("Hello.", "Welcome back.")
    page = desk(user, "todo")
    chat = open_sidebar(page)
    chat.ask("Hi")
    if cause == "expired":
        frappe.db.commit()
        frappe.sessions.clear_sessions(user, force=True)
    else:
        page.context.clear_cookies()

    chat.input.fill("Anything else?")
    chat.input.press("Enter")
    expect(chat.notice).to_have_text("Your session has ended. Reload the page to sign in again.")
    expect(chat.input).to_have_value("Anything else?")

    assert page.context.request.post("/api/method/login", form={"usr": user, "pwd": PASSWORD}).ok
    page.reload()
    expect(chat.last).to_contain_text("Hello.")
    chat.input.press("Enter")
    expect(chat.finished()).to_contain_text("Anything else?Welcome back.")
