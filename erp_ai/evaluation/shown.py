"""What an answer puts in front of its reader: stored rows, and the model's own words."""

import json
from collections.abc import Callable
from dataclasses import replace
from html.parser import HTMLParser

from erp_ai.results import ROW_TYPE, Result

_BREAKS = ("p", "li", "tr", "br", "pre", "h1", "h2", "h3", "h4", "h5", "h6")


class Shown(HTMLParser):
    """Read from the HTML, which tells a filled-in table from one that the model typed."""

    def __init__(self, html: str, stored: Callable[[str], Result | None]) -> None:
        super().__init__()
        self.tables: list[Result] = []  # with just the columns and rows that the answer asked for
        self.text = ""
        self._stored = stored
        self._skipping = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        data = {name: value or "" for name, value in attrs}
        if "data-result" in data and (result := self._stored(data["data-result"])):
            positions = [result.columns.index(name) for name in json.loads(data["data-columns"])]
            positions += [position for position, name in enumerate(result.columns) if name == ROW_TYPE]
            rows = result.rows[: int(data.get("data-limit", len(result.rows)))]
            fields = [result.fields[position] for position in positions]
            self.tables.append(replace(result, fields=fields, rows=[[row[at] for at in positions] for row in rows]))
        if not self._skipping and ("data-result" in data or data.get("class") in ("erp-ai-basis", "erp-ai-note")):
            self._skipping = tag
        self.text += "\n" if tag in _BREAKS else " | " if tag in ("td", "th") else ""

    def handle_endtag(self, tag: str) -> None:
        if tag == self._skipping:
            self._skipping = ""

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self.text += data
