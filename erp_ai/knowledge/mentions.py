"""The records that a sentence names, without being told their table."""

import re
from collections.abc import Sequence
from contextlib import suppress

from erp_ai.errors import Fixable
from erp_ai.knowledge.erpnext import PACK
from erp_ai.knowledge.records import MAX_WORDS, Finder, Match, search
from erp_ai.knowledge.words import words
from erp_ai.source import Source, Table

MASTERS = ("Customer", "Supplier", "Item")
DOCUMENTS = (
    *("Sales Invoice", "Sales Order", "Purchase Invoice", "Purchase Order", "Quotation", "Delivery Note"),
    *("Purchase Receipt", "Payment Entry", "Journal Entry", "Work Order", "Project", "Item"),
)
PER_TABLE = 4
_CODE = re.compile(r"\b[A-Za-z][\w./-]{0,100}\d{3,}[\w-]{0,20}")
_TERM = re.compile(r"[^\W\d_]{3,40}")


def mentioned(text: str, source: Source, tables: Sequence[Table], thorough: bool = False) -> dict[str, list[Match]]:
    """By table. `thorough` takes all of `text` as a name and allows for misspelling, which costs more queries."""
    readable = [entry.name for entry in source.tables() if entry.kind == "table"]
    likely = [table.name for table in tables]
    erp = PACK.applies(source)
    found: dict[str, list[Match]] = {}

    codes = list(dict.fromkeys(_CODE.findall(text)))[:MAX_WORDS]
    for table in _among(readable, [*likely, *DOCUMENTS]):
        if not codes:
            break
        finder = Finder(source, source.describe(table))
        if matches := finder.add_same_title(finder.named(codes)):
            found[table] = matches
            codes = [code for code in codes if code.casefold() not in {match.name.casefold() for match in matches}]

    companies = (company.name for company in source.profile().companies)
    known = {word for name in (*readable, *PACK.synonyms, *companies) for word in words(name)}
    terms = [term for term in dict.fromkeys(_TERM.findall(_CODE.sub(" ", text))) if set(words(term)) - known]
    for table in _among(readable, MASTERS if erp else likely if thorough else ()):
        with suppress(Fixable):
            if thorough:
                matches = search(source, table, text, PER_TABLE)
            else:
                matches = _sharing_words(source, table, terms[:MAX_WORDS], text)
            if matches:
                found.setdefault(table, matches)
    return found if thorough else _without_outdone(found, terms)


def _without_outdone(found: dict[str, list[Match]], terms: Sequence[str]) -> dict[str, list[Match]]:
    """In "a road bike", the item Road Bike accounts for the one word that the customer Fogline Bikes shares."""
    wanted = set(words(" ".join(terms)))
    shared = {match: wanted.intersection(words(match.label)) for matches in found.values() for match in matches}
    outdone = {match for match, own in shared.items() if own and any(own < other for other in shared.values())}
    kept = {table: [match for match in matches if match not in outdone] for table, matches in found.items()}
    return {table: matches for table, matches in kept.items() if matches}


def _among(readable: Sequence[str], names: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name in readable]


def _sharing_words(source: Source, table: str, terms: Sequence[str], text: str) -> list[Match]:
    if not terms:
        return []
    wanted = set(words(" ".join(terms)))
    matches = Finder(source, source.describe(table)).holding(terms, text, every=False)
    shared = {match: len(wanted.intersection(words(match.label))) for match in matches}
    most = max(shared.values(), default=0)
    return [match for match in matches if most and shared[match] == most][:PER_TABLE]
