"""The introduction, the concepts and the tables' summaries."""

import textwrap
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from erp_ai.agent.prompts import prompt
from erp_ai.knowledge import samples, schema_text, written
from erp_ai.knowledge.written import Part, Relationship
from erp_ai.llm.models import Models
from erp_ai.source import Documents, Source, Table

MAX_SUMMARY = 700
MAX_CONCEPTS = 12


class Overview(BaseModel):
    """What a database is about, and its business terms with their meanings."""

    introduction: str
    concepts: dict[str, str] = {}


def by_model(
    source: Source,
    models: Models,
    tables: Sequence[Table],
    joins: Sequence[Relationship],
    existing: str,
    progress: Callable[[str], None],
) -> list[Part]:
    model = models["describer"]
    budget = min(model.endpoint.context_tokens, 12_000)  # in characters, so well under half of the context

    def ask(task: str, material: str) -> str:
        return model.ask([{"role": "system", "content": prompt(task)}, {"role": "user", "content": material}]).text

    parts = []
    for table in tables:
        progress(f"Describing {table.name}")
        # A site's notes reach every user, so they must not be written from rows that only some may read.
        if isinstance(source, Documents):
            layer = schema_text.describe(table, budget=budget)
        else:
            layer = samples.generated(source, table, budget=budget)
        text = ask("describer_table", f"{layer}\n{_links(table, joins)}")
        parts.append(written.summary(table.name, _short(text, MAX_SUMMARY)))
    if not parts:
        return []

    progress("Writing the introduction")
    known = written.parse(existing)
    share = max(40, budget // len(parts))
    lines = [f"{name}: {_short(text, share)}" for name, text in written.Written(parts).summaries.items()]
    terms = [str(part.subject) for part in known.parts if part.section == written.CONCEPTS and part.subject]
    if overview := models.read(Overview, ask("describer_overview", "\n".join(lines)[: 2 * budget])):
        parts.append(written.introduction(_short(overview.introduction, MAX_SUMMARY)))
        concepts = list(overview.concepts.items())[: max(0, MAX_CONCEPTS - len(terms))]
        parts += [written.concept(_short(term, 60), _short(meaning, 300)) for term, meaning in concepts if term.strip()]
    return parts


def from_keys(tables: Sequence[Table], joins: Sequence[Relationship]) -> list[Part]:
    """Starting points for a person to write on."""
    parts = [written.introduction("Names, keys and relationships below were read from the database.")]
    for table in tables:
        key = f"One row for each {' and '.join(table.primary_key)}." if table.primary_key else "No key is declared."
        parts.append(written.summary(table.name, _short(f"{table.description} {key} {_links(table, joins)}", 400)))
    return parts


def _links(table: Table, joins: Sequence[Relationship]) -> str:
    outward = [f"{field.link} ({field.name})" for field in table.fields if field.link and field.link != "User"]
    outward += [f"{join.target} ({join.column})" for join in joins if join.table == table.name]
    inward = dict.fromkeys(join.table for join in joins if join.target == table.name)
    facts = {"Refers to": outward, "Referred to by": inward}
    return " ".join(f"{verb} {', '.join(names)}." for verb, names in facts.items() if names)


def _short(text: str, length: int) -> str:
    return textwrap.shorten(text[: 4 * length], length, placeholder="…")
