"""Drafts the written layer of the schema from the schema and the data."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from erp_ai.errors import Fixable
from erp_ai.knowledge import written
from erp_ai.knowledge.describer import prose
from erp_ai.knowledge.describer.columns import Column, read_columns
from erp_ai.knowledge.describer.relationships import find
from erp_ai.knowledge.erpnext import PACK
from erp_ai.llm.models import Models
from erp_ai.source import Documents, Source, Table

MAX_TABLES = 1_000


def describe(
    source: Source,
    models: Models | None,
    existing: str = "",
    progress: Callable[[str], None] = lambda _: None,
    tables: Sequence[str] = (),
) -> str:
    """`existing`, brought up to date. Without a model, the summaries only say what the keys show."""
    own, others = _scope(source, tables)
    columns: list[Column] = []
    for table in own:
        progress(f"Reading {table.name}")
        with suppress(Fixable):  # a view that is too slow to sample still gets its summary
            columns += read_columns(source, table)
    targets: list[Column] = []
    for table in others:
        with suppress(Fixable):
            targets += read_columns(source, table, only_key=True)

    found = find(columns, targets, progress)
    drafts = [written.relationship(each.join, each.note) for each in found]
    joins = [each.join for each in found]
    if models:
        drafts += prose.by_model(source, models, own, joins, existing, progress)
    present = {part.id for part in (*written.parse(existing).parts, *drafts)}
    drafts += [part for part in prose.from_keys(own, joins) if part.id not in present]

    examined = {column.table.name for column in columns}
    keys = {(column.table.name, column.field.name) for column in targets}

    def disproved(part: written.Part) -> bool:
        join = part.subject
        if not isinstance(join, written.Relationship):
            return False
        return join.table in examined and (join.target in examined or (join.target, join.key) in keys)

    return written.merge(existing, drafts, outdated=disproved)


def _scope(source: Source, names: Sequence[str]) -> tuple[list[Table], list[Table]]:
    """The tables to describe, and others that they may refer to. Frappe's own doctypes already describe themselves."""
    frappe = isinstance(source, Documents) or PACK.applies(source)
    entries = [entry for entry in source.tables() if entry.kind in ("table", "child")]
    wanted = names or [entry.name for entry in entries if entry.custom or not frappe]
    if len(wanted) > MAX_TABLES:
        raise Fixable(f"That is {len(wanted):,} tables. Describe at most {MAX_TABLES:,} at a time, by naming them.")
    own = {table.name: table for table in map(source.describe, wanted) if table.sql_name}
    rest = [entry.name for entry in entries if entry.name not in own and (not frappe or entry.name in PACK.key_fields)]
    return list(own.values()), [source.describe(name) for name in rest[:MAX_TABLES]]
