"""What the `query` tool adds to a statement's rows: currencies, marks on unsubmitted rows, units and totals."""

import csv
import io
import shutil
import sqlite3
from contextlib import closing

import pytest

from erp_ai.database import open_database
from erp_ai.errors import Fixable
from erp_ai.render.export import export
from erp_ai.results import Result
from erp_ai.sql.additivity import is_additive
from erp_ai.tools.preview import preview
from tests.sample import opened_on_the_day
from tests.sql import row_checks
from tests.sql.cases import SERVERS, cases
from tests.sql.row_checks import assert_same_rows, get_currency, run_query

INVOICES = "SELECT name, grand_total FROM `Sales Invoice`"


@pytest.fixture(scope="module")
def untidy_company(company_file, tmp_path_factory):
    """The demo with what ERPNext leaves behind: cancelled ledger entries, and amounts owed on unsubmitted invoices."""
    path = shutil.copy(company_file, tmp_path_factory.mktemp("untidy"))
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("""
            UPDATE "tabSales Invoice" SET outstanding_amount = grand_total WHERE docstatus <> 1;
            UPDATE "tabGL Entry" SET is_cancelled = 1 WHERE rowid % 7 = 0;
            UPDATE "tabPayment Ledger Entry" SET delinked = 1 WHERE rowid % 7 = 0;
        """)
    with opened_on_the_day(path) as source:
        yield source


@pytest.mark.parametrize(("sql", "notes"), cases("currencies"))
def test_each_amount_gets_its_currency_when_the_statement_leaves_it_out(company, sql, notes):
    row_checks.check_currencies(company, sql, notes)


@pytest.mark.parametrize(("sql", "notes"), cases("statuses"))
def test_a_list_marks_exactly_its_draft_and_cancelled_rows(untidy_company, sql, notes):
    row_checks.check_marks(untidy_company, sql, notes)


@pytest.mark.parametrize(("sql", "notes"), cases("totals"))
def test_a_column_has_a_total_only_when_it_is_known_to_add_up(company, sql, notes):
    row_checks.check_total(company, sql, notes)


@pytest.mark.parametrize("sql", [pytest.param(case.values[0], id=case.id) for case in cases("review")])
def test_annotations_change_no_row(company, sql):
    assert_same_rows(company, sql, company.query(sql, annotate=True))


def test_one_currency_on_all_rows_goes_in_the_heading_and_adds_no_column(company):
    result = run_query(company, f"{INVOICES} WHERE docstatus = 1 AND customer = 'Fahrradhaus Köln'")
    assert (result.columns, result.fields[1].currency) == (["name", "grand_total"], "EUR")


def test_the_preview_and_the_download_give_each_row_its_currency_and_mark(company):
    result = Result.loads(run_query(company, f"{INVOICES} ORDER BY docstatus DESC, name").dumps())
    ((name, currency),) = company.query(
        "SELECT name, currency FROM `Sales Invoice` WHERE docstatus = 2 ORDER BY name LIMIT 1"
    ).rows
    text = preview("r1", result)
    assert "name,grand_total (in currency),currency,document_status" in text
    assert "Includes drafts. Includes cancelled rows." in text
    for content in (text, export(result, "csv").decode()):
        row = next(row for row in csv.reader(io.StringIO(content)) if row[0] == name)
        assert row[2:] == [currency, "Cancelled"]


@pytest.mark.parametrize("columns", ["", ", docstatus", ", status"])
def test_currencies_and_marks_follow_rows_through_a_stored_result(company, columns):
    first = run_query(company, f"SELECT name, grand_total{columns} FROM `Sales Invoice` ORDER BY name")
    second = run_query(company, "SELECT name, grand_total FROM r1 ORDER BY name", r1=first)
    assert second.rows == run_query(company, f"{INVOICES} ORDER BY name").rows
    assert second.fields[1].currency_by == "currency"


def test_a_sum_over_a_marked_list_must_use_the_marks(company):
    listing = run_query(company, "SELECT name, base_net_total FROM `Sales Invoice` WHERE company = 'Larkspur Cycles'")
    with pytest.raises(Fixable, match="docstatus = 1"):
        run_query(company, "SELECT SUM(base_net_total) FROM r1", r1=listing)
    actual = run_query(company, "SELECT SUM(base_net_total) FROM r1 WHERE document_status IS NULL", r1=listing)
    expected = "SELECT SUM(base_net_total) FROM `Sales Invoice` WHERE company = 'Larkspur Cycles' AND docstatus = 1"
    assert actual.rows == company.query(expected).rows


def test_a_currency_that_cannot_be_traced_is_declared_unknown(company):
    result = run_query(company, f"{INVOICES} WHERE docstatus = 1 EXCEPT {INVOICES} WHERE is_return = 1")
    assert result.fields[1].has_unknown_currency
    assert result.totals == {}
    assert "The currency of grand_total is unknown or mixed" in preview("r1", result)


def test_a_list_that_cannot_be_marked_says_that_it_may_hold_unsubmitted_rows(company):
    result = run_query(company, "SELECT name FROM `Sales Invoice` EXCEPT SELECT name FROM Customer")
    assert result.basis == "May include drafts and cancelled rows."


def test_quantities_in_several_units_get_their_units_and_their_sum_is_marked(company):
    result = run_query(company, "SELECT item_code, SUM(actual_qty) AS qty FROM Bin GROUP BY 1 HAVING qty <> 0")
    expected = dict(company.query("SELECT name, stock_uom FROM Item").rows)
    assert result.columns[2:] == ["qty_uom"]
    assert [row[2] for row in result.rows] == [expected[row[0]] for row in result.rows]
    assert run_query(company, "SELECT item_code, SUM(qty) AS x FROM r1 GROUP BY 1", r1=result).totals == {}
    assert (
        run_query(company, "SELECT SUM(actual_qty) AS x FROM Bin").basis == "x adds up rows that differ in stock_uom."
    )


def test_a_sort_across_currencies_is_pointed_out(company):
    assert "different currencies" in run_query(company, f"{INVOICES} WHERE docstatus = 1 ORDER BY 2 DESC").basis


@pytest.mark.parametrize("dialect", SERVERS)
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT id, amount FROM fees ORDER BY id", ["USD", "EUR", "EUR"]),
        ("SELECT payer, SUM(amount) FROM fees GROUP BY payer ORDER BY payer", [None, "EUR"]),
        ("SELECT DISTINCT payer, amount FROM fees ORDER BY payer", [None, "EUR"]),
        ("SELECT payer, amount FROM fees UNION SELECT payer, amount FROM fees ORDER BY 1 LIMIT 2", [None, "EUR"]),
        ("SELECT id, LAG(amount) OVER (ORDER BY id) FROM fees ORDER BY id", [None, "USD", "EUR"]),
        ("SELECT 0 AS id, 0 AS x UNION ALL SELECT id, amount FROM fees ORDER BY 1", [None, "USD", "EUR", "EUR"]),
    ],
)
def test_every_database_gets_row_currencies_and_none_for_a_mixed_cell(shop, dialect, sql, expected):
    database = shop(dialect)
    database.directly("CREATE TABLE fees (id INT, payer VARCHAR(9), currency VARCHAR(3), amount DECIMAL(9, 2))")
    source = open_database(database.url)
    try:
        database.directly("INSERT INTO fees VALUES (1, 'a', 'USD', 5), (2, 'a', 'EUR', 5), (3, 'b', 'EUR', 7)")
        result = source.query(sql, annotate=True)
        assert [row[:2] for row in result.rows] == source.query(sql).rows
        assert [get_currency(result, row, 1) for row in result.rows] == expected
    finally:
        source.close()
        database.directly("DROP TABLE fees")


@pytest.mark.parametrize(
    ("doctype", "name", "rows", "expected"),
    [
        ("Sales Invoice", "base_net_total", [{}, {}], True),
        ("Bin", "actual_qty", [{"stock_uom": "Nos"}, {"stock_uom": "Nos"}], True),
        ("Bin", "actual_qty", [{"item_code": "A"}, {"item_code": "A"}], True),
        ("Bin", "actual_qty", [{"stock_uom": "Nos"}, {"stock_uom": "Litre"}], False),
        ("Bin", "actual_qty", [{}, {}], False),
        ("Payment Entry", "paid_amount", [{"payment_type": "Pay"}, {"payment_type": "Receive"}], False),
        ("Stock Ledger Entry", "stock_value", [{}, {}], False),
    ],
)
def test_rows_from_elsewhere_are_judged_by_the_same_rules(company, doctype, name, rows, expected):
    table = company.describe(doctype)
    assert is_additive(table.get(name), [{**row, name: 1} for row in rows], table) == expected


def test_a_count_in_a_column_of_amounts_gets_no_currency(company):
    rows = "FROM `Sales Invoice` WHERE docstatus = 1 AND company = 'Larkspur Cycles'"
    result = run_query(company, f"SELECT SUM(base_net_total) AS x {rows} UNION ALL SELECT COUNT(*) {rows}")
    assert [get_currency(result, row, 0) for row in result.rows] == ["USD", None]


def test_a_download_needs_the_table_behind_a_selected_currency_column_even_through_a_stored_result(company):
    first = run_query(
        company,
        "SELECT account_currency, amount_in_account_currency AS x FROM `Payment Ledger Entry` WHERE delinked = 0"
        " UNION ALL SELECT customer, 0 FROM `Sales Invoice` WHERE docstatus = 1",
    )
    assert first.fields[1].currency_by == "account_currency"
    second = run_query(company, "SELECT x FROM r1", r1=first)
    assert second.columns == ["x", "currency"]
    for result in (first, second):
        assert set(result.shown_reads) == {"Payment Ledger Entry", "Sales Invoice"}


def test_a_download_needs_the_tables_behind_added_marks_and_units(company):
    marked = run_query(company, "SELECT c.name FROM Customer c JOIN `Sales Invoice` si ON si.customer = c.name")
    assert marked.column_reads == {"name": ("Customer",), "document_status": ("Sales Invoice",)}
    assert run_query(company, "SELECT actual_qty FROM Bin").column_reads["actual_qty_uom"] == ("Bin",)
