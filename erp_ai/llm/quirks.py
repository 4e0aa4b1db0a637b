"""Where providers depart from OpenAI's API. Each quirk is recognised by its refusal, and then remembered."""

import hashlib
import re
from collections.abc import Callable, Collection, MutableMapping
from dataclasses import dataclass
from typing import Any

from erp_ai.llm import text_protocol
from erp_ai.llm.endpoint import Endpoint, map_tool_calls
from erp_ai.llm.failures import Failure
from erp_ai.llm.reply import REASONING_ITEMS

Body = dict[str, Any]

TEXT_TOOLS = "text_tools"
CALLS_TOOLS = "calls_tools"
OTHER_ADDRESS = "other_address"
RESPONSES_API = "responses_api"
STALE_REASONING = "stale_reasoning"  # a fault of one conversation, so it is not remembered

_REFUSALS = (400, 404, 422, 500, 501)  # 404 is OpenRouter's for a missing ability; 500 is a chat template's
_UNSUPPORTED = r"(not support|n't support|unsupported|not allowed|not permitted|unknown|unrecognized|unexpected|extra)"


@dataclass(frozen=True)
class Quirk:
    name: str
    refusal: str  # a pattern for the provider's error, in lower case
    adapt: Callable[[Body], Body]


def _without(*keys: str) -> Callable[[Body], Body]:
    return lambda body: {key: value for key, value in body.items() if key not in keys}


def _unsupported(what: str) -> str:
    return rf"{_UNSUPPORTED}.{{0,60}}\b({what})\b|\b({what})\b.{{0,60}}{_UNSUPPORTED}"


def _signed(body: Body) -> Body:
    """Gemini's placeholder signature, for calls that our code or another model made."""
    signature = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
    return {**body, "messages": map_tool_calls(body["messages"], lambda call: {**signature, **call})}


def _standard_fields(body: Body) -> Body:
    messages = map_tool_calls(body["messages"], lambda call: {key: call[key] for key in ("id", "type", "function")})
    standard = ("role", "content", "tool_calls", "tool_call_id")
    return {**body, "messages": [{key: message[key] for key in standard if key in message} for message in messages]}


def _short_ids(body: Body) -> Body:
    def short(id: str) -> str:
        return hashlib.sha256(id.encode()).hexdigest()[:9]

    messages = map_tool_calls(body["messages"], lambda call: {**call, "id": short(call["id"])})
    renamed = [{**m, "tool_call_id": short(m["tool_call_id"])} if m["role"] == "tool" else m for m in messages]
    return {**body, "messages": renamed}


def _tools_as_text(body: Body) -> Body:
    return {**_without("tools")(body), "messages": text_protocol.spell_out(body["messages"], body.get("tools", ()))}


def _alternating(body: Body) -> Body:
    messages = [{**m, "role": "user"} if m["role"] == "system" else m for m in body["messages"]]
    return {**body, "messages": text_protocol.joined(messages)}


def _disable_reasoning(body: Body) -> Body:
    """Only a request with tools is refused, so the analyst's requests keep the model's default effort."""
    return {**body, "reasoning_effort": "none"} if body.get("tools") else body


def _add_reasoning_content(body: Body) -> Body:
    """Fill the field where the model sent none or our code wrote the message. Some providers reject an empty string."""
    messages = [{"reasoning_content": " ", **m} if m["role"] == "assistant" else m for m in body["messages"]]
    return {**body, "messages": messages}


def _remove_reasoning_items(body: Body) -> Body:
    return {**body, "messages": list(map(_without(REASONING_ITEMS), body["messages"]))}


def _remove_empty_parameters(body: Body) -> Body:
    tools = [
        tool
        if tool["function"].get("parameters", {}).get("properties")
        else {**tool, "function": _without("parameters")(tool["function"])}
        for tool in body.get("tools", ())
    ]
    return {**body, "tools": tools} if tools else body


QUIRKS = (
    Quirk("no_reasoning_effort", r"reasoning_effort.{0,30}\bnone\b", _disable_reasoning),
    Quirk(
        RESPONSES_API,  # `Connection` converts the request
        rf"v1/responses|responses (api|endpoint)|not a chat model|chatcompletion operation does not work"
        rf"|{_unsupported('reasoning_effort')}",
        lambda body: {**body, "store": False},
    ),
    Quirk(STALE_REASONING, r"encrypted[ _]content|of type .reasoning.|item with id .rs_", _remove_reasoning_items),
    # Claude signs thinking together with the system prompt, the tools and the earlier messages. All three change here.
    Quirk(
        "no_thinking_replay",
        r"signature\W{1,3} ?in \W{0,2}thinking|bound to a different conversation|thinking.{0,80}cannot be modified",
        _standard_fields,
    ),
    Quirk(
        "reasoning_content",
        r"reasoning_content.{0,60}(passed back|is missing|is required)|missing.{0,5}reasoning_content",
        _add_reasoning_content,
    ),
    Quirk("no_empty_parameters", r"should be non-empty for object", _remove_empty_parameters),
    Quirk("no_temperature", r"temperature", _without("temperature")),
    Quirk("no_stream_options", r"stream_options|include_usage", _without("stream_options")),
    Quirk(
        "no_stream",
        rf"verified to stream|{_unsupported('stream|streaming')}",
        _without("stream", "stream_options"),
    ),
    Quirk("no_response_format", r"response_format|json_schema|structured output|grammar", _without("response_format")),
    Quirk("signed_calls", r"missing.{0,20}thought_?signature", _signed),
    Quirk("standard_fields", _unsupported("reasoning_content|reasoning_details|extra_content"), _standard_fields),
    Quirk("short_ids", r"tool call id.{0,120}length of 9", _short_ids),
    Quirk(
        TEXT_TOOLS,
        r"support (tools|tool use|tool call|function call)|enable-auto-tool-choice|tools param requires"
        r"|\b(tools?|tool use|tool calling|functions|function calling)\W{0,3} (is |are )?"
        r"(not supported|not enabled|unsupported)"
        r"|(unsupported|unknown|unrecognized)[a-z ]{0,30}\W{1,4}tools(?![\w\[.])",
        _tools_as_text,
    ),
    Quirk(
        "alternating_roles",
        rf"roles must alternate|developer instruction|system message must be|{_unsupported('system')}",
        _alternating,
    ),
)


def adapted(body: Body, known: Collection[str]) -> Body:
    for quirk in QUIRKS:
        if quirk.name in known:
            body = quirk.adapt(body)
    return body if RESPONSES_API in known else _remove_reasoning_items(body)


def recognise(failure: Failure, sent: Body, known: Collection[str]) -> str | None:
    """The quirk that this failure shows, if allowing for it would change the request."""
    if failure.misplaced and "responses api" not in failure.said.lower():
        return None if OTHER_ADDRESS in known else OTHER_ADDRESS
    if failure.status in _REFUSALS:
        for quirk in QUIRKS:
            if quirk.name not in known and re.search(quirk.refusal, failure.text) and quirk.adapt(sent) != sent:
                return quirk.name
    return None


class Memory:
    """What is known of one model at one address."""

    def __init__(self, endpoint: Endpoint, learned: MutableMapping[str, str]) -> None:
        self._learned = learned
        self._key = hashlib.sha256(f"{endpoint.base_url} {endpoint.model}".encode()).hexdigest()[:16]
        self.known = frozenset(learned.get(self._key, "").split())

    def keep(self, known: Collection[str]) -> None:
        known = frozenset(known) - {STALE_REASONING}
        if self.known != known:
            self.known = known
            self._learned[self._key] = " ".join(sorted(known))
