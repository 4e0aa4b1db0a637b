"""A metric that is split by time has complete periods, and labels any period that is not complete."""

from contextlib import closing
from dataclasses import replace
from datetime import date

import pytest

from erp_ai.database import open_database
from erp_ai.evaluation.values import comparable
from erp_ai.standalone.sample import build
from erp_ai.tools.base import Context
from erp_ai.tools.metric import TOOL

TODAY = date(2027, 2, 10)  # a Wednesday, in a fiscal year that starts in April


@pytest.fixture(scope="module")
def run_metric(tmp_path_factory):
    with closing(open_database(build(tmp_path_factory.mktemp("periods") / "sample.db", TODAY))) as source:
        profile = replace(source.profile(), today=TODAY)
        source.profile = lambda: profile
        yield lambda name, **arguments: TOOL.run(Context(source), TOOL.arguments(metric=name, **arguments)).result


def get_labels(result):
    return [row[0] for row in result.rows]


@pytest.mark.parametrize(
    ("period", "grain", "row_count", "first_label", "dates"),
    [
        ("last 12 months", "month", 12, "2026-02", "2026-02-01 to 2027-01-31"),
        ("TTM", "month", 12, "2026-02", "2026-02-01 to 2027-01-31"),
        ("the past year", "month", 12, "2026-02", "2026-02-01 to 2027-01-31"),
        ("past 2 quarters", "month", 6, "2026-08", "2026-08-01 to 2027-01-31"),
        ("last six weeks", "week", 6, "2026-12-28", "2026-12-28 to 2027-02-07"),
        ("last 4 quarters", "quarter", 4, "2025-2026 Q4", "2026-01-01 to 2026-12-31"),
        ("last 12 months", "quarter", 4, "2025-2026 Q4", "2026-01-01 to 2026-12-31"),
        ("last 2 years", "year", 2, "2024-2025", "2024-04-01 to 2026-03-31"),
    ],
)
def test_the_last_n_periods_are_complete(run_metric, period, grain, row_count, first_label, dates):
    result = run_metric("sales", period=period, grain=grain)
    assert (len(result.rows), result.rows[0][0]) == (row_count, first_label)
    assert f"{dates}, in complete {grain}s" in result.basis
    assert [label for label in get_labels(result) if "(" in label] == []
    assert result.totals["sales"] == run_metric("sales", period=dates).rows[0][0] > 0


def test_the_last_12_months_end_today_when_they_are_not_split(run_metric):
    assert "2026-02-11 to 2027-02-10;" in run_metric("sales", period="last 12 months").basis


@pytest.mark.parametrize(
    ("name", "period", "grain", "expected"),
    [
        ("sales", "this quarter", "month", ["2027-01", "2027-02 (to date)"]),
        ("sales", "this year", "year", ["2026-2027 (to date)"]),
        ("sales", "this month", "week", ["2027-02-01", "2027-02-08 (to date)"]),
        ("sales", "last 2 days", "day", ["2027-02-09", "2027-02-10"]),
        ("sales", "last 30 days", "month", ["2027-01 (from 2027-01-12)", "2027-02 (to date)"]),
        ("sales", "last 3 days", "month", ["2027-02 (from 2027-02-08 to date)"]),
        ("sales", "last 12 months", "year", ["2025-2026 (from 2026-02-11)", "2026-2027 (to date)"]),
        (
            "sales",
            "2026-05-15 to 2026-07-20",
            "month",
            ["2026-05 (from 2026-05-15)", "2026-06", "2026-07 (to 2026-07-20)"],
        ),
        ("sales", "May 2026", "quarter", ["2026-2027 Q1 (from 2026-05-01 to 2026-05-31)"]),
        ("receivables", "2026-05-15 to 2026-06-20", "month", ["2026-05", "2026-06 (to 2026-06-20)"]),
        ("receivables", "this quarter", "month", ["2027-01", "2027-02 (to date)"]),
    ],
)
def test_a_partial_period_is_labelled_in_its_row(run_metric, name, period, grain, expected):
    assert get_labels(run_metric(name, period=period, grain=grain)) == expected


@pytest.mark.parametrize(
    ("period", "compare", "row_index", "expected_dates"),
    [
        ("this quarter", "previous", -1, "2027-01-01 to 2027-01-10"),
        ("this quarter", "last year", -1, "2026-02-01 to 2026-02-10"),
        ("2026-11-15 to 2026-12-31", "previous", 0, "2026-10-15 to 2026-10-31"),
        ("last 12 months", "previous", 0, "January 2026"),
        ("last 12 months", "last year", -1, "January 2026"),
    ],
)
def test_a_month_is_compared_with_the_same_days(run_metric, period, compare, row_index, expected_dates):
    result = run_metric("expenses", period=period, grain="month", compare=compare)
    [[expected]] = run_metric("expenses", period=expected_dates).rows
    assert result.rows[row_index][result.columns.index("previous")] == expected > 0


def test_an_evaluation_reads_a_labelled_month_as_that_month(run_metric):
    labels = get_labels(run_metric("sales", period="last 30 days", grain="month"))
    assert list(map(comparable, labels)) == ["2027-01-01", "2027-02-01"]
