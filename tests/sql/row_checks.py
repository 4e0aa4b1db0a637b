"""Checks of the `query` tool's currencies, marks and totals, shared by the tests on the demo and on a site."""

from collections import Counter
from decimal import Decimal

from erp_ai.tools import query
from erp_ai.tools.base import Context

_COMPANY = "JOIN `tabCompany` c ON c.name = t.company"
_DOCSTATUS = "CASE docstatus WHEN 0 THEN 'Draft' WHEN 2 THEN 'Cancelled' END"
EXPECTED = {
    "invoice": "SELECT name, currency FROM `tabSales Invoice`",
    "invoice_party": "SELECT name, party_account_currency FROM `tabSales Invoice`",
    "invoice_company": f"SELECT t.name, c.default_currency FROM `tabSales Invoice` t {_COMPANY}",
    "customer": "SELECT customer, MIN(currency) FROM `tabSales Invoice` WHERE docstatus = 1 GROUP BY 1",
    "account": "SELECT name, account_currency FROM `tabAccount`",
    "account_company": f"SELECT t.name, c.default_currency FROM `tabAccount` t {_COMPANY}",
    "warehouse": f"SELECT t.name, c.default_currency FROM `tabWarehouse` t {_COMPANY}",
    "invoice_status": f"SELECT name, {_DOCSTATUS} FROM `tabSales Invoice`",
    "customer_status": "SELECT customer, CASE MAX(docstatus) WHEN 0 THEN 'Draft (Sales Invoice)'"
    " WHEN 2 THEN 'Cancelled (Sales Invoice)' END FROM `tabSales Invoice` GROUP BY 1",
    "entry_status": "SELECT name, CASE is_cancelled WHEN 1 THEN 'Cancelled' END FROM `tabGL Entry`",
    "payment_ledger_status": "SELECT name, CASE delinked WHEN 1 THEN 'Cancelled' END FROM `tabPayment Ledger Entry`",
}


def run_query(source, sql, **stored):
    return query.run(Context(source, stored.get), query.Query(sql=sql)).result


def get_currency(result, row, index):
    field = result.fields[index]
    return field.currency or (row[result.columns.index(field.currency_by)] if field.currency_by else None)


def assert_same_rows(source, sql, result):
    """The annotations are appended to the rows and columns of the plain statement."""
    plain = source.query(sql)
    width = len(plain.columns)
    assert result.columns[:width] == plain.columns
    assert all(field.annotation for field in result.fields[width:])
    assert Counter(tuple(row[:width]) for row in result.rows) == Counter(map(tuple, plain.rows))
    assert result.sql == sql


def check_currencies(source, sql, notes):
    result = run_query(source, sql)
    assert_same_rows(source, sql, result)
    for index, name in enumerate(notes["expected"].split(), 1):
        expected = dict(source.query(EXPECTED[name]).rows)
        actual = [(row[0], get_currency(result, row, index)) for row in result.rows if row[index]]
        assert actual == [(key, expected[key]) for key, _currency in actual]
        assert len({currency for _key, currency in actual}) > 1
        assert result.columns[index] not in result.totals


def check_marks(source, sql, notes):
    result = run_query(source, sql)
    assert_same_rows(source, sql, result)
    assert result.rows
    if "expected" not in notes:
        assert "document_status" not in result.columns
        return
    expected = dict(source.query(EXPECTED[notes["expected"]]).rows)
    actual = [(row[0], row[result.columns.index("document_status")]) for row in result.rows]
    assert actual == [(key, expected[key]) for key, _mark in actual]
    assert result.basis.startswith("Includes")
    assert result.totals == {}


def check_total(source, sql, notes):
    result = run_query(source, sql)
    assert len(result.rows) > 1
    expected = sum(Decimal(row[result.columns.index("x")]) for row in result.rows) if "total" in notes else None
    assert result.totals.get("x") == expected
