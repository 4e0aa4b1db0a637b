"""The generated layer of the schema: a table's columns and keys, with values that this user may read."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.knowledge.schema_text import describe
from erp_ai.results import Field, to_wire
from erp_ai.secret_names import is_private_name
from erp_ai.source import Source, Table

ROWS = 100
EXAMPLES = 2
FEW = 8  # a column with no more values than this is a code, and all that were seen are shown
MAX_VALUE = 32

_BULKY = re.compile(r"blob|binary|bytea|image|json|xml|editor|code|html|geo|array|\[\]", re.IGNORECASE)


def generated(source: Source, table: Table, about: str = "", budget: int = 4800) -> str:
    """Markdown, within about `budget` characters."""
    columns = describe(table, about=about, budget=budget * 2 // 3)
    listed = {field: re.search(rf"(?<=[\n ]){re.escape(field.name)}\b", columns) for field in table.fields}
    places = {field: match.start() for field, match in listed.items() if match and is_plain(field)}
    fields = sorted((field for field in places if not field.options), key=places.__getitem__)
    examples = ""
    with suppress(Fixable):  # a view can be too slow to sample, and its columns are still worth showing
        for line in _examples(source, table, fields):
            if len(columns) + len(examples) + len(line) < budget:
                examples += f"; {line}" if examples else f"\nSample values: {line}"
    return f"### {table.name}\n{columns}{examples}"


def is_plain(field: Field) -> bool:
    """Whether a column's values are short, comparable and not credentials."""
    return not is_private_name(field.name) and not _BULKY.search(field.type)


def select(table: Table, *columns: exp.Expr) -> exp.Select:
    return exp.select(*columns).from_(exp.table_(table.sql_name, quoted=True))


def column(field: Field) -> exp.Column:
    return exp.column(field.name, quoted=True)


def _examples(source: Source, table: Table, fields: Sequence[Field]) -> list[str]:
    if not fields or not table.sql_name:
        return []
    rows = source.query(select(table, *map(column, fields)).limit(ROWS).sql(source.dialect)).rows
    lines = []
    for position, field in enumerate(fields):
        seen = Counter(_shown(row[position]) for row in rows if row[position] not in (None, ""))
        coded = len(seen) <= FEW and seen.total() >= 2 * len(seen) and field.kind in ("text", "integer")
        if seen:
            values = ", ".join(value for value, _ in seen.most_common(FEW if coded else EXAMPLES))
            lines.append((field.kind != "text", f"{field.name} {values}"))
    return [line for _, line in sorted(lines, key=lambda each: each[0])]  # a text's format is the hardest to guess


def _shown(value: Any) -> str:
    text = str(to_wire(value))
    text = text if len(text) <= MAX_VALUE else f"{text[:MAX_VALUE]}…"
    return repr(text) if isinstance(value, str) else text
