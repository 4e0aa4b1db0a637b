"""A chart's data, taken from a result or from what the model wrote. No chart has two units or currencies."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.render.blocks import Spec
from erp_ai.render.chart_markup import ROUND, Chart, ChartGroup, Plot
from erp_ai.render.chart_markup import Point as Point
from erp_ai.render.chart_markup import Series as Series
from erp_ai.render.formats import Column, format_number, is_quantity, label, number
from erp_ai.render.tables import column_named
from erp_ai.render.units import ColumnUnits, Unit, get_dimension, get_unit_from_name
from erp_ai.results import Result
from erp_ai.source import Profile

MAX_SLICES = 10  # the palette has as many colours
MAX_POINTS = {"bar": 100, "line": 1_000, "pie": MAX_SLICES, "donut": MAX_SLICES}
MAX_SERIES = 20
MAX_CHARTS = 4  # for one block
ALIASES = {"doughnut": "donut", "column": "bar", "area": "line"}
NO_NUMBERS = "There are no numbers to draw."
UNKNOWN_UNIT = "Figures whose currency or unit is not known are not charted."
INCOMPARABLE = "There is no chart, because each figure has its own currency or unit."

Row = list[Any]


def chart_type(spec: Spec) -> str:
    kind = ALIASES.get(spec.type.lower(), spec.type.lower())
    if kind not in MAX_POINTS:
        raise Fixable(f"type must be one of: {', '.join(MAX_POINTS)}.")
    return kind


def from_result(spec: Spec, result: Result, profile: Profile) -> ChartGroup:
    return _ResultCharts(spec, result, profile).build_group()


def from_values(spec: Spec, labels: list[str], series: list[Series]) -> ChartGroup:
    if any(len(each.points) != len(labels) for each in series):
        raise Fixable("Each dataset needs one value for each label.")
    if len(labels) > max(MAX_POINTS.values()) or len(series) > MAX_SERIES:
        raise Fixable("There are too many values to draw.")
    if len({unit.code for unit in map(get_unit_from_name, labels) if unit.code}) > 1:
        raise Fixable("The labels name several currencies. Draw one chart for each.")
    by_unit: dict[Unit, list[Series]] = {}
    for each in series:
        if any(point.value is not None for point in each.points):
            by_unit.setdefault(get_unit_from_name(each.name), []).append(each)
    if not by_unit:
        raise Fixable(NO_NUMBERS)
    charts = []
    for unit, alike in by_unit.items():
        plot = Plot(labels, alike)
        slices = _get_slices(plot, lambda total: "")  # the table below has each value in the remainder
        charts.append(Chart(_get_drawable_type(chart_type(spec), slices), plot, slices, unit.code))
    return ChartGroup(charts)


class _ResultCharts:
    def __init__(self, spec: Spec, result: Result, profile: Profile) -> None:
        self._result, self._profile, self._type = result, profile, chart_type(spec)
        self._x, self._ys, self._by = _axes(spec, result, profile)
        # A report's total would dwarf its rows. Some reports are nothing but summary rows, though.
        self._rows = [row for row in result.rows if not result.summary(row)] or result.rows
        self._within_limit = {id(row) for row in self._rows[: spec.limit]}
        self._annotation_indexes = [
            index for index, field in enumerate(result.fields) if field.annotation in ("status", "period")
        ]

    def build_group(self) -> ChartGroup:
        by_unit = self._split_by_unit()
        shown = {unit: cells for unit, cells in by_unit.items() if self._count_points(cells)}
        if not shown:
            raise Fixable(NO_NUMBERS)
        known = {unit: cells for unit, cells in shown.items() if unit.known}
        if len(known) > 1 and all(self._count_points(cells) == 1 for cells in known.values()):
            return ChartGroup([], [_(INCOMPARABLE)])
        notes = [_(UNKNOWN_UNIT)] if len(known) < len(shown) else []
        if len(known) > MAX_CHARTS:
            notes.append(_("Only {0} of the {1} currencies and units are charted.", MAX_CHARTS, len(known)))
        return ChartGroup([self._build_chart(*each) for each in list(known.items())[:MAX_CHARTS]], notes)

    def _split_by_unit(self) -> dict[Unit, dict[Column, list[Row]]]:
        """Return, for each unit, the rows in which each y column has that unit."""
        by_unit: dict[Unit, dict[Column, list[Row]]] = {}
        for y in self._ys:
            column_units = ColumnUnits(self._result, y)
            units = [column_units.get_unit(row) for row in self._rows]
            values = [number(row[y.position]) for row in self._rows]
            used = {unit for unit, value in zip(units, values, strict=True) if value}
            used = used or {unit for unit, value in zip(units, values, strict=True) if value is not None}
            for row, unit in zip(self._rows, units, strict=True):
                # A zero or a gap stays on the only axis that its column has, whatever its own unit.
                for target in used if len(used) == 1 else used & {unit}:
                    by_unit.setdefault(target, {}).setdefault(y, []).append(row)
        return by_unit

    def _count_points(self, cells: dict[Column, list[Row]]) -> int:
        values = (row[y.position] for y, rows in cells.items() for row in rows if id(row) in self._within_limit)
        return sum(number(value) is not None for value in values)

    def _build_chart(self, unit: Unit, cells: dict[Column, list[Row]]) -> Chart:
        members = {y: set(map(id, rows)) for y, rows in cells.items()}
        all_rows = [row for row in self._rows if any(id(row) in ids for ids in members.values())]
        rows = [row for row in all_rows if id(row) in self._within_limit]
        groups = _pivot(rows, self._x, self._by) if self._by else [{"": row} for row in rows]
        names = list(dict.fromkeys(name for group in groups for name in group))
        if len(names) * len(cells) > MAX_SERIES:
            raise Fixable(f"A chart can have at most {MAX_SERIES} series.")

        def get_point(y: Column, row: Row | None) -> Point:
            value = number(row[y.position]) if row and id(row) in members[y] else None
            return Point() if value is None else Point(value, _format_value(y, value, unit))

        def get_plot(groups: list[dict[str, Row]]) -> Plot:
            series = [
                Series(
                    name if name and len(self._ys) == 1 else f"{name} {_get_series_name(y, unit)}".lstrip(),
                    [get_point(y, group.get(name)) for group in groups],
                )
                for y in cells
                for name in names
            ]
            return Plot([self._get_label(next(iter(group.values()))) for group in groups], series)

        slices = None
        if len(names) * len(cells) == 1 and not self._result.truncated:
            # Every row is part of the whole, so those past the block's limit go in the remainder.
            (y,) = cells
            plot = get_plot(groups[: MAX_POINTS["bar"]] if self._type not in ROUND else groups)
            excluded = [number(row[y.position]) or Decimal(0) for row in all_rows if id(row) not in self._within_limit]
            if len(plot.labels) == len(groups):
                slices = _get_slices(plot, lambda total: _format_value(y, total, unit), excluded)
        kind = _get_drawable_type(self._type, slices)
        drawn = groups[: MAX_POINTS[kind]]
        is_percent = all(y.field.kind == "percent" for y in cells)
        chart = Chart(kind, get_plot(drawn), slices, "%" if is_percent else unit.code)
        row_count = sum(map(len, drawn))
        if kind not in ROUND and (row_count < len(all_rows) or self._result.truncated):
            count = format_number(row_count, self._profile.number_format)
            chart.notes.append(_("The chart shows {0} of the rows; the others were left out.", count))
        return chart

    def _get_label(self, row: Row) -> str:
        statuses = [f"({_(str(row[index]))})" for index in self._annotation_indexes if row[index]]
        return " ".join([self._x.cell(row) or _("(blank)"), *statuses])


def _get_drawable_type(kind: str, slices: Plot | None) -> str:
    return "bar" if kind in ROUND and not slices else kind


def _get_slices(
    plot: Plot, format_total: Callable[[Decimal], str], excluded: list[Decimal] | None = None
) -> Plot | None:
    """Return `plot` as at most `MAX_SLICES` slices, of which one holds the smallest values and those `excluded`.

    Return None for several series or a negative value, which slices cannot show.
    """
    name, points = plot.series[0]
    values = [point.value or Decimal(0) for point in points]
    remainder = [value for value in excluded or () if value]
    if len(plot.series) > 1 or min(values + remainder) < 0 or not any(values):
        return None
    indexes = [index for index, value in enumerate(values) if value]
    if len(indexes) + bool(remainder) > MAX_SLICES:
        indexes.sort(key=lambda index: -values[index])
        remainder += [values[index] for index in indexes[MAX_SLICES - 1 :]]
        del indexes[MAX_SLICES - 1 :]
    labels, slices = [plot.labels[index] for index in indexes], [points[index] for index in indexes]
    if remainder:
        total = sum(remainder, Decimal(0))
        labels.append(_("{0} more", len(remainder)))
        slices.append(Point(total, format_total(total)))
    return Plot(labels, [Series(name, slices)])


def _format_value(column: Column, value: Decimal, unit: Unit) -> str:
    return column.text(value, unit.code) if unit.dimension == "money" else f"{column.text(value)} {unit.code}".rstrip()


def _get_series_name(column: Column, unit: Unit) -> str:
    name = label(column.field)
    return name if unit.code in name else f"{name} ({unit.code})"


def _axes(spec: Spec, result: Result, profile: Profile) -> tuple[Column, list[Column], Column | None]:
    def column(name: str) -> Column:
        return Column(result, column_named(result, name), profile, result.rows[: MAX_POINTS["line"]])

    by = column(spec.series) if spec.series else None
    selected = [field.name for field in result.fields if not field.annotation]
    free = [name for name in selected if not by or name != by.field.name] or result.columns
    quantities = [name for name in free if is_quantity(result, result.columns.index(name))]
    x = column(spec.x or next((name for name in free if name not in quantities), free[0]))
    ys = [column(name) for name in spec.y] or _get_default_ys([column(n) for n in quantities if n != x.field.name])
    for y in ys:
        if not y.field.numeric:
            raise Fixable(f"{y.field.name} does not hold numbers.")
    return x, ys, by


def _get_default_ys(columns: list[Column]) -> list[Column]:
    """A share only repeats the figure beside it, and a result that starts with an amount is about its amounts."""
    columns = [column for column in columns if get_dimension(column.field) != "percent"] or columns
    amounts = [column for column in columns if column.field.kind == "money"]
    return amounts if amounts[:1] == columns[:1] else columns


def _pivot(rows: list[Row], x: Column, by: Column) -> list[dict[str, Row]]:
    """For each value of x, its row in each series."""
    groups: dict[str, dict[str, Row]] = {}
    for row in rows:
        group, name = groups.setdefault(str(row[x.position]), {}), by.cell(row) or _("(blank)")
        if name in group:  # adding them up would be wrong for rates and averages
            raise Fixable(f"Several rows have the same {x.field.name} and {by.field.name}. Group by those two.")
        group[name] = row
    return list(groups.values())
