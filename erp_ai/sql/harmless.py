"""Which parts of a statement MariaDB can evaluate on any row without raising an error. What is not listed can fail."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlglot import exp

from erp_ai.sql.functions import is_aggregate, name_of, name_set
from erp_ai.sql.statement import Statement, branches, own_nodes

NODES = name_set("""
    Alias All And Any Between Boolean Case Column CTE CurrentDate CurrentTime CurrentTimestamp DataTypeParam Distinct
    EQ Exists From Group GT GTE Having Identifier If In Interval Is Join Limit Literal LT LTE NEQ Not Null NullSafeEQ
    Offset Or Order Ordered Paren Rollup Star Table TableAlias Tuple Var Where Window WindowSpec Xor
""")
# Given nonsense, these return NULL or a warning.
FUNCTIONS = name_set("""
    COALESCE IFNULL NULLIF ISNULL GREATEST LEAST SIGN FORMAT CAST CONCAT CONCAT_WS LOWER UPPER TRIM LTRIM RTRIM LEFT
    RIGHT SUBSTR SUBSTRING SUBSTRING_INDEX REPLACE LENGTH CHAR_LENGTH INSTR LOCATE FIELD FIND_IN_SET NOW CURDATE
    CURRENT_DATE DATE YEAR QUARTER MONTH MONTHNAME WEEK WEEKDAY YEARWEEK DAY DAYNAME DAYOFMONTH DAYOFWEEK DAYOFYEAR HOUR
    MINUTE EXTRACT LAST_DAY MAKEDATE STR_TO_DATE TO_DAYS DATE_ADD DATE_SUB DATEDIFF TIMESTAMPDIFF DATE_FORMAT
    COUNT MIN MAX ROW_NUMBER RANK DENSE_RANK PERCENT_RANK CUME_DIST LAG LEAD FIRST_VALUE LAST_VALUE
""")
CASTS = name_set("CHAR DATE DATETIME DECIMAL BIGINT")
# LIKE recurses at each %, and running out of stack is an error.
MAX_WILDCARDS = 20


class Size(NamedTuple):
    """Bounds on a number. Arithmetic that overflows its type is an error."""

    digits: int  # before the point
    places: int = 0  # after it, which says how much dividing by it can multiply
    whole: int | None = None  # its digits as a 64-bit integer, if the server may compute it as one

    @property
    def fits(self) -> bool:
        return self.digits <= 64 and (self.whole or 0) <= 18


def _integer(digits: int) -> Size:
    return Size(digits, 0, digits)


_ROWS = 10  # digits in the most rows that a statement has time to count
_ANY_PLACES = 81
_BY_TYPE = {
    **dict.fromkeys(("Int", "Check"), _integer(10)),
    **dict.fromkeys(("Currency", "Float", "Percent", "Duration", "Rating"), Size(21, 9)),
}
_BY_FUNCTION = {
    **dict.fromkeys(name_set("SIGN YEAR QUARTER MONTH WEEKDAY DAY DAYOFMONTH DAYOFWEEK HOUR MINUTE"), _integer(4)),
    **dict.fromkeys(("DATEDIFF", "TO_DAYS"), _integer(7)),
    "COUNT": _integer(_ROWS),
    "TIMESTAMPDIFF": _integer(18),
}
_ONE_OF_ALL = name_set("COALESCE IFNULL GREATEST LEAST")
_LIKE_THE_FIRST = name_set("ABS NULLIF MIN MAX LAG LEAD FIRST_VALUE LAST_VALUE")


class Judge:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._sizes: dict[int, Size | None] = {}

    def can_fail(self, node: exp.Expr) -> bool:
        """This node itself, given children that do not."""
        if is_aggregate(node) and not self._folds_own_rows(node):
            return True
        if type(node).__name__ in NODES or name_of(node) in FUNCTIONS:
            return False
        if isinstance(node, exp.Query):
            return _stands_for_a_value(node) and not _has_one_row(node)
        if isinstance(node, exp.With):
            return bool(node.args.get("recursive"))
        if isinstance(node, exp.DataType):
            return node.this.name not in CASTS
        if isinstance(node, exp.Like):
            return not node.expression.is_string or node.expression.name.count("%") > MAX_WILDCARDS
        return not self.size(node)

    def size(self, node: exp.Expr) -> Size | None:
        """Nothing unless it is a number that cannot overflow. Text counts as a number of any size."""
        if id(node) not in self._sizes:
            self._sizes[id(node)] = None  # what a recursive CTE finds when it comes back here
            found = self._size(node)
            self._sizes[id(node)] = found if found and found.fits else None
        return self._sizes[id(node)]

    def _size(self, node: exp.Expr) -> Size | None:
        if isinstance(node, exp.Literal):
            before, point, after = node.name.partition(".")
            if node.is_string or not (before + after).isdecimal() or len(node.name) > 30:
                return None
            return Size(len(before), len(after)) if after else _integer(len(before) + len(point))
        if isinstance(node, exp.Null | exp.Boolean | exp.Predicate | exp.Connector | exp.Not):
            return _integer(1) if type(node).__name__ in NODES or isinstance(node, exp.Like) else None
        if isinstance(node, exp.Column):
            return self._column(node)
        if isinstance(node, exp.Paren | exp.Alias | exp.Neg | exp.Window | exp.Subquery):
            return self.size(node.this)
        if isinstance(node, exp.Select):
            return self.size(node.expressions[0])
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
            return self._arithmetic(node)
        if isinstance(node, exp.Cast) and node.to.this.name == "DECIMAL":
            # The server clamps the value to the type. A bare DECIMAL is DECIMAL(10, 0).
            width, places, *_ = [int(part.name) for part in node.to.expressions if part.name.isdecimal()] + [0, 0]
            return Size(max((width or 10) - places, 0), places)
        if isinstance(node, exp.Case | exp.If):
            values = [choice.args.get("true") for choice in node.args.get("ifs") or [node]]
            return self._one_of(filter(None, (*values, node.args.get("default"), node.args.get("false"))))
        return self._call(name_of(node), node.expressions)

    def _call(self, name: str, arguments: list[exp.Expr]) -> Size | None:
        if name in _BY_FUNCTION:
            return _BY_FUNCTION[name]
        if name in _ONE_OF_ALL:
            return self._one_of(arguments)
        if not (name and arguments and (first := self.size(arguments[0]))):
            return None
        if name in _LIKE_THE_FIRST:
            return first if name == "NULLIF" or all(map(_is_count, arguments[1:])) else None
        if name in ("SUM", "AVG"):
            return Size(first.digits + _ROWS, first.places if name == "SUM" else _ANY_PLACES)
        if name in ("FLOOR", "CEIL", "CEILING"):
            return _integer(first.digits + 1)
        if name in ("ROUND", "TRUNCATE") and all(map(_is_count, arguments[1:])):
            return Size(first.digits + 1, first.places, first.whole)
        return None

    def _arithmetic(self, node: exp.Expr) -> Size | None:
        if isinstance(node.expression, exp.Interval) and isinstance(node, exp.Add | exp.Sub):
            return Size(14, 6, 14)  # a date, which as a number is YYYYMMDDhhmmss
        left, right = self.size(node.this), self.size(node.expression)
        if not (left and right):
            return None
        if isinstance(node, exp.Div):
            return Size(left.digits + right.places, _ANY_PLACES)
        wholes = () if left.whole is None or right.whole is None else (left.whole, right.whole)
        if isinstance(node, exp.Mul):
            return Size(left.digits + right.digits, left.places + right.places, sum(wholes) if wholes else None)
        digits, places = max(left.digits, right.digits) + 1, max(left.places, right.places)
        return Size(digits, places, max(wholes) + 1 if wholes else None)

    def _one_of(self, values: Iterable[exp.Expr], apart: bool = False) -> Size | None:
        """One decimal among them makes them all decimal, unless they can be computed `apart`."""
        found = [self.size(value) for value in values]
        sizes = [size for size in found if size]
        if not sizes or len(sizes) < len(found):
            return None
        wholes = [size.whole for size in sizes if size.whole is not None]
        whole = max(wholes) if wholes and (apart or len(wholes) == len(sizes)) else None
        return Size(max(size.digits for size in sizes), max(size.places for size in sizes), whole)

    def _column(self, node: exp.Column) -> Size | None:
        relation = self.statement.relations.get(node.table)
        if not relation or node.name not in relation.columns:
            return None
        if relation.table:
            column = relation.field(node.name)
            return _BY_TYPE.get(column.type) if column else None
        selects = branches(relation.query) if relation.query else []
        if not all(isinstance(select, exp.Select) for select in selects):
            return None
        # A condition can be pushed into each branch of a UNION.
        position = relation.columns.index(node.name)
        return self._one_of((select.expressions[position] for select in selects), apart=True)

    def _folds_own_rows(self, aggregate: exp.Expr) -> bool:
        """An aggregate of an outer query's columns belongs to that query, and leaves its own with many rows."""
        select = _folding_select(aggregate)
        own = {relation.alias for relation in self.statement.sources(select)} if select else set()
        return bool(select) and all(column.table in own for column in aggregate.find_all(exp.Column))


def _folding_select(aggregate: exp.Expr) -> exp.Select | None:
    """The SELECT in whose list, HAVING or ORDER BY it stands. From anywhere else, MariaDB picks a query to fold."""
    node = aggregate
    while node.parent and not isinstance(node.parent, exp.Query):
        node = node.parent
        if is_aggregate(node):
            return None
    placed = node.arg_key in ("expressions", "having", "order")
    return node.parent if placed and isinstance(node.parent, exp.Select) else None


def _stands_for_a_value(query: exp.Expr) -> bool:
    above = query.parent
    if isinstance(above, exp.In) and query.arg_key == "query":
        return isinstance(query.this, exp.Subquery)
    if isinstance(above, exp.From | exp.Join | exp.CTE | exp.Subquery | exp.Exists | exp.Any | exp.All):
        return query.arg_key != "this"
    return above is not None and not isinstance(above, exp.SetOperation)


def _has_one_row(query: exp.Expr) -> bool:
    select = query.this if isinstance(query, exp.Subquery) else query
    if not isinstance(select, exp.Select) or (select is not query and query.args.get("limit")):
        return False
    limit = select.args.get("limit")
    if isinstance(limit, exp.Limit) and limit.expression.is_int and limit.expression.name == "1":
        return not limit.args.get("limit_options")
    folded = any(is_aggregate(node) for projection in select.expressions for node in own_nodes(projection))
    return folded and not select.args.get("group")


def _is_count(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal) and node.is_int and len(node.name) <= 2
