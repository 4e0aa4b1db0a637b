"""Once a right is revoked, nothing that may repeat what was read with it goes to the model again."""

import pytest

from erp_ai.agent.analyst.dossier import Dossier
from erp_ai.agent.toolbox import Toolbox
from erp_ai.agent.transcript import META, Transcript
from erp_ai.tools.base import Context
from tests.agent import test_analyst as analyst
from tests.scripted_model import call

LARGEST = call("query", sql="SELECT MAX(amount) AS largest FROM orders")
CITY = call("query", sql="SELECT MIN(city) AS city FROM customers")


@pytest.fixture
def revoke(user, monkeypatch):
    stamp = user.source.stamp

    def revoke(table):
        monkeypatch.setattr(user.source, "stamp", lambda reads: "revoked" if table in reads else stamp(reads))

    return revoke


def sent(user):
    user.ask("And now?", "Done.")
    return str(user.model.requests[0].body)


@pytest.mark.parametrize(
    "repeat",
    [
        ["It was 118,432.10."],
        [call("calculate_expression", expression="118432.10 * 1"), "Done."],
        [CITY, "Bonn, and still 118,432.10."],
        [call("ask_user", question="The one of 118,432.10?")],
    ],
)
@pytest.mark.parametrize("marked", [True, False])
def test_a_later_turn_that_repeats_the_data_is_withheld_too(user, revoke, repeat, marked):
    user.ask("Largest?", LARGEST, "It is 118,432.10.")
    user.ask("Again?", *repeat)
    if not marked:  # as in conversations that were stored without the mark
        for message in user.chat.store.messages(user.conversation)[user.turn.id]:
            if message["role"] == "assistant":
                message.pop(META, None)
            message.get(META, {}).pop("saw", None)
    assert "432" in sent(user)
    revoke("orders")
    assert "432.1" not in sent(user)
    assert user.ask("Sure?", *["118,432.10"] * 2).unverified == ["118,432.10"]
    assert len(user.chat.conversation(user.conversation)) == 5


def test_a_turn_that_was_shown_sample_values_is_withheld(user, revoke):
    user.ask("Where are our customers?", "One is in a town called Leeds.")
    assert "a town called" in sent(user)
    revoke("customers")
    assert "a town called" not in sent(user)


def test_turns_from_before_the_data_and_after_the_change_are_kept(user, revoke, monkeypatch):
    monkeypatch.setattr("erp_ai.agent.briefing.relevant_tables", lambda *_: [])  # so that the greeting sees no data
    user.ask("Hello", "Good morning.")
    user.ask("Largest?", LARGEST, "It is 118,432.10.")
    revoke("orders")
    user.ask("First city?", CITY, "It is Bonn, in the west.")
    text = sent(user)
    assert "Good morning" in text and "in the west" in text and "432.1" not in text and META not in text


def test_a_name_that_came_with_the_briefing_is_withheld(accountant, monkeypatch):
    accountant.ask("Do we know Fogline Bike?", "Yes, I know Fogline Bikes well.")
    assert "Fogline Bikes well" in sent(accountant)
    monkeypatch.setattr(accountant.source, "stamp", lambda reads: "revoked")
    assert "Fogline Bikes" not in sent(accountant)


def test_the_analyst_is_not_told_a_question_that_repeats_the_data(user, revoke):
    user.ask("Largest?", LARGEST, call("ask_user", question="The one of 118,432.10?"))
    revoke("orders")
    user.ask("Yes", *["No."] * 8, check=True)
    assert user.model.requests and not any("432.1" in request.text for request in user.model.requests)


def test_a_turn_that_moves_to_another_worker_leaves_behind_what_it_made_of_the_data(user, revoke):
    user.ask("Largest?", LARGEST, call("calculate_expression", expression="118432.10 * 2"), "Done.")
    revoke("orders")
    transcript = Transcript("Largest?", [], user.source, print)
    transcript.resume(user.chat.store.messages(user.conversation)[user.turn.id][:-1])
    assert "118432" not in str(transcript.current) and "236864" not in str(transcript.current)
    assert [message["role"] for message in transcript.current] == ["user", *["assistant", "tool"] * 2]


def test_a_name_in_the_briefing_is_withheld_even_if_an_earlier_result_linked_it(accountant, monkeypatch):
    sql = "SELECT DISTINCT customer FROM `tabSales Invoice` WHERE docstatus = 1 ORDER BY customer"
    accountant.ask("Who?", call("query", sql=sql), "Found.")
    accountant.ask("Who is Harbor Wheels?", "As the customer list has it.")
    stamp = accountant.source.stamp
    monkeypatch.setattr(accountant.source, "stamp", lambda reads: "no" if "Customer" in reads else stamp(reads))
    request = sent(accountant)
    assert "Found." in request and "customer list" not in request


def test_the_analyst_counts_the_tables_of_named_records_as_read(company):
    dossier = Dossier("Stock of Harbor Wheels?", Context(company), None)
    assert "Customer" in dossier.reads


def test_names_that_an_error_suggested_are_withheld(user, revoke, monkeypatch):
    monkeypatch.setattr("erp_ai.agent.briefing.relevant_tables", lambda *_: [])
    user.ask("Who?", call("query", sql="SELECT id FROM customers WHERE name = 'Akme Food'"), "Nobody.")
    assert user.turn.steps[0].error and "Acme Foods" in sent(user)
    revoke("customers")
    assert "Acme Foods" not in sent(user)


def test_what_the_analyst_copied_from_sample_values_is_withheld(user, revoke, monkeypatch):
    monkeypatch.setattr("erp_ai.agent.briefing.relevant_tables", lambda *_: [])
    copied = analyst.sql("SELECT COUNT(*) AS from_leeds FROM orders")
    user.ask("Orders of our customers?", analyst.CLEAR, copied, analyst.ACCEPT, "Done.", check=True)
    assert "Leeds" in user.model.requests[1].text and "from_leeds" in sent(user)
    revoke("customers")
    assert "from_leeds" not in sent(user)


def test_a_right_that_goes_while_the_analyst_works_withholds_its_turn(user, revoke, monkeypatch):
    monkeypatch.setattr("erp_ai.agent.briefing.relevant_tables", lambda *_: [])
    # The analyst reads the user's rights afresh before each statement, having shown its samples by then.
    monkeypatch.setattr(user.source, "refresh", lambda: user.model.requests and revoke("customers"))
    copied = analyst.sql("SELECT COUNT(*) AS from_leeds FROM orders")
    user.ask("Orders of our customers?", analyst.CLEAR, copied, analyst.ACCEPT, "Done.", check=True)
    assert "Leeds" in user.model.requests[1].text
    assert "from_leeds" not in sent(user)


def test_a_fault_in_reading_the_rights_fails_the_call_and_not_the_turn(user, monkeypatch):
    monkeypatch.setattr(user.source, "stamp", lambda reads: 1 / 0 if "customers" in reads else "")
    misspelt = {"sql": "SELECT id FROM customers WHERE name = 'Akme Food'"}
    outcome = Toolbox(Context(user.source), lambda result: "r1", print).run("query", misspelt)
    assert "ZeroDivisionError" in outcome.step.error
