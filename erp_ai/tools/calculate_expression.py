"""Decimal arithmetic over a parsed expression. Nothing is ever executed."""

import ast
import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal, DivisionByZero, Inexact, InvalidOperation, Overflow, Underflow, localcontext
from decimal import Context as Arithmetic

from pydantic import Field

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.results import exact, to_wire
from erp_ai.tools.base import Arguments, Context, Output, Tool

MAX_DIGITS = 200  # whole numbers and terminating fractions up to this long are exact
ROUNDED_DIGITS = 28

# The exponent limits are what refuse 9**9**9 before any work is done.
_ARITHMETIC = Arithmetic(
    prec=MAX_DIGITS,
    rounding=ROUND_HALF_UP,
    Emax=MAX_DIGITS - 1,
    Emin=-MAX_DIGITS,
    traps=[DivisionByZero, InvalidOperation, Overflow, Underflow],
)


def _floor_divide(left: Decimal, right: Decimal) -> Decimal:
    """Python's rule for integers. Decimal's own rounds towards zero."""
    quotient, remainder = divmod(left, right)
    return quotient - 1 if remainder and (left < 0) != (right < 0) else quotient


def _round(value: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places))


def _by_float(function: Callable[[float], float]) -> Callable[[Decimal], Decimal]:
    return lambda value: exact(round(function(float(value)), 15))


_OPERATORS: dict[type[ast.AST], Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda left, right: left - right * _floor_divide(left, right),
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "sqrt": lambda value: value.sqrt(),
    "log": lambda value, base=None: value.ln() if base is None else value.ln() / base.ln(),
    "sin": _by_float(math.sin),
    "cos": _by_float(math.cos),
    "abs": operator.abs,
    "round": _round,
    "pow": operator.pow,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda *values: sum(values, Decimal(0)),
}
_CONSTANTS = {
    "pi": Decimal("3.14159265358979323846264338327950288419716939937510"),
    "e": Decimal("2.71828182845904523536028747135266249775724709369996"),
}


class Calculate(Arguments):
    """Exact arithmetic: + - * / % // ** pi e sqrt log sin abs round pow min max sum. No thousands separators."""

    expression: str = Field(max_length=4000)


class _Calculation:
    def __init__(self, expression: str) -> None:
        self.text = " ".join(expression.split()).encode("ascii", "replace").decode()
        self.literals: list[Decimal] = []

    def value(self, node: ast.expr) -> Decimal:
        match node:
            case ast.Constant(value) if type(value) in (int, float):
                # From the text, because the parser has already rounded it to a float.
                self.literals.append(+Decimal(self.text[node.col_offset : node.end_col_offset]))
                return self.literals[-1]
            case ast.Name(name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.Call(ast.Name(name), values, []) if name in _FUNCTIONS:
                if len(values) == 1 and isinstance(values[0], ast.List | ast.Tuple):
                    values = values[0].elts
                return _FUNCTIONS[name](*map(self.value, values))
        part = self.text[node.col_offset : node.end_col_offset][:60]
        raise Fixable(f"{part!r} is not arithmetic that I know. {Calculate.__doc__}")


def run(context: Context, arguments: Calculate) -> Output:
    calculation = _Calculation(arguments.expression)
    try:
        with localcontext(_ARITHMETIC) as arithmetic:
            value = calculation.value(ast.parse(calculation.text, mode="eval").body)
            if not value.is_finite():
                raise InvalidOperation
            if arithmetic.flags[Inexact] and len(value.as_tuple().digits) > ROUNDED_DIGITS:
                arithmetic.prec = ROUNDED_DIGITS
            value = +value
    except (SyntaxError, RecursionError, MemoryError):
        raise Fixable(f"That does not parse, or is nested too deeply. {Calculate.__doc__}") from None
    except (Overflow, Underflow):
        raise Fixable(f"The result is too large or too small: the limit is {MAX_DIGITS} digits.") from None
    except ZeroDivisionError:
        raise Fixable("Division by zero.") from None
    except (ArithmeticError, TypeError, ValueError):
        raise Fixable("That has no value: check for a division by zero, and each function's arguments.") from None
    return Output(str(to_wire(value)), literals=tuple(calculation.literals))


TOOL = Tool(Calculate, run, status=lambda arguments: _("Calculating"))
