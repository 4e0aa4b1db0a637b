from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import pytest

from erp_ai.errors import Fixable, Refused
from erp_ai.results import Field, Result
from tests.sql.cases import SERVERS

pytestmark = pytest.mark.parametrize("dialect", SERVERS)

REPORT = Result(
    [Field("party"), Field("Owed (USD)", "money", currency="USD"), Field("due", "date"), Field("at", "datetime")],
    [
        ["O'Brien & Sons", Decimal("1234567890.12"), date(2026, 1, 31), datetime(2026, 1, 31, 8, 30, 0, 250)],
        ["東京商事", Decimal("0.1"), date(2026, 2, 1), None],
        ['a "b" \\ %s\n😀', Decimal("-1234567890.02"), None, None],
        [None, None, None, None],
    ],
    reads=("report:Owed",),
)


def ask(shop, dialect, sql, **results):
    return shop(dialect).source.query(sql.replace("`", '"') if dialect == "postgres" else sql, results.get)


def test_a_result_reads_back_as_it_was_stored(shop, dialect):
    again = ask(shop, dialect, "SELECT * FROM R1", r1=Result.loads(REPORT.dumps()))
    assert (again.rows, again.fields) == (REPORT.rows, REPORT.fields)


def test_sums_and_differences_are_exact_to_the_digit(shop, dialect):
    sql = "SELECT SUM(`Owed (USD)`), MAX(`Owed (USD)`) - 1234567890 FROM r1"
    assert ask(shop, dialect, sql, r1=REPORT).rows == [[Decimal("0.2"), Decimal("0.12")]]


def test_it_joins_with_live_tables_and_other_results_and_keeps_what_they_read(shop, dialect):
    orders = ask(shop, dialect, "SELECT customer_id, SUM(amount) AS total FROM orders GROUP BY 1")
    sql = (
        "SELECT c.id, a.`Owed (USD)` - b.total FROM r1 a JOIN customers c ON c.name = a.party"
        " JOIN r2 b ON b.customer_id = c.id WHERE a.due >= '2026-02-01'"
    )
    result = ask(shop, dialect, sql, r1=REPORT, r2=orders)
    assert result.rows == [[3, Decimal("-1180.65")]]
    assert set(result.reads) == {"customers", "orders", "report:Owed"}


def test_two_large_results_can_be_compared(shop, dialect):
    fields = [Field("name"), Field("amount", "number")]
    ours = Result(fields, [[f"INV-{n}", Decimal(n) / 100] for n in range(20_000)])
    theirs = Result(fields, [*ours.rows[:-1], ["INV-19999", Decimal("200.00")]])
    sql = "SELECT r1.name, r2.amount - r1.amount FROM r1 JOIN r2 USING (name) WHERE r1.amount <> r2.amount"
    assert ask(shop, dialect, sql, r1=ours, r2=theirs).rows == [["INV-19999", Decimal("0.01")]]


def test_an_empty_result_is_an_empty_table(shop, dialect):
    assert ask(shop, dialect, "SELECT COUNT(*), SUM(`Owed (USD)`) FROM r1", r1=replace(REPORT, rows=[])).rows == [
        [0, None]
    ]


def test_a_result_that_was_cut_can_be_listed_but_gives_no_total(shop, dialect):
    cut = replace(REPORT, truncated=True)
    assert ask(shop, dialect, "SELECT party FROM r1 WHERE due IS NOT NULL", r1=cut).truncated
    for sql in ("SELECT COUNT(*) FROM r1", "SELECT name FROM customers WHERE name NOT IN (SELECT party FROM r1)"):
        with pytest.raises(Fixable, match="r1 was cut short"):
            ask(shop, dialect, sql, r1=cut)


def test_a_result_that_the_user_has_lost_is_refused(shop, dialect):
    def stored(name):
        raise Refused("No longer yours")

    with pytest.raises(Refused, match="No longer yours"):
        shop(dialect).source.query("SELECT * FROM r1", stored)
