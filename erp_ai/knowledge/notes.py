"""What a company has written down for its assistant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel


class Call(BaseModel):
    tool: str
    arguments: dict[str, Any]

    def get_given_arguments(self) -> dict[str, Any]:
        """Return `arguments` without those that are null, which a tool call takes as not given."""
        return {name: value for name, value in self.arguments.items() if value is not None}


class Script(BaseModel):
    """An answer that needs no model: tool calls, then Markdown in which r1, r2, … are their results in order.

    In the Markdown, `{r1.sales}` stands for that column's total, or for its value if there is one row.
    """

    calls: list[Call]
    answer: str


class VerifiedQuestion(Script):
    """A script and the questions that it answers. `{name}` in either stands for a parameter."""

    phrasings: list[str]
    parameters: dict[str, str] = {}  # by name: "period", "number", or the table of a record
    example: str = ""  # offered as a starter question


@dataclass(frozen=True)
class Notes:
    glossary: Mapping[str, str] = field(default_factory=dict)
    verified: Sequence[VerifiedQuestion] = ()
    schema: str = ""  # the written layer of the schema, in Markdown
