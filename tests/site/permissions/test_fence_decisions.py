"""What is fenced, and that what is not really cannot fail."""

import itertools
import random

import frappe
import pytest

from erp_ai.errors import Fixable
from erp_ai.sql import fence, harmless, pipeline
from erp_ai.sql.scope import scope
from tests.site.permissions.queries import LINES_TABLE, ORDERS_TABLE, TRAPS
from tests.site.permissions.world import ORDER, ORDERS, opened

JOINED = f"FROM {ORDERS_TABLE} o JOIN {LINES_TABLE} l ON l.parent = o.name"


def fenced(source, sql):
    return fence.needed(pipeline.prepare(sql, source))


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT * FROM {ORDERS_TABLE} WHERE name = 'O-01'",
        f"SELECT l.item, SUM(l.qty * o.total) AS v {JOINED} WHERE o.docstatus = 1 GROUP BY 1 ORDER BY v DESC LIMIT 5",
        f"SELECT ROUND(100 * SUM(l.qty) / NULLIF(SUM(o.total), 0), 1), AVG(o.total), SUM(o.flag = 'open') {JOINED}",
        f"SELECT DATE_FORMAT(placed, '%Y-%m') AS m, COUNT(DISTINCT title) FROM {ORDERS_TABLE} GROUP BY m HAVING m > ''",
        f"SELECT o.name, o.title, SUM(SUM(l.qty)) OVER () {JOINED} GROUP BY o.name ORDER BY o.title",
        f"SELECT o.name, SUM(l.qty) AS qty {JOINED} GROUP BY o.name HAVING qty > (SELECT AVG(qty) FROM {LINES_TABLE})",
        f"SELECT o.name {JOINED} WHERE o.total - l.qty > 0",
        f"SELECT name FROM {ORDERS_TABLE} WHERE placed > CURDATE() - INTERVAL 30 DAY AND title LIKE '%nut%'",
        f"SELECT SUM(CASE WHEN DATEDIFF(CURDATE(), placed) > 30 THEN total ELSE 0 END) FROM {ORDERS_TABLE}",
        f"SELECT total / (SELECT SUM(total) FROM {ORDERS_TABLE}) FROM {ORDERS_TABLE}",
        f"SELECT total - LAG(total) OVER (ORDER BY placed), SUM(total) OVER (ORDER BY name) FROM {ORDERS_TABLE}",
        f"SELECT name FROM {ORDERS_TABLE} o WHERE NOT EXISTS (SELECT 1 FROM {LINES_TABLE} l WHERE l.parent = o.name)",
        f"WITH a AS (SELECT total AS v FROM {ORDERS_TABLE} UNION ALL SELECT 0) SELECT SUM(v * 2) FROM a",
    ],
)
def test_everyday_statements_are_not_fenced(world, sql):
    with opened() as source:
        assert not fenced(source, sql)


@pytest.mark.parametrize(
    "value",
    [
        *(trap.format("total > 0") for trap in TRAPS),
        *("units * units", "title + 1", "total * total * total * total", "total / (total / 3)", "RAND(1)"),
        *("title LIKE flag", "CAST(total AS UNSIGNED)", "GROUP_CONCAT(title)", "COUNT(*), total"),
        f"(SELECT qty FROM {LINES_TABLE} LIMIT 2)",
        f"(SELECT MAX(qty) FROM {LINES_TABLE} GROUP BY item)",
        f"(SELECT MAX(o.total) FROM {LINES_TABLE})",
        "(SELECT v * 999999999999 FROM (SELECT 0.5 AS v UNION SELECT 999999999999) u LIMIT 1)",
    ],
)
def test_a_statement_that_could_fail_is_fenced(world, value):
    with opened() as source:
        assert fenced(source, f"SELECT {value} FROM {ORDERS_TABLE} o")


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT o.name, COUNT(*) {JOINED} GROUP BY o.name HAVING (SELECT o.total LIMIT 1) > 50",
        f"SELECT o.name, o.total + COUNT(*) {JOINED} GROUP BY o.name",
        f"SELECT o.name, o.total, COUNT(*) {JOINED} GROUP BY o.name WITH ROLLUP",
    ],
)
def test_a_grouped_statement_that_is_not_plain_is_fenced(world, sql):
    with opened() as source:
        assert fenced(source, sql)


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT total AS k, MAX(COUNT(*)) OVER (ORDER BY 1) FROM {ORDERS_TABLE} WHERE name = 'O-13' HAVING k IS NULL",
        f"SELECT COUNT(*), RANK() OVER w FROM {ORDERS_TABLE} WINDOW w AS (ORDER BY total)",
        f"(SELECT COUNT(*) FROM {ORDERS_TABLE} WHERE name = 'O-33') ORDER BY RANK() OVER (ORDER BY COUNT(*))",
        f"(SELECT total FROM {ORDERS_TABLE}) ORDER BY COUNT(*)",
    ],
)
def test_shapes_that_can_crash_the_server_never_reach_it(world, sql):
    """Not even for a user from whom nothing is hidden, and for whom nothing is fenced."""
    with opened() as source, pytest.raises(Fixable, match="window"):
        pipeline.prepare(sql, source)


def test_the_planner_learns_nothing_from_a_fenced_table(world):
    estimates = set()
    with world.acting("tree") as source:
        for condition in ("total >= 0", "total > 90", "name = 'none'", *(f"name = '{name}'" for name in ORDERS[:5])):
            statement = pipeline.prepare(f"SELECT EXP(units) FROM {ORDERS_TABLE} WHERE {condition}", source)
            scope(statement, source.rows)
            estimates.add(int(frappe.db.sql(f"EXPLAIN {statement.text()}", as_dict=True)[0].rows))
    assert estimates == {fence.ROWS}


def test_the_warnings_of_a_merged_statement_decide_nothing(world):
    """Hidden rows raise them too. A flood of them matters only to a GROUP_CONCAT, which it could hide a cut in."""
    flood = f"FROM {', '.join(f'{ORDERS_TABLE} {alias}' for alias in 'abcd')} WHERE a.units < 10"
    flood += " AND CONCAT(a.name, b.name, c.name, d.name) = 1"
    with world.acting("role only") as source:
        assert source.query(f"SELECT COUNT(*) AS `GROUP_CONCAT` {flood}").rows == [[0]]
        assert source.query("SELECT GROUP_CONCAT('a')").rows == [["a"]]
        with pytest.raises(Fixable, match="GROUP_CONCAT"):
            source.query(f"SELECT GROUP_CONCAT(a.name) {flood}")


@pytest.fixture
def extremes(world):
    numbers = ["999999999999.999999999", "-999999999999.999999999", "0.000000001", "0"]
    texts = ["1e308", "-9223372036854775808", "", "😀%\\", "%W%999", "0000-00-00", "9999-12-31 23:59:59"]
    rows = itertools.product(numbers, [2**31 - 1, -(2**31), 0], texts)
    dates = itertools.cycle(["9999-12-31", "0001-01-01", None, "2026-02-28", "1970-01-01"])
    values = [(f"X-{n}", *row, next(dates)) for n, row in enumerate(rows)]
    frappe.db.bulk_insert(ORDER, ["name", "total", "units", "title", "placed"], values)
    frappe.db.commit()
    yield
    frappe.db.delete(ORDER, {"name": ("like", "X-%")})
    frappe.db.commit()


def expression(chance, depth, numeric):
    leaves = ["a.total", "a.units", "b.total", "b.units", "99999999", "999999999999999999", "0.000001", "0", "2"]
    if not depth:
        return chance.choice(leaves if numeric else [*leaves, *["a.title", "b.title", "a.placed", "b.placed"] * 3])
    x, y, z = (expression(chance, chance.randrange(depth), numeric) for _ in range(3))
    forms = [f"({x} {sign} {y})" for sign in "+-**/"] + [f"{name}({x})" for name in ("ABS", "FLOOR", "ROUND", "-")]
    forms += [f"IF({z} > 0, {x}, {y})", f"COALESCE({x}, {y})", f"GREATEST({x}, {y})", f"TRUNCATE({x}, 2)"]
    forms += [f"CAST({x} AS DECIMAL({chance.choice(['21, 9', '18', '60, 0', '38, 30'])}))"]
    return chance.choice([*forms, f"DATEDIFF(a.placed, {x})", f"(a.placed + INTERVAL {x} DAY)"])


def test_nothing_called_harmless_fails_on_extreme_values(extremes):
    chance = random.Random(1)
    values = [expression(chance, 3, True) for _ in range(300)]
    for name, count in itertools.product(sorted(harmless.FUNCTIONS), (1, 1, 2, 2, 2, 3, 3)):
        values.append(f"{name}({', '.join(expression(chance, 0, False) for _ in range(count))})")
    for column in ("a.title", "a.total", "a.placed"):
        values += [f"CAST({column} AS {kind})" for kind in ("CHAR", "DATE", "DATETIME", "DECIMAL(5, 2)", "SIGNED")]
        values += [f"DATE_ADD(b.title, INTERVAL {column} YEAR)", f"TIMESTAMPDIFF(MICROSECOND, b.placed, {column})"]
    ran = overflowed = 0
    with opened() as source:
        for value in values:
            sql = f"SELECT MAX(LENGTH({value})) FROM {ORDERS_TABLE} a, {ORDERS_TABLE} b WHERE b.name LIKE 'X-%0' {{}}"
            try:
                merged = not fenced(source, sql.format(""))
                source.query(sql.format("AND FALSE"))
            except Fixable:
                continue  # malformed, whatever the rows
            try:
                source.query(sql.format(""))
                ran += merged
            except Fixable as error:
                assert not merged, (value, error)
                overflowed += 1
    assert ran > 200 and overflowed, (ran, overflowed)
