"""A turn's events: pushed to its user, and kept a while for a client that polls or has reconnected.

They live in Frappe's cache, which may lose them or be down. The turn itself is in the database and goes on regardless.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import frappe
from frappe.realtime import get_user_room
from redis.exceptions import RedisError

KEPT_SECONDS = 900


class Events:
    def __init__(self, turn: str) -> None:
        self._turn = turn
        self._log, self._counter = (frappe.cache.make_key(f"erp_ai:{part}:{turn}") for part in ("events", "seq"))
        self._last = 0
        self._last_text = 0

    def publish(self, event: dict[str, Any], user: str) -> None:
        numbered = {**event, "turn": self._turn, "seq": self._next()}
        with suppress(RedisError):
            self._keep(numbered)
        with suppress(RedisError):
            # Given only `user`, Frappe prefers the room of the current task, which anyone may join.
            frappe.publish_realtime("erp_ai", numbered, room=get_user_room(user))

    def after(self, seq: int) -> list[dict[str, Any]]:
        with suppress(RedisError):
            return [json.loads(event) for event in frappe.cache.zrangebyscore(self._log, f"({seq}", "+inf")]
        return []

    def _next(self) -> int:
        """Shared, as another process may end the turn, and never going back, even if Redis forgets."""
        self._last += 1
        with suppress(RedisError):
            steps = frappe.cache.pipeline().set(self._counter, self._last - 1, nx=True, ex=KEPT_SECONDS)
            self._last = max(self._last, steps.incr(self._counter).execute()[1])
        return self._last

    def _keep(self, event: dict[str, Any]) -> None:
        steps = frappe.cache.pipeline()
        if event["type"] == "text":
            # Each holds the whole answer so far: keeping them all would take the square of its length.
            steps.zremrangebyscore(self._log, self._last_text, self._last_text)
            self._last_text = event["seq"]
        steps.zadd(self._log, {json.dumps(event): event["seq"]}).expire(self._log, KEPT_SECONDS).execute()


def forget(turns: Iterable[str]) -> None:
    if keys := [f"erp_ai:events:{turn}" for turn in turns]:
        frappe.cache.delete_value(keys)
