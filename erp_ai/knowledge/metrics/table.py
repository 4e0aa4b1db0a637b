"""From sums to the table that people read: ranking, shares, growth and totals. Unlike units are never added up."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from heapq import nsmallest
from typing import Any, NamedTuple

from erp_ai.knowledge.metrics.amounts import (
    ZERO,
    Amounts,
    get_currency_precision,
    get_significant_places,
    round_half_up,
)
from erp_ai.knowledge.metrics.definitions import Metric
from erp_ai.knowledge.metrics.sums import added
from erp_ai.results import Field, Kind
from erp_ai.source import Company

PLACES = {"quantity": 6, "percent": 2}


class Line(NamedTuple):
    company: Company
    part: tuple[Any, str]  # the start and the label of its period
    values: dict[str, Any]  # by dimension
    amounts: Amounts
    earlier: Amounts

    @property
    def subject(self) -> tuple[Any, ...]:
        return self.company.name, *self.values.values()


@dataclass(frozen=True)
class Layout:
    metric: Metric
    lines: Sequence[Line]
    companies: Sequence[Company]
    by: Sequence[str]
    measures: Sequence[str]
    titles: Mapping[tuple[str, Any], str]
    grain: str | None
    shares: bool
    compared: bool
    top: int | None
    lowest: bool
    links: Mapping[tuple[str, Any], str]  # by dimension and value: the doctype, where it is not the dimension's `link`
    is_weighted: bool

    @cached_property
    def shown(self) -> list[Line]:
        """Ranked within each unit. With a grain and dimensions, a subject is kept or dropped for all its periods."""
        by_subject = bool(self.grain and self.shares)
        groups: dict[Any, list[Line]] = defaultdict(list)
        for position, line in enumerate(self.lines):
            groups[line.subject if by_subject else position].append(line)
        main, sign = self.metric.main, 1 if self.lowest else -1
        last = max((line.part for line in self.lines), default=None)
        every_part = not by_subject or self.metric.time == "flow"

        def rank(lines: list[Line]) -> tuple[Decimal, str]:
            size = self._value(main, added([line.amounts for line in lines if every_part or line.part == last]))
            return sign * (size or ZERO), str(lines[0].subject)

        alike: dict[Any, list[list[Line]]] = defaultdict(list)
        for lines in groups.values():
            alike[self.get_unit(lines[0], main)].append(lines)
        units = sorted(alike, key=lambda unit: (unit != self.companies[0].currency, unit))
        ranked = (nsmallest(self.top or len(groups), alike[unit], key=rank) for unit in units)
        kept = [line for each in ranked for lines in each for line in lines]
        return kept if self.top and not by_subject else sorted(kept, key=self._natural_order)

    @cached_property
    def fields(self) -> list[Field]:
        currencies = {company.currency for company in self.companies}
        money: dict[str, Any] = {"currency_by": "currency"} if len(currencies) > 1 else {"currency": min(currencies)}
        fields = [Field(self.grain)] if self.grain else []
        fields += [Field("company", link="Company")] * (len(self.companies) > 1)
        for name in self.by:
            dimension = self.metric.dimensions[name]
            label = "UOM" if name == "uom" else ""
            if any((name, line.values[name]) in self.links for line in self.shown):
                fields += [Field(name, link_by=f"{name}_type"), Field(f"{name}_type")]
            else:
                fields.append(Field(name, dimension.kind, label, link=dimension.link, link_by=dimension.link_by))
            if any(self._title(line, name) not in ("", line.values[name]) for line in self.shown):
                fields.append(Field(f"{name}_name"))
        fields += [Field("currency")] * (len(currencies) > 1)

        def measure(name: str, like: str) -> Field:
            kind = self.metric.measures[like].kind
            shown_as: Kind = "number" if kind == "quantity" else kind
            return Field(name, shown_as, **(money if kind == "money" else {}))

        main, *others = self.measures
        fields.append(measure(main, main))
        fields += [Field("share", "percent")] * self.shares
        if self.compared:
            fields += [measure("previous", main), measure("change", main), Field("growth", "percent")]
        return fields + [measure(name, name) for name in others]

    @property
    def rows(self) -> list[list[Any]]:
        rows = []
        for line in self.shown:
            cells = {str(self.grain): line.part[1], "company": line.company.name, "currency": line.company.currency}
            cells |= {f"{name}_type": self._get_doctype(line, name) for name in self.by}
            cells |= {f"{name}_name": self._title(line, name) for name in self.by} | line.values
            figures = self._figures([line])
            rows.append([figures.get(field.name, cells.get(field.name)) for field in self.fields])
        return rows

    def totals(self, lines: Sequence[Line]) -> dict[str, Decimal]:
        """Balances on different dates have no total."""
        if not lines or (self.grain and self.metric.time != "flow"):
            return {}
        return {name: value for name, value in self._figures(lines).items() if value is not None}

    def _figures(self, lines: Sequence[Line]) -> dict[str, Decimal | None]:
        main, amounts = self.metric.main, added([line.amounts for line in lines])
        alike = [name for name in self.measures if len(lines) == 1 or self._has_one_unit(lines, name)]

        def rounded(name: str, value: Decimal | None) -> Decimal | None:
            return None if value is None else self._round_measure(name, value, lines[0].company)

        figures = {name: rounded(name, self._value(name, amounts)) for name in alike}
        if (now := figures.get(main)) is None:
            return figures
        if self.shares and len({line.part for line in lines}) == 1:
            figures["share"] = _round(_percent(now, self._wholes[lines[0].part, self.get_unit(lines[0], main)]), 2)
        if self.compared:
            then = rounded(main, self._value(main, added([line.earlier for line in lines]))) or ZERO
            figures |= {"previous": then, "change": now - then, "growth": _round(_percent(now - then, abs(then)), 2)}
        return figures

    def _round_measure(self, name: str, value: Decimal, company: Company) -> Decimal:
        """A sum of stored amounts keeps every decimal place that they have. A computed amount takes the currency's."""
        measure = self.metric.measures[name]
        if measure.kind in PLACES:
            return round_half_up(value, PLACES[measure.kind])
        rounded = round_half_up(value, get_currency_precision(company))
        stored = round_half_up(value, get_significant_places(company))
        return rounded if measure.rounded or self.is_weighted or rounded == stored else stored.normalize()

    def _has_one_unit(self, lines: Sequence[Line], measure: str) -> bool:
        """Quantities that have no unit of measure are not known to be alike."""
        units = {self.get_unit(line, measure) for line in lines}
        return len(units) == 1 and "" not in units

    @cached_property
    def _wholes(self) -> dict[Any, Decimal]:
        """What a share is of: all rows of the period, shown or not."""
        wholes: dict[Any, Decimal] = defaultdict(Decimal)
        main = self.metric.main
        for line in self.lines:
            wholes[line.part, self.get_unit(line, main)] += self._value(main, line.amounts) or 0
        return wholes

    def _value(self, name: str, amounts: Amounts) -> Decimal | None:
        measure = self.metric.measures[name]
        if not (operands := measure.difference or measure.ratio):
            return amounts.get(name, ZERO)
        left, right = (self._value(operand, amounts) or ZERO for operand in operands)
        return left - right if measure.difference else _percent(left, right)

    def get_unit(self, line: Line, measure: str) -> str:
        is_quantity = self.metric.measures[measure].kind == "quantity"
        return str(line.values["uom"] or "") if is_quantity else line.company.currency

    def _get_doctype(self, line: Line, name: str) -> str:
        return self.links.get((name, line.values[name]), self.metric.dimensions[name].link)

    def _title(self, line: Line, name: str) -> str:
        return self.titles.get((name, line.values[name]), "")

    def _natural_order(self, line: Line) -> tuple[Any, ...]:
        """Periods, and a leading ageing range or date, read in their own order. Ties keep their rank."""
        dimension = self.metric.dimensions[self.by[0]] if self.by else None
        if dimension and dimension.options:
            return line.part, dimension.options.index(line.values[self.by[0]])
        return line.part, str(line.values[self.by[0]]) if dimension and dimension.kind == "date" else ""


def _percent(part: Decimal, whole: Decimal) -> Decimal | None:
    return 100 * part / whole if whole > 0 else None


def _round(value: Decimal | None, places: int) -> Decimal | None:
    return None if value is None else round_half_up(value, places)
