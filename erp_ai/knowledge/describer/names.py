"""What a column's name says about the table that it refers to.

sales.car_id -> cars.id      sbTxCustId -> sbCustomer.sbCustId      VBAK.KUNNR -> KNA1.KUNNR
"""

import re
from functools import lru_cache

from erp_ai.knowledge.words import words

_words = lru_cache(maxsize=20_000)(words)  # a name is compared with many others
_IDENTIFIER = re.compile(r"[\W_]*(id|no|nr|nbr|num|number|code|cod|cd|key|ref|fk|pk)$", re.IGNORECASE)
_MEASURE = re.compile(
    r"(^|[\W_])(qty|quantity|count|cnt|amount|amt|price|cost|total|age|days?|weeks?|months?|years?|hours?|hrs|minutes?"
    r"|score|rating|pct|percent|rate|weight|size|level|limit|seq|line|position)($|[\W_])"
)


def affinity(column: str, table: str, key: str) -> int:
    """From 0, when the names have nothing in common, to 4, when the column spells out the table."""
    stem, target = _stem(column), _words(table.rpartition(".")[2])
    if not stem or not target:
        return 0
    if stem[-len(target) :] == target or "".join(stem) == "".join(target):
        return 4
    if is_identifier(column) and len(stem[-1]) >= 3:
        if stem[-1] == target[-1]:
            return 3
        if target[-1].startswith(stem[-1]):
            return 2
    own = _telling(key)
    return int(bool(own and "".join(_words(column)).endswith(own) and not is_measure(column)))


def column_clues(column: str) -> set[str]:
    """A column has affinity with a key only if one of these is among the key's clues."""
    stem, whole = _stem(column), "".join(_words(column))
    return {*stem[-1:], "".join(stem), *(f".{whole[start:]}" for start in range(len(whole)))}


def key_clues(table: str, key: str) -> set[str]:
    target = _words(table.rpartition(".")[2])
    beginnings = (word[:end] for word in target[-1:] for end in range(3, len(word)))
    return {*target[-1:], "".join(target), *beginnings, *([f".{_telling(key)}"] if _telling(key) else [])} - {""}


def is_identifier(column: str) -> bool:
    return bool(_IDENTIFIER.search(column))


def is_measure(column: str) -> bool:
    return bool(_MEASURE.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column).lower()))


def _telling(key: str) -> str:
    """A key's name, if it says something: F001 in one table has nothing to do with F001 in the next."""
    own = "".join(_words(key))
    return own if _stem(key) and len(own) >= 4 and not re.search(r"\d", key) else ""


def _stem(column: str) -> list[str]:
    return _words(_IDENTIFIER.sub("", column))
