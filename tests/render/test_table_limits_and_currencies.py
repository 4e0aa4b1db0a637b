"""A table with a limit keeps to its own rows, and every amount has its currency and that currency's decimals."""

import csv
import io
from dataclasses import replace
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from erp_ai.agent.conclusion import concluded
from erp_ai.agent.events import Step
from erp_ai.agent.toolbox import Outcome
from erp_ai.errors import Fixable
from erp_ai.render.export import export
from erp_ai.render.tables import page
from erp_ai.results import Field, Result
from erp_ai.source import Company
from erp_ai.tools.base import Concluding, Output
from tests.render.test_render_tables import PROFILE, cells

LARGEST = Result(
    [Field("invoice"), Field("total", "money", currency="USD"), Field("margin", "percent"), Field("mean", "number")],
    [[f"I{n:02}", n, 10, 4] for n in range(60, 0, -1)],
    totals={"total": Decimal(1830), "margin": Decimal(10), "mean": Decimal(4)},
    basis="Submitted invoices",
)
BY_ROW = [Field("total", "money", currency_by="code"), Field("code", annotation="currency")]
MIXED = Result(BY_ROW, [[Decimal("12.5"), "KWD"], [1250, "JPY"], [Decimal("8749.4"), "USD"], [5, None], [0, None]])


def read_csv(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


def test_a_table_with_a_limit_sorts_and_totals_its_own_rows():
    shown = cells(LARGEST, sort="total", limit=5)
    assert shown[:20:4] == ["I56", "I57", "I58", "I59", "I60"]
    assert shown[20:] == ["Total of these 5 rows", "290.00", "", "", "Total of all rows", "1,830.00", "10%", "4"]
    assert "This table has 5 of 60 rows." in page(LARGEST, "r1", PROFILE, sort="total", limit=5)


def test_paging_stops_at_the_limit():
    assert cells(LARGEST, columns=["invoice"], sort="total", start=999, limit=27) == ["I59", "I60"]
    assert "Rows 26–27 of 27. This table has 27 of 60 rows." in page(LARGEST, "r1", PROFILE, start=25, limit=27)
    assert "Rows 1–25 of 60." in page(LARGEST, "r1", PROFILE, limit=60)


@pytest.mark.parametrize("limit", [0, -1])
def test_a_limit_below_one_is_refused(limit):
    with pytest.raises(Fixable, match="expected at least 1"):
        page(LARGEST, "r1", PROFILE, limit=limit)
    with pytest.raises(Fixable, match="expected at least 1"):
        export(LARGEST, "csv", limit)


def test_a_download_has_the_rows_of_its_table_and_says_what_they_cover():
    assert [row[0] for row in read_csv(export(LARGEST, "csv", 2))] == ["Invoice", "I60", "I59"]
    book = load_workbook(io.BytesIO(export(replace(LARGEST, restriction="Partial view."), "xlsx", 2)))
    assert [row[0] for row in book["Result"].values] == ["Invoice", "I60", "I59", "Partial view."]
    assert list(book["Notes"].values) == [("This table has 2 of 60 rows.",), ("Submitted invoices",)]


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [
        ("#,###.##", ["KWD 12.500", "JPY 1,250", "USD 8,749.40"]),
        ("#,###.###", ["KWD 12.500", "JPY 1,250", "USD 8,749.40"]),
        ("#.###", ["KWD 12,500", "JPY 1.250", "USD 8.749,40"]),
    ],
)
def test_each_currency_has_its_own_decimals(number_format, expected):
    assert cells(MIXED, replace(PROFILE, number_format=number_format))[:3] == expected


@pytest.mark.parametrize(
    ("code", "expected"), [("JPY", ["1,250", "0.50", "1,250.50"]), ("BHD", ["1,250.000", "0.500"])]
)
def test_a_column_in_one_currency_has_its_decimals_and_loses_no_fraction(code, expected):
    result = Result([Field("total", "money", currency=code)], [[1250], [Decimal("0.5")]], totals={"total": 1250.5})
    assert [cell.removeprefix("Total: ") for cell in cells(result)][: len(expected)] == expected


def test_an_amount_of_unknown_currency_is_marked_and_not_totalled():
    totals = {"total": Decimal(3)}
    assert cells(Result(BY_ROW, [[1, "USD"], [2, ""]], totals=totals)) == ["USD 1.00", "2.00 (currency not known)"]
    unknown = Result([Field("total", "money")], [[1], [2]], totals=totals)
    assert cells(unknown) == ["1.00", "2.00"]
    assert "Total (currency not known)" in page(unknown, "r1", PROFILE)
    assert "currency not known" not in page(replace(unknown, rows=[[None]], totals={}), "r1", PROFILE)
    assert read_csv(export(unknown, "csv"))[0] == ["Total (currency not known)"]


def test_downloads_carry_each_rows_currency():
    assert read_csv(export(MIXED, "csv"))[1:3] == [["12.5", "KWD"], ["1250", "JPY"]]
    sheet = load_workbook(io.BytesIO(export(MIXED, "xlsx"))).active
    assert [(cell.value, cell.number_format) for cell in sheet["A"][1:5]] == [
        (12.5, '"KWD "#,##0.000'),
        (1250, '"JPY "#,##0'),
        (8749.4, '"USD "#,##0.00'),
        (5, "#,##0.00"),
    ]


def test_an_excel_format_hides_no_digit():
    result = Result([Field("rate", "money", currency="USD")], [[Decimal("0.12345000")]])
    assert load_workbook(io.BytesIO(export(result, "xlsx"))).active["A2"].number_format == "#,##0.00000"


def render_inline_answer(result, wording):
    outcome = Outcome(
        "", Step(tool="query", title="", result="r1"), Output(result=result), wording=Concluding(answer=wording)
    )
    text = concluded(outcome, replace(PROFILE, companies=(Company("Larkspur", "USD"),)))
    return text and text.replace("\\", "")


@pytest.mark.parametrize(
    ("code", "wording", "expected"),
    [
        ("CAD", "It is {total}.", "It is CAD 1,250.00."),
        ("USD", "It is ${total}.", "It is $1,250.00."),
        ("CAD", "It is ${total}.", "It is $1,250.00 CAD."),
        ("CAD", "CAD {total}, so {total}.", "CAD 1,250.00, so CAD 1,250.00."),
        ("JOD", "It is JOD {total}.", "It is JOD 1,250.000."),
        ("JPY", "It is {total} JPY.", "It is 1,250 JPY."),
        ("USD", "It is JOD {total}.", None),
        (None, "It is ${total}.", None),
        (None, "It is {total}.", None),
    ],
)
def test_a_one_call_answer_gives_the_right_currency_or_goes_back_to_the_model(code, wording, expected):
    assert render_inline_answer(Result(BY_ROW, [[1250, code]]), wording) == expected


def test_a_one_call_answer_ranks_only_like_units_and_counts_no_cancelled_row():
    fields = [Field("item"), Field("qty", "number"), Field("uom")]
    wording = "{first.item} leads with {first.qty}."
    assert render_inline_answer(Result(fields, [["Oil", 9, "Nos"], ["Bell", 2, "Nos"]]), wording).startswith(
        "Oil leads with 9."
    )
    assert render_inline_answer(Result(fields, [["Oil", 9, "Litre"], ["Bell", 2, "Nos"]]), wording) is None
    assert (
        render_inline_answer(Result([Field("item"), Field("total", "money")], [["A", 9], ["B", 2]]), "{first.item}")
        is None
    )
    assert (
        render_inline_answer(Result([Field("n"), Field("s", annotation="status")], [["A", "Draft"]]), "{rows} open")
        is None
    )
