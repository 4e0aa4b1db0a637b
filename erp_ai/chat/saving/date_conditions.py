"""Rewrites the other ways to state a period in SQL as two date literals, which can then move together.

YEAR(d) = 2026 AND MONTH(d) = 3             (d >= '2026-03-01' AND d < '2026-04-01')
d BETWEEN '2026-03-01' AND CURDATE()        d BETWEEN '2026-03-01' AND '2026-03-17'
"""

import re
from collections.abc import Callable
from datetime import date
from functools import partial

from dateutil.relativedelta import relativedelta

_COLUMN = r"(?<![\w.`])(?P<column>(?:(?:`[^`]+`|\w+)\.)?(?:`[^`]+`|\w+))"
_END = r"(?![\d.]|\s*[-+*/])"
_YEAR = rf"\s*=\s*(?P<year>(?:19|20)\d\d){_END}"
_PART = r"\s*=\s*(?P<part>\d\d?)" + _END
_UNIT = r"\b(?P<unit>MONTH|QUARTER)"
_MONTH_TEXT = r"'(?P<year>(?:19|20)\d\d)-(?P<part>\d\d)"
_CALENDAR_CONDITIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\bYEAR\({_COLUMN}\){_YEAR}\s+AND\s+{_UNIT}\((?P=column)\){_PART}",
        rf"{_UNIT}\({_COLUMN}\){_PART}\s+AND\s+YEAR\((?P=column)\){_YEAR}",
        rf"\bYEAR\({_COLUMN}\){_YEAR}",
        rf"{_COLUMN}\s+LIKE\s+{_MONTH_TEXT}-?%'",
        rf"\bDATE_FORMAT\({_COLUMN},\s*'%Y-%m'\)\s*=\s*{_MONTH_TEXT}'",
    )
]
_TODAY = r"(?P<clock>CURDATE\(\)|CURRENT_DATE\b(?:\(\))?|NOW\(\))(?!\s*[-+])"
_DATE_START = r"\s*(?:DATE\s*)?['\"]\d{4}-\d\d-\d\d"
_UNTIL_TODAY = re.compile(rf"\bBETWEEN{_DATE_START}[^'\"]*['\"]\s+AND\s+{_TODAY}", re.IGNORECASE)
_FROM_TODAY = re.compile(rf"\bBETWEEN\s+{_TODAY}(?=\s+AND{_DATE_START})", re.IGNORECASE)
_COMPARED_WITH_TODAY = re.compile(rf"{_COLUMN}\)?\s*(?P<operator>[<>])=?\s*{_TODAY}", re.IGNORECASE)


def expand_calendar_conditions(sql: str, is_moving: Callable[[date, date], bool]) -> str:
    """Rewrite each condition on a year, quarter or month for which `is_moving(start, day_after_end)` is true."""

    def expand_match(match: re.Match[str]) -> str:
        groups = match.groupdict()
        month_count = 12 if "part" not in groups else 3 if groups.get("unit", "").upper() == "QUARTER" else 1
        first_month = (int(groups.get("part", 1)) - 1) * month_count + 1
        if not 1 <= first_month <= 12 or match["column"].upper() == "NOT":
            return match[0]
        start = date(int(match["year"]), first_month, 1)
        after = start + relativedelta(months=month_count)
        column = match["column"]
        return f"({column} >= '{start}' AND {column} < '{after}')" if is_moving(start, after) else match[0]

    for pattern in _CALENDAR_CONDITIONS:
        sql = pattern.sub(expand_match, sql)
    return sql


def replace_clock_bounds(sql: str, today: date) -> str:
    """Write `today` for a clock function that is one bound of a range whose other bound is a date literal."""

    def replace_bound(match: re.Match[str], is_upper: bool) -> str:
        has_time = match["clock"].upper() == "NOW()"
        if has_time and not is_upper:
            return match[0]
        return match[0].removesuffix(match["clock"]) + (f"'{today} 23:59:59'" if has_time else f"'{today}'")

    def replace_if_paired(match: re.Match[str]) -> str:
        is_upper = match["operator"] == "<"
        other_bound = rf"(?<!\w){re.escape(match['column'])}\)?\s*{'>' if is_upper else '<'}=?{_DATE_START}"
        return replace_bound(match, is_upper) if re.search(other_bound, sql, re.IGNORECASE) else match[0]

    rewritten = _COMPARED_WITH_TODAY.sub(replace_if_paired, sql)
    rewritten = _UNTIL_TODAY.sub(partial(replace_bound, is_upper=True), rewritten)
    return _FROM_TODAY.sub(partial(replace_bound, is_upper=False), rewritten)
