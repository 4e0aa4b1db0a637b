"""What a model sees of a result: its shape, its totals and its first rows."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from erp_ai.results import Field, Result, to_wire

MAX_CHARACTERS = 3_600
MAX_ROWS = 30
MAX_CELL = 200
MAX_SUMMARY = 8
SUMMARY = ("opening", "total", "closing")


def preview(name: str, result: Result) -> str:
    shown = visible(result)
    count = f"{len(result.rows)} row{'s' * (len(result.rows) != 1)}"
    if result.truncated:
        count = f"cut at {count}, so incomplete: aggregate or filter instead"
    lines = [f"{name}: {count}", *_head(result), *map(_line, shown.rows)]
    if len(shown.rows) < len(result.rows):
        lines.append(f"({len(shown.rows)} shown; a table block shows all, and query can read FROM {name})")
    return "\n".join(lines)


def visible(result: Result) -> Result:
    """The part of a result that its preview shows, which is all that an answer can quote."""
    # A report's own opening, total and closing rows matter most, and come last.
    summary = [at for at, row in enumerate(result.rows) if result.summary(row) in SUMMARY][-MAX_SUMMARY:]
    room = MAX_CHARACTERS - len("\n".join(_head(result)))
    chosen: list[int] = []
    for position in dict.fromkeys([*summary, *range(min(MAX_ROWS, len(result.rows)))]):
        room -= len(_line(result.rows[position])) + 1
        if room < 0 and chosen:
            break
        chosen.append(position)
    return replace(result, rows=[result.rows[position] for position in sorted(chosen)])


def _head(result: Result) -> list[str]:
    totals = ", ".join(f"{column}={to_wire(total)}" for column, total in result.totals.items())
    lines = [result.basis, *_get_cautions(result), totals and f"Totals: {totals}", _line(map(_title, result.fields))]
    return list(filter(None, lines))


def _get_cautions(result: Result) -> Iterator[str]:
    for field in result.fields:
        if field.annotation == "status":
            yield f"Rows with a {field.name} do not count in the books. Say so, or filter them out."
        if field.annotation == "period":
            yield f"Rows with a {field.name} cover only part of their period. Say so when quoting or comparing them."
    if names := [field.name for field in result.fields if _lacks_currency(result, field)]:
        yield (
            f"The currency of {', '.join(names)} is unknown or mixed on some rows: name none for those."
            " Select and group by the currency, or use one company's base_ amounts."
        )


def _lacks_currency(result: Result, field: Field) -> bool:
    if field.kind != "money" or field.currency:
        return False
    index = result.columns.index(field.name)
    code_index = result.columns.index(field.currency_by) if field.currency_by in result.columns else None
    rows = (row for row in result.rows if row[index] and not result.summary(row))
    return any(code_index is None or not row[code_index] for row in rows)


def _title(field: Field) -> str:
    # A report's "range3" means nothing without its label.
    label = field.label if any(map(str.isdigit, field.label)) and field.label != field.name else ""
    currency = field.currency or (field.currency_by and f"in {field.currency_by}")
    notes = " ".join(filter(None, (label, currency)))
    return f"{field.name} ({notes})" if notes else field.name


def _line(values: Iterable[Any]) -> str:
    cells = ("" if value is None else " ".join(str(to_wire(value)).split()) for value in values)
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(
        cell if len(cell) <= MAX_CELL else f"{cell[:MAX_CELL]}…" for cell in cells
    )
    return text.getvalue()
