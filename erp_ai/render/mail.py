"""An answer for a mail reader, which runs no script, loads no style sheet and may show no image.

It works on the HTML that this package wrote, in which all text is escaped, so a tag can only be ours.
"""

import json
import re
from collections.abc import Sequence
from html import escape, unescape
from typing import Any

from erp_ai.language import _
from erp_ai.render.markup import Markup

MAX_BARS = 60
COLOURS = ("#2f7ed8", "#e8833a", "#3aa675", "#8e6bd0", "#c9a227", "#5f7384")
BELOW_ZERO = "#d1453b"

_CELL = "padding:5px 10px;border-bottom:1px solid #e2e6e9;text-align:"
_SMALL = "margin:6px 0;color:#5f6b76;font-size:12px"
_TAGS = {
    r"<table>": '<table cellspacing="0" width="100%" style="border-collapse:collapse;font-size:13px">',
    r'<(t[dh])\b[^>]*class="erp-ai-number"[^>]*>': rf'<\1 style="{_CELL}right;white-space:nowrap">',
    r"<(td|th)(?: scope[^>]*)?>": rf'<\1 style="{_CELL}left">',
    r"<tfoot>": '<tfoot style="font-weight:bold">',
    r'<p class="erp-ai-\w+">': f'<p style="{_SMALL}">',
    r"<figure[^>]*>": '<div style="margin:18px 0">',
    r"</figure>": "</div>",
}
_CHART = re.compile(r'<figure class="erp-ai-chart" data-chart="([^"]*)">')
_CHART_FENCE = re.compile(r"^```chart\n.*?^```\n*", re.DOTALL | re.MULTILINE)


def letter(title: str, answer: Markup, site: str, path: str, notes: Sequence[str]) -> Markup:
    """`site` is the address that links start with, and `path` leads to the same answer in the desk."""
    body = _CHART.sub(lambda match: f"<figure>{_bars(json.loads(unescape(match[1])))}", answer.html)
    for tag, styled in _TAGS.items():
        body = re.sub(tag, styled, body)
    body = body.replace('<a href="/', f'<a href="{escape(site)}/')
    open_it = _("Open in ERP AI")
    html = (
        '<!DOCTYPE html><html><body><div style="max-width:720px;font:14px/1.5 Arial,sans-serif;color:#1f272e">'
        f'<h2 style="font-size:18px">{escape(title)}</h2>{body}'
        f'<p><a href="{escape(site + path)}">{escape(open_it)}</a></p>'
        + "".join(f'<p style="{_SMALL}">{escape(note)}</p>' for note in notes)
        + "</div></body></html>"
    )
    text = re.sub(r"(?<!\\)\]\(/", lambda match: f"]({site}/", _CHART_FENCE.sub("", answer.markdown))
    return Markup("\n\n".join([title, text, f"{open_it}: {site}{path}", *notes]), html)


def _bars(chart: dict[str, Any]) -> str:
    """Every kind of chart becomes bars, each a coloured table cell."""
    datasets, labels = chart["datasets"], chart["labels"]
    shown = labels[: max(1, MAX_BARS // len(datasets))]
    values = [value or 0 for dataset in datasets for value in dataset["values"][: len(shown)]]
    below, above = -min(0, *values), max(0, *values)
    rows = []
    for position, label in enumerate(shown):
        for series, dataset in enumerate(datasets):
            value = dataset["values"][position] or 0
            gap, width = (round(100 * part / (below + above or 1)) for part in (below + min(value, 0), abs(value)))
            colour = BELOW_ZERO if value < 0 and len(datasets) == 1 else COLOURS[series % len(COLOURS)]
            name = f"{label} · {dataset['name']}" if len(datasets) > 1 else label
            rows.append(
                f'<tr><td width="30%" style="padding:2px 10px 2px 0">{escape(name)}</td>'
                f'<td width="50%">{_bar(gap, max(width, bool(value)), colour)}</td>'
                f'<td align="right" style="white-space:nowrap">{escape(dataset["formatted"][position])}</td></tr>'
            )
    extent = escape(_("The first {0} of {1}.", len(shown), len(labels)))
    cut = f'<p style="{_SMALL}">{extent}</p>' if len(shown) < len(labels) else ""
    return (
        f'<table role="presentation" width="100%" cellspacing="0" style="font-size:13px">{"".join(rows)}</table>{cut}'
    )


def _bar(gap: int, width: int, colour: str) -> str:
    parts = ((gap, ""), (width, f' bgcolor="{colour}"'), (100 - gap - width, ""))
    cells = (
        f'<td width="{size}%" height="14"{paint} style="font-size:1px">&nbsp;</td>' for size, paint in parts if size > 0
    )
    return f'<table role="presentation" width="100%" cellspacing="0" cellpadding="0"><tr>{"".join(cells)}</tr></table>'
