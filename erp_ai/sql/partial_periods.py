"""Label the week, month, quarter or year that a date bound of a grouped statement covers only in part.

    SELECT DATE_FORMAT(posting_date, '%Y-%m') ... WHERE posting_date >= '2026-01-08' GROUP BY 1
    2026-01: from 2026-01-08

The database evaluates the statement's own GROUP BY keys on the days around each bound. A period is partial if the day
outside the bound has the same keys as the day inside, so any dialect, week mode or fiscal calendar works.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any, NamedTuple

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.results import Field, Result, to_wire
from erp_ai.source import Source, Stored
from erp_ai.sql import facts
from erp_ai.sql.functions import is_aggregate, name_of
from erp_ai.sql.grain import Cell, cell, cells
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.names import unique
from erp_ai.sql.pipeline import prepare, within_depth
from erp_ai.sql.statement import branches, column, generate

MAX_GROUPINGS = 6  # for one statement; each costs up to three queries
_MAX_NODES = 500  # in an expression whose subquery columns have been inlined
_WEEK, _YEAR = 7, 365  # days
# In days from a bound, positive into its range. A key that is unchanged at both distant offsets of one side has no end
# there. They are half a year apart, because a key such as QUARTER(date) recurs every year.
_NEAR_OFFSETS = frozenset(range(1 - _WEEK, _WEEK))
_DISTANT_OFFSETS = ({400, 583}, {-400, -583})
_OFFSETS = sorted(_NEAR_OFFSETS.union([_YEAR], *_DISTANT_OFFSETS))


class Grouping(NamedTuple):
    date_cell: Cell
    keys: list[exp.Expr]  # the GROUP BY keys that depend on `date_cell` alone
    select: exp.Expr


class Bound(NamedTuple):
    day: date  # included in the range
    direction: int  # 1 for a lower bound, -1 for an upper bound


class PartialPeriod(NamedTuple):
    name: str
    extent: str  # "from 2026-01-08"
    row_indexes: list[int]  # empty if the result's columns do not identify the period


def label_partial_periods(result: Result, source: Source, stored: Stored | None = None) -> Result:
    """Return the `result` of a query with its partial periods named in its basis and in an added column."""
    if not result.rows:
        return result
    with within_depth():
        lineage = Lineage(prepare(result.sql, source, stored), source, look_ups=0)
        periods = list(_PeriodFinder(lineage, stored, result).find_periods())
    extents: dict[str, dict[str, None]] = {}
    row_extents: dict[int, dict[str, None]] = {}
    for period in periods:
        extents.setdefault(period.name, {})[period.extent] = None
        for index in period.row_indexes:
            row_extents.setdefault(index, {})[period.extent] = None
    notes = [_("{0} is a partial period ({1}).", name, ", ".join(texts)) for name, texts in extents.items()]
    result = replace(result, basis=" ".join([result.basis, *notes]).strip())
    if not row_extents:
        return result
    name = unique("partial_period", {taken.lower() for taken in result.columns})
    rows = [[*row, ", ".join(row_extents.get(index, ())) or None] for index, row in enumerate(result.rows)]
    field = Field(name, label=_("Partial Period"), annotation="period")
    column_reads = {**result.column_reads, name: ()} if result.column_reads else {}
    return replace(result, fields=[*result.fields, field], rows=rows, column_reads=column_reads)


class _PeriodFinder:
    def __init__(self, lineage: Lineage, stored: Stored | None, result: Result) -> None:
        self._lineage, self._statement, self._stored, self._result = lineage, lineage.statement, stored, result
        self._roots = branches(self._statement.tree)
        self._relations = [relation for root in self._roots for relation in self._statement.feeding(root)]

    def find_periods(self) -> Iterator[PartialPeriod]:
        for grouping in islice(self._find_groupings(), MAX_GROUPINGS):
            bounds = self._get_bounds(grouping)
            spans_year = len(bounds) < 2 or (bounds[1].day - bounds[0].day).days > _YEAR - 31
            for bound in bounds:
                with suppress(OverflowError):  # a bound such as 9999-12-31
                    yield from self._find_period(grouping, bound, spans_year)

    def _find_groupings(self) -> Iterator[Grouping]:
        grain = self._lineage.grain
        for select in {id(relation.select): relation.select for relation in self._relations}.values():
            by_cell: dict[Cell, list[exp.Expr]] = {}
            for key in map(self._inline_columns, grain.keys(select) or ()):
                if date_cell := self._get_date_cell(key):
                    by_cell.setdefault(date_cell, []).append(key)
            fixed = grain.fixed(select, grain.keys(select) or ())
            own_aliases = {relation.alias for relation in self._statement.sources(select)}
            for date_cell, keys in by_cell.items():
                if not any(map(cell, keys)) and not (date_cell.alias in own_aliases and fixed.covers([date_cell])):
                    yield Grouping(date_cell, keys, select)

    def _get_date_cell(self, node: exp.Expr) -> Cell | None:
        """Return the date column that `node` is a scalar function of, if it reads no other."""
        used = cells(node)
        if len(used) != 1 or node.find(exp.Query, exp.Window) or any(map(is_aggregate, node.walk())):
            return None
        (date_cell,) = used
        return date_cell if self._lineage.value(column(*date_cell)).kind in ("date", "datetime") else None

    def _inline_columns(self, node: exp.Expr) -> exp.Expr:
        """Return a copy of `node` in which each column of a subquery with one branch is replaced by its definition."""

        def get_definition(part: exp.Expr) -> exp.Expr:
            relation = self._statement.relations.get(part.table) if isinstance(part, exp.Column) else None
            selects = branches(relation.query) if relation and relation.query else []
            if not relation or len(selects) != 1 or not isinstance(selects[0], exp.Select):
                return part
            definition: exp.Expr = selects[0].expressions[relation.columns.index(part.name)].this.copy()
            return exp.Paren(this=definition) if isinstance(definition, exp.Binary) else definition

        for _relation in self._relations:
            inlined = node.transform(get_definition)
            if inlined == node or len(list(inlined.walk())) > _MAX_NODES:
                break
            node = inlined
        return node

    def _get_bounds(self, grouping: Grouping) -> list[Bound]:
        """Return the tightest lower and upper bounds. Today ends a range of dates on which documents are posted."""
        value = self._lineage.value(column(*grouping.date_cell))
        comparisons = list(self._find_comparisons(grouping, {grouping.date_cell, *value.origins}))
        limits = self._evaluate([limit for _operator, limit in comparisons])
        days: dict[int, list[date]] = {1: [], -1: []}
        for (operator, _limit), limit in zip(comparisons, limits, strict=False):
            with suppress(ValueError, OverflowError):
                bound = _to_bound(operator, datetime.fromisoformat(str(limit)[:19]), value.kind == "datetime")
                days[bound.direction].append(bound.day)
        today = self._lineage.source.profile().today
        if (days[1] or days[-1]) and any(origin.column in facts.POSTING_DATES for origin in value.origins):
            days[-1] += [today] if max(days[1], default=today) <= today else []
        return [Bound(pick(days[direction]), direction) for direction, pick in ((1, max), (-1, min)) if days[direction]]

    def _find_comparisons(self, grouping: Grouping, date_cells: set[Cell]) -> Iterator[tuple[type, exp.Expr]]:
        """Yield the operator and the right operand of each condition `date <operator> constant`."""
        mirrored: dict[type, type] = {exp.GT: exp.LT, exp.GTE: exp.LTE, exp.LT: exp.GT, exp.LTE: exp.GTE}
        relations = self._statement.feeding(grouping.select)
        conditions = {id(node): node for relation in relations for node in self._lineage.grain.conditions(relation)}
        for node in conditions.values():
            candidates: list[tuple[exp.Expr, type, exp.Expr]] = []
            if isinstance(node, exp.Between) and not node.args.get("negate"):
                candidates = [(node.this, exp.GTE, node.args["low"]), (node.this, exp.LTE, node.args["high"])]
            elif type(node) in mirrored:
                left, right = node.this, node.expression
                candidates = [(left, type(node), right), (right, mirrored[type(node)], left)]
            for operand, operator, limit in candidates:
                if cell(_strip_date_cast(self._inline_columns(operand))) in date_cells:
                    limit = self._inline_columns(limit)
                    if {used.alias for used in cells(limit)} <= {table.alias for table in limit.find_all(exp.Table)}:
                        yield operator, limit

    def _find_period(self, grouping: Grouping, bound: Bound, spans_year: bool) -> Iterator[PartialPeriod]:
        """Yield the period that `bound` cuts, if there is one and the result can include it."""
        items = self._roots[0].expressions if len(self._roots) == 1 else []
        inlined = ((index, self._inline_columns(item.this)) for index, item in enumerate(items))
        outputs = {index: node for index, node in inlined if self._get_date_cell(node) == grouping.date_cell}
        days = {offset: bound.day + timedelta(offset * bound.direction) for offset in _OFFSETS}
        requests = [(node, offset) for node in grouping.keys for offset in _OFFSETS]
        requests += [(node, offset) for node in outputs.values() for offset in (0, _YEAR)]
        requests = list(dict.fromkeys(requests))
        if not (answers := self._evaluate([self._substitute_day(node, days[offset]) for node, offset in requests])):
            return
        values = dict(zip(requests, map(to_wire, answers), strict=True))

        def get_values(nodes: Sequence[exp.Expr], offset: int) -> list[Any]:
            return [values[node, offset] for node in nodes]

        inside = {offset for offset in _OFFSETS if get_values(grouping.keys, offset) == get_values(grouping.keys, 0)}
        is_period = len(inside & _NEAR_OFFSETS) >= _WEEK and not any(side <= inside for side in _DISTANT_OFFSETS)
        if not is_period or -1 not in inside:
            return
        shown = list(outputs.values())
        is_identified = bool(shown) and not (spans_year and get_values(shown, 0) == get_values(shown, _YEAR))
        is_identified = is_identified or (bool(shown) and _YEAR in inside)
        expected, rows = get_values(shown, 0), enumerate(self._result.rows)
        row_indexes = [index for index, row in rows if [to_wire(row[position]) for position in outputs] == expected]
        if row_indexes:
            parts = expected if is_identified else get_values(grouping.keys, 0)
            name = " / ".join(map(str, parts))
            if is_identified and len(parts) == 1 and len(name) <= 2:  # the number of a week, a month or a quarter
                name = f"{self._result.columns[min(outputs)]} {name}"
            yield PartialPeriod(name, self._describe_bound(bound), row_indexes if is_identified else [])

    def _describe_bound(self, bound: Bound) -> str:
        if bound.direction > 0:
            return _("from {0}", bound.day)
        return _("to date") if bound.day == self._lineage.source.profile().today else _("to {0}", bound.day)

    def _substitute_day(self, node: exp.Expr, day: date) -> exp.Expr:
        text = exp.Literal.string(day.isoformat())
        literal = text if self._statement.dialect == "sqlite" else exp.cast(text, "date")
        return node.transform(lambda part: literal.copy() if isinstance(part, exp.Column) else part)

    def _evaluate(self, nodes: Sequence[exp.Expr]) -> list[Any]:
        """Return the value of each constant expression in `nodes`, or an empty list if they cannot be evaluated."""
        items = [exp.alias_(node, f"value_{index}") for index, node in enumerate(nodes)]
        with suppress(Fixable):
            if items:
                sql = generate(exp.Select(expressions=items), self._statement.dialect)
                return self._lineage.source.query(sql, self._stored).rows[0]
        return []


def _strip_date_cast(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.Cast) or (name_of(node) == "DATE" and len(node.expressions) == 1):
        return next(node.iter_expressions())
    return node


def _to_bound(operator: type, limit: datetime, has_time: bool) -> Bound:
    """Return the first or last day that satisfies `column <operator> limit`. `has_time` is for a datetime column."""
    day, is_midnight = limit.date(), limit.time() == time.min
    if operator in (exp.LT, exp.LTE):
        return Bound(day - timedelta(operator is exp.LT and is_midnight), -1)
    is_excluded = limit.time() >= time(23, 59) if has_time else operator is exp.GT or not is_midnight
    return Bound(day + timedelta(is_excluded), 1)
