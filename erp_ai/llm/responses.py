"""OpenAI's Responses API, translated from and to the Chat Completions form that the rest of the package uses."""

from collections.abc import Iterator
from typing import Any

from erp_ai.llm.endpoint import Message
from erp_ai.llm.failures import in_reply
from erp_ai.llm.reply import REASONING_ITEMS, Draft

_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def build_request(body: dict[str, Any]) -> dict[str, Any]:
    """Convert the Chat Completions request `body`."""
    request: dict[str, Any] = {name: body[name] for name in ("model", "temperature", "stream") if name in body}
    request["input"] = [item for message in body["messages"] for item in _convert_message(message)]
    # The provider must not retain company data, so reasoning is returned encrypted and replayed from our history.
    request |= {"store": False, "include": ["reasoning.encrypted_content"]}
    # Strict mode, the default here, would make every optional parameter required.
    if tools := body.get("tools"):
        request["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in tools]
    if response_format := body.get("response_format"):
        request["text"] = {"format": {"type": "json_schema", **response_format["json_schema"], "strict": False}}
    return request


def _convert_message(message: Message) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        return
    yield from message.get(REASONING_ITEMS, ())
    if message.get("content"):
        yield {"role": message["role"], "content": message["content"]}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


class ResponsesDraft(Draft):
    """Text is taken from deltas, for display while it streams. Tool calls and reasoning are taken from whole items."""

    def __init__(self) -> None:
        super().__init__()
        self._completed_items: list[dict[str, Any]] = []

    def add(self, chunk: dict[str, Any]) -> None:
        event_type = chunk.get("type")
        if event_type == "error" or chunk.get("error"):
            raise in_reply(chunk.get("error") or chunk)
        if event_type in _TEXT_DELTAS:
            self._add_delta(content=chunk["delta"])
        elif event_type in _FINAL_EVENTS or "output" in chunk:
            self._add_response(chunk.get("response", chunk))
        elif event_type != "keepalive":
            if event_type == "response.output_item.done":
                self._completed_items.append(chunk["item"])
            self.size += 1  # progress, for the timeout

    def _add_response(self, response: dict[str, Any]) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise in_reply(response.get("error") or "the response failed")
        has_streamed_text = bool(self.text)
        for index, item in enumerate(response.get("output") or self._completed_items):
            if item["type"] == "function_call":
                function = {"name": item["name"], "arguments": item["arguments"]}
                self._add_delta(tool_calls=[{"index": index, "id": item["call_id"], "function": function}])
            elif item["type"] == "reasoning" and item.get("encrypted_content"):
                self.reasoning_items.append({name: value for name, value in item.items() if name != "status"})
            elif item["type"] == "message" and not has_streamed_text:
                for part in item["content"]:
                    self._add_delta(content=part.get("text") or part.get("refusal"))
        usage = response.get("usage") or {}
        self.usage = {"prompt_tokens": usage.get("input_tokens"), "completion_tokens": usage.get("output_tokens")}
        incomplete_reason = (response.get("incomplete_details") or {}).get("reason")
        self.finish = _FINISH_REASONS.get(incomplete_reason, "error") if incomplete_reason else "stop"

    def _add_delta(self, **delta: Any) -> None:
        super().add({"choices": [{"delta": delta}]})
