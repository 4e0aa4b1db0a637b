"""A conversation as one turn sees it: the messages, and what they give an answer the right to quote and link."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property

from pydantic import BaseModel

from erp_ai.agent import history, open_page
from erp_ai.agent.evidence import Evidence, criteria_in, numbers_in
from erp_ai.agent.request import Request
from erp_ai.agent.toolbox import MAX_CONTENT, Outcome
from erp_ai.agent.units import computed, units_in
from erp_ai.llm.endpoint import Message
from erp_ai.results import Record
from erp_ai.source import Source
from erp_ai.tools.preview import visible

MAX_EARLIER = 40_000  # characters; older turns cost more in tokens than they add
WITHHELD: Message = {"role": "assistant", "content": "(withheld: the user's permissions have changed since)"}
META = "erp_ai"  # the key of `Grounds` in a stored message; it never goes to the model

Stamp = Callable[[tuple[str, ...]], str]


class Grounds(BaseModel):
    """What a tool's message vouches for, and the access that it was read with. The assistant's has only `saw`."""

    numbers: list[Decimal] = []
    units: dict[Decimal, str] = {}
    criteria: list[Decimal] = []
    records: list[Record] = []
    typed: dict[str, list[Decimal]] = {}  # by result: values that rest on numbers which the model supplied
    restrictions: list[str] = []  # the notes that must accompany `numbers`, which cover only part of the data
    reads: tuple[str, ...] = ()
    stamp: str = ""
    saw: dict[str, str] | None = None  # the stamp of each table behind the earlier turns, the briefing or a hint

    def stale(self, stamp: Stamp) -> bool:
        repeated = any(stamp((read,)) != then for read, then in (self.saw or {}).items())
        return repeated or (bool(self.reads) and stamp(self.reads) != self.stamp)


@dataclass(frozen=True)
class PastTurn:
    question: str
    messages: Sequence[Message]
    asked_back: str = ""

    @cached_property
    def grounds(self) -> list[Grounds]:
        return [Grounds.model_validate(message[META]) for message in self.messages if META in message]


class Transcript:
    def __init__(
        self, question: str, past: Sequence[PastTurn], source: Source, save: Callable[[Message], None]
    ) -> None:
        self.evidence = Evidence(source.profile().number_format)
        self.records: set[Record] = set()
        self.typed: dict[str, list[Decimal]] = {}
        self.informed = False  # whether any call has brought something back
        self.current: list[Message] = [{"role": "user", "content": question}]
        self.earlier: list[list[Message]] = []
        self._save, self._source = save, source
        self._saw: dict[str, str] = {}
        self._restricted_evidence: dict[str, Evidence] = {}  # by restriction note
        self.evidence.add_words(question)
        room = MAX_EARLIER
        for turn, withheld in reversed(list(_screened(past, source))):
            for grounds in () if withheld else turn.grounds:
                self.typed.update(grounds.typed)
                self.saw([*grounds.reads, *(grounds.saw or ())])
            if room >= 0:
                self.earlier.insert(0, self._recalled(turn, withheld))
                room -= history.size(self.earlier[0])

    def saw(self, reads: Iterable[str]) -> None:
        """The model is shown something of these tables, and can repeat it without calling a tool."""
        self._saw |= {read: self._source.stamp((read,)) for read in set(reads) - set(self._saw)}

    def find_quoted_restrictions(self, text: str) -> list[str]:
        """Return the restriction notes of the results whose figures occur in `text`."""
        return [note for note, evidence in self._restricted_evidence.items() if evidence.is_quoted_in(text)]

    def add(self, message: Message) -> None:
        self._save({**message, META: {"saw": dict(self._saw)}})
        self.current.append(message)

    def add_outcome(self, call: str, outcome: Outcome) -> None:
        step, output = outcome.step, outcome.output
        asked = str(step.arguments)
        grounds = Grounds(records=list(output.records), reads=tuple(step.reads), stamp=outcome.stamp)
        grounds.saw = outcome.glimpses or None
        numbers = numbers_in(output.content[:MAX_CONTENT])
        grounds.numbers = self.evidence.derived(numbers, output.literals, reads_data=not output.literals)
        if output.literals:
            grounds.units = {value: computed(value, asked, output.literals) for value in grounds.numbers}
            grounds.restrictions = self.find_quoted_restrictions(" ; ".join(map(str, output.literals)))
        if step.restriction:
            grounds.restrictions.append(step.restriction)
        if output.result and step.result:
            shown, rows = visible(output.result), len(output.result.rows)
            sourced, typed = self.evidence.in_result(shown)
            headings = [f"{field.name} {field.label}" for field in shown.fields]
            grounds.criteria = sorted(criteria_in(" ".join([asked, shown.basis, *headings])) - set(typed))
            grounds.numbers += [Decimal(rows), *sourced]
            grounds.units |= units_in(shown, rows)
            grounds.typed[step.result] = typed
            grounds.records += dict.fromkeys(shown.records())
        message = {"role": "tool", "tool_call_id": call, "content": outcome.content}
        self._save({**message, META: grounds.model_dump(mode="json")})
        self.current.append(message)
        self._trust(message, grounds)

    def resume(self, messages: Sequence[Message]) -> None:
        """Take up what this turn had stored before it moved to another worker."""
        withheld = False
        for message in messages:
            grounds = Grounds.model_validate(message.get(META, {}))
            withheld = withheld or grounds.stale(self._source.stamp)
            if not withheld:
                self._trust(message, grounds)
            self.current.append(_plain(_emptied(message) if withheld else message))

    def _recalled(self, turn: PastTurn, withheld: bool) -> list[Message]:
        question = {"role": "user", "content": turn.question}
        self.evidence.add_words(turn.question)
        if withheld:
            return [question, WITHHELD]
        stored = [message for message in turn.messages if META in message]
        for message, grounds in zip(stored, turn.grounds, strict=True):
            self._trust(message, grounds)
        return history.closed([question, *map(_plain, turn.messages)])

    def _trust(self, message: Message, grounds: Grounds) -> None:
        if message["role"] == "tool":
            self.evidence.add_names(message["content"])
        self.evidence.add(grounds.numbers, grounds.units)
        self.evidence.add_criteria(grounds.criteria)
        for note in grounds.restrictions:
            evidence = self._restricted_evidence.setdefault(note, Evidence(self._source.profile().number_format))
            evidence.add(grounds.numbers, grounds.units)
        self.informed = self.informed or bool(grounds.reads or grounds.numbers)
        self.records.update(grounds.records)
        self.typed.update(grounds.typed)


def _screened(past: Sequence[PastTurn], source: Source) -> Iterator[tuple[PastTurn, bool]]:
    """Each turn, and whether it must be withheld. One with no record of what it saw may have seen all before it."""
    stamp, any_before = cache(source.stamp), False
    for turn in past:
        unrecorded = all(grounds.saw is None for grounds in turn.grounds)
        withheld = (any_before and unrecorded) or any(grounds.stale(stamp) for grounds in turn.grounds)
        any_before = any_before or withheld
        yield turn, withheld


def _plain(message: Message) -> Message:
    return {key: value for key, value in message.items() if key != META}


def _emptied(message: Message) -> Message:
    """Its calls stay, because a provider wants one for each result."""
    kept: Message = {key: message[key] for key in ("role", "tool_call_id") if key in message}
    calls = [{**call, "function": {**call["function"], "arguments": "{}"}} for call in message.get("tool_calls") or ()]
    return {**WITHHELD, **kept, **({"tool_calls": calls} if calls else {})}


def dialogue(request: Request, past: Sequence[PastTurn], source: Source, turns: int = 6) -> list[str]:
    lines = [page] if (page := open_page.described(request.page, source)) else []
    for turn, withheld in list(_screened(past, source))[-turns:]:
        lines.append(f"User: {turn.question}")
        if turn.asked_back:
            lines.append(f"Assistant asked: {WITHHELD['content'] if withheld else turn.asked_back}")
    return [*lines, f"User: {request.message}"]
