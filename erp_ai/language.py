"""The words that we add for a person, in that person's language. What a model reads never passes through here."""

import re
from collections.abc import Callable
from contextvars import ContextVar

translator: ContextVar[Callable[[str], str]] = ContextVar("translator", default=str)

_PLACE = re.compile(r"\{(\d)\}")


def _(english: str, *values: object) -> str:
    """`_("Rows {0}–{1}", 1, 25)`. The name is the one that Frappe's tools look for when they collect strings.

    A translation that loses or adds a place is passed over, as it would drop a figure from what the user reads.
    """
    text = translator.get()(english)
    if set(_PLACE.findall(text)) != set(_PLACE.findall(english)):
        text = english
    return _PLACE.sub(lambda place: str(values[int(place[1])]), text) if values else text
