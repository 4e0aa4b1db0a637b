"""A model's reply, put together from the pieces that a provider streams."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from erp_ai.errors import TurnError
from erp_ai.llm.endpoint import Message
from erp_ai.llm.failures import in_reply

MAX_CHARACTERS = 400_000
MAX_CALLS = 64
REASONING_ITEMS = "reasoning_items"  # the key of a stored message that holds the Responses API's encrypted reasoning
RUNAWAY = "The model's reply did not come to an end. Please try again, or ask a narrower question."

_THOUGHT = re.compile(r"^[ \t]*<(think|thinking|thought)>.*?(</\1>|\Z)", re.DOTALL | re.MULTILINE)
# Some chat templates open the thought in the prompt, so the reply only closes it.
_OPENED_BY_TEMPLATE = re.compile(r"\A(?:(?!<think>).)*?</think>", re.DOTALL)


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str  # as the model wrote them, which may not be JSON


@dataclass(frozen=True)
class Reply:
    message: Message  # for the history
    text: str
    calls: list[ToolCall]
    cut: bool = False  # at the model's length limit


@dataclass
class DraftCall:
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    id: str = ""
    extra: dict[str, Any] = field(default_factory=dict)


class Draft:
    def __init__(self) -> None:
        self.calls: list[DraftCall] = []
        self.finish = ""
        self.usage: dict[str, Any] = {}
        self.from_llama_cpp = False
        self.from_ollama = False
        self.reasoning_items: list[dict[str, Any]] = []
        self.size = 0  # grows with anything that the model writes, thoughts included
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._details: list[Any] = []
        self._by_index: dict[Any, DraftCall] = {}

    def add(self, chunk: dict[str, Any]) -> None:
        """Take one event of a stream, or a whole response."""
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error"):
            raise in_reply(error)
        self.usage = chunk.get("usage") or self.usage
        self.from_llama_cpp |= "timings" in chunk
        self.from_ollama |= chunk.get("system_fingerprint") == "fp_ollama"
        self.finish = choice.get("finish_reason") or self.finish

        delta = choice.get("delta") or choice.get("message") or {}
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        self._write(self._content, content)
        self._write(self._reasoning, delta.get("reasoning_content") or "")
        self.size += len(delta.get("reasoning") or "")
        for detail in delta.get("reasoning_details") or ():
            self._add_reasoning_detail(detail)
        for piece in delta.get("tool_calls") or ():
            self._add_call(piece)
        if self.size > MAX_CHARACTERS or len(self.calls) > MAX_CALLS:
            raise TurnError("provider", RUNAWAY)

    @property
    def text(self) -> str:
        return _OPENED_BY_TEMPLATE.sub("", _THOUGHT.sub("", _whole(self._content))).strip()

    @property
    def text_so_far(self) -> str:
        """Holds back what may turn out to be the start of a tag."""
        return re.sub(r"</?\w{0,10}\Z", "", self.text)

    def get_token_count(self, name: str) -> int:
        """Return the count `name` in the provider's usage report, or 0 if it is absent."""
        count = self.usage.get(name) if isinstance(self.usage, dict) else None
        return count if isinstance(count, int) else 0

    def reply(self, text: str, history: Sequence[Message]) -> Reply:
        taken = {call["id"] for message in history for call in message.get("tool_calls") or ()}
        calls, stored = [], []
        for draft in self.calls:
            id = draft.id if draft.id and draft.id not in taken else secrets.token_hex(5)[:9]
            taken.add(id)
            arguments = _whole(draft.arguments).strip() or "{}"
            calls.append(ToolCall(id, draft.name, arguments))
            name = re.sub(r"[^a-zA-Z0-9_-]", "_", draft.name)[:64] or "unnamed"
            function = {"name": name, "arguments": arguments if _is_object(arguments) else "{}"}
            stored.append({**draft.extra, "id": id, "type": "function", "function": function})

        message: Message = {"role": "assistant", "content": text}
        if calls:
            # Providers that reason between calls want that reasoning back with the calls.
            reasoning = {
                "reasoning_content": _whole(self._reasoning),
                "reasoning_details": self._details,
                REASONING_ITEMS: self.reasoning_items,
            }
            message |= {"content": text or None, "tool_calls": stored, **{k: v for k, v in reasoning.items() if v}}
        return Reply(message, text, calls, cut=self.finish == "length")

    def _write(self, parts: list[str], text: str) -> None:
        if not isinstance(text, str):
            raise TypeError("text was expected")
        parts.append(text)
        self.size += len(text)

    def _add_reasoning_detail(self, detail: dict[str, Any]) -> None:
        """Join the fragments of a streamed thinking block: its signature comes last, and covers the whole text."""
        previous = self._details[-1] if self._details else {}
        is_text = previous.get("type") == detail.get("type") == "reasoning.text"
        if is_text and previous.get("index") == detail.get("index") and not previous.get("signature"):
            text = (previous.get("text") or "") + (detail.get("text") or "")
            previous.update({name: value for name, value in detail.items() if value}, text=text)
        else:
            self._details.append(detail)

    def _add_call(self, piece: dict[str, Any]) -> None:
        function = piece.get("function") or {}
        id, name = str(piece.get("id") or ""), str(function.get("name") or "")
        call = self._by_index.get(piece.get("index"))
        # Ollama gives every call index 0, so a name after finished arguments starts a new call too.
        if call is None or (name and call.name and (id not in ("", call.id) or _is_object("".join(call.arguments)))):
            if call is not None and name == call.name and id and id == call.id and not function.get("arguments"):
                return
            call = self._by_index[piece.get("index")] = DraftCall()
            self.calls.append(call)
        call.id, call.name = call.id or id, call.name or name
        arguments = function.get("arguments") or ""
        self._write(call.arguments, arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.extra |= {k: v for k, v in piece.items() if v and k not in ("index", "id", "type", "function")}


def _whole(parts: list[str]) -> str:
    """Rejoins a character that was split between two chunks, and replaces half of one."""
    return "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_object(text: str) -> bool:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        return isinstance(json.loads(text, parse_constant=refuse), dict)
    except (ValueError, RecursionError):
        return False
