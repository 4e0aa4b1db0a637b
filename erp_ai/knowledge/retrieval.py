"""The few tables that a question points at, found by its words."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from rapidfuzz import fuzz, process

from erp_ai.errors import Fixable
from erp_ai.knowledge.erpnext import PACK
from erp_ai.knowledge.notes import Notes
from erp_ai.knowledge.words import holds, words
from erp_ai.source import Entry, Source, Table

SMALL_SCHEMA = 40  # tables; up to here, reading every table's columns is cheap
TYPO = 85  # of 100


def relevant_tables(question: str, source: Source, notes: Notes, limit: int) -> list[Table]:
    entries = source.tables()
    if PACK.applies(source):
        meant = [name for term, names in PACK.synonyms.items() if holds(question, term) for name in names]
        # An ERP has hundreds of doctypes, so only one that is named in full counts; the longest name says the most.
        named = [entry for entry, share in ranked(question, entries) if share == 1]
        specific = [entry.name for entry in named if entry.custom or len(words(entry.name)) > 1]
        known = {entry.name for entry in entries}
        names = [name for name in (*specific, *meant, *(entry.name for entry in named)) if name in known]
        return _first(_described(source, names), limit)

    by_name = [entry.name for entry, _ in ranked(question, entries)]
    candidates = [entry.name for entry in entries] if len(entries) <= SMALL_SCHEMA else by_name[:SMALL_SCHEMA]
    wanted = set(words(question))
    written = [line for line in notes.schema.splitlines() if wanted.intersection(words(line))]
    candidates += [entry.name for entry in entries if any(entry.name in line for line in written)][:SMALL_SCHEMA]
    tables = _first(_described(source, candidates), len(candidates))
    tables.sort(key=lambda table: -_score(table, wanted, written))
    best = tables[: max(1, limit // 2)]
    linked = _described(source, [field.link for table in best for field in table.fields if field.link])
    return _first((*best, *linked, *tables), limit)


def ranked(text: str, entries: Sequence[Entry]) -> list[tuple[Entry, float]]:
    """Entries whose name shares words with `text`, best first, each with the share of its name that was matched."""
    names = [set(words(entry.name)) for entry in entries]
    frequency = Counter(word for name in names for word in name)
    wanted = {_corrected(word, frequency) for word in set(words(text))}
    found = []
    for entry, name in zip(entries, names, strict=True):
        if shared := wanted & name:
            share = len(shared) / len(name)
            rarity = sum(math.log(1 + len(entries) / frequency[word]) for word in shared)
            found.append((rarity * (1 + share), entry, share))
    return [(entry, share) for _, entry, share in sorted(found, key=lambda each: (-each[0], each[1].name))]


def _corrected(word: str, vocabulary: Counter[str]) -> str:
    if word in vocabulary or len(word) < 5:
        return word
    near = process.extractOne(word, list(vocabulary), scorer=fuzz.ratio, score_cutoff=TYPO)
    return near[0] if near else word


def _score(table: Table, wanted: set[str], written: Sequence[str]) -> int:
    columns = " ".join(f"{field.name} {field.label} {field.description}" for field in table.fields)
    notes = " ".join(line for line in written if table.name in line)
    in_name = sum(word in table.name.lower() for word in wanted if len(word) > 2)
    return 3 * in_name + len(wanted.intersection(words(f"{columns} {table.description} {notes}")))


def _described(source: Source, names: Iterable[str]) -> Iterator[Table]:
    for name in dict.fromkeys(names):
        with suppress(Fixable):
            yield source.describe(name)


def _first(tables: Iterable[Table], limit: int) -> list[Table]:
    found: dict[str, Table] = {}
    for table in tables:
        found.setdefault(table.name, table)
        if len(found) >= limit:
            break
    return list(found.values())
