"""The label of a partial period stays with its row in tables and charts."""

from dataclasses import replace

import pytest

from erp_ai.render.blocks import Spec
from erp_ai.render.charts import from_result
from erp_ai.render.tables import Table
from tests.render.test_table_limits_and_currencies import render_inline_answer
from tests.sql.row_checks import run_query


@pytest.fixture
def monthly_sales(company):
    return run_query(
        company,
        "SELECT STRFTIME('%Y-%m', posting_date) AS month, SUM(base_net_total) AS sales FROM `Sales Invoice`"
        " WHERE docstatus = 1 AND company = 'Larkspur Cycles' AND posting_date BETWEEN '2026-05-08' AND '2026-06-30'"
        " GROUP BY 1 ORDER BY 1",
    )


def test_a_table_of_selected_columns_keeps_the_label(company, monthly_sales):
    table = Table(monthly_sales, "r1", company.profile(), ["month", "sales"], basis=False)
    assert "from 2026-05-08" in table.first().markdown


def test_a_chart_has_the_label_on_its_axis(company, monthly_sales):
    (chart,) = from_result(Spec(result="r1", type="bar"), monthly_sales, company.profile()).charts
    assert ["(from 2026-05-08)" in label for label in chart.plot.labels] == [True, False]


def test_a_sentence_worded_in_advance_does_not_single_out_a_partial_month(monthly_sales):
    partial_row, whole_row = monthly_sales.rows
    assert render_inline_answer(replace(monthly_sales, rows=[whole_row]), "It is {first.sales}.")
    assert render_inline_answer(replace(monthly_sales, rows=[partial_row]), "It is {first.sales}.") is None
