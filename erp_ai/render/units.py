"""The unit of each number in a result. Numbers can be compared or added only if their units are equal."""

import re
from typing import Any, Literal, NamedTuple

from erp_ai.render.formats import Column, split_identifier
from erp_ai.results import Field, Result

# "scaled" is multiplied or divided by 100: a percentage, or an amount that was stored in cents.
Dimension = Literal["money", "percent", "quantity", "count", "days", "hours", "scaled", "number"]

# SQL gives a computed column no kind beyond "number", so its name decides. The first match applies.
_WORDS: dict[Dimension, set[str]] = {
    "percent": {"percent", "percentage", "pct", "share"},
    "quantity": {"qty", "quantity"},
    "count": {"count"},
    "days": {"days"},
    "hours": {"hours"},
}
_CURRENCY_IN_NAME = re.compile(r"\(([A-Z]{3})\)|([$€£¥₹])")


class Unit(NamedTuple):
    dimension: Dimension
    code: str = ""  # the currency, or the unit of measure
    known: bool = True  # False if two numbers that have it can still differ in currency or unit of measure


class ColumnUnits:
    """Gives the unit of `column` row by row."""

    def __init__(self, result: Result, column: Column) -> None:
        self._column = column
        self._uom_indexes = find_uom_indexes(result, column.field)
        self.dimension: Dimension = "quantity" if self._uom_indexes else get_dimension(column.field)
        self._has_total = column.field.name in result.totals  # only a column in one unit has a total
        self._spans_items = any(
            field.link == "Item" and len({row[index] for row in result.rows}) > 1
            for index, field in enumerate(result.fields)
        )

    def get_unit(self, row: list[Any]) -> Unit:
        if self.dimension == "money":
            code = self._column.field.currency or self._column.currency(row)
            return Unit("money", code, bool(code))
        if self.dimension != "quantity":
            return Unit(self.dimension)
        if not self._uom_indexes:
            return Unit("quantity", known=self._has_total or not self._spans_items)
        uoms = [str(row[index] or "") for index in self._uom_indexes]
        return Unit("quantity", " / ".join(dict.fromkeys(uoms)), all(uoms))


def get_dimension(field: Field) -> Dimension:
    if field.kind in ("money", "percent"):
        return field.kind
    name = f"{field.name} {field.label}"
    if "%" in name:
        return "percent"
    words = set(split_identifier(name))
    default: Dimension = "scaled" if 100 in field.literals else "count" if field.kind == "integer" else "number"
    return next((dimension for dimension, known in _WORDS.items() if words & known), default)


def get_unit_from_name(name: str) -> Unit:
    """Return the unit of a series that a model wrote by hand, for which only its `name` is known."""
    if currency := _CURRENCY_IN_NAME.search(name):
        return Unit("money", currency[1] or currency[2])
    return Unit(get_dimension(Field(name, "number")))


def find_uom_indexes(result: Result, quantity: Field) -> list[int]:
    """Return the index of the column that gives the unit of measure of `quantity`, or of each column that may."""
    if quantity.kind not in ("integer", "number"):
        return []
    if f"{quantity.name}_uom" in result.columns:
        return [result.columns.index(f"{quantity.name}_uom")]
    dimension = get_dimension(quantity)
    if dimension not in ("quantity", "number"):  # a "number" can be a quantity under another name, such as `sold`
        return []
    # A query adds one column for all the quantities that have the same units, and none for one that has a total.
    added = [index for index, field in enumerate(result.fields) if field.annotation == "unit"]
    if added and quantity.name not in result.totals:
        return added
    # ERPNext pairs `qty` with `uom`, and `stock_qty` with `stock_uom`.
    names = ("unit", "unit_of_measure") if dimension == "quantity" else ()
    candidates = [
        (("stock" in field.name) != ("stock" in quantity.name), index)
        for index, field in enumerate(result.fields)
        if not field.annotation
        and (field.link == "UOM" or field.name in names or split_identifier(field.name)[-1:] == ["uom"])
    ]
    return [min(candidates)[1]] if candidates else []
