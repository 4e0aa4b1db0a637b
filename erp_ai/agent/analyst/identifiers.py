"""Where a code that the user did not explain is to be found: "What happened to 4471-B?" -> ORDHDR.EXTREF."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.knowledge.samples import column, is_plain, select
from erp_ai.llm.models import Models
from erp_ai.results import Field
from erp_ai.source import Source, Table

MAX_VALUES = 4
MAX_COLUMNS = 80  # of one table
MAX_ROWS = 200
SECONDS = 10  # no further table is searched after this

_TOKEN = re.compile(r"\w[\w./-]{1,38}\w")
_QUOTED = re.compile(r'["“]([^"”\n]{2,60})["”]')
_ORDINARY = re.compile(
    r"(fy|[qh]\d-?)?(19|20)\d\d([/-]\d{1,4}){0,2}|\d\d?[./-]\d\d?[./-]\d{2,4}|\d+\.\d+|\d{1,3}|\d+000"
    r"|\d+-?(st|nd|rd|th|k|m|days?|weeks?|months?|years?)|(top|fy)-?\d+|\d{1,3}-\d{1,3}",
    re.IGNORECASE,
)
_NOT_COMPARABLE = re.compile(r"uuid|uniqueidentifier|enum|ntext|bool|inet|time|interval", re.IGNORECASE)


class Place(NamedTuple):
    table: str
    column: str
    value: str  # as it is stored


def unexplained(text: str) -> list[str]:
    """Quoted words, and tokens with a digit that are not dates, amounts or periods."""
    codes = [token for token in _TOKEN.findall(text) if re.search(r"\d", token) and not _ORDINARY.fullmatch(token)]
    return list(dict.fromkeys([*codes, *_QUOTED.findall(text)]))


def locate(values: Sequence[str], tables: Sequence[Table], source: Source, models: Models) -> dict[str, list[Place]]:
    found: dict[str, list[Place]] = {value: [] for value in values}
    texts = sorted({form for value in values for form in (value, value.upper(), value.lower(), value.title())})
    numbers = [int(value) for value in values if re.fullmatch("[0-9]{1,18}", value)]
    deadline = time.monotonic() + SECONDS
    for table in tables:
        models.check_cancelled()
        fields = _likely(table, bool(numbers))
        if not fields or time.monotonic() > deadline:
            continue
        tests = (column(field).isin(*(texts if field.kind == "text" else numbers)) for field in fields)
        query = select(table, *map(column, fields)).where(_any(list(tests))).limit(MAX_ROWS)
        with suppress(Fixable):
            rows = source.query(query.sql(source.dialect)).rows
            for position, field in enumerate(fields):
                cells = {str(row[position]).rstrip().casefold(): str(row[position]).rstrip() for row in rows}
                for value in values:
                    if stored := cells.get(value.casefold() if field.kind == "text" else value.lstrip("0")):
                        found[value].append(Place(table.name, field.name, stored))
    return found


def _likely(table: Table, numbers: bool) -> list[Field]:
    kinds = ("text", "integer") if numbers else ("text",)
    fields = [f for f in table.fields if f.kind in kinds and is_plain(f) and not _NOT_COMPARABLE.search(f.type)]
    fields.sort(key=lambda field: (field.name not in table.primary_key, not (field.link or field.prominent)))
    return fields[:MAX_COLUMNS] if table.sql_name else []


def _any(tests: Sequence[exp.Expr]) -> exp.Expr:
    """A balanced tree, since a chain of eighty ORs is deeper than a parser likes."""
    half = len(tests) // 2
    return exp.or_(_any(tests[:half]), _any(tests[half:])) if half else tests[0]
