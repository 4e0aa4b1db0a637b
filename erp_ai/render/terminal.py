"""An answer or a result for a terminal: columns lined up, charts as bars, and no markup."""

import json
import re
import unicodedata
from collections.abc import Container, Sequence
from decimal import Decimal
from itertools import pairwise

from markdown_it.token import Token

from erp_ai.render.formats import Column, add_currency
from erp_ai.render.markup import clean
from erp_ai.render.prose import parse
from erp_ai.results import Result
from erp_ai.source import Profile

BAR = 40  # characters


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = (), heading: bool = True) -> str:
    """`right` has the positions of the columns that hold numbers."""
    cells = [[re.sub(r"[\n\t]", " ", clean(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    if heading:
        cells.insert(1, ["-" * width for width in widths])

    def padded(position: int, cell: str) -> str:
        space = " " * (widths[position] - _width(cell))
        return space + cell if position in right else cell + space

    return "\n".join("  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in cells)


def result_text(result: Result, profile: Profile) -> str:
    """Return the columns that the statement selected, under their own names, with the currency of each amount."""
    columns = [Column(result, field.name, profile, result.rows) for field in result.fields if not field.annotation]
    headings = [add_currency(column.field.name, column.field) for column in columns]
    rows = [headings, *([column.cell(row) for column in columns] for row in result.rows)]
    return aligned(rows, {index for index, column in enumerate(columns) if column.quantity})


def answer_text(markdown: str) -> str:
    """Takes the final Markdown of an answer."""
    lines, tokens = markdown.split("\n"), parse(markdown)
    starts = [index for index, token in enumerate(tokens) if token.level == 0 and token.map]
    blocks = []
    for start, end in pairwise([*starts, len(tokens)]):
        token = tokens[start]
        if token.type == "table_open":
            blocks.append(_table(tokens[start:end]))
        elif token.type == "fence":
            blocks.append(_chart(token.content) if token.info == "chart" else token.content.rstrip())
        elif token.map:
            blocks.append("\n".join(map(_line, lines[slice(*token.map)])).rstrip())
    return clean("\n\n".join(blocks))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def _text(inline: Token) -> str:
    return "".join(child.content for child in inline.children or ())


def _line(line: str) -> str:
    """Its indent and list marker stay."""
    inline = next((token for token in parse(line.lstrip()) if token.type == "inline"), None)
    return line.replace(inline.content, _text(inline)) if inline else line


def _table(tokens: Sequence[Token]) -> str:
    headings = [token for token in tokens if token.type == "th_open"]
    cells = [_text(token) for token in tokens if token.type == "inline"]
    rows = [cells[start : start + len(headings)] for start in range(0, len(cells), len(headings))]
    return aligned(rows, {position for position, token in enumerate(headings) if token.attrs.get("style")})


def _chart(content: str) -> str:
    chart = json.loads(content)
    series = [(each["name"], [Decimal(str(value or 0)) for value in each["values"]]) for each in chart["datasets"]]
    largest = max(abs(value) for _, values in series for value in values) or 1
    rows = [
        [label, *([name] if len(series) > 1 else []), ("░" if value < 0 else "█") * round(abs(value) / largest * BAR)]
        for position, label in enumerate(chart["labels"])
        for name, value in ((name, values[position]) for name, values in series)
    ]
    title = chart["title"] or (series[0][0] if len(series) == 1 else "")
    return f"{title}\n{aligned(rows, heading=False)}".lstrip("\n")
