"""A metric's sums for one company, through `Source.query`, so within the user's rights."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from string import Template
from typing import Any

import sqlglot
from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.knowledge.erpnext import doctypes
from erp_ai.knowledge.metrics.amounts import Amounts, get_half_unit, get_significant_places
from erp_ai.knowledge.metrics.definitions import Metric
from erp_ai.knowledge.metrics.shown_reads import get_shown_reads
from erp_ai.knowledge.periods import Period
from erp_ai.results import MAX_ROWS, Result, exact
from erp_ai.source import Company, Source

Key = tuple[Any, ...]
MAX_TESTS = 16


def added(many: Sequence[Amounts]) -> Amounts:
    if len(many) == 1:
        return many[0]
    total: Amounts = defaultdict(Decimal)
    for amounts in many:
        for name, amount in amounts.items():
            total[name] += amount
    return total


def literal(value: object) -> str:
    return exp.Literal.string(str(value)).sql("mysql")


@dataclass
class Reader:
    """Runs a metric's statements, and remembers what they were."""

    source: Source
    metric: Metric
    statements: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    shown_reads: list[str] = field(default_factory=list)  # those behind the measures and dimensions
    titles: dict[tuple[str, Any], str] = field(default_factory=dict)  # by dimension and value
    links: dict[tuple[str, Any], str] = field(default_factory=dict)  # likewise: the doctype of a supplement's record
    notes: list[str] = field(default_factory=list)  # for the basis
    is_weighted: bool = False  # a weight has split the stored amounts
    partial: bool = False  # the ledger has entries of documents that the user may not see

    @cached_property
    def readable(self) -> set[str]:
        """The doctypes that the user can read."""
        return doctypes(self.source)

    def query(self, sql: str, is_displayed: bool = True) -> Result:
        """Takes MariaDB's SQL, whatever the source. A statement that `is_displayed` becomes part of `Result.sql`."""
        if self.source.dialect != "mysql":
            sql = sqlglot.transpile(sql, read="mysql", write=self.source.dialect, pretty=True)[0]
        result = self.source.query(sql)
        if result.truncated:
            raise Fixable(f"That makes over {MAX_ROWS:,} rows. Use a shorter period, a filter or fewer dimensions.")
        if is_displayed:
            self.statements.append(sql)
        self.reads += result.reads
        return result

    def sums(
        self,
        company: Company,
        periods: Sequence[Period],
        by: Sequence[str],
        measures: Sequence[str],
        filters: Mapping[str, Sequence[str]],
    ) -> list[dict[Key, Amounts]]:
        """For each period, the measures by the values of the dimensions. Periods are in order and do not overlap."""
        parts = self.sum_rows(self.metric, company, periods, by, measures, filters)
        if supplement := self._get_readable_supplement():
            extra_parts = self.sum_rows(supplement, company, periods, by, measures, filters)
            parts = [_merge_sums(sums, extra) for sums, extra in zip(parts, extra_parts, strict=True)]
            if keys := [key for extra in extra_parts for key in extra]:
                self.notes.append(f"includes {supplement.about}")
            for index, name in enumerate(by):
                if (link := supplement.dimensions[name].link) != self.metric.dimensions[name].link:
                    self.links.update({(name, key[index]): link for key in keys})
        return [_drop_zero_sums(sums, company) for sums in parts]

    def sum_rows(
        self,
        metric: Metric,
        company: Company,
        periods: Sequence[Period],
        by: Sequence[str],
        measures: Sequence[str],
        filters: Mapping[str, Sequence[str]],
    ) -> list[dict[Key, Amounts]]:
        """Return `sums` of the rows of `metric` alone, which is `self.metric` or its supplement."""
        distinct = list(dict.fromkeys(period[:2] for period in periods))
        found: dict[object, dict[Key, Amounts]] = defaultdict(dict)
        for spans in [distinct] if metric.time == "flow" else [[span] for span in distinct]:
            result = self.query(self._statement(metric, company, spans, by, measures, filters))
            at = {column: position for position, column in enumerate(result.columns)}
            keys, totals = [at[f"by_{name}"] for name in by], {name: at[f"total_{name}"] for name in measures}
            titles = [(name, at[f"by_{name}"], at[f"title_{name}"]) for name in by if f"title_{name}" in at]
            ends = [str(end) for _, end in spans]
            # Without GROUP BY, no rows sum to one row of NULL.
            rows = [row for row in result.rows if any(row[position] is not None for position in totals.values())]
            if rows or metric.source == self.metric.source:
                self.shown_reads += get_shown_reads(self.metric, result)
            for row in rows:
                if "visible" in at and not row[at["visible"]]:
                    self.partial = True
                else:
                    amounts = {name: exact(row[position] or 0) for name, position in totals.items()}
                    sums = found[spans[bisect_left(ends, str(row[at["day"]])[:10]) if "day" in at else 0]]
                    key = tuple([row[position] or None for position in keys])
                    sums[key] = added([sums[key], amounts]) if key in sums else amounts  # NULL and '' are one key
                    for name, value, title in titles:
                        self.titles[name, row[value]] = row[title] or ""
        return [found[period[:2]] for period in periods]

    def _get_readable_supplement(self) -> Metric | None:
        supplement = self.metric.supplement
        if supplement and supplement.tables() - self.readable:
            if self.source.profile().desk:  # elsewhere, the table does not exist
                self.notes.append(f"leaves out any {supplement.about}, which you may not read")
            return None
        return supplement

    def _statement(
        self,
        metric: Metric,
        company: Company,
        spans: Sequence[tuple[Any, Any]],
        by: Sequence[str],
        measures: Sequence[str],
        filters: Mapping[str, Sequence[str]],
    ) -> str:
        dimensions = metric.dimensions
        groups = {f"by_{name}": dimensions[name].sql for name in by}
        if len(spans) > 1:
            # The bare date is quicker to group by, but with a dimension it could make too many rows.
            bare = not by or all(start == end for start, end in spans)
            groups["day"] = metric.date if bare else _last_day(metric.date, [end for _, end in spans])
        if visible := self._visible():
            groups["visible"] = f"CASE WHEN {visible} THEN 1 ELSE 0 END"
        titles = {f"title_{name}": f"MAX({dimensions[name].title})" for name in by if dimensions[name].title}
        where = [*metric.where, *(f"{dimensions[name].sql} IN ($filter_{name})" for name in filters)]
        if metric.date:
            where.append(f"{metric.date} <= $end" if metric.time == "balance" else _within(metric.date, spans))
        summed = {name: metric.measures[name] for name in measures}
        used = [*groups.values(), *titles.values(), *where, *(each.sql for each in summed.values())]
        joins = metric.joined(used)
        weights = "".join(f" * {weight}" for alias, weight in metric.weights.items() if alias in joins)
        self.is_weighted |= bool(weights)
        sums = {
            f"total_{name}": f"SUM(({each.by_line if each.by_line and 'line' in joins else each.sql}){weights})"
            for name, each in summed.items()
        }
        days = sum((end - start).days + 1 for start, end in spans)
        lines = [
            "SELECT " + ", ".join(f"{sql} AS {alias}" for alias, sql in (groups | titles | sums).items()),
            f"FROM {metric.rows([*used, *joins.values()], days)}",
            *joins.values(),
            "WHERE " + " AND ".join(where) if where else "",
            "GROUP BY " + ", ".join(str(position + 1) for position in range(len(groups))) if groups else "",
        ]
        values = {"company": company.name, "finance_book": company.finance_book}
        values |= {"start": spans[0][0], "end": spans[-1][1]}
        return Template("\n".join(filter(None, lines))).substitute(
            {name: literal(value) for name, value in values.items()},
            **{f"filter_{name}": ", ".join(map(literal, names)) for name, names in filters.items()},
        )

    def _visible(self) -> str:
        """An auditor reads the ledger and no invoices, and ERPNext shows them all of it."""
        vouchers = [doctype for doctype in self.metric.vouchers if doctype in self.readable]
        self.reads += vouchers  # the figures hold only while the user's rights to these do, looked up or not
        return " AND ".join(
            f"(entry.voucher_type <> '{doctype}' OR entry.voucher_no IN (SELECT name FROM `tab{doctype}`))"
            for doctype in vouchers
            if self.source.hides_rows(doctype)
        )


def _merge_sums(first: dict[Key, Amounts], second: dict[Key, Amounts]) -> dict[Key, Amounts]:
    return first | {key: added([first.get(key, {}), amounts]) for key, amounts in second.items()}


def _drop_zero_sums(sums: Mapping[Key, Amounts], company: Company) -> dict[Key, Amounts]:
    smallest = get_half_unit(get_significant_places(company))
    return {key: amounts for key, amounts in sums.items() if any(abs(each) >= smallest for each in amounts.values())}


def _last_day(column: str, ends: Sequence[Any]) -> str:
    """The end of the span that a date is in. Many spans are halved, so that no row is tested against them all."""
    if len(ends) <= MAX_TESTS:
        return "CASE " + " ".join(f"WHEN {column} <= '{end}' THEN '{end}'" for end in ends) + " END"
    early, late = ends[: len(ends) // 2], ends[len(ends) // 2 :]
    return f"CASE WHEN {column} <= '{early[-1]}' THEN {_last_day(column, early)} ELSE {_last_day(column, late)} END"


def _within(column: str, spans: Sequence[tuple[Any, Any]]) -> str:
    """Spans that touch are tested as one."""
    runs = [list(spans[0])]
    for start, end in spans[1:]:
        if (start - runs[-1][1]).days <= 1:
            runs[-1][1] = end
        else:
            runs.append([start, end])
    return "(" + " OR ".join(f"{column} BETWEEN '{start}' AND '{end}'" for start, end in runs) + ")"
