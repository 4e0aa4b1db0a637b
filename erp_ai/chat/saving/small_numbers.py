"""What a small number or a common constant does in a statement, which decides whether it can be a copy of data.

ROUND(x, 2), GROUP BY 1, docstatus = 1      syntax
qty > 0, 1 + rate, share * 100              idiom
customer_id = 2                             key
total / 3                                   divisor
"""

import re
from collections.abc import Collection
from decimal import Decimal
from typing import Literal, NamedTuple

from sqlglot import exp

from erp_ai.sql.functions import name_of
from erp_ai.sql.parse import parse

Role = Literal["syntax", "idiom", "key", "divisor", "operand"]

# Every argument after the first is a precision, a length or a mode.
_FORMATTING_FUNCTION = re.compile(r"ROUND|TRUNCATE|FORMAT|SUBSTR\w*|LEFT|RIGHT|[LR]PAD|(?:YEAR)?WEEK|LAG|LEAD")


class Usage(NamedTuple):
    role: Role
    column: str = ""  # that a key is compared with


def get_usages(sql: str, dialect: str, flag_columns: Collection[str]) -> dict[int, Usage]:
    """Return the usage of each number in `sql`, by its offset. A comparison with one of `flag_columns` is syntax."""
    numbers = (node for node in parse(sql, dialect).find_all(exp.Literal) if node.is_number and "start" in node.meta)
    return {node.meta["start"]: _get_usage(node, flag_columns) for node in numbers}


def _get_usage(literal: exp.Literal, flag_columns: Collection[str]) -> Usage:
    value = Decimal(literal.name)
    node: exp.Expr = literal
    while isinstance(node.parent, exp.Paren | exp.Neg):
        node = node.parent
    parent = node.parent
    if parent is None or isinstance(parent, exp.Group | exp.Ordered | exp.DataTypeParam | exp.WindowSpec | exp.Limit):
        return Usage("syntax")
    if node.index and _FORMATTING_FUNCTION.fullmatch(name_of(parent)):
        return Usage("syntax")
    if isinstance(parent, exp.Predicate):
        other = parent.expression if node is parent.this else parent.this
        column = other.name.lower() if isinstance(other, exp.Column) else ""
        if column in flag_columns or (value in (0, 1) and isinstance(other, exp.Literal)):
            return Usage("syntax")
        if value and isinstance(parent, exp.EQ | exp.NEQ | exp.In):
            return Usage("key", column)
        return Usage("idiom" if value in (0, 1) else "operand")
    if isinstance(parent, exp.Mul | exp.Div):
        if literal.name == "1.0":  # forces a fractional quotient
            return Usage("syntax")
        is_divisor = isinstance(parent, exp.Div) and node is parent.expression
        return Usage("idiom" if value == 100 else "divisor" if is_divisor else "operand")
    if isinstance(parent, exp.Add | exp.Sub):
        return Usage("idiom" if value == 1 else "operand")
    return Usage("syntax" if value in (0, 1) else "operand")  # COALESCE(x, 0), COUNT(1), THEN 1 ELSE 0
