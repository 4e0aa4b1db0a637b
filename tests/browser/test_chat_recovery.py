"""A failure, a double click or a reload loses neither an answer nor a typed question."""

import re

import pytest
from playwright.sync_api import expect

from erp_ai.agent.request import MAX_QUESTION
from erp_ai.agent.settings import Settings
from tests.chat_page import Pause
from tests.harness.service import wait_until
from tests.scripted_model import call, fail, stall


def edit_first_question(chat, text):
    chat.button("Edit question", chat.turns.first).click()
    editor = chat.root.get_by_role("textbox", name="Edit question")
    editor.fill(text)
    editor.press("Enter")
    return editor


def expect_turns(chat, *patterns):
    expect(chat.turns).to_have_text([re.compile(pattern) for pattern in patterns])


def test_a_failed_edit_restores_the_answers_until_a_retry_succeeds(chat, model):
    model.script("Red.", "Green.", fail(401), fail(401), "Purple.")
    chat.ask("Apples")
    chat.ask("Pears")
    edit_first_question(chat, "Plums")
    expect_turns(chat, "ApplesRed", "PearsGreen", "Plums.*Nothing was replaced")
    chat.button("Try again").click()
    wait_until(lambda: len(model.requests) == 4, "the retry")
    expect_turns(chat, "ApplesRed", "PearsGreen", "Plums.*Nothing was replaced")
    chat.button("Try again").click()
    expect_turns(chat, "PlumsPurple")
    chat.page.reload()
    expect_turns(chat, "PlumsPurple")


def test_stopping_a_retry_after_a_reload_restores_the_answer(chat, model):
    model.script("Red.", stall("Well "))
    chat.ask("Apples")
    chat.button("Try again").click()
    expect_turns(chat, "ApplesWell")
    chat.page.reload()
    expect_turns(chat, "ApplesWell")
    chat.button("Stop").click()
    expect_turns(chat, "ApplesRed", "ApplesStopped")


def test_a_clarifying_question_keeps_its_options_after_a_failed_retry(chat, model):
    model.script(call("ask_user", question="Which one?", options=["North", "South"]), fail(401), "South it is.")
    chat.ask("Show the region")
    chat.button("Try again").click()
    expect(chat.last.locator(".erp-ai-failure")).to_be_visible()
    chat.button("South").click()
    expect(chat.last).to_contain_text("South it is.")


def test_an_edit_that_cannot_be_sent_stays_in_its_editor(chat, model):
    model.script("Red.", "Purple.")
    chat.ask("Apples")
    chat.page.route("**/erp_ai.api.send", lambda route: route.abort(), times=1)
    editor = edit_first_question(chat, "Plums")
    expect(chat.notice).to_contain_text("cannot be reached")
    expect(editor).to_have_value("Plums")
    editor.press("Enter")
    expect_turns(chat, "PlumsPurple")


def test_a_double_click_on_send_asks_once_and_stops_nothing(chat, model):
    pause = Pause()
    model.script(pause.between("Half ", "and the rest."))
    chat.input.fill("Orders?")
    chat.button("Send").dblclick()
    expect(chat.draft).to_have_text("Half")
    pause.resume()
    expect(chat.finished()).to_contain_text("Half and the rest.")
    assert len(model.requests) == 1


def test_an_overlong_question_is_kept_and_the_limit_is_named(chat):
    question = "x" * (MAX_QUESTION + 1)
    chat.input.fill(question)
    chat.input.press("Enter")
    expect(chat.notice).to_contain_text(f"it has {len(question):,} characters, and the limit is {MAX_QUESTION:,}")
    expect(chat.input).to_have_value(question)


@pytest.mark.parametrize(
    "status, body, expected",
    [
        (200, "<html>A proxy's page</html>", "cannot be reached"),
        (413, "<html>Request Entity Too Large</html>", "too much text"),
        (417, '{"exc_type": "ValidationError", "exception": "Failed to get method"}', "Reload the page and try"),
        (429, "null", "server is busy"),
        (502, "<html>Bad Gateway</html>", "had a problem"),
    ],
)
def test_a_failed_call_is_explained_and_keeps_the_question(chat, status, body, expected):
    chat.page.route("**/erp_ai.api.send", lambda route: route.fulfill(status=status, body=body))
    chat.input.fill("Orders?")
    chat.input.press("Enter")
    expect(chat.notice).to_contain_text(expected)
    expect(chat.input).to_have_value("Orders?")


def test_a_question_that_the_server_has_not_accepted_survives_a_reload(chat):
    chat.page.route("**/erp_ai.api.send", lambda route: None)
    chat.send("Orders?")
    chat.page.reload()
    expect(chat.input).to_have_value("Orders?")


def test_an_open_tab_notices_that_a_model_was_connected(open_chat, service):
    connected_settings, service.settings = service.settings, Settings
    chat = open_chat()
    chat.page.clock.install()
    chat.page.reload()
    expect(chat.root).to_contain_text("No model is connected")
    service.settings = connected_settings
    chat.page.clock.fast_forward(10_000)
    expect(chat.root).not_to_contain_text("No model is connected")
