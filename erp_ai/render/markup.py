"""Text, written as Markdown and as HTML at once, so that it stays text in both."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from erp_ai.language import _

# Put around a figure that has no source before the text is parsed, since the parser keeps no offsets.
OPEN, CLOSE = "\ufdd0", "\ufdd1"

_MARKED = re.compile(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}?")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# The last two stop readers that make links of bare addresses.
_SYNTAX = re.compile(r"[\\`*\[\]|]|(?<![^\W_])_|_(?![^\W_])|~(?=~)|(?<=~)~|:(?=//)|(?<=www)\.", re.IGNORECASE)
_ENTITY = re.compile(r"&(?=#?\w+;)")
_TAG = re.compile(r"<(?! )")


class Markup(NamedTuple):
    markdown: str = ""
    html: str = ""


def clean(text: str, keep_marks: bool = False) -> str:
    """Without the characters that steer a terminal, reorder what a reader sees, or cannot be encoded."""
    text = _CONTROL.sub("", text)
    return text if keep_marks else text.replace(OPEN, "").replace(CLOSE, "")


def plain(text: str) -> str:
    """Marked figures, for a place that has no markup."""
    text = text.replace(OPEN, "")
    return text.replace(CLOSE, f" {_('(unverified)')}") if CLOSE in text else text


def marked_html(text: str) -> str:
    return _MARKED.sub(_mark, escape(text)).replace(CLOSE, "")


def _mark(figure: re.Match[str]) -> str:
    title = escape(_("Not found in the data"))
    return f'<mark class="erp-ai-unverified" title="{title}">{figure[1]}</mark>'


def words(text: str) -> Markup:
    """One line of text, in which figures may be marked."""
    text = text.replace("\n", " ")
    markdown = _SYNTAX.sub(r"\\\g<0>", plain(text))
    return Markup(_TAG.sub("&lt;", _ENTITY.sub("&amp;", markdown)), marked_html(text))


def link(label: Markup, url: str) -> Markup:
    if not url:
        return label
    return Markup(f"[{label.markdown}]({url})", f'<a href="{escape(url)}">{label.html}</a>')


def strong(text: Markup) -> Markup:
    return Markup(f"**{text.markdown.strip()}**", f"<strong>{text.html}</strong>") if text.markdown.strip() else text


def note(text: str, kind: str = "note") -> Markup:
    line = words(text.strip())
    return Markup(f"_{line.markdown}_", f'<p class="erp-ai-{kind}">{line.html}</p>')


def stack(blocks: Iterable[Markup], gap: str = "\n\n") -> Markup:
    shown = list(blocks)
    return Markup(gap.join(b.markdown for b in shown if b.markdown), "\n".join(b.html for b in shown if b.html))


def figure(kind: str, data: dict[str, object], caption: str, body: Iterable[Markup]) -> Markup:
    title = words(caption.strip())
    heading = Markup(f"**{title.markdown}**", f"<figcaption>{title.html}</figcaption>") if title.html else Markup()
    inside = stack([heading, *body])
    attributes = "".join(f' data-{name}="{escape(str(value))}"' for name, value in data.items())
    return Markup(inside.markdown, f'<figure class="erp-ai-{kind}"{attributes}>{inside.html}</figure>')


class Heading(NamedTuple):
    label: Markup
    numeric: bool = False
    attributes: str = ""


def grid(head: list[Heading], rows: list[list[Markup]], footer: Sequence[list[Markup]] = ()) -> Markup:
    classes = [' class="erp-ai-number"' if column.numeric else "" for column in head]

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def row(cells: list[Markup]) -> str:
        return f"<tr>{''.join(f'<td{kind}>{cell.html}</td>' for kind, cell in zip(classes, cells, strict=True))}</tr>"

    lines = [
        line(column.label.markdown for column in head),
        line("---:" if column.numeric else "---" for column in head),
        *(line(cell.markdown for cell in cells) for cells in rows),
        *(line(strong(cell).markdown for cell in cells) for cells in footer),
    ]
    headings = "".join(
        f'<th scope="col"{column.attributes}{kind}>{column.label.html}</th>'
        for kind, column in zip(classes, head, strict=True)
    )
    body = f"<tbody>{''.join(map(row, rows))}</tbody>" + (
        f"<tfoot>{''.join(map(row, footer))}</tfoot>" if footer else ""
    )
    table = f"<table><thead><tr>{headings}</tr></thead>{body}</table>"
    return Markup("\n".join(lines), f'<div class="erp-ai-scroll">{table}</div>')
