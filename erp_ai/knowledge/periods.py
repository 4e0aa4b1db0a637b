"""Turn the words for a period into its dates. Years, halves and quarters are the company's fiscal ones.

"last quarter"  ->  2026-10-01 to 2026-12-31
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from dateutil import parser
from dateutil.relativedelta import relativedelta

from erp_ai.errors import Fixable
from erp_ai.source import Company, FiscalYear, Profile

Grain = Literal["day", "week", "month", "quarter", "year"]
Span = tuple[date, date]

EARLIEST = date(1900, 1, 1)
LATEST = date(2199, 12, 31)
MAX_PHRASE = 120
DAY = timedelta(1)
EXAMPLES = '"this quarter", "last fiscal year", "YTD", "March 2026", "last 30 days", "2026-01-01 to 2026-03-31"'

_MONTHS = {"month": 1, "quarter": 3, "half": 6, "year": 12}
_STEPS = {"this": 0, "current": 0, "last": -1, "previous": -1, "prior": -1, "next": 1}
_COUNTS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_UNIT = r"(?:(calendar) |fiscal )?(day|week|month|quarter|half|year)"
_PAST = "(?:last|past|previous|prior|preceding|trailing|latest|most recent)"
_COMPLETE = "(?:full|completed?|whole|entire)"
_REWORDINGS = {
    r"^(?:(?:in|for|during|on|over|the) )+": "",
    r"\bfinancial\b": "fiscal",
    r"\bfy(?=\b|\d) ?": "fiscal year ",
    r"\bhalf[ -]year\b": "half",
    r"-to-": " to ",
    r"^between (.+?) and ": r"\1 to ",
    r"^fiscal ([qh]\d)(?: of)? (?=\d)": r"\1 fiscal year ",
    r"^f?ytd$": "year to date",
    r"^qtd$": "quarter to date",
    r"^mtd$": "month to date",
    r"^(?:ttm|ltm|[rt]12m?)$": "last 12 months",
    r"^(past|rolling|trailing) (?=[a-z]+$)": r"\1 1 ",
    r"^(?:today|now)$": "this day",
    r"^yesterday$": "last day",
    r"^tomorrow$": "next day",
    **{
        rf"(?<![\w-]){word}(?=[ -](?:{_COMPLETE} |rolling )?{_UNIT})": str(count)
        for count, word in enumerate(_COUNTS, 1)
    },
    rf"(?<=\d)[ -]({_UNIT}s?)(?: period| window)?$": r" \1",
    rf"^(?:{_PAST} )?(?:rolling (\d+)|(\d+) rolling) ": r"last \1\2 ",
    rf"^(?:{_PAST} )?(\d+ \w+) rolling(?: period| window)?$": r"last \1",
    r"^rolling (?=last )": "",
    rf"^{_PAST} {_COMPLETE} (\d+) ": r"last \1 full ",
    rf"^{_PAST} {_COMPLETE} (?={_UNIT}$)": "last 1 full ",
}


class Period(NamedTuple):
    start: date
    end: date
    label: str

    @property
    def dates(self) -> str:
        if self.start == EARLIEST:
            return f"up to {self.end}"
        return str(self.start) if self.start == self.end else f"{self.start} to {self.end}"


def resolve(phrase: str, profile: Profile, company: Company | None = None, grain: Grain | None = None) -> Period:
    """Both ends are included. Raises `Fixable` for anything not understood in full.

    `grain` is the unit that the period will be split by: "last 12 months" is then made of complete such units.
    """
    label, calendar = " ".join(phrase.split()), replace(Calendar.of(profile, company), grain=grain)
    try:
        span = calendar.read(label) if len(label) <= MAX_PHRASE else None
    except (ValueError, OverflowError):  # a year that no calendar has
        span = None
    if not span or min(span) < EARLIEST or max(span) > LATEST:
        raise Fixable(f'"{label[:MAX_PHRASE]}" is not a period that I can read. Use one like {EXAMPLES}.')
    if span[0] > span[1]:
        raise Fixable(f'"{label}" ends on {span[1]}, before it starts on {span[0]}. Give both dates in full.')
    return Period(*span, label)


def shift(period: Period, months: int) -> Period:
    """The same stretch, some months earlier or later. A month's last day stays a last day."""
    step = relativedelta(months=months)
    end = (period.end + DAY + step - DAY) if (period.end + DAY).day == 1 else period.end + step
    return Period(period.start + step, end, period.label)


def before(period: Period, whole: Period) -> Period:
    """As much of the period before `whole` as `period` is of `whole`."""
    length = relativedelta(whole.end + DAY, whole.start)
    if not length.days:
        return shift(period, -(length.years * 12 + length.months))
    days = whole.end - whole.start + DAY
    return Period(period.start - days, period.end - days, period.label)


@dataclass(frozen=True)
class Calendar:
    today: date
    years: tuple[FiscalYear, ...]
    day_first: bool
    grain: Grain | None = None  # aligns a period that counts back from today

    @classmethod
    def of(cls, profile: Profile, company: Company | None = None) -> "Calendar":
        company = company or next(iter(profile.companies), None)
        return cls(profile.today, company.fiscal_years if company else (), profile.date_format.startswith("dd"))

    def fiscal_year(self, day: date) -> FiscalYear:
        """Beyond the years on record, the nearest one's pattern goes on."""
        if not self.years:
            return _calendar_year(day.year)
        year = min(self.years, key=lambda year: max(year.start - day, day - year.end))
        if year.start <= day <= year.end:
            return year
        edge = year.start if day < year.start else year.end + DAY
        start = edge + relativedelta(year=day.year)
        start -= relativedelta(years=start > day)
        end = start + relativedelta(years=1) - DAY
        return FiscalYear("-".join(dict.fromkeys((str(start.year), str(end.year)))), start, end)

    def around(self, day: date, unit: str, fiscal: bool = True) -> Period:
        """The day, week, month, quarter, half or year that holds a day. Weeks start on Monday."""
        if unit in ("day", "week"):
            start = day - timedelta(day.weekday() if unit == "week" else 0)
            return Period(start, start + timedelta(6 if unit == "week" else 0), str(start))
        year = self.fiscal_year(day) if fiscal and unit != "month" else _calendar_year(day.year)
        if unit == "year":
            return Period(year.start, year.end, year.name)
        gone = relativedelta(day, year.start)
        index = (gone.years * 12 + gone.months) // _MONTHS[unit]
        start, after = (year.start + relativedelta(months=n * _MONTHS[unit]) for n in (index, index + 1))
        label = f"{start:%Y-%m}" if unit == "month" else f"{year.name} {unit[0].upper()}{index + 1}"
        return Period(start, min(after - DAY, year.end), label)

    def split(self, period: Period, grain: Grain) -> Iterator[Period]:
        day = period.start
        while day <= period.end:
            part = self.around(day, grain)
            yield Period(day, min(part.end, period.end), part.label)
            day = part.end + DAY

    def read(self, phrase: str) -> Span | None:
        text = phrase.casefold()
        for pattern, wording in _REWORDINGS.items():
            text = re.sub(pattern, wording, text).strip()
        for pattern, reader in _READERS.items():
            if (match := re.fullmatch(pattern, text)) and (span := reader(self, *match.groups())):
                return span
        return self._date(text)

    def _relative(self, step: str, calendar: str | None, unit: str) -> Span:
        start, end, _ = self.around(self.today, unit, not calendar)
        return self.around((self.today, end + DAY, start - DAY)[_STEPS[step]], unit, not calendar)[:2]

    def _to_date(self, calendar: str | None, unit: str) -> Span:
        return self.around(self.today, unit, not calendar).start, self.today

    def _rolling(self, step: str, count: str, calendar: str | None, unit: str) -> Span:
        """Counts back from today, or on from it. With `grain`, counts back from the last complete unit."""
        length = _get_duration(int(count), unit)
        if step == "next":
            return self.today, self.today + length - DAY
        if self.grain and (grain_count := _count_grains(int(count), unit, self.grain)):
            return self._get_complete_span(grain_count, self.grain, fiscal=not calendar)
        return self.today + DAY - length, self.today

    def _read_offset(self, count: str, calendar: str | None, unit: str) -> Span:
        """Return the single day that is `count` of `unit` before today."""
        day = self.today - _get_duration(int(count), unit)
        return day, day

    def _read_start(self, unit: str, phrase: str) -> Span | None:
        """Return the first day of `phrase`, or with `unit` "month" the month that contains that day."""
        span = self.read(phrase)
        return span and self.around(span[0], "month" if unit == "month" else "day")[:2]

    def _read_complete(self, count: str, calendar: str | None, unit: str) -> Span:
        return self._get_complete_span(int(count), unit, fiscal=not calendar)

    def _whole_years(self, count: str, kind: str) -> Span:
        return self._get_complete_span(int(count), "year", fiscal=kind == "fiscal")

    def _get_complete_span(self, count: int, unit: str, fiscal: bool) -> Span:
        """Return the `count` units before the one that contains today."""
        start = current_start = self.around(self.today, unit, fiscal).start
        for _ in range(count):
            start = self.around(start - DAY, unit, fiscal).start
        return start, current_start - DAY

    def _named_year(self, name: str) -> Span | None:
        """A fiscal year by its name, or as 2025-26. One number is not enough where a year spans two."""
        if year := next((y for y in self.years if name in (y.name.casefold(), _digits(y.name))), None):
            return year.start, year.end
        if not (match := re.fullmatch(r"(\d{4}|\d{2})(?: ?[-/–] ?(\d{4}|\d{2}))?", name)):
            return None
        first = int(match[1]) + 2000 * (len(match[1]) == 2)
        early, late = self.fiscal_year(date(first, 1, 1)), self.fiscal_year(date(first, 12, 31))
        if match[2]:
            return (late.start, late.end) if early != late and int(match[2]) % 100 == (first + 1) % 100 else None
        if early != late:
            raise Fixable(f"Fiscal year {name} could be {early.name} or {late.name}. Say which.")
        return late.start, late.end

    def _part(self, letter: str, number: str, year: str | None) -> Span | None:
        """Q2 or H1 of a year. With no year, the latest fiscal one that has begun."""
        months = 3 if letter == "q" else 6
        span = self.read(year) if year else self._relative("this", None, "year")
        if not span or not 0 < int(number) * months <= 12 or (span[1] - span[0]).days < 364:
            return None
        start = span[0] + relativedelta(months=(int(number) - 1) * months)
        start -= relativedelta(years=not year and start > self.today)
        return start, start + relativedelta(months=months) - DAY

    def _range(self, first: str, last: str) -> Span | None:
        if not (end := self.read(last)):
            return None
        # "March to June 2025": a start without a year is the latest such before the end.
        start = Calendar(end[1], self.years, self.day_first)._date(first) or self.read(first)
        return (start[0], end[1]) if start else None

    def _edge(self, edge: str, phrase: str) -> Span | None:
        if not (span := self.read(phrase)):
            return None
        return {"since": (span[0], self.today), "end of": (span[1], span[1])}.get(edge, (EARLIEST, span[1]))

    def _date(self, text: str) -> Span | None:
        """A day, month or calendar year. With no year, the latest one that has begun."""
        if match := re.fullmatch(r"(?:calendar )?(?:year )?(\d{4})", text):
            return date(int(match[1]), 1, 1), date(int(match[1]), 12, 31)
        if not re.fullmatch(r"[\w ,./-]+", text) or re.fullmatch(r"\d+|\d\d?\W\d\d?", text):
            return None
        day_first = self.day_first and not re.match(r"\d{4}", text)
        try:
            # What differs between the two readings is what the text leaves out.
            one, other = (parser.parse(text, default=default, dayfirst=day_first) for default in _BLANKS)
        except (ValueError, OverflowError):
            return None
        if one.month != other.month or one.hour == other.hour:
            return None
        day = one.date()
        if one.year != other.year:
            day += relativedelta(year=self.today.year)
            day -= relativedelta(years=day > self.today)
        return (day, day) if one.day == other.day else self.around(day, "month")[:2]


def _get_duration(count: int, unit: str) -> relativedelta:
    return relativedelta(days={"day": 1, "week": 7}.get(unit, 0) * count, months=_MONTHS.get(unit, 0) * count)


def _count_grains(count: int, unit: str, grain: Grain) -> int:
    """Return how many of `grain` make `count` of `unit`, or 0 if the period is not to be aligned to `grain`.

    Days always end today. So do 12 months by year, which would otherwise become the last fiscal year.
    """
    if unit == grain != "day":
        return count
    if unit not in _MONTHS or grain not in _MONTHS:
        return 0
    grain_count, remainder = divmod(count * _MONTHS[unit], _MONTHS[grain])
    return grain_count if grain_count > 1 and not remainder else 0


def _calendar_year(year: int) -> FiscalYear:
    return FiscalYear(str(year), date(year, 1, 1), date(year, 12, 31))


def _digits(name: str) -> str:
    return re.sub(r"^\D+", "", name)


_BLANKS = datetime(2000, 1, 1, 1), datetime(2004, 3, 2, 2)
_READERS: dict[str, Callable[..., Span | None]] = {
    r"all time|ever": lambda calendar: (EARLIEST, calendar.today),
    rf"({'|'.join(_STEPS)}) {_UNIT}": Calendar._relative,
    rf"(?:this )?{_UNIT} (?:to date|so far)": Calendar._to_date,
    rf"{_PAST} (\d{{1,4}}) {_COMPLETE} {_UNIT}s?": Calendar._read_complete,
    rf"{_PAST} (\d{{1,2}}) (fiscal|calendar) years": Calendar._whole_years,
    rf"({_PAST}|next) (\d{{1,4}}) {_UNIT}s?": Calendar._rolling,
    r"(?:fiscal )?([qh])(\d)(?:(?: of)? (.+))?": Calendar._part,
    r"(.+) ([qh])(\d)": lambda calendar, year, letter, number: calendar._part(letter, number, year),
    r"(since|end of|as of|as at|up to|until) (.+)": Calendar._edge,
    r"(?:from )?(.+?)(?: (?:to|through|until|-|–) | ?\.\. ?)(.+)": Calendar._range,
    rf"(\d{{1,4}}) {_UNIT}s? ago": Calendar._read_offset,
    r"(start|month) of (.+)": Calendar._read_start,
    r"fiscal (?:year )?(.+)": Calendar._named_year,
    r"(\d{4} ?[-/–] ?\d{4}|\d{4}[-/–](?:1[3-9]|[2-9]\d))": Calendar._named_year,
}
