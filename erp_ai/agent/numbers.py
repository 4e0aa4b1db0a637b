"""The figures in a text, in any of the ways people write them. Dates, list numbers and identifiers are not figures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from erp_ai.agent import vocabulary
from erp_ai.agent.vocabulary import ALSO_UNITS, CODES, CURRENCIES, SCALES, SPELT

MAX_UNCHECKED = 12  # in words, as in "one of the two"
NEARBY = 120  # characters, either side of a figure

# One character for one, so that places in the text stay as they are.
_PLAIN = str.maketrans("\u00a0\u2009\u202f\u2010\u2011\u2212％٪", "   ---%%")

_MONTH = rf"(?:{'|'.join(vocabulary.MONTHS.split())})\b\.?"
_LETTER = r"(?:(?!\d)[\w\u0900-\u0e7f])"  # the vowel signs of Indic scripts and Thai are not \w
_END = r"(?![.,]?\d| ?%)"
_DAY = rf"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|er|º)?{_END}"
_YEAR = rf"(?:19[89]|20[0-4])\d{_END}"
_CURRENCY = rf"(?:[$€£¥₹]|(?<![a-z])(?-i:{'|'.join(sorted(CODES))}|Rs\.?)(?![a-z]))"
_TO = r" ?(?:[-–]|to|and|bis|al?|au) ?"

_NOT_FIGURES = (
    r"\]\([^)\s]*\)|https?://\S+",
    rf"\d{{4}}(?P<ymd>[-/.])\d\d?(?P=ymd)\d\d?(?:T[\d:.]+)?{_END}",
    rf"\d\d?(?P<dmy>[-/.])\d\d?(?P=dmy)(?:\d{{4}}|\d\d){_END}",
    r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?|\d{1,4} ?[年月日]",
    # The number after these is no part of the date: "in March 25 invoices", "last week 14 orders".
    rf"\b(?:in {_MONTH}|(?:last|this) (?:week|quarter))(?= \d\d? [a-z])",
    rf"(?:{_DAY}\.?{_TO})?{_DAY}\.?[ -](?:of |de )?{_MONTH}(?:-\d\d\b|,? {_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:[-–]{_DAY})?(?:,? {_YEAR})?",
    rf"{_DAY}\.? (?!for|during|since|from|until|[a-z]+s,){_LETTER}{{3,12}}\.?,? {_YEAR}",
    # On its own, 1999 or 2000 is more often an amount than a year.
    rf"\b(?:in|since|from|until|before|after|year|FY|{_MONTH}) {_YEAR}(?![-–/]\d| ?{_CURRENCY})",
    rf"(?:\d\d?/{_YEAR}|{_YEAR}[-–/](?:{_YEAR}|\d\d{_END})|20[1-4]\d{_END})(?! ?{_CURRENCY})",
    rf"\b(?:top|bottom|first|last|past|next|week|quarter|row|step)[ -]\d\d?{_END}|#\d+{_END}|\d+(?:st|nd|rd|th)\b",
    # An identifier, such as Q1 or ACC-SINV-2026-00012, but not an amount that touches its currency.
    rf"(?<![a-z0-9])(?!{_CURRENCY}[ *-]{{0,3}}\d)[a-z]{{1,40}}(?:[-_/]?[a-z]|[-_/]?\d+(?![.,]?\d)){{0,60}}",
)
_NUMBER = r"\d{1,3}(?:[ '’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,٫٬]\d+)*|(?<![\w.])\.\d+"
_SCALE = "|".join(sorted(SCALES, key=len, reverse=True))
_SMALL, _LARGE = "|".join(SPELT), "hundred|thousand|lakh|million|crore|billion"
_SPELT = (
    rf"\b(?:{_SMALL}|(?:half )?a(?= (?:{_LARGE})\b))"
    rf"(?:[ -](?:{_SMALL}|hundred and(?= (?:{_SMALL}))|{_LARGE})\b){{0,12}}\b"
)
_PERCENT = r"\\?%|percent|per cent|prozent|por ciento|pp\b|points?\b"
_TOKEN = re.compile(
    rf"(?P<spelt>{_SPELT})(?P<spelt_percent> per ?cent\b)?"
    rf"|{'|'.join(_NOT_FIGURES)}"
    rf"|(?P<sign>(?<![\w%)])[-+])?(?:(?P<currency>{_CURRENCY})[ *]{{0,3}}(?P<inner_minus>-)?)?(?P<number>{_NUMBER})"
    rf"(?:(?P<gap>\*{{0,2}} ?)(?:(?P<scale>{_SCALE})(?![a-zа-я])|(?P<percent>{_PERCENT})))?",
    re.IGNORECASE,
)
_CURRENCY_AFTER = re.compile(rf"\** ?({_CURRENCY}|(?:dollar|euro|rupee)s?\b)(?! ?\d)", re.IGNORECASE)
_LIMIT = re.compile(rf"(?:\b(?:{vocabulary.LIMITS}|between \S+ and)|[<>=≤≥])[ *]*$", re.IGNORECASE)
_DURATION = re.compile(rf"(?:{_TO}\d+)?\+?\**[ -]?(?:{vocabulary.PERIODS})\b| or (?:more|less)", re.IGNORECASE)
_RANGE_STARTS, _RANGE_ENDS = re.compile(r"\+|(?:[-–]| to )\d"), re.compile(r"\d(?:[-–]| to )$")
_GAIN = re.compile(rf"\b(?:{vocabulary.GAINS})\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[\d(,;]+")
_LOSS = re.compile(rf"\b(?:{vocabulary.LOSSES})\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?] |\n")
_RANK = re.compile(r"[ \t]*\|[ *]*(\d{1,3})[ *.]*\|")
_ITEM = re.compile(r"^[ \t>#*]*(\d{1,3})[.)](?=[\s*])", re.MULTILINE)
_NAME = re.compile(r"(?<![\w-])[a-z][a-z\d]{0,20}(?:[-/][a-z\d]{1,20}){0,6}[-/](?!20[0-4]\d\b)\d{3,}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    value: Decimal
    step: Decimal  # the figure is any number that rounds to `value` in steps of this
    fraction: bool = False  # 12.5% as 0.125


@dataclass(frozen=True)
class Figure:
    span: tuple[int, int]
    readings: tuple[Reading, ...]  # none when it is malformed
    negative: bool = False
    gain: bool = False  # its words rule out a negative value
    percent: bool = False
    currencies: frozenset[str] = frozenset()  # those that its sign or code can stand for
    term: bool = False  # may say what was asked for, as in "over 5,000" or "90 days"
    edge: bool = False  # of a range, as in "31-60" or "91+"


def figures(text: str, decimal_comma: bool) -> Iterator[Figure]:
    """`decimal_comma` says whether 1.234 may be a thousand and 1,234 may be one, as well as the other way round."""
    text = text.translate(_PLAIN)
    numbering = _ranks(text) | _items(text)
    for match in _TOKEN.finditer(text):
        if match["spelt"]:
            value = _spelt(match["spelt"])
            if value > MAX_UNCHECKED or match["spelt_percent"]:
                yield _figure(match, match.span(), [_reading(value, 0)])
        elif match["number"] and match.start("number") not in numbering:
            scales = [SCALES.get(match["scale"].casefold(), 0) if match["scale"] else 0]
            if match["scale"] in ALSO_UNITS and (not match["currency"] or match["scale"].lower() == "cr"):
                scales.append(0)
            values = _values(match["number"], decimal_comma)
            span = (match.start("number"), match.end("number") if "*" in (match["gap"] or "") else match.end())
            yield _figure(match, span, [_reading(value, scale) for scale in scales for value in values])


def names(text: str) -> Iterator[tuple[tuple[int, int], str]]:
    """Document numbers, such as ACC-SINV-2026-00012, and where they are."""
    return ((match.span(), match[0].upper()) for match in _NAME.finditer(text.translate(_PLAIN)))


def _figure(match: re.Match[str], span: tuple[int, int], readings: list[Reading]) -> Figure:
    before = _SENTENCE_END.split(match.string[max(match.start() - NEARBY, 0) : match.start()])[-1]
    after = _SENTENCE_END.split(match.string[match.end() : match.end() + NEARBY])[0]
    clause = _CLAUSE_END.split(before)[-1]
    percent = bool(match["percent"] or match["spelt_percent"])
    if percent:
        readings += [replace(each, value=each.value / 100, step=each.step / 100, fraction=True) for each in readings]
    currency = match["currency"] or (found[1] if (found := _CURRENCY_AFTER.match(after)) else "")
    edge = not percent and bool(_RANGE_STARTS.match(after) or _RANGE_ENDS.search(before[-5:]))
    return Figure(
        span,
        tuple(readings),
        negative=match["sign"] == "-" or bool(match["inner_minus"]),
        gain=match["sign"] == "+" or bool(_GAIN.search(clause) and not _LOSS.search(f"{before} {after}")),
        percent=percent,
        currencies=CURRENCIES.get(currency.lower().rstrip("."), frozenset()),
        term=edge or bool(_LIMIT.search(before[-30:]) or _DURATION.match(match.string, span[1])),
        edge=edge,
    )


def _spelt(words: str) -> Decimal:
    total, part = Decimal(0), Decimal(0)
    for word in re.split("[ -]", words.casefold()):
        if word in SCALES:
            total, part = total + part * 10 ** SCALES[word], Decimal(0)
        elif word == "hundred":
            part *= 100
        elif word in ("half", "a"):
            part = part or Decimal("0.5" if word == "half" else 1)
        else:
            part += SPELT.get(word, 0)
    return Decimal(int(total + part))


def _items(text: str) -> set[int]:
    """Where a list is numbered. "42. That is all" is no list."""
    items = {match.start(1): int(match[1]) for match in _ITEM.finditer(text)}
    used = set(items.values())
    return {start for start, item in items.items() if item == 1 or used & {item - 1, item + 1}}


def _ranks(text: str) -> set[int]:
    """Where the rows of a Markdown table are numbered 1, 2, 3 in their first cell."""
    found, start, expected = set(), 0, 1
    for line in text.splitlines(keepends=True):
        match = _RANK.match(line)
        if match and int(match[1]) == expected:
            found.add(start + match.start(1))
            expected += 1
        else:
            expected = -1 if match else 1
        start += len(line)
    return found


def _values(number: str, decimal_comma: bool) -> list[Decimal]:
    number = re.sub(r"[\s'’]", "", number).replace("٫", ".").replace("٬", ",")
    values = []
    for point, group in (".,", ",."):
        whole, _, fraction = number.partition(point)
        grouped = re.fullmatch(rf"\d*|(?!0)\d{{1,3}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}", whole)
        if grouped and (not fraction or fraction.isdigit()) and len(number) < 400:
            values.append(Decimal(whole.replace(group, "") + (f".{fraction}" if fraction else "")))
    return values if decimal_comma else values[:1]


def _reading(value: Decimal, scale: int) -> Reading:
    step = int(value.as_tuple().exponent)
    if scale or (step == 0 and value >= 1000):
        # 120,000 may be a rounded 118,432. Never fewer than two digits count, so 100,000 is not.
        zeros = int(value.normalize().as_tuple().exponent) if step == 0 else step
        step = min(zeros, value.adjusted() - 1)
    return Reading(value.scaleb(scale), Decimal(1).scaleb(step + scale))
