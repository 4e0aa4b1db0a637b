"""The dates in a call, traced to the words that they came from, so that they can move with the calendar.

"this month"    posting_date BETWEEN '2026-03-01' AND '2026-03-31'
                posting_date BETWEEN '{period1_start}' AND '{period1_end}'

A date that no words explain becomes a period too, named by its dates: it stays, unless its owner gives it other words.
If it is one bound of a range, the other bound stays with it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Any, NamedTuple

from erp_ai.chat.saving.date_conditions import expand_calendar_conditions, replace_clock_bounds
from erp_ai.chat.saving.literals import literals, replaced
from erp_ai.chat.saving.phrases import read_period
from erp_ai.chat.saving.question import LATER, moves
from erp_ai.chat.saving.wording import Explanation, Wording
from erp_ai.knowledge.metrics.timeline import PREVIOUS, YEAR_BEFORE
from erp_ai.knowledge.notes import Call
from erp_ai.knowledge.periods import EARLIEST
from erp_ai.source import Profile

DATE = re.compile(r"(\d{4}-\d\d-\d\d)([ T][\d:.]+)?")
# 2026, 2026-03, 2025-26, March 2026, 20260301, 01/03/2026, 2026-03%
_CALENDAR = re.compile(r"(?:[^\W\d]+\d? |\d\d?[-/.]\d\d?[-/.])?(?:19|20)\d\d(?:[-/ ]?[QW]?\d{1,4}){0,2}-?%?")
_YEAR = re.compile(r"(?:19[5-9]|20\d)\d(?:[01]\d){0,1}(?:[0-3]\d)?")
_PART = re.compile(r"\b(?:MONTH|MONTHNAME|QUARTER|WEEK)\s*\([^()]*\)\s*(?:=|IN\b)\s*(?:\([\d, ]+\)|\d+|'\w+')", re.I)
_LOWER = re.compile(r"from|start")
_BOUND_WORD = re.compile(r"from|start|(?<![a-z])(?:to|end)(?![a-z])")


class Written(NamedTuple):
    day: date
    side: str  # this and the following are as in `Literal`
    operand: str = ""
    branch: int = 0


class Dates:
    """Gathers the `periods`, and the `fixed` and `untraced` values, of one saved question."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self.periods: dict[str, str] = {}
        self.fixed: list[str] = []
        self.untraced: list[str] = []

    def rolling(self, call: Call, questions: Sequence[str], profile: Profile) -> Call:
        """`questions` are those asked before the call was made, and `profile` is of that day."""
        wording = Wording(questions, profile, self.periods)
        arguments = dict(call.arguments)
        for name in ("period", "compare"):
            if name in arguments:
                arguments[name] = self._in_argument(str(arguments[name]), wording, is_comparison=name == "compare")
        if call.tool == "query":
            arguments["sql"] = self._in_sql(arguments["sql"], wording)
        if call.tool == "run_report" and arguments.get("filters"):
            arguments["filters"] = self._in_filters(arguments["filters"], wording)
        return Call(tool=call.tool, arguments=arguments)

    def _in_argument(self, phrase: str, wording: Wording, is_comparison: bool) -> str:
        """Return the template for a tool's `period` or `compare`. "last year" as `compare` is relative already."""
        profile, period = wording.profile, read_period(phrase, wording.profile)
        if not period or (is_comparison and period.label.casefold() in (*PREVIOUS, *YEAR_BEFORE)):
            return phrase
        bounds = [(period.start, ("start",)), (period.end, ("end", "so_far"))]
        later = read_period(phrase, replace(profile, today=profile.today + LATER))
        # Only the end of "2026-03-01 to today" moves.
        both_ends_move = later and later.end != period.end and (later.start != period.start or later.start == EARLIEST)
        found = wording.explain_as_comparison(bounds) if is_comparison and both_ends_move else None
        if both_ends_move and not found:
            return f"{{{self._name(period.label)}}}"
        found = found or wording.explain_bounds(bounds)
        if found and found.edges[0] != "start":
            return " to ".join(self._format_placeholders(found))
        if found:
            words = f"{found.phrase} to today" if found.edges[1] == "so_far" else found.phrase
        elif period.start == period.end == profile.today:
            words = "today"
        elif period.end == profile.today and (start := wording.explain_bounds([(period.start, ("start",))])):
            words = f"since {start.phrase}"
        else:
            words = self._mark_untraced(period.label if later == period else period.dates)
        return f"{{{self._name(words)}}}"

    def _in_sql(self, sql: str, wording: Wording) -> str:
        def is_moving(start: date, after: date) -> bool:
            found = wording.explain_bounds([(start, ("start",)), (after, ("after",))])
            return bool(found and moves(found.phrase, wording.profile))

        sql = expand_calendar_conditions(replace_clock_bounds(sql, wording.profile.today), is_moving)
        found = literals(sql, self._dialect)
        dated = {each: Written(day, each.side, each.operand, each.branch) for each in found if (day := _day(each.text))}
        names = self._placeholders(list(dated.values()), wording)
        edits = [(each.span, f"'{name}{each.text[10:]}'") for each, name in zip(dated, names, strict=True)]
        for each in (each for each in found if each not in dated):
            if each.side and (year := self._get_fiscal_year(each.operand, each.text, wording)):
                edits.append((each.span, f"'{year}'"))
            elif (_YEAR if each.number else _CALENDAR).fullmatch(each.text):
                self._keep(each.text, wording)
        for condition in _PART.findall(sql):
            self._keep(condition, wording)
        return replaced(sql, edits)

    def _in_filters(self, filters: dict[str, Any], wording: Wording) -> dict[str, Any]:
        single = {name: day for name, value in filters.items() if (day := _day(value))}
        order = sorted(single, key=lambda name: not _LOWER.search(name))
        written = [
            Written(single[name], ">" if _LOWER.search(name) else "<", _BOUND_WORD.sub("", name)) for name in order
        ]
        moved = {
            name: placeholder + filters[name][10:]
            for name, placeholder in zip(order, self._placeholders(written, wording), strict=True)
        }

        def nested(name: str, value: Any) -> Any:
            """A range is a list of two dates, perhaps behind an operator."""
            if isinstance(value, list):
                days = list(filter(None, map(_day, value)))
                if len(days) == len(value) == 2:
                    return self._placeholders([Written(days[0], ">"), Written(days[1], "<")], wording)
                return [nested(name, each) for each in value]
            if day := _day(value):
                return self._placeholders([Written(day, "")], wording)[0] + value[10:]
            if year := self._get_fiscal_year(name, str(value), wording):
                return year
            if _CALENDAR.fullmatch(str(value)) or (name.lower() in ("month", "quarter") and value):
                self._keep(f"{name} {value}", wording)
            return value

        return {name: moved.get(name) or nested(name, value) for name, value in filters.items()}

    def _get_fiscal_year(self, field: str, value: str, wording: Wording) -> str:
        """Return the placeholder for `value` if `field` holds the fiscal year of a moving period, else ""."""
        if not field.endswith("fiscal_year"):
            return ""
        found = wording.explain_fiscal_year(value, "last_fiscal_year" if field.startswith("to_") else "fiscal_year")
        return self._format_placeholders(found)[0] if found else ""

    def _placeholders(self, written: Sequence[Written], wording: Wording) -> list[str]:
        ranges, names = _pair_bounds(written), dict[int, str]()
        for index in range(len(written)):
            if index not in names:
                indexes = next((pair for pair in ranges if index in pair), (index,))
                explanations = self._explain([written[each] for each in indexes], wording)
                names.update(
                    zip(
                        indexes,
                        (name for each in explanations for name in self._format_placeholders(each)),
                        strict=True,
                    )
                )
        return [names[index] for index in range(len(written))]

    def _explain(self, bounds: Sequence[Written], wording: Wording) -> list[Explanation]:
        """Explain a date, or the lower and upper bounds of a range. If words explain only one bound, neither moves."""
        first, last = bounds[0], bounds[-1]
        if len(bounds) == 2 and (found := wording.explain_range(first.day, last.day)):
            return [found]
        separate = [found for each in bounds if (found := wording.explain_day(each.day, each.side == ">"))]
        if len(separate) == len(bounds):
            return separate
        if len(bounds) == 2:
            return [Explanation(self._mark_untraced(f"{first.day} to {last.day}"), ["start", "end"])]
        return [Explanation(self._mark_untraced(str(first.day)), ["start" if first.side == ">" else "end"])]

    def _format_placeholders(self, explanation: Explanation) -> list[str]:
        return [f"{{{self._name(explanation.phrase)}_{edge}}}" for edge in explanation.edges]

    def _name(self, phrase: str) -> str:
        name = next((name for name, known in self.periods.items() if known == phrase), f"period{len(self.periods) + 1}")
        self.periods[name] = phrase
        return name

    def _keep(self, value: str, wording: Wording) -> None:
        self.fixed = list(dict.fromkeys([*self.fixed, value]))
        if not wording.mentions_year(value):
            self._mark_untraced(value)

    def _mark_untraced(self, value: str) -> str:
        self.untraced = list(dict.fromkeys([*self.untraced, value]))
        return value


def _pair_bounds(written: Sequence[Written]) -> list[tuple[int, int]]:
    """Return the indexes of the lower and upper bound of each range, taking the surest pairs first."""
    keys: list[Callable[[Written], Hashable]] = [
        lambda each: (each.operand, each.branch),
        lambda each: each.operand,
        lambda each: each.branch,  # start_date >= A AND end_date <= B
    ]
    unpaired, ranges = [index for index, each in enumerate(written) if each.side in ("<", ">")], []
    for get_key in keys:
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index in unpaired:
            groups[get_key(written[index])].append(index)
        for pair in (pair for group in groups.values() for pair in pairwise(group)):
            lower, upper = pair[::-1] if get_key is keys[0] and written[pair[0]].side == "<" else pair
            is_range = (written[lower].side, written[upper].side) == (">", "<")
            if is_range and written[lower].day <= written[upper].day and lower in unpaired and upper in unpaired:
                ranges.append((lower, upper))
                unpaired = [index for index in unpaired if index not in pair]
    return ranges


def _day(value: object) -> date | None:
    with suppress(ValueError):
        if isinstance(value, str) and (match := DATE.fullmatch(value)) and "1900" <= match[1] < "2199":
            return date.fromisoformat(match[1])
    return None
