"""From what the model wrote to what the user gets: blocks filled in, figures checked, links vetted."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import pairwise, zip_longest

from markdown_it.token import Token

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.render import blocks, charts
from erp_ai.render.blocks import Block
from erp_ai.render.formats import format_number
from erp_ai.render.links import Links
from erp_ai.render.markup import CLOSE, OPEN, Heading, Markup, clean, figure, grid, note, plain, stack, words
from erp_ai.render.prose import Prose, parse
from erp_ai.render.tables import Table, column_named
from erp_ai.results import Record, Result
from erp_ai.source import Profile, Stored

Unsourced = Callable[[str], list[tuple[int, int]]]

_ONE_LINE_BLOCK = re.compile(r"^( *)```(table|chart) *(\{.*\}) *``` *$", re.MULTILINE)
_SPACED_LINK = re.compile(r'(?<!\\)\]\((/(?:app|desk)/(?:[^()<>"\n]|\([^()<>\n]*\)){1,2000})\)')
_ADDRESS = re.compile(r"(?<=\]\()(?<!\\\]\()(?:<(?:/|https?:)[^<>\n]*>|(?:/|https?:)[^\s()]*)(?=\))")
_NAME_WITH_DIGITS = re.compile(r"(?=.*\d).*[^\W\d]{2}")
_UNFINISHED = re.compile(r"(?:^ *`{1,2}|\]\([^)\n]{0,500})\Z", re.MULTILINE)


@dataclass(frozen=True)
class Rendered:
    markdown: str
    html: str
    unverified: list[str]  # figures with no source, and documents that were linked to but never seen
    problems: list[str]  # faults that the model could repair
    results: list[str]  # the ids of those shown


def render(
    text: str,
    stored: Stored,
    profile: Profile,
    records: Collection[Record],
    unsourced: Unsourced,
    notes: Sequence[str] = (),
    restrictions: Sequence[str] = (),
) -> Rendered:
    """`notes` are lines for the end, unless a table has them already.

    `restrictions` say why figures are partial. They come first, with those of every result that `text` shows.
    """
    text = tidy(text)
    tokens = parse(text)
    answer = _Answer(tokens, stored, profile, unsourced)
    links = Links(profile, records)
    names = [*(record.name for record in records), *(company.name for company in profile.companies)]
    markup = Prose(links, answer.fill).write(parse(answer.mark(text, _visible(text, tokens, names))))
    ending = (note(clean(line), "basis") for line in dict.fromkeys(notes) if line and line not in answer.bases)
    partial = dict.fromkeys([*restrictions, *(result.restriction for result in answer.results.values())])
    markup = stack([*(note(clean(line), "partial") for line in partial if line), markup, *ending])
    unverified = list(dict.fromkeys([*answer.unverified, *map(clean, links.unknown)]))
    return Rendered(markup.markdown, markup.html, unverified, answer.problems, list(answer.results))


def draft(text: str) -> str:
    """The HTML of an answer that is still being written. Nothing in it has been checked, so it has no links."""
    text = _UNFINISHED.sub(lambda match: "]()" if match[0].startswith("]") else "", _ADDRESS.sub("", tidy(text)))
    tokens = parse(text)
    if tokens and _is_open_fence(tokens[-1]):
        tokens.pop()
    no_links = Links(Profile(date.min), ())
    return Prose(no_links, lambda token: Markup() if blocks.read(token) else None).write(tokens).html


def _is_open_fence(token: Token) -> bool:
    first, last = token.map or (0, 0)
    return token.type == "fence" and last - first < len(token.content.splitlines()) + 2


def tidy(text: str) -> str:
    """Mend two slips that models make: a fence on one line, and spaces in a link's address."""
    return _SPACED_LINK.sub(r"](<\1>)", _ONE_LINE_BLOCK.sub(r"\1```\2\n\1\3\n\1```", clean(text)))


def _visible(text: str, tokens: list[Token], names: list[str]) -> str:
    """The text with blanks for what nobody reads as a figure: blocks, SQL, addresses, and names such as "Studio 54"."""
    lines = text.split("\n")
    for token in tokens:
        if token.map and (blocks.read(token) or token.info.strip().lower() == "sql"):
            first, last = token.map
            lines[first:last] = [" " * len(line) for line in lines[first:last]]
    used = sorted({name for name in names if name in text and _NAME_WITH_DIGITS.match(name)}, key=len, reverse=True)
    unseen = [_ADDRESS.pattern, *(rf"(?<![\w.,]){re.escape(name)}(?![.,-]?\d|\w)" for name in used)]
    return re.sub("|".join(unseen), lambda match: " " * len(match[0]), "\n".join(lines))


class _Answer:
    def __init__(self, tokens: list[Token], stored: Stored, profile: Profile, unsourced: Unsourced) -> None:
        self._stored, self._profile, self._unsourced = stored, profile, unsourced
        self._asked = {block.spec.result for block in map(blocks.read, tokens) if block and block.kind == "table"}
        cells = (cell for before, cell in pairwise(tokens) if before.type == "td_open")
        self._typed = "\n".join(cell.content for cell in cells)  # the tables that the model wrote by hand
        self._tabled: list[tuple[str, list[str], int | None]] = []
        self.bases: set[str] = set()
        self.results: dict[str, Result] = {}
        self.unverified: list[str] = []
        self.problems: list[str] = []

    def mark(self, text: str, visible: str | None = None) -> str:
        pieces, done = [], 0
        for start, end in sorted(self._unsourced(visible or text)) if text else ():
            if start >= done:
                self.unverified.append(text[start:end])
                pieces += [text[done:start], OPEN, text[start:end], CLOSE]
                done = end
        return "".join(pieces) + text[done:]

    def fill(self, token: Token) -> Markup | None:
        if not (block := blocks.read(token)):
            return None
        if block.fault:
            self._problem(block, block.fault)
        if block.kind == "chart" and block.spec.datasets and not block.spec.result:
            return self._handwritten(block)
        try:
            result = self._result(block.spec.result)
        except Fixable as error:
            self._problem(block, str(error))
            return note(
                _("This table could not be shown.") if block.kind == "table" else _("This chart could not be shown.")
            )
        title = self.mark(clean(block.spec.title))
        if block.kind == "table":
            return self._table(block, result, title)
        chart = Markup()
        if result.rows and not block.fault:
            try:
                chart = charts.from_result(block.spec, result, self._profile).markup(title)
            except Fixable as error:
                self._problem(block, str(error))
        if block.spec.result in self._asked or any(view[0] == block.spec.result for view in self._tabled):
            return chart
        return stack([chart, self._table(block, result, "" if chart.html else title)])

    def _result(self, id: str) -> Result:
        if not id:
            raise Fixable('It must name a result, such as {"result": "r1"}.')
        if not (result := self.results.get(id) or self._stored(id)):
            raise Fixable(f"There is no result {id}.")
        self.results[id] = result
        return result

    def _table(self, block: Block, result: Result, title: str) -> Markup:
        spec = block.spec
        try:
            columns = [column_named(result, name) for name in spec.columns]
        except Fixable as error:
            self._problem(block, str(error))
            columns = []
        if (view := (spec.result, columns, spec.limit)) in self._tabled:
            return Markup()
        self._tabled.append(view)
        new_basis = result.basis not in self.bases
        self.bases.add(result.basis)
        return Table(result, spec.result, self._profile, columns, title, basis=new_basis, limit=spec.limit).first()

    def _handwritten(self, block: Block) -> Markup:
        spec, before = block.spec, len(self.unverified)
        title = self.mark(clean(spec.title))
        labels = [self.mark(clean(text)) for text in spec.labels]
        names = [self.mark(clean(dataset.name)) or _("Value") for dataset in spec.datasets]
        columns = [[self._figure(value) for value in dataset.values] for dataset in spec.datasets]
        series = [
            charts.Series(plain(name), list(map(charts.Point, dataset.values, map(plain, texts))))
            for name, dataset, texts in zip(names, spec.datasets, columns, strict=True)
        ]
        try:
            chart = charts.from_values(spec, list(map(plain, labels)), series)
        except Fixable as error:
            self._problem(block, str(error))
            return _typed_table(title, labels, names, columns)
        if doubted := self.unverified[before:]:
            chart.notes.append(_("Not found in the data: {0}", "; ".join(OPEN + text + CLOSE for text in doubted)))
        if all(text in self._typed for text in spec.labels):
            return chart.markup(title)
        return stack([chart.markup(title), _typed_table("", labels, names, columns)])

    def _figure(self, value: Decimal | None) -> str:
        if value is None:
            return ""
        text = format_number(value, self._profile.number_format)
        if not self._unsourced(f"{value:,f}"):  # grouped, or 2025 would pass for a year
            return text
        self.unverified.append(f"{value.copy_abs():f}")
        return OPEN + text + CLOSE

    def _problem(self, block: Block, fault: str) -> None:
        self.problems.append(f"In the {block.kind} block{block.spec.result and ' of '}{block.spec.result}: {fault}")


def _typed_table(title: str, labels: list[str], names: list[str], columns: list[list[str]]) -> Markup:
    head = [Heading(words(_("Label"))), *(Heading(words(name), numeric=True) for name in names)]
    rows = [list(map(words, row)) for row in zip_longest(labels, *columns, fillvalue="")]
    return figure("table", {}, title, [grid(head, rows)])
