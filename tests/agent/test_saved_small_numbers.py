"""A small number that a model copied from a result is looked up again; one that is syntax stays."""

import pytest

from erp_ai.errors import Fixable
from tests.agent.test_saving import TABLE, change, rerun, saved
from tests.scripted_model import call

COUNT = "SELECT COUNT(*) AS n FROM customers"
GROWTH = """
    UPDATE orders SET amount = 10 * id;
    INSERT INTO customers VALUES (4, 'Dale', 'Hull'), (5, 'Elm', 'Bath');
    INSERT INTO orders VALUES (5, 3, 50), (6, 3, 50)
"""
BUSIEST = "SELECT customer_id FROM orders GROUP BY 1 ORDER BY COUNT(*) DESC LIMIT 1"


@pytest.mark.parametrize("same_turn", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (COUNT, "SELECT ROUND(SUM(amount) / 3, 3) AS each_one FROM orders", [[40]]),
        (COUNT, "SELECT id FROM orders WHERE id > 3", [[6]]),
        ("SELECT name FROM customers", "SELECT SUM(amount) / 3 AS each_one FROM orders", [[40]]),
        (BUSIEST, "SELECT name FROM customers WHERE id = 1 ORDER BY 1", [["Müller & Söhne"]]),
        (
            "SELECT id FROM orders WHERE amount < 1250.5 AND amount > 0",
            "SELECT COUNT(*) AS n FROM orders WHERE id IN (1, 2)",
            [[6]],
        ),
    ],
)
def test_a_copied_small_number_is_looked_up_again(user, tmp_path, same_turn, first, second, expected):
    steps = [call("query", sql=first), call("query", sql=second), TABLE % "r2"]
    if not same_turn:
        user.ask("Start here", steps.pop(0), TABLE % "r1")
    user.ask("Work it out", *steps)
    question = saved(user)
    change(tmp_path, GROWTH)
    assert rerun(user, question)[1] == expected


def test_a_calculation_on_small_counts_is_worked_out_afresh(user, tmp_path):
    counts = call("query", sql=COUNT) + call("query", sql="SELECT COUNT(*) AS n FROM orders")
    user.ask("Orders less customers?", counts, call("calculate_expression", expression="4 - 3"), "It is 1.")
    question = saved(user)
    change(tmp_path, "DELETE FROM customers WHERE id > 1")
    assert rerun(user, question)[1] == [[3]]


def test_a_small_id_picked_from_a_list_is_refused(user):
    one = call("query", sql="SELECT amount FROM orders WHERE customer_id = 2")
    user.ask("Orders of the best customer", call("query", sql="SELECT id, name FROM customers"), one, TABLE % "r2")
    with pytest.raises(Fixable, match="uses 2, which was taken from an earlier result"):
        saved(user)


@pytest.mark.parametrize(
    ("asked", "sql"),
    [
        ("Sales", "SELECT id, customer_id, ROUND(amount, 3) AS sold FROM orders ORDER BY 3"),
        ("Sales", "SELECT SUM(CASE WHEN amount < 0 THEN 1 ELSE 0 END) * 100 / COUNT(1) AS share FROM orders"),
        ("Orders after number 3", "SELECT id FROM orders WHERE id > 3"),
    ],
)
def test_syntax_and_the_users_own_number_stay(user, asked, sql):
    user.ask(asked, call("query", sql=COUNT), call("query", sql=sql), TABLE % "r2")
    question = saved(user)
    assert ([each.arguments["sql"] for each in question.calls], question.doubt) == ([sql], "")


@pytest.mark.parametrize(
    ("first", "second", "number"),
    [
        ("SELECT COUNT(*) * 4 AS n FROM customers", "SELECT SUM(amount) / 12 AS monthly FROM orders", 12),
        ("SELECT customer_id, COUNT(*) AS n FROM orders GROUP BY 1", "SELECT name FROM customers WHERE id > 2", 2),
    ],
)
def test_a_small_number_that_may_be_a_copy_makes_every_run_unverified(user, first, second, number):
    user.ask("Start here", call("query", sql=first), TABLE % "r1")
    user.ask("Work it out", call("query", sql=second), TABLE % "r2")
    answer, _ = rerun(user, saved(user))
    assert answer.grade == "unverified" and f"A step uses {number}, which an earlier" in answer.markdown


def test_a_copied_limit_is_doubted(user):
    limited = call("query", sql="SELECT id FROM orders ORDER BY id LIMIT 3")
    user.ask("One order for each customer", call("query", sql=COUNT), limited, TABLE % "r2")
    assert "A step uses 3" in saved(user).doubt
