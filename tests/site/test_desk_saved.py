"""Saving, scheduling, sharing and background questions, as a user does them in the desk."""

import re

import pytest
from playwright.sync_api import expect

from erp_ai.site.saved import notices as said
from tests.chat_page import HOSTILE_TEXT, ChatPage, Pause
from tests.harness.session import make_user
from tests.scripted_model import call
from tests.site.jobs import CHART, TODOS, add_todo, fresh, save_answer, settle
from tests.site.sidebar import open_sidebar

pytestmark = pytest.mark.usefixtures("worker")


def focus_on(locator):
    expect(locator).to_be_focused()
    return locator


def test_an_answer_is_saved_scheduled_shared_and_run_from_the_keyboard(desk, model, tmp_path):
    user = make_user()
    add_todo(user, "Ring the bank", 3)
    chat = open_sidebar(desk(user, "note"))
    keys, today = chat.page.keyboard, str(fresh("User", user, "creation").date())
    model.script(call("query", sql=TODOS.replace("ORDER", f"AND creation >= '{today[:8]}01' ORDER")), f"Old. \n{CHART}")
    chat.ask("My tasks this month")

    chat.button("Save or schedule").press("Enter")
    focus_on(chat.root.get_by_label("Title")).fill(HOSTILE_TEXT[0])
    expect(chat.root.get_by_text("Moves with the calendar")).to_be_visible()
    chat.root.get_by_label("Period 1").fill("whenever")
    keys.press("Enter")
    expect(chat.last.get_by_role("alert")).to_contain_text("not a period")
    chat.page.screenshot(path=tmp_path / "save.png")
    assert chat.serious_faults() == []
    chat.root.get_by_label("Period 1").fill("this year")
    keys.press("Enter")
    focus_on(chat.button("Schedule or share")).press("Enter")

    row = focus_on(chat.root.locator(".erp-ai-saved summary", has_text=HOSTILE_TEXT[0]))
    for key in ("Tab", "Tab", "Enter"):
        keys.press(key)
    focus_on(chat.root.get_by_label("Repeat")).select_option("weekly")
    chat.root.get_by_label("Day of the week").select_option("5")
    chat.root.get_by_label("Only when there are rows").press("Space")
    warnings = chat.root.locator(".erp-ai-saved form .erp-ai-caution")
    expect(warnings).to_contain_text(["no default outgoing Email Account", "not allowed to export ToDo"])
    chat.page.screenshot(path=tmp_path / "schedule.png")
    chat.root.get_by_label("Email it to me").press("Space")
    expect(warnings.first).to_be_hidden()
    assert chat.serious_faults() == []
    chat.button("Save schedule").press("Enter")
    expect(focus_on(row)).to_contain_text("Every Friday at 08:00, if there are rows")

    chat.button("Share").press("Enter")
    expect(chat.root.locator(".erp-ai-saved form pre")).to_contain_text("creation >= '{period1_start}'")
    chat.page.screenshot(path=tmp_path / "share.png")
    chat.button("Share").press("Enter")
    expect(focus_on(row)).to_contain_text("Shared")

    chat.button("Run").press("Enter")
    expect(chat.last).to_contain_text("Period: this year")
    expect(chat.grade).to_have_text("Checked")
    expect(chat.grade).to_have_attribute("title", "Saved steps ran again on live data, with no model.")
    chat.button("Try again").click()
    expect(chat.finished()).to_contain_text("Ring the bank")
    assert len(model.requests) == 2
    chat.assert_unharmed()


def test_a_reader_subscribes_to_a_shared_question_from_its_link(client, desk, model, tmp_path):
    owner, reader = client(make_user()), make_user()
    saved = save_answer(owner, model, title="Everyone's tasks")
    owner.call("change_saved", saved=saved, shared=True)
    chat = ChatPage(desk(reader, f"erp-ai/saved/{saved}"))

    chat.button("Subscribe").click()
    chat.button("Save schedule").click()

    expect(chat.root.locator(".erp-ai-saved [open] > summary")).to_contain_text("Daily at 08:00")
    expect(chat.button("Delete")).to_have_count(0)
    chat.page.screenshot(path=tmp_path / "reader.png")
    assert chat.serious_faults() == []


def test_a_user_chats_on_beside_a_background_question_and_its_notification_opens_it(site, desk, model, tmp_path):
    user, pause = make_user(), Pause()
    chat = open_sidebar(desk(user, "note"))
    model.script(pause.between("Slowly", " does it."), "Quick.")
    chat.button("In background").click()
    chat.send("A long one")
    expect(chat.draft).to_contain_text("Slowly")
    expect(chat.last).to_contain_text("You will get a notification")
    chat.page.screenshot(path=tmp_path / "background.png")
    chat.button("In background").click()
    with site.worker("--queue", "default", name="chat-worker"):
        expect(chat.ask("A short one")).to_contain_text("Quick.")
    pause.resume()
    settle(user)

    chat.page.reload()
    chat.page.locator(".notifications-icon, .sidebar-notification").locator("visible=true").first.click()
    notification = chat.page.get_by_text(said.READY).locator("visible=true").first
    expect(notification).to_contain_text("A long one")
    chat.page.screenshot(path=tmp_path / "notification.png")
    notification.click()

    expect(chat.page).to_have_url(re.compile(r"/erp-ai$"))
    expect(chat.last).to_contain_text("Slowly does it.")
