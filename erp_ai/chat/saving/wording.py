"""Finds the words that a date came from, and which edge of that period the date is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from erp_ai.chat.saving.phrases import find_phrases, read_period
from erp_ai.chat.saving.question import COMPARISONS, ENDS, STARTS, edges, get_fiscal_years, moves
from erp_ai.knowledge.periods import Period
from erp_ai.source import Profile

MAX_QUESTIONS = 10
MAX_LENGTHS = 10  # numbers of one question that are tried as a count of days, weeks or months

_UNIT = re.compile(r"\b(\w+) (day|week|month)s?\b")
_CURRENT_UNIT = re.compile(r"\b(?:of|for) the (week|month|quarter|year)\b")  # "from the start of the year"

Bound = tuple[date, Sequence[str]]  # a date and the edges that it may be, the likeliest first


class Explanation(NamedTuple):
    phrase: str
    edges: list[str]


class Wording:
    def __init__(self, questions: Sequence[str], profile: Profile, known: Mapping[str, str]) -> None:
        """`known` holds the phrases that the saved question has so far, and may grow while this is in use."""
        self.profile, self._known = profile, known
        self._questions = [question.casefold() for question in reversed(questions[-MAX_QUESTIONS:])]
        self._asked = [[phrase.period for phrase in find_phrases(each, profile)] for each in self._questions]

    def explain_range(self, first: date, last: date) -> Explanation | None:
        return self.explain_bounds([(first, STARTS), (last, ENDS)])

    def explain_day(self, day: date, is_lower: bool) -> Explanation | None:
        found = self.explain_bounds([(day, (*STARTS, *ENDS[:2]) if is_lower else (*ENDS[:2], *STARTS))])
        # On the 1st, "overdue this month" has today and the month's start as the same date.
        if day == self.profile.today and not (found and (is_lower or not moves(found.phrase, self.profile))):
            return Explanation("today", ["end"])
        return found

    def explain_bounds(self, bounds: Sequence[Bound]) -> Explanation | None:
        """Use the latest question that can. Return None if two of its periods fit equally well."""
        for question, asked in zip(self._questions, self._asked, strict=True):
            for periods in (asked, *self._get_other_readings(question, asked)):
                if fits := self._fit_periods(periods, bounds):
                    return fits[0] if len(fits) == 1 else None
        return self.explain_as_comparison(bounds)

    def explain_as_comparison(self, bounds: Sequence[Bound]) -> Explanation | None:
        """Find the moving period for which `bounds` are the same dates a year earlier, or the period before."""
        phrases = [*self._known.values(), *(period.label for asked in self._asked for period in asked)]
        for period in self._read_all([phrase for phrase in phrases if moves(phrase, self.profile)]):
            for prefix in COMPARISONS:
                if fits := self._fit_periods(
                    [period], [(day, [prefix + name for name in names]) for day, names in bounds]
                ):
                    return fits[0]
        return None

    def explain_fiscal_year(self, name: str, edge: str) -> Explanation | None:
        """Find the moving period whose fiscal year `edge` is `name`. Return None if the user named that year."""
        asked = [period for periods in self._asked for period in periods]
        for period in (*asked, *self._read_all(list(self._known.values()))):
            if get_fiscal_years(period, self.profile)[edge] == name:
                return Explanation(period.label, [edge]) if moves(period.label, self.profile) else None
        return None

    def mentions_year(self, value: str) -> bool:
        """Return whether a question has the year that is in `value`."""
        year = re.search(r"(?:19|20)\d\d", value)
        return bool(year and any(year[0] in question.replace(",", "") for question in self._questions))

    def _fit_periods(self, periods: Sequence[Period], bounds: Sequence[Bound]) -> list[Explanation]:
        """Return the explanations of `bounds` that use the likeliest edges, one for each of `periods` that ties."""
        ranks: dict[str, list[int]] = {}
        for period in periods:
            days = edges(period, self.profile.today)
            with suppress(ValueError):
                ranks[period.label] = [[days[name] for name in names].index(day) for day, names in bounds]
        return [
            Explanation(label, [names[rank] for (_, names), rank in zip(bounds, each, strict=True)])
            for label, each in ranks.items()
            if sum(each) == min(map(sum, ranks.values()))
        ]

    def _get_other_readings(self, question: str, asked: Sequence[Period]) -> Iterator[list[Period]]:
        """Yield what else a model takes the words to mean: calendar years, "90 days" back or ahead, whole months."""
        yield self._read_all([re.sub(r"\b(year|quarter)\b", r"calendar \1", period.label) for period in asked])
        yield self._read_all([f"this {unit}" for unit in _CURRENT_UNIT.findall(question)])
        lengths = _UNIT.findall(question)[:MAX_LENGTHS]
        numbers = re.findall(r"\b\d{1,4}\b", question)[:MAX_LENGTHS]
        # The second list is for "30, 60 and 90 days".
        for counts in (lengths, [(number, unit) for number in numbers for unit in {unit for _, unit in lengths}]):
            yield self._read_all([f"{step} {count} {unit}s" for count, unit in counts for step in ("last", "next")])
        for start in self._read_all([f"{count} months ago" for count, unit in lengths if unit == "month"]):
            elapsed = relativedelta(self.profile.today.replace(day=1), start.start.replace(day=1))
            month_count = elapsed.years * 12 + elapsed.months
            for count, last in ((month_count, "this"), (month_count - 1, "this"), (month_count, "last")):
                yield self._read_all([f"month of {count} months ago to {last} month"])

    def _read_all(self, phrases: Sequence[str]) -> list[Period]:
        return [period for phrase in phrases if (period := read_period(phrase, self.profile))]
