"""What a known number is a number of, and so which figures may quote it: 17 invoices are not "17%", nor $17 "€17".

A unit is a currency's code or one of the five below.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from erp_ai.agent.numbers import Figure, Reading, figures
from erp_ai.render.formats import is_quantity, number
from erp_ai.results import Result
from erp_ai.tools.preview import MAX_CELL

ANY = ""  # it cannot be told
COUNT = "count"
LABEL = "label"  # an id or a year
PERCENT = "percent"
FRACTION = "fraction"
_CODE = re.compile("[A-Z]{3}")


def margin(unit: str, figure: Figure, reading: Reading) -> Decimal | None:
    """How far a number in this unit may be from the reading, or None if the figure cannot be quoting it."""
    if figure.percent and unit not in (ANY, FRACTION if reading.fraction else PERCENT):
        return None
    if figure.currencies and _CODE.fullmatch(unit) and unit not in figure.currencies:
        return None
    # A column of shares rounds to nearly every small count.
    counts = not (figure.percent or figure.currencies) and reading.step == 1 and reading.value <= 100
    return Decimal(0) if unit == LABEL or (counts and unit in (PERCENT, FRACTION)) else reading.step / 2


def computed(value: Decimal, formula: str, literals: Sequence[Decimal]) -> str:
    """A quotient is a percentage only once it has been multiplied by 100."""
    if "/" not in formula:
        return ANY
    return PERCENT if 100 in literals else FRACTION if abs(value) < 1 else ANY


def units_in(shown: Result, rows: int) -> dict[Decimal, str]:
    """Of the numbers in a result that have just one, its count of `rows` among them."""
    units = {Decimal(rows): COUNT}
    for position in range(len(shown.fields)):
        for value, unit in _in_column(shown, position):
            units[value] = unit if units.get(value, unit) == unit else ANY
    return {value: unit for value, unit in units.items() if value and unit}


def _in_column(shown: Result, position: int) -> Iterator[tuple[Decimal, str]]:
    field, quantity = shown.fields[position], is_quantity(shown, position)
    by = shown.columns.index(field.currency_by) if field.currency_by in shown.columns else None
    cells: list[tuple[Any, Any]] = [(row[position], "" if by is None else row[by]) for row in shown.rows]
    for cell, currency in [*cells, (shown.totals.get(field.name), "")]:
        if (value := number(cell)) is None:
            for figure in figures(cell[:MAX_CELL] if isinstance(cell, str) else "", decimal_comma=False):
                bucket = figure.term and not figure.percent  # "31-60 days"
                yield from ((reading.value, COUNT if bucket else ANY) for reading in figure.readings)
        elif field.numeric and not quantity:
            yield value, LABEL
        elif field.kind == "percent":
            yield value, PERCENT
        elif field.kind == "money":  # a typed rate or total can make it another currency, or a share
            yield value, ANY if set(field.literals) - {0, 1} else field.currency or str(currency or ANY)
        elif field.type:  # a table's own column can hold anything
            yield value, ANY
        elif field.kind == "integer" and 100 not in field.literals:
            yield value, COUNT
        else:
            yield value, computed(value, shown.sql, field.literals)
