import json
import threading

import pytest

from erp_ai.agent.transcript import Transcript
from erp_ai.chat.memory import MemoryStore
from erp_ai.errors import Fixable, Refused, TurnError
from erp_ai.knowledge.notes import Notes, VerifiedQuestion
from tests.scripted_model import call, fail, overflow, say, stall

SQL = "SELECT c.name, SUM(o.amount) AS sales FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1"
SALES = call("query", sql=f"{SQL} ORDER BY 2 DESC")
CHART = 'Acme Foods leads.\n\n```chart\n{"type": "bar", "result": "r1", "x": "name", "y": ["sales"]}\n```'
BAD_SQL = call("query", sql="SELECT nothing FROM orders")


def test_a_usual_question_takes_two_model_calls_and_the_server_fills_in_the_figures(user):
    answer = user.ask("Sales by customer?", SALES, CHART)
    assert "| Acme Foods | 118,432.10 |" in answer.markdown and "```chart" in answer.markdown
    assert answer.grade == "checked" and user.turn.usage.calls == 2
    assert [(step.tool, step.result, step.rows) for step in user.turn.steps] == [("query", "r1", 3)]
    kinds = [event["type"] for event in user.events]
    assert kinds[:5] == ["status", "status", "result", "status", "text"] and kinds[-1] == "answer"


def test_the_first_prompt_has_the_schema_and_starts_the_same_for_every_question(user):
    user.ask("Which orders are the largest?", "Hello.")
    first = user.model.requests[0]
    user.ask("And customers?", "Hello.")
    second = user.model.requests[0]
    assert (
        "customer_id -> customers.id" in first.last and "Figures come only from tools" in first.messages[0]["content"]
    )
    assert (first.messages[0], first.body["tools"]) == (second.messages[0], second.body["tools"])
    assert first.body["temperature"] == 0.2


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (call("query", '{"sql": "SELECT'), "not valid JSON"),
        (call("query", "[1]"), "JSON object"),
        (call("drop_everything"), "There is no tool"),
        (call("query", statement="SELECT 1"), "sql: Field required"),
        (BAD_SQL, "nothing"),
    ],
)
def test_a_mistaken_call_gets_a_structured_error_and_the_turn_goes_on(user, mistake, told):
    assert user.ask("Sales?", mistake, SALES, CHART).type == "answer"
    assert told in json.loads(user.model.requests[1].last)["error"]["message"]
    assert user.logged == []


def test_a_tool_that_raises_is_logged_without_its_data(user, monkeypatch):
    secret = "salary " + "9000"

    query = user.source.query

    def broken(sql, stored=None, annotate=False):
        if "AS sales" in sql:
            raise KeyError(secret)
        return query(sql, stored, annotate)

    monkeypatch.setattr(user.source, "query", broken)
    assert user.ask("Sales?", SALES, "I could not read it.").type == "answer"
    assert json.loads(user.model.requests[1].last)["error"]["kind"] == "internal"
    [logged] = user.logged
    assert "in broken" in logged and "KeyError" in logged and secret not in logged + user.model.requests[1].text


@pytest.mark.parametrize(
    ("replies", "kind", "told"),
    [
        ([fail(401)], "auth", "admin"),
        ([SALES, fail(429), fail(503), fail(429)], "unavailable", "temporarily unavailable"),
        ([overflow(), overflow()], "context", "new conversation"),
        ([BAD_SQL] * 3, "tool_failures", "nothing"),
        ([SALES] * 11, "max_rounds", "10 rounds"),
    ],
)
def test_after_any_failure_the_question_is_kept_and_the_conversation_goes_on(user, replies, kind, told):
    failure = user.ask("The lost question", *replies)
    assert failure.kind == kind and told in failure.message
    assert len(user.model.requests) == len(replies)
    assert user.ask("Try again", "Here I am.").markdown == "Here I am."
    assert "The lost question" in user.model.requests[0].text


def test_only_failing_rounds_in_a_row_stop_a_turn(user):
    assert user.ask("Sales?", BAD_SQL, BAD_SQL, BAD_SQL + SALES, BAD_SQL, BAD_SQL, CHART).type == "answer"


def test_a_context_that_is_too_long_is_shrunk_and_tried_once_more(user):
    for number in "abcdef":
        user.ask(f"Question {number} " + "word " * 400, "Noted.")
    assert user.ask("The last one", overflow(), "It fits.").markdown == "It fits."
    first, second = user.model.requests
    assert len(second.text) < len(first.text) * 0.7 and second.last.endswith("The last one")


def test_a_reply_cut_at_the_length_limit_says_so(user):
    answer = user.ask("Tell me", say("It began", finish="length"))
    assert answer.grade == "unverified" and "incomplete" in answer.markdown


def test_a_question_back_ends_the_turn_and_the_reply_resumes_it(user):
    asked = user.ask("Sales to Acme?", call("ask_user", question="Which?", options=["Acme Tools", "Acme Foods"]))
    assert (asked.type, asked.options, len(user.model.requests)) == ("question", ["Acme Tools", "Acme Foods"], 1)
    assert user.ask("Acme Foods", SALES, CHART).type == "answer"
    assert "Sales to Acme?" in user.model.requests[0].text and "Which?" in user.model.requests[0].text


def test_result_ids_go_on_through_a_conversation(user):
    user.ask("Sales?", SALES, CHART)
    user.ask("Only the positive ones", call("query", sql="SELECT * FROM r1 WHERE sales > 0"), "Done.")
    assert user.model.requests[1].last.startswith("r2: 2 rows")


def test_what_was_read_under_other_permissions_is_not_used_again(user, monkeypatch):
    user.ask("Sales?", SALES, "The largest is 118,432.10.")
    monkeypatch.setattr(user.source, "stamp", lambda reads: "changed")
    answer = user.ask("Again", call("query", sql="SELECT * FROM r1"), CHART, CHART)
    assert "118" not in answer.markdown + user.model.requests[-1].text
    with pytest.raises(Refused, match="permissions have changed"):
        user.chat.result_page(user.conversation, "r1")
    with pytest.raises(Refused, match="permissions have changed"):
        user.chat.export(user.conversation, "r1")


def test_a_verified_question_needs_no_model_wherever_it_comes_in_a_conversation(user):
    user.ask("Customers?", call("query", sql="SELECT * FROM customers"), "Done.")
    question = VerifiedQuestion(
        phrasings=["Sales by customer"],
        calls=[{"tool": "query", "arguments": {"sql": SQL}}],
        answer='In all {r1.sales}.\nNever {r1.nothing}.\n\n```table\n{"result": "r1"}\n```',
    )
    user.notes = Notes(verified=[question])
    answer = user.ask("sales by customer?")
    assert answer.grade == "verified" and not user.model.requests
    assert answer.markdown.startswith("In all 119,857.45.\nNever (not available).\n\n|")
    assert "118,432.10" in answer.markdown


def test_without_a_model_the_user_is_told_how_to_connect_one(user):
    user.settings["endpoint"] = None
    failure = user.ask("Anything?")
    assert failure.kind == "not_configured" and len(failure.message.splitlines()) == 2


def test_stop_ends_a_turn_whose_provider_has_stalled(user):
    threads = []
    user.chat.store = MemoryStore(lambda turn: threads.append(threading.Thread(target=user.chat.run, args=[turn])))
    waiting = threading.Event()
    user.model.script(lambda _: waiting.set() or stall("It is"))
    sent = user.chat.send("Sales?")
    threads[0].start()
    assert waiting.wait(10)
    with pytest.raises(TurnError, match="still answering"):
        user.chat.send("Another", sent["conversation"])

    user.chat.cancel(sent["turn"])

    assert user.chat.events(sent["turn"])["turn"]["ending"]["kind"] == "cancelled"
    assert user.model.requests[0].hung_up.wait(10)
    threads[0].join(10)
    assert [event["type"] for event in user.chat.events(sent["turn"])["events"]].count("error") == 1


def test_edit_and_resend_drops_the_turn_and_all_after_it(user):
    user.ask("First", "One.")
    user.ask("Secnd", "What?")
    replaced = user.turn.id
    user.ask("Third", "Three.")
    user.ask("Second", "Two.", replace=replaced)
    assert [turn["request"]["message"] for turn in user.chat.conversation(user.conversation)] == ["First", "Second"]
    assert "Secnd" not in user.model.requests[0].text


@pytest.mark.parametrize("message", ["", "  \n", "x" * 20_001, None])
def test_a_question_that_is_empty_or_huge_is_refused_and_starts_nothing(user, message):
    with pytest.raises(Fixable, match="message"):
        user.chat.send(message)
    assert user.chat.conversations() == []


def test_a_turn_that_moves_to_another_worker_leaves_behind_what_was_revoked_meanwhile(user, monkeypatch):
    user.ask("Sales?", SALES, "Done.")
    stored = user.chat.store.messages(user.conversation)[user.turn.id]

    def resumed():
        transcript = Transcript("Sales?", [], user.source, print)
        transcript.resume(stored)
        return "118432.1" in str(transcript.current), transcript.evidence.unsourced("118,432.10") == []

    assert resumed() == (True, True)
    monkeypatch.setattr(user.source, "stamp", lambda reads: "changed")
    assert resumed() == (False, False)


def test_a_figure_in_a_question_asked_back_says_if_it_has_no_source(user):
    asked = user.ask("Who owes 700?", call("ask_user", question="Acme, with 700?", options=["Acme (54,321)"]))
    assert (asked.text, asked.options) == ("Acme, with 700? (Not from your data: 54,321.)", ["Acme (54,321)"])
    plain = call("ask_user", question="Which period?", options=["Last 30 days", "Last 90 days", "2025", "Top 10"])
    assert user.ask("Sales?", plain).text == "Which period?"


def test_a_question_of_control_characters_alone_is_not_a_crash(user):
    assert user.ask("\x1c", "Pardon?").markdown == "Pardon?"
