"""No axis or pie mixes currencies or units, and a pie has one remainder."""

import json
import re
from dataclasses import replace
from decimal import Decimal
from html import unescape

import pytest

from erp_ai.render.mail import letter
from erp_ai.render.markup import Markup
from erp_ai.render.terminal import answer_text
from erp_ai.results import Field, Result
from tests.render.test_render_answers import answer, fence

CUSTOMER, SALES = Field("customer"), Field("sales", "money", currency="USD")
INVOICES = Result(
    [Field("invoice"), Field("total", "money", currency_by="code"), Field("code", annotation="currency")],
    [["A", 10, "USD"], ["B", 10, "CAD"], ["C", 30, "USD"], ["D", Decimal("1.5"), "KWD"], ["E", 7, "CAD"]],
)


def render_chart(result, **spec):
    rendered = answer(fence("chart", result="r1", **spec), result)
    assert rendered.problems == []
    return rendered


def get_charts(rendered):
    return [json.loads(unescape(data)) for data in re.findall(r'data-chart="([^"]*)"', rendered.html)]


def get_series_names(rendered):
    return [[dataset["name"] for dataset in chart["datasets"]] for chart in get_charts(rendered)]


def get_points(chart):
    return dict(zip(chart["labels"], chart["datasets"][0]["formatted"], strict=True))


@pytest.mark.parametrize(
    ("other", "name"),
    [
        (Field("share", "percent"), "Share"),
        (Field("Share (%)", "number"), "Share (%)"),
        (Field("margin", "number", literals=(Decimal(100),)), "Margin"),
        (Field("invoices", "integer"), "Invoices"),
        (Field("qty", "number"), "Qty"),
    ],
)
def test_another_unit_never_shares_the_money_axis(other, name):
    result = Result([CUSTOMER, SALES, other], [["A", 900, 90], ["B", 100, 10]])
    assert get_series_names(render_chart(result)) == [["Sales (USD)"]]
    assert get_series_names(render_chart(result, y=["sales", other.name])) == [["Sales (USD)"], [name]]


def test_a_chart_of_percentages_says_so_in_its_title():
    result = Result([CUSTOMER, SALES, Field("share", "percent")], [["A", 900, 90], ["B", 100, 10]])
    titles = [chart["title"] for chart in get_charts(render_chart(result, y=["sales", "share"]))]
    assert titles == ["Sales (USD)", "Share (%)"]


def test_untyped_columns_are_told_apart_by_name():
    names = ["amount", "tax", "total_qty", "order_count", "growth_pct"]
    result = Result([CUSTOMER, *(Field(name, "number") for name in names)], [["A", *range(1, 6)], ["B", *range(2, 7)]])
    expected = [["Amount", "Tax"], ["Total qty"], ["Order count"], ["Growth pct"]]
    assert get_series_names(render_chart(result, y=names)) == expected


def test_columns_in_two_currencies_get_a_chart_each():
    result = Result([CUSTOMER, SALES, Field("billed", "money", currency="EUR")], [["A", 1, 2], ["B", 3, 4]])
    assert get_series_names(render_chart(result)) == [["Sales (USD)"], ["Billed (EUR)"]]


@pytest.mark.parametrize("kind", ["bar", "line", "pie", "donut"])
def test_rows_in_several_currencies_get_a_chart_each(kind):
    charts = get_charts(render_chart(INVOICES, type=kind, title="Open"))
    assert {chart["type"] for chart in charts} == {kind}
    assert {chart["title"]: get_points(chart) for chart in charts} == {
        "Open: Total (USD)": {"A": "USD 10.00", "C": "USD 30.00"},
        "Open: Total (CAD)": {"B": "CAD 10.00", "E": "CAD 7.00"},
        "Open: Total (KWD)": {"D": "KWD 1.500"},
    }


def test_mail_and_the_terminal_scale_each_currency_apart():
    rendered = render_chart(INVOICES)
    assert "Total (CAD)\nB  " + "█" * 40 + "\nE  " + "█" * 28 + "\n" in answer_text(rendered.markdown)
    html = letter("Open", Markup(rendered.markdown, rendered.html), "https://erp.invalid", "/app", []).html
    assert re.findall(r'width="(\d+)%" height="14" bgcolor', html) == ["33", "100", "100", "70", "100"]


@pytest.mark.parametrize("kind", ["bar", "pie"])
def test_amounts_of_unknown_currency_are_not_charted(kind):
    unknown = Result([CUSTOMER, Field("total", "money")], [["A", 1], ["B", 2]], totals={"total": Decimal(3)})
    rendered = render_chart(unknown, type=kind, title="Totals")
    assert get_charts(rendered) == []
    assert rendered.markdown.startswith("**Totals**\n\n_Figures whose currency or unit is not known are not charted._")

    rendered = render_chart(replace(INVOICES, rows=[["A", 1, "USD"], ["B", 2, None], ["C", 3, "USD"]]), type=kind)
    assert [chart["labels"] for chart in get_charts(rendered)] == [["A", "C"]]
    assert "are not charted" in rendered.markdown


def test_one_total_for_each_currency_has_no_chart():
    rendered = render_chart(replace(INVOICES, rows=INVOICES.rows[:2]), type="pie")
    assert get_charts(rendered) == [] and "its own currency or unit" in rendered.markdown


def test_a_zero_without_a_currency_stays_on_the_axis():
    result = replace(INVOICES, rows=[["Jan", 5, "USD"], ["Feb", 0, None], ["Mar", None, None]])
    assert [chart["datasets"][0]["values"] for chart in get_charts(render_chart(result, type="line"))] == [[5, 0, None]]


def test_many_currencies_are_capped_with_a_note():
    rows = [[f"{code}{n}", n, code] for code in ("USD", "EUR", "CAD", "JPY", "INR") for n in (1, 2)]
    rendered = render_chart(replace(INVOICES, rows=rows))
    assert len(get_charts(rendered)) == 4 and "Only 4 of the 5 currencies" in rendered.markdown


def test_litres_and_pieces_are_charted_apart_or_not_at_all():
    fields = [Field("item", link="Item"), Field("quantity", "number"), Field("previous", "number"), Field("uom")]
    rows = [["Oil", 5, 4, "Litre"], ["Bike", 3, 2, "Nos"], ["Bell", 9, 1, "Nos"]]
    rendered = render_chart(Result(fields, rows))
    assert get_series_names(rendered) == [
        ["Quantity (Litre)", "Previous (Litre)"],
        ["Quantity (Nos)", "Previous (Nos)"],
    ]
    assert get_points(get_charts(rendered)[1]) == {"Bike": "3 Nos", "Bell": "9 Nos"}
    assert get_charts(render_chart(Result(fields[:2], [row[:2] for row in rows]), type="pie")) == []


def test_each_quantity_follows_the_unit_column_that_its_query_added():
    fields = [Field("item"), Field("sold", "integer"), Field("stocked", "number")]
    fields += [Field("sold_uom", annotation="unit"), Field("stocked_uom", annotation="unit")]
    result = Result(
        fields, [["Oil", 1, 20, "Drum", "Litre"], ["Wax", 2, 40, "Drum", "Kg"], ["Bell", 3, 3, "Box", "Kg"]]
    )
    rendered = render_chart(result, y=["stocked"], columns=["item", "stocked"])
    assert [get_points(chart) for chart in get_charts(rendered)] == [
        {"Oil": "20 Litre"},
        {"Wax": "40 Kg", "Bell": "3 Kg"},
    ]
    assert "| Oil | 20 | Litre |" in rendered.markdown
    assert get_series_names(render_chart(result, y=["sold"])) == [["Sold (Drum)"], ["Sold (Box)"]]


def test_quantities_that_share_an_added_unit_column_are_split_by_it():
    fields = [Field("item"), Field("sold", "number"), Field("returned", "number"), Field("sold_uom", annotation="unit")]
    result = Result(fields, [["Oil", 5, 1, "Litre"], ["Bell", 3, 2, "Nos"]])
    expected = [["Sold (Litre)", "Returned (Litre)"], ["Sold (Nos)", "Returned (Nos)"]]
    assert get_series_names(render_chart(result)) == expected


def test_a_handwritten_chart_is_split_by_the_units_in_its_names():
    datasets = [{"name": name, "values": [1, 2]} for name in ("Sales (USD)", "Share (%)", "Cost (USD)", "Sales (EUR)")]
    rendered = answer(fence("chart", labels=["a", "b"], datasets=datasets))
    assert get_series_names(rendered) == [["Sales (USD)", "Cost (USD)"], ["Share (%)"], ["Sales (EUR)"]]
    mixed = answer(fence("chart", type="pie", labels=["A (USD)", "B (EUR)"], datasets=[{"values": [1, 2]}]))
    assert get_charts(mixed) == [] and "several currencies" in mixed.problems[0]


@pytest.mark.parametrize("row_count", [11, 20, 21, 60])
@pytest.mark.parametrize("kind", ["pie", "bar"])
def test_a_pie_has_the_nine_largest_and_one_remainder(kind, row_count):
    result = Result([CUSTOMER, SALES], [[f"C{n}", n] for n in range(1, row_count + 1)])
    (chart,) = get_charts(render_chart(result, type=kind))
    folded = row_count - 9
    expected = {f"C{n}": f"USD {n}.00" for n in range(row_count, folded, -1)}
    assert get_points(chart["slices"]) == {**expected, f"{folded} more": f"USD {folded * (folded + 1) // 2:,}.00"}
    assert len(chart["labels"]) == (10 if kind == "pie" else row_count)


def test_rows_past_a_pies_limit_are_its_remainder_and_a_truncated_result_is_no_pie():
    result = Result([CUSTOMER, SALES], [["A", 50], ["B", 30], ["C", 15], ["D", 5]])
    (chart,) = get_charts(render_chart(result, type="pie", limit=2))
    assert get_points(chart) == {"A": "USD 50.00", "B": "USD 30.00", "2 more": "USD 20.00"}
    (chart,) = get_charts(render_chart(replace(result, truncated=True), type="pie"))
    assert (chart["type"], chart["slices"]) == ("bar", None)


def test_a_cancelled_row_is_marked_in_the_chart_and_in_its_table():
    result = Result([CUSTOMER, SALES, Field("state", annotation="status")], [["A", 1, None], ["B", 2, "Cancelled"]])
    rendered = render_chart(result, columns=["sales"])
    assert get_charts(rendered)[0]["labels"] == ["A", "B (Cancelled)"]
    assert "| 2.00 | Cancelled |" in rendered.markdown
