"""Whatever the date, the sample company has what the demo and the other tests rely on."""

import sqlite3
from contextlib import closing
from datetime import date

import pytest

from erp_ai.standalone.sample import build
from erp_ai.standalone.sample.plan import plan

DAYS = [date(2027, 1, 1), date(2027, 3, 31), date(2027, 4, 1), date(2028, 2, 29), date(2028, 8, 17), date(2029, 12, 31)]


@pytest.fixture(scope="module", params=DAYS, ids=str)
def sample(request, tmp_path_factory):
    today = request.param
    with closing(sqlite3.connect(build(tmp_path_factory.mktemp("sample") / "demo.db", today))) as connection:
        yield today, lambda sql, *values: connection.execute(sql, values).fetchall()


def test_the_quarter_has_a_ranking_from_its_first_day(sample):
    today, rows = sample
    first = date(today.year, today.month - (today.month - 1) % 3, 1)
    [(customers, territories)] = rows(
        "select count(distinct customer), count(distinct territory) from `tabSales Invoice`"
        " where docstatus = 1 and company = 'Larkspur Cycles' and posting_date between ? and ?",
        str(first),
        str(today),
    )
    assert customers >= 7 and territories >= 4


def test_invoices_come_in_every_state(sample):
    _, rows = sample
    statuses = {status for (status,) in rows("select status from `tabSales Invoice`")}
    assert statuses >= {"Draft", "Cancelled", "Paid", "Unpaid", "Overdue", "Return"}
    assert rows("select 1 from `tabSales Invoice` where outstanding_amount between 1 and grand_total - 1")


def test_the_books_balance_and_nothing_is_posted_ahead(sample):
    today, rows = sample
    assert rows("select voucher_no from `tabGL Entry` group by 1 having abs(sum(debit - credit)) > 0.001") == []
    assert rows("select name from `tabGL Entry` where posting_date > ?", str(today)) == []
    assert rows("pragma foreign_key_check") == []


def test_the_same_day_gives_the_same_company():
    assert plan(DAYS[0]) == plan(DAYS[0])


def test_building_again_replaces_the_file(tmp_path):
    path = build(tmp_path / "demo.db", DAYS[0])
    with closing(sqlite3.connect(build(path, DAYS[-1]))) as connection:
        assert connection.execute("select max(posting_date) from `tabSales Invoice`").fetchone() == (str(DAYS[-1]),)
    assert list(tmp_path.iterdir()) == [path]
