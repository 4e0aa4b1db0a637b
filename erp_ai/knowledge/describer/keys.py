"""The keys that are worth comparing with a column, found without going through all of them.

This only saves time: it leaves out no key that `relationships` would accept.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from erp_ai.errors import Fixable
from erp_ai.knowledge.describer import names
from erp_ai.knowledge.describer.columns import Column, Value
from erp_ai.knowledge.describer.overlap import FIRST_TRIED, MIN_NUMBERS, MIN_REACH, MIN_SHARE, is_counter, spread, tried

Span = tuple[int, int, Column]  # a key's last number, its first, and the key


class Keys:
    def __init__(self, keys: Sequence[Column]) -> None:
        self._order = {key: position for position, key in enumerate(keys)}
        self._by_name: dict[str, list[Column]] = defaultdict(list)
        self._by_value: dict[Value, list[Column]] = defaultdict(list)
        self._by_format: dict[str, list[Column]] = defaultdict(list)
        self._gapless: list[Span] = []
        self._counters: list[Span] = []
        self._sparse: list[Span] = []
        for key in keys:
            self._add(key)
        for spans in (self._gapless, self._counters):
            spans.sort(key=_last)

    def by_name(self, column: Column) -> list[Column]:
        clues = names.column_clues(column.field.name)
        return self._in_order({key for clue in clues for key in self._by_name.get(clue, ())} - {column})

    def by_name_or_values(self, column: Column) -> list[Column]:
        found = set(self.by_name(column))
        found.update(key for value in spread(tried(column), FIRST_TRIED) for key in self._by_value.get(value, ()))
        if self._by_format:
            found.update(key for format in column.formats for key in self._by_format.get(format, ()))
        if column.numbers and len(column.values) >= MIN_NUMBERS:
            found.update(self._in_range(column))
        return self._in_order(found - {column})

    def _in_order(self, keys: set[Column]) -> list[Column]:
        return sorted(keys, key=self._order.__getitem__)

    def _add(self, key: Column) -> None:
        for clue in names.key_clues(key.table.name, key.field.name):
            self._by_name[clue].append(key)
        _, count, first, last = key.extent
        # The database orders digits that are stored as text by their characters, so its range says nothing of them.
        if isinstance(first, int) and isinstance(last, int) and (key.whole or key.field.kind != "text"):
            counters = self._gapless if count == last - first + 1 else self._counters
            (counters if is_counter(count, first, last) else self._sparse).append((last, first, key))
        elif key.whole:
            for value in key.seen:
                self._by_value[value].append(key)
        else:
            for format in key.formats:
                self._by_format[format].append(key)

    def _in_range(self, column: Column) -> Iterator[Column]:
        """A key that holds most of a column's numbers reaches at least from `low` to `high`."""
        numbers = sorted(map(int, tried(column)))
        strays = math.ceil((1 - MIN_SHARE) * len(numbers))
        low, high = numbers[strays], numbers[-1 - strays]
        yield from (key for last, first, key in self._sparse if first <= low and high <= last)
        # Hitting a key without gaps is no surprise, which leaves only the fit of its range.
        fitting = column.repeats and not names.is_measure(column.field.name)
        with suppress(Fixable):
            furthest = int(column.extent.high or 0) / MIN_REACH + 1
            for spans in (self._counters, self._gapless) if fitting else (self._counters,):
                within = spans[bisect_left(spans, high, key=_last) : bisect_right(spans, furthest, key=_last)]
                yield from (key for _, _, key in within)


def _last(span: Span) -> int:
    return span[0]
