"""The one definition of an empty result: one in which nothing shows that a row matched."""

import re
from contextlib import suppress
from typing import Any

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.render.formats import number
from erp_ai.results import ROW_TYPE, Field, Result
from erp_ai.sql.functions import is_aggregate, name_of
from erp_ai.sql.names import is_result_id
from erp_ai.sql.parse import parse
from erp_ai.sql.statement import branches

_PERIOD_COLUMN = re.compile(r"(?:\w+_)?(?:day|week|month|quarter|year|period)", re.IGNORECASE)
_PERIOD_VALUE = re.compile(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])(?:-\d\d)?")
_PERIOD_FUNCTION = re.compile(r"YEAR|QUARTER|MONTH|WEEK|DAY|EXTRACT|DATE_FORMAT|STRFTIME|TO_CHAR|TIME_TO_STR")
_ZERO_TEXT = re.compile(r"-?0+(?:[.,]0+)?|")


def is_empty(result: Result) -> bool:
    """Return whether `result` has only a report's summary rows, or the zeros and NULLs of aggregates over no rows.

    Such zeros may be labelled by period, company, currency or constant text. Any other label identifies data, so a
    customer or a document whose amount is zero is a row.
    """
    rows = [row for row in result.rows if result.summary(row) in (None, "", "group")]
    if not rows:
        return True
    query = _parse_query(result)
    if query and _selects_rows(query):
        return False
    columns = [index for index, field in enumerate(result.fields) if field.name != ROW_TYPE]
    unlabelled = [index for index in columns if not _is_label(result, index, query)]
    measures = [index for index in unlabelled if result.fields[index].numeric or _is_aggregated(query, index)]
    if not measures:
        return all(row[index] in (None, "") for row in rows for index in columns)
    # The groups of a tree report are listed whether or not they have data.
    return all(_is_zero(row[index]) for row in rows for index in (measures if result.summary(row) else unlabelled))


def _parse_query(result: Result) -> exp.Query | None:
    """Return the statement whose output is `result`. A report has none, and that of a metric has other columns."""
    for dialect in ("mysql", "postgres", "tsql"):  # a result does not record its dialect
        with suppress(Fixable):
            query = parse(result.sql, dialect)
            return query if {each.alias for each in branches(query)[0].expressions} <= {"", *result.columns} else None
    return None


def _selects_rows(query: exp.Query) -> bool:
    """Return whether each output row is a table's own row, or a group that passed a HAVING condition."""
    if all(select.args.get("having") for select in branches(query)):
        return True
    tables = [table.name for table in query.find_all(exp.Table)]
    aggregates = (node for node in query.dfs(prune=lambda node: isinstance(node, exp.Where)) if is_aggregate(node))
    filtered = all(select.args.get("where") for select in branches(query))
    return bool(tables) and not any(aggregates) and (filtered or not any(map(is_result_id, tables)))


def _is_label(result: Result, index: int, query: exp.Query | None) -> bool:
    """Return whether column `index` would have its values even if no row matched."""
    field = result.fields[index]
    if _is_aggregated(query, index):
        return False
    if field.constant or field.link in ("Company", "Currency") or field.name == "currency":
        return True
    if any(_PERIOD_FUNCTION.match(name_of(node)) for node in _get_nodes(query, index) if isinstance(node, exp.Func)):
        return True
    return _is_period(field, [row[index] for row in result.rows])


def _is_period(field: Field, values: list[Any]) -> bool:
    if field.kind in ("money", "percent") or field.link or field.link_by:
        return False
    named = field.kind in ("date", "datetime") or _PERIOD_COLUMN.fullmatch(field.name)
    return bool(named) or all(_PERIOD_VALUE.fullmatch(str(value)) for value in values)


def _is_aggregated(query: exp.Query | None, index: int) -> bool:
    return any(map(is_aggregate, _get_nodes(query, index)))


def _get_nodes(query: exp.Query | None, index: int) -> list[exp.Expr]:
    """Return the nodes of the expression for output column `index`, or none if it is not known."""
    projections = branches(query)[0].expressions if query else []
    if index >= len(projections) or any(projection.is_star for projection in projections):
        return []
    return list(projections[index].dfs())


def _is_zero(cell: Any) -> bool:
    return cell is None or number(cell) == 0 or (isinstance(cell, str) and bool(_ZERO_TEXT.fullmatch(cell)))
