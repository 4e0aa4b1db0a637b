"""Telling a report's own summary rows from its data."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import frappe

from erp_ai.results import exact
from erp_ai.site.documents.form import readable
from erp_ai.site.reports.currencies import Row

NUMBERS = (int, float, Decimal)
LINKS = ("Link", "Dynamic Link")

GRAND = ("Total", "Totals", "Grand Total")
SUMMARIES = {
    **dict.fromkeys(GRAND, "total"),
    **dict.fromkeys(("Opening", "Opening Balance"), "opening"),
    **dict.fromkeys(("Closing", "Closing Balance", "Closing (Opening + Total)"), "closing"),
    **dict.fromkeys(("Subtotal", "Sub Total", "Outstanding:"), "subtotal"),
}
SUMMING_UP = re.compile(r"\b(total|balance|outstanding)\b", re.IGNORECASE)


def column_sum(rows: Sequence[Row], name: str) -> Decimal:
    return sum((exact(row[name]) for row in rows if isinstance(row.get(name), NUMBERS)), Decimal(0))


class Summaries:
    def __init__(self, columns: Sequence[Any], is_record: Callable[[str, str], bool]) -> None:
        self._types, self._is_record = [(column.fieldname, column.fieldtype) for column in columns], is_record
        self._links = [column for column in columns if column.fieldtype in LINKS and column.options != "Currency"]
        self._kinds = SUMMARIES | {frappe._(label): kind for label, kind in SUMMARIES.items()}
        self._may_be_label = cache(self._looks_like_label)
        self._grand = {*GRAND, *map(frappe._, GRAND)}

    def label(self, row: Row) -> str:
        """What a summary row calls itself. Empty for a row of data."""
        for name, fieldtype in self._types:
            if not isinstance(value := row.get(name), str) or not self._may_be_label(value):
                continue
            text = readable(value).strip()
            label = text.strip("'")
            if fieldtype in LINKS and text == f"'{label}'":
                return label  # the quotes are how ERPNext keeps the desk from linking it
            if label in self._kinds and (row.get("bold") or not self._is_data(row, value)):
                return label
            if self._links and SUMMING_UP.search(label) and not any(self._records(row)):
                return label
        return "Subtotal" if row.get("bold") and "indent" not in row else ""

    def kind(self, label: str) -> str | None:
        return self._kinds.get(label, "total") if label else None

    def grand_total(self, labels: list[str]) -> int | None:
        """The position of the row that totals all others: the only total, or one that directly follows another."""
        totals = [position for position, label in enumerate(labels) if label in self._grand]
        return totals[-1] if totals and all(labels[totals[-2:][0] :]) else None

    def _looks_like_label(self, value: str) -> bool:
        text = readable(value).strip()
        return text.startswith("'") or text in self._kinds or bool(SUMMING_UP.search(text))

    def _is_data(self, row: Row, label: str) -> bool:
        """A customer can be called Total, and so can the remark on an ordinary row."""
        return any(name != label or self._is_record(doctype, name) for doctype, name in self._records(row))

    def _records(self, row: Row) -> Iterator[tuple[str, str]]:
        for column in self._links:
            doctype = column.options if column.fieldtype == "Link" else row.get(column.options)
            if doctype and (name := row.get(column.fieldname)) and not str(name).startswith("'"):
                yield doctype, name
