"""The model's Markdown, written out afresh from its parse tree: whatever is not written here cannot be in an answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from erp_ai.render.links import Links
from erp_ai.render.markup import (
    CLOSE,
    OPEN,
    Heading,
    Markup,
    clean,
    figure,
    grid,
    link,
    marked_html,
    plain,
    stack,
    words,
)

_STYLES = {"strong": "**", "em": "*", "s": "~~"}
_BLOCK_START = re.compile(r"^[ \t]*(\d+(?=[.)](?:\s|$))|(?=[#>]|[-+](?:\s|$)|[-=:\s]+$))", re.MULTILINE)
_FIGURE = re.compile(r"(?:[A-Z]{3} )?[^\w]*\d[\d\W]*(?:[A-Z]{3})?")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # `Links` decides, and a link that it turns down shows as its words alone


parse = _Parser("js-default").parse


class Prose:
    def __init__(self, links: Links, block: Callable[[Token], Markup | None]) -> None:
        """`block` gives what stands in for a fence, or None if the fence is code."""
        self._links = links
        self._block = block

    def write(self, tokens: Sequence[Token]) -> Markup:
        for token in tokens:
            # Emphasis nests without limit, and the tree is built by recursion.
            token.meta["inline"], token.children = token.children, None
        return stack(map(self._node, SyntaxTreeNode(tokens).children))

    def _node(self, node: SyntaxTreeNode) -> Markup:
        match node.type:
            case "paragraph":
                text = self._inline(node)
                return Markup(_BLOCK_START.sub(r"\1\\", text.markdown), text.html if node.hidden else _tag("p", text))
            case "heading":
                text = self._inline(node, lines=False)
                return Markup(f"{'#' * int(node.tag[1])} {text.markdown}", _tag(node.tag, text))
            case "bullet_list" | "ordered_list":
                return self._list(node)
            case "blockquote":
                text = stack(map(self._node, node.children))
                return Markup(indent(text.markdown, "> ", lambda _: True), _tag("blockquote", text))
            case "table":
                return self._table(node)
            case "hr":
                return Markup("***", "<hr>")
        assert node.token
        return self._block(node.token) or _code_block(node.token)

    def _list(self, node: SyntaxTreeNode) -> Markup:
        start = int(node.attrs.get("start", 1))
        items = []
        for position, item in enumerate(node.children, start):
            marker = f"{position}. " if node.tag == "ol" else "- "
            body = stack(map(self._node, item.children))
            items.append(Markup(marker + indent(body.markdown, " " * len(marker)).lstrip(), _tag("li", body)))
        text = stack(items, "\n")
        return Markup(text.markdown, _tag(node.tag, text, f' start="{start}"' if start != 1 else ""))

    def _table(self, node: SyntaxTreeNode) -> Markup:
        head, *rows = (row.children for part in node.children for row in part.children)
        headings = []
        for position, cell in enumerate(head):
            texts = [row[position].children[0].content.replace(OPEN, "").replace(CLOSE, "") for row in rows]
            numeric = any(texts) and all(_FIGURE.fullmatch(text) for text in texts if text)
            headings.append(Heading(self._inline(cell), numeric or "right" in str(cell.attrs.get("style"))))
        return figure("table", {}, "", [grid(headings, [[self._inline(cell) for cell in row] for row in rows])])

    def _inline(self, node: SyntaxTreeNode, lines: bool = True) -> Markup:
        pieces: list[Markup] = []
        text = ""  # is held until something interrupts it, so that it is escaped and searched for names as a whole
        url: str | None = ""  # of the link that is open
        label = 0  # where its pieces start

        def add(piece: Markup) -> None:
            if piece.markdown.startswith("[") and pieces and pieces[-1].markdown.endswith("!"):  # or it is an image
                pieces[-1] = Markup(pieces[-1].markdown[:-1] + "\\!", pieces[-1].html)
            if any(piece):
                pieces.append(piece)

        def flush() -> None:
            nonlocal text
            for part, address in self._links.split(text) if url == "" else [(text, "")]:
                add(link(words(part), address))
            text = ""

        for token in _without_images(node.children[0].meta["inline"] or ()):
            if token.type in ("text", "text_special"):
                text += clean(token.content, keep_marks=True)  # an entity can stand for any character
            elif token.type == "link_open":
                if not url and (target := self._links.written(str(token.attrs["href"]))) != "":
                    flush()
                    url, label = target, len(pieces)
                    text = "" if url else OPEN
            elif token.type == "link_close":
                if url:
                    flush()
                    inside, pieces[label:] = pieces[label:], []
                    add(link(_joined(inside), url))
                elif url is None:
                    text += CLOSE
                url = ""
            else:
                flush()
                if token.type == "code_inline":
                    add(link(_code(token.content), "" if url else self._links.named(token.content)))
                elif token.tag in _STYLES:
                    add(Markup(_STYLES[token.tag], f"<{token.tag}>" if token.nesting > 0 else f"</{token.tag}>"))
                else:
                    add(Markup("\n" if lines else " ", "<br>"))
        flush()
        return _joined(pieces)


def _without_images(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        if token.type == "image":
            yield from (part for part in _without_images(token.children or ()) if part.tag != "a")
        else:
            yield token


def _joined(pieces: list[Markup]) -> Markup:
    return Markup("".join(piece.markdown for piece in pieces), "".join(piece.html for piece in pieces))


def _tag(name: str, inside: Markup, attributes: str = "") -> str:
    return f"<{name}{attributes}>{inside.html}</{name}>"


def _code(text: str) -> Markup:
    """Readers disagree on where a code span ends, so one that would be live outside it is escaped instead."""
    escaped = words(text)
    risky = re.search(r"[`<\[\]|\\]|://|www\.", text, re.IGNORECASE)
    return Markup(escaped.markdown if risky else f"`{plain(text)}`", _tag("code", escaped))


def _code_block(token: Token) -> Markup:
    code = token.content.rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    language = token.info.strip() if token.info.strip().isalnum() else ""
    return Markup(f"{fence}{language}\n{plain(code)}\n{fence}", f"<pre><code>{marked_html(code)}</code></pre>")
