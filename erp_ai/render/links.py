"""Addresses in the desk. Each live link is built here from its parts; none is passed on as it was written."""

import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from erp_ai.results import Record
from erp_ai.source import Profile

MAX_NAME = 140  # Frappe's own limit
# On any path, Frappe takes `cmd` as a method to call and `sid` as a session to enter.
RESERVED = ("cmd", "sid")
UNITS = ("Currency", "UOM")  # records, but in a sentence nobody means them as documents

_DESK = re.compile(r"/(?:app|desk)/([^?#]+)(?:\?([^#]*))?(?:#.*)?")
_LETTER = r"[^\W\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af]"  # of the scripts that put spaces between words
# SINV-7 is not named by SINV-70, nor by its amendment SINV-7-1.
_STARTS = re.compile(rf"(?<!{_LETTER})(?<!{_LETTER}[-/.@])(?=\S)")
_ENDS = re.compile(rf"(?<=\S)(?![-/.@]?{_LETTER})")


def document_url(profile: Profile, record: Record) -> str:
    """Empty where there is no desk."""
    return _url(profile, [_slug(record.table), record.name])


def report_url(profile: Profile, name: str, filters: Mapping[str, Any]) -> str:
    query = [(key, _filter(value)) for key, value in filters.items() if value not in (None, "", [])]
    return _url(profile, ["query-report", name], query)


def _filter(value: Any) -> str:
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str)
    return str(int(value) if isinstance(value, bool) else value)


def _slug(table: str) -> str:
    return table.lower().replace(" ", "-")


def _url(profile: Profile, path: list[str], query: Collection[tuple[str, str]] = ()) -> str:
    if not profile.desk or {".", ".."} & set(path):
        return ""
    address = "/".join([profile.desk, *(quote(part, safe="", errors="replace") for part in path)])
    allowed = [(key, value) for key, value in query if key not in RESERVED]
    return f"{address}?{urlencode(allowed, quote_via=quote)}" if allowed else address


class Links:
    """What one answer may link to: the records that its tools came across, and the desk's own pages."""

    def __init__(self, profile: Profile, records: Collection[Record]) -> None:
        self._profile = profile
        self._records = records
        self.unknown: list[str] = []  # the documents that were linked to, and that no tool came across

    @cached_property
    def _tables(self) -> dict[str, list[str]]:
        tables: dict[str, list[str]] = {}
        for table, name in self._records:
            if table not in (known := tables.setdefault(name, [])):
                known.append(table)
        return tables

    def written(self, href: str) -> str | None:
        """Where a link that the model wrote may lead: empty if it must not be live, None if it is to `unknown`."""
        if not (match := _DESK.fullmatch(href)):
            return ""
        first, *rest = (unquote(part) for part in match[1].rstrip("/").split("/"))
        slug, name = _slug(first), "/".join(rest)
        if not re.fullmatch(r"\w[\w-]*", slug):
            return ""
        if table := next((table for table in self._tables.get(name, ()) if _slug(table) == slug), None):
            return document_url(self._profile, Record(table, name))
        query = parse_qsl(match[2] or "")
        if not rest or rest[0] == "view":
            return _url(self._profile, [slug, *rest], query)
        if slug == "query-report":
            return _url(self._profile, [slug, name], query)
        if name == "new" or name.startswith(f"new-{slug}"):
            return _url(self._profile, [slug, "new"], query)
        self.unknown.append(name)
        return None

    def named(self, name: str) -> str:
        """The address of the one record that these words can mean, if there is one."""
        tables = self._tables.get(name, ())
        if len(tables) != 1 or tables[0] in UNITS or len(name) < 3 or not any(map(str.isalpha, name)):
            return ""
        return document_url(self._profile, Record(tables[0], name))

    def split(self, text: str) -> Iterator[tuple[str, str]]:
        """The text in pieces, each with the address of the record that it names, or none. The longest name wins."""
        done = 0
        if self._profile.desk and self._tables:
            ends = [match.start() for match in _ENDS.finditer(text)]
            for start in (match.start() for match in _STARTS.finditer(text)):
                if start < done:
                    continue
                near = ends[bisect_right(ends, start) : bisect_right(ends, start + MAX_NAME)]
                if name := next((text[start:end] for end in reversed(near) if text[start:end] in self._tables), None):
                    yield text[done:start], ""
                    yield name, self.named(name)
                    done = start + len(name)
        yield text[done:], ""
