"""On a site, Try again and edit lose nothing until the replacement has succeeded."""

import frappe
import pytest

from erp_ai.site.doctypes import FEEDBACK, MESSAGE, RESULT
from tests.harness.service import wait_until
from tests.harness.session import make_user
from tests.scripted_model import call, fail, stall
from tests.site.jobs import fresh, kill_job


@pytest.fixture
def me(client, worker):
    yield client(make_user())
    worker.start()


@pytest.fixture
def rated_turn(me, model):
    """The second of three turns."""
    model.script("One.", call("query", sql="SELECT 'marmalade' AS flavour"), "Two.", "Three.")
    conversation = me.ask("First")["conversation"]
    turn = me.ask("Second", conversation=conversation)
    me.call("feedback", turn=turn["id"], rating="down", comment="Wrong month")
    me.ask("Third", conversation=conversation)
    model.reset()
    return turn


def list_feedback(user):
    frappe.db.commit()
    return list(frappe.get_all(FEEDBACK, {"user": user}, ["rating", "comment", "question", "answer"], as_list=True))


def test_nothing_is_lost_until_a_replacement_succeeds_and_feedback_survives_that(me, model, worker, rated_turn):
    conversation = rated_turn["conversation"]
    expected_turns = me.call("conversation", conversation=conversation)
    expected_feedback = [("down", "Wrong month", "Second", "Two.")]
    turn_id = rated_turn["id"]

    for fault in ("provider", "stop", "killed worker"):
        model.reset()
        model.script(fail(401) if fault == "provider" else stall("Well"))
        turn_id = me.call("send", message="Edited", conversation=conversation, replace=turn_id)["turn"]
        wait_until(lambda: model.requests, "the model call")
        assert me.call("conversation", conversation=conversation)[:3] == expected_turns
        if fault == "stop":
            me.call("cancel", turn=turn_id)
        elif fault == "killed worker":
            kill_job(worker)
            worker.start()
        assert me.finished(turn_id)["ending"]["type"] == "error"
        assert me.call("conversation", conversation=conversation)[:-1] == expected_turns
        assert "marmalade" in me.call("result_page", conversation=conversation, result="r1")["html"]
        assert list_feedback(me.user) == expected_feedback

    model.reset()
    model.script("Done.", "Four.")
    me.ask("Edited", conversation=conversation, replace=turn_id)
    me.ask("Fourth", conversation=conversation)

    turns = me.call("conversation", conversation=conversation)
    assert [turn["request"]["message"] for turn in turns] == ["First", "Edited", "Fourth"]
    for request in model.requests:
        assert "One." in request.text and not any(text in request.text for text in ("Two.", "Three.", "marmalade"))
    assert [fresh(doctype, {"turn": rated_turn["id"]}, "name") for doctype in (MESSAGE, RESULT)] == [None, None]
    assert list_feedback(me.user) == expected_feedback
    me.call("delete", conversation=conversation)
    assert list_feedback(me.user) == []
