"""The figure check: which numbers have a source, and which figures in an answer have none."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import product
from typing import Any

from erp_ai.agent.numbers import Figure, Reading, figures, names
from erp_ai.agent.units import ANY, LABEL, PERCENT, margin
from erp_ai.render.formats import NUMBER_FORMATS, YEARS, NumberFormat, number
from erp_ai.results import Field, Result
from erp_ai.tools.preview import MAX_CELL

# What formulas need besides data: digits to round to, days in a period, and scales.
_DAYS = (28, 29, 30, 31, 60, 90, 91, 92, 180, 360, 365, 365.25, 366)
CONSTANTS = frozenset(map(Decimal, (*range(13), *_DAYS, 24, 52, 100, 3600, 86400, 1e3, 1e5, 1e6, 1e7)))
BY_CHANCE = frozenset(map(Decimal, (*range(5), 100)))  # a count, a flag or a share can equal one of its own literals
_AMOUNT = re.compile(r"\d[\d,.]{2,}\d|%")  # in text; shorter numbers are labels, such as "Zone 12"
_YEAR = re.compile(r"(?<![\w.,/-])(?:19|20)\d\d(?![\w/-]|[.,]\d)")
_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?(?:[ T]\d\d:[\d:.]+)?(?!\d)")


class Evidence:
    def __init__(self, number_format: str = "#,###.##") -> None:
        self._decimal_comma = NUMBER_FORMATS.get(number_format, NumberFormat()).point == ","
        self._known: dict[str, list[Decimal]] = defaultdict(list)  # by unit, in order
        self._criteria: set[Decimal] = set()
        self._names: dict[str, set[str]] = defaultdict(set)  # by series

    def add(self, numbers: Iterable[Decimal], units: Mapping[Decimal, str] | None = None) -> None:
        for value in numbers:
            insort(self._known[(units or {}).get(value, ANY)], value)

    def add_words(self, text: str) -> None:
        """What a person wrote."""
        self.add(_values(text, self._decimal_comma))
        self.add(_years(text), dict.fromkeys(_years(text), LABEL))
        self.add_criteria(criteria_in(text))
        self.add_names(text)

    def add_criteria(self, numbers: Iterable[Decimal]) -> None:
        """What was asked for. It lets an answer say "over 90 days", and vouches for nothing else."""
        self._criteria.update(numbers)

    def add_names(self, text: str) -> None:
        for _, name in names(text):
            self._names[_series(name)].add(name)

    def in_result(self, shown: Result) -> tuple[list[Decimal], list[Decimal]]:
        """The numbers that the visible part of a result vouches for, and the amounts in it that it cannot."""
        sourced: list[Decimal] = []
        typed: list[Decimal] = []
        for position, field in enumerate(shown.fields):
            cells = [row[position] for row in shown.rows]
            numbers = [value for cell in (*cells, shown.totals.get(field.name)) for value in _in_cell(cell)]
            if field.numeric and None in cells:  # the sum of no rows
                numbers.append(Decimal(0))
            good = self.derived(numbers, field.literals, reads_data=not field.constant)
            sourced += good
            if not field.numeric:
                numbers = [value for cell in cells for value in _amounts(str(cell)[:MAX_CELL])]
            if not _is_numbering(field, cells):
                typed += [value for value in numbers if value not in good]
            typed += self._in_alias(field, shown.sql)
        return sourced, typed

    def derived(self, numbers: list[Decimal], literals: Sequence[Decimal], reads_data: bool) -> list[Decimal]:
        """Numbers computed from `literals` have a source only if the literals do."""
        unknown = {abs(literal) for literal in literals if not self._knows_operand(literal)}
        from_nothing = not reads_data and unknown == set(map(abs, literals))
        if from_nothing or unknown - CONSTANTS:
            return []
        return [value for value in numbers if abs(value) not in unknown - BY_CHANCE]

    def unsourced(self, text: str) -> list[tuple[int, int]]:
        """Figures with no source, and document numbers that only look like those that were seen."""
        spans = [figure.span for figure in figures(text, self._decimal_comma) if not self._sourced(figure)]
        return sorted(spans + [span for span, name in names(text) if self._invented(name)])

    def is_quoted_in(self, text: str) -> bool:
        """Return whether any figure in `text` has its source here."""
        return any(map(self._sourced, figures(text, self._decimal_comma)))

    def _invented(self, name: str) -> bool:
        return _series(name) in self._names and name not in self._names[_series(name)]

    def _in_alias(self, field: Field, sql: str) -> list[Decimal]:
        """A heading is the model's own words, unless the rest of the statement has the number too."""
        rest, aliased = re.subn(rf"""(?i:AS)\s+["'`\[]{re.escape(field.name)}""", "", sql)
        amounts = _amounts(field.name) if aliased else []
        return [value for value in amounts if value not in criteria_in(rest) and not self._knows_operand(value)]

    def _sourced(self, figure: Figure) -> bool:
        return any(self._has(figure, reading) or self._asked(figure, reading) for reading in figure.readings)

    def _has(self, figure: Figure, reading: Reading) -> bool:
        # "A loss of 500" may quote -500, but "a profit of 500" may not, and "-500" may not quote 500.
        signs = (-1,) if figure.negative else (1,) if figure.gain else (1, -1)
        margins = {unit: margin(unit, figure, reading) for unit in self._known}
        return any(
            self._near(unit, sign * reading.value, within)
            for unit, within in margins.items()
            if within is not None
            for sign in signs
        )

    def _asked(self, figure: Figure, reading: Reading) -> bool:
        offsets = (0, 1, -1) if figure.edge else (0,)  # "> 30" starts the range "31-60"
        return figure.term and any(reading.value + offset in self._criteria for offset in offsets)

    def _knows_operand(self, literal: Decimal) -> bool:
        """As it stands, rounded to cents or finer, or as a rate: 15% is 0.15, 1.15 or 0.85."""
        value = abs(literal)
        exponent = int(value.as_tuple().exponent)
        within = Decimal(5).scaleb(exponent - 1) if exponent <= -2 and value >= 2 else Decimal(0)
        rates = (value * 100, abs(value - 1) * 100) if 0 < value < 2 and value != 1 else ()
        forms = [*product(self._known, [value]), *product((ANY, PERCENT), rates)]
        return any(self._near(unit, sign * form, within) for unit, form in forms for sign in (1, -1))

    def _near(self, unit: str, value: Decimal, within: Decimal) -> bool:
        known = self._known[unit]
        position = bisect_left(known, value - within if within else value)
        return position < len(known) and known[position] - value <= within


def numbers_in(content: str) -> list[Decimal]:
    """In what a tool wrote, where a comma separates values and 2025 can be an amount."""
    content = content.replace(",", " , ")
    return _values(content, decimal_comma=False) + _years(content)


def criteria_in(text: str) -> set[Decimal]:
    return set(map(Decimal, re.findall(r"\d{1,20}(?:\.\d{1,20})?", _DATE.sub("", text))))


def _values(text: str, decimal_comma: bool) -> list[Decimal]:
    found = figures(text, decimal_comma)
    return [-each.value if figure.negative else each.value for figure in found for each in figure.readings]


def _years(text: str) -> list[Decimal]:
    return list(map(Decimal, _YEAR.findall(text)))


def _amounts(label: str) -> list[Decimal]:
    """Those that a label states. "Under 5,000" and "31-60" state none."""
    found = (each for each in figures(label, decimal_comma=False) if each.readings and not each.term)
    stated = (each for each in found if _AMOUNT.search(label, *each.span))
    return [-each.readings[0].value if each.negative else each.readings[0].value for each in stated]


def _in_cell(cell: Any) -> list[Decimal]:
    if (value := number(cell)) is not None:
        return [value]
    return _values(cell[:MAX_CELL], decimal_comma=False) if isinstance(cell, str) else []


def _is_numbering(field: Field, cells: list[Any]) -> bool:
    """Typed only to label the rows: 1, 2, 3, or their years."""
    if not cells or any(type(cell) is not int for cell in cells):
        return False
    if re.search("year|yr|fy|period", field.name, re.IGNORECASE) and all(cell in YEARS for cell in cells):
        return True
    return len(set(cells)) > 1 and min(cells) in (0, 1) and len(set(cells)) == max(cells) - min(cells) + 1


def _series(name: str) -> str:
    return re.sub(r"\d", "0", name)
