"""The operations behind docs/api.md, for one user."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from erp_ai.agent.events import Ending, Failure, Status
from erp_ai.agent.request import Page, Request
from erp_ai.agent.settings import Settings
from erp_ai.chat.downloads import export_result, get_export_refusal
from erp_ai.chat.saving.question import SavedQuestion
from erp_ai.chat.store import MAX_TITLE, Rating, Store, Turn, checked_title
from erp_ai.errors import STOPPED, Fixable, Refused, TurnError, validated
from erp_ai.knowledge.notes import Notes
from erp_ai.language import _
from erp_ai.results import Result, to_wire
from erp_ai.source import Source

MAX_TURNS = 500
MAX_FAILED_REPLACEMENTS = 50  # that a full conversation can hold beyond MAX_TURNS
MAX_COMMENT = 5_000
PAGE_OF_CONVERSATIONS = 50
MOVED = "This is taking a while, so it goes on in the background…"
CRASHED = "Something went wrong on our side, and was logged. Please try again."


def _nothing_saved(_: str) -> SavedQuestion:
    raise Refused("Questions can be saved only on a site.")


@dataclass
class Chat:
    """Methods import the agent when they need it: a web worker that only sends and polls never loads it."""

    store: Store
    open_source: Callable[[], Source]
    settings: Callable[[], Settings] = Settings
    notes: Callable[[], Notes] = Notes
    log: Callable[[str], None] = logging.getLogger("erp_ai").error  # takes a traceback that holds no data
    saved: Callable[[str], SavedQuestion] = _nothing_saved  # by id, if this user may run it
    patience: float = math.inf  # seconds, after which a turn moves to the background
    get_failure_message: Callable[[], str] = lambda: CRASHED  # for the user, about an error that was logged

    @cached_property
    def source(self) -> Source:
        return self.open_source()

    def start(self, page: dict[str, Any] | None = None) -> dict[str, Any]:
        from erp_ai.knowledge.verified import starters

        return {
            "configured": self.settings().endpoint is not None,
            "starters": starters(self.source, self.notes(), validated(Page, page) if page else None),
            "number_format": self.source.profile().number_format,
        }

    def send(
        self,
        message: str = "",
        conversation: str | None = None,
        page: dict[str, Any] | None = None,
        check: bool = False,
        key: str | None = None,
        replace: str | None = None,
        background: bool = False,
        saved: str | None = None,
    ) -> dict[str, str]:
        asked: dict[str, Any] = {"message": message, "page": page, "check": check}
        if saved:
            asked = {"message": self.saved(saved).title, "saved": saved}
        request = validated(Request, {**asked, "background": background})
        turn_limit = MAX_TURNS + MAX_FAILED_REPLACEMENTS if replace else MAX_TURNS
        if conversation and len(self._turns(conversation)) >= turn_limit:
            raise TurnError("limit", _("A conversation holds {0} questions. Start a new one.", MAX_TURNS))
        turn = self.store.begin(request, conversation or None, key or None, replace or None)
        return {"conversation": turn.conversation, "turn": turn.id}

    def run(self, turn: str) -> None:
        """Answer a queued turn. Called twice, it answers once."""
        from erp_ai.chat.running import Running

        queued = self.store.turn(turn)
        running = queued.model_copy(update={"state": "running"})
        if self.store.update(running, expected=["queued"]):
            started = time.monotonic()
            ending = Running(self, running).answer()
            running.seconds = round(running.seconds + time.monotonic() - started, 3)
            if ending:
                self.finish(running, ending)
            elif self.store.requeue(running):
                moved = {"background": True, "steps": len(running.requeued().steps)}
                self.store.publish(running, Status(text=_(MOVED)).model_dump() | moved)

    def events(self, turn: str, after: int = 0) -> dict[str, Any]:
        current = self._settled(self.store.turn(turn))
        done = current.state == "done"
        events = list(self.store.events(turn, max(after, 0)))
        return {"events": events, "done": done, "turn": current.model_dump(mode="json") if done else None}

    def cancel(self, turn: str) -> None:
        """Ends the turn here and now; whoever is running it notices and gives up."""
        self.finish(self.store.turn(turn), Failure(kind="cancelled", message=STOPPED))

    def conversations(self, search: str = "", start: int = 0) -> list[dict[str, Any]]:
        found = self.store.conversations(search.strip()[:MAX_TITLE], max(start, 0), PAGE_OF_CONVERSATIONS)
        return [summary.model_dump(mode="json") for summary in found]

    def conversation(self, conversation: str) -> list[dict[str, Any]]:
        return [turn.model_dump(mode="json") for turn in self._turns(conversation)]

    def rename(self, conversation: str, title: str) -> None:
        self.store.rename(conversation, checked_title(title.strip()))

    def delete(self, conversation: str) -> None:
        self.store.delete(conversation)

    def feedback(self, turn: str, rating: Rating | None = None, comment: str = "") -> None:
        if rating not in ("up", "down", None) or len(comment) > MAX_COMMENT:
            raise Fixable(f"A rating is up, down or null, with a comment of at most {MAX_COMMENT:,} characters.")
        self.store.rate(turn, rating, comment)

    def result_page(
        self,
        conversation: str,
        result: str,
        start: int = 0,
        sort: str | None = None,
        descending: bool = False,
        columns: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> dict[str, str]:
        from erp_ai.render.tables import page

        found = self.result(conversation, result)
        return {"html": page(found, result, self.source.profile(), start, sort, descending, columns, limit)}

    def export(self, conversation: str, result: str, format: str = "csv", limit: int | None = None) -> bytes:
        return export_result(self.source, self.result(conversation, result), format, limit)

    def export_refusal(self, conversation: str, result: str) -> str:
        return get_export_refusal(self.source, self.result(conversation, result))

    def query(self, sql: str) -> dict[str, Any]:
        result = self.source.query(sql)
        rows = [[to_wire(value) for value in row] for row in result.rows]
        return {"columns": result.columns, "rows": rows, "truncated": result.truncated}

    def run_tool(self, name: str, arguments: dict[str, Any] | str) -> dict[str, str]:
        from erp_ai.agent.toolbox import Toolbox
        from erp_ai.tools.base import Context

        toolbox = Toolbox(Context(self.source, notes=self.notes()), lambda result: "r1", self.log)
        return {"content": toolbox.run(name, arguments).content}

    def still_allowed(self, result: Result | None) -> Result | None:
        """A stored result may be used only while the user's access is what it was when it was read."""
        if result and self.source.stamp(result.reads) != result.stamp:
            raise Refused("Your permissions have changed since this result was read. Ask the question again.")
        return result

    def result(self, conversation: str, result: str) -> Result:
        self.source.refresh()
        if found := self.still_allowed(self.store.result(conversation, result)):
            return found
        raise Fixable("That result is no longer stored. Ask the question again.")

    def _turns(self, conversation: str) -> list[Turn]:
        return [self._settled(turn) for turn in self.store.turns(conversation)]

    def _settled(self, turn: Turn) -> Turn:
        if turn.state != "done" and (reason := self.store.stalled(turn)):
            self.finish(turn, Failure(kind="unavailable", message=reason))
            return self.store.turn(turn.id)
        return turn

    def finish(self, turn: Turn, ending: Ending) -> None:
        if isinstance(ending, Failure):
            ending = Failure(kind=ending.kind, message=_(ending.message))
        done = turn.model_copy(update={"state": "done", "ending": ending})
        if self.store.update(done, expected=["queued", "running"]):
            self.store.publish(done, ending.model_dump(mode="json"))
