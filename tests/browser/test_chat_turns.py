"""Asking, waiting, stopping and asking again."""

import re
import sys

from playwright.sync_api import expect

from tests.chat_page import ChatPage, Pause
from tests.harness.service import Service, wait_until
from tests.scripted_model import call, fail, stall

ORDERS = "SELECT customer, total FROM orders"


def test_the_demo_answers_a_starter_with_no_model_and_says_how_to_connect_one(browser, tmp_path):
    command = [sys.executable, "-u", "-m", "erp_ai.standalone", "demo", "--port", "0"]
    with Service("demo", tmp_path, command, env={"HOME": str(tmp_path)}) as demo, browser.new_context() as context:
        address = wait_until(lambda: re.search(r"http://\S+token=\S+", demo.log.read_text()), "the address")[0]
        chat = ChatPage(context.new_page())
        chat.page.goto(address)
        expect(chat.root).to_contain_text("No model is connected")
        chat.starters.filter(has_text="top 5 customers").click()
        expect(chat.grade).to_have_text("Verified")
        expect(chat.last.locator(".erp-ai-canvas img")).to_be_visible()
        assert len(chat.rows()) == 5
        expect(chat.button("Good answer")).to_have_count(0)  # there is no admin to read it
        assert "The questions that the page suggests need none." in demo.log.read_text()
        expect(chat.ask("Why is the sky blue?").locator(".erp-ai-failure")).to_contain_text("ERP_AI_MODEL")


def test_steps_and_text_show_while_the_answer_is_still_being_written(chat, model):
    pause = Pause()
    model.script(call("query", sql=ORDERS), pause.between("There are ", "60 orders."))
    chat.send("How many orders?")
    expect(chat.draft).to_have_text("There are")
    expect(chat.last.locator(".erp-ai-step")).to_contain_text("60 rows")
    pause.resume()
    expect(chat.finished()).to_contain_text("There are 60 orders.")
    expect(chat.root.get_by_role("status")).to_have_text("There are 60 orders. Checked")

    chat.last.get_by_text("How I got this").click()
    expect(chat.last.locator("pre")).to_have_text(ORDERS)
    expect(chat.last.locator("details")).to_contain_text(re.compile(r"60 rows · [\d.]+ m?s.*2 model calls"))


def test_an_invented_figure_is_marked_and_the_answer_is_called_unverified(chat, model):
    model.respond = "We sold 987,654 bicycles."
    answer = chat.ask("How many did we sell?")
    expect(chat.grade).to_have_text("Unverified")
    expect(answer.locator("mark")).to_have_text("987,654")
    expect(answer.locator(".erp-ai-caution")).to_contain_text("987,654")


def test_stop_ends_the_turn_without_waiting_for_the_model(chat, model):
    model.script(stall("Let me "), "Here I am.")
    chat.send("Take your time")
    expect(chat.draft).to_contain_text("Let")
    chat.button("Stop").click()
    expect(chat.finished()).to_contain_text("Stopped.")
    assert model.requests[0].hung_up.wait(10)
    expect(chat.ask("Still there?")).to_contain_text("Here I am.")


def test_a_failure_is_named_and_can_be_tried_again(chat, model):
    model.script(fail(401), "It works now.")
    expect(chat.ask("Hello").locator(".erp-ai-failure")).to_contain_text("key")
    chat.button("Try again").click()
    expect(chat.last).to_contain_text("It works now.")
    expect(chat.turns).to_have_count(1)


def test_an_edited_question_replaces_itself_and_what_followed(chat, model):
    model.script("About apples.", "About pears.", "About plums.")
    chat.ask("Apples?")
    chat.ask("Pears?")
    chat.button("Edit question", chat.turns.first).click()
    chat.page.keyboard.press("Control+a")
    chat.page.keyboard.type("Plums?\n")
    expect(chat.turns).to_have_text([re.compile(r"Plums\?About plums")])
    assert not re.search("Apples|Pears", model.requests[2].text)


def test_a_question_back_is_answered_with_one_click(chat, model):
    model.script(call("ask_user", question="Which one?", options=["North", "South"]), "South it is.")
    chat.ask("Show the region")
    chat.button("South").click()
    expect(chat.last).to_contain_text("South it is.")
    expect(chat.button("North")).to_be_hidden()


def test_double_check_hands_the_question_to_the_analyst(chat, model):
    model.script('{"clear": true}', stall())
    chat.button("Double-check").click()
    chat.send("Total of all orders?")
    expect(chat.status).to_have_text("Writing the query…")


def test_a_reload_and_other_tabs_in_mid_answer_lose_nothing(chat, open_chat, model):
    pause = Pause()
    model.script("Hello.", call("query", sql=ORDERS), pause.between("Half ", "and the rest."))
    chat.ask("Hi")
    earlier_tab = open_chat()
    expect(earlier_tab.last).to_contain_text("Hello.")
    chat.send("Orders?")
    expect(chat.draft).to_have_text("Half")
    chat.input.fill("my next question")
    chat.page.reload()
    tabs = [chat, earlier_tab, open_chat()]
    for tab in tabs:
        expect(tab.draft).to_have_text("Half")
        expect(tab.last.locator(".erp-ai-step")).to_have_count(1)
    pause.resume()
    for tab in tabs:
        expect(tab.finished()).to_contain_text("Half and the rest.")
    expect(chat.input).to_have_value("my next question")


def test_a_lost_connection_is_named_and_the_answer_arrives_once_it_is_back(chat, model):
    pause = Pause()
    model.script(pause.between("Half ", "and the rest."))
    chat.send("Orders?")
    expect(chat.draft).to_have_text("Half")
    chat.page.context.set_offline(True)
    expect(chat.status).to_contain_text("The connection is lost")
    pause.resume()
    chat.page.context.set_offline(False)
    expect(chat.finished()).to_contain_text("Half and the rest.")


def test_a_question_whose_reply_was_lost_is_kept_and_is_not_asked_twice(chat, model, service):
    def lose_reply(route):
        route.fetch()
        route.abort()

    model.script("Once.")
    chat.page.route("**/erp_ai.api.send", lose_reply, times=1)
    chat.input.fill("Orders?")
    chat.input.press("Enter")
    expect(chat.notice).to_contain_text("cannot be reached")
    expect(chat.input).to_have_value("Orders?")
    chat.input.press("Enter")
    expect(chat.finished()).to_contain_text("Once.")
    assert len(service.conversations()) == len(model.requests) == 1


def test_history_is_searched_opened_renamed_and_deleted(chat, model, service):
    model.script("Red.", "Green.")
    chat.ask("Apples?")
    chat.button("New conversation").click()
    chat.ask("Pears?")
    titles = chat.root.locator(".erp-ai-title")
    expect(titles).to_have_text(["Pears?", "Apples?"])

    chat.root.get_by_label("Search conversations").fill("appl")
    expect(titles).to_have_text(["Apples?"])
    titles.click()
    expect(chat.last).to_contain_text("Red.")
    chat.button("Rename Apples?").click()
    chat.page.keyboard.type("<b>Fruit</b>\n")
    expect(titles).to_have_text(["<b>Fruit</b>"])

    chat.button("Delete <b>Fruit</b>").click()
    assert len(service.conversations()) == 2
    chat.button("Delete").click()
    expect(chat.turns).to_have_count(0)
    assert [each["title"] for each in service.conversations()] == ["Pears?"]


def test_a_reload_of_the_history_leaves_a_half_typed_title_alone(chat, model):
    model.script("Red.", "Green.")
    chat.ask("Apples?")
    chat.button("New conversation").click()
    chat.ask("Pears?")
    expect(chat.root.locator("[aria-current]")).to_have_text("Pears?")
    held = []
    chat.page.route("**/erp_ai.api.conversations", lambda route: held.append(route), times=1)
    with chat.page.expect_request("**/erp_ai.api.conversations"):
        chat.button("Apples?").click()
    chat.button("Rename Pears?").click()
    chat.page.keyboard.type("Fru")

    held[0].continue_()

    expect(chat.root.locator("[aria-current]")).to_have_text("Apples?")
    chat.page.keyboard.type("it\n")
    expect(chat.root.locator(".erp-ai-title")).to_have_text(["Fruit", "Apples?"])


def test_long_lists_of_conversations_and_turns_are_reached_in_full(open_chat, model, service):
    def ask(message, conversation=None):
        sent = service.send(message, conversation)
        wait_until(lambda: service.events(sent["turn"])["done"], "the answer", pause=0.005)
        return sent["conversation"]

    model.respond = "Yes."
    for _ in range(50):
        ask("Short")
    long = ask("Long")
    for _ in range(26):
        ask("More", long)
    chat = open_chat()
    chat.button("Show more").click()
    expect(chat.root.locator(".erp-ai-title")).to_have_count(51)
    chat.button("Long").click()
    expect(chat.last).to_be_in_viewport()
    chat.button("Show earlier questions").click()
    expect(chat.turns).to_have_count(27)
    expect(chat.root.locator("[aria-current]")).to_have_text("Long")
    expect(chat.root.locator(".erp-ai-title")).to_have_count(51)
