"""A download needs the Export permission only on the tables whose data a result shows."""

import json
from dataclasses import replace

import pytest

from erp_ai.results import Result
from erp_ai.tools import metric
from erp_ai.tools.base import Context

INVOICE, CUSTOMER = "Sales Invoice", "Customer"
JOINED = 'FROM "tabSales Invoice" i JOIN "tabCustomer" c ON c.name = i.customer'


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"SELECT i.name, i.base_net_total {JOINED} WHERE c.territory <> '' ORDER BY c.customer_name", {INVOICE}),
        (f"SELECT i.name, c.territory {JOINED}", {INVOICE, CUSTOMER}),
        (f"SELECT COUNT(*) {JOINED} WHERE c.territory <> ''", {INVOICE}),
        (f"SELECT c.territory, COUNT(*) {JOINED} GROUP BY 1", {INVOICE, CUSTOMER}),
        (f"SELECT SUM(CASE WHEN c.disabled = 0 THEN i.base_net_total ELSE 0 END) {JOINED}", {INVOICE}),
        (f"SELECT i.name, CASE WHEN c.disabled = 0 THEN 'yes' ELSE 'no' END {JOINED}", {INVOICE, CUSTOMER}),
        (f"SELECT i.name, c.disabled = 0 {JOINED}", {INVOICE, CUSTOMER}),
        (f"SELECT c.name, RANK() OVER (ORDER BY i.base_net_total) {JOINED}", {INVOICE, CUSTOMER}),
        (f"WITH t AS (SELECT i.name, c.territory {JOINED}) SELECT name FROM t WHERE territory <> ''", {INVOICE}),
        (f"SELECT * FROM (SELECT i.name, c.territory {JOINED}) t", {INVOICE, CUSTOMER}),
        ('SELECT 1 FROM "tabCustomer"', {CUSTOMER}),
        ('SELECT name FROM "tabCustomer" WHERE name IN (SELECT customer FROM "tabSales Invoice")', {CUSTOMER}),
        ('SELECT name FROM "tabCustomer" EXCEPT SELECT customer FROM "tabSales Invoice"', {CUSTOMER}),
        ('SELECT name FROM "tabCustomer" UNION SELECT customer FROM "tabSales Invoice"', {INVOICE, CUSTOMER}),
        ('SELECT name, (SELECT MAX(due_date) FROM "tabSales Invoice") FROM "tabCustomer"', {INVOICE, CUSTOMER}),
        (
            'SELECT name, EXISTS (SELECT 1 FROM "tabSales Invoice" i WHERE i.customer = c.name) FROM "tabCustomer" c',
            {INVOICE, CUSTOMER},
        ),
        (
            f"WITH RECURSIVE t(a, b, n) AS (SELECT i.name, c.territory, 1 {JOINED}"
            " UNION ALL SELECT b, a, n + 1 FROM t WHERE n < 2) SELECT a FROM t",
            {INVOICE, CUSTOMER},
        ),
        ('SELECT sales_person FROM "tabSales Team"', {"Sales Team"}),
        ("""SELECT sales_person FROM "tabSales Team" WHERE parenttype = 'Sales Invoice'""", {INVOICE}),
        ('SELECT t.sales_person FROM "tabSales Team" t JOIN "tabSales Invoice" i ON i.name = t.parent', {INVOICE}),
        (
            'SELECT t.sales_person FROM "tabSales Team" t LEFT JOIN "tabSales Invoice" i ON i.name = t.parent',
            {"Sales Team"},
        ),
    ],
)
def test_a_statement_shows_the_tables_behind_its_columns(company, sql, expected):
    assert set(company.query(sql).shown_reads) == expected


def test_a_stored_result_passes_on_the_reads_of_the_columns_that_are_shown(company):
    stored = {"r1": Result.loads(company.query(f"SELECT i.name, c.territory {JOINED}").dumps())}
    result = company.query("SELECT name FROM r1 WHERE territory <> ''", stored.get)
    assert (result.shown_reads, set(result.reads)) == ((INVOICE,), {INVOICE, CUSTOMER})
    assert company.query("SELECT territory FROM r1", stored.get).shown_reads == (CUSTOMER,)


def test_a_result_stored_without_column_reads_shows_all_that_it_read(company):
    data = json.loads(company.query(f"SELECT i.name {JOINED}").dumps())
    del data["column_reads"]
    old = Result.loads(json.dumps(data))
    assert set(old.shown_reads) == {INVOICE, CUSTOMER}
    assert set(company.query("SELECT name FROM r1", {"r1": old}.get).shown_reads) == {INVOICE, CUSTOMER}
    assert replace(old, column_reads={"other": ()}).shown_reads == old.reads


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"metric": "overdue_receivables", "by": ["customer", "ageing"]}, {"Payment Ledger Entry"}),
        ({"metric": "receivables", "by": ["territory"]}, {"Payment Ledger Entry", CUSTOMER}),
        ({"metric": "profit", "by": ["month"]}, {"GL Entry"}),
        ({"metric": "sales", "by": ["item"], "filters": {"territory": "All Territories"}}, {INVOICE}),
    ],
)
def test_a_metric_shows_its_measures_and_dimensions(company, arguments, expected):
    assert set(metric.TOOL.run(Context(company), metric.Metric(**arguments)).result.shown_reads) == expected
