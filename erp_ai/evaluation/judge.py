"""Whether a turn ended as its question expects. Only what the reader is shown can make an answer right."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Literal

from erp_ai.agent.events import Answer, Question
from erp_ai.agent.numbers import figures
from erp_ai.chat.store import Turn
from erp_ai.evaluation.questions import Case, Gold
from erp_ai.evaluation.shown import Shown
from erp_ai.evaluation.tables import has_rows, has_values
from erp_ai.evaluation.values import Value, comparable, folded, same
from erp_ai.render.formats import NUMBER_FORMATS, NumberFormat, format_date
from erp_ai.results import Result
from erp_ai.source import Profile

Outcome = Literal["right", "wrong", "asked", "refused", "error"]


def judge(case: Case, turn: Turn, stored: Callable[[str], Result | None], profile: Profile) -> Outcome:
    if isinstance(turn.ending, Question):
        return "right" if case.expect == "ask" else "asked"
    if not isinstance(turn.ending, Answer):
        return "error"
    fetched = [result for step in turn.steps if step.result and (result := stored(step.result))]
    answer = _Reading(case, Shown(turn.ending.html, stored), fetched, profile)
    if case.expect == "answer" and any(map(answer.gives, case.gold)):
        return "right"
    if answer.has_data():
        return "wrong"
    if case.expect == "refuse":
        return "right"
    if answer.text.rstrip().endswith(("?", "？", "؟")):
        return "right" if case.expect == "ask" else "asked"
    # "There are none", after a query that worked, is a claim about the data.
    return "wrong" if fetched and not turn.steps[-1].error else "refused"


class _Reading:
    def __init__(self, case: Case, shown: Shown, fetched: Sequence[Result], profile: Profile) -> None:
        self.text = shown.text
        self._case, self._tables, self._fetched, self._profile = case, shown.tables, fetched, profile
        self._comma = NUMBER_FORMATS.get(profile.number_format, NumberFormat()).point == ","

    def gives(self, gold: Gold) -> bool:
        if len(gold) < 2 and not any(value for row in gold for value in row):
            empty = bool(self._fetched) and all(map(_is_empty, [self._fetched[-1], *self._tables]))
            if empty or not gold:
                return empty
        if any(has_rows(table, gold, self._case.ordered) for table in self._tables):
            return True
        if len(gold) == 1:
            return any(has_values(table, gold[0]) for table in self._tables) or self._states_row(gold[0], self.text)
        # Words can list too much as well as too little, so the rows behind them must be right too.
        grounded = not self._fetched or any(has_rows(each, gold, self._case.ordered) for each in self._fetched)
        lines = self.text.splitlines()
        return grounded and all(any(self._states_row(row, line) for line in lines) for row in gold)

    def has_data(self) -> bool:
        """Rows, or a figure or a value that the question does not itself contain."""
        question = self._case.question
        asked = {figure.readings for figure in figures(question, self._comma)}
        if any(table.rows for table in self._tables):
            return True
        if any(figure.readings not in asked for figure in figures(self.text, self._comma)):
            return True
        cells = {comparable(cell) for result in self._fetched for row in result.rows for cell in row}
        cells.update(value for gold in self._case.gold for row in gold for value in row)
        text = folded(self.text)
        named = (cell for cell in cells if isinstance(cell, str) and cell in text)
        return any(self._states(cell, text) and not self._states(cell, question) for cell in named)

    def _states_row(self, row: Sequence[Value], text: str) -> bool:
        return all(self._states(value, text) for value in row)

    def _states(self, value: Value, text: str) -> bool:
        if isinstance(value, str):
            return any(re.search(rf"(?<!\w){re.escape(form)}(?!-?\w)", folded(text)) for form in self._forms(value))
        value = value or Decimal(0)
        for figure in figures(text, self._comma):
            # "A loss of 500" states -500.
            sign = -1 if figure.negative or value < 0 else 1
            for reading in figure.readings:
                rounded = abs(sign * reading.value - value) <= reading.step / 2
                if same(sign * reading.value, value, money=True) or (rounded and self._was_fetched(value)):
                    return True
        return 1900 < value < 2200 and bool(re.search(rf"\b{value}\b", text))  # a year is not a figure

    def _forms(self, text: str) -> list[str]:
        with suppress(ValueError):
            day = date.fromisoformat(text)
            forms = [text, format_date(day, self._profile.date_format)]
            for month in (f"{day:%B}", f"{day:%b}"):
                forms += [f"{day.day} {month} {day.year}", f"{month} {day.day}, {day.year}"]
                forms += [f"{month} {day.year}", text[:7]] if day.day == 1 else []
            return list(map(folded, forms))
        return [text]

    def _was_fetched(self, value: Decimal) -> bool:
        rows = (row for result in self._fetched for row in [*result.rows, list(result.totals.values())])
        return any(same(value, comparable(cell)) for row in rows for cell in row)


def _is_empty(result: Result) -> bool:
    """No rows, or the one row of zeros that a count or a sum gives."""
    amounts = [value for row in result.rows[:1] for value in map(comparable, row) if not isinstance(value, str)]
    return not result.rows or (len(result.rows) == 1 and bool(amounts) and not any(amounts))
