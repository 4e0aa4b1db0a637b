"""What Frappe's scheduler calls every few minutes: start the runs that are due, and look after those under way."""

from collections.abc import Callable, Sequence
from typing import Any

import frappe
from frappe.utils import now_datetime

from erp_ai.agent.request import Request
from erp_ai.chat.saving.schedule import Schedule
from erp_ai.site import dispatch, job
from erp_ai.site.access import may_chat
from erp_ai.site.chat import chat
from erp_ai.site.doctypes import SUBSCRIPTION, TURN
from erp_ai.site.records import transaction

PENDING = {"delivery": ("in", ("notify", "mail", "sending"))}
# Frappe refuses new jobs, the ERP's own too, once a queue holds 500. Runs that find no room stay due.
MAX_UNDER_WAY = 250


def tick() -> None:
    _for_each(frappe.get_all(TURN, PENDING, ["name", "user"], order_by="creation"), _look_after)
    due = frappe.get_all(SUBSCRIPTION, {"next_run": ("<=", now_datetime())}, ["name", "user"], order_by="next_run")
    _for_each(due[: max(MAX_UNDER_WAY - frappe.db.count(TURN, PENDING), 0)], _start)


def _for_each(rows: Sequence[Any], action: Callable[[str], None]) -> None:
    """As each row's user. One that fails holds up no other, and is tried again next time."""

    def as_its_user(row: Any) -> None:
        job.become(row.user)
        action(row.name)

    scheduler = frappe.session.user
    for row in rows:
        job.attempt(as_its_user, row)
    frappe.set_user(scheduler)


def _start(subscription: str) -> None:
    """However many runs were missed, one is made."""
    with dispatch.claim(subscription) as claimed:
        frappe.db.commit()
        due = {"name": subscription, "next_run": ("<=", now_datetime())}
        row = claimed and frappe.db.get_value(SUBSCRIPTION, due, ["saved", "next_run", "content"], as_dict=True)
        if not row:
            return
        if may_chat(frappe.session.user):
            service = chat()
            title = service.saved(row.saved).title
            request = Request(message=title, background=True, saved=row.saved, subscription=subscription)
            # If this process dies before the next step, the key keeps the next tick from making a second run.
            service.store.begin(request, None, f"{subscription} {row.next_run}", None)
        with transaction():
            following = Schedule.model_validate_json(row.content).after(now_datetime())
            frappe.db.set_value(SUBSCRIPTION, {"name": subscription, "next_run": row.next_run}, "next_run", following)


def _look_after(turn: str) -> None:
    """Nobody may be polling it. Asking for its events queues it again or ends it, if its job was lost."""
    if not chat().events(turn)["done"]:
        return
    if dispatch.has_workers(dispatch.LONG_QUEUE):
        dispatch.enqueue_once(turn)
    else:
        job.answer(turn)  # or nobody would hear that it failed for want of them
