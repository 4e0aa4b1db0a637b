"""Conversations that last as long as the process: the store of the `erp-ai` command."""

import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from erp_ai.agent.request import Request
from erp_ai.chat.replacement import find_obsolete_ids, find_replaced_ids
from erp_ai.chat.store import BUSY, UNKNOWN, Rating, State, Summary, Turn
from erp_ai.errors import Refused, TurnError
from erp_ai.llm.endpoint import Message
from erp_ai.results import Result


@dataclass
class _Kept:
    turn: Turn
    key: str | None
    messages: list[Message] = field(default_factory=list)
    events: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Feedback:
    turn: Turn
    rating: Rating
    comment: str


class MemoryStore:
    def __init__(self, dispatch: Callable[[str], object]) -> None:
        """`dispatch` is given the id of each new turn, to have it run."""
        self._dispatch = dispatch
        self._lock = threading.RLock()
        self._summaries: dict[str, Summary] = {}
        self._turns: dict[str, _Kept] = {}
        self._results: dict[str, dict[str, Result | None]] = {}  # None once deleted, so that no id is reused
        self.feedback: dict[str, Feedback] = {}  # by turn id

    def conversations(self, search: str, start: int, limit: int) -> Sequence[Summary]:
        with self._lock:
            wanted = search.casefold()
            turns = (kept.turn for kept in self._turns.values())
            asked = {turn.conversation for turn in turns if wanted in turn.request.message.casefold()}
            found = [each for each in self._summaries.values() if each.id in asked or wanted in each.title.casefold()]
        return sorted(found, key=lambda summary: summary.modified, reverse=True)[start : start + limit]

    def rename(self, conversation: str, title: str) -> None:
        self._summary(conversation).title = title

    def delete(self, conversation: str) -> None:
        with self._lock:
            for turn in self.turns(conversation):
                del self._turns[turn.id]
            del self._summaries[conversation], self._results[conversation]
            self.feedback = {key: item for key, item in self.feedback.items() if item.turn.conversation != conversation}

    def begin(self, request: Request, conversation: str | None, key: str | None, replace: str | None) -> Turn:
        with self._lock:
            if key and (sent := next((kept for kept in self._turns.values() if kept.key == key), None)):
                return sent.turn
            earlier = self.turns(conversation) if conversation else []
            if any(turn.state != "done" for turn in earlier):
                raise TurnError("limit", BUSY)
            replaces = find_replaced_ids(earlier, replace)
            if not conversation:
                conversation = secrets.token_hex(8)
                self._summaries[conversation] = Summary(id=conversation, title=request.title, modified=datetime.now())
                self._results[conversation] = {}
            self._summaries[conversation].modified = datetime.now()
            turn = Turn(id=secrets.token_hex(8), conversation=conversation, request=request, replaces=replaces)
            self._turns[turn.id] = _Kept(turn, key)
        self._dispatch(turn.id)
        return turn

    def turns(self, conversation: str) -> Sequence[Turn]:
        return [kept.turn for kept in self._of(conversation)]

    def turn(self, turn: str) -> Turn:
        return self._kept(turn).turn.model_copy(deep=True)

    def update(self, turn: Turn, expected: Sequence[State]) -> bool:
        with self._lock:
            kept = self._turns.get(turn.id)
            if kept is None or kept.turn.state not in expected:
                return False
            kept.turn = turn.model_copy(deep=True)
            if turn.state == "done":
                for turn_id in find_obsolete_ids(self.turns(turn.conversation), turn):
                    self._results[turn.conversation].update(dict.fromkeys(self._turns.pop(turn_id).turn.result_ids))
            return True

    def requeue(self, turn: Turn) -> bool:
        if moved := self.update(turn.requeued(), expected=["running"]):
            if not turn.usage.calls:
                self._kept(turn.id).messages.clear()
            self._dispatch(turn.id)
        return moved

    def stopped(self, turn: str) -> bool:
        kept = self._turns.get(turn)
        return kept is None or kept.turn.state == "done"

    def stalled(self, turn: Turn) -> str | None:
        return None  # the turn cannot outlive whatever runs it

    def rate(self, turn: str, rating: Rating | None, comment: str) -> None:
        with self._lock:
            rated = self._kept(turn).turn
            rated.rating = rating
            if rating:
                self.feedback[turn] = Feedback(rated, rating, comment)
            else:
                self.feedback.pop(turn, None)

    def messages(self, conversation: str) -> Mapping[str, Sequence[Message]]:
        return {kept.turn.id: list(kept.messages) for kept in self._of(conversation)}

    def append(self, turn: Turn, message: Message) -> None:
        self._kept(turn.id).messages.append(message)

    def add_result(self, turn: Turn, result: Result) -> str:
        with self._lock:
            results = self._results[self._summary(turn.conversation).id]
            name = f"r{len(results) + 1}"
            results[name] = result
            return name

    def result(self, conversation: str, result: str) -> Result | None:
        return self._results[self._summary(conversation).id].get(result)

    def publish(self, turn: Turn, event: dict[str, Any]) -> None:
        with self._lock:
            if kept := self._turns.get(turn.id):
                kept.events.append({**event, "turn": turn.id, "seq": len(kept.events) + 1})

    def events(self, turn: str, after: int) -> Sequence[dict[str, Any]]:
        return self._kept(turn).events[after:]

    def _summary(self, conversation: str) -> Summary:
        if summary := self._summaries.get(conversation):
            return summary
        raise Refused(UNKNOWN)

    def _kept(self, turn: str) -> _Kept:
        if kept := self._turns.get(turn):
            return kept
        raise Refused(UNKNOWN)

    def _of(self, conversation: str) -> list[_Kept]:
        with self._lock:
            self._summary(conversation)
            return [kept for kept in self._turns.values() if kept.turn.conversation == conversation]
