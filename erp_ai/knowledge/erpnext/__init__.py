"""What is known about ERPNext, as data. It serves a site, and any database with ERPNext's tables."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from string import Template
from typing import Any

import tomli

from erp_ai.errors import Fixable
from erp_ai.source import Company, Entry, FiscalYear, Source


def substitute_terms(fields: dict[str, Any], terms: dict[str, str]) -> dict[str, Any]:
    """Return `fields` with each `$name` replaced by `terms[name]`, recursively. Unknown names are kept."""
    text, escaped_terms = json.dumps(fields), {name: json.dumps(value)[1:-1] for name, value in terms.items()}
    for _ in terms:
        text = Template(text).safe_substitute(escaped_terms)
    return dict(json.loads(text))


def read(name: str) -> dict[str, Any]:
    """One of the TOML files beside this one."""
    return tomli.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def doctypes(source: Source) -> set[str]:
    """The tables that this user may read, by their doctype's name."""
    return {entry.name.removeprefix("tab") for entry in source.tables()}


@dataclass(frozen=True)
class Pack:
    gist: str  # of the rules, for a first request: the review of a query catches the other mistakes
    rules: str
    modules: Sequence[str]  # of Frappe and ERPNext, whose doctypes a model knows
    report_words: Sequence[str]
    synonyms: Mapping[str, Sequence[str]]  # the tables that a word points at
    key_fields: Mapping[str, Sequence[str]]  # by table, the columns that an analyst needs first

    def applies(self, source: Source) -> bool:
        return bool(source.profile().companies)

    def is_standard(self, entry: Entry) -> bool:
        """Only a site says which module a doctype is from."""
        return entry.name in self.key_fields or (entry.module in self.modules and not entry.custom)


PACK = Pack(**read("pack"))


def companies(source: Source) -> tuple[Company, ...]:
    """Read from the tables of a database; none unless they are ERPNext's. Does not ask for the source's profile."""
    tables = doctypes(source)
    if not {"Company", "Fiscal Year"} <= tables:
        return ()

    def rows(doctype: str, columns: str, rest: str = "") -> list[list[Any]]:
        quote = "`" if source.dialect == "mysql" else '"'
        return source.query(f"SELECT {columns} FROM {quote}tab{doctype}{quote} {rest}").rows

    try:
        found = rows("Company", "name, default_currency, default_finance_book", "ORDER BY name")
        dated = rows("Fiscal Year", "name, year_start_date, year_end_date", "WHERE disabled = 0 ORDER BY 2")
        kept_for = rows("Fiscal Year Company", "parent, company") if "Fiscal Year Company" in tables else []
    except Fixable:
        return ()  # tables of the same names, with other columns
    years = [FiscalYear(name, *(date.fromisoformat(str(day)[:10]) for day in days)) for name, *days in dated]
    limited = {year for year, _ in kept_for}

    def years_of(company: str) -> tuple[FiscalYear, ...]:
        return tuple(year for year in years if year.name not in limited or [year.name, company] in kept_for)

    return tuple(Company(name, currency, years_of(name), book or "") for name, currency, book in found)
