"""What the model is told of one question, so that it seldom has to look anything up."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from erp_ai.agent import open_page
from erp_ai.agent.request import Request
from erp_ai.errors import Fixable
from erp_ai.knowledge import metrics, written
from erp_ai.knowledge.erpnext import PACK
from erp_ai.knowledge.mentions import mentioned
from erp_ai.knowledge.notes import Notes
from erp_ai.knowledge.retrieval import relevant_tables
from erp_ai.knowledge.samples import generated
from erp_ai.knowledge.schema_text import custom_fields, outline
from erp_ai.knowledge.words import fold, holds
from erp_ai.results import Record
from erp_ai.source import FiscalYear, Source, Table

ERP_TABLES = 2
OTHER_TABLES, OTHER_TABLE_SIZE = 8, 1_800  # characters
MAX_TABLE_NAMES = 60
MAX_COMPANIES = 10
MAX_TERMS = 12


@dataclass(frozen=True)
class Briefing:
    short: str  # what a model that knows ERPNext cannot know
    full: str  # for one that has gone wrong, or asked for more
    tools: list[str]  # that the question points at
    records: list[Record]
    reads: list[str]  # the tables whose values it quotes
    quotable: str  # the admin's definitions and the records' names, whose numbers have a source


def brief(request: Request, source: Source, notes: Notes) -> Briefing:
    question = request.message[:2000]
    terms = glossary_terms(question, notes)
    topic = " ".join((question, *terms))
    erpnext = PACK.applies(source)
    tables = relevant_tables(topic, source, notes, ERP_TABLES if erpnext or source.profile().desk else OTHER_TABLES)
    found = mentioned(question, source, tables)
    if opened := open_page.open_table(request.page, source):
        tables = [opened, *(table for table in tables if table.name != opened.name)]
    named = [f"{table} named: {'; '.join(map(str, matches))}" for table, matches in found.items()]
    facts = [
        *circumstances(source),
        open_page.described(request.page, source),
        *terms,
        *named,
        metrics.refusals(topic, source),
        schema_notes(source, notes, [table.name for table in tables], question),
    ]
    if erpnext:
        standard = {entry.name for entry in source.tables() if PACK.is_standard(entry)}
        short = [(custom_fields if table.name in standard else outline)(table, topic) for table in tables]
        full = [metrics.hints(topic, source), *(outline(table, topic) for table in tables)]
    else:
        short = full = _schema(source, tables, topic)
    records = [Record(table, match.name) for table, matches in found.items() for match in matches]
    sampled = [] if erpnext or source.profile().desk else [table.name for table in tables]
    reads = [*found, *sampled]
    tools = list(_pointed_at(request, source, tables, found))
    return Briefing(_lines(*facts, *short), _lines(*facts, *full), tools, records, reads, _lines(*terms, *named))


def circumstances(source: Source) -> Iterator[str]:
    profile = source.profile()
    years = profile.companies[0].fiscal_years if profile.companies else ()
    year = next((f"; fiscal year {_span(year)}" for year in years if year.start <= profile.today <= year.end), "")
    yield f"Today: {profile.today:%a %Y-%m-%d}{year}. SQL: {source.dialect}."
    if profile.language != "en":
        yield f"The user's desk is in the language {profile.language}."
    if names := [f"{company.name}, in {company.currency}" for company in profile.companies[:MAX_COMPANIES]]:
        yield f"Company: {names[0]}" + (f"; others: {'; '.join(names[1:])}" if names[1:] else "")


def schema_notes(source: Source, notes: Notes, tables: Iterable[str], question: str) -> str:
    """Those on these tables, without their joins to tables that the user may not read."""
    listed = {entry.name.lower() for entry in source.tables()} if notes.schema else set()

    def readable(table: str) -> bool:
        with suppress(Fixable):
            return table in listed or bool(source.describe(table))
        return False

    return written.narrow(notes.schema, tables, question, readable)


def glossary_terms(question: str, notes: Notes) -> list[str]:
    whole = f" {fold(question)} "
    used = [
        f'In this company, "{term}" means: {meaning}'
        for term, meaning in notes.glossary.items()
        if f" {fold(term)} " in whole or holds(question, term)
    ]
    return used[:MAX_TERMS]


def _span(year: FiscalYear) -> str:
    after = year.end + timedelta(days=1)
    regular = year.start.day == after.day == 1 and (after.year - 1, after.month) == (year.start.year, year.start.month)
    return f"from {year.start:%B}" if regular else f"{year.start} to {year.end}"


def _schema(source: Source, tables: Sequence[Table], topic: str) -> list[str]:
    if source.profile().desk:
        return [outline(table, topic) for table in tables]
    described = {table.name for table in tables}
    names = [entry.name for entry in source.tables() if entry.name not in described]
    others = f"Other tables: {', '.join(names)}" if names else ""
    if len(names) > MAX_TABLE_NAMES:
        others = f"There are {len(names)} other tables: use find."
    return [*(generated(source, table, topic, OTHER_TABLE_SIZE) for table in tables), others]


def _pointed_at(request: Request, source: Source, tables: Sequence[Table], named: Iterable[str]) -> Iterator[str]:
    kind = request.page.kind if request.page else ""
    if kind == "form" or any(source.describe(table).submittable for table in named):
        yield "get_document"
    if kind == "report" or any(holds(request.message[:2000], word) for word in PACK.report_words):
        yield "run_report"
    if not PACK.applies(source) and len(tables) < len(source.tables()):
        yield from ("describe_doctype", "find")


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
