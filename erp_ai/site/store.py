"""One user's conversations in the site's database. Each method is a transaction of its own."""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import frappe
from frappe.utils import now_datetime

from erp_ai.agent.events import Answer
from erp_ai.agent.request import Request
from erp_ai.chat.replacement import find_obsolete_ids, find_replaced_ids
from erp_ai.chat.store import BUSY, UNKNOWN, Rating, State, Summary, Turn
from erp_ai.errors import Refused, TurnError
from erp_ai.llm.endpoint import Message
from erp_ai.results import Result
from erp_ai.site import dispatch, limits, retention, usage
from erp_ai.site.doctypes import CONVERSATION, FEEDBACK, MESSAGE, RESULT, TURN
from erp_ai.site.events import Events
from erp_ai.site.records import insert, new_name, transaction

MAX_RESTARTS = 2


class SiteStore:
    def __init__(self, user: str) -> None:
        self._user = user
        self._events: dict[str, Events] = {}

    @transaction()
    def conversations(self, search: str, start: int, limit: int) -> Sequence[Summary]:
        rows = frappe.db.sql(
            f"""SELECT name AS id, title, modified FROM `tab{CONVERSATION}` c
            WHERE user = %(user)s AND (LOCATE(%(search)s, title) OR EXISTS (
                SELECT 1 FROM `tab{TURN}` WHERE conversation = c.name AND LOCATE(%(search)s, question)))
            ORDER BY modified DESC LIMIT %(limit)s OFFSET %(start)s""",
            {"user": self._user, "search": search, "limit": limit, "start": min(start, 2**31)},
            as_dict=True,
        )
        return [Summary(**row) for row in rows]

    @transaction()
    def rename(self, conversation: str, title: str) -> None:
        frappe.db.set_value(CONVERSATION, self._lock(conversation).name, "title", title, update_modified=False)

    @transaction()
    def delete(self, conversation: str) -> None:
        retention.delete_conversation(self._lock(conversation).name)

    def begin(self, request: Request, conversation: str | None, key: str | None, replace: str | None) -> Turn:
        send_key = key and hashlib.sha256(key.encode(errors="replace")).hexdigest()
        with transaction():
            # One send at a time for each user, so that two tabs cannot both pass the checks below.
            frappe.db.get_value("User", self._user, "name", for_update=True)
            if conversation:
                conversation = self._lock(conversation).name
            if send_key and (sent := self._turns(send_key=send_key)):
                return sent[0]
            position = self._get_next_position(conversation)
            earlier = self._turns(conversation=conversation) if conversation and replace else []
            turn = Turn(id=new_name(), conversation=conversation or new_name(), request=request, ending=None)
            turn.replaces = find_replaced_ids(earlier, replace)
            limits.admit_turn(self._user, turn.id, scheduled=bool(request.subscription))
            if conversation:
                frappe.db.set_value(CONVERSATION, conversation, "modified", now_datetime(), update_modified=False)
            else:
                insert(CONVERSATION, turn.conversation, user=self._user, title=request.title)
            place = {"user": self._user, "conversation": turn.conversation, "position": position}
            away = {"delivery": "notify" if request.background else "", "subscription": request.subscription}
            insert(TURN, turn.id, **place, **away, **_progress(turn), send_key=send_key, question=request.message)
        dispatch.enqueue(turn.id)
        return turn

    @transaction()
    def turns(self, conversation: str) -> Sequence[Turn]:
        return self._turns(conversation=self._own(CONVERSATION, conversation).name)

    @transaction()
    def turn(self, turn: str) -> Turn:
        return _read(self._own(TURN, turn, "content", "rating"))

    @transaction()
    def update(self, turn: Turn, expected: Sequence[State]) -> bool:
        if ends_replacement := turn.state == "done" and bool(turn.replaces):
            # Lock the conversation before any of its turns, as `delete` does, or the two could deadlock.
            frappe.db.get_value(CONVERSATION, turn.conversation, "name", for_update=True)
        state = frappe.db.get_value(TURN, {"name": turn.id, "user": self._user}, "state", for_update=True)
        if state in expected:
            frappe.db.set_value(TURN, turn.id, _progress(turn))
            if ends_replacement:
                obsolete_ids = find_obsolete_ids(self._turns(conversation=turn.conversation), turn)
                retention.delete_replaced_turns(turn.conversation, obsolete_ids)
            # The statement of a killed worker runs on in the database, like that of a cancelled turn.
            if turn.cancelled or (turn.state == "done" and not dispatch.alive(turn.id)):
                dispatch.stop_after_commit(turn.id)
        usage.record_usage(turn)
        return state in expected

    def requeue(self, turn: Turn) -> bool:
        with transaction():
            moved = self._own(TURN, turn.id, "state", for_update=True).state == "running"
            if moved:
                _requeue(turn)
            usage.record_usage(turn)
        if moved:
            dispatch.enqueue(turn.id)
        return bool(moved)

    @transaction()
    def stopped(self, turn: str) -> bool:
        return frappe.db.get_value(TURN, {"name": turn, "user": self._user}, "state") in (None, "done")

    def stalled(self, turn: Turn) -> str | None:
        """A saved question in the background costs no model call and has nobody to ask it again, so it restarts."""
        with transaction():
            reason = dispatch.stalled(turn.id)
            if reason != dispatch.INTERRUPTED or not (turn.request.saved and turn.request.background):
                return reason
            restarts = self._own(TURN, turn.id, "restarts", for_update=True).restarts
            if restarts >= MAX_RESTARTS or dispatch.alive(turn.id):
                return reason
            _requeue(turn, restarts=restarts + 1)
        dispatch.enqueue(turn.id)
        return None

    @transaction()
    def rate(self, turn: str, rating: Rating | None, comment: str) -> None:
        rated = _read(self._own(TURN, turn, "content", for_update=True))
        frappe.db.set_value(TURN, rated.id, "rating", rating, update_modified=False)
        frappe.db.delete(FEEDBACK, {"name": rated.id})
        if rating:
            answer = rated.ending.markdown if isinstance(rated.ending, Answer) else ""
            texts = {"comment": comment, "question": rated.request.message, "answer": answer}
            shared = {field: _without_tags(text) for field, text in texts.items()}
            insert(FEEDBACK, rated.id, user=self._user, rating=rating, **shared)

    @transaction()
    def messages(self, conversation: str) -> Mapping[str, Sequence[Message]]:
        within = {"conversation": self._own(CONVERSATION, conversation).name}
        by_turn: dict[str, list[Message]] = {
            turn: [] for turn in frappe.get_all(TURN, within, pluck="name", order_by="position")
        }
        for row in frappe.get_all(MESSAGE, within, ["turn", "content"], order_by="position"):
            by_turn[row.turn].append(json.loads(row.content))
        return by_turn

    @transaction()
    def append(self, turn: Turn, message: Message) -> None:
        self._own(TURN, turn.id, for_update=True)
        place = {"conversation": turn.conversation, "turn": turn.id}
        position = frappe.db.count(MESSAGE, {"turn": turn.id})
        insert(MESSAGE, new_name(), **place, position=position, content=json.dumps(message))

    def add_result(self, turn: Turn, result: Result) -> str:
        # Uncompressed, the escaping of quotes could take a large result past MariaDB's packet size.
        content = base64.b64encode(zlib.compress(result.dumps().encode(), level=1)).decode()
        with transaction():
            number = self._lock(turn.conversation).results + 1
            self._own(TURN, turn.id, for_update=True)
            frappe.db.set_value(CONVERSATION, turn.conversation, "results", number, update_modified=False)
            place = {"conversation": turn.conversation, "turn": turn.id}
            insert(RESULT, f"{turn.conversation}-r{number}", **place, content=content)
        return f"r{number}"

    @transaction()
    def result(self, conversation: str, result: str) -> Result | None:
        content = frappe.db.get_value(RESULT, f"{self._own(CONVERSATION, conversation).name}-{result}", "content")
        return Result.loads(zlib.decompress(base64.b64decode(content)).decode()) if content else None

    def publish(self, turn: Turn, event: dict[str, Any]) -> None:
        self._events.setdefault(turn.id, Events(turn.id)).publish(event, self._user)

    def events(self, turn: str, after: int) -> Sequence[dict[str, Any]]:
        return Events(self._own(TURN, turn).name).after(after)

    def _own(self, doctype: str, name: str, *fields: str, for_update: bool = False) -> Any:
        mine = {"name": name, "user": self._user}
        if row := frappe.db.get_value(doctype, mine, ["name", *fields], as_dict=True, for_update=for_update):
            return row
        raise Refused(UNKNOWN)

    def _lock(self, conversation: str) -> Any:
        return self._own(CONVERSATION, conversation, "results", for_update=True)

    def _turns(self, **filters: str) -> list[Turn]:
        rows = frappe.get_all(TURN, {"user": self._user, **filters}, ["content", "rating"], order_by="position")
        return [_read(row) for row in rows]

    def _get_next_position(self, conversation: str | None) -> int:
        """Return the position of a new turn. Raise `TurnError` if `conversation` has an unfinished turn."""
        within = {"conversation": conversation}
        rows = frappe.get_all(TURN, within, ["position", "state"], order_by="position") if conversation else []
        if any(row.state != "done" for row in rows):
            raise TurnError("limit", BUSY)
        return int(rows[-1].position) + 1 if rows else 0


def _progress(turn: Turn) -> dict[str, str]:
    return {"state": turn.state, "content": turn.model_dump_json(exclude={"rating"})}


def _requeue(turn: Turn, **values: int) -> None:
    frappe.db.set_value(TURN, turn.id, {**_progress(turn.requeued()), "delivery": "notify", **values})
    if not turn.usage.calls:
        for doctype in (MESSAGE, RESULT):
            frappe.db.delete(doctype, {"turn": turn.id})


def _without_tags(text: str) -> str:
    """The desk's report view shows any text field as HTML, Code included, and Frappe's own cleaning is passed by."""
    return re.sub(r"<(?=[A-Za-z/!?])", "< ", text)


def _read(row: Any) -> Turn:
    return Turn.model_validate({**json.loads(row.content), "rating": row.rating})
