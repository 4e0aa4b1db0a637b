"""Reads back the tables and charts that the baseline types, so that one judge compares both sides' values."""

import html
import json
import re
from contextlib import suppress
from itertools import zip_longest

from markdown_it import MarkdownIt

from erp_ai.errors import Fixable
from erp_ai.evaluation.values import typed
from erp_ai.results import Field, Result

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_TOTAL = re.compile(r"(grand )?total\b|gesamt|summe|totaal|合計|合计|कुल|الإجمالي|المجموع", re.IGNORECASE)
_ASIDE = re.compile(r"(.+?) ?\((.+)\)|([\d.,]+) ([^\W\d]+)")  # "Inner Tube (TUBE)", "12 Nos"


def as_shown(markdown):
    """The answer's HTML, and its tables by id. Each table counts both as rows and as words."""
    tokens = _MARKDOWN.parse(markdown)
    tables = {f"typed{number}": _result(rows) for number, rows in enumerate(_grids(tokens))}
    figures = (
        f'<figure data-result="{id}" data-columns="{html.escape(json.dumps(table.columns))}"></figure>'
        for id, table in tables.items()
    )
    words = _MARKDOWN.render(markdown)
    # The judge reads a row of a table as one line.
    return re.sub(r"(?<=</t[dh]>)\n|(?<=<tr>)\n", "", words) + "".join(figures), tables


def _grids(tokens):
    rows = None
    for token in tokens:
        if token.type == "tbody_open":
            rows = []
        elif token.type == "tbody_close":
            yield rows
            rows = None
        elif rows is not None and token.type == "tr_open":
            rows.append([])
        elif rows is not None and token.type == "inline":
            rows[-1].append("".join(child.content for child in token.children).strip())
        elif token.type == "fence" and token.info.strip() == "chart":
            with suppress(ValueError, LookupError, TypeError):  # a chart that cannot be drawn shows nothing
                chart = json.loads(token.content)
                series = (each["values"] for each in chart["datasets"])
                yield [list(map(str, row)) for row in zip_longest(chart["labels"], *series, fillvalue="")]


def _result(grid):
    rows = [[value for cell in row for value in _values(cell)] for row in grid]
    names = [f"c{position}" for position in range(len(rows[0]) if rows else 0)]
    totals = {}
    if len(rows) > 1 and any(map(_TOTAL.match, grid[-1])):
        last = zip(names, rows.pop(), strict=True)
        totals = {name: value for name, value in last if value is not None and not isinstance(value, str)}
    return Result([Field(name) for name in names], rows, totals=totals)


def _values(cell):
    """The whole cell, then each of its two parts if it has two."""
    match = _ASIDE.fullmatch(cell)
    parts = [part for part in match.groups() if part] if match else [cell, cell]
    return [_value(text) for text in (cell, *parts)]


def _value(text):
    try:
        return typed(text, decimal_point=True)
    except Fixable:
        return text
