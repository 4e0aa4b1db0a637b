"""A saved question: all that is kept of an answer, and all that is shared."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any, get_args

from pydantic import BaseModel

from erp_ai.chat.store import MAX_TITLE, checked_title
from erp_ai.errors import Fixable
from erp_ai.knowledge.notes import Call, Script
from erp_ai.knowledge.periods import DAY, EARLIEST, Calendar, Grain, Period, before, resolve, shift
from erp_ai.language import _
from erp_ai.source import Profile, Source

LATER = timedelta(800)  # by when any relative period has moved
STARTS, ENDS = ("start", "before"), ("end", "after", "so_far", "after_so_far")
COMPARISONS = ("year_ago_", "previous_")  # prefixes for the edges of the periods that one is compared with
FISCAL_YEARS = ("fiscal_year", "last_fiscal_year")
PARTLY_FIXED = (
    "Some dates of this question move with the calendar, and others stay fixed although no words of it name them."
)
CLOCK = r"\b(?:CURDATE|CURRENT_DATE|CURRENT_TIMESTAMP|NOW\()"  # a pattern for SQL that reads today's date


class SavedQuestion(BaseModel):
    """In a call, `{period1}` stands for that period's words, and `{period1_start}` and the like for its `edges`."""

    title: str
    calls: list[Call]
    answer: str  # table and chart blocks, and no prose
    periods: dict[str, str] = {}
    fixed: list[str] = []  # years and months that the calls name in a form that cannot move
    untraced: list[str] = []  # the phrases of `periods` and the `fixed` values that no words of the question explain
    doubt: str = ""  # shown under every run, which then counts as unverified
    borrowed: bool = False  # someone else asked it, so the numbers in its calls are not the reader's own

    def changed(
        self, title: str | None, periods: Mapping[str, str], profile: Profile, dialect: str = "mysql"
    ) -> "SavedQuestion":
        """Return a copy with `title` and the phrases in `periods`. Text that names an edited period is reworded."""
        title = checked_title(self.title if title is None else " ".join(title.split()))
        if unknown := periods.keys() - self.periods.keys():
            raise Fixable(f"There is no period {min(unknown)[:50]!r}. There are: {', '.join(self.periods) or 'none'}.")
        chosen = {name: resolve(phrase, profile).label for name, phrase in periods.items()}
        edits = {name: phrase for name, phrase in chosen.items() if phrase != self.periods[name]}
        question = self.model_copy(update={"title": title})
        if edits:
            from erp_ai.chat.saving.period_edits import apply_period_edits  # imports sqlglot

            question = apply_period_edits(question, edits, profile, dialect)
            if title != self.title and all(phrase.casefold() in title.casefold() for phrase in edits.values()):
                question.title = title  # the owner has reworded it
            elif question.title == self.title and any(self.periods[name] in self.untraced for name in edits):
                # The title may name the old period in words that cannot be read.
                suffix = f" ({', '.join(edits.values())})"
                question.title = (title[: max(MAX_TITLE - len(suffix), 0)] + suffix)[:MAX_TITLE]
        return question.mark_partly_fixed(profile)

    def mark_partly_fixed(self, profile: Profile) -> "SavedQuestion":
        """Return a copy whose `doubt` says whether an `untraced` date stays while other dates move."""
        untraced = [name for name, phrase in self.periods.items() if phrase in self.untraced]
        is_moving = (
            any(moves(phrase, profile) for phrase in self.periods.values())
            or any(self.get_used_edges(name) <= set(STARTS) for name in untraced)  # an open range grows
            or any(re.search(CLOCK, str(call.arguments.get("sql")), re.IGNORECASE) for call in self.calls)
        )
        doubt = self.doubt.replace(PARTLY_FIXED, "").strip()
        if is_moving and (untraced or set(self.fixed) & set(self.untraced)):
            doubt = f"{doubt} {PARTLY_FIXED}".strip()
        return self.model_copy(update={"doubt": doubt})

    def get_used_edges(self, name: str) -> set[str]:
        """Return the edges of the period `name` that the calls use; "" stands for its phrase."""
        return set(re.findall(rf"\{{{name}_?([a-z_]*)\}}", str([call.arguments for call in self.calls])))

    def described(self, profile: Profile) -> dict[str, Any]:
        periods = [self._period(name, profile) for name in self.periods]
        return {**self.model_dump(mode="json", exclude={"borrowed", "untraced"}), "periods": periods}

    def script(self, source: Source) -> Script:
        """With today's dates, which its first lines state."""
        # These bring in sqlglot and Markdown, which listing and sending do not need.
        from erp_ai.knowledge.verified.filling import fill
        from erp_ai.render.markup import words

        profile = source.profile()
        values, lines = dict(self.periods), []
        for name, phrase in self.periods.items():
            period = resolve(phrase, profile)
            values |= {f"{name}_{edge}": str(day) for edge, day in edges(period, profile.today).items()}
            values |= {f"{name}_{edge}": year for edge, year in get_fiscal_years(period, profile).items()}
            dates = self._dates(name, profile)
            lines.append(_("Period: {0} ({1}).", phrase, dates) if moves(phrase, profile) else _("Fixed: {0}.", dates))
        if self.fixed:
            lines.append(_("Fixed: {0}.", ", ".join(self.fixed)))
        calls = fill(Script(calls=self.calls, answer=""), values, source).calls
        return Script(calls=calls, answer=f"{words(' '.join(dict.fromkeys(lines))).markdown}\n\n{self.answer}".strip())

    def _period(self, name: str, profile: Profile) -> dict[str, Any]:
        phrase = self.periods[name]
        try:
            dates, moving = self._dates(name, profile), moves(phrase, profile)
        except Fixable:  # it names a fiscal year that this reader's company does not have
            dates, moving = "", False
        return {"name": name, "phrase": phrase, "dates": dates, "moves": moving}

    def _dates(self, name: str, profile: Profile) -> str:
        """Those that the calls use: `posting_date >= start` does not stop at the period's end."""
        period, used = resolve(self.periods[name], profile, grain=self._get_grain(name)), self.get_used_edges(name)
        if used and used <= set(FISCAL_YEARS):
            years = get_fiscal_years(period, profile)
            return _("fiscal year {0}", ", ".join(dict.fromkeys(years[edge] for edge in sorted(used))))
        days, parts = edges(period, profile.today), []
        for prefix in ("", *COMPARISONS):
            own = {edge for edge in ("", *STARTS, *ENDS) if prefix + edge in used}
            is_so_far = own & set(ENDS[2:]) and not own & {"", *ENDS[:2]}
            start, end = days[f"{prefix}start"], days[prefix + ("so_far" if is_so_far else "end")]
            if own and start != end and own <= set(STARTS):
                parts.append(_("only its start, {0}", start))
            elif own and start != end and own <= set(ENDS):
                parts.append(_("only its end, {0}", end))
            elif own:
                parts.append(Period(start, end, "").dates)
        return "; ".join(parts)

    def _get_grain(self, name: str) -> Grain | None:
        """Return the unit by which a metric splits the period `name`: "last 12 months" is then 12 whole months."""
        for arguments in (call.arguments for call in self.calls if call.arguments.get("period") == f"{{{name}}}"):
            splits = re.findall(r"\w+", f"{arguments.get('by')} {arguments.get('grain')}".lower())
            return next((grain for grain in get_args(Grain) if grain in splits), None)
        return None


def edges(period: Period, today: date) -> dict[str, date]:
    """Return the dates that a call can use: those of `period`, and under `COMPARISONS` those of earlier periods."""
    elapsed = period._replace(end=min(period.end, today))
    # "All time" has nothing before it.
    previous = (period, elapsed) if period.start == EARLIEST else (before(period, period), before(elapsed, period))
    windows = (period, elapsed), (shift(period, -12), shift(elapsed, -12)), previous
    return {
        prefix + edge: day
        for prefix, (whole, so_far) in zip(("", *COMPARISONS), windows, strict=True)
        for edge, day in zip(
            (*STARTS, *ENDS),
            (whole.start, whole.start - DAY, whole.end, whole.end + DAY, so_far.end, so_far.end + DAY),
            strict=True,
        )
    }


def get_fiscal_years(period: Period, profile: Profile) -> dict[str, str]:
    """Return the names of the fiscal years in which `period` starts and ends, under the keys in `FISCAL_YEARS`."""
    calendar = Calendar.of(profile)
    return {edge: calendar.fiscal_year(day).name for edge, day in zip(FISCAL_YEARS, period[:2], strict=True)}


def moves(phrase: str, profile: Profile) -> bool:
    """Return whether the dates of `phrase` depend on the day. "today to 2026-03-31" has none in later years."""
    try:
        return resolve(phrase, profile) != resolve(phrase, replace(profile, today=profile.today + LATER))
    except Fixable:
        return False
