"""Puts each question to each model, through the same chat service that people use."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from multiprocessing.pool import ThreadPool

from erp_ai.agent.events import Answer, Failure
from erp_ai.agent.settings import Settings
from erp_ai.chat.memory import MemoryStore
from erp_ai.chat.service import Chat
from erp_ai.chat.store import Turn
from erp_ai.errors import Fixable, TurnError
from erp_ai.evaluation.judge import Outcome, judge
from erp_ai.evaluation.questions import Case, with_gold
from erp_ai.knowledge.notes import Notes
from erp_ai.results import Result
from erp_ai.source import Source

FATAL = ("not_configured", "auth")  # every other question would end the same way


@dataclass(frozen=True)
class Attempt:
    model: str
    case: Case
    turn: Turn
    outcome: Outcome
    results: Mapping[str, Result] = field(default_factory=dict)  # of the conversation so far, to judge it again

    @property
    def confident_wrong(self) -> bool:
        """Wrong, with nothing to warn the reader."""
        ending = self.turn.ending
        return self.outcome == "wrong" and isinstance(ending, Answer) and ending.grade != "unverified"


class _Store(MemoryStore):
    """Runs nothing by itself, and stops its turns when the whole run is given up."""

    def __init__(self, abandoned: threading.Event) -> None:
        super().__init__(lambda _: None)
        self._abandoned = abandoned

    def stopped(self, turn: str) -> bool:
        return self._abandoned.is_set() or super().stopped(turn)


@dataclass
class Evaluation:
    """`open_source` takes a question's user, or "" for the one who reads the gold. Each thread calls it for itself."""

    cases: Sequence[Case]
    open_source: Callable[[str], AbstractContextManager[Source]]
    notes: Notes = field(default_factory=Notes)
    check: bool = False

    def run(
        self, contenders: Sequence[Settings], jobs: int = 1, progress: Callable[[Attempt], object] = lambda _: None
    ) -> list[Attempt]:
        """By model, then in the order of the questions."""
        if not self.cases:
            raise Fixable("There are no questions to ask.")
        for settings in contenders:
            if not settings.endpoint:
                raise TurnError("not_configured", settings.setup_help)
        conversations: dict[tuple[str, str], list[Case]] = {}
        with self.open_source("") as source:  # first, so that a fault in the gold costs no model calls
            for case in self.cases:
                key = (case.conversation, "" if case.conversation else case.id)
                conversations.setdefault(key, []).append(with_gold(case, source))
        abandoned = threading.Event()
        work = [(cases, settings) for settings in contenders for cases in conversations.values()]
        # Unlike an executor, this pool does not wait for its threads, so Ctrl+C need not outlast a slow statement.
        with ThreadPool(jobs) as pool:
            try:
                finished = pool.imap_unordered(lambda each: self._converse(*each, abandoned, progress), work)
                attempts = [attempt for conversation in finished for attempt in conversation]
            finally:
                abandoned.set()
        models = [settings.endpoint.model for settings in contenders if settings.endpoint]
        places = {case.id: place for place, case in enumerate(self.cases)}
        return sorted(attempts, key=lambda attempt: (models.index(attempt.model), places[attempt.case.id]))

    def _converse(
        self, cases: list[Case], settings: Settings, abandoned: threading.Event, progress: Callable[[Attempt], object]
    ) -> list[Attempt]:
        assert settings.endpoint
        unaided, notes = replace(settings, use_verified=False), replace(self.notes, verified=())
        attempts, conversation = [], None
        results: dict[str, Result] = {}
        with self.open_source(cases[0].user) as source:
            chat = Chat(_Store(abandoned), lambda: source, lambda: unaided, lambda: notes)
            for case in cases:
                sent = chat.send(case.question, conversation, check=self.check)
                conversation = sent["conversation"]
                chat.run(sent["turn"])
                if abandoned.is_set():
                    break
                turn = chat.store.turn(sent["turn"])
                if isinstance(turn.ending, Failure) and turn.ending.kind in FATAL:
                    raise TurnError(turn.ending.kind, turn.ending.message)
                for step in turn.steps:
                    if step.result and (result := chat.store.result(conversation, step.result)):
                        results[step.result] = result
                outcome = judge(case, turn, results.get, source.profile())
                attempts.append(Attempt(settings.endpoint.model, case, turn, outcome, dict(results)))
                progress(attempts[-1])
        return attempts
