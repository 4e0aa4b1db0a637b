"""Text as lower-case, accent-free, singular words, so that a question and a schema can be compared."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_COMMON = """
    a about after all also an and any are as at average be been before best between biggest both but by can chart
    compare could current day did do doe each find first for from get give graph had has have her highest his how i if
    in is it its know largest last latest least less like list lowest many me month more most much my need new next no
    not now number of on only or our out over per please quarter see should show since so some than that the their
    them then there these they thi those to today top total under up us want was we week were what when where which
    who whose why will with would year yesterday you your
"""
COMMON = frozenset(_COMMON.split())


def fold(text: str) -> str:
    letters = (each for each in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(each))
    return " ".join(_WORD.findall("".join(letters)))


def words(text: str) -> list[str]:
    """`salesOrders of Müller` gives `sale`, `order`, `muller`."""
    found = map(_singular, fold(_CAMEL.sub(" ", text)).split())
    return [word for word in found if word not in COMMON]


def holds(text: str, phrase: str) -> bool:
    """Whether the words of `phrase` stand together in `text`."""
    wanted = " ".join(words(phrase))
    return bool(wanted) and f" {wanted} " in _run(text)


@lru_cache(maxsize=4)
def _run(text: str) -> str:
    return f" {' '.join(words(text))} "


def _singular(word: str) -> str:
    if len(word) <= 3 or word.endswith("ss"):
        return word
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word[:-2] if word.endswith(("ches", "shes", "sses", "xes")) else word.removesuffix("s")
