"""Who gets a saved question, and when. Users subscribe only themselves."""

from typing import Any

import frappe
from frappe.utils import get_system_timezone, now_datetime

from erp_ai.chat.saving.schedule import Schedule
from erp_ai.errors import TurnError, validated
from erp_ai.site.doctypes import SAVED_QUESTION, SUBSCRIPTION
from erp_ai.site.records import insert, new_name
from erp_ai.site.saved import notices

MAX_SUBSCRIPTIONS = 100


def put(saved: str, given: dict[str, Any] | None) -> None:
    """Set the current user's schedule for a saved question, or with None remove it."""
    key = {"user": frappe.session.user, "saved": saved}
    if given is None:
        end(**key)
        return
    schedule = validated(Schedule, given)
    values = {"content": schedule.model_dump_json(), "next_run": schedule.after(now_datetime())}
    if name := frappe.db.get_value(SUBSCRIPTION, key, for_update=True):
        frappe.db.set_value(SUBSCRIPTION, name, values)
    elif frappe.db.count(SUBSCRIPTION, {"user": frappe.session.user}) < MAX_SUBSCRIPTIONS:
        insert(SUBSCRIPTION, new_name(), **key, **values)
    else:
        raise TurnError("limit", f"You can have {MAX_SUBSCRIPTIONS} schedules. Remove one first.")


def schedule(subscription: str) -> Schedule | None:
    content = frappe.db.get_value(SUBSCRIPTION, {"name": subscription}, "content")
    return Schedule.model_validate_json(content) if content else None


def mine() -> dict[str, dict[str, Any]]:
    """By saved question."""
    rows = frappe.get_all(SUBSCRIPTION, {"user": frappe.session.user}, ["saved", "content", "next_run"])
    return {
        row.saved: {
            **Schedule.model_validate_json(row.content).model_dump(),
            "next_run": f"{row.next_run:%Y-%m-%d %H:%M}",
            "time_zone": get_system_timezone(),
        }
        for row in rows
    }


def end(**which: str) -> None:
    frappe.db.delete(SUBSCRIPTION, which)


def end_others(saved: str, owner: str) -> None:
    """They are told, or an alert that had ended would look like one with nothing to report."""
    others = {"saved": saved, "user": ("!=", owner)}
    title = frappe.db.get_value(SAVED_QUESTION, {"name": saved}, "title")
    for row in frappe.get_all(SUBSCRIPTION, others, ["name", "user"]):
        notices.notify(row.user, notices.WITHDRAWN, key=row.name, shared_title=title)
    frappe.db.delete(SUBSCRIPTION, others)
