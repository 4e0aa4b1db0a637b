"""An alert stays silent for the zeros of aggregates over no rows, and for nothing else."""

from decimal import Decimal

import pytest

from erp_ai.agent.empty_result import is_empty
from erp_ai.results import ROW_TYPE, Field, Result
from erp_ai.tools import metric
from erp_ai.tools.base import Context

INVOICES = "FROM `tabSales Invoice`"
NO_MATCH = "CASE WHEN base_net_total > 9e9 THEN base_net_total ELSE 0 END"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"SELECT name {INVOICES} WHERE docstatus = 9", True),
        (f"SELECT COUNT(*) AS n {INVOICES} WHERE docstatus = 9", True),
        (f"SELECT SUM(base_net_total), MAX(due_date), MIN(customer) {INVOICES} WHERE docstatus = 9", True),
        (f"SELECT 'Late' AS label, 90 AS days, COUNT(*) AS n {INVOICES} WHERE docstatus = 9", True),
        (f"SELECT 'A', SUM({NO_MATCH}) {INVOICES} UNION ALL SELECT 'B', SUM({NO_MATCH}) {INVOICES}", True),
        (f"SELECT strftime('%Y-%m', posting_date) AS m, SUM({NO_MATCH}) {INVOICES} GROUP BY 1", True),
        (f"SELECT CAST(strftime('%m', posting_date) AS INTEGER) AS m, SUM({NO_MATCH}) {INVOICES} GROUP BY 1", True),
        (f"SELECT posting_date, company, SUM({NO_MATCH}) {INVOICES} GROUP BY 1, 2", True),
        (f"SELECT COUNT(*) AS this_month {INVOICES}", False),
        (f"SELECT MAX(due_date), SUM({NO_MATCH}) {INVOICES}", False),
        (f"SELECT name, outstanding_amount {INVOICES} WHERE outstanding_amount = 0 LIMIT 1", False),
        (f"SELECT outstanding_amount {INVOICES} WHERE outstanding_amount = 0 LIMIT 1", False),
        (f"SELECT posting_date, outstanding_amount {INVOICES} WHERE outstanding_amount = 0", False),
        (f"SELECT customer, SUM({NO_MATCH}) {INVOICES} GROUP BY 1", False),
        (f"SELECT posting_date, SUM({NO_MATCH}) AS total {INVOICES} GROUP BY 1 HAVING total = 0", False),
        (f"SELECT company {INVOICES} GROUP BY 1", False),
    ],
)
def test_a_query_is_empty_only_if_nothing_shows_that_a_row_matched(company, sql, expected):
    assert is_empty(company.query(sql)) is expected


@pytest.mark.parametrize(
    "arguments",
    [{}, {"by": ["month"]}, {"compare": "previous"}, {"by": ["quarter", "company"], "compare": "last year"}],
)
@pytest.mark.parametrize(("period", "expected"), [("2015", True), ("last fiscal year", False)])
def test_a_metric_of_a_period_without_documents_is_empty(company, arguments, period, expected):
    result = metric.TOOL.run(Context(company), metric.Metric(metric="sales", period=period, **arguments)).result
    assert result.rows and is_empty(result) is expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["Opening", Decimal(70), "opening"], ["Total", Decimal(0), "total"]], True),
        ([["Income", Decimal(0), "group"], [None, None, None], ["Total", Decimal(0), "total"]], True),
        ([["Income", Decimal(70), "group"]], False),
        ([["Sales", Decimal(0), None], ["Total", Decimal(0), "total"]], False),
    ],
)
def test_the_summary_rows_of_a_report_are_not_rows(rows, expected):
    fields = [Field("account", link="Account"), Field("balance", "money"), Field(ROW_TYPE)]
    assert is_empty(Result(fields, rows)) is expected
