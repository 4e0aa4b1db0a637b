"""The one definition of a column whose sum over rows is meaningful. Its data is `knowledge/erpnext/totals.toml`.

A column is additive by its name and kind, provided that the rows agree on each of its dimensions: `stock_qty` needs one
`stock_uom`, and a Payment Entry's `paid_amount` needs one `payment_type`. Currencies are the caller's concern.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from erp_ai.knowledge.erpnext import read
from erp_ai.results import Field
from erp_ai.source import Table

_DATA = read("totals")
_UNITS = _DATA["units"]
_NEVER = re.compile("|".join(_DATA["never"]))

RUNNING_BALANCES: dict[str, list[str]] = _DATA["running"]
UNIT = "unit"
ITEM = "item"  # stands in for the unit in a table that has no column for it


class Dimension(NamedTuple):
    """A column on which the summed rows must agree."""

    name: str  # dimensions of different tables are compared when they have the same name
    column: str
    implied_by: tuple[str, ...] = ()  # rows that agree on one of these columns agree on `column`
    by_presence: bool = False  # only whether `column` is filled is compared

    @property
    def is_unit(self) -> bool:
        return self.name in (UNIT, ITEM)

    def get_key(self, value: Any) -> Any:
        """Return what is compared for a `value` of the column."""
        return bool(value) if self.by_presence else value or ""


def is_additive(
    field: Field, rows: Sequence[Mapping[str, Any]], table: Table | None = None, declared: bool = False
) -> bool:
    """Return whether `field` has a meaningful sum over `rows`, which map column names to values.

    `table` is the table that the column is read from, or None for a report's computed column. A dimension that `rows`
    lack counts as differing. `declared` says that the report totals the column itself, so its name need not be known.
    """
    if declared and not table and _matches_pattern(_DATA["additive_in_reports"], field.name):
        return True
    if not (declared or has_additive_name(field)):
        return False
    columns = {column.name for column in table.fields} if table else {name for row in rows[:1] for name in row}
    dimensions = get_dimensions(field, table, columns)
    counted = [row for row in rows if row.get(field.name)]
    return dimensions is not None and all(_is_uniform(dimension, counted) for dimension in dimensions)


def has_additive_name(field: Field) -> bool:
    """Return whether `field` is named like an amount or a quantity. `get_dimensions` can still rule it out."""
    is_amount = field.kind == "money" and _matches_pattern(_DATA["additive_money"], field.name)
    return is_amount or (field.numeric and _matches_pattern(_DATA["additive"], field.name))


def is_flow(field: Field, doctype: str) -> bool:
    """Return False if `field` is known to be a link, a rate, a limit, a level or a running balance."""
    if field.link or field.kind == "percent" or field.type == "Check":
        return False
    return not _matches_pattern(_DATA["not_additive"], field.name) and f"{doctype}.{field.name}" not in RUNNING_BALANCES


def get_dimensions(field: Field, table: Table | None, columns: Collection[str]) -> list[Dimension] | None:
    """Return the dimensions of `field` given the readable `columns`, or None if its sum is never meaningful."""
    doctype = table.name if table else ""
    if not is_flow(field, doctype) or _NEVER.fullmatch(f"{doctype}.{field.name}"):
        return None
    dimensions = [Dimension(name, name) for name in _DATA["direction"].get(doctype, ())]
    dimensions += [Dimension(name, name, by_presence=True) for name in _DATA["direction_by_presence"].get(doctype, ())]
    if table and len(table.parents) > 1:
        dimensions.append(Dimension("parenttype", "parenttype", implied_by=("parent",)))
    if unit_column := _UNITS["weight"].get(field.name) if "weight_uom" in columns else None:
        dimensions.append(Dimension(UNIT, unit_column))
    elif field.kind != "money" and _matches_pattern(_UNITS["quantity"], field.name):
        if unit := _find_unit(field, columns):
            dimensions.append(unit)
        elif not table or table.sql_name.startswith("tab" + doctype):
            return None  # only a database that is not Frappe's can hold quantities without units
    return dimensions if all(dimension.column in columns for dimension in dimensions) else None


def _find_unit(field: Field, columns: Collection[str]) -> Dimension | None:
    item_columns = tuple(name for name in _UNITS["item_columns"] if name in columns)[:1]
    preferred = ["stock_uom"] if _matches_pattern(_UNITS["in_stock_unit"], field.name) else []
    column = next((name for name in (*preferred, *_UNITS["columns"]) if name in columns), None)
    if column:
        return Dimension(UNIT, column, implied_by=item_columns if column == "stock_uom" else ())
    return Dimension(ITEM, item_columns[0]) if item_columns else None


def _is_uniform(dimension: Dimension, rows: Sequence[Mapping[str, Any]]) -> bool:
    return any(
        all(name in row for row in rows) and len({dimension.get_key(row[name]) for row in rows}) <= 1
        for name in (dimension.column, *dimension.implied_by)
    )


def _matches_pattern(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, name, re.IGNORECASE))
