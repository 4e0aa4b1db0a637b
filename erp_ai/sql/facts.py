"""What is known about ERPNext's tables beyond their description, from `knowledge/erpnext/review.toml`."""

import re
from contextlib import suppress

from erp_ai.errors import Fixable
from erp_ai.knowledge.erpnext import read
from erp_ai.source import Source

_FACTS = read("review")

EXCHANGE_RATES = re.compile(_FACTS["exchange_rates"])
UNSUBMITTED = frozenset[str](_FACTS["unsubmitted"])
PARTY_CURRENCY = frozenset[str](_FACTS["party_currency"])
MONEY = frozenset[str](_FACTS["money"])
CURRENCY_BY: dict[str, str] = _FACTS["currency_by"]
OVERRIDING_STATUS: dict[str, list[str]] = _FACTS["overriding_status"]
PARTY_SIDE: dict[str, str] = _FACTS["party_side"]
SAME_COMPANY: dict[str, str] = _FACTS["same_company"]
POSTING_DATES = frozenset[str](_FACTS["posting_dates"])
TITLE_LINKS: dict[str, list[str]] = _FACTS["title_links"]
LEDGERS: dict[str, str] = _FACTS["ledgers"]


def get_moved_rows_advice(source: Source, table_name: str) -> str:
    """Return what to read instead of `table_name` if this version of ERPNext no longer fills it, or else ""."""
    doctype = table_name.lower().removeprefix("tab")
    for name, moved in _FACTS["moved_rows"].items():
        with suppress(Fixable):
            if name.lower() == doctype and source.describe(moved["parent"]).get(moved["column"]):
                return f"{name} is not used in this version of ERPNext. {moved['advice']}"
    return ""
