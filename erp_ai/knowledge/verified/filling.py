"""Put a question's values into its script, each quoted for the place where it lands.

customer = {who} AND posting_date BETWEEN {period}
customer = 'O''Brien' AND posting_date BETWEEN '2026-01-01' AND '2026-03-31'
"""

import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from sqlglot import exp

from erp_ai.knowledge.notes import Call, Script
from erp_ai.knowledge.periods import Period
from erp_ai.knowledge.records import Match
from erp_ai.render.markup import words
from erp_ai.source import Source

Value = Period | Decimal | str | Match

BUILT_IN = ("today", "company")
PLACEHOLDER = re.compile(r"\{(\w+)(?:\.(start|end))?\}")
_ANY_SQL = rf"`[^`]*`|--[^\n]*|/\*.*?\*/|{PLACEHOLDER.pattern}"
_SQL_PIECE = re.compile(rf"""'[^']*'|"[^"]*"|{_ANY_SQL}""", re.DOTALL)
# Here a backslash escapes, double quotes hold text, and # starts a comment.
_MYSQL_PIECE = re.compile(rf"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|#[^\n]*|{_ANY_SQL}""", re.DOTALL)
_FENCE = re.compile(r"(^```.*?^```)", re.DOTALL | re.MULTILINE)


def fill(script: Script, given: Mapping[str, Value], source: Source) -> Script:
    profile, mysql = source.profile(), source.dialect == "mysql"
    values = {"today": str(profile.today), "company": profile.companies[0].name if profile.companies else "", **given}

    def value_of(match: re.Match[str]) -> Value:
        value = values[match[1]]
        if isinstance(value, Match):
            return value.name
        return str(getattr(value, match[2])) if match[2] and isinstance(value, Period) else value

    def written(text: str, escape: Callable[[str], str] = str) -> str:
        def one(match: re.Match[str]) -> str:
            if match[1] not in values:
                return match[0]
            value = value_of(match)
            return escape(value.label if isinstance(value, Period) else str(value))

        return PLACEHOLDER.sub(one, text)

    def quoted(text: object) -> str:
        return exp.Literal.string(str(text)).sql(source.dialect)

    def sql_piece(match: re.Match[str]) -> str:
        if mysql and match[0].startswith('"'):
            return written(match[0], lambda text: re.sub(r'["\\]', r"\\\g<0>", text))
        if match[1] not in values:
            return written(match[0], lambda text: quoted(text)[1:-1]) if match[0].startswith("'") else match[0]
        value = value_of(match)
        if isinstance(value, Period):
            return f"{quoted(value.start)} AND {quoted(value.end)}"
        return str(value) if isinstance(value, Decimal) else quoted(value)

    def argument(value: Any, name: str = "", in_filters: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: argument(each, key, in_filters or key == "filters") for key, each in value.items()}
        if isinstance(value, list):
            return [argument(each, in_filters=in_filters) for each in value]
        if not isinstance(value, str):
            return value
        # The tool resolves a filter again, and the name alone can be another record's title.
        placeholder = PLACEHOLDER.fullmatch(value)
        if in_filters and placeholder and isinstance(record := values.get(placeholder[1]), Match):
            return record.selector
        return (_MYSQL_PIECE if mysql else _SQL_PIECE).sub(sql_piece, value) if name == "sql" else written(value)

    answer = (
        written(part, (lambda text: json.dumps(text)[1:-1]) if fenced % 2 else (lambda text: words(text).markdown))
        for fenced, part in enumerate(_FENCE.split(script.answer))
    )
    calls = [Call(tool=call.tool, arguments=argument(call.arguments)) for call in script.calls]
    return Script(calls=calls, answer="".join(answer))
