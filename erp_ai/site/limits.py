"""What each user may use. It is counted apart from conversations, which users can delete."""

import time
from contextlib import suppress
from datetime import timedelta

import frappe
from frappe.utils import now_datetime, today
from redis.exceptions import RedisError

from erp_ai.errors import TurnError
from erp_ai.language import _
from erp_ai.site import dispatch
from erp_ai.site.doctypes import TURN, USAGE
from erp_ai.site.records import insert
from erp_ai.site.settings import can_configure, stored


def admit_turn(user: str, turn: str, scheduled: bool = False) -> None:
    """Count a new turn, or refuse it. The caller keeps the user's other sends out meanwhile.

    A scheduled turn calls no model and has nobody to try again, so it neither meets a limit nor uses one up.
    """
    if not scheduled and (reason := _past_a_limit(user)):
        raise TurnError("limit", reason)
    insert(USAGE, turn, user=user, scheduled=int(scheduled))


def admit_call() -> None:
    """For the methods that do their work in a web worker."""
    limit = stored().calls_per_minute
    key = frappe.cache.make_key(f"erp_ai:calls:{frappe.session.user}:{int(time.time() // 60)}")
    with suppress(RedisError):
        if 0 < limit < frappe.cache.pipeline().incr(key).expire(key, 60).execute()[0]:
            raise TurnError("limit", _("You can make {0} direct calls a minute. Wait a moment.", limit))


def _past_a_limit(user: str) -> str:
    limits = stored()
    asked = {"user": user, "scheduled": 0, "helper": 0, "creation": (">", now_datetime() - timedelta(minutes=1))}
    if 0 < limits.questions_per_minute <= frappe.db.count(USAGE, asked):
        return _("You can ask {0} questions a minute. Wait a moment.", limits.questions_per_minute)
    if 0 < limits.running_turns <= _unfinished(user):
        return _("You can have {0} questions in progress. Wait for one, or stop it.", limits.running_turns)
    if 0 < limits.daily_tokens <= _tokens_today(user):
        token_limit = f"{limits.daily_tokens:,}"
        if can_configure(user):
            return _("You have used today's {0} tokens. Raise the limit in ERP AI Settings.", token_limit)
        return _("You have used today's {0} tokens. An administrator can raise this.", token_limit)
    return ""


def _unfinished(user: str) -> int:
    asked = {"user": user, "state": ("in", ("queued", "running")), "subscription": ("is", "not set")}
    turns = frappe.get_all(TURN, asked, pluck="name")
    return sum(not dispatch.stalled(turn) for turn in turns)


def _tokens_today(user: str) -> int:
    sql = f"SELECT SUM(input_tokens + output_tokens) FROM `tab{USAGE}` WHERE user = %s AND creation >= %s"
    return int(frappe.db.sql(sql, (user, today()))[0][0] or 0)
