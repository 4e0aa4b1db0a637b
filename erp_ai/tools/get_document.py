import json
from typing import Any, Literal

from erp_ai.language import _
from erp_ai.results import to_wire
from erp_ai.source import Documents
from erp_ai.tools.base import Arguments, Context, Output, Tool


class GetDocument(Arguments):
    """Open one document with its child rows. Empty, zero and minor fields are left out unless include has "all".
    "links" adds related documents (is it delivered, paid?); "history" adds who changed what."""

    doctype: str
    name: str = ""
    include: list[Literal["all", "links", "history"]] = []  # noqa: RUF012 - pydantic copies it


def run(context: Context, arguments: GetDocument) -> Output:
    assert isinstance(context.source, Documents)
    document = context.source.document(arguments.doctype, arguments.name, arguments.include)
    lines = [document.record.table, *(_entry(name, value) for name, value in document.values.items())]
    records = (document.record, *document.mentions)
    return Output("\n".join(lines), records=records, reads=document.reads, searched_tables=document.searched_tables)


def _entry(name: str, value: Any) -> str:
    if not isinstance(value, list):
        return f"{name}: {_cell(value)}"
    columns = list(dict.fromkeys(column for row in value for column in row if row[column] is not None))
    rows = ([_cell(row.get(column)) for column in columns] for row in value)
    return "\n  ".join([f"{name}:", *(" | ".join(cells) for cells in (columns, *rows))])


def _cell(value: Any) -> str:
    """Quoted wherever a record's own text could pass for another field or cell."""
    text = "" if value is None else str(to_wire(value))
    return json.dumps(text, ensure_ascii=False) if "|" in text or not text.isprintable() else text


TOOL = Tool(
    GetDocument,
    run,
    status=lambda arguments: _("Opening {0} {1}", _(arguments.doctype), arguments.name).strip(),
    offered=lambda context: isinstance(context.source, Documents),
)
