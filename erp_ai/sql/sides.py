"""A balance whose sign follows its account's side, so that assets and liabilities are both shown as positive.

SELECT a.name, SUM(IF(a.root_type = 'Asset', g.debit - g.credit, g.credit - g.debit)) ... GROUP BY a.name
Its rows are right, and their total is of no use to anyone.
"""

from sqlglot import exp

from erp_ai.sql.arms import arms, is_choice
from erp_ai.sql.functions import name_of
from erp_ai.sql.grain import Cell, Grain, cells


def is_signed_by_row(node: exp.Expr, select: exp.Select, grain: Grain) -> bool:
    """A row that holds both sides, such as a month's profit, has netted them, and adds up."""
    if any(name_of(part) == "ABS" and _is_balance(part) for part in node.walk()):
        return True
    sides = {side for choice in filter(is_choice, node.walk()) for side in _sides(choice)}
    keys = grain.keys(select)
    return bool(sides) and (keys is None or grain.fixed(select, keys).covers(sides))


def _sides(choice: exp.Expr) -> set[Cell]:
    """The columns that say an account's side, if they choose between two amounts and do not just filter."""
    counted = [arm for arm in arms(choice) if not arm.is_blank]
    tested = {each for arm in counted for test in arm.conditions for each in cells(test)}
    return {each for each in tested if each.column == "root_type" and len(counted) > 1}


def _is_balance(node: exp.Expr) -> bool:
    return {"debit", "credit"} <= {each.column.partition("_")[0] for each in cells(node)}
