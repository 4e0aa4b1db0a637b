import json
import sqlite3

import pytest

from erp_ai.agent.analyst.identifiers import unexplained
from erp_ai.knowledge.notes import Notes
from erp_ai.knowledge.samples import generated
from tests.scripted_model import call, fail, overflow

CLEAR = '```json\n{"clear": true}\n```'
VAGUE = json.dumps({"clear": False, "question": "Best by what?", "options": ["Sales", "Number of orders"]})
SALES = "SELECT SUM(amount) AS sales FROM orders"
ORDERS = "SELECT COUNT(*) AS orders FROM orders"
TABLE = 'Here it is.\n\n```table\n{"result": "r1"}\n```'


def sql(statement):
    return f"I will read the orders.\n```sql\n{statement}\n```"


def verdict(**changes):
    passed = dict.fromkeys(("well_formed", "answers_question", "nothing_needless", "rows_make_sense"), True)
    return f"Let me see.\n```json\n{json.dumps(passed | changes)}\n```"


ACCEPT = verdict()
REJECT = verdict(answers_question=False, feedback="Sum the amounts; it should be about 77,777.")


def test_the_chat_agent_hands_over_a_question_and_answers_from_the_accepted_result(user):
    handover = call("analyse", question="Total of orders")
    answer = user.ask("What did we sell, roughly speaking?", handover, CLEAR, sql(SALES), ACCEPT, "We sold 119,857.45.")
    assert (answer.grade, user.turn.usage.calls) == ("checked", 5)
    assert [(step.tool, step.sql) for step in user.turn.steps] == [("analyse", SALES)]
    for request in user.model.requests[1:4]:
        assert "User: What did we sell, roughly speaking?" in request.text and not request.tools


@pytest.mark.parametrize("forced_by", ["question", "setting"])
def test_a_forced_check_runs_the_analyst_first(user, forced_by):
    user.settings["always_check"] = forced_by == "setting"
    answer = user.ask("Sales?", CLEAR, sql(SALES), ACCEPT, TABLE, check=forced_by == "question")
    assert "119,857.45" in answer.markdown and answer.grade == "checked"


def test_the_reasoner_repairs_its_query_and_the_critic_reads_the_same_history(user):
    user.ask("Sales?", CLEAR, sql("SELECT SUM(amunt) FROM orders"), sql(SALES), ACCEPT, TABLE, check=True)
    _, _, repair, critic, _ = user.model.requests
    assert "amunt" in repair.last
    assert critic.messages[: len(repair.messages)] == repair.messages
    assert "119857.45" in critic.last


def test_a_query_that_fails_the_checks_in_code_never_reaches_the_critic(accountant):
    drafts_too = "SELECT SUM(base_net_total) AS sales FROM `tabSales Invoice`"
    replies = CLEAR, sql(drafts_too), sql(f"{drafts_too} WHERE docstatus = 1 AND company = 'Larkspur Cycles'")
    accountant.ask("What are our invoiced sales?", *replies, fail(401), check=True)
    assert "docstatus" in accountant.model.requests[2].last
    assert "Critic:" not in accountant.model.requests[2].text


@pytest.mark.parametrize("useless", [sql("DELETE FROM orders"), "I would rather not."])
def test_the_reasoner_stops_after_its_attempts(user, useless):
    user.settings["sql_attempts"] = 2
    user.ask("Sales?", CLEAR, useless, useless, "I could not work that out.", check=True)
    assert "no working query in 2 attempts" in user.turn.steps[0].error
    assert len(user.source.query("SELECT id FROM orders").rows) == 4


def test_the_critics_feedback_leads_to_a_better_query(user):
    answer = user.ask("Sales?", CLEAR, sql(ORDERS), REJECT, sql(SALES), ACCEPT, TABLE, check=True)
    assert "Sum the amounts" in user.model.requests[3].text
    assert "119,857.45" in answer.markdown and answer.grade == "checked"


@pytest.mark.parametrize(
    "rest",
    [(REJECT, sql(ORDERS), REJECT), (REJECT, *[sql("SELECT nope FROM orders")] * 3), ("Hmm.", "No idea.")],
    ids=["rejected twice", "revision fails", "unreadable review"],
)
def test_a_result_that_the_critic_never_accepted_is_presented_as_such(user, rest):
    answer = user.ask("Sales?", CLEAR, sql(ORDERS), *rest, TABLE, check=True)
    assert answer.grade == "unverified" and "The critic did not accept this result" in answer.markdown
    assert "77,777" not in answer.markdown and not user.model.replies


def test_a_figure_from_the_critic_is_no_source(user):
    replies = CLEAR, sql(ORDERS), REJECT, sql(ORDERS), REJECT, *["Sales are 77,777."] * 2
    assert user.ask("Sales?", *replies, check=True).unverified == ["77,777"]


def test_a_vague_question_gets_one_question_back_and_resumes_with_the_reply(user):
    asked = user.ask("Who are our best customers?", VAGUE, check=True)
    assert (asked.type, asked.text, asked.options) == ("question", "Best by what?", ["Sales", "Number of orders"])
    assert not any(step.sql for step in user.turn.steps)

    assert user.ask("Sales", VAGUE, sql(SALES), ACCEPT, TABLE, check=True).type == "answer"
    words = "User: Who are our best customers?\nAssistant asked: Best by what?\nUser: Sales"
    assert all(words in request.text for request in user.model.requests[:3])


def test_free_text_is_read_by_the_extractor_and_each_role_uses_its_own_model(user):
    roles = ("clarifier", "reasoner", "critic", "extractor")
    user.settings["overrides"] = {role: user.model.endpoint(model=role) for role in roles}
    replies = "It is clear.", CLEAR, f"I would run {SALES} for this.", json.dumps({"sql": SALES}), "All good.", ACCEPT
    assert user.ask("Sales?", *replies, TABLE, check=True).grade == "checked"
    used = [request.body["model"] for request in user.model.requests]
    assert used == ["clarifier", "extractor", "reasoner", "extractor", "critic", "extractor", "scripted"]


def test_an_unexplained_identifier_is_looked_up_in_likely_columns(user, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as database:
        database.executescript("ALTER TABLE orders ADD x7 TEXT; UPDATE orders SET x7 = 'K-4471' WHERE id = 2")
    named = json.dumps({"clear": True, "identifiers": ["york", "Bonn"]})
    user.ask("What about k-4471 or ZZ-99, or york?", named, sql(SALES), ACCEPT, TABLE, check=True)
    clarifier, reasoner = user.model.requests[:2]
    assert "'k-4471' is in orders.x7 as 'K-4471'.\n'ZZ-99' is in no likely column." in clarifier.text
    assert "'york' is in customers.city as 'York'." in reasoner.text
    assert "'Bonn' is in" not in reasoner.text


def test_dates_amounts_and_periods_are_not_identifiers():
    text = 'Top 10 over 5000 in Q3 2026, FY2025, 2026-01-31, 30-day, 12.5: 88213, SO-2026-7 and "Blue Line".'
    assert unexplained(text) == ["88213", "SO-2026-7", "Blue Line"]


def test_the_analyst_sees_both_layers_of_the_schema_and_the_glossary(user):
    user.notes = Notes({"takings": "the sum of amounts"}, schema="## Tables\n### orders\nNegative ones are refunds.")
    user.ask("Takings by city?", CLEAR, sql(SALES), ACCEPT, TABLE, check=True)
    shown = user.model.requests[1].text
    assert all(part in shown for part in ("refunds", "the sum of amounts", "customer_id -> customers.id", "'Leeds'"))


def test_samples_leave_out_credentials_and_keep_to_their_budget(user, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as database:
        database.executescript("ALTER TABLE customers ADD login_token TEXT DEFAULT 'hunter2'")
    table = user.source.describe("customers")
    assert "Acme Tools" in generated(user.source, table) and "hunter2" not in generated(user.source, table)
    assert len(generated(user.source, table, budget=170)) < 190


def test_a_large_schema_is_narrowed_and_shrinks_again_when_the_model_overflows(accountant):
    count = sql("SELECT COUNT(*) AS n FROM tabSupplier")
    answer = accountant.ask("Suppliers with purchase orders?", overflow(), CLEAR, count, ACCEPT, TABLE, check=True)
    first, second = accountant.model.requests[:2]
    assert "### Supplier" in second.text and "### Work Order" not in first.text
    assert len(second.text) < len(first.text) * 0.7 and answer.type == "answer"


def test_a_provider_failure_inside_the_analyst_ends_the_turn_with_its_kind(user):
    assert user.ask("Sales?", CLEAR, fail(401), check=True).kind == "auth"


def test_the_users_own_question_is_not_put_back_to_them(user):
    echo = json.dumps({"clear": False, "question": "How many orders?", "options": ["1", "2"]})
    assert user.ask("how many orders", echo, sql(ORDERS), ACCEPT, TABLE, check=True).type == "answer"


def test_a_number_in_the_analysts_query_is_no_source(user):
    replies = (CLEAR, sql(f"{SALES} WHERE amount < 654321"), ACCEPT, "It is 654,321.", "It is 654,321.")
    assert user.ask("Sales?", *replies, check=True).unverified == ["654,321"]


def test_an_answer_says_what_the_analysts_query_read(user):
    answer = user.ask("How many orders?", CLEAR, sql("SELECT COUNT(*) AS n FROM customers"), ACCEPT, "3.", check=True)
    assert answer.markdown.endswith("_From customers._")


def test_the_users_question_in_nearly_its_own_words_is_not_asked_back(user):
    echo = '{"clear": false, "question": "What is the total of all our orders?"}'
    answer = user.ask("What's the total of all our orders?", echo, sql(SALES), ACCEPT, TABLE, check=True)
    assert "119,857.45" in answer.markdown
