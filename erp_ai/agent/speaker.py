"""The model's side of a turn: what it is sent, and what the user sees while it writes."""

import time
from typing import Any

from erp_ai.agent import history
from erp_ai.agent.briefing import brief
from erp_ai.agent.events import Status, Text
from erp_ai.agent.prompts import prompt
from erp_ai.agent.request import Request
from erp_ai.agent.toolbox import definition
from erp_ai.agent.work import Draft, Work
from erp_ai.errors import TurnError
from erp_ai.knowledge.erpnext import PACK
from erp_ai.language import _
from erp_ai.llm.endpoint import Message
from erp_ai.llm.models import Models, Reply
from erp_ai.render.answer import draft

SECONDS_BETWEEN_DRAFTS = 0.08
CHARACTERS_PER_SECOND = 20_000  # each draft repeats the text, so long ones are sent less often


class Speaker:
    """Most questions need few words and three tools. The rest is sent once the model is seen to need it."""

    def __init__(self, request: Request, work: Work, models: Models) -> None:
        self._work, self._model, self._emit = work, models["chat"], work.context.emit
        self._question = request.message
        self._room = history.capacity(self._model.endpoint)
        self._next_draft = 0.0

        self._briefing = brief(request, work.context.source, work.context.notes)
        work.transcript.records.update(self._briefing.records)
        work.transcript.saw(self._briefing.reads)
        work.transcript.evidence.add_names(self._briefing.short)
        work.transcript.evidence.add_words(self._briefing.quotable)

    def ask(self) -> Reply:
        self._emit(Status(text=_("Thinking…")))
        is_halved = False
        while True:
            messages, tools = self._request()
            try:
                return self._model.ask(messages, tools, self._show)
            except TurnError as error:
                if error.kind != "context" or is_halved:
                    raise
            capacity = history.capacity(self._model.endpoint)  # lower if the server's context has proved smaller
            if capacity < min(self._room, history.size([*tools, *messages])):
                self._room = capacity
            else:
                self._room = history.size([*tools, messages[0]]) + history.size(messages[1:]) // 2
                is_halved = True

    def request_repair(self, rejected: Draft) -> None:
        """Neither message is stored: later turns need only the answer that the user got."""
        faults = "\n".join(f"- {fault}" for fault in rejected.faults)
        request = {"role": "user", "content": prompt("repair").format(faults=faults)}
        self._work.transcript.current += [rejected.message, request]

    def _request(self) -> tuple[list[Message], list[dict[str, Any]]]:
        transcript, toolbox, briefing = self._work.transcript, self._work.toolbox, self._briefing
        bare, *rest = transcript.current
        used = history.called(message for turn in (*transcript.earlier, rest) for message in turn)
        more = self._work.needs_more or self._model.writes_calls  # usually a small one, which knows no ERPNext
        names = toolbox.all() if more else toolbox.first([*briefing.tools, *used])
        tools = [definition(name) for name in names]
        system = {"role": "system", "content": self._instructions(more, reading=bool(used))}
        briefed = f"<context>\n{briefing.full if more else briefing.short}\n</context>\n{self._question}"
        budget = self._room - history.size(tools)
        question = {**bare, "content": briefed}
        current = [question if history.size([system, question]) <= budget else bare, *rest]
        return history.trim(system, transcript.earlier, current, budget), tools

    def _instructions(self, more: bool, reading: bool) -> str:
        """They start the same in every turn, so that providers can cache them."""
        source = self._work.context.source
        profile, parts = source.profile(), [prompt("chat")]
        if PACK.applies(source):
            parts.append(PACK.rules if more else PACK.gist)
        if profile.desk:
            parts.append(f"Form links: {profile.desk}/item/new")
        if reading:
            parts += [prompt("reading"), f"Number format: {profile.number_format}"]
        return "\n".join(parts)

    def _show(self, text: str) -> None:
        now = time.monotonic()
        if now >= self._next_draft:
            self._next_draft = now + SECONDS_BETWEEN_DRAFTS + len(text) / CHARACTERS_PER_SECOND
            self._emit(Text(text=text, html=draft(text)))
