from decimal import Decimal

import pytest

from erp_ai.results import Record, Result

OURS = "FROM `Sales Invoice` si WHERE si.docstatus = 1 AND si.company = 'Larkspur Cycles'"
WITH_ITEMS = OURS.replace(" WHERE", " JOIN `Sales Invoice Item` i ON i.parent = si.name WHERE")
WITH_ACCOUNT = "FROM `GL Entry` g LEFT JOIN Account a"
LEDGER = f"{WITH_ACCOUNT} ON a.name = g.account WHERE g.is_cancelled = 0 AND g.company = 'Larkspur Cycles'"
BY_SIDE = "CASE WHEN a.root_type IN ('Asset', 'Expense') THEN g.debit - g.credit ELSE g.credit - g.debit END"


@pytest.mark.parametrize(
    ("sql", "constant"),
    [
        ("SELECT 12345", True),
        ("SELECT '12345' AS total", True),
        ("SELECT 'USD 12,345' AS total FROM Customer", True),
        ("SELECT MAX(12345) FROM Customer", True),
        ("SELECT x FROM (SELECT 12345 AS x) t", True),
        ("WITH t (x) AS (SELECT 12345) SELECT SUM(x) FROM t", True),
        ("SELECT (SELECT 12345)", True),
        ("SELECT column1 FROM (VALUES (12345))", True),
        (f"SELECT SUM(base_net_total) * 0 + 12345 {OURS}", False),
        (f"SELECT COALESCE(NULLIF(COUNT(*), COUNT(*)), 12345) {OURS}", False),
        (f"SELECT CASE WHEN COUNT(*) > 0 THEN 12345 END {OURS}", False),
        (f"SELECT COUNT(*) {OURS} UNION ALL SELECT 12345", False),
        ("SELECT LAG(lft, 1, 12345) OVER () FROM Territory", False),
        (
            "WITH RECURSIVE t (a, b, c) AS (SELECT lft, lft, 12345 FROM Territory UNION SELECT b, c, a FROM t)"
            " SELECT a FROM t",
            False,
        ),
    ],
)
def test_a_number_typed_into_a_column_is_traced_even_through_a_stored_result(company, sql, constant):
    first = company.query(sql)
    second = company.query(f"SELECT MAX(`{first.columns[0]}`) FROM r1", {"r1": Result.loads(first.dumps())}.get)
    for field in (first.fields[0], second.fields[0]):
        assert (12345 in field.literals, field.constant) == (True, constant)


@pytest.mark.parametrize(
    "column",
    [
        "ROUND(SUM(base_net_total), 5)",
        "COUNT(1)",
        "SUM(CASE WHEN base_net_total > 5000 THEN base_net_total END)",
        "MAX(JULIANDAY('2026-06-30') - JULIANDAY(due_date))",
        "SUBSTR(posting_date, 6, 5)",
    ],
)
def test_numbers_in_conditions_and_formats_are_not_held_against_a_column(company, column):
    (field,) = company.query(f"SELECT {column} {OURS} AND base_net_total > 77").fields
    assert (field.literals, field.constant) == ((), False)


def test_counting_typed_rows_reads_no_data(company):
    assert company.query("SELECT COUNT(*) FROM (SELECT 1 UNION SELECT 2) t").fields[0].constant


def test_names_link_to_their_records_through_ctes_and_aliases(company):
    result = company.query(
        "WITH g (kind, doc, who) AS (SELECT voucher_type, voucher_no, party FROM `GL Entry`"
        " WHERE party_type = 'Customer')"
        " SELECT si.name AS invoice, MAX(si.customer), doc, kind, who, UPPER(si.territory)"
        " FROM g JOIN `Sales Invoice` si ON si.name = g.doc GROUP BY 1 LIMIT 1"
    )
    (row,) = result.rows
    invoice, customer = Record("Sales Invoice", row[0]), Record("Customer", row[1])
    assert [result.record(row, n) for n in range(6)] == [invoice, customer, invoice, None, customer, None]
    assert result.reads == ("GL Entry", "Sales Invoice")


def test_a_union_of_different_documents_links_to_neither(company):
    assert not company.query("SELECT name FROM Customer UNION SELECT name FROM Supplier").fields[0].link


@pytest.mark.parametrize(
    ("sql", "kind", "currency", "by"),
    [
        (f"SELECT SUM(base_net_total) / COUNT(*) {OURS}", "money", "USD", ""),
        (f"SELECT SUM(i.base_net_amount) {WITH_ITEMS}", "money", "USD", ""),
        (f"SELECT grand_total {OURS} AND currency = 'CAD'", "money", "CAD", ""),
        (f"SELECT SUM(i.amount), si.currency AS c {WITH_ITEMS} GROUP BY 2", "money", "", "c"),
        (f"SELECT grand_total {OURS}", "money", "", ""),
        ("SELECT base_net_total, company FROM `Sales Invoice` WHERE customer = 'Fahrradhaus Köln'", "money", "EUR", ""),
        ("SELECT debit FROM `GL Entry` WHERE account = 'Bank Account - LC'", "money", "USD", ""),
        ("SELECT debit FROM `GL Entry` WHERE account = 'Bank Account - LE'", "money", "EUR", ""),
        ("SELECT debit FROM `GL Entry` WHERE account = 'Bank Account - LC' OR debit > 0", "money", "", ""),
        ("SELECT debit FROM `GL Entry` WHERE account <> 'Bank Account - LC'", "money", "", ""),
        ("SELECT SUM(debit) FROM `GL Entry` WHERE account = 'No such account'", "money", "", ""),
        (f"SELECT g.debit {WITH_ACCOUNT} ON a.name = g.account AND a.name = 'Cash - LC'", "money", "", ""),
        (f"SELECT g.debit {WITH_ACCOUNT} ON a.company = g.company AND a.company = 'Larkspur Cycles'", "money", "", ""),
        (f"SELECT g.debit {WITH_ACCOUNT} ON a.name = g.account WHERE a.name = 'Cash - LC'", "money", "USD", ""),
        (f"SELECT g.debit {WITH_ACCOUNT} ON a.name = g.account AND g.company = 'Larkspur Cycles'", "money", "", ""),
        ("SELECT g.debit FROM Account a LEFT JOIN `GL Entry` g ON g.account = 'Cash - LC'", "money", "USD", ""),
        ("SELECT stock_value FROM Bin WHERE warehouse = 'Stores - LE'", "money", "EUR", ""),
        (f"SELECT grand_total * conversion_rate {OURS}", "money", "USD", ""),
        (f"SELECT base_grand_total / conversion_rate {OURS}", "money", "", ""),
        (f"SELECT SUM(CASE WHEN currency = 'CAD' THEN grand_total END) {OURS}", "money", "CAD", ""),
        (f"SELECT IIF(currency = 'USD', base_grand_total, grand_total) {OURS}", "money", "", ""),
        (f"SELECT LAG(grand_total) OVER (ORDER BY name), currency {OURS}", "money", "", ""),
        (f"SELECT LAG(grand_total) OVER (PARTITION BY currency), currency {OURS}", "money", "", "currency"),
        (f"SELECT SUM(base_net_total) / SUM(base_grand_total) {OURS}", "number", "", ""),
        (f"SELECT MIN(posting_date) {OURS}", "date", "", ""),
        (f"SELECT PRINTF('%.0f', base_net_total) {OURS}", "text", "", ""),
    ],
)
def test_an_amount_says_its_currency_only_when_that_is_known(company, sql, kind, currency, by):
    field = company.query(sql).fields[0]
    assert (field.kind, field.currency, field.currency_by) == (kind, currency, by)


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT base_net_total AS x {OURS}",
        f"SELECT customer, ROUND(SUM(base_net_total), 2) AS x {OURS} GROUP BY 1",
        f"SELECT i.stock_qty * i.base_net_rate AS x {WITH_ITEMS}",
        f"SELECT si.name, si.base_net_total AS x, COUNT(*) {WITH_ITEMS} GROUP BY si.name",
        f"SELECT * FROM (SELECT customer, COUNT(*) AS x {OURS} GROUP BY 1) t",
        f"SELECT a.name, SUM(IIF(a.root_type = 'Income', g.credit - g.debit, 0)) AS x {LEDGER} GROUP BY 1",
        f"SELECT g.posting_date, SUM({BY_SIDE}) AS x {LEDGER} GROUP BY 1",
    ],
)
def test_a_column_that_adds_up_has_its_exact_total(company, sql):
    result = company.query(sql)
    assert result.totals["x"] == sum(Decimal(row[result.columns.index("x")]) for row in result.rows) > 0


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT grand_total, currency {OURS}",
        f"SELECT grand_total {OURS}",
        "SELECT company, SUM(base_net_total) FROM `Sales Invoice` WHERE docstatus = 1 GROUP BY 1",
        "SELECT base_net_total FROM `Sales Invoice` WHERE company = 'Larkspur Cycles'",
        f"SELECT si.base_net_total, i.base_rate, i.idx {WITH_ITEMS}",
        f"SELECT customer, AVG(base_net_total), MAX(base_net_total), COUNT(DISTINCT currency) {OURS} GROUP BY 1",
        f"SELECT SUM(base_net_total) OVER (ORDER BY name), base_net_total / base_grand_total {OURS}",
        f"SELECT customer, SUM(base_net_total) {OURS} GROUP BY 1 UNION ALL SELECT 'Total', SUM(base_net_total) {OURS}",
        f"SELECT g.account, ROUND(SUM({BY_SIDE}), 2) {LEDGER} GROUP BY g.account",
        f"SELECT * FROM (SELECT g.posting_date, a.root_type, SUM({BY_SIDE}) AS x {LEDGER} GROUP BY 1, 2) t",
        f"SELECT a.name, SUM(g.debit - g.credit) * IIF(a.root_type = 'Asset', 1, -1) {LEDGER} GROUP BY 1",
        f"SELECT a.name, ABS(SUM(g.debit) - SUM(g.credit)) {LEDGER} GROUP BY 1",
        f"SELECT {BY_SIDE} {LEDGER}",
        "SELECT grand_total * conversion_rate FROM `Sales Invoice` WHERE docstatus = 1",
        "SELECT allocated_amount FROM `Payment Entry Reference` WHERE docstatus = 1",
        f"SELECT si.base_net_total - i.base_net_amount {WITH_ITEMS}",
        f"WITH a AS (SELECT customer, SUM(base_net_total) AS x {OURS} GROUP BY 1), t AS (SELECT SUM(x) AS x FROM a)"
        " SELECT customer, x FROM a UNION ALL SELECT 'All', x FROM t",
        "SELECT qty_after_transaction, stock_value FROM `Stock Ledger Entry`"
        " WHERE is_cancelled = 0 AND company = 'Larkspur Cycles'",
    ],
)
def test_a_total_that_would_mislead_is_absent(company, sql):
    result = company.query(sql)
    assert len(result.rows) > 1
    assert result.totals == {}


def test_rollup_rows_are_not_totalled_again(shop):
    sql = "SELECT state, SUM(amount) AS x FROM orders GROUP BY state"
    assert shop("mysql").source.query(sql).totals == {"x": Decimal("1606.50")}
    assert shop("mysql").source.query(f"{sql} WITH ROLLUP").totals == {}
