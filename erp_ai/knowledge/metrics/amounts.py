"""The precision of a metric's amounts."""

from decimal import ROUND_HALF_UP, Decimal

from erp_ai.render.currencies import get_currency_decimals
from erp_ai.source import Company

Amounts = dict[str, Decimal]
ZERO = Decimal(0)
# A sum from SQLite is a binary float, whose error is below this many decimal places.
SIGNIFICANT_PLACES = 6


def get_currency_precision(company: Company) -> int:
    """Return the decimal places of a computed amount of `company`: the site's, or the currency's if larger."""
    return max(company.currency_precision, get_currency_decimals(company.currency) or 2)


def get_significant_places(company: Company) -> int:
    """Return the decimal places that are kept of a sum of stored amounts, which can predate the site's precision."""
    return max(company.currency_precision, SIGNIFICANT_PLACES)


def get_half_unit(decimal_places: int) -> Decimal:
    """Return the smallest amount that does not round to zero at `decimal_places`."""
    return Decimal(5).scaleb(-decimal_places - 1)


def round_half_up(value: Decimal, decimal_places: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-decimal_places), ROUND_HALF_UP) + 0
