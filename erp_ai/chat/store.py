"""Where one user's conversations are kept. Another user's id is as unknown here as one that never existed."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Protocol

from pydantic import BaseModel, Field

from erp_ai.agent.events import Ending, Failure, Step
from erp_ai.agent.request import Request
from erp_ai.errors import Fixable
from erp_ai.llm.endpoint import Message, Usage
from erp_ai.results import Result

State = Literal["queued", "running", "done"]
Rating = Literal["up", "down"]

MAX_TITLE = 140  # of a conversation or a saved question
UNKNOWN = "There is no such conversation. It may have been deleted."
BUSY = "This conversation is still answering a question. Wait for it, or stop it."


def checked_title(title: str) -> str:
    if not 0 < len(title) <= MAX_TITLE:
        raise Fixable(f"A title has 1 to {MAX_TITLE} characters.")
    return title


class Summary(BaseModel):
    id: str
    title: str
    modified: datetime


class Turn(BaseModel):
    id: str
    conversation: str
    request: Request
    state: State = "queued"
    steps: list[Step] = []
    ending: Ending | None = Field(default=None, discriminator="type")
    usage: Usage = Usage()
    seconds: float = 0
    rating: Rating | None = None
    replaces: list[str] = []  # the ids of the turns that are deleted if this one succeeds

    @property
    def cancelled(self) -> bool:
        return isinstance(self.ending, Failure) and self.ending.kind == "cancelled"

    @property
    def result_ids(self) -> list[str]:
        return [step.result for step in self.steps if step.result]

    def requeued(self) -> "Turn":
        """As it waits for a background worker. With no model call to lose, it starts again."""
        request = self.request.model_copy(update={"background": True})
        steps = self.steps if self.usage.calls else []
        return self.model_copy(update={"state": "queued", "request": request, "steps": steps})


class Store(Protocol):
    """Every write lasts once it returns. An unknown conversation or turn raises `Refused(UNKNOWN)`."""

    def conversations(self, search: str, start: int, limit: int) -> Sequence[Summary]:
        """Newest first. `search` looks in titles and questions."""

    def rename(self, conversation: str, title: str) -> None: ...

    def delete(self, conversation: str) -> None:
        """With its turns, messages, results, events and feedback."""

    def begin(self, request: Request, conversation: str | None, key: str | None, replace: str | None) -> Turn:
        """Store a queued turn and have `Chat.run` called for it in the background, all or nothing.

        With no `conversation` it starts one, titled `request.title`. A `key` that this user has sent before gives that
        turn again. `replace` determines the new turn's `replaces`; nothing is deleted yet. Raises
        `TurnError("limit", …)`: with `BUSY` if the conversation has a turn that is not done, or when the user is past a
        limit.
        """

    def turns(self, conversation: str) -> Sequence[Turn]:
        """Oldest first."""

    def turn(self, turn: str) -> Turn: ...

    def update(self, turn: Turn, expected: Sequence[State]) -> bool:
        """Save the turn only if its stored state is one of `expected`. Of two racing calls, one wins.

        Saving it as done atomically deletes the turns that it makes obsolete, but not their feedback.
        """

    def requeue(self, turn: Turn) -> bool:
        """If the turn is running, store it `requeued` and have it run. One that starts again loses its messages."""

    def stopped(self, turn: str) -> bool:
        """Whether the turn is done or deleted. Asked several times a second while it runs."""

    def stalled(self, turn: Turn) -> str | None:
        """If nothing will ever finish this turn: why, and what to do."""

    def rate(self, turn: str, rating: Rating | None, comment: str) -> None: ...

    def messages(self, conversation: str) -> Mapping[str, Sequence[Message]]:
        """By turn, in order. The question is not among them: it is in the turn."""

    def append(self, turn: Turn, message: Message) -> None: ...

    def add_result(self, turn: Turn, result: Result) -> str:
        """Returns its id: r1, r2, … within the conversation."""

    def result(self, conversation: str, result: str) -> Result | None: ...

    def publish(self, turn: Turn, event: dict[str, Any]) -> None:
        """Add `turn` and `seq` (1, 2, …) to the event, keep it for `events`, and push it to the user if possible."""

    def events(self, turn: str, after: int) -> Sequence[dict[str, Any]]:
        """These may be lost; the turn never is."""
