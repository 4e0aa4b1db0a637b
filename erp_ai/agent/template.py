"""A script's statements and answer, for the results that its calls gave this time."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from sqlglot import Dialect
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from erp_ai.language import _
from erp_ai.render.formats import Column, label
from erp_ai.render.markup import words
from erp_ai.render.tables import PAGE
from erp_ai.results import Result
from erp_ai.source import Profile
from erp_ai.sql.names import is_result_id

RESULT_PLACEHOLDER = re.compile(r"\{(r\d+)\.(\w+)\}")


def filled(template: str, results: Mapping[str, Result], profile: Profile) -> str:
    """`results` are by their id in the conversation, in the order that the template numbers them.

    A figure that does not exist, such as a total across currencies, is marked, and a last paragraph gives the reason.
    """
    ids, reasons = numbered(results), list[str]()

    def total(match: re.Match[str]) -> str:
        result = results.get(ids.get(match[1], ""))
        with suppress(LookupError):
            if result:
                return words(figure(result, match[2], profile, total=True)).markdown
        reasons.append(words(_explain_missing_figure(result, match[2])).markdown)
        return words(_("(not available)")).markdown

    text = re.sub(r'(?<=")r\d+(?=")', lambda match: ids.get(match[0], match[0]), template)
    text = RESULT_PLACEHOLDER.sub(total, "\n".join(text.splitlines()))
    return "\n\n".join([text, *dict.fromkeys(reasons)])


def _explain_missing_figure(result: Result | None, name: str) -> str:
    if not result or name not in result.columns:
        return _("The data has no column {0}. A System Manager can correct this verified question.", name)
    heading = label(result.fields[result.columns.index(name)])
    if result.truncated:
        return _("{0} has no total, because there are too many rows.", heading)
    if len(result.rows) > 1:
        return _("{0} has no total: its rows are in several currencies or units, or are not known to add up.", heading)
    return _("{0} has no value.", heading)


def numbered(results: Iterable[str]) -> dict[str, str]:
    """Their ids in the conversation, by those in a script."""
    return {f"r{position}": name for position, name in enumerate(results, 1)}


def figure(result: Result, name: str, profile: Profile, total: bool, currency: bool = True) -> str:
    """A column's total or first value. Raises `LookupError` if it has none."""
    if name not in result.columns:
        raise LookupError(name)
    column, rows = Column(result, name, profile, result.rows[:PAGE]), result.rows
    codes = {column.currency(row) for row in rows if row[column.position]}
    value: object
    if total and (len(rows) > 1 or result.truncated):
        value = result.totals[name] if len(codes) < 2 else None
        code = next(iter(codes), "")
    elif rows:
        value, code = rows[0][column.position], column.currency(rows[0])
    else:  # an amount or a count of no rows is zero, but a share or a name is not
        value, code = 0 if column.field.numeric and column.field.kind != "percent" else None, ""
    if value is None:
        raise LookupError(name)
    return column.text(value, (column.field.currency or code) if currency else "")


def results_in(sql: str, dialect: str) -> list[str]:
    return list(dict.fromkeys(token.text.lower() for token in _ids(sql, dialect)))


def renumbered(sql: str, ids: Mapping[str, str], dialect: str) -> str:
    """With the results that it reads under their new `ids`."""
    for token in reversed(_ids(sql, dialect)):
        if new := ids.get(token.text.lower()):
            sql = sql[: token.start] + new + sql[token.end + 1 :]
    return sql


def _ids(sql: str, dialect: str) -> list[Token]:
    try:
        tokens = Dialect.get_or_raise(dialect).tokenize(sql)
    except SqlglotError:
        return []  # the query tool says what is wrong
    names = (token for token in tokens if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER))
    return [token for token in names if is_result_id(token.text)]
