"""Telling a user that a background turn has ended: once, though any worker may die at any point.

A turn's `delivery` goes from "notify" to "mail" to "sending" to nothing, and each step is committed. Only the job that
holds the turn's claim moves it.
"""

import json
from smtplib import SMTPRecipientsRefused, SMTPResponseException

import frappe
from frappe.utils import today

from erp_ai.agent.events import Answer
from erp_ai.chat.service import Chat
from erp_ai.chat.store import Turn
from erp_ai.errors import Fixable, bare_traceback
from erp_ai.results import Result
from erp_ai.site.access import may_chat
from erp_ai.site.doctypes import SAVED_QUESTION, TURN
from erp_ai.site.log import log
from erp_ai.site.records import transaction
from erp_ai.site.saved import mail, notices, subscriptions

MAIL_ATTEMPTS = 5  # one each time the scheduler fires


def deliver(chat: Chat, id: str) -> None:
    with transaction():
        stage = frappe.db.get_value(TURN, {"name": id, "state": "done"}, "delivery")
    if not stage:
        return
    turn = chat.store.turn(id)
    if not may_chat(frappe.session.user) or turn.cancelled:
        _reach(turn, "")
    elif stage == "sending":
        # Nobody can tell whether the mail server took it.
        _reach(turn, "", notices.MAYBE_NOT_MAILED)
    elif stage == "mail" or _announce(chat, turn):
        _mail(chat, turn)


def _announce(chat: Chat, turn: Turn) -> bool:
    """Whether an email is to follow."""
    ending = turn.ending
    assert ending
    if not turn.request.subscription:
        _reach(turn, "", {"answer": notices.READY, "question": notices.ASKS, "error": notices.FAILED}[ending.type])
        return False
    if not (schedule := subscriptions.schedule(turn.request.subscription)):
        _reach(turn, "")
        return False
    if not isinstance(ending, Answer):
        sentence = notices.REPORT_FAILED
        if _failed_before_reading(chat, turn):
            _tell_owner(turn.request.saved)
    elif not schedule.only_rows:
        sentence = notices.REPORT_READY
    elif any(_has_rows(chat.store.result(turn.conversation, result)) for result in ending.results):
        sentence = notices.ALERT
    else:
        chat.delete(turn.conversation)
        return False
    _reach(turn, "mail" if schedule.email else "", sentence)
    return schedule.email


def _failed_before_reading(chat: Chat, turn: Turn) -> bool:
    """The owner wrote the steps, so whether they fail on a reader's rows would tell the owner about those rows."""
    if not turn.steps:
        return True
    last = chat.store.messages(turn.conversation)[turn.id][-1]
    return bool(turn.steps[0].error) and json.loads(last["content"])["error"]["kind"] == "refused"


@transaction()
def _tell_owner(saved: str) -> None:
    """Once a day, and not why or for whom: the reason can quote the reader's data."""
    row = frappe.db.get_value(SAVED_QUESTION, {"name": saved, "shared": 1}, ["user", "title"], as_dict=True)
    if row and row.user != frappe.session.user:
        notices.notify(row.user, notices.COPY_FAILED, f"{saved} {today()}", f"saved/{saved}", shared_title=row.title)


def _has_rows(result: Result | None) -> bool:
    """Count a result that is no longer stored as having rows, so that the alert is not lost."""
    from erp_ai.agent.empty_result import is_empty  # imports sqlglot, which the scheduler does not need

    return not (result and is_empty(result))


def _mail(chat: Chat, turn: Turn) -> None:
    with transaction():
        attempt = frappe.db.get_value(TURN, turn.id, "mail_attempts") + 1
        frappe.db.set_value(TURN, turn.id, "mail_attempts", attempt, update_modified=False)
    if mail.muted() or not subscriptions.schedule(turn.request.subscription):
        return _reach(turn, "")
    if attempt > MAIL_ATTEMPTS:
        return _reach(turn, "", notices.NOT_MAILED)
    try:
        send = mail.prepared(chat, turn)
        _reach(turn, "sending")
        send()
    except Fixable:  # the reader has lost access to the rows
        return _reach(turn, "")
    except Exception as error:
        frappe.db.rollback()
        refused = isinstance(error, SMTPResponseException | SMTPRecipientsRefused)
        if not refused and frappe.db.get_value(TURN, turn.id, "delivery") == "sending":
            return _reach(turn, "", notices.MAYBE_NOT_MAILED)
        if attempt < MAIL_ATTEMPTS and not isinstance(error, frappe.OutgoingEmailError):
            return _reach(turn, "mail")
        log(bare_traceback(error))
        return _reach(turn, "", notices.NOT_MAILED)
    return _reach(turn, "")


@transaction()
def _reach(turn: Turn, stage: str, sentence: str = "") -> None:
    frappe.db.set_value(TURN, turn.id, "delivery", stage, update_modified=False)
    if sentence:
        notices.notify(frappe.session.user, sentence, key=turn.id, route=turn.conversation, turn=turn.id)
