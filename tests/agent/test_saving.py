"""An answer becomes steps that give the right figures on another day, or is refused with the reason."""

import sqlite3
from datetime import date, datetime
from types import SimpleNamespace

import pytest

from erp_ai.chat.saving.build import build
from erp_ai.chat.saving.dates import Dates
from erp_ai.chat.saving.question import SavedQuestion
from erp_ai.chat.saving.schedule import Schedule
from erp_ai.errors import Fixable
from erp_ai.knowledge.notes import Call
from erp_ai.source import Profile
from tests.scripted_model import call

TABLE = '```table\n{"result": "%s"}\n```'
ACCEPTED = '{"well_formed": true, "answers_question": true, "nothing_needless": true, "rows_make_sense": true}'
TOP = "SELECT c.name, SUM(o.amount) AS sold FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1"


def saved(user):
    days = {turn.id: user.source.profile().today for turn in user.chat.store.turns(user.conversation)}
    return build(user.chat, user.turn, days)


def rerun(user, question):
    user.chat.saved = lambda _: question
    answer = user.ask("", saved="id")
    assert not user.model.requests
    return answer, user.chat.result(user.conversation, answer.results[-1]).rows


def change(tmp_path, sql):
    with sqlite3.connect(tmp_path / "shop.db") as database:
        database.executescript(sql)


def test_a_rerun_has_new_figures_no_old_prose_and_is_never_called_verified(user, tmp_path):
    chart = '```chart\n{"type": "pie", "result": "r2", "x": "name", "y": ["sold"], "title": "Foods leads"}\n```'
    peek = call("query", sql="SELECT DISTINCT city FROM customers")
    user.ask("Sales by customer", peek, call("query", sql=TOP), f"Foods leads with 118,432.10.\n\n{chart}")
    question = saved(user)
    change(tmp_path, "UPDATE orders SET amount = 7777 WHERE id = 3")

    answer, rows = rerun(user, question)

    assert [each.arguments["sql"] for each in question.calls] == [TOP]
    assert ["Acme Foods", 7777] in rows
    assert "leads" not in question.model_dump_json() + answer.markdown
    assert (answer.grade, "erp-ai-chart" in answer.html) == ("checked", True)


def test_a_figure_given_only_in_a_sentence_becomes_a_table(user):
    total = call("query", sql="SELECT SUM(amount) AS total FROM orders")
    user.ask("Sales?", total + call("query", sql=TOP), f"In all 119,857.45.\n\n{TABLE % 'r2'}")
    assert "119,857.45" in rerun(user, saved(user))[0].markdown


def test_the_analysts_work_is_saved_as_its_final_statement(user):
    user.ask("Who buys?", '{"clear": true}', f"```sql\n{TOP}\n```", ACCEPTED, TABLE % "r1", check=True)
    assert saved(user).calls == [Call(tool="query", arguments={"sql": TOP})]


def test_an_invented_figure_stays_unverified_when_it_is_run_again(user):
    user.ask("Profit?", call("query", sql="SELECT 54321 AS profit"), TABLE % "r1", TABLE % "r1")
    assert rerun(user, saved(user))[0].grade == "unverified"


@pytest.mark.parametrize(("question", "grade"), [("Big orders?", "unverified"), ("Big orders plus 37%?", "checked")])
def test_an_invented_rate_is_doubted_though_there_were_no_rows_when_it_was_saved(user, tmp_path, question, grade):
    user.ask(question, call("query", sql="SELECT amount * 1.37 AS due FROM orders WHERE amount > 9e9"), TABLE % "r1")
    alert = saved(user)
    change(tmp_path, "UPDATE orders SET amount = 1e10 WHERE id = 3")
    assert rerun(user, alert)[0].grade == grade


def test_a_follow_up_takes_along_the_results_that_it_reads(user, tmp_path):
    user.ask("Cities?", call("query", sql="SELECT city FROM customers"), TABLE % "r1")
    user.ask("Sales by customer", call("query", sql=TOP), TABLE % "r2")
    user.ask("Only losses", call("query", sql="SELECT r2.name, 'r2' AS tag FROM r2 WHERE sold < 0"), TABLE % "r3")
    question = saved(user)
    change(tmp_path, "UPDATE orders SET amount = -amount WHERE id > 2")
    assert rerun(user, question)[1] == [["Acme Foods", "r2"]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (
            "SELECT name FROM customers WHERE id < 3",
            "SELECT city FROM customers WHERE name IN ('Acme Tools', 'Acme Foods') ORDER BY 1",
            [["Leeds"], ["York"]],
        ),
        (f"{TOP} ORDER BY 2 DESC LIMIT 1", "SELECT city FROM customers WHERE name = 'Acme Foods'", [["Bonn"]]),
        ("SELECT AVG(amount) AS mean FROM orders", "SELECT id FROM orders WHERE amount > 29964.36", [[4]]),
    ],
)
def test_values_copied_from_an_earlier_result_are_looked_up_again(user, tmp_path, first, second, expected):
    user.ask("The best customer", call("query", sql=first), call("query", sql=second), TABLE % "r2")
    question = saved(user)
    change(tmp_path, "UPDATE orders SET amount = 9e6 WHERE id = 4; UPDATE customers SET name = 'New' WHERE id = 1")
    assert rerun(user, question)[1] == expected


def test_a_calculation_on_results_is_worked_out_afresh(user, tmp_path):
    total = call("query", sql="SELECT SUM(amount) AS total FROM orders")
    user.ask("15% of sales?", total, call("calculate_expression", expression="119857.45 * 0.15"), "It is 17,978.62.")
    question = saved(user)
    change(tmp_path, "UPDATE orders SET amount = 50")
    assert rerun(user, question)[1] == [[30]]


def test_a_remark_that_cannot_be_worked_out_again_does_not_keep_a_table_from_being_saved(user):
    ratio = call("calculate_expression", expression="1500.75 / 118432.1")
    user.ask("Sales by customer", call("query", sql=TOP), ratio, f"Tools is 1.3% of Foods.\n\n{TABLE % 'r1'}", "")
    assert [each.arguments["sql"] for each in saved(user).calls] == [TOP]


def test_a_value_picked_from_a_list_is_refused_unless_the_user_named_it(user):
    one = call("query", sql="SELECT city FROM customers WHERE name = 'Acme Foods'")
    user.ask("Sales by customer", call("query", sql=TOP), TABLE % "r1")
    user.ask("Where is the best one?", one, TABLE % "r2")
    with pytest.raises(Fixable, match="uses Acme Foods, which was taken from an earlier result"):
        saved(user)
    user.ask("Where is acme foods?", one, TABLE % "r3")
    assert rerun(user, saved(user))[1] == [["York"]]


def test_an_answer_that_read_nothing_is_refused(user):
    user.ask("Hello", "Hello.")
    with pytest.raises(Fixable, match="read no data"):
        saved(user)


class On:
    dialect = "mysql"

    def __init__(self, day):
        self.profile = lambda: Profile(date.fromisoformat(day))


def later(asked, made, first="2026-03-17", then="2026-07-09"):
    dates = Dates("mysql")
    rolled = dates.rolling(made, asked.split(" / "), On(first).profile())
    question = SavedQuestion(title="T", calls=[rolled], answer="", periods=dates.periods, fixed=dates.fixed)
    script = question.script(On(then))
    return script.calls[0].arguments, script.answer


@pytest.mark.parametrize(
    ("asked", "written", "expected"),
    [
        ("Sales this month?", "d BETWEEN '2026-03-01' AND '2026-03-31'", "d BETWEEN '2026-07-01' AND '2026-07-31'"),
        ("this month's sales", "d >= '2026-03-01' AND d < '2026-04-01'", "d >= '2026-07-01' AND d < '2026-08-01'"),
        ("Sales this year", "d BETWEEN '2026-01-01' AND '2026-03-17'", "d BETWEEN '2026-01-01' AND '2026-07-09'"),
        ("Sales last month / By item", "d >= DATE '2026-02-01'", "d >= DATE '2026-06-01'"),
        ("Due yesterday", 'd <= "2026-03-16 23:59:59"', "d <= '2026-07-08 23:59:59'"),
        ("What is overdue?", "d < '2026-03-17'", "d < '2026-07-09'"),
        ("Unpaid for over 90 days", "d < '2025-12-17'", "d < '2026-04-10'"),
        (
            "This quarter against last quarter",
            "d BETWEEN '2026-01-01' AND '2026-03-31' OR d BETWEEN '2025-10-01' AND '2025-12-31'",
            "d BETWEEN '2026-07-01' AND '2026-09-30' OR d BETWEEN '2026-04-01' AND '2026-06-30'",
        ),
    ],
)
def test_dates_that_came_from_relative_words_move_with_the_calendar(asked, written, expected):
    arguments, text = later(asked, Call(tool="query", arguments={"sql": f"SELECT 'é''' FROM t WHERE {written}"}))
    assert arguments["sql"] == f"SELECT 'é''' FROM t WHERE {expected}"
    assert "Fixed" not in text


@pytest.mark.parametrize(
    ("asked", "written", "said"),
    [
        ("Sales in March 2026", "d BETWEEN '2026-03-01' AND '2026-03-31'", "2026-03-01 to 2026-03-31"),
        ("Umsatz diesen Monat", "d BETWEEN '2026-03-01' AND '2026-03-31'", "2026-03-01 to 2026-03-31"),
        ("Due on 17 March 2026", "d = '2026-03-17'", "2026-03-17"),
        ("This quarter and this year", "d >= '2026-01-01'", "2026-01-01"),
        ("Sales in March 2026", "YEAR(d) = 2026 AND MONTH(d) = 3", "2026, MONTH(d) = 3"),
        ("Sales in March 2026", "d LIKE '2026-03%'", "2026-03%"),
    ],
)
def test_any_other_date_stays_and_every_run_says_so(asked, written, said):
    sql = f"SELECT 1 FROM t WHERE {written}"
    assert later(asked, Call(tool="query", arguments={"sql": sql})) == ({"sql": sql}, f"Fixed: {said}.")


def test_the_dates_of_reports_and_metrics_move_too():
    filters = {"to_date": "2026-02-28", "from_date": "2026-02-01", "party": ["A"], "fiscal_year": "2026"}
    arguments, text = later("Ledger for last month", Call(tool="run_report", arguments={"filters": filters}))
    assert arguments["filters"] == filters | {"from_date": "2026-06-01", "to_date": "2026-06-30"}
    assert text == "Period: last month (2026-06-01 to 2026-06-30)."

    metric = Call(tool="metric", arguments={"period": "2026-03-01 to 2026-03-17", "compare": "last year"})
    arguments, text = later("Sales this month", metric)
    assert arguments == {"period": "this month to today", "compare": "last year"}
    assert "2026-07-01 to 2026-07-09" in text


def test_a_run_does_not_claim_a_whole_period_when_its_step_uses_one_end():
    made = Call(tool="query", arguments={"sql": "SELECT 1 FROM t WHERE d >= '2026-02-01'"})
    assert later("Sales from last month on", made)[1] == "Period: last month (only its start, 2026-06-01)."


def test_an_owner_can_give_a_period_other_words():
    made = Call(tool="query", arguments={"sql": "SELECT '{period1_start}', '{period1_after}'"})
    question = SavedQuestion(title="T", calls=[made], answer="", periods={"period1": "March 2026"})
    source = On("2026-07-09")
    script = question.changed(None, {"period1": "last month"}, source.profile()).script(source)
    assert script.calls[0].arguments["sql"] == "SELECT '2026-06-01', '2026-07-01'"
    with pytest.raises(Fixable, match="not a period"):
        question.changed(None, {"period1": "' OR 1"}, source.profile())


@pytest.mark.parametrize(
    ("frequency", "day", "now", "expected"),
    [
        ("daily", 1, "2026-03-17 07:59", "2026-03-17"),
        ("daily", 1, "2026-03-17 08:00", "2026-03-18"),
        ("weekly", 2, "2026-03-17 08:00", "2026-03-24"),
        ("weekly", 1, "2026-03-17 07:00", "2026-03-23"),
        ("weekly", 7, "2026-03-17 09:00", "2026-03-22"),
        ("monthly", 31, "2026-01-31 08:00", "2026-02-28"),
        ("monthly", 31, "2026-02-28 08:00", "2026-03-31"),
        ("monthly", 1, "2026-12-17 07:00", "2027-01-01"),
    ],
)
def test_the_next_run_is_the_first_such_time_after_now(frequency, day, now, expected):
    assert str(Schedule(frequency=frequency, day=day).after(datetime.fromisoformat(now))) == f"{expected} 08:00:00"


def test_a_turn_that_moves_to_the_background_repeats_no_model_call_or_finished_step(user, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("erp_ai.agent.work.time", clock)

    def run_out_of_time(request):
        clock.monotonic = lambda: 61
        return call("query", sql="SELECT COUNT(*) AS n FROM r1")

    user.chat.patience = 60
    answer = user.ask("Sales?", call("query", sql=TOP), run_out_of_time, "Acme Foods bought 118,432.10, of 3 buyers.")

    assert (answer.grade, user.turn.request.background) == ("checked", True)
    assert [step.result for step in user.turn.steps] == ["r1", "r2"]
    assert user.turn.usage.calls == len(user.model.requests) == 3


@pytest.mark.parametrize("title", [" ", "x" * 141])
def test_an_empty_or_long_title_is_refused_for_a_conversation_and_a_saved_question(user, title):
    user.ask("Sales by customer", call("query", sql=TOP), TABLE % "r1")
    with pytest.raises(Fixable, match="1 to 140 characters"):
        user.chat.rename(user.conversation, title)
    with pytest.raises(Fixable, match="1 to 140 characters"):
        saved(user).changed(title, {}, user.source.profile())
