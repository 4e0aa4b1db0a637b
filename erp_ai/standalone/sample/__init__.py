"""The sample company. `plan` lists its documents; `build` posts them to SQLite, and `erp_ai.site.sample` to a site."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from erp_ai.standalone.sample import tables
from erp_ai.standalone.sample.books import post
from erp_ai.standalone.sample.masters import Doc
from erp_ai.standalone.sample.plan import plan


def build(path: str | Path, today: date | None = None) -> Path:
    """Write the sample, up to `today`, as a SQLite file. An existing file is replaced once the new one is whole."""
    path, today = Path(path), today or date.today()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with closing(sqlite3.connect(draft)) as connection, connection:
            connection.execute("BEGIN")
            for statement in tables.statements():
                connection.execute(statement)
            for doc in post(plan(today), today):
                for doctype, row in _rows(doc):
                    _insert(connection, doctype, row)
        draft.replace(path)
    return path


def _rows(doc: Doc) -> Iterator[tuple[str, Doc]]:
    doctype = doc["doctype"]
    if doctype not in tables.TABLES:
        return
    yield doctype, doc
    for field, rows in doc.items():
        child = tables.CHILDREN.get((doctype, field), f"{doctype} Item" if field == "items" else None)
        for idx, row in enumerate(rows if child else [], 1):
            place = {"parent": doc["name"], "parenttype": doctype, "parentfield": field, "idx": idx}
            name = row.get("name") or f"{doc['name']}.{field}.{idx}"
            yield str(child), row | place | {"name": name, "docstatus": doc.get("docstatus")}


def _insert(connection: sqlite3.Connection, doctype: str, row: Doc) -> None:
    values = {column: row[column] for column in tables.columns(doctype) if row.get(column) is not None}
    names, marks = ", ".join(f'"{column}"' for column in values), ", ".join("?" * len(values))
    plain = [str(value) if isinstance(value, Decimal | date) else value for value in values.values()]
    connection.execute(f'INSERT INTO "tab{doctype}" ({names}) VALUES ({marks})', plain)
