"""A result as a table: the first rows for an answer, or any page of it in any order."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal, localcontext
from html import escape
from typing import Any

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.render.formats import Column, format_number, label, number
from erp_ai.render.links import document_url
from erp_ai.render.markup import Heading, Markup, clean, figure, grid, link, note, strong, words
from erp_ai.render.units import find_uom_indexes
from erp_ai.results import ROW_TYPE, Result
from erp_ai.source import Profile

PAGE = 25
MARKDOWN_ROWS = 200  # Markdown cannot be paged, so it carries more
LIMITED = "This table has {0} of {1} rows."
ROUNDING_ERROR = Decimal("0.005")  # of one cell: a total can be the sum of unrounded values


def column_named(result: Result, name: str) -> str:
    """Models mix up letter case, and a column's name with its label."""
    if name in result.columns:
        return name
    for column in result.fields:
        if name.casefold() in (column.name.casefold(), column.label.casefold()):
            return column.name
    raise Fixable(f"There is no column {name!r}. The columns are: {', '.join(result.columns)}.")


def page(
    result: Result,
    id: str,
    profile: Profile,
    start: int = 0,
    sort: str | None = None,
    descending: bool = False,
    columns: Sequence[str] | None = None,
    limit: int | None = None,
) -> str:
    names = [column_named(result, name) for name in columns or ()]
    row_count = len(get_first_rows(result, limit))
    start = max(start, 0) if start < row_count else max(row_count - 1, 0) // PAGE * PAGE
    sort = column_named(result, sort) if sort else ""
    return Table(result, id, profile, names, sort=sort, descending=descending, limit=limit).rows(start, PAGE).html


def get_first_rows(result: Result, limit: int | None) -> list[list[Any]]:
    """Return the first `limit` rows of `result`, or all of them if `limit` is None."""
    if limit is not None and limit < 1:
        raise Fixable(f"limit is {limit}; expected at least 1.")
    return result.rows[:limit]


@dataclass
class Table:
    result: Result
    id: str
    profile: Profile
    columns: list[str] = field(default_factory=list)  # all of them, if empty
    title: str = ""
    sort: str = ""
    descending: bool = False
    basis: bool = True
    limit: int | None = None  # the table has only the first rows of the result, in whatever order it shows them

    def first(self) -> Markup:
        markdown, html = (self.rows(0, most) for most in (MARKDOWN_ROWS, PAGE))
        return Markup(markdown.markdown, html.html)

    def rows(self, start: int, count: int) -> Markup:
        result = self.result
        rows = self._ordered()[start : start + count]
        names = self._get_column_names()
        columns = [Column(result, name, self.profile, rows) for name in names]
        cells = [self._cells(columns, row) for row in rows]
        body = [grid([self._heading(column) for column in columns], cells, self._get_footer(columns, len(rows)))]
        if extent := self._extent(start, len(rows)):
            body.append(note(extent))
        if self.basis and result.basis:
            body.append(note(clean(result.basis), "basis"))
        data = {"result": self.id, "rows": len(result.rows), "start": start, "size": PAGE, "columns": json.dumps(names)}
        if self.limit:
            data["limit"] = self.limit
        if self.sort:
            data |= {"sort": self.sort, "descending": json.dumps(self.descending)}
        return figure("table", data, self.title, body if columns else body[1:])

    def _get_column_names(self) -> list[str]:
        """Each amount shows its own currency, so added codes are left out. Other added columns are kept."""
        fields = self.result.fields
        default = [column.name for column in fields if column.name != ROW_TYPE and column.annotation != "currency"]
        selected = [column for column in fields if column.name in self.columns]
        uom_indexes = [index for column in selected for index in find_uom_indexes(self.result, column)]
        units = [fields[index].name for index in uom_indexes if fields[index].annotation]
        statuses = [column.name for column in fields if column.annotation in ("status", "period")]
        return list(dict.fromkeys([*(self.columns or default), *units, *statuses]))

    def _ordered(self) -> list[list[Any]]:
        """Numbers by value, text without regard to case, and empty cells and summary rows last either way."""
        rows = get_first_rows(self.result, self.limit)
        if not self.sort:
            return rows
        position = self.result.columns.index(self.sort)

        def key(row: list[Any]) -> tuple[bool, Any]:
            amount = number(row[position])
            return (True, str(row[position]).casefold()) if amount is None else (False, amount)

        filled: list[list[Any]] = []
        last: list[list[Any]] = []
        for row in rows:
            (last if row[position] in (None, "") or self.result.summary(row) else filled).append(row)
        return sorted(filled, key=key, reverse=self.descending) + last

    def _heading(self, column: Column) -> Heading:
        attributes = f' data-column="{escape(column.field.name)}"'
        if column.field.name == self.sort:
            attributes += f' aria-sort="{"descending" if self.descending else "ascending"}"'
        # A blank column has no amount whose currency could be missing.
        is_blank = all(row[column.position] is None for row in self.result.rows)
        heading = label(replace(column.field, kind="number") if is_blank else column.field)
        return Heading(words(heading), column.quantity, attributes)

    def _cells(self, columns: list[Column], row: list[Any]) -> list[Markup]:
        cells = [self._cell(column, row) for column in columns]
        return list(map(strong, cells)) if self.result.summary(row) else cells

    def _cell(self, column: Column, row: list[Any]) -> Markup:
        record = self.result.record(row, column.position)
        return link(words(column.cell(row)), document_url(self.profile, record) if record else "")

    def _get_footer(self, columns: list[Column], shown: int) -> list[list[Markup]]:
        """Return the total rows: that of the table's own rows if `limit` leaves some out, and that of the result."""
        result, own_rows = self.result, get_first_rows(self.result, self.limit)
        if len(result.rows) < 2:
            return []
        is_whole = shown == len(result.rows) and not result.truncated
        totals = {_("Total") if is_whole else _("Total of all rows"): (result.rows, result.totals)}
        if 1 < len(own_rows) < len(result.rows):
            caption = _("Total of these {0} rows", self._format_count(len(own_rows)))
            totals = {caption: (own_rows, _get_subtotals(result, own_rows)), **totals}
        footer = []
        for caption, (rows, amounts) in totals.items():
            cells = [_format_total(column, rows, amounts.get(column.field.name)) for column in columns]
            if any(cells):
                footer.append([words(f"{caption}: {cells[0]}" if cells[0] else caption), *map(words, cells[1:])])
        return footer

    def _extent(self, start: int, shown: int) -> str:
        total, own_count = len(self.result.rows), len(get_first_rows(self.result, self.limit))
        if shown == total and not self.result.truncated:
            return "" if total else _("No rows.")
        first, last, own, of = map(self._format_count, (start + 1, start + shown, own_count, total))
        if own_count < total:
            source = _("more than {0}", of) if self.result.truncated else of
            page_extent = "" if shown == own_count else _("Rows {0}–{1} of {2}.", first, last, own)
            return f"{page_extent} {_(LIMITED, own, source)}"
        if self.result.truncated:
            return _("Rows {0}–{1} of the first {2}. There are more, which were left out.", first, last, of)
        return _("Rows {0}–{1} of {2}.", first, last, of)

    def _format_count(self, count: int) -> str:
        return format_number(count, self.profile.number_format)


def _format_total(column: Column, rows: list[list[Any]], total: Decimal | None) -> str:
    """Return "" unless every amount in `rows` is in the same currency."""
    if total is None or not column.quantity:
        return ""
    if column.field.has_unknown_currency or any(map(column.lacks_currency, rows)):
        return ""
    currencies = {column.currency(row) for row in rows if number(row[column.position])} - {""}
    currencies = currencies or set(map(column.currency, rows)) - {""}
    return column.text(total, *currencies) if len(currencies) < 2 else ""


def _get_subtotals(result: Result, rows: list[list[Any]]) -> dict[str, Decimal]:
    """Sum `rows` in each column whose total is the sum of its cells, and not a ratio or a report's own figure."""
    if ROW_TYPE in result.columns:
        return {}

    def sum_column(rows: list[list[Any]], index: int) -> Decimal:
        with localcontext(Context(prec=100)):
            return sum((number(row[index]) or Decimal(0) for row in rows), Decimal(0))

    tolerance = ROUNDING_ERROR * len(result.rows)
    return {
        column.name: sum_column(rows, index)
        for index, column in enumerate(result.fields)
        if column.kind != "percent"
        and column.name in result.totals
        and abs(sum_column(result.rows, index) - result.totals[column.name]) <= tolerance
    }
