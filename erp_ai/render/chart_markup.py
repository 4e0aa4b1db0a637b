"""Charts in their two final forms: a Markdown fence with exact values, and HTML for the chat to draw."""

import json
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from erp_ai.render.markup import Markup, figure, note, plain, stack
from erp_ai.results import to_wire

ROUND = ("pie", "donut")


class Point(NamedTuple):
    value: Decimal | None = None
    text: str = ""


class Series(NamedTuple):
    name: str
    points: list[Point]


class Plot(NamedTuple):
    labels: list[str]
    series: list[Series]


@dataclass
class Chart:
    """All of its values are in one unit."""

    type: str
    plot: Plot
    slices: Plot | None  # the same data as a pie; None if a pie would mislead
    unit: str = ""  # its currency, its unit of measure, or "%"
    notes: list[str] = field(default_factory=list)

    def markup(self, title: str) -> Markup:
        labels, series = self.slices if self.slices and self.type in ROUND else self.plot
        head = {"type": self.type, "title": plain(title)}
        exact = [{"name": name, "values": [_to_json(point.value) for point in points]} for name, points in series]
        fence = _dump_json({**head, "labels": labels, "datasets": exact})
        slices = self.slices and _to_drawn(self.slices)
        drawn = _dump_json({**head, **_to_drawn(Plot(labels, series)), "unit": self.unit, "slices": slices})
        notes = [note(text) for text in self.notes]
        markdown = "\n\n".join([f"```chart\n{fence}\n```", *(each.markdown for each in notes)])
        return Markup(markdown, figure("chart", {"chart": drawn}, title, notes).html)


@dataclass
class ChartGroup:
    """What one `chart` block becomes: a chart for each unit in its data."""

    charts: list[Chart]
    notes: list[str] = field(default_factory=list)

    def markup(self, title: str) -> Markup:
        notes = [note(text) for text in self.notes]
        if not self.charts:
            return figure("no-chart", {}, title, notes)
        if len(self.charts) == 1:
            return stack([self.charts[0].markup(title), *notes])
        return stack([*(chart.markup(_get_distinct_title(chart, title)) for chart in self.charts), *notes])


def _get_distinct_title(chart: Chart, title: str) -> str:
    names = ", ".join(series.name for series in chart.plot.series)
    subject = names if chart.unit in names else f"{names} ({chart.unit})"
    return f"{title}: {subject}" if title else subject


def _to_drawn(plot: Plot) -> dict[str, Any]:
    datasets = [
        {
            "name": name,
            "values": [None if point.value is None else float(point.value) for point in points],
            "formatted": [point.text for point in points],
        }
        for name, points in plot.series
    ]
    return {"labels": plot.labels, "datasets": datasets}


def _dump_json(chart: dict[str, Any]) -> str:
    return json.dumps(chart, ensure_ascii=False).replace("<", "\\u003c").replace("`", "\\u0060")


def _to_json(value: Decimal | None) -> float | str | int | None:
    """A JSON number, unless a reader's float would change it."""
    if value is None or Decimal(repr(float(value))) != value:
        return to_wire(value)
    return int(value) if value == int(value) else float(value)
