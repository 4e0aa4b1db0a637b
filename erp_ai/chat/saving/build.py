"""From an answer to a saved question: the steps behind what it showed, made to stand alone."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from sqlglot import exp

from erp_ai.agent.events import Answer, Step
from erp_ai.agent.evidence import Evidence
from erp_ai.agent.template import renumbered, results_in
from erp_ai.agent.transcript import META, Grounds
from erp_ai.chat.saving.carried import Carried
from erp_ai.chat.saving.dates import Dates
from erp_ai.chat.saving.literals import identifier
from erp_ai.chat.saving.period_edits import rename_dated_columns
from erp_ai.chat.saving.question import SavedQuestion
from erp_ai.chat.service import Chat
from erp_ai.chat.store import Turn
from erp_ai.errors import Fixable
from erp_ai.knowledge.notes import Call
from erp_ai.render import blocks
from erp_ai.render.answer import tidy
from erp_ai.render.prose import parse
from erp_ai.source import Documents
from erp_ai.tools.preview import visible

MAX_STEPS = 25
NOTHING = "This answer read no data, so there is nothing to run again."
DOUBTED = "When this was saved, part of its answer could not be confirmed."
MAYBE_COPIED = (
    "A step uses {}, which an earlier result also showed. It stays the same in every run, even if that result changes."
)
_LAYOUT = {"type", "x", "y", "series", "columns", "limit"}  # not the title, which is prose
_DATED_COLUMN = re.compile(r"(?:19|20)\d\d")


class Made(NamedTuple):
    step: Step
    turn: int  # its place in the conversation


def build(chat: Chat, turn: Turn, days: Mapping[str, date]) -> SavedQuestion:
    """`days` has the date on which each turn of the conversation was asked. Raises `Fixable`, saying why not."""
    if not isinstance(turn.ending, Answer):
        raise Fixable("Only an answer can be saved.")
    turns = list(chat.store.turns(turn.conversation))
    return _Builder(chat, turns[: [each.id for each in turns].index(turn.id) + 1], days).question()


class _Builder:
    def __init__(self, chat: Chat, turns: Sequence[Turn], days: Mapping[str, date]) -> None:
        self._source, self._turns, self._days = chat.source, turns, days
        self._result = cache(lambda id: chat.result(turns[-1].conversation, id))
        self._made = [Made(step, at) for at, turn in enumerate(turns) for step in turn.steps if not step.error]
        self._by_result = {made.step.result: at for at, made in enumerate(self._made) if made.step.result}
        self._dates = Dates(chat.source.dialect)
        self._calls: list[Call] = []
        self._maybe_copied: list[str] = []
        self._ids: dict[int, str] = {}  # by place in `_made`: the result's id within the saved question

        messages = chat.store.messages(turns[-1].conversation)
        self._text = tidy(str(messages[turns[-1].id][-1].get("content") or ""))
        grounds = [Grounds.model_validate(each[META]) for turn in turns for each in messages[turn.id] if META in each]
        self._quoted = {value for each in grounds if not each.typed for value in each.numbers}
        self._typed = {id for each in grounds for id, values in each.typed.items() if values}
        self._known = Evidence(chat.source.profile().number_format)
        self._known.add(value for each in grounds for value in each.numbers)
        for turn in turns:
            self._known.add_words(turn.request.message)

    def question(self) -> SavedQuestion:
        shown = [
            block for block in map(blocks.read, parse(self._text)) if block and block.spec.result in self._by_result
        ]
        fences = [self._fence(block.kind, self._by_result[block.spec.result], _layout(block)) for block in shown]
        for at in self._quoted_in_prose({self._by_result[block.spec.result] for block in shown}):
            # A remark beside a table goes with the rest of the prose, if it cannot be worked out again.
            with suppress(Fixable) if shown else nullcontext():
                fences.append(self._fence("table", at, {}))
        if not fences:
            raise Fixable(NOTHING)
        steps = [self._made[at].step for at in self._ids]
        typed = any(step.result in self._typed or self._would_be_typed(step.result) for step in steps if step.result)
        doubts = [DOUBTED] if typed or any(step.doubt for step in steps) else []
        if self._maybe_copied:
            doubts.append(MAYBE_COPIED.format(", ".join(dict.fromkeys(self._maybe_copied))))
        question = SavedQuestion(
            title=self._turns[-1].request.title,
            calls=self._calls,
            answer="\n\n".join(fences),
            periods=self._dates.periods,
            fixed=self._dates.fixed,
            untraced=self._dates.untraced,
            doubt=" ".join(doubts),
        )
        profile = replace(self._source.profile(), today=self._days[self._turns[-1].id])
        return rename_dated_columns(question, profile, self._source.dialect).mark_partly_fixed(profile)

    def _would_be_typed(self, id: str) -> bool:
        """A result with no rows, as an alert's often is, had no figure to doubt. Those of later runs can."""
        fields = [field for field in self._result(id).fields if field.numeric and field.literals]
        return not all(self._known.derived([Decimal(0)], field.literals, not field.constant) for field in fields)

    def _fence(self, kind: str, at: int, layout: dict[str, Any]) -> str:
        return f"```{kind}\n{json.dumps({'result': self._add(at), **layout})}\n```"

    def _quoted_in_prose(self, shown: set[int]) -> list[int]:
        """The turn's other steps whose figures its sentences gave. With none of those and no table, its last data."""
        own = [at for at, made in enumerate(self._made) if made.turn == len(self._turns) - 1 and at not in shown]
        prose = re.sub(r"```.*?```", "", self._text, flags=re.DOTALL)
        evidence = Evidence(self._source.profile().number_format)
        evidence.add_words(self._turns[-1].request.message)
        chosen = [at for at in own if self._made[at].step.tool == "calculate_expression"]
        for at in (*shown, *reversed(own)):
            if id := self._made[at].step.result:
                before = evidence.unsourced(prose)
                evidence.add([value for values in evidence.in_result(visible(self._result(id))) for value in values])
                if at not in shown and evidence.unsourced(prose) != before:
                    chosen.append(at)
        data = [at for at in own if self._made[at].step.result or self._made[at].step.tool == "get_document"]
        return sorted(chosen) if chosen or shown else data[-1:]

    def _add(self, at: int) -> str:
        """Add a step after those that it reads from, and give its new id."""
        if at not in self._ids:
            step, place = self._made[at]
            questions = [turn.request.message for turn in self._turns[: place + 1]]
            earlier = [made.step for made in self._made[:at]]
            same_turn = [made.step for made in self._made[:at] if made.turn == place]
            carried = Carried(step, earlier, same_turn, questions, self._quoted, self._result, self._source)
            call = self._call(step, carried)
            self._maybe_copied += carried.maybe_copied
            if call.tool == "query":
                sql, dialect = call.arguments["sql"], self._source.dialect
                ids = {id: self._add(self._by_result[id]) for id in results_in(sql, dialect) if id in self._by_result}
                call.arguments["sql"] = renumbered(sql, ids, dialect)
            if len(self._calls) == MAX_STEPS:
                raise Fixable(f"This answer cannot be saved: it rests on more than {MAX_STEPS} steps.")
            then = replace(self._source.profile(), today=self._days[self._turns[place].id])
            self._calls.append(self._dates.rolling(call, questions, then))
            self._ids[at] = f"r{len(self._calls)}"
        return self._ids[at]

    def _call(self, step: Step, carried: Carried) -> Call:
        arguments = step.arguments
        if step.tool in ("query", "analyse"):
            sql = carried.sql(step.sql)
        elif step.tool == "calculate_expression":
            sql = carried.calculation(str(arguments["expression"]))
        elif step.tool == "get_document":
            sql = self._document(str(arguments["doctype"]), str(arguments.get("name", "")).strip(), carried)
        else:
            carried.check(arguments.get("filters", {}))
            return Call(tool=step.tool, arguments=arguments)
        return Call(tool="query", arguments={"sql": sql})

    def _document(self, doctype: str, given: str, carried: Carried) -> str:
        """A document gives no table, so its main fields stand for it."""
        table, dialect = self._source.describe(doctype), self._source.dialect
        if not table.sql_name:
            raise Fixable(f"This answer cannot be saved: {table.name} cannot be shown as a table.")
        names = dict.fromkeys(["name", *(field.name for field in table.fields if field.prominent)])
        columns = ", ".join(identifier(each, dialect) for each in names)
        assert isinstance(self._source, Documents)
        name = self._source.document(doctype, given).record.name
        select = f"SELECT {columns} FROM {identifier(table.sql_name, dialect)} WHERE name = "
        if name.casefold() == given.casefold():
            return carried.sql(select + exp.Literal.string(given).sql(dialect))
        carried.check(given)  # a title opened it, and no look-up in an earlier result would give its name
        return select + exp.Literal.string(name).sql(dialect)


def _layout(block: blocks.Block) -> dict[str, Any]:
    """A report names columns after its months, and next month's are others."""
    layout = block.spec.model_dump(include=_LAYOUT, exclude_defaults=True)
    return {name: value for name, value in layout.items() if not _DATED_COLUMN.search(str(value)) or name == "limit"}
