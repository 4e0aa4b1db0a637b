"""Whether a column's values are among a key's by design or by accident.

Quantities from 1 to 20 are all found among the ids 1 to 500, and that shows nothing. Two things do: values that hit a
key where the numbers next to them miss, which is measured here, and a range that fits the key's (see `counters`).
"""

import math
from typing import NamedTuple

from erp_ai.knowledge.describer.columns import Column, Value

MIN_SHARE = 0.9  # of distinct values; old data has orphans
MIN_NUMBERS = 5
MIN_REACH = 0.7  # of a counter's last number, by a column that refers to it without naming it
FIRST_TRIED, TRIED = 10, 300  # distinct values of a column, for each key
BITS_PER_CHARACTER = 3
MAX_BITS_PER_VALUE = 12


class Overlap(NamedTuple):
    share: float  # of the column's distinct values that the key holds
    surprise: float  # in bits: how unlikely that is by chance


def overlap(column: Column, key: Column) -> Overlap:
    values = tried(column)
    if column.numbers != key.numbers and (key.numbers or not key.whole):
        return Overlap(0, 0)
    if (column.width and column.width != key.width) or (key.width and column.field.kind != "text"):
        return Overlap(0, 0)  # "007" is not 7 to a database
    if not key.whole and not _could_hold(key, column):
        return Overlap(0, 0)
    if not key.holding(spread(values, FIRST_TRIED)):
        return Overlap(0, 0)
    hits = key.holding(values)
    share = len(hits) / len(values)
    if not column.numbers:
        return Overlap(share, sum(min(len(str(hit)) * BITS_PER_CHARACTER, MAX_BITS_PER_VALUE) for hit in hits))
    if share < 0.5:
        return Overlap(share, 0)

    numbers = [int(value) for value in values]
    step = math.gcd(*(number - numbers[0] for number in numbers)) or 1  # line numbers go in tens, and so may ids
    neighbours = {number + offset for number in numbers for offset in (-step, step)}
    chance = (len(key.holding(neighbours)) + 1) / (len(neighbours) + 2)
    return Overlap(share, len(values) * _divergence(share, chance))


def could_show(column: Column, key: Column) -> bool:
    """Whether values alone could ever settle this pair. Ruling it out takes no query and no pass over the values."""
    if not (column.numbers and key.numbers):
        return True
    _, keys, first, last = key.extent
    if not (isinstance(first, int) and isinstance(last, int)):
        return False
    if len(column.values) < MIN_NUMBERS:
        return False
    return not is_counter(keys, first, last) or int(column.extent.high or 0) >= MIN_REACH * last


def is_counter(keys: int, first: int, last: int) -> bool:
    return keys > 0.9 * (last - first) and first <= 100


def tried(column: Column) -> list[Value]:
    return spread(column.values, TRIED)


def spread(values: list[Value], most: int) -> list[Value]:
    return values[:: math.ceil(len(values) / most)]


def _could_hold(key: Column, column: Column) -> bool:
    """Spares a query on a large table for values of another range or format."""
    low, high = key.extent.low, key.extent.high
    if column.numbers and isinstance(low, int) and isinstance(high, int) and key.field.kind != "text":
        return low <= int(column.median) <= high
    return bool(column.formats & key.formats)


def _divergence(share: float, chance: float) -> float:
    if share <= chance:
        return 0
    misses = (1 - share) * math.log2((1 - share) / (1 - chance)) if share < 1 else 0
    return share * math.log2(share / chance) + misses
