"""Charts as SVG, for where there is no desk to draw them."""

import re
from math import ceil
from typing import Annotated, Any, Literal

import pygal
from pydantic import BaseModel, Field
from pygal.style import Style

from erp_ai.render.chart_markup import ROUND
from erp_ai.render.charts import MAX_POINTS, MAX_SERIES
from erp_ai.render.formats import format_number
from erp_ai.render.markup import clean
from erp_ai.results import exact

HEIGHT = 300
CHARACTER = 7  # pixels
ROW = 22
LONGEST_LABEL = 24
AXIS = 80  # pixels beside the plot, for its figures
COLOURS = ("#2d7ff0", "#ec6a9c", "#2fa772", "#f0a229", "#8560d8", "#21b1c4", "#e0553f", "#8a9a2b", "#a9714b", "#7c8794")

_PERIOD = re.compile(r"\d{4}-\d\d(-\d\d)?( \((from|to) .+\))?")

Value = Annotated[float, Field(gt=-1e40, lt=1e40)]


class Dataset(BaseModel):
    name: str = ""
    values: list[Value | None] = Field(max_length=MAX_POINTS["line"])


class Chart(BaseModel):
    type: Literal["bar", "line", "pie", "donut"]
    labels: list[str] = Field(min_length=1, max_length=MAX_POINTS["line"])
    datasets: list[Dataset] = Field(min_length=1, max_length=MAX_SERIES)


class Drawing(BaseModel):
    chart: Chart
    dark: bool = False
    width: float = Field(default=640, ge=0, le=10_000)

    def svg(self, number_format: str) -> bytes:
        width = max(round(self.width), 280)
        longest = min(LONGEST_LABEL, width * 2 // 5 // CHARACTER)
        labels = [_shortened(clean(label), longest) for label in self.chart.labels]
        graph = self._slices(labels) if self.chart.type in ROUND else self._axes(labels, width)
        legend = len(graph.raw_series) if graph.config.show_legend else 0
        # pygal lays the legend out under the plot alone, not under the names beside it.
        beside = _room(labels) if isinstance(graph, pygal.HorizontalBar) else 0 if self.chart.type in ROUND else AXIS
        columns = max((width - beside - 2 * ROW) // (longest * CHARACTER + ROW), 1)
        graph.config(
            width=width,
            explicit_size=True,
            style=self._style(),
            height=graph.config.height + ROW * ceil(legend / columns),
            margin=10,
            margin_bottom=ROW + 4 if legend else 10,
            legend_at_bottom=True,
            legend_at_bottom_columns=columns,
            truncate_legend=longest,
            truncate_label=longest,
            value_formatter=lambda value: format_number(exact(value), number_format),
        )
        return bytes(graph.add_xml_filter(_without_scripts).render())

    def _slices(self, labels: list[str]) -> pygal.Graph:
        graph = pygal.Pie(height=HEIGHT, inner_radius=0.55 * (self.chart.type == "donut"))
        for label, value in zip(labels, self.chart.datasets[0].values, strict=False):
            graph.add(label, max(value or 0, 0))
        return graph

    def _axes(self, labels: list[str], width: int) -> pygal.Graph:
        datasets = self.chart.datasets
        room = _room(labels)
        every = ceil(len(labels) * room / (width - AXIS))  # one label in so many has room
        order = 1
        if self.chart.type == "line":
            graph = pygal.Line(height=HEIGHT, show_dots=len(labels) <= 60, max_scale=8)
            graph.config(allow_interruptions=True, margin_right=room // 2)
        elif every > 1 and not all(map(_PERIOD.fullmatch, labels)):  # names cannot be skipped, so they go down the side
            graph = pygal.HorizontalBar(height=90 + len(labels) * max(ROW, 10 * len(datasets)))
            graph.config(min_scale=1, max_scale=max((width - room) // 90, 2), margin_right=35)
            order = -1
        else:
            graph = pygal.Bar(height=HEIGHT, max_scale=8)
        if order == 1:
            graph.config(show_minor_x_labels=False, x_labels_major_every=every)
        graph.config(show_legend=len(datasets) > 1)
        graph.x_labels = labels[::order]
        for dataset in datasets:
            graph.add(clean(dataset.name), dataset.values[: len(labels)][::order])
        return graph

    def _style(self) -> Style:
        ink, faint = ("#c7c7c7", "#424242") if self.dark else ("#525252", "#dcdcdc")
        return Style(
            background="transparent",
            plot_background="transparent",
            foreground=ink,
            foreground_strong=ink,
            foreground_subtle=faint,
            guide_stroke_color=faint,
            major_guide_stroke_color=faint,
            colors=COLOURS,
            opacity=1,
            stroke_opacity=1,
            stroke_width=2,
            font_family="system-ui, sans-serif",
            label_font_size=12,
            major_label_font_size=12,
            legend_font_size=12,
        )


def _room(labels: list[str]) -> int:
    return max(map(len, labels)) * CHARACTER + ROW


def _shortened(label: str, longest: int) -> str:
    """From the middle, because document names differ only at their ends."""
    end = (longest - 1) // 2
    return label if len(label) <= longest else f"{label[: longest - 1 - end]}…{label[-end:]}"


def _without_scripts(root: Any) -> Any:
    """pygal adds its tooltips, from another host."""
    definitions = root.find("defs")
    for script in definitions.findall("script"):
        definitions.remove(script)
    return root
