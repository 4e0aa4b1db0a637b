import csv
import io
import re
from dataclasses import replace
from datetime import date, datetime, timezone
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from erp_ai.errors import Fixable
from erp_ai.render.export import export
from erp_ai.render.tables import page
from erp_ai.results import Field, Result
from erp_ai.source import Profile

PROFILE = Profile(date(2027, 1, 2), desk="/app")


def cells(result, profile=PROFILE, **options):
    return re.findall(r"<td[^>]*>(.*?)</td>", page(result, "r1", profile, **options))


def column(field, *values, **options):
    return Result([field], [[value] for value in values], **options)


@pytest.mark.parametrize(
    ("number_format", "fraction", "whole"),
    [
        ("#,###.##", "-12,345,678.1234", "1,000.00"),
        ("#.###,##", "-12.345.678,1234", "1.000,00"),
        ("# ###.##", "-12 345 678.1234", "1 000.00"),
        ("# ###,##", "-12 345 678,1234", "1 000,00"),
        ("#'###.##", "-12&#x27;345&#x27;678.1234", "1&#x27;000.00"),
        ("#, ###.##", "-12, 345, 678.1234", "1, 000.00"),
        ("#,##,###.##", "-1,23,45,678.1234", "1,000.00"),
        ("#,###.###", "-12,345,678.1234", "1,000.000"),
        ("#.###", "-12.345.678,1234", "1.000"),
        ("#,###", "-12,345,678.1234", "1,000"),
        ("#.########", "-12345678.1234", "1000.00"),
    ],
)
def test_every_number_format_keeps_every_digit(number_format, fraction, whole):
    result = column(Field("total", "money"), Decimal("-12345678.123400000"), 1000)
    assert cells(result, replace(PROFILE, number_format=number_format)) == [fraction, whole]


def test_long_numbers_are_not_rounded_and_floats_show_no_noise():
    result = column(Field("x", "number"), Decimal("123456789012345678901234567890.123"), 0.1 + 0.2, -0.0)
    assert cells(result) == ["123,456,789,012,345,678,901,234,567,890.123", "0.30", "0.00"]


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("customer_id", 12345, "12345"),
        ("InvoiceID", 12345, "12345"),
        ("fiscal_year", 2026, "2026"),
        ("yr", 2026, "2026"),
        ("units_this_year", 12345, "12,345"),
        ("paid", 12345, "12,345"),
    ],
)
def test_ids_and_years_are_not_grouped(name, value, shown):
    assert cells(column(Field(name, "integer"), value)) == [shown]


def test_a_column_with_fractions_has_at_least_two_decimals():
    assert cells(column(Field("paid", "number"), Decimal("155287.5"), Decimal(40))) == ["155,287.50", "40.00"]
    assert cells(column(Field("paid", "number"), Decimal("155287.0"), Decimal(40))) == ["155,287", "40"]


def test_dates_percentages_and_labels_in_number_columns():
    fields = [Field("day", "date"), Field("at", "datetime"), Field("share", "percent"), Field("sum", "money")]
    result = Result(fields, [[date(2027, 1, 2), datetime(2027, 1, 2, 3, 4, 5), Decimal("12.5"), "Total"]])
    profile = replace(PROFILE, date_format="dd.mm.yyyy")
    assert cells(result, profile) == ["02.01.2027", "02.01.2027 03:04:05", "12.5%", "Total"]


def test_amounts_in_several_currencies_each_have_their_code_and_no_total():
    fields = [Field("currency"), Field("total", "money", currency_by="currency")]
    mixed = Result(fields, [["USD", 1], ["EUR", 2]], totals={"total": Decimal(3)})
    assert cells(mixed, columns=["total"]) == ["USD 1.00", "EUR 2.00"]
    assert cells(replace(mixed, rows=[["EUR", 1], ["EUR", 2]]))[-1] == "EUR 3.00"


def test_a_dynamic_link_goes_to_each_rows_own_doctype():
    result = Result([Field("type"), Field("party", link_by="type")], [["Supplier", "A"], [None, "B"]])
    assert cells(result, columns=["party"]) == ['<a href="/app/supplier/A">A</a>', "B"]


def test_sorting_and_paging_cover_the_whole_result():
    result = column(Field("n", "integer"), None, *range(60))
    assert cells(result, sort="n", descending=True)[:2] == ["59", "58"]
    assert cells(result, sort="n", start=50) == [*map(str, range(50, 60)), ""]
    assert cells(result, sort="n", descending=True, start=9999)[-2:] == ["0", ""]
    assert "Rows 26–50 of 61." in page(result, "r1", PROFILE, start=25)
    assert cells(column(Field("name"), "b", "C", "a"), sort="name") == ["a", "b", "C"]
    with pytest.raises(Fixable, match="no column 'm'"):
        page(result, "r1", PROFILE, sort="m")


def test_a_reports_own_totals_stand_out_and_are_not_sorted_among_its_rows():
    fields = [Field("account"), Field("balance", "integer"), Field("row_type")]
    result = Result(fields, [["Opening", 5, "opening"], ["A", 7, None], ["B", 1, None], ["Closing", 13, "closing"]])
    assert cells(result)[:2] == ["<strong>Opening</strong>", "<strong>5</strong>"]
    assert cells(result, sort="balance")[::2] == ["B", "A", "<strong>Opening</strong>", "<strong>Closing</strong>"]


def test_an_empty_or_cut_result_says_so():
    assert "No rows." in page(column(Field("n")), "r1", PROFILE)
    cut = column(Field("n"), "a", truncated=True)
    assert "There are more" in page(cut, "r1", PROFILE)
    assert b"There are more" in export(cut, "csv")


FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", " =1", "\x00=1"]


def test_csv_keeps_formulas_as_text_and_numbers_exact():
    values = [*FORMULAS, Decimal("-12345678901234567.89"), Decimal("1E-9"), 'Müller, "A"\nB']
    content = export(column(Field("x", label="=evil"), *values), "csv")
    assert content.startswith(b"\xef\xbb\xbf")
    assert [row[0] for row in csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))] == [
        "'=evil",
        *("'" + text.strip("\x00") for text in FORMULAS),
        "-12345678901234567.89",
        "0.000000001",
        'Müller, "A"\nB',
    ]


@pytest.mark.parametrize("cells", [0, 1000], ids=["through a file", "in memory"])
def test_excel_keeps_text_as_text_and_loses_no_digit(cells, monkeypatch):
    monkeypatch.setattr("erp_ai.render.export.CELLS_IN_MEMORY", cells)
    zoned = datetime(2027, 1, 2, tzinfo=timezone.utc)
    texts = [*FORMULAS, "#N/A", "007", Decimal("12345678901234567.89"), 2**60, 10**15, zoned, date(1899, 1, 1)]
    texts += ["{=A1}", "https://example.com", "<r><t>a</t></r>", "<r>&</r>", " a ", Decimal("0.1234567890123456")]
    numbers = [Decimal("-1234.56"), Decimal("0.07"), 999_999_999_999_999, Decimal("1E-9"), 0.1, 0]
    moment = datetime(2027, 1, 2, 3, 4, 5, 678000)
    content = export(column(Field("x"), *texts, *numbers, date(2027, 1, 2), moment), "xlsx")
    found = [(cell.data_type, cell.value) for (cell,) in load_workbook(io.BytesIO(content)).active.iter_rows(min_row=2)]
    assert found == [
        *(("s", str(text).strip("\x00")) for text in texts),
        *(("n", float(number)) for number in numbers),
        ("d", datetime(2027, 1, 2)),
        ("d", moment),
    ]


def test_an_export_that_would_lose_text_or_has_no_format_is_refused():
    with pytest.raises(Fixable, match="as CSV"):
        export(column(Field("x"), "a" * 40_000), "xlsx")
    with pytest.raises(Fixable, match="csv, xlsx"):
        export(column(Field("x")), "pdf")
