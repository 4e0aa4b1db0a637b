"""The values written into a statement, and where, so that they can be replaced and the rest left as it was."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlglot import Dialect
from sqlglot.tokenizer_core import Token, TokenType

from erp_ai.sql.statement import generate, quoted

_COMPARISONS = {
    TokenType.EQ: "=",
    TokenType.NEQ: "=",
    TokenType.LIKE: "=",
    TokenType.GT: ">",
    TokenType.GTE: ">",
    TokenType.BETWEEN: ">",
    TokenType.LT: "<",
    TokenType.LTE: "<",
}
_COUNTS = ("LIMIT", "OFFSET", "INTERVAL", "TOP")
_BRANCHES = (TokenType.OR, TokenType.WHEN, TokenType.THEN, TokenType.SELECT)
_MIRRORED = {"<": ">", ">": "<", "=": "="}
_LEAD_INS = ("DATE", "TIMESTAMP", "CAST", "(", "DATE_ADD", "DATE_SUB", "STR_TO_DATE")


class Literal(NamedTuple):
    text: str
    number: bool
    span: tuple[int, int]
    side: str  # "=", ">" for a lower bound, "<" for an upper one, or "" if it is not compared
    listed: tuple[int, int] | None = None  # the inside of the IN (...) that holds it
    operand: str = ""  # the column that it is compared with, without its table
    branch: int = 0  # the same for literals that no OR, WHEN, THEN or SELECT separates


def literals(sql: str, dialect: str) -> list[Literal]:
    tokens = Dialect.get_or_raise(dialect).tokenize(sql)
    found: list[Literal] = []
    side, between, listed = "", False, None
    operand, branch = "", 0
    for position, token in enumerate(tokens):
        kind = token.token_type
        branch += kind in _BRANCHES
        if kind in _COMPARISONS or kind == TokenType.IN:
            preceding = (each for each in reversed(tokens[:position]) if each.token_type != TokenType.R_PAREN)
            operand = next(preceding, token).text.lower()
        if kind in (TokenType.STRING, TokenType.NUMBER):
            if tokens[position - 1].text.upper() not in _COUNTS:
                span = (token.start, token.end + 1)
                inside = listed if listed and token.start < listed[1] else None
                compared = ("=", operand) if inside else (side, operand) if side else _read_mirrored(tokens, position)
                found.append(
                    Literal(token.text, kind == TokenType.NUMBER, span, compared[0], inside, compared[1], branch)
                )
            side = ""
        elif kind == TokenType.IN:
            rest = tokens[position + 2 :]
            end = next(
                (t for t in rest if t.token_type not in (TokenType.STRING, TokenType.NUMBER, TokenType.COMMA)), None
            )
            listed = (rest[0].start, end.start) if end and end.token_type == TokenType.R_PAREN else None
        elif kind == TokenType.AND and between:
            side, between = "<", False
        elif token.text.upper() not in _LEAD_INS:
            side, between = _COMPARISONS.get(kind, ""), between or kind == TokenType.BETWEEN
    return found


def _read_mirrored(tokens: Sequence[Token], index: int) -> tuple[str, str]:
    """Return the side and the operand of the literal at `index` in `'2026-03-01' <= t.d`, or empty strings."""
    operator, *rest = tokens[index + 1 : index + 5] or [tokens[index]]
    if not rest or operator.token_type == TokenType.BETWEEN or operator.token_type not in _COMPARISONS:
        return "", ""
    is_qualified = len(rest) == 3 and rest[1].token_type in (TokenType.DOT, TokenType.L_PAREN)
    return _MIRRORED[_COMPARISONS[operator.token_type]], rest[2 if is_qualified else 0].text.lower()


def replaced(text: str, edits: Iterable[tuple[tuple[int, int], str]]) -> str:
    for (start, end), new in sorted(set(edits), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def identifier(name: str, dialect: str) -> str:
    return generate(quoted(name), dialect)
