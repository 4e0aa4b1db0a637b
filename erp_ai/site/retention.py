"""Deleting for good: no Deleted Document is made."""

from collections.abc import Sequence
from typing import Any

import frappe
from frappe.utils import add_days, now_datetime

from erp_ai.site import dispatch, events
from erp_ai.site.doctypes import AUDIT_LOG, CONVERSATION, FEEDBACK, MESSAGE, RESULT, TURN, USAGE
from erp_ai.site.records import transaction
from erp_ai.site.saved import questions
from erp_ai.site.settings import stored

LOGS = (USAGE, AUDIT_LOG)


def delete_replaced_turns(conversation: str, turns: Sequence[str]) -> None:
    """Delete `turns` but keep their feedback, which is deleted with `conversation`."""
    if turns:
        frappe.db.set_value(FEEDBACK, {"name": ("in", turns)}, "conversation", conversation, update_modified=False)
        _delete_turns(turns)


def _delete_turns(turns: Sequence[str]) -> None:
    if turns:
        for doctype, column in ((TURN, "name"), (MESSAGE, "turn"), (RESULT, "turn")):
            frappe.db.delete(doctype, {column: ("in", turns)})
        events.forget(turns)


def delete_conversation(conversation: str) -> None:
    # Writers lock the conversation or the turn that they add to, so in this order nothing is left behind.
    frappe.db.delete(CONVERSATION, {"name": conversation})
    states = dict(frappe.db.get_values(TURN, {"conversation": conversation}, ["name", "state"], for_update=True))
    for turn, state in states.items():
        if state != "done":
            dispatch.stop_after_commit(turn)
    frappe.db.delete(FEEDBACK, {"conversation": conversation})
    if states:
        frappe.db.delete(FEEDBACK, {"name": ("in", list(states))})
    _delete_turns(list(states))


def forget_user(user: Any, _event: str) -> None:
    """Delete what `user` wrote. The audit trail and the usage hold none of it, and stay until they expire."""
    for conversation in frappe.get_all(CONVERSATION, {"user": user.name}, pluck="name"):
        delete_conversation(conversation)
    questions.forget_user(user.name)


def forget_anonymized_user(user: Any, event: str, *_rename_arguments: Any) -> None:
    """Handle `after_rename`: Frappe ends a personal data deletion by renaming `user` to the name of the request."""
    if frappe.db.exists("Personal Data Deletion Request", user.name):
        forget_user(user, event)


def delete_expired() -> None:
    if days := stored().conversation_days:
        for conversation in frappe.get_all(CONVERSATION, {"modified": _older_than(days)}, pluck="name"):
            with transaction():
                delete_conversation(conversation)
    if days := stored().result_days:
        frappe.db.delete(RESULT, {"creation": _older_than(days)})
    if days := stored().log_days:
        for doctype in LOGS:
            frappe.db.delete(doctype, {"creation": _older_than(days)})


def _older_than(days: int) -> tuple[str, Any]:
    return "<", add_days(now_datetime(), -days)
