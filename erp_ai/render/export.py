"""A result as a file for a spreadsheet, in which text stays text and no digit is lost."""

import csv
import io
import re
from datetime import date, datetime
from decimal import Context, Decimal
from functools import cache
from typing import Any

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.render.formats import get_minimum_decimals, label, number
from erp_ai.render.markup import clean
from erp_ai.render.tables import LIMITED, get_first_rows
from erp_ai.results import Result, to_wire

MEDIA_TYPES = {"csv": "text/csv", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}
FORMULA = ("=", "+", "-", "@")
EXCEL_DIGITS = 15
EXCEL_DECIMALS = 30  # that a number format can have
MONEY_PADDING = 12  # characters, for a currency code, separators and decimals
EXCEL_CELL = 32_767
CELLS_IN_MEMORY = 1_000_000  # a third quicker than going through a file, at about 250 bytes a cell
_AS_EXCEL = Context(prec=EXCEL_DIGITS)


def export(result: Result, format: str, limit: int | None = None) -> bytes:
    if format not in MEDIA_TYPES:
        raise Fixable(f"The format is one of: {', '.join(MEDIA_TYPES)}.")
    data = get_first_rows(result, limit)
    rows = [[label(column) for column in result.fields], *data]
    if result.truncated and len(data) == len(result.rows):
        rows.append([_("Only the first {0} rows are here. There are more.", len(data))])
    if result.restriction:
        rows.append([result.restriction])
    if format == "csv":
        return _csv(rows)
    extent = _(LIMITED, len(data), len(result.rows)) if len(data) < len(result.rows) else ""
    return _xlsx(rows, result, [text for text in (extent, result.basis) if text])


def _csv(rows: list[list[Any]]) -> bytes:
    def cell(value: Any) -> str | int | None:
        text = to_wire(value)
        if not isinstance(text, str) or number(value) is not None:
            return text
        text = clean(text)
        return f"'{text}" if text.lstrip().startswith(FORMULA) else text

    file = io.StringIO()
    csv.writer(file).writerows(map(cell, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses another encoding


def _xlsx(rows: list[list[Any]], result: Result, notes: list[str]) -> bytes:
    from xlsxwriter import Workbook

    if any(isinstance(value, str) and len(value) > EXCEL_CELL for row in rows for value in row):
        raise Fixable(_("An Excel cell holds 32,767 characters, and this result has more. Download it as CSV."))
    file = io.BytesIO()
    mode = "in_memory" if len(rows) * len(rows[0]) <= CELLS_IN_MEMORY else "constant_memory"
    with Workbook(file, {mode: True}) as book:
        sheet = book.add_worksheet("Result")
        sheet.freeze_panes(1, 0)
        for x, values in enumerate(zip(*(row for row in rows[:100] if len(row) == len(rows[0])), strict=True)):
            longest = max(len(str(to_wire(value))) for value in values)  # Excel shows #### for a date that does not fit
            sheet.set_column(x, x, min(longest + (MONEY_PADDING if result.fields[x].kind == "money" else 3), 50))
        day, moment = (book.add_format({"num_format": shape}) for shape in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        get_format = cache(lambda pattern: book.add_format({"num_format": pattern}) if pattern else None)
        for y, row in enumerate(rows):
            for x, value in enumerate(row):
                if isinstance(value, str):
                    _write_text(sheet, y, x, value)
                elif (amount := number(value)) is not None and _fits_excel(amount):
                    sheet.write_number(y, x, amount, get_format(_get_money_pattern(result, row, x, amount)))
                elif isinstance(value, date) and value.year > 1900 and not getattr(value, "tzinfo", None):
                    sheet.write_datetime(y, x, value, moment if isinstance(value, datetime) else day)
                elif value is not None:
                    _write_text(sheet, y, x, str(to_wire(value)))
        if notes:
            notes_sheet = book.add_worksheet("Notes")
            for y, text in enumerate(notes):
                _write_text(notes_sheet, y, 0, text)
    return file.getvalue()


def _get_money_pattern(result: Result, row: list[Any], index: int, amount: Decimal) -> str:
    """Return an Excel number format that hides no digit of `amount`, with the row's currency if rows can differ."""
    column = result.fields[index]
    if column.kind != "money":
        return ""
    has_row_currency = not column.currency and column.currency_by in result.columns
    row_currency = str(row[result.columns.index(column.currency_by)]) if has_row_currency else ""
    decimals = max(
        get_minimum_decimals(amount, column.currency or row_currency), len(f"{amount:f}".partition(".")[2].rstrip("0"))
    )
    prefix = f'"{row_currency} "' if re.fullmatch("[A-Z]{3}", row_currency) else ""
    return f"{prefix}#,##0.{'0' * min(decimals, EXCEL_DECIMALS)}".rstrip(".")


def _write_text(sheet: Any, y: int, x: int, text: str) -> None:
    text = clean(text)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for XML of its own
        sheet.write_rich_string(y, x, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(y, x, text)


def _fits_excel(amount: Decimal) -> bool:
    return amount.adjusted() < EXCEL_DIGITS and _AS_EXCEL.plus(amount) == amount
