"""Earlier results as tables. Their rows travel inside the statement as one JSON text, so nothing is written.

SELECT SUM(r1.total) FROM r1
SELECT SUM(r1.total) FROM (SELECT c0 AS total FROM JSON_TABLE('[["12.50"], ...]', ...)) AS r1
"""

import json
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.results import MAX_BYTES, MAX_ROWS, exact, to_wire
from erp_ai.sql.functions import is_aggregate
from erp_ai.sql.statement import Relation, Statement, generate, quoted

_DIGITS = {"mysql": 65, "tsql": 38}  # that a DECIMAL can hold
_TYPES = {
    "mysql": {"integer": "BIGINT", "date": "DATE", "datetime": "DATETIME(6)", "text": "LONGTEXT"},
    "postgres": {"integer": "BIGINT", "date": "DATE", "datetime": "TIMESTAMP", "text": "TEXT"},
    "sqlite": {"integer": "INTEGER", "date": "TEXT", "datetime": "TEXT", "text": "TEXT"},
    "tsql": {"integer": "BIGINT", "date": "DATE", "datetime": "DATETIME2", "text": "NVARCHAR(MAX)"},
}


def is_partial(statement: Statement) -> bool:
    """Whether it lists rows of a result that was cut. Anything more than listing them would give a wrong answer."""
    cut = [relation for relation in statement.relations.values() if relation.result and relation.result.truncated]
    if not cut:
        return False
    tree = statement.tree
    folds = any(tree.args.get(key) for key in ("group", "order")) or any(map(is_aggregate, tree.dfs()))
    if folds or tree.find(exp.Window) or len(statement.relations) > 1 or cut[0].select is not tree:
        raise Fixable(
            f"{cut[0].name} was cut short, so a total, ranking or comparison over it would be wrong. Query the tables"
            " that it came from instead, or run it again with a narrower filter."
        )
    return True


def inline(statement: Statement) -> None:
    room = MAX_BYTES + 3_000_000  # under MariaDB's default packet of 16 MB
    for relation in statement.relations.values():
        if relation.result:
            text = _select(relation, statement.dialect)
            room -= len(text.encode())
            if room < 0:
                raise Fixable("These stored results are too large to use together. Name fewer of their columns.")
            relation.replace(text)


def _select(relation: Relation, dialect: str) -> str:
    assert relation.result
    names = [name for name in relation.columns if name in relation.used] or relation.columns[:1]
    types, columns = [], []
    for name in names:
        position = relation.columns.index(name)
        field = relation.result.fields[position]
        sql_type, values = _typed(field.kind, field.numeric, [row[position] for row in relation.result.rows], dialect)
        types.append(sql_type)
        columns.append(values)
    text = json.dumps(list(zip(*columns, strict=True)), ensure_ascii=False, separators=(",", ":"))
    data = generate(exp.Literal.string(text), dialect)
    if dialect == "mysql":
        listed = ", ".join(f"c{n} {kind} PATH '$[{n}]'" for n, kind in enumerate(types))
        values = [_in_connection_collation(f"c{n}", kind) for n, kind in enumerate(types)]
        # The LIMIT cuts nothing. It makes the server build a table of the rows, which a join can index.
        rows = f"JSON_TABLE({data}, '$[*]' COLUMNS ({listed})) AS j LIMIT {MAX_ROWS * 100}"
    elif dialect == "tsql":
        listed = ", ".join(f"c{n} {kind} '$[{n}]'" for n, kind in enumerate(types))
        values, rows = [f"c{n}" for n in range(len(types))], f"OPENJSON(N{data}) WITH ({listed})"
    elif dialect == "postgres":
        values = [f"CAST(j.value ->> {n} AS {kind})" for n, kind in enumerate(types)]
        rows = f"JSON_ARRAY_ELEMENTS({data}) AS j OFFSET 0"
    else:
        values = [f"CAST(JSON_EXTRACT(value, '$[{n}]') AS {kind})" for n, kind in enumerate(types)]
        rows = f"JSON_EACH({data}) LIMIT -1 OFFSET 0"
    listed = ", ".join(
        f"{value} AS {generate(quoted(name), dialect)}" for value, name in zip(values, names, strict=True)
    )
    return f"SELECT {listed} FROM {rows}"


def _in_connection_collation(name: str, sql_type: str) -> str:
    """MariaDB refuses to compare text in JSON_TABLE's own collation with a table's."""
    if "CHARACTER SET" not in sql_type:
        return name
    length = sql_type.split()[0].removeprefix("VARCHAR").removeprefix("LONGTEXT")
    return f"CAST({name} AS CHAR{length})"


def _typed(kind: str, numeric: bool, values: list[Any], dialect: str) -> tuple[str, list[Any]]:
    """A column's SQL type and its values for JSON. A report's label in a column of numbers or dates becomes NULL."""
    types = _TYPES[dialect]
    if numeric:
        numbers = [exact(value) if isinstance(value, int | float | Decimal) else None for value in values]
        texts = [None if number is None or not number.is_finite() else str(to_wire(number)) for number in numbers]
        parts = [text.lstrip("-").partition(".") for text in texts if text]
        whole = max((len(part[0]) for part in parts), default=1)
        scale = max((len(part[2]) for part in parts), default=0)
        if kind == "integer" and not scale and whole < 19:
            return types["integer"], list(texts)
        if dialect not in _DIGITS:
            return "REAL" if dialect == "sqlite" else "NUMERIC", list(texts)
        scale = max(0, min(scale, 30, _DIGITS[dialect] - whole))
        return f"DECIMAL({min(whole + scale, _DIGITS[dialect])}, {scale})", list(texts)
    if kind in ("date", "datetime"):
        zoned = dialect == "postgres" and any(isinstance(value, datetime) and value.tzinfo for value in values)
        return "TIMESTAMPTZ" if zoned else types[kind], [str(v) if isinstance(v, date) else None for v in values]
    texts = [None if value is None else str(to_wire(value)) for value in values]
    longest = max((len(text) for text in texts if text), default=1)
    if dialect == "mysql":
        return f"{f'VARCHAR({longest})' if longest <= 500 else types['text']} CHARACTER SET utf8mb4", list(texts)
    return types["text"], list(texts)
