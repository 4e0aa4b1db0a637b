"""The rows under a header, from a CSV file or an Excel workbook as people save them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from bs4.dammit import UnicodeDammit

from erp_ai.errors import Fixable

MAX_BYTES = 20_000_000
ENCODINGS = ["utf-8", "windows-1252"]  # in order of preference, for a file without a byte order mark
OTHER_FORMAT = "This is not a CSV or .xlsx file. Save it as CSV UTF-8 or as an Excel workbook."


class Row(NamedTuple):
    number: int
    cells: dict[str, Any]  # by column; the empty ones are absent
    decimal_point: bool  # whether the file's form shows that 1.234 is not a thousand


def rows(path: Path, columns: Mapping[str, str], key: str) -> Iterator[Row]:
    """`columns` gives the column that each heading means. The header is the first row that has `key` and one more."""
    for table, decimal_point in _tables(_content(path)):
        header: list[str] = []
        for number, cells in enumerate(table, 1):
            names = [columns.get(re.sub(r"[\W_]+", " ", str(cell)).strip().lower(), "") for cell in cells]
            if key in names and len(set(names) - {""}) > 1 and (not header or names == header):
                if twice := next((name for name in names if name and names.count(name) > 1), None):
                    raise Fixable(f"Row {number}: two columns mean {twice!r}. Keep one.")
                header = names
            elif header:
                values = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
                if any(values[len(header) :]):
                    raise Fixable(f"Row {number} has more cells than the header. Put text with commas in quotes.")
                pairs = zip(header, values, strict=False)
                if filled := {name: value for name, value in pairs if name and value not in (None, "")}:
                    yield Row(number, filled, decimal_point)
        if header:
            return
    raise Fixable(f"There is no header row with {key!r} and one of: {', '.join(sorted({*columns.values()} - {key}))}.")


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Fixable(f"{error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise Fixable(f"The file is larger than {MAX_BYTES // 1_000_000} MB.")
    return content


def _tables(content: bytes) -> Iterator[tuple[Iterator[Any], bool]]:
    """Each sheet of a workbook, or a text read with each delimiter."""
    if content.startswith(b"PK\x03\x04"):
        yield from ((sheet, False) for sheet in _sheets(content))
        return
    text = UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise Fixable(OTHER_FORMAT)
    for delimiter in ",;\t|":
        yield _lines(text, delimiter), delimiter == ","


def _lines(text: str, delimiter: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise Fixable(f"The file cannot be read as CSV: {error}.") from None


def _sheets(content: bytes) -> Iterator[Iterator[Any]]:
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(content), data_only=True)
    except (BadZipFile, KeyError, OSError, ValueError):
        raise Fixable(OTHER_FORMAT) from None
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            yield ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _shown(cell: Any) -> Any:
    """A cell that shows 12.5% holds 0.125."""
    percent = isinstance(cell.value, int | float) and "%" in cell.number_format
    return cell.value * 100 if percent else cell.value
