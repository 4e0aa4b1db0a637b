import re
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from erp_ai.errors import Fixable
from erp_ai.knowledge.periods import Calendar, Period, before, resolve, shift
from erp_ai.source import Company, FiscalYear, Profile


def company(month, day=1):
    starts = [date(year, month, day) for year in range(2024, 2029)]
    years = (FiscalYear(f"{a.year}-{b.year}", a, b - timedelta(1)) for a, b in pairwise(starts))
    return Company("Co", "USD", tuple(years))


APRIL = Profile(date(2027, 2, 10), companies=(company(4),))


@pytest.mark.parametrize(
    ("phrase", "dates"),
    [
        ("today", "2027-02-10"),
        ("Yesterday", "2027-02-09"),
        ("this week", "2027-02-08 to 2027-02-14"),
        ("last month", "2027-01-01 to 2027-01-31"),
        ("next month", "2027-03-01 to 2027-03-31"),
        ("this quarter", "2027-01-01 to 2027-03-31"),
        ("in the  previous quarter", "2026-10-01 to 2026-12-31"),
        ("this half-year", "2026-10-01 to 2027-03-31"),
        ("this year", "2026-04-01 to 2027-03-31"),
        ("last fiscal year", "2025-04-01 to 2026-03-31"),
        ("last FY", "2025-04-01 to 2026-03-31"),
        ("last financial year", "2025-04-01 to 2026-03-31"),
        ("last calendar year", "2026-01-01 to 2026-12-31"),
        ("YTD", "2026-04-01 to 2027-02-10"),
        ("calendar year to date", "2027-01-01 to 2027-02-10"),
        ("month-to-date", "2027-02-01 to 2027-02-10"),
        ("last 30 days", "2027-01-12 to 2027-02-10"),
        ("past three months", "2026-11-11 to 2027-02-10"),
        ("the past year", "2026-02-11 to 2027-02-10"),
        ("last 12 full months", "2026-02-01 to 2027-01-31"),
        ("the past twelve complete months", "2026-02-01 to 2027-01-31"),
        ("last full 12 months", "2026-02-01 to 2027-01-31"),
        ("previous 3 whole calendar months", "2026-11-01 to 2027-01-31"),
        ("last full month", "2027-01-01 to 2027-01-31"),
        ("most recent completed quarter", "2026-10-01 to 2026-12-31"),
        ("last 2 full weeks", "2027-01-25 to 2027-02-07"),
        ("last 7 full days", "2027-02-03 to 2027-02-09"),
        ("last full financial year", "2025-04-01 to 2026-03-31"),
        ("last two complete calendar years", "2025-01-01 to 2026-12-31"),
        ("rolling 12 months", "2026-02-11 to 2027-02-10"),
        ("rolling twelve-month period", "2026-02-11 to 2027-02-10"),
        ("last 12 rolling months", "2026-02-11 to 2027-02-10"),
        ("12 months rolling", "2026-02-11 to 2027-02-10"),
        ("rolling year", "2026-02-11 to 2027-02-10"),
        ("preceding 12 months", "2026-02-11 to 2027-02-10"),
        ("rolling 30 days", "2027-01-12 to 2027-02-10"),
        ("next 7 days", "2027-02-10 to 2027-02-16"),
        ("last 2 fiscal years", "2024-04-01 to 2026-03-31"),
        ("March 2026", "2026-03-01 to 2026-03-31"),
        ("March", "2026-03-01 to 2026-03-31"),
        ("feb", "2027-02-01 to 2027-02-28"),
        ("2024-02", "2024-02-01 to 2024-02-29"),
        ("30 June", "2026-06-30"),
        ("June 30th, 2025", "2025-06-30"),
        ("2026", "2026-01-01 to 2026-12-31"),
        ("2025-2026", "2025-04-01 to 2026-03-31"),
        ("FY25-26", "2025-04-01 to 2026-03-31"),
        ("FY 2019/20", "2019-04-01 to 2020-03-31"),
        ("Q1", "2026-04-01 to 2026-06-30"),
        ("Q1 2026", "2026-01-01 to 2026-03-31"),
        ("Q1 FY 2025-26", "2025-04-01 to 2025-06-30"),
        ("fiscal Q2 of last year", "2025-07-01 to 2025-09-30"),
        ("2025-2026 Q4", "2026-01-01 to 2026-03-31"),
        ("H2 2026", "2026-07-01 to 2026-12-31"),
        ("2026-01-05 to 2026-03-02", "2026-01-05 to 2026-03-02"),
        ("2026-01-05..2026-03-02", "2026-01-05 to 2026-03-02"),
        ("from March to June 2025", "2025-03-01 to 2025-06-30"),
        ("between 1 November and today", "2026-11-01 to 2027-02-10"),
        ("since October", "2026-10-01 to 2027-02-10"),
        ("end of last quarter", "2026-12-31"),
        ("as of 30 June", "up to 2026-06-30"),
        ("six months ago", "2026-08-10"),
        ("2 weeks ago to today", "2027-01-27 to 2027-02-10"),
        ("start of last quarter to today", "2026-10-01 to 2027-02-10"),
        ("month of 6 months ago to last month", "2026-08-01 to 2027-01-31"),
        ("all time", "up to 2027-02-10"),
    ],
)
def test_a_phrase_gives_its_dates(phrase, dates):
    assert resolve(phrase, APRIL).dates == dates


@pytest.mark.parametrize(
    "phrase",
    [
        *("", "soon", "5", "5 6", "Monday", "Q5", "Q1 March", "31 February 2026", "10:30", "0000"),
        *("this quarter in Germany", "March except returns", "last 9999 years", "2026-06-01 to 2026-01-01"),
        *("last 0 days", "2025-2027", "March and June", "since " * 500, "fiscal Q1 2026"),
    ],
)
def test_what_is_not_understood_in_full_is_refused(phrase):
    with pytest.raises(Fixable):
        resolve(phrase, APRIL)


def test_a_fiscal_year_that_spans_two_needs_both_numbers():
    with pytest.raises(Fixable, match="2025-2026 or 2026-2027"):
        resolve("FY2026", APRIL)


def test_quarters_follow_the_company_that_is_asked_about():
    assert resolve("this quarter", APRIL, company(2)).dates == "2027-02-01 to 2027-04-30"
    assert resolve("this quarter", APRIL, company(4, 6)).dates == "2027-01-06 to 2027-04-05"
    assert resolve("last year", replace(APRIL, companies=())).dates == "2026-01-01 to 2026-12-31"


def test_numeric_dates_are_read_as_the_user_writes_them():
    british = replace(APRIL, date_format="dd/mm/yyyy")
    assert resolve("03/04/2026", british).dates == "2026-04-03"
    assert resolve("2026-03-04", british).dates == "2026-03-04"
    assert resolve("03/04/2026", replace(APRIL, date_format="mm-dd-yyyy")).dates == "2026-03-04"


def test_an_earlier_period_is_as_long_as_the_later_one():
    february, quarter = resolve("February 2025", APRIL), resolve("this quarter", APRIL)
    assert shift(february, -12).dates == "2024-02-01 to 2024-02-29"
    assert before(february, february).dates == "2025-01-01 to 2025-01-31"
    assert before(quarter._replace(end=APRIL.today), quarter).dates == "2026-10-01 to 2026-11-10"
    week = resolve("last week", APRIL)
    assert before(week, week).dates == "2027-01-25 to 2027-01-31"


@pytest.mark.parametrize("grain", ["day", "week", "month", "quarter", "year"])
def test_the_parts_of_a_period_cover_each_day_once(grain):
    whole = Period(date(2022, 5, 17), date(2030, 2, 3), "")
    parts = list(Calendar.of(APRIL, company(4, 6)).split(whole, grain))
    assert [part.start for part in parts] == [whole.start] + [part.end + timedelta(1) for part in parts[:-1]]
    assert parts[-1].end == whole.end and len({part.label for part in parts}) == len(parts)


@pytest.mark.parametrize("phrase", ["last 0 full months", "rolling", "last full", "last twenty-two full months"])
def test_an_invalid_count_of_units_is_rejected(phrase):
    with pytest.raises(Fixable):
        resolve(phrase, APRIL)


def test_the_examples_in_the_docs_are_true():
    table = (Path(__file__).parents[2] / "docs/metrics.md").read_text(encoding="utf-8").split("## Periods")[1]
    rows = re.findall(r"^\| (`.+`) \| (.+) \|$", table.split("\n## ")[0], re.MULTILINE)
    assert len(rows) > 10
    for phrases, dates in rows:
        assert {resolve(phrase, APRIL).dates for phrase in re.findall("`(.+?)`", phrases)} == {dates}
