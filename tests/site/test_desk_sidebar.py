"""The sidebar and the page as parts of the desk."""

import re
import threading

import frappe
import pytest
from frappe.utils import add_to_date
from playwright.sync_api import expect

from erp_ai.site.doctypes import FEEDBACK, SETTINGS, TURN
from tests.chat_page import ChatPage, Pause
from tests.harness.service import wait_until
from tests.harness.session import make_user
from tests.scripted_model import ScriptedModel, call, stall
from tests.site.jobs import fresh
from tests.site.sidebar import go, open_sidebar, opener, wait_for_form

OUR_FILES = """performance.getEntriesByType('resource').filter(file => /erp_ai/.test(file.name))
    .map(file => file.decodedBodySize)"""
SUM = call("calculate_expression", expression="1+1")


def todo_of(user):
    todo = frappe.get_doc({"doctype": "ToDo", "description": "Ring the bank", "allocated_to": user}).insert()
    frappe.db.commit()
    return todo.name


def right_edge(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"]


def test_a_user_without_the_role_sees_nothing_of_it(desk):
    page = desk(make_user("System Manager", chat=False), "todo")
    expect(page.locator(".frappe-list")).to_be_visible()
    page.keyboard.press("Control+i")
    assert opener(page).count() == 0 and len(page.evaluate(OUR_FILES)) == 1


def test_it_costs_under_5_kb_until_opened_and_works_from_the_keyboard(desk):
    page = desk(make_user(), "todo")
    chat = ChatPage(page)
    opener(page).focus()
    assert 0 < sum(page.evaluate(OUR_FILES)) < 5000
    assert page.evaluate("frappe.ui.keys.handlers['ctrl+i'].length") == 1

    page.keyboard.press("Control+i")
    expect(chat.input).to_be_focused()
    page.keyboard.press("Escape")
    expect(chat.root).to_be_hidden()
    expect(opener(page)).to_be_focused()
    go(page, "")
    opener(page).press("Enter")
    expect(chat.input).to_be_focused()


def test_it_sits_beside_the_form_at_any_width_and_is_still_there_after_a_reload(desk):
    user = make_user("System Manager")
    page = desk(user, f"user/{user}")
    chat = open_sidebar(page)
    save, handle = page.locator(".primary-action:visible"), page.get_by_role("separator", name="Sidebar width")
    left = chat.root.bounding_box()["x"]
    assert max(right_edge(save), right_edge(page.locator(".form-layout:visible"))) <= left

    handle.hover()
    page.mouse.down()
    page.mouse.move(left - 100, 400)
    page.mouse.up()
    handle.press("ArrowLeft")
    wider = chat.root.bounding_box()["x"]
    assert wider == pytest.approx(left - 124, abs=3)
    assert right_edge(save) <= wider
    page.reload()
    expect(chat.input).to_be_visible()
    assert chat.root.bounding_box()["x"] == wider


def test_it_keeps_its_place_across_navigation_and_on_its_own_page(desk, worker, model):
    model.script("A line.\n\n" * 80)
    user = make_user()
    todo_of(user)
    page = desk(user, "todo")
    chat = open_sidebar(page)
    chat.ask("Say a lot")
    scroller = chat.root.get_by_role("region")
    scroller.press("ArrowDown")
    expect(scroller).not_to_have_js_property("scrollTop", 0)
    expect(scroller).to_be_focused()
    scroller.evaluate("region => region.scrollTo(0, 500)")
    chat.input.fill("half a thought")

    chat.button("Open as a page").click()
    expect(page.locator(".erp-ai-page .erp-ai-title")).to_have_text("Say a lot")
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    go(page, "List", "Note")
    expect(page.locator(".erp-ai-sidebar .erp-ai-chip")).to_have_text("Note list")
    expect(scroller).to_have_js_property("scrollTop", 500)
    expect(chat.input).to_have_value("half a thought")


def test_the_open_list_or_form_goes_with_the_question_unless_its_chip_is_removed(desk, worker, model):
    model.respond = "Yes."
    user = make_user()
    name, page = todo_of(user), desk(user, "todo")
    chat = open_sidebar(page)
    page.wait_for_function("window.cur_list?.data?.length")
    page.evaluate(
        "cur_list.filter_area.clear().then(() => cur_list.filter_area.add('ToDo', 'description', 'like', 'zebra'))"
    )
    expect(chat.chip).to_have_text(re.compile("To ?Do list · 1 filter"))
    chat.ask("How many are here?")
    assert "zebra" in model.requests[-1].text

    go(page, "Form", "ToDo", name)
    expect(chat.chip).to_contain_text(name)
    for about_it in (True, False):
        chat.button("New conversation").click()
        chat.ask("Has this been done?")
        assert (name in model.requests[-1].text) == about_it
        if about_it:
            chat.button("Do not ask about this page").click()


def test_realtime_streams_by_itself_and_polling_fills_what_it_drops(desk, socketio, worker, model):
    first, second, blocked = Pause(), Pause(), threading.Event()
    model.script(first.between("Pushed ", "to you.", after=blocked), SUM, SUM, second.between("Whole ", "again."))
    page = desk(make_user(), "todo")
    chat = open_sidebar(page)
    page.wait_for_function("frappe.realtime.socket.connected")
    chat.send("One")
    # A quick worker's first events come before the reply to `send`, and only polling can bring those.
    expect(chat.status).to_contain_text("Thinking")
    page.route("**/erp_ai.api.events", lambda route: route.abort())
    blocked.set()
    expect(chat.draft).to_have_text("Pushed")
    page.unroute("**/erp_ai.api.events")
    first.resume()
    chat.finished()

    page.evaluate("""() => {
        const [listener] = frappe.realtime.socket.listeners("erp_ai");
        frappe.realtime.socket.off("erp_ai").on("erp_ai", (event) => event.type === "result" || listener(event));
    }""")
    chat.send("Two")
    expect(chat.draft).to_have_text("Whole")
    expect(chat.last.locator(".erp-ai-step")).to_have_count(2)
    second.resume()
    expect(chat.finished()).to_contain_text("Whole again.")


def test_a_turn_survives_a_reload_and_can_then_be_stopped(desk, worker, model):
    model.script(SUM, stall("So far "))
    chat = open_sidebar(desk(make_user(), "todo"))
    chat.send("Take your time")
    expect(chat.draft).to_contain_text("So")
    chat.page.reload()
    expect(chat.draft).to_contain_text("So")
    chat.button("Stop").click()
    expect(chat.finished()).to_contain_text("Stopped.")
    assert model.requests[1].hung_up.wait(10)


def test_a_stopped_worker_is_named_with_what_to_do(desk, worker, model):
    user = make_user()
    chat = open_sidebar(desk(user, "todo"))
    worker.stop()
    try:
        chat.send("Anyone there?")
        expect(chat.status).to_have_text("Waiting for a background worker…")
        turn = wait_until(lambda: fresh(TURN, {"user": user}, "name"), "the question to be stored")
        frappe.db.set_value(TURN, turn, "creation", add_to_date(None, minutes=-2))
        frappe.db.commit()
        expect(chat.finished()).to_contain_text("An administrator should check that workers")
    finally:
        worker.start()
    model.script("Here now.")
    chat.button("Try again").click()
    expect(chat.last).to_contain_text("Here now.")


def test_feedback_says_who_will_see_it_before_anything_is_shared(desk, worker, model):
    def comments():
        frappe.db.rollback()
        return frappe.get_all(FEEDBACK, {"user": user}, ["rating", "comment"], as_list=True)

    model.script("Hello.")
    user = make_user()
    chat = open_sidebar(desk(user, "todo"))
    answer = chat.ask("Hi")
    chat.button("Bad answer").click()
    expect(answer).to_contain_text("shares this question and its answer with your admins")
    assert not comments()
    chat.page.keyboard.type("Too short")
    chat.button("Send feedback").click()
    expect(chat.button("Bad answer")).to_have_attribute("aria-pressed", "true")
    assert list(comments()) == [("down", "Too short")]
    chat.button("Bad answer").click()
    expect(answer).to_contain_text("withdrawn")
    assert not comments()


def test_an_admin_is_taken_from_no_model_to_an_answer_and_others_are_told_whom_to_ask(desk, worker, configure):
    configure(base_url="", model="", api_key="")
    colleague = open_sidebar(desk(make_user(), "todo"))
    expect(colleague.root).to_contain_text("Ask a System Manager to connect one")
    expect(colleague.ask("Hello?")).to_contain_text("No model is connected")

    chat = open_sidebar(desk(make_user("System Manager"), "todo"))
    chat.ask("Hello?")
    chat.button("Connect a model").click()
    field = chat.root.get_by_label
    field("Provider").select_option("OpenAI")
    expect(field("Address")).to_have_value("https://api.openai.com/v1")
    with ScriptedModel(key="right", respond="Connected and answering.") as model:
        field("Address").fill(model.url)
        field("Model", exact=True).fill(model.name)
        field("API key").fill("wrong")
        chat.button("Test and save").click()
        expect(chat.root.locator(".erp-ai-failure")).to_contain_text("key")
        field("API key").fill("right")
        chat.button("Test and save").click()
        expect(chat.root.locator(".erp-ai-success")).to_be_visible()
        chat.page.keyboard.press("Enter")
        expect(chat.finished()).to_contain_text("Hello?Connected and answering.")
    frappe.db.rollback()
    assert frappe.get_single(SETTINGS).base_url == model.url


def test_axe_finds_nothing_serious_in_the_first_run_form(desk, configure):
    configure(base_url="", model="", api_key="")
    chat = open_sidebar(desk(make_user("System Manager"), "todo"))
    expect(chat.root.get_by_label("Provider")).to_be_visible()
    assert chat.serious_faults() == []


def test_it_speaks_the_users_language(desk, worker, model):
    frappe.db.set_value("Language", "de", "enabled", 1)
    words = {"language": "de", "source_text": "How I got this", "translated_text": "So kam ich darauf"}
    frappe.get_doc({"doctype": "Translation", **words}).insert()
    model.script(SUM, "Zwei.")
    chat = open_sidebar(desk(make_user(language="de"), "todo"))
    chat.send("Eins und eins?")
    expect(chat.last.get_by_text("So kam ich darauf")).to_be_visible()
    assert "language de" in model.requests[0].text


def test_on_a_phone_it_fills_the_screen_and_gives_way_to_a_link(desk, worker, model):
    user = make_user()
    name = todo_of(user)
    model.script(call("get_document", doctype="ToDo", name=name), f"It is [this one](/app/todo/{name}).")
    page = desk(user, "todo", viewport={"width": 375, "height": 700}, is_mobile=True, has_touch=True)
    expect(page.locator(".frappe-list")).to_be_visible()
    chat = open_sidebar(page)
    assert chat.root.bounding_box() == {"x": 0, "y": 0, "width": 375, "height": 700}
    chat.ask("What is next?").get_by_role("link").tap()
    wait_for_form(page, "ToDo", name)
    expect(chat.root).to_be_hidden()
