"""The background job that answers a turn."""

from collections.abc import Callable
from typing import TypeVar

import frappe
from frappe.translate import get_user_lang

from erp_ai.agent.events import Failure
from erp_ai.errors import Refused, bare_traceback
from erp_ai.site import dispatch
from erp_ai.site.access import may_chat
from erp_ai.site.chat import SECONDS_IN_A_JOB, SECONDS_IN_THE_BACKGROUND, chat
from erp_ai.site.doctypes import TURN
from erp_ai.site.log import get_failure_message, log
from erp_ai.site.saved.delivery import deliver

T = TypeVar("T")

NOT_ALLOWED = Failure(kind="auth", message="You no longer have access to ERP AI.")


def answer(turn: str) -> None:
    """Runs as the turn's user, whoever Frappe started it as: a job that Frappe retries starts as Administrator."""
    if not (user := frappe.db.get_value(TURN, turn, "user")):
        return
    become(user)
    frappe.flags.erp_ai_turn = turn
    # A failure is raised to Frappe only from here on out, where no frame holds data: Frappe logs local variables.
    with dispatch.claim(turn, wait=dispatch.HANDOVER) as claimed:
        if claimed and not attempt(_run, turn):
            _fail(turn, Failure(kind="unavailable", message=get_failure_message()))
        frappe.flags.erp_ai_turn = None  # delivery reads after the turn is done, which `interrupt.mark` would refuse
        if claimed:
            attempt(_deliver, turn)


def become(user: str) -> None:
    frappe.set_user(user)
    frappe.local.lang = get_user_lang(user)


def attempt(step: Callable[[T], None], subject: T) -> bool:
    """False if it crashed. That is logged here, as Frappe would log local variables too."""
    try:
        step(subject)
    except Refused:
        pass  # it was deleted meanwhile
    except Exception as error:
        frappe.db.rollback()
        log(bare_traceback(error))
        return False
    return True


def _run(turn: str) -> None:
    if not may_chat(frappe.session.user):
        return _fail(turn, NOT_ALLOWED)
    if dispatch.in_background(turn):
        return chat(SECONDS_IN_THE_BACKGROUND).run(turn)
    seconds = float(frappe.conf.get("erp_ai_chat_seconds") or SECONDS_IN_A_JOB)
    service = chat(seconds)
    if dispatch.has_workers(dispatch.LONG_QUEUE):
        service.patience = seconds
    return service.run(turn)


def _deliver(turn: str) -> None:
    deliver(chat(), turn)


def _fail(turn: str, failure: Failure) -> None:
    service = chat()
    if not service.store.stopped(turn):
        service.finish(service.store.turn(turn), failure)
