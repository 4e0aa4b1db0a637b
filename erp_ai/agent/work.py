"""Our side of a turn: run the calls, keep the record, and turn a reply into a checked answer."""

import json
import math
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from erp_ai.agent import history
from erp_ai.agent.conclusion import concluded
from erp_ai.agent.events import Answer, Grade, Question, Step
from erp_ai.agent.evidence import Evidence
from erp_ai.agent.template import filled, numbered, renumbered
from erp_ai.agent.toolbox import MORE, Outcome, Toolbox
from erp_ai.agent.transcript import Transcript
from erp_ai.errors import TurnError
from erp_ai.knowledge.notes import Call, Script
from erp_ai.language import _
from erp_ai.llm.endpoint import Message
from erp_ai.llm.models import Reply, ToolCall
from erp_ai.render.answer import Rendered, render
from erp_ai.results import Result, to_wire
from erp_ai.tools.base import Context, Output
from erp_ai.tools.preview import visible

MAX_CALLS = 25  # in one round
MAX_LISTED = 20
READ_NO_DATA = {MORE, "ask_user", "describe_doctype"}
TYPED = "Unverified, because they rest on numbers that the model supplied: {0}"
SUPPLIED = "Unverified, because they rest on numbers that the author of this question supplied: {0}"
NOT_DATA = "(Not from your data: {0}.)"
CUT = "The model reached its length limit, so this answer is incomplete."


class Outran(Exception):
    """The turn needs more time than this worker gives it. It has a call outstanding, which `Work.resume` makes."""


@dataclass(frozen=True)
class Draft:
    message: Message
    answer: Answer
    faults: list[str]  # that the model could repair


class Work:
    def __init__(self, context: Context, toolbox: Toolbox, transcript: Transcript, seconds: float = math.inf) -> None:
        """After `seconds` no tool is started, and one that fails for want of them is left for another worker."""
        self.context, self.toolbox, self.transcript = context, toolbox, transcript
        self._outcomes: list[Outcome] = []
        self._seconds, self._started = seconds, time.monotonic()

    @property
    def question(self) -> Question | None:
        """Its figures may be choices, such as a threshold, so those without a source are noted and not refused."""
        if not (asked := next(filter(None, (outcome.output.question for outcome in self._outcomes)), None)):
            return None
        text = "\n".join([asked.text, *asked.options])
        figures = "; ".join(dict.fromkeys(text[start:end] for start, end in self.transcript.evidence.unsourced(text)))
        return asked.model_copy(update={"text": f"{asked.text} {_(NOT_DATA, figures)}"}) if figures else asked

    @property
    def needs_more(self) -> bool:
        """Whether the model has asked for the other tools, or written SQL that shows it needs the rules and columns."""
        return any(each.step.tool == MORE or (each.step.tool == "query" and each.mistaken) for each in self._outcomes)

    def run(self, reply: Reply) -> bool:
        """Run the model's calls, and say whether any of them worked."""
        if len(reply.calls) > MAX_CALLS:
            raise TurnError("limit", _("The model asked for more than {0} tools at once. Ask for less.", MAX_CALLS))
        return not all(outcome.step.error for outcome in self._run(reply.message, reply.calls))

    def run_own(self, calls: Sequence[Call]) -> list[Outcome]:
        """Run calls that no model made, and record them as if one had, so that follow-ups can build on them."""
        made = [ToolCall(secrets.token_hex(5)[:9], call.tool, json.dumps(call.arguments)) for call in calls]
        wire = [{"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in made]
        return self._run({"role": "assistant", "content": None, "tool_calls": wire}, made)

    def resume(self, messages: Sequence[Message], steps: Sequence[Step]) -> None:
        self.transcript.resume(messages)
        self._outcomes = [Outcome("", step, Output(doubt=step.doubt)) for step in steps]
        last = max(at for at, message in enumerate(messages) if message.get("tool_calls"))
        outstanding = messages[last]["tool_calls"][len(messages) - last - 1 :]
        self._call([ToolCall(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in outstanding])

    def replay(self, script: Script, reviewed: bool = True, doubt: str = "", borrowed: bool = False) -> Answer | None:
        """Only a script that an admin has `reviewed` gives a verified answer. A `borrowed` one is another user's."""
        source, results = self.context.source, dict[str, Result]()
        for call in script.calls:
            if call.tool == "query":
                sql = renumbered(str(call.arguments.get("sql", "")), numbered(results), source.dialect)
                call = Call(tool=call.tool, arguments={**call.arguments, "sql": sql})
            (outcome,) = self.run_own([call])
            if outcome.step.error:
                return None
            if outcome.step.result and outcome.output.result:
                results[outcome.step.result] = outcome.output.result
        text = filled(script.answer, results, source.profile())
        message = {"role": "assistant", "content": text}
        supplied = _supplied(results.values()) if borrowed else []
        doubts = [*filter(None, [doubt]), *([_(SUPPLIED, "; ".join(supplied))] if supplied else [])]
        answer = self.deliver(self._draft(message, text, scripted=True, doubts=doubts))
        answer = answer.model_copy(update={"unverified": [*answer.unverified, *supplied]})
        return answer if reviewed or answer.grade == "unverified" else answer.model_copy(update={"grade": "checked"})

    def check(self, reply: Reply) -> Draft:
        return self._draft(reply.message, reply.text, doubts=[_(CUT)] if reply.cut else [])

    def conclusion(self, reply: Reply) -> Draft | None:
        """The answer that came with the reply's one call, if the result bears it out. Otherwise the model reads on."""
        last = self._outcomes[-1]
        if len(reply.calls) == 1 and (text := concluded(last, self.context.source.profile())):
            draft = self._draft(
                {"role": "assistant", "content": text}, text, basis=last.step.basis or last.output.basis
            )
            return None if draft.faults else draft
        return None

    def deliver(self, draft: Draft) -> Answer:
        self.transcript.add(draft.message)
        return draft.answer

    def failure(self) -> TurnError:
        last = next(outcome.step.error for outcome in reversed(self._outcomes) if outcome.step.error)
        return TurnError("tool_failures", _("I could not get the data for this. The last problem was: {0}", last))

    def _run(self, message: Message, calls: Sequence[ToolCall]) -> list[Outcome]:
        self.transcript.add(message)
        return self._call(calls)

    def _call(self, calls: Sequence[ToolCall]) -> list[Outcome]:
        before = len(self._outcomes)
        for call in calls:
            if time.monotonic() - self._started > self._seconds and not self.question:
                raise Outran
            outcome = self.toolbox.run(call.name, call.arguments)
            if outcome.step.error and outcome.step.seconds >= self._seconds and not self.question:
                raise Outran
            outcome.step.doubt = outcome.output.doubt
            self._outcomes.append(outcome)
            self.transcript.add_outcome(call.id, outcome)
            self.context.emit(outcome.step)
        return self._outcomes[before:]

    def _draft(
        self, message: Message, text: str, scripted: bool = False, doubts: Sequence[str] = (), basis: str | None = None
    ) -> Draft:
        """It states the basis of every outcome, unless it rests on one, whose `basis` is given."""
        bases = [outcome.step.basis for outcome in self._outcomes] if basis is None else [basis]
        self.context.source.refresh()
        doubts = [*doubts, *filter(None, (outcome.output.doubt for outcome in self._outcomes))]
        rendered = self._render(text, scripted, [*bases, *doubts])
        # A table by reference is no better than its query: SELECT 12345 is an invented figure in a table.
        values = (value for result in rendered.results for value in self.transcript.typed.get(result, ()))
        typed = [] if scripted else list(dict.fromkeys(str(to_wire(value)) for value in values))[:MAX_LISTED]
        if typed:
            rendered = self._render(text, scripted, [*bases, *doubts, _(TYPED, "; ".join(typed))])
        unverified = list(dict.fromkeys((*rendered.unverified, *typed)))
        faults = list(rendered.problems)
        if unverified:
            faults.append(f"No tool gave these figures or documents: {'; '.join(unverified[:MAX_LISTED])}")
        answer = Answer(
            markdown=rendered.markdown,
            html=rendered.html,
            grade="unverified" if faults or doubts else "verified" if scripted else self._models_grade(),
            unverified=unverified,
            results=rendered.results,
        )
        return Draft(message, answer, faults)

    def _models_grade(self) -> Grade:
        """Words alone pass the figure check, so an answer for which nothing was read must not look checked."""
        earlier = history.called(message for turn in self.transcript.earlier for message in turn)
        now = [outcome.step.tool for outcome in self._outcomes if not outcome.step.error]
        return "checked" if self.transcript.informed and {*earlier, *now} - READ_NO_DATA else "unsourced"

    def _render(self, text: str, scripted: bool, notes: Sequence[str]) -> Rendered:
        unsourced = (lambda _: []) if scripted else self.transcript.evidence.unsourced
        restrictions = [outcome.step.restriction for outcome in self._outcomes]
        restrictions += self.transcript.find_quoted_restrictions(text)
        profile = self.context.source.profile()
        return render(text, self.context.stored, profile, self.transcript.records, unsourced, notes, restrictions)


def _supplied(results: Iterable[Result]) -> list[str]:
    """The figures that come from numbers written into the calls. Nobody's words vouch for these, not even a title."""
    evidence, found = Evidence(), list[str]()
    for result in results:
        sourced, typed = evidence.in_result(visible(result))
        evidence.add(sourced)
        found += (str(to_wire(value)) for value in typed)
    return list(dict.fromkeys(found))[:MAX_LISTED]
