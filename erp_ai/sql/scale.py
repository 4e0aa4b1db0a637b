"""Typed factors that restate an amount in thousands, lakhs or millions, as in `base_net_total / 1000`."""

import math
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from erp_ai.language import _
from erp_ai.results import Field
from erp_ai.sql.functions import name_of
from erp_ai.sql.value import Value

MIN_EXPONENT = 3  # a factor of 10 or 100 is part of a percentage


def apply_scale(product: Value, node: exp.Mul | exp.Div, left: Value, right: Value) -> Value:
    """Return `product`, the value of `node`, with the powers of ten that its amount has been multiplied by."""
    if product.kind != "money":
        return product
    amount, factor = (left, node.right) if left.kind == "money" else (right, node.left)
    shift = _get_exponent(factor) * (-1 if isinstance(node, exp.Div) else 1)
    if shift > 0 and not (amount.additive or amount.exponents):
        return product  # the price of 1,000 units
    return replace(product, exponents=frozenset(exponent + shift for exponent in amount.exponents or {0}) - {0})


def describe_scale(exponents: frozenset[int], currency: str) -> str:
    """Return the unit of a scaled amount, such as "× 1,000 USD"."""
    if len(exponents) > 1:
        return f"{_('scaled')} {currency}".strip()
    (exponent,) = exponents
    return f"{'×' if exponent < 0 else '÷'} {10 ** abs(exponent):,} {currency}".strip()


def to_scaled_field(field: Field, exponents: frozenset[int]) -> Field:
    """Return the money column `field` as a plain number whose label states its unit."""
    label = f"{field.name.replace('_', ' ').capitalize()} ({describe_scale(exponents, field.currency)})"
    return replace(field, kind="number", label=label, currency="", currency_by="")


def _get_exponent(factor: exp.Expr) -> int:
    """Return n if `factor` is the constant 10 ** n and abs(n) is at least `MIN_EXPONENT`, and otherwise 0."""
    with suppress(ValueError, ArithmeticError):
        logarithm = math.log10(abs(_evaluate_constant(factor)))
        if math.isclose(logarithm, exponent := round(logarithm)) and abs(exponent) >= MIN_EXPONENT:
            return exponent
    return 0


def _evaluate_constant(node: exp.Expr) -> float:
    """Raises `ValueError` unless `node` is a product, quotient or power of numeric literals."""
    if isinstance(node, exp.Literal):
        return float(node.name)
    if isinstance(node, exp.Paren | exp.Cast):
        return _evaluate_constant(node.this)
    if isinstance(node, exp.Neg):
        return -_evaluate_constant(node.this)
    if isinstance(node, exp.Mul | exp.Div | exp.Pow) or name_of(node) in ("POW", "POWER"):
        left, right = map(_evaluate_constant, node.iter_expressions())
        if isinstance(node, exp.Mul | exp.Div):
            return left * right if isinstance(node, exp.Mul) else left / right
        return math.pow(left, right)
    raise ValueError(f"node is a {node.key}; expected a numeric constant")
