"""Where a model is, and what it was asked to do so far."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

Role = Literal["chat", "reasoner", "critic", "clarifier", "extractor", "describer"]
Message = dict[str, Any]
"""A chat message in OpenAI's form."""


def map_tool_calls(messages: Sequence[Message], convert: Callable[[Message], Message]) -> list[Message]:
    """Return a copy of `messages` with `convert` applied to each tool call."""
    return [
        {**message, "tool_calls": [convert(call) for call in message["tool_calls"]]}
        if message.get("tool_calls")
        else message
        for message in messages
    ]


class Endpoint(BaseModel, frozen=True):
    base_url: str
    model: str
    api_key: str = Field(default="", repr=False)
    temperature: float = 0.2
    timeout: float = 60
    context_tokens: int = 32_000
    settings_location: str = ""  # where the current user can change these values; empty if they cannot


class Tally(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Usage(Tally):
    seconds: float = 0
    by_model: dict[str, Tally] = {}  # the chat model comes first
