"""Apply the rules of `additivity` to the values of a statement: its columns, products, CASEs and UNIONs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from erp_ai.results import ROW_TYPE, Field
from erp_ai.sql.additivity import UNIT, Dimension, get_dimensions, has_additive_name, is_flow
from erp_ai.sql.arms import arms, is_choice
from erp_ai.sql.grain import Cell, Grain
from erp_ai.sql.statement import Relation, Statement
from erp_ai.sql.value import Constraint, Summability, Value


def classify_column(value: Value, relation: Relation, field: Field, grain: Grain) -> Value:
    """Return `value`, the column `field` of a table or a stored result, with what is known of its sum."""
    if result := relation.result:
        if field.name in result.totals:
            return replace(value, additive=not {ROW_TYPE, "indent"} & set(relation.columns))
        # A result of one row has no totals. One of several rows lacks this total for a reason.
        return replace(value, summability=Summability.NEVER if len(result.rows) > 1 else Summability.UNKNOWN)
    if not field.numeric:
        return replace(value, summability=Summability.UNKNOWN)
    is_named = has_additive_name(field)
    value = replace(value, additive=is_flow(field, relation.name) and (is_named or field.kind == "money"))
    dimensions = get_dimensions(field, relation.table, relation.columns)
    if dimensions is None:  # SUM(is_return) is a count
        return replace(value, summability=Summability.UNKNOWN if field.type == "Check" else Summability.NEVER)
    if any(each.name == "parenttype" for each in dimensions) and grain.get_joined_parent(relation):
        dimensions = [each for each in dimensions if each.name != "parenttype"]
    constraints = frozenset(Constraint(relation.alias, each, _find_pin(relation, each, grain)) for each in dimensions)
    return replace(value, summability=Summability.KNOWN if is_named else Summability.UNKNOWN, constraints=constraints)


def _find_pin(relation: Relation, dimension: Dimension, grain: Grain) -> str:
    pins = ((name, grain.pinned(Cell(relation.alias, name))) for name in (dimension.column, *dimension.implied_by))
    return next((f"{name}={text}" for name, text in pins if text), "")


def classify_union(
    merged: Value, values: Sequence[Value], selects: Sequence[exp.Expr], index: int, statement: Statement
) -> Value:
    """Amounts of different tables, such as sales and purchases, are not known to add up unless one is negated."""
    tables = {frozenset(statement.relations[each.alias].name for each in value.inputs) for value in values}
    items = (item for select in selects if isinstance(select, exp.Select) for item in select.expressions[index:][:1])
    if len(tables - {frozenset()}) < 2 or any(item.find(exp.Neg) for item in items):
        return merged
    return replace(merged, summability=min(merged.summability, Summability.UNKNOWN))


def convert_units(product: Value, statement: Statement) -> Value:
    """A quantity times its row's `conversion_factor` is in the stock unit."""

    def convert_constraint(constraint: Constraint) -> Constraint:
        alias, dimension, _pinned = constraint
        is_converted = dimension.column == "uom" and Cell(alias, "conversion_factor") in product.inputs
        if is_converted and "stock_uom" in statement.relations[alias].columns:
            return Constraint(alias, Dimension(UNIT, "stock_uom"))
        return constraint

    return replace(product, constraints=frozenset(map(convert_constraint, product.constraints)))


def drop_signed_directions(value: Value, node: exp.Expr, get_value: Callable[[exp.Expr], Value]) -> Value:
    """Drop the directions that `node`, a CASE or a product with one, turns into a sign or selects one of.

    CASE payment_type WHEN 'Receive' THEN amount ELSE -amount END
    """
    directions = {Cell(each.alias, each.dimension.column) for each in value.constraints if not each.dimension.is_unit}
    if not directions:
        return value
    tested: set[Cell] = set()
    for choice in filter(is_choice, [node] if is_choice(node) else (node.this.unnest(), node.expression.unnest())):
        counted = [arm for arm in arms(choice) if not arm.is_blank]
        if len(counted) == 1 or any(arm.result.find(exp.Neg) for arm in counted):
            columns = (each for arm in counted for test in arm.conditions for each in test.find_all(exp.Column))
            tested.update(origin for each in columns for origin in get_value(each).origins)
    signed_aliases = {alias for alias, _name in tested & directions}
    kept = (each for each in value.constraints if each.dimension.is_unit or each.alias not in signed_aliases)
    return replace(value, constraints=frozenset(kept))
