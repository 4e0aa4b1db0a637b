"""Values as the user reads them. Nothing is ever rounded: a format adds separators and zeros, and that is all."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from erp_ai.language import _
from erp_ai.render.currencies import get_currency_decimals
from erp_ai.render.markup import clean
from erp_ai.results import Field, Result, exact, to_wire
from erp_ai.source import Profile


class NumberFormat(NamedTuple):
    group: str = ","
    point: str = "."
    places: int = 2  # that money has at least
    lakhs: bool = False


NUMBER_FORMATS = {
    "#,###.##": NumberFormat(),
    "#.###,##": NumberFormat(".", ","),
    "# ###.##": NumberFormat(" ", "."),
    "# ###,##": NumberFormat(" ", ","),
    "#'###.##": NumberFormat("'", "."),
    "#, ###.##": NumberFormat(", ", "."),
    "#,##,###.##": NumberFormat(lakhs=True),
    "#,###.###": NumberFormat(places=3),
    "#.###": NumberFormat(".", ",", 0),
    "#,###": NumberFormat(places=0),
    "#.########": NumberFormat("", "."),
}
IDENTIFIERS = {"id", "idx", "no", "number", "code", "key", "zip", "pincode", "phone", "mobile", "barcode"}
UNKNOWN_CURRENCY = "currency not known"
YEARS = range(1900, 2200)


def number(value: Any) -> Decimal | None:
    """The number in a cell, if that is what it holds."""
    if isinstance(value, int | float | Decimal) and (found := exact(value)).is_finite():
        return found
    return None


def format_number(value: int | Decimal, number_format: str, places: int = 0) -> str:
    style = NUMBER_FORMATS.get(number_format, NumberFormat())
    whole, _, fraction = f"{Decimal(value).copy_abs():f}".partition(".")
    whole = re.sub(r"\B(?=(\d\d)*\d{3}$)" if style.lakhs else r"\B(?=(\d{3})+$)", style.group, whole)
    fraction = fraction.rstrip("0").ljust(places, "0")
    return ("-" if value < 0 else "") + whole + (style.point + fraction if fraction else "")


def format_date(value: date, date_format: str) -> str:
    day = date_format.replace("yyyy", f"{value.year:04}").replace("mm", f"{value.month:02}")
    day = day.replace("dd", f"{value.day:02}")
    return f"{day} {value.timetz().isoformat('seconds')}" if isinstance(value, datetime) else day


def label(column: Field) -> str:
    """The column's heading, with its currency if it has just one."""
    text = column.label or column.name
    if not column.label and re.fullmatch(r"[a-z][a-z0-9_]*", text):
        text = re.sub(r"\b[Ii]d\b", "ID", text.replace("_", " ").capitalize())
    return add_currency(text, column)


def add_currency(heading: str, column: Field) -> str:
    """Return `heading` with the currency that all of `column` is in, or with a mark if that is not known."""
    currency = _(UNKNOWN_CURRENCY) if column.has_unknown_currency else column.currency
    return clean(heading if currency in heading else f"{heading} ({currency})")


def split_identifier(name: str) -> list[str]:
    """Return the lowercase words of a `name` in snake case, in camel case or with spaces."""
    return [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def is_quantity(result: Result, position: int) -> bool:
    """Ids and years are written in digits, but nobody groups them, aligns them or plots them."""
    column = result.fields[position]
    if not column.numeric or column.link:
        return False
    if column.kind in ("money", "percent"):
        return True
    parts = split_identifier(column.name)
    if parts and parts[-1] in IDENTIFIERS:
        return False
    if column.name in result.totals and "year" not in parts:
        return True
    values = (number(row[position]) for row in result.rows)
    return any(value != int(value) or int(value) not in YEARS for value in values if value is not None)


class Column:
    """Writes the cells of one column. `rows` are those that will be seen together, whose decimal points line up."""

    def __init__(self, result: Result, name: str, profile: Profile, rows: Sequence[list[Any]]) -> None:
        self.position = result.columns.index(name)
        self.field = result.fields[self.position]
        self.quantity = is_quantity(result, self.position)
        self._profile = profile
        by = self.field.currency_by
        self._currency = result.columns.index(by) if by in result.columns and not self.field.currency else None
        if self.field.kind == "money":
            self._places = NUMBER_FORMATS.get(profile.number_format, NumberFormat()).places
        else:
            fractions = (str(to_wire(number(row[self.position]))).partition(".")[2] for row in rows)
            places = min(max(map(len, fractions), default=0), 2)
            # Outside a site nothing says which numbers are money, and 1,250.5 would read badly as an amount.
            self._places = 2 if places and self.field.kind != "percent" else places

    def currency(self, row: list[Any]) -> str:
        """Of this row, when the rows can differ."""
        return "" if self._currency is None else clean(str(row[self._currency] or ""))

    def cell(self, row: list[Any]) -> str:
        text = self.text(row[self.position], self.currency(row))
        return f"{text} ({_(UNKNOWN_CURRENCY)})" if self.lacks_currency(row) else text

    def lacks_currency(self, row: list[Any]) -> bool:
        """Whether `row` has a non-zero amount and an empty cell where its currency should be."""
        return self._currency is not None and not self.currency(row) and bool(number(row[self.position]))

    def text(self, value: Any, currency: str = "") -> str:
        if self.quantity and (amount := number(value)) is not None:
            digits = format_number(amount, self._profile.number_format, self._get_decimals(amount, currency))
            return f"{digits}%" if self.field.kind == "percent" else f"{currency} {digits}".lstrip()
        if isinstance(value, date):
            return format_date(value, self._profile.date_format)
        return "" if value is None else clean(str(to_wire(value)))

    def _get_decimals(self, amount: Decimal, currency: str) -> int:
        code = currency or self.field.currency
        return get_minimum_decimals(amount, code, self._places) if self.field.kind == "money" else self._places


def get_minimum_decimals(amount: Decimal, currency: str, default: int = 2) -> int:
    """Return the decimal places to pad `amount` to. `default` is that of the site's number format."""
    decimals = get_currency_decimals(currency)
    if decimals is None:
        decimals = min(default, 2) if currency else default
    return decimals if amount == amount.to_integral_value() else max(decimals, 2)
