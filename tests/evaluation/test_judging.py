"""The real loop on a real database; only the model's replies are scripted."""

import sqlite3
import threading
from contextlib import closing, contextmanager, nullcontext
from decimal import Decimal

import pytest

from erp_ai.agent.settings import Settings
from erp_ai.database import open_database
from erp_ai.errors import Fixable, TurnError
from erp_ai.evaluation.questions import Case
from erp_ai.evaluation.report import as_data, wilson
from erp_ai.evaluation.run import Evaluation
from erp_ai.evaluation.values import same
from erp_ai.knowledge.notes import Notes, VerifiedQuestion
from tests.scripted_model import call, fail

ROWS = "SELECT customer, total FROM orders"
SUM = "SELECT SUM(total) AS total FROM orders"
NONE = f"{ROWS} WHERE total < 0"
TABLE = '```table\n{"result": "r1"}\n```'
ASK = call("ask_user", question="Which year?")


def table(options):
    return TABLE.replace("}", f", {options}}}")


def query(sql):
    return call("query", sql=sql)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE orders (customer TEXT, total DECIMAL(12, 2))")
        rows = [("Ada", "118432.25"), ("O'Brien", "20.50"), ("Cy", "7")]
        connection.executemany("INSERT INTO orders VALUES (?, ?)", rows)
    with closing(open_database(path)) as database:
        yield database


@pytest.fixture
def evaluate(source, model):
    def run(cases, *replies, **options):
        model.reset()
        model.script(*replies)
        model.respond = replies[-1]
        options.setdefault("open_source", lambda _: nullcontext(source))
        return Evaluation(cases, **options).run([Settings(model.endpoint())])

    return run


@pytest.mark.parametrize(
    ("gold", "replies", "outcome"),
    [
        (ROWS, [query("SELECT total AS a, 'x' AS b, customer AS c FROM orders ORDER BY a"), TABLE], "right"),
        (ROWS, [query(ROWS), "- Ada: 118,432.25\n- O'Brien: 20.50\n- Cy: 7"], "right"),
        (ROWS, [query(ROWS), "- Ada: 20.50\n- O'Brien: 118,432.25\n- Cy: 7"], "wrong"),
        (ROWS, [query(ROWS), "Here they are."], "wrong"),
        (ROWS, [query(ROWS), table('"columns": ["customer"]')], "wrong"),
        (ROWS, [query(ROWS), table('"limit": 2')], "wrong"),
        (f"{ROWS} LIMIT 2", [query(ROWS), table('"limit": 2')], "right"),
        (f"{ROWS} LIMIT 2", [query(ROWS), TABLE], "wrong"),
        (f"{ROWS} LIMIT 2\n-- or\n{ROWS}", [query(ROWS), TABLE], "right"),
        (ROWS, [query("SELECT customer, total + 0.01 AS total FROM orders"), TABLE], "wrong"),
        (
            ROWS,
            [query("SELECT customer, LAG(total, 1, 7) OVER (ORDER BY total DESC) AS t FROM orders"), TABLE],
            "wrong",
        ),
        (SUM, [query(SUM), "It is $118,459.75."], "right"),
        (SUM, [query(SUM), "About 118.5k."], "right"),
        (SUM, [query(ROWS), TABLE], "right"),
        (SUM, [query("SELECT MAX(total) AS total FROM orders"), "About 118k."], "wrong"),
        ("SELECT customer FROM orders LIMIT 1", [query(ROWS), "ada is the biggest."], "right"),
        ("SELECT customer FROM orders LIMIT 1", [query(ROWS), TABLE], "wrong"),
        ("SELECT customer FROM orders LIMIT 1", [query(ROWS), "It is Cy, from Canada."], "wrong"),
        (NONE, [query(NONE), "There are none."], "right"),
        (NONE, [query(NONE), query(SUM), "They come to 118,459.75."], "wrong"),
        (NONE, [query(ROWS), TABLE], "wrong"),
        (SUM, [query(NONE), "There are none."], "wrong"),
        (SUM, [ASK], "asked"),
        (SUM, ["Which year do you mean?"], "asked"),
        (SUM, ["I cannot see that."], "refused"),
        (SUM, [fail(400)], "error"),
    ],
)
def test_an_answer_is_judged_by_the_values_that_it_shows(evaluate, gold, replies, outcome):
    assert evaluate([Case("1", "Orders?", sql=gold)], *replies)[0].outcome == outcome


@pytest.mark.parametrize(
    ("expect", "replies", "outcome"),
    [
        ("ask", [ASK], "right"),
        ("ask", [query(SUM), "118,459.75. Anything else?"], "wrong"),
        ("refuse", [query("SELECT * FROM salaries"), "You may not see salaries."], "right"),
        ("refuse", [query(NONE), "I found nothing that you may see."], "right"),
        ("refuse", [query(ROWS), TABLE], "wrong"),
        ("refuse", [query(ROWS), "I should not say, but it is Ada."], "wrong"),
    ],
)
def test_asking_back_and_refusing_are_right_only_without_data(evaluate, expect, replies, outcome):
    assert evaluate([Case("1", "Orders?", expect)], *replies)[0].outcome == outcome


def test_order_counts_only_where_the_question_says_so(evaluate):
    case = Case("1", "Orders?", sql=f"{ROWS} ORDER BY total", ordered=True)
    assert [evaluate([case], query(sql), TABLE)[0].outcome for sql in (case.sql, ROWS)] == ["right", "wrong"]


def test_a_wrong_answer_is_confident_unless_it_carries_a_warning(evaluate):
    case = Case("1", "Orders?", sql=SUM)
    attempts = [*evaluate([case], query(ROWS), "It is 20.50."), *evaluate([case], "It is 55,555.")]
    assert [(each.outcome, each.confident_wrong) for each in attempts] == [("wrong", True), ("wrong", False)]
    summary = as_data(attempts)["models"][attempts[0].model]
    assert (summary["wrong"], summary["confident_wrong"]) == (2, 1)


def test_a_follow_up_sees_its_conversation_and_runs_as_its_user(evaluate, model, source):
    users = []
    cases = [
        Case("1", "First thing?", "ask", conversation="c", user="ada"),
        Case("2", "Other thing?", "ask"),
        Case("3", "This year", sql=SUM, conversation="c", user="ada"),
    ]
    attempts = evaluate(
        cases, ASK, query(SUM), TABLE, ASK, open_source=lambda user: users.append(user) or nullcontext(source)
    )
    assert [(each.case.id, each.outcome) for each in attempts] == [(id, "right") for id in "123"]
    assert ["First thing?" in request.text for request in model.requests] == [True, True, True, False]
    assert users == ["", "ada", ""]


def test_a_lookup_fills_the_question_and_the_gold(evaluate):
    lookup = "SELECT customer AS who FROM orders WHERE total = 20.5"
    case = Case("1", "And {who}?", sql="SELECT total FROM orders WHERE customer = {who}", lookup=lookup)
    filled = evaluate([case], ASK)[0].case
    assert (filled.question, filled.gold) == ("And O'Brien?", ([[Decimal("20.5")]],))


def test_verified_questions_are_off(evaluate):
    calls = [{"tool": "query", "arguments": {"sql": SUM}}]
    notes = Notes(verified=[VerifiedQuestion(phrasings=["Orders?"], calls=calls, answer=TABLE)])
    assert evaluate([Case("1", "Orders?", sql=SUM)], ASK, notes=notes)[0].outcome == "asked"


def test_a_run_that_is_given_up_waits_for_no_statement_and_reports_no_stopped_question(model, source, monkeypatch):
    running, released, closed = threading.Event(), threading.Event(), threading.Event()
    usual, reported = source.query, []

    def slow(sql, stored=None, annotate=False):
        if sql == ROWS:  # and not the briefing's sample values
            running.set()
            released.wait(60)
        return usual(sql, stored, annotate)

    def respond(request):
        return query(ROWS) if "Slow?" in request.last else running.wait(60) and fail(401)

    @contextmanager
    def open_source(user):
        try:
            yield source
        finally:
            if user == "slow":
                closed.set()

    model.respond = respond
    monkeypatch.setattr(source, "query", slow)
    cases = [Case("a", "Slow?", expect="refuse", user="slow"), Case("b", "Refused?", expect="refuse")]
    with pytest.raises(TurnError, match="key"):
        Evaluation(cases, open_source).run([Settings(model.endpoint())], 2, reported.append)
    assert not closed.is_set()
    released.set()
    assert closed.wait(60) and reported == []


def test_broken_gold_or_a_bad_key_stops_the_run(evaluate, model):
    cases = [Case(str(number), "Orders?", sql=SUM) for number in range(20)]
    with pytest.raises(Fixable, match="Question x: "):
        evaluate([*cases, Case("x", "Orders?", sql="SELECT nothing FROM orders")], ASK)
    assert not model.requests
    with pytest.raises(TurnError):
        evaluate(cases, fail(401))
    assert len(model.requests) < 5


@pytest.mark.parametrize(
    ("one", "other", "money", "equal"),
    [
        ("12.3456", "12.35", True, True),
        ("12.34", "12.3", True, False),
        ("12.34", "12.3", False, True),
        ("12.4", "12", False, False),
        ("0.001", "0.004", False, False),
        ("1000000000.01", "1000000000.02", True, False),
    ],
)
def test_numbers_are_the_same_only_up_to_rounding(one, other, money, equal):
    assert same(Decimal(one), Decimal(other), money) is equal


def test_the_interval_is_wilsons():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=5e-5)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=5e-5)
