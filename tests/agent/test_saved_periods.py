"""Both bounds of a saved period move together, and no title or heading names a period that the run does not cover."""

from datetime import date

import pytest

from erp_ai.chat.saving.dates import Dates
from erp_ai.chat.saving.period_edits import rename_dated_columns
from erp_ai.chat.saving.question import PARTLY_FIXED, SavedQuestion
from erp_ai.errors import Fixable
from erp_ai.knowledge.notes import Call
from erp_ai.source import Company, FiscalYear, Profile
from tests.agent.test_saving import On

ASKED_ON, RUN_ON = On("2026-03-17").profile(), On("2027-07-09")
SELECT = "SELECT 1 FROM t WHERE "


def save_call(asked, tool="query", answer="", profile=ASKED_ON, **arguments):
    dates = Dates("mysql")
    calls = [dates.rolling(Call(tool=tool, arguments=arguments), [asked], profile)]
    values = {"periods": dates.periods, "fixed": dates.fixed, "untraced": dates.untraced}
    question = SavedQuestion(title=asked, calls=calls, answer=answer, **values)
    return rename_dated_columns(question, profile, "mysql").mark_partly_fixed(profile)


def get_arguments(question):
    return question.script(RUN_ON).calls[0].arguments


def edit_period(question, phrase, title=None):
    return question.changed(title, {"period1": phrase}, ASKED_ON)


@pytest.mark.parametrize(
    ("asked", "written", "expected"),
    [
        ("this month", "d <= '2026-03-17' AND d >= '2026-03-01'", "d <= '2027-07-09' AND d >= '2027-07-01'"),
        ("last month", "'2026-02-01' <= t.d AND '2026-03-01' > t.d", "'2027-06-01' <= t.d AND '2027-07-01' > t.d"),
        ("this month", "d BETWEEN '2026-03-01' AND CURDATE()", "d BETWEEN '2027-07-01' AND '2027-07-09'"),
        ("this month", "YEAR(d) = 2026 AND MONTH(d) = 3", "(d >= '2027-07-01' AND d < '2027-08-01')"),
        ("this quarter", "QUARTER(t.d) = 1 AND YEAR(t.d) = 2026", "(t.d >= '2027-07-01' AND t.d < '2027-10-01')"),
        ("this month", "d LIKE '2026-03%'", "(d >= '2027-07-01' AND d < '2027-08-01')"),
        ("last month", "DATE_FORMAT(d, '%Y-%m') = '2026-02'", "(d >= '2027-06-01' AND d < '2027-07-01')"),
        ("this year", "fiscal_year = '2026' AND d <= '2026-03-17'", "fiscal_year = '2027' AND d <= '2027-07-09'"),
        (
            "this year",
            "YEAR(d) = 2026 AND d <= '2026-03-17'",
            "(d >= '2027-01-01' AND d < '2028-01-01') AND d <= '2027-07-09'",
        ),
        (
            "from the start of the year",
            "d >= '2026-01-01' AND d <= '2026-03-17'",
            "d >= '2027-01-01' AND d <= '2027-07-09'",
        ),
        ("last six months", "d >= '2025-10-01' AND d <= '2026-03-17'", "d >= '2027-02-01' AND d <= '2027-07-09'"),
        ("last 6 months", "d >= '2025-09-01' AND d < '2026-03-01'", "d >= '2027-01-01' AND d < '2027-07-01'"),
        ("last 6 months", "d >= '2025-09-17' AND d <= '2026-03-17'", "d >= '2027-01-09' AND d <= '2027-07-09'"),
        ("since 15 January 2026", "d >= '2026-01-15' AND d <= CURDATE()", "d >= '2026-01-15' AND d <= '2027-07-09'"),
        ("30 to 60 days old", "d < '2026-02-15' AND d >= '2026-01-16'", "d < '2027-06-09' AND d >= '2027-05-10'"),
        (
            "this month against a year ago",
            "d BETWEEN '2026-03-01' AND '2026-03-17' OR d BETWEEN '2025-03-01' AND '2025-03-17'",
            "d BETWEEN '2027-07-01' AND '2027-07-09' OR d BETWEEN '2026-07-01' AND '2026-07-09'",
        ),
        (
            "growth last month",
            "d < '2026-02-01' AND d >= '2026-01-01' OR d < '2026-03-01' AND d >= '2026-02-01'",
            "d < '2027-06-01' AND d >= '2027-05-01' OR d < '2027-07-01' AND d >= '2027-06-01'",
        ),
    ],
)
def test_every_bound_of_a_moving_period_moves(asked, written, expected):
    question = save_call(f"Sales {asked}", sql=SELECT + written)
    assert (get_arguments(question)["sql"], question.doubt) == (SELECT + expected, "")


@pytest.mark.parametrize(
    "written",
    [
        "d <= '2026-03-17' AND d >= '2026-03-01'",
        "'2026-03-01' <= d AND d <= '2026-03-17'",
        "d >= '2026-03-01' AND (a = 1 OR b = 1) AND d <= CURDATE()",
    ],
)
def test_both_bounds_stay_when_no_words_explain_one(written):
    question = save_call("Umsatz diesen Monat", sql=SELECT + written)
    assert get_arguments(question)["sql"] == SELECT + written.replace("CURDATE()", "'2026-03-17'")
    assert (question.periods, question.doubt) == ({"period1": "2026-03-01 to 2026-03-17"}, "")


@pytest.mark.parametrize(
    "written",
    ["d >= '2026-03-01'", "d BETWEEN '2026-03-01' AND '2026-03-31' AND due < '2026-03-17'"],
)
def test_a_partly_fixed_question_is_doubted_until_its_period_has_words(written):
    question = save_call("Überfällig diesen Monat", sql=SELECT + written)
    edited = edit_period(question, "this month")
    assert (question.doubt, edited.doubt, edited.title) == (PARTLY_FIXED, "", "Überfällig diesen Monat (this month)")


def test_a_fixed_year_beside_a_moving_month_is_doubted_unless_the_user_named_it():
    sql = f"{SELECT}YEAR(d) = 2026 AND MONTH(d) = MONTH(CURDATE())"
    assert [save_call(asked, sql=sql).doubt for asked in ("This month", "Each month of 2026")] == [PARTLY_FIXED, ""]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"period": "2026-03-01 to today"}, {"period": "this month to today"}),
        ({"period": "since 2026-03-01"}, {"period": "this month to today"}),
        (
            {"period": "this month", "compare": "2025-03-01 to 2025-03-31"},
            {"period": "this month", "compare": "2026-07-01 to 2026-07-31"},
        ),
    ],
)
def test_the_start_and_the_comparison_of_a_metric_move_with_its_end(written, expected):
    assert get_arguments(save_call("Sales this month", "metric", **written)) == expected


def test_a_comparison_follows_an_edit_of_its_period():
    question = save_call("Growth this month", "metric", period="this month", compare="last month")
    assert get_arguments(edit_period(question, "last month"))["compare"] == "2027-05-01 to 2027-05-31"


def test_a_run_states_the_whole_months_that_a_metric_splits():
    question = save_call("Sales by month", "metric", period="last 12 months", by=["month"])
    assert question.script(RUN_ON).answer == "Period: last 12 months (2026-07-01 to 2027-06-30)."


@pytest.mark.parametrize(("asked", "expected"), [("last month", "2027"), ("February 2026", "2026")])
def test_the_fiscal_year_of_a_report_follows_its_dates(asked, expected):
    filters = {"fiscal_year": "2026", "from_date": "2026-02-01", "to_date": "2026-02-28"}
    question = save_call(f"Trial balance for {asked}", "run_report", filters=filters)
    assert get_arguments(question)["filters"]["fiscal_year"] == expected


def test_a_calendar_year_moves_in_a_company_with_another_fiscal_year():
    year = FiscalYear("2025-2026", date(2025, 4, 1), date(2026, 3, 31))
    profile = Profile(ASKED_ON.today, companies=(Company("A", "USD", (year,)),))
    question = save_call("Sales this year", profile=profile, sql=f"{SELECT}YEAR(d) = 2026")
    assert question.periods == {"period1": "this calendar year"}


@pytest.mark.parametrize(
    ("asked", "written"),
    [("this month", "d >= '2026-03-01'"), ("this month", "d > '2026-02-28'"), ("yesterday", "d = '2026-03-16'")],
)
def test_an_edit_to_a_past_period_gives_an_open_range_its_end(asked, written):
    question = edit_period(save_call(f"Sales {asked}", sql=SELECT + written), "last month")
    assert get_arguments(question)["sql"] == f"{SELECT}d BETWEEN '2027-06-01' AND '2027-06-30 23:59:59.999999'"


def test_an_edit_to_a_past_period_gives_a_report_its_end():
    question = edit_period(
        save_call("Ledger this month", "run_report", filters={"from_date": "2026-03-01"}), "last month"
    )
    assert get_arguments(question)["filters"] == {"from_date": "2027-06-01", "to_date": "2027-06-30"}


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Sales last month", "Sales this year"),
        ("Last month's sales", "This year's sales"),
        ("Top 5 customers for the previous month, by item?", "Top 5 customers for this year, by item?"),
        ("Sales in February, not February 2025", "Sales in this year, not February 2025"),
        ("Sales", "Sales"),
    ],
)
def test_a_title_follows_an_edit_of_its_period(title, expected):
    question = save_call("Sales last month", "metric", period="last month").changed(title, {}, ASKED_ON)
    assert edit_period(question, "this year").title == edit_period(question, "this year", title).title == expected


def test_a_title_that_its_owner_rewrote_with_the_period_is_kept():
    question = save_call("Sales last month", "metric", period="last month")
    assert edit_period(question, "this year", "This year, not last month").title == "This year, not last month"


def test_headings_and_labels_follow_an_edit_of_their_period():
    sql = (
        "SELECT 'Last month' AS label, SUM(x) AS last_month_sales, SUM(last_month) AS last_month FROM t"
        " WHERE d BETWEEN '2026-02-01' AND '2026-02-28' ORDER BY last_month_sales"
    )
    question = save_call("Sales last month", answer='{"y": ["last_month_sales"]}', sql=sql)

    edited = edit_period(question, "this year")

    assert get_arguments(edited)["sql"] == (
        "SELECT 'This year' AS label, SUM(x) AS `this_year_sales`, SUM(last_month) AS last_month FROM t"
        " WHERE d BETWEEN '2027-01-01' AND '2027-12-31' ORDER BY `this_year_sales`"
    )
    assert edited.answer == '{"y": ["this_year_sales"]}'


def test_a_heading_does_not_keep_the_year_of_a_moving_period():
    sql = "SELECT SUM(IF(YEAR(d) = 2026, x, 0)) AS sales_2026, SUM(IF(YEAR(d) = 2025, x, 0)) AS sales_2025 FROM t"
    saved = get_arguments(save_call("Growth this year", sql=sql))["sql"]
    assert "'2028-01-01'), x, 0)) AS `sales_this_year`" in saved
    assert "'2027-01-01'), x, 0)) AS `sales_year_earlier`" in saved


def test_a_label_does_not_keep_the_month_of_a_moving_period():
    question = save_call("Sales this month", sql="SELECT 'March 2026' AS label FROM t WHERE d LIKE '2026-03%'")
    assert get_arguments(question)["sql"].startswith("SELECT 'This month' AS label")
    assert (question.fixed, question.doubt) == ([], "")


@pytest.mark.parametrize(
    "written",
    [
        "d >= DATE_FORMAT(CURDATE(), '%Y-%m-01') AND d <= '2026-03-31'",
        "d BETWEEN '2026-03-01' AND LAST_DAY('2026-03-01')",
    ],
)
def test_an_edit_that_only_one_bound_could_follow_is_refused(written):
    with pytest.raises(Fixable, match="computes one of its bounds"):
        edit_period(save_call("Sales this month", sql=SELECT + written), "last year")


def test_a_title_follows_an_edit_of_the_day_of_a_balance():
    question = save_call("Receivables today", "metric", period="as of today")
    assert edit_period(question, "end of last month").title == "Receivables end of last month"
