"""Code blocks and JSON in what a model wrote. More lenient than Markdown, since weak models open fences mid-line."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_FENCE = re.compile(r"(?<!`)(`{3,})(?!`)[ \t]*([\w-]*)[ \t]*\n?(.*?)(?:\1|\Z)", re.DOTALL)
_MAX_STARTS = 50


class Block(NamedTuple):
    language: str
    code: str
    start: int


def blocks(text: str) -> list[Block]:
    return [Block(match[2].lower(), match[3].strip(), match.start()) for match in _FENCE.finditer(text)]


def fenced(code: str, language: str = "") -> str:
    """A block that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects, wherever they stand."""
    position = 0
    for _ in range(_MAX_STARTS):
        if (start := text.find("{", position)) < 0:
            return
        try:
            found, position = json.JSONDecoder(strict=False).raw_decode(text, start)
        except (ValueError, RecursionError):
            position = start + 1
        else:
            yield found
