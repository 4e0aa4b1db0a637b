"""The words for periods in a question, a title or a column name."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from erp_ai.errors import Fixable
from erp_ai.knowledge.periods import EARLIEST, Period, resolve
from erp_ai.source import Profile

MAX_WORDS = 300  # of a text, read for periods
MAX_PHRASE_WORDS = 9

_WORD = re.compile(r"[^\W_]+")
_PREPOSITIONS = ("in", "for", "during", "on", "over", "the")


class Phrase(NamedTuple):
    period: Period
    span: tuple[int, int]


def read_period(phrase: str, profile: Profile) -> Period | None:
    with suppress(Fixable):
        return resolve(phrase, profile)
    return None


def find_phrases(text: str, profile: Profile, only: Sequence[Period] | None = None) -> Iterator[Phrase]:
    """Yield the longest runs of words in `text` that are periods, from left to right.

    With `only`, yield those with the dates of one of these, also from within a longer phrase ("since last month").
    """
    words, index = list(_WORD.finditer(text))[:MAX_WORDS], 0
    while index < len(words):
        first, word_count = words[index], 1
        candidates = [] if first[0].casefold() in _PREPOSITIONS else words[index : index + MAX_PHRASE_WORDS]
        for length, last in reversed(list(enumerate(candidates, 1))):
            span = first.start(), last.end()
            if not (period := read_period(text[slice(*span)].casefold().replace("_", " "), profile)):
                continue
            is_match = only is None or any(is_same_period(period, other, profile) for other in only)
            if is_match:
                yield Phrase(period, span)
            if is_match or length <= 2:  # "March 2025" is not a mention of "March"
                word_count = length
                break
        index += word_count


def is_same_period(mentioned: Period, period: Period, profile: Profile) -> bool:
    """Return whether the words `mentioned` can stand for `period`, as "this month" can for "this month to today"."""
    if "months ago" in period.label and re.fullmatch(r"\w+ \w+ months", mentioned.label):
        return abs((mentioned.start - period.start).days) <= 31
    if period.start == EARLIEST and mentioned.start == mentioned.end:  # "today" for "as of today"
        return mentioned.end == period.end
    return mentioned.start == period.start and min(mentioned.end, profile.today) == min(period.end, profile.today)
