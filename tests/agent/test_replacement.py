"""Try again and edit lose nothing until the replacement has succeeded."""

import pytest

from erp_ai.errors import Fixable, TurnError
from tests.scripted_model import call, fail


def list_questions(user):
    return [turn["request"]["message"] for turn in user.chat.conversation(user.conversation)]


@pytest.fixture
def rated_turn(user):
    user.ask("First", "One.")
    user.ask("Second", call("query", sql="SELECT 'marmalade' AS flavour"), "Two.")
    turn_id = user.turn.id
    user.chat.feedback(turn_id, "down", "Wrong month")
    user.ask("Third", "Three.")
    return turn_id


def test_a_failed_replacement_keeps_every_answer_result_and_rating(user, rated_turn):
    expected = user.chat.conversation(user.conversation)

    assert user.ask("Edited", fail(401), replace=rated_turn).type == "error"

    assert user.chat.conversation(user.conversation)[:-1] == expected
    assert "marmalade" in user.chat.result_page(user.conversation, "r1")["html"]


def test_retries_of_a_failed_edit_leave_one_error_and_finally_replace_the_original(user, rated_turn):
    user.ask("Edited", fail(401), replace=rated_turn)
    for _ in range(2):
        user.ask("Edited", fail(401), replace=user.turn.id)
        assert list_questions(user) == ["First", "Second", "Third", "Edited"]

    user.ask("Edited", "Done.", replace=user.turn.id)

    assert list_questions(user) == ["First", "Edited"]
    prompt = user.model.requests[0].text
    assert "One." in prompt and not any(text in prompt for text in ("Two.", "Three.", "marmalade"))
    with pytest.raises(Fixable, match="no longer stored"):
        user.chat.result_page(user.conversation, "r1")


def test_editing_a_failed_edit_after_later_questions_keeps_the_answers_before_it(user, rated_turn):
    user.ask("Edited", fail(401), replace=rated_turn)
    failed_turn = user.turn.id
    user.ask("Fourth", "Four.")
    user.ask("Edited again", "Done.", replace=failed_turn)
    assert list_questions(user) == ["First", "Second", "Third", "Edited again"]


def test_a_replacement_cannot_read_a_replaced_result(user, rated_turn):
    user.ask("Edited", call("query", sql="SELECT * FROM r1"), "Nothing.", replace=rated_turn)
    assert user.turn.steps[0].error and "marmalade" not in user.model.requests[-1].text


def test_feedback_survives_a_replacement_and_is_deleted_with_the_conversation(user, rated_turn):
    user.ask("Edited", "Done.", replace=rated_turn)
    feedback = user.chat.store.feedback[rated_turn]
    assert (feedback.rating, feedback.comment, feedback.turn.request.message) == ("down", "Wrong month", "Second")
    user.chat.delete(user.conversation)
    assert user.chat.store.feedback == {}


def test_a_full_conversation_accepts_a_bounded_number_of_failed_replacements(user, rated_turn, monkeypatch):
    monkeypatch.setattr("erp_ai.chat.service.MAX_TURNS", 3)
    monkeypatch.setattr("erp_ai.chat.service.MAX_FAILED_REPLACEMENTS", 1)
    user.ask("Edited", fail(401), replace=rated_turn)
    with pytest.raises(TurnError, match="Start a new one"):
        user.ask("Edited again", replace=rated_turn)
