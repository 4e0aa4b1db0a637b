"""Refuse whatever is not known to be a pure read.

    SELECT SUM(total) FROM orders      passes unchanged
    SELECT SLEEP(5) FROM orders        The function SLEEP is not allowed ...

sqlglot accepts much that it does not understand, and writes some of it back verbatim. So every node, every clause of a
query and every word that is written without quotes must be on a list.
"""

import re

from rapidfuzz import process
from sqlglot import exp

from erp_ai.errors import Fixable, Refused
from erp_ai.sql import functions
from erp_ai.sql.parse import MAX_DEPTH, ONLY_SELECT, TOO_COMPLEX
from erp_ai.sql.statement import own_nodes, results_of

ONE_ROW = (
    "An aggregate without GROUP BY leaves one row, so a window function cannot stand beside it. Add GROUP BY, give the"
    " aggregate an OVER () too, or compute it in a subquery."
)
_NODES = """
    Add Alias All And Anonymous Any Array AtTimeZone Between BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Boolean Bracket
    Case Collate Cube CurrentDate CurrentTime CurrentTimestamp DataType DataTypeParam Distinct Div DPipe EQ Escape
    Exists Fetch Filter From Glob Group GroupingSets GT GTE Having Identifier If IgnoreNulls ILike IntDiv Interval Is
    JSONBExtract JSONBExtractScalar JSONExtract JSONExtractScalar JSONPath JSONPathKey JSONPathRoot JSONPathSubscript
    Kwarg Like Limit LimitOptions Literal Localtime Localtimestamp LT LTE Mod Mul National Neg NEQ Not Null NullSafeEQ
    NullSafeNEQ Offset Or Order Ordered Overlaps Paren Pow QueryOption RegexpILike RegexpLike Rollup SimilarTo Sub
    TableAlias Tuple Var Where Window WindowSpec WithinGroup Xor
"""
_MODIFIERS = "with order limit offset"
_CLAUSES = {
    "Select": f"expressions distinct from joins where group having windows options {_MODIFIERS}",
    **dict.fromkeys(("Union", "Intersect", "Except"), f"this expression distinct options {_MODIFIERS}"),
    "Subquery": "this alias joins order limit offset",
    "With": "expressions recursive",
    "CTE": "this alias materialized",
    "Table": "this db catalog alias joins",
    "Join": "this on using side kind method",
    "Lateral": "this alias cross_apply",
    "Values": "expressions alias",
    "Column": "this table db catalog",
    "In": "this expressions query",
    "Star": "",
}
_ALLOWED: dict[str, set[str] | None] = {
    **dict.fromkeys([*_NODES.split(), *functions.SPECIAL]),
    **{node: set(clauses.split()) for node, clauses in _CLAUSES.items()},
}
_VARIABLES = "Variables and parameters are not allowed. Write the value itself; for a running total use SUM() OVER."
_INSTEAD = {
    "into": "SELECT ... INTO is not allowed. Remove INTO: the rows come back as a result.",
    "locks": "Locks are not allowed. Remove FOR UPDATE, FOR SHARE or LOCK IN SHARE MODE.",
    "hint": "Hints are not allowed. Remove the hint.",
    "hints": "Table and index hints are not allowed. Remove the hint.",
    "qualify": "QUALIFY is not allowed. Put the window function in a subquery and filter on it outside.",
    "pivots": "PIVOT is not allowed. Use SUM(CASE WHEN ... THEN ... END) for each column.",
    "Unnest": "UNNEST is not allowed here. Use VALUES, or = ANY(...).",
    "Dot": "Functions of a schema cannot be called, and a column is written table.column. Use built-in functions.",
    **dict.fromkeys(("Parameter", "SessionParameter", "Placeholder", "PropertyEQ"), _VARIABLES),
    **dict.fromkeys(("Insert", "Update", "Delete", "Merge", "Create", "Drop", "Command"), ONLY_SELECT),
}
_TYPES = re.compile(
    r"U?(TINY|SMALL|MEDIUM|BIG)?INT|DECIMAL|DOUBLE|FLOAT|(SMALL)?MONEY|BIT|BOOLEAN|N?(VAR)?CHAR|BPCHAR|TEXT|(VAR)?BINARY"
    r"|(SMALL)?DATE(TIME2?)?|TIME(STAMP)?(TZ)?|INTERVAL|UUID|JSONB?|ARRAY"
)
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_PLAIN = re.compile(r"[\w .:+-]*")
_JOINS = {"", "INNER", "OUTER", "CROSS", "NATURAL", "LEFT", "RIGHT", "FULL"}


def allow(tree: exp.Query, dialect: str) -> None:
    pending: list[tuple[exp.Expr, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise Fixable(TOO_COMPLEX)
        _check_shape(node)
        _check_words(node)
        _check_dialect(node, dialect)
        pending.extend((child, depth + 1) for child in node.iter_expressions())


def _check_shape(node: exp.Expr) -> None:
    kind = type(node).__name__
    if kind not in _ALLOWED:
        raise _refusal(kind)
    if (clauses := _ALLOWED[kind]) is not None:
        for key, value in node.args.items():
            if value and key.rstrip("_") not in clauses:
                raise _refusal(key.rstrip("_"))
    if isinstance(node, exp.Join):
        for word in {node.kind, node.side, node.method} - _JOINS:
            raise Refused(f"{word} joins are not allowed. Use JOIN, LEFT JOIN or EXISTS.")
    elif isinstance(node, exp.QueryOption) and node.name != "MAXRECURSION":
        raise _refusal("hint")


def _check_words(node: exp.Expr) -> None:
    """Whatever sqlglot would write out without escaping it."""
    if isinstance(node, exp.Var):
        safe = bool(_WORD.fullmatch(node.name))
    elif isinstance(node, exp.Literal | exp.Identifier):
        text = node.name
        if _is_keyword(node):
            safe = bool(_PLAIN.fullmatch(text))
        elif isinstance(node, exp.Identifier):
            safe = node.quoted or bool(re.fullmatch(r"[\w$]+", text))
        else:
            safe = node.is_string or bool(_NUMBER.fullmatch(text))
    elif isinstance(node, exp.DataType):
        safe = bool(_TYPES.fullmatch(getattr(node.this, "name", "")))
    elif isinstance(node, exp.JSONPathPart):
        safe = bool(_PLAIN.fullmatch(str(node.args.get("this", ""))))
    elif isinstance(node, exp.National | exp.Anonymous):
        safe = isinstance(node.this, str)
    else:
        safe = all(_PLAIN.fullmatch(value) for value in node.args.values() if isinstance(value, str))
    if not safe:
        raise Refused(f"{node.sql(comments=False)[:60]} is not allowed here. Use a standard name, type or value.")


def _is_keyword(node: exp.Expr) -> bool:
    """Whether it stands where a unit, a length or a collation does."""
    if isinstance(node.parent, exp.Collate | exp.Extract):
        return (node.arg_key == "this") == isinstance(node.parent, exp.Extract)
    return isinstance(node.parent, exp.Interval | exp.DataTypeParam)


def _check_dialect(node: exp.Expr, dialect: str) -> None:
    if isinstance(node, exp.Anonymous) and node.name not in (known := functions.ALLOWED[dialect]):
        close = ", ".join(name for name, *_ in process.extract(node.name, sorted(known), limit=4, score_cutoff=60))
        raise Refused(
            f"The function {node.name[:60]} is not allowed, or is not {dialect} SQL. Use its built-in aggregate,"
            f" window, number, text and date functions{f', such as {close}' if close else ''}."
        )
    if isinstance(node, exp.IntDiv) and " DIV " not in node.sql(dialect):  # older sqlglot writes a CAST, which rounds
        raise Fixable("DIV cannot be used here. Write TRUNCATE(a / b, 0).")
    # sqlglot would imitate these two, and its imitations give other rows once there is grouping.
    if isinstance(node, exp.Join) and node.side == "FULL" and dialect == "mysql":
        raise Fixable("This database has no FULL JOIN. Take the UNION of both sides' keys, and LEFT JOIN each to it.")
    if isinstance(node, exp.Distinct) and node.args.get("on") and dialect != "postgres":
        raise Fixable("This database has no DISTINCT ON. Use ROW_NUMBER() OVER (PARTITION BY ...) in a subquery.")
    if isinstance(node, exp.Query) and dialect == "mysql":
        _check_windows(node)


def _check_windows(query: exp.Expr) -> None:
    """These can crash MariaDB, or return a row that WHERE ruled out."""
    if isinstance(query, exp.Subquery) and (order := query.args.get("order")):
        if any(isinstance(node, exp.Window) or functions.is_aggregate(node) for node in order.dfs()):
            raise Fixable("ORDER BY after brackets takes no aggregate or window. Select it, and order by its name.")
    elif isinstance(query, exp.Select) and not query.args.get("group"):
        nodes = [node for part in results_of(query) for node in own_nodes(part)]
        if any(isinstance(node, exp.Window) for node in nodes) and any(map(functions.is_aggregate, nodes)):
            raise Fixable(ONE_ROW)


def _refusal(what: str) -> Refused:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", what).upper()
    return Refused(_INSTEAD.get(what, f"{words} is not allowed. Use a plain SELECT with built-in functions."))
