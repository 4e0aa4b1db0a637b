from contextlib import closing

import pytest

from erp_ai.database import open_database
from erp_ai.results import Field, Result
from erp_ai.sql.currency import MAX_LOOK_UPS
from erp_ai.sql.review import review
from erp_ai.tools import query as query_tool
from erp_ai.tools.base import Context
from tests.sql.cases import cases

OURS = "FROM `Sales Invoice` si WHERE si.company = 'Larkspur Cycles'"
LIVE = f"{OURS} AND si.docstatus = 1"
ITEMS = LIVE.replace(" WHERE", " JOIN `Sales Invoice Item` i ON i.parent = si.name WHERE")
WITH_TOTAL = f"SELECT name, base_net_total AS x {LIVE} UNION ALL SELECT 'Total', SUM(base_net_total) {LIVE}"


@pytest.mark.parametrize(("sql", "notes"), cases("review"))
def test_a_wrong_total_goes_back_with_its_fix_and_a_right_one_passes(company, sql, notes):
    problems = review(sql, company)
    assert [notes.get("says", "\0") in problem for problem in problems] == [True] * len(notes), problems


def test_a_listing_cannot_be_summed_afterwards_to_the_same_wrong_total(company):
    stored = {
        "r1": company.query("SELECT name, base_net_total FROM `Sales Invoice` WHERE company = 'Larkspur Cycles'"),
        "r2": company.query("SELECT name, grand_total FROM `Sales Invoice` WHERE docstatus = 1"),
        "r3": company.query("SELECT currency, grand_total FROM `Sales Invoice` WHERE docstatus = 1"),
    }.get
    assert "docstatus = 1" in review("SELECT SUM(base_net_total) FROM r1", company, stored)[0]
    assert "r2 mixes" in review("SELECT SUM(grand_total) FROM r2", company, stored)[0]
    assert "mixes" in review("SELECT SUM(grand_total) FROM r3", company, stored)[0]
    assert review("SELECT currency, SUM(grand_total) FROM r3 GROUP BY 1", company, stored) == []


@pytest.mark.parametrize(
    ("listing", "where", "says"),
    [
        (f"SELECT si.base_net_total AS x {ITEMS}", "", "r1 repeats rows"),
        (f"SELECT i.qty AS x {ITEMS}", "", ""),
        (WITH_TOTAL, "", "its own total rows"),
        (WITH_TOTAL, "WHERE name <> 'Total'", ""),
        (f"SELECT status, base_net_total AS x {OURS}", "WHERE status <> 'Paid'", "docstatus = 1"),
        (f"SELECT status, base_net_total AS x {OURS}", "WHERE status = 'Paid'", ""),
    ],
)
def test_a_sum_of_a_stored_result_is_judged_by_the_query_behind_it(company, listing, where, says):
    problems = review(f"SELECT SUM(x) FROM r1 {where}", company, {"r1": company.query(listing)}.get)
    assert [says in problem for problem in problems] == [True] * bool(says), problems


def test_a_reports_own_totals_are_not_added_again(company):
    fields = [Field("account"), Field("balance", "money", currency="USD"), Field("row_type")]
    stored = {"r1": Result(fields, [["Assets", 30, "group"], ["Bank", 10, None], ["Cash", 20, None]])}.get
    assert "row_type IS NULL" in review("SELECT SUM(balance) FROM r1", company, stored)[0]
    assert review("SELECT SUM(balance) FROM r1 WHERE row_type IS NULL", company, stored) == []
    assert company.query("SELECT account, balance FROM r1", stored).totals == {}


def test_any_database_with_a_currency_column_is_checked_for_mixed_sums(sqlite_file):
    script = "CREATE TABLE fees (currency TEXT, amount REAL); INSERT INTO fees VALUES ('USD', 1), ('EUR', 2)"
    (problem,) = review("SELECT SUM(amount) FROM fees", open_database(sqlite_file(script)))
    assert "EUR and USD" in problem


def test_a_usual_right_query_costs_one_look_up_for_each_name_in_it(company, monkeypatch):
    company.profile()
    asked, query = [], company.query
    monkeypatch.setattr(company, "query", lambda sql, stored=None: asked.append(sql) or query(sql, stored))
    sql = (
        "SELECT customer, SUM(base_net_total) FROM `Sales Invoice` WHERE docstatus = 1 AND company = 'Larkspur Cycles'"
    )
    assert review(f"{sql} GROUP BY 1", company) == []
    assert len(asked) == 1


def test_a_statement_that_names_very_many_accounts_looks_up_only_a_few(company, monkeypatch):
    company.profile()
    asked, query = [], company.query
    monkeypatch.setattr(company, "query", lambda sql, stored=None: asked.append(sql) or query(sql, stored))
    query(" UNION ALL ".join(f"SELECT debit FROM `GL Entry` WHERE account = '{n}'" for n in range(100)))
    assert len(asked) == MAX_LOOK_UPS


def test_a_check_that_times_out_marks_the_result_as_unverified(sqlite_file):
    script = "CREATE TABLE fees (currency TEXT, amount REAL); INSERT INTO fees VALUES ('USD', 1), ('EUR', 2)"
    numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers)"
    # The statement never evaluates its subquery. The check on that sum's currencies reads the endless join.
    sql = f"{numbers} SELECT (SELECT SUM(amount) FROM fees, numbers WHERE n > 0) AS x WHERE 1 = 0"
    with closing(open_database(sqlite_file(script), time_limit=0.3)) as source:
        output = query_tool.run(Context(source), query_tool.Query(sql=sql))
    assert output.result.rows == []
    assert "timed out" in output.doubt
