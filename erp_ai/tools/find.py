from pydantic import Field

from erp_ai.knowledge import records
from erp_ai.knowledge.mentions import mentioned
from erp_ai.knowledge.retrieval import ranked, relevant_tables
from erp_ai.language import _
from erp_ai.results import Record
from erp_ai.source import Reports
from erp_ai.tools.base import Arguments, Context, Output, Tool

LIMIT = 10


class Find(Arguments):
    """Find doctypes, reports and records by name, even misspelt. With doctype: only its records."""

    text: str = Field(min_length=1, max_length=300)
    doctype: str = ""


def run(context: Context, arguments: Find) -> Output:
    source, text = context.source, arguments.text
    groups: dict[str, list[str]] = {}
    if arguments.doctype:
        table = source.describe(arguments.doctype).name
        found = {table: records.search(source, table, text, LIMIT)}
    else:
        tables = relevant_tables(text, source, context.notes, limit=3)
        found = mentioned(text, source, tables, thorough=True)
        names = [*(table.name for table in tables), *(entry.name for entry, _ in ranked(text, source.tables()))]
        groups["Doctypes"] = list(dict.fromkeys(names))[:LIMIT]
        if isinstance(source, Reports):
            groups["Reports"] = [entry.name for entry, _ in ranked(text, source.reports())[:LIMIT]]
    groups.update({f"{table} records": list(map(str, matches)) for table, matches in found.items()})
    lines = [f"{group}: {'; '.join(names)}" for group, names in groups.items() if names]
    return Output(
        "\n".join(lines) or "Nothing that this user can see has a name like that.",
        records=[Record(table, match.name) for table, matches in found.items() for match in matches],
        reads=tuple(table for table, matches in found.items() if matches),
    )


TOOL = Tool(Find, run, status=lambda arguments: _("Looking for {0}", arguments.text))
