"""Connects the agent to one stored turn."""

import math
from functools import partial
from typing import TYPE_CHECKING

from erp_ai.agent.events import Ending, Event, Failure, Question, Step
from erp_ai.agent.loop import carry_on, respond
from erp_ai.agent.toolbox import Toolbox
from erp_ai.agent.transcript import PastTurn, Transcript, dialogue
from erp_ai.agent.work import Outran, Work
from erp_ai.chat.store import Turn
from erp_ai.errors import STOPPED, Fixable, TurnError, bare_traceback
from erp_ai.llm.models import Models
from erp_ai.results import Result
from erp_ai.tools.base import Context

if TYPE_CHECKING:
    from erp_ai.chat.service import Chat


class Running:
    def __init__(self, chat: "Chat", turn: Turn) -> None:
        self._chat, self._store, self._turn = chat, chat.store, turn
        self._results: dict[str, Result | None] = {}

    def answer(self) -> Ending | None:
        """None if it must go on in the background."""
        try:
            return self._answer(self._work())
        except Outran:
            return None
        except TurnError as error:
            return Failure(kind=error.kind, message=error.message)
        except Fixable as error:
            return Failure(kind="tool_failures", message=str(error))
        except Exception as error:
            self._chat.log(bare_traceback(error))
            return Failure(kind="unavailable", message=self._chat.get_failure_message())

    def _answer(self, work: Work) -> Ending:
        turn = self._turn
        if turn.request.saved:
            saved = self._chat.saved(turn.request.saved)
            script = saved.script(self._chat.source)
            if answer := work.replay(script, reviewed=False, doubt=saved.doubt, borrowed=saved.borrowed):
                return answer
            raise work.failure()
        if turn.usage.calls:
            work.resume(self._store.messages(turn.conversation)[turn.id], turn.steps)
            return carry_on(turn.request, work)
        return respond(turn.request, work)

    def _work(self) -> Work:
        chat, turn = self._chat, self._turn
        settings, models = chat.settings(), None
        if settings.endpoint:
            stopped = partial(self._store.stopped, turn.id)
            models = Models(settings.endpoint, settings.overrides, settings.learned, stopped)
            models.usage = turn.usage
        others = [other for other in self._store.turns(turn.conversation) if other.id != turn.id]
        # The turns being replaced are still stored. Neither their messages nor their results may reach this one.
        self._results = {name: None for other in others if other.id in turn.replaces for name in other.result_ids}
        question, past = turn.request.message, self._past([other for other in others if other.id not in turn.replaces])
        context = Context(
            chat.source,
            self._stored,
            chat.notes(),
            settings,
            models,
            dialogue(turn.request, past, chat.source),
            self._emit,
        )
        transcript = Transcript(question, past, chat.source, partial(self._store.append, turn))
        seconds = math.inf if turn.request.background else chat.patience
        return Work(context, Toolbox(context, self._keep, chat.log), transcript, seconds)

    def _past(self, earlier: list[Turn]) -> list[PastTurn]:
        messages = self._store.messages(self._turn.conversation) if earlier else {}
        return [
            PastTurn(
                turn.request.message,
                messages.get(turn.id, ()),
                turn.ending.text if isinstance(turn.ending, Question) else "",
            )
            for turn in earlier
        ]

    def _keep(self, result: Result) -> str:
        name = self._store.add_result(self._turn, result)
        self._results[name] = result
        return name

    def _stored(self, name: str) -> Result | None:
        if name not in self._results:
            self._results[name] = self._store.result(self._turn.conversation, name)
        return self._chat.still_allowed(self._results[name])

    def _emit(self, event: Event) -> None:
        if isinstance(event, Step):
            self._turn.steps.append(event)
            self._store.update(self._turn, expected=["running"])
        if self._store.stopped(self._turn.id):
            raise TurnError("cancelled", STOPPED)
        self._store.publish(self._turn, event.model_dump(mode="json"))
