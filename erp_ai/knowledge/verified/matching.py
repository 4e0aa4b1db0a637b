"""Whether a question is a phrasing with its parameters filled in. Only case, spacing and the final stop may differ."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import islice, product

from erp_ai.errors import Fixable
from erp_ai.knowledge import periods, records
from erp_ai.knowledge.notes import VerifiedQuestion
from erp_ai.knowledge.verified.filling import PLACEHOLDER, Value
from erp_ai.knowledge.words import fold
from erp_ai.source import Source

MAX_QUESTION = 300
MAX_READINGS = 20
MAX_CHOICES = 10
_APOSTROPHES = str.maketrans("’‘`´", "''''")


def readings(phrasing: str, question: str) -> list[dict[str, str]]:
    """Every way to cut the question into the phrasing's words and parameters."""
    if len(question) > MAX_QUESTION:
        return []
    pieces = PLACEHOLDER.split(_tidy(phrasing))
    found = list(islice(_cut(_tidy(question), pieces[::3], pieces[1::3]), MAX_READINGS + 1))
    return found if len(found) <= MAX_READINGS else []


def values(texts: Mapping[str, str], verified: VerifiedQuestion, source: Source) -> dict[str, Value] | None:
    """None unless each text is, exactly, a value of its parameter's kind."""
    kinds = verified.parameters
    if texts.keys() != kinds.keys():
        return None
    try:
        # Records last: each costs a query.
        in_order = sorted(texts, key=lambda name: kinds[name] not in ("number", "period"))
        return {name: read_value(texts[name], kinds[name], source) for name in in_order}
    except Fixable:
        return None


def suggest_questions(phrasing: str, question: str, verified: VerifiedQuestion, source: Source) -> dict[str, str]:
    """Return `phrasing` filled in with each record that a name in `question` can mean, and those records' labels."""
    suggestions = {}
    for texts in readings(phrasing, question):
        try:
            candidates = [_find_candidates(text, verified.parameters[name], source) for name, text in texts.items()]
        except (Fixable, KeyError):
            continue
        for combination in islice(product(*candidates), MAX_CHOICES + 1):
            selectors = {name: selector for name, (selector, _) in zip(texts, combination, strict=True)}
            suggestions[_fill_phrasing(phrasing, selectors)] = ", ".join(label for _, label in combination if label)
    return suggestions


def _fill_phrasing(phrasing: str, texts: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: texts[match[1]], phrasing)


def _find_candidates(text: str, kind: str, source: Source) -> list[tuple[str, str]]:
    """Return the selector and label of each record that `text` can mean. If `text` has one value, return it alone."""
    try:
        read_value(text, kind, source)
    except Fixable:
        if kind in ("number", "period"):
            raise
    else:
        return [(text, "")]
    found = records.search(source, kind, text, limit=MAX_CHOICES + 1)
    partial_matches = [match for match in found if all(word in fold(match.label) for word in fold(text).split())]
    return [(match.selector, match.label) for match in records.filter_exact(found, text) or partial_matches]


def get_phrasing_key(phrasing: str, parameters: Mapping[str, str]) -> str:
    """Return a text that is equal for two phrasings which match the same questions."""
    return PLACEHOLDER.sub(lambda match: f"{{{parameters.get(match[1])}}}", _tidy(phrasing)).casefold()


def read_value(text: str, kind: str, source: Source) -> Value:
    if kind == "period":
        return periods.resolve(text, source.profile())
    if kind == "number":
        # 1,000 and 1.000 each mean a thousand to some people and one to others.
        if not re.fullmatch(r"[1-9][0-9]{0,14}|[0-9]{1,15}\.[0-9]{1,2}|0", text):
            raise Fixable(f"{text} is not a plain number.")
        return Decimal(text)
    found = records.search(source, kind, text)
    same = [
        match
        for match in found
        if text.casefold()
        in (_tidy(name).casefold() for name in (match.name, match.title, records.ID_PREFIX + match.name))
    ]
    if len(same) != 1:
        raise Fixable(f"{text} is not the name of one {kind}.")
    return same[0]


def _cut(text: str, words: list[str], names: list[str]) -> Iterator[dict[str, str]]:
    """`words` are the texts around the parameters, so there is one more of them."""
    if text[: len(words[0])].lower() != words[0].lower() or not text.lower().endswith(words[-1].lower()):
        return
    text = text[len(words[0]) :]
    if not names:
        yield from [{}] * (not text)
        return
    for end in range(1, len(text) + 1):
        for rest in _cut(text[end:], words[1:], names[1:]):
            yield {names[0]: text[:end], **rest}


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_APOSTROPHES).split()).rstrip("?!. ")
