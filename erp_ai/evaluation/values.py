"""Gold values: reading the ones that people type, and saying when two values are the same."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from dateutil import parser

from erp_ai.agent.numbers import figures
from erp_ai.errors import Fixable
from erp_ai.render.formats import number
from erp_ai.results import to_wire

Value = Decimal | str | None

_CURRENCY = r"(?:[$€£¥₹]|USD|EUR|GBP|INR|CHF|CAD|AUD|AED|JPY|CNY)"
_AMOUNT = re.compile(
    rf"(?P<before>[-−+(]?\s?{_CURRENCY}?\s?[-−(]?)(?P<digits>[\d.,'’ ]*\d)\s?(?:%|{_CURRENCY})?(?P<after>[-)]?)"
)
_SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d+)?[eE][-+]\d\d")
_BROKEN_CELL = re.compile(r"#(?:[A-Z/0]+[!?]|N/A|NV|#+)|Err:\d+|NaN")
_DAY = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{2,4}|(?:\d\d?[ -])?[A-Za-z]{3,9}\.?[ -](?:\d\d?,? \d{4}|\d{4})|\d\d?-[A-Za-z]{3}-\d\d"
)
_MONTH = re.compile(r"(\d{4}-(?:0[1-9]|1[0-2]))(?: \((?:from|to) .+\))?")  # a metric labels a partial month
_FIRST = datetime(2000, 1, 1)


def typed(text: str, decimal_point: bool) -> Value:
    """Raises `Fixable` where the text can be read in two ways, or a spreadsheet has spoilt it."""
    text = unicodedata.normalize("NFKC", text).strip()
    if _BROKEN_CELL.fullmatch(text):
        raise Fixable(f"{text} is a spreadsheet's error, not a value. Mend the cell.")
    if _SCIENTIFIC.fullmatch(text):
        amount = Decimal(text.replace(",", "."))
        if amount.adjusted() >= len(amount.as_tuple().digits):
            raise Fixable(f"{text} may have lost its last digits. Write the number in full.")
        return amount
    if _DAY.fullmatch(text):
        with suppress(ValueError, OverflowError):
            # Nobody puts the day before the month after a year, or the month first between dots.
            orders = [False] if text[:4].isdigit() else [True] if "." in text else [False, True]
            days = {parser.parse(text, default=_FIRST, dayfirst=first) for first in orders}
            if len(days) > 1:
                raise Fixable(f"{text} can be two dates. Write it as year-month-day.")
            return comparable(days.pop())
    if match := _AMOUNT.fullmatch(text):
        found = list(figures(f"${match['digits']}", decimal_comma=True))
        readings = list(dict.fromkeys(each.value for each in found[0].readings)) if len(found) == 1 else []
        if len(readings) > 1 and not decimal_point:
            raise Fixable(f"{text} can be two numbers. Write it without grouping, or with one more decimal.")
        if readings:
            return -readings[0] if re.search("[-−(]", match["before"] + match["after"]) else readings[0]
    return comparable(text)


def comparable(value: Any) -> Value:
    """One form for what is written in several: 5 and "5", a day and its midnight, a month and its 1st."""
    if (amount := number(value)) is not None:
        return amount
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if value is None:
        return None
    text = folded(str(to_wire(value)))
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return Decimal(text)
    if month := _MONTH.fullmatch(text):
        return f"{month[1]}-01"
    if re.fullmatch(r"[a-z]{3,9} \d{4}", text):
        with suppress(ValueError):
            return str(parser.parse(text, default=_FIRST).date())
    return text.removesuffix(" 00:00:00") or None


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def same(one: Value, other: Value, money: bool = False) -> bool:
    """One number may be the other rounded: to cents if it is money or whole, or else to its own last decimal."""
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    one, other = one or Decimal(0), other or Decimal(0)  # a sum over no rows is NULL
    places = min(len(str(to_wire(each)).partition(".")[2]) for each in (one, other))
    margin = Decimal(5).scaleb(-1 - (max(places, 2) if money or not places else places))
    return abs(one - other) <= margin + abs(one) * Decimal("1e-12")
