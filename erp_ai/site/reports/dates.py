"""A period, in whichever date or fiscal-year filters a report has."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from frappe.utils import get_timespan_date_range

from erp_ai.errors import Fixable
from erp_ai.knowledge.periods import EARLIEST, Period
from erp_ai.site.reports.script import Filter
from erp_ai.source import FiscalYear

RANGES = (
    ("from_date", "to_date"),
    ("period_start_date", "period_end_date"),
    ("start_date", "end_date"),
    ("from_datetime", "to_datetime"),
    ("date_from", "date_to"),
    ("from", "to"),
)
AS_OF = ("report_date", "as_on_date", "as_of_date", "posting_date", "date", "to_date")
YEARS = ("fiscal_year", "from_fiscal_year", "to_fiscal_year")
MODE = "filter_based_on"  # "Fiscal Year" or "Date Range": the report ignores the other kind
GRAINS = ("periodicity", "range")


class Dates:
    def __init__(self, filters: Mapping[str, Filter], years: tuple[FiscalYear, ...], today: date) -> None:
        self._filters, self._years, self._today = filters, years, today
        self._range = next((pair for pair in RANGES if all(name in filters for name in pair)), None)
        self._year_filters = [name for name in YEARS if name in filters]
        self.note = ""  # for the reader, when the report cannot cover just the period that was asked for

    def values(self, period: Period | None, given: Mapping[str, Any]) -> dict[str, Any]:
        """Defaults for the filters not given. The desk keeps these in step as the user edits one of them."""
        years = [year for year in self._years if year.name in map(given.get, self._year_filters)]
        dated = any(name in given for name in self._range or ())
        if not (period or years or dated):
            default = self._filters[MODE].default if MODE in self._filters else None
            this_year = self._year(self._today)
            return self._range_of(this_year.start, this_year.end) if default == ["Fiscal Year"] and this_year else {}
        span = (period.start, period.end) if period else (years[0].start, years[-1].end) if years else None
        start, end = self._span(span, given)
        values = self._range_of(start, end) | self._years_of(start, end)
        if MODE in self._filters:
            values[MODE] = "Fiscal Year" if years and not dated else "Date Range"
        return values if values or not period else self._without_range(period)

    def _span(self, span: tuple[date, date] | None, given: Mapping[str, Any]) -> tuple[date, date]:
        first, last = (_day(given.get(name)) for name in self._range) if self._range else (None, None)
        end = last or (span[1] if span else max(self._today, first or self._today))
        year = self._year(end)
        start = first or (span[0] if span else year.start if year else date(end.year, 1, 1))
        if start == EARLIEST and self._years:
            if "fiscal_year" in self._filters:
                start = year.start if year else start
            elif self._year_filters or any(name in self._filters for name in GRAINS):
                start = self._years[0].start  # these make a column of every month or year
        if start > end:
            raise Fixable(f"The dates end on {end}, before they start on {start}.")
        return start, end

    def _range_of(self, start: date, end: date) -> dict[str, Any]:
        if not self._range:
            return {}
        first, last = self._range
        timed = self._filters[last].type == "Datetime"
        return {first: f"{start}{' 00:00:00' * timed}", last: f"{end}{' 23:59:59' * timed}"}

    def _years_of(self, start: date, end: date) -> dict[str, Any]:
        if not self._year_filters:
            return {}
        first, last = self._year(start), self._year(end)
        known = ", ".join(f"{year.name} ({year.start} to {year.end})" for year in self._years[-6:])
        if not first or not last:
            if MODE in self._filters:
                return {}
            raise Fixable(f"This report needs dates within the fiscal years on record: {known}.")
        if "fiscal_year" in self._filters and first != last:
            raise Fixable(f"This report covers one fiscal year at a time. Run it for each: {known}.")
        if not self._range and (start, end) != (first.start, last.end):
            self.note = f"It takes whole fiscal years, so it covers {first.start} to {last.end}."
        return {name: (first if name == "from_fiscal_year" else last).name for name in self._year_filters}

    def _without_range(self, period: Period) -> dict[str, Any]:
        for each in self._filters.values():
            if each.type.replace(" ", "") == "DateRange":
                return {each.name: [str(period.start), str(period.end)]}
            if each.name == "timespan":
                return {each.name: _timespan(each, period)}
        if name := next((name for name in AS_OF if name in self._filters), None):
            # Ageing to the end of a period that is still running would make debts older than they are.
            return {name: str(self._today if period.start <= self._today < period.end else period.end)}
        if dated := [each.name for each in self._filters.values() if each.type in ("Date", "Datetime")]:
            raise Fixable(f"A period does not fit this report. Leave it out and set {' or '.join(dated)} in filters.")
        self.note = f"It has no date filter, so it is not limited to {period.label}."
        return {}

    def _year(self, day: date) -> FiscalYear | None:
        return next((year for year in self._years if year.start <= day <= year.end), None)


def _timespan(target: Filter, period: Period) -> str:
    """By its dates, not its name: Frappe's "This Year" is the calendar's."""
    for option in target.options:
        if get_timespan_date_range(option.lower()) == (period.start, period.end):
            return option
    raise Fixable(f"This report takes no dates. Leave period out and set timespan: {' | '.join(target.options)}.")


def _day(value: Any) -> date | None:
    return date.fromisoformat(str(value)[:10]) if value else None
