"""The periods that a request covers for one company, each with the one that it is compared to."""

from dataclasses import dataclass
from datetime import date
from itertools import islice

from erp_ai.errors import Fixable
from erp_ai.knowledge import periods
from erp_ai.knowledge.metrics.definitions import Metric
from erp_ai.knowledge.periods import DAY, EARLIEST, Calendar, Grain, Period
from erp_ai.source import Company, Profile

# A flow is one statement however it is split; a balance is one for each date.
MAX_PARTS = {"flow": 400, "balance": 40}
PREVIOUS = ("previous", "previous period", "prior period", "last period")
YEAR_BEFORE = ("last year", "previous year", "prior year", "same period last year", "year ago", "yoy")


@dataclass(frozen=True)
class Timeline:
    parts: list[Period]
    earlier: list[Period]  # one for each part, or none
    said: str  # for the basis


def timeline(
    metric: Metric, profile: Profile, company: Company, phrase: str, grain: Grain | None, compare: str
) -> Timeline:
    calendar, today, flow = Calendar.of(profile, company), profile.today, metric.time == "flow"
    usual = "all time" if grain == "year" else "this fiscal year" if flow or grain else "today"
    whole = periods.resolve(phrase or usual, profile, company, grain)
    is_aligned = whole != periods.resolve(phrase or usual, profile, company)
    if metric.time == "now":
        if grain or compare or not whole.start <= today <= whole.end or whole.start not in (today, EARLIEST):
            raise Fixable(f"{metric.name} is today's position: it takes no period, grain or comparison.")
        return Timeline([Period(today, today, "")], [], f"as of {today}")
    open_ended = whole.start == EARLIEST
    if open_ended and grain:
        first = min(calendar.years[0].start if calendar.years else today, whole.end)
        whole = whole._replace(start=calendar.fiscal_year(first).start)
    elif open_ended and not flow:
        whole = whole._replace(start=whole.end)

    # A period that is still running is set against the same part of the earlier one, and has no balance at its end.
    compare = " ".join(compare.casefold().split())
    period = whole
    if (grain or not flow or compare in PREVIOUS + YEAR_BEFORE) and whole.start <= today < whole.end:
        period = whole._replace(end=today)
    parts = list(islice(calendar.split(period, grain), MAX_PARTS[metric.time] + 1)) if grain else [period]
    if len(parts) > MAX_PARTS[metric.time]:
        raise Fixable(f"That is more than {MAX_PARTS[metric.time]} {grain}s. Use a shorter period or a longer grain.")
    if grain:
        parts = [
            part._replace(label=_format_label(part, calendar.around(part.start, grain), today, flow)) for part in parts
        ]

    if not compare:
        earlier = []
    elif compare not in PREVIOUS + YEAR_BEFORE:
        if grain:
            raise Fixable('With a grain, compare is "previous" or "last year".')
        earlier = [periods.resolve(compare, profile, company)]
    elif period.start == EARLIEST:
        raise Fixable("A period with no start has nothing before it to compare with.")
    elif compare in YEAR_BEFORE:
        earlier = [periods.shift(part, -12) for part in parts]
    elif flow:
        earlier = [periods.before(part, calendar.around(part.start, grain) if grain else whole) for part in parts]
    else:
        earlier = [Period(part.start - DAY, part.start - DAY, "") for part in parts]
    dates = " against ".join(_said(each, flow) for each in (parts, earlier) if each)
    return Timeline(parts, earlier, f"{dates}, in complete {grain}s" if is_aligned else dates)


def _format_label(part: Period, unit: Period, today: date, flow: bool) -> str:
    """Return the label of `unit`, with the dates of `part` if it covers less. A balance has no start to state."""
    is_running = part.end == today and unit.start != unit.end
    start = f"from {part.start}" if flow and part.start > unit.start else ""
    end = "to date" if is_running else f"to {part.end}" if part.end < unit.end else ""
    limits = f"{start} {end}".strip()
    return f"{unit.label} ({limits})" if limits else unit.label


def _said(parts: list[Period], flow: bool) -> str:
    first, last = parts[0], parts[-1]
    if flow:
        return Period(first.start, last.end, "").dates
    return f"as of {last.end}" if len(parts) == 1 else f"balances from {first.end} to {last.end}"
