"""Whether a column of numbers refers to a key that counts 1, 2, 3, or merely falls inside it.

A reference picks among the keys, so it ends where they end, and some keys are far more popular than their neighbours.
A quantity ends at a limit of its own, often a round one, and neighbouring quantities are about equally common.
"""

import math
from functools import lru_cache

from erp_ai.knowledge.describer.columns import Column

MIN_VALUES = 13  # months, ratings and statuses have fewer, and match small tables by accident
USUAL_LIMITS = (20, 24, 25, 30, 31, 40, 50, 52, 60, 90, 99, 100, 120, 180, 200, 250, 255, 360, 365, 500, 999, 1000)
USUAL_LIMIT = 0.02  # the chance that a quantity has one particular limit of those
SHAPE_BITS = 4
YEARS = range(1900, 2100)


def fit(column: Column, key: Column) -> float:
    """In bits: how much likelier the column's range and shape are for a reference than for a quantity."""
    if not (column.numbers and key.numbers):
        return 0
    _, _, first, last = key.extent
    if not (isinstance(first, int) and isinstance(last, int)) or (len(column.values) < MIN_VALUES and first <= 100):
        return 0
    length = last - first + 1
    if not (span := column.span(first - length // 5, last + length // 5)):
        return 0
    low, high = span
    if low in YEARS and high in YEARS and first not in YEARS:
        return 0
    used = min(0.85, column.extent.distinct / length)
    dense = min(0.85, column.extent.distinct / (high - low + 1))

    # Few tables have exactly a round number of rows, so a column that ends at the very same one is no coincidence.
    limits = (limit for limit in USUAL_LIMITS if limit >= high and limit != last)
    top = _anywhere(high) + sum(USUAL_LIMIT * _short_by(limit - high, dense) for limit in limits)
    bottom = _anywhere(low) + 0.7 * _short_by(max(0, low - 1), dense)
    odds = _end(last - high, used, length) / top * _end(low - first, used, length) / bottom

    if odds < 2**-SHAPE_BITS:
        return math.log2(odds)  # no shape would make up for it

    favourites = has_favourites(column)
    counts_from_zero = 0 < column.seen[0] <= 5 * column.rows / len(column.values) and not favourites
    fades = _thins_out(column, low, high) and not favourites
    return math.log2(odds) + SHAPE_BITS * (favourites - counts_from_zero - fades + bool(column.width))


@lru_cache(maxsize=1)  # one column is fitted to many keys in a row
def has_favourites(column: Column) -> bool:
    """Whether a value's frequency departs from its neighbours' by more than chance. Round values do so anyway."""
    middles = sorted(map(int, column.values))[1:-1]
    groups = {number - number % 5 + offset for number in middles for offset in (2, 3)}
    runs = ([column.seen[at + step] for step in (-1, 0, 1)] for at in groups if middles[0] <= at <= middles[-1])
    terms = [(a - 2 * b + c) ** 2 / (2 * (a + b + c)) for a, b, c in runs if a + b + c > 1]
    return len(terms) > 2 and sum(terms) > len(terms) + 6 * math.sqrt(2 * len(terms))  # chi-squared, six deviations


def _thins_out(column: Column, low: int, high: int) -> bool:
    """Whether the upper third of the sample's range is far less used than the lower."""
    numbers = [number for number in map(int, column.values) if low <= number <= high]
    start, end = min(numbers, default=0), max(numbers, default=0)
    third = (end - start) / 3
    upper = sum(column.seen[number] for number in numbers if number >= end - third)
    return 4 * upper < sum(column.seen[number] for number in numbers if number <= start + third)


def _end(missed: int, used: float, length: int) -> float:
    """The chance that a reference stops this far from its key's end: by luck, for unused new rows, or otherwise."""
    if missed < 0:
        return 0.002 / length
    return 0.9 * _short_by(missed, used) + (0.08 / (0.1 * length) if missed < 0.1 * length else 0) + 0.02 / length


def _short_by(missed: int, used: float) -> float:
    return used * (1 - used) ** missed


def _anywhere(number: int) -> float:
    """The chance that a quantity ends at this very number, all orders of magnitude being equally likely."""
    return 0.05 / max(1, abs(number))
