"""Shared titles, partial periods, scaled amounts and totals over several statuses, in the `query` tool."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from erp_ai.errors import Fixable
from erp_ai.render.formats import label
from erp_ai.results import Result
from erp_ai.sql.review import review
from erp_ai.tools.preview import preview
from tests.sample import opened_on_the_day
from tests.sql.row_checks import assert_same_rows, run_query

INVOICES = "FROM `Sales Invoice` si WHERE si.company = 'Larkspur Cycles'"
SUBMITTED = f"{INVOICES} AND si.docstatus = 1"
JOINED = SUBMITTED.replace(" WHERE", " JOIN Customer c ON c.name = si.customer WHERE")
SALES = "SUM(base_net_total) AS x"
MONTH = "STRFTIME('%Y-%m', posting_date)"
BY_MONTH = f"SELECT {MONTH} AS month, {SALES} {SUBMITTED} AND {{}} GROUP BY 1 ORDER BY 1"


@pytest.fixture(scope="module")
def books(company_file, tmp_path_factory):
    """The sample with two customers named Juniper, invoiced 10 and 990, and a draft of 75,000 for the first."""
    path = shutil.copy(company_file, tmp_path_factory.mktemp("juniper"))
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("""
            INSERT INTO tabCustomer (name, customer_name) VALUES ('C-1', 'Juniper'), ('C-2', 'Juniper');
            INSERT INTO "tabSales Invoice"
                (name, customer, customer_name, base_net_total, docstatus, status, posting_date, company, currency)
            VALUES ('T-1', 'C-1', 'Juniper', 10, 1, 'Paid', '2026-05-05', 'Larkspur Cycles', 'USD'),
                ('T-2', 'C-2', 'Juniper', 990, 1, 'Unpaid', '2026-06-05', 'Larkspur Cycles', 'USD'),
                ('T-3', 'C-1', 'Juniper', 75000, 0, 'Draft', '2026-06-06', 'Larkspur Cycles', 'USD'),
                ('T-4', 'C-1', 'Juniper', 5, 0, 'Draft', '2026-06-07', 'Larkspur Cycles', 'USD');
        """)
    with opened_on_the_day(path) as source:
        yield source


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT customer_name, {SALES} {SUBMITTED} GROUP BY customer_name",
        f"SELECT UPPER(customer_name), COUNT(*) {SUBMITTED} GROUP BY 1",
        f"SELECT c.customer_name, {SALES} {JOINED} GROUP BY 1",
        f"SELECT {SALES} {SUBMITTED} AND customer_name = 'Juniper'",
        f"SELECT {SALES} {JOINED} AND c.customer_name IN ('Juniper', 'Summit Cycles')",
        f"SELECT name, base_net_total {SUBMITTED} AND customer_name = 'Juniper'",
        f"SELECT {SALES} {SUBMITTED} AND customer IN (SELECT name FROM Customer WHERE customer_name = 'Juniper')",
        f"SELECT SUM(CASE WHEN customer_name = 'Juniper' THEN base_net_total END) {SUBMITTED}",
        f"SELECT COUNT(DISTINCT customer_name) {SUBMITTED}",
        f"SELECT name, SUM(base_net_total) OVER (PARTITION BY customer_name) {SUBMITTED}",
        f"WITH t AS (SELECT customer_name AS n, base_net_total {SUBMITTED}) SELECT n, {SALES} FROM t GROUP BY n",
        f"SELECT n, SUM(x) FROM (SELECT customer_name AS n, base_net_total AS x {SUBMITTED} AND is_return = 1"
        f" UNION ALL SELECT customer_name, base_net_total {SUBMITTED}) t GROUP BY n",
    ],
)
def test_merging_two_records_that_share_a_title_is_rejected(books, sql):
    with pytest.raises(Fixable, match=r"(?i)'Juniper' belongs to different records, such as 'C-1' and 'C-2'"):
        run_query(books, sql)


def test_grouping_by_the_identifier_separates_records_that_share_a_title(books):
    sql = f"SELECT customer, customer_name, {SALES} {SUBMITTED} AND customer_name = 'Juniper' GROUP BY 1, 2 ORDER BY 1"
    assert run_query(books, sql).rows == [["C-1", "Juniper", 10], ["C-2", "Juniper", 990]]


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT customer_name, {SALES} {SUBMITTED} AND posting_date >= '2026-06-01' GROUP BY 1",
        f"SELECT c.customer_name, {SALES} {JOINED} GROUP BY si.customer, 1",
        f"SELECT {SALES} {SUBMITTED} AND customer_name = 'Summit Cycles'",
        f"SELECT {SALES} {SUBMITTED} AND customer_name = 'Juniper' AND customer IN ('C-1', 'C-2')",
        f"SELECT {SALES} {SUBMITTED} AND customer_name <> 'Juniper'",
        f"SELECT name, customer {SUBMITTED} AND customer_name = 'Juniper'",
        "SELECT name FROM Customer WHERE customer_name = 'Juniper'",
        "SELECT customer_name, COUNT(*) FROM Customer GROUP BY 1 HAVING COUNT(*) > 1",
        f"SELECT customer_name, COUNT(DISTINCT customer) {SUBMITTED} GROUP BY 1",
        "SELECT a.account_name, COUNT(*) FROM `GL Entry` g JOIN Account a ON a.name = g.account"
        " WHERE g.is_cancelled = 0 GROUP BY 1",
    ],
)
def test_a_title_that_merges_no_records_passes(books, sql):
    assert review(sql, books) == []


def get_period_labels(result):
    index = result.columns.index("partial_period") if "partial_period" in result.columns else None
    return {str(row[0]): row[index] for row in result.rows if index and row[index]}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (
            "posting_date BETWEEN '2026-05-08' AND '2026-08-20'",
            {"2026-05": "from 2026-05-08", "2026-08": "to 2026-08-20"},
        ),
        (
            "posting_date > DATE('2026-11-07', '-6 months') AND posting_date < '2026-09-01'",
            {"2026-05": "from 2026-05-08"},
        ),
        ("'2026-08-20' > DATE(posting_date)", {"2026-08": "to 2026-08-19"}),
        ("posting_date BETWEEN '2026-05-02' AND '2026-05-30'", {"2026-05": "from 2026-05-02, to 2026-05-30"}),
        ("posting_date >= '2026-05-01'", {"2027-01": "to date"}),
        ("posting_date BETWEEN '2026-05-01' AND '2026-08-31'", {}),
        ("posting_date > '2026-04-30' AND posting_date < '2026-09-01'", {}),
        ("posting_date BETWEEN '1990-05-08' AND '2026-08-31'", {}),
        ("due_date BETWEEN '2026-05-08' AND '2026-08-20'", {}),
    ],
)
def test_exactly_the_partial_months_are_labelled(company, condition, expected):
    sql = BY_MONTH.format(condition)
    result = Result.loads(run_query(company, sql).dumps())
    assert get_period_labels(result) == expected
    assert result.basis == " ".join(f"{name} is a partial period ({text})." for name, text in expected.items())
    assert_same_rows(company, sql, result)
    assert company.query(sql).columns == ["month", "x"]


def test_a_partial_period_is_traced_through_subqueries(company):
    rows = f"SELECT posting_date, base_net_total {SUBMITTED} AND posting_date BETWEEN '2026-05-08' AND '2026-08-31'"
    months = f"SELECT {MONTH} AS m, {SALES} FROM ({rows}) r GROUP BY 1"
    result = run_query(company, f"WITH t AS ({months}) SELECT m, x - LAG(x) OVER (ORDER BY m) AS change FROM t")
    assert get_period_labels(result) == {"2026-05": "from 2026-05-08"}
    average = run_query(company, f"SELECT AVG(x) AS average FROM ({months}) t")
    assert (average.columns, average.basis) == (["average"], "2026-05 is a partial period (from 2026-05-08).")


@pytest.mark.parametrize("key", ["posting_date", "STRFTIME('%w', posting_date)", "posting_date < '2026-07-01'"])
def test_a_key_that_is_not_a_period_has_no_label(company, key):
    sql = f"SELECT {key} AS k, {SALES} {SUBMITTED} AND posting_date BETWEEN '2026-05-08' AND '2026-08-20' GROUP BY 1"
    assert run_query(company, sql).basis == ""


@pytest.mark.parametrize(
    ("dialect", "key", "start", "expected"),
    [
        ("mysql", "DATE_FORMAT(placed, '%Y-%m')", "DATE_SUB('2027-01-03', INTERVAL 12 MONTH)", "2026-01"),
        ("mysql", "CONCAT(YEAR(placed), '-Q', QUARTER(placed))", "'2026-01-03'", "2026-Q1"),
        ("mysql", "YEARWEEK(placed, 3)", "'2026-01-03'", "202601"),
        ("mysql", "QUARTER(placed)", "'2026-01-03'", "1"),
        ("mysql", "YEAR(placed)", "'2026-01-03'", "2026"),
        ("postgres", "DATE_TRUNC('month', placed)::date", "DATE '2027-01-03' - INTERVAL '1 year'", "2026-01-01"),
        ("postgres", "EXTRACT(YEAR FROM placed)", "'2026-01-03'", "2026"),
    ],
)
def test_partial_periods_are_labelled_in_each_dialect(shop, dialect, key, start, expected):
    sql = f"SELECT {key} AS period, COUNT(*) AS n FROM orders WHERE placed >= {start} GROUP BY 1"
    assert get_period_labels(run_query(shop(dialect).source, sql)) == {expected: "from 2026-01-03"}


@pytest.mark.parametrize(
    ("expression", "expected_value", "unit"),
    [
        ("ROUND(base_net_total / 1000.0, 2)", "0.99", "× 1,000 USD"),
        ("0.001 * base_net_total", "0.99", "× 1,000 USD"),
        ("COALESCE(SUM(base_net_total / 1e5), 0)", "0.0099", "× 100,000 USD"),
        ("SUM(base_net_total) / 1000.0 / 1000", "0.00099", "× 1,000,000 USD"),
        ("base_net_total / POWER(10, 6)", "0.00099", "× 1,000,000 USD"),
        ("base_net_total * 1000", "990000", "÷ 1,000 USD"),
        ("ROUND(base_net_total / 1000.0) * 1000", "1000", "USD"),
        ("base_net_total * 0.1 / 100", "0.99", "USD"),
        ("base_net_total / 12.0", "82.5", "USD"),
        ("base_net_total + base_net_total * 0.001", "990.99", "USD"),
        ("SUM(base_net_total) / COUNT(*) * 1000", "990000", "USD"),
    ],
)
def test_a_scaled_amount_states_its_unit_and_is_not_money(books, expression, expected_value, unit):
    result = run_query(books, f"SELECT x FROM (SELECT {expression} AS x {SUBMITTED} AND name = 'T-2') t")
    (field,) = result.fields
    assert (result.rows, label(field)) == ([[Decimal(expected_value)]], f"X ({unit})")
    assert (field.kind, field.currency) == (("money", "USD") if unit == "USD" else ("number", ""))
    assert unit in preview("r1", result)


def test_scaled_amounts_in_several_currencies_have_a_unit_on_each_row(company):
    invoices = "FROM `Sales Invoice` WHERE docstatus = 1"
    result = run_query(company, f"SELECT name, grand_total / 1000 AS x {invoices}")
    expected = {name: f"× 1,000 {code}" for name, code in company.query(f"SELECT name, currency {invoices}").rows}
    assert ({row[0]: row[2] for row in result.rows}, result.totals) == (expected, {})
    with pytest.raises(Fixable, match="mixes"):
        run_query(company, f"SELECT SUM(grand_total / 1000) {invoices}")


JUNIPER = f"{INVOICES} AND customer IN ('C-1', 'C-2')"
AMOUNTS = f"SELECT name, base_net_total AS x {JUNIPER}"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"{AMOUNTS} AND docstatus < 2", None),
        (f"{AMOUNTS} AND status IN ('Draft', 'Paid')", None),
        (f"{AMOUNTS} AND docstatus = 0 UNION ALL {AMOUNTS} AND docstatus = 1", None),
        (f"SELECT status, {SALES} {JUNIPER} GROUP BY 1", None),
        (f"SELECT docstatus, {SALES} {JUNIPER} GROUP BY 1", None),
        (f"SELECT customer, {SALES} {JUNIPER} AND docstatus IN (0, 1) GROUP BY 1", None),
        (f"{AMOUNTS} AND docstatus < 2 AND base_net_total BETWEEN 10 AND 990", 1000),
        (f"{AMOUNTS} AND docstatus < 2 AND posting_date > '2026-06-05'", 75005),
        (f"{AMOUNTS} AND docstatus = 0", 75005),
        (f"SELECT status, {SALES} {JUNIPER} AND docstatus = 1 GROUP BY 1", 1000),
        (f"SELECT customer, {SALES} {JUNIPER} AND status NOT IN ('Draft', 'Cancelled') GROUP BY 1", 1000),
    ],
)
def test_a_total_does_not_add_drafts_to_submitted_rows(books, sql, expected):
    result = run_query(books, sql)
    assert len(result.rows) > 1
    assert result.totals.get("x") == expected


def test_a_period_that_is_only_a_number_is_named_with_its_column(company):
    sql = BY_MONTH.format("posting_date BETWEEN '2026-05-08' AND '2026-08-31'").replace("%Y-%m", "%m")
    assert run_query(company, sql).basis == "month 05 is a partial period (from 2026-05-08)."
