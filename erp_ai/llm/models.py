"""The models of one turn, by role. Whatever the provider, a model takes messages and tools and gives a `Reply`."""

import json
import time
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from erp_ai.errors import STOPPED, Fixable, M, TurnError, validated
from erp_ai.llm import object_parameters, quirks, text_protocol
from erp_ai.llm.blocks import fenced, objects
from erp_ai.llm.connection import TICK, Connection
from erp_ai.llm.endpoint import Endpoint, Message, Role, Tally, Usage
from erp_ai.llm.failures import SMALL_CONTEXT, Empty, Failure, Silence, select_message
from erp_ai.llm.reply import Draft, DraftCall, Reply, ToolCall
from erp_ai.llm.text_protocol import Tools
from erp_ai.llm.truncation import TruncationDetector

__all__ = ["Model", "Models", "Reply", "ToolCall"]

RETRY_WAITS = (0.4, 1.2)
LONGEST_WAIT = 8  # a provider that asks for more is unavailable
MAX_CORRECTIONS = 2  # requests to rewrite a tool call that the provider rejected
POLL_SECONDS = 0.2
CHARACTERS_PER_TOKEN = 4

OnText = Callable[[str], None]

_TRIAL: list[Message] = [{"role": "user", "content": "Call the tool get_stock for the item A-100."}]
_TRIAL_TOOL = {
    "type": "function",
    "function": {
        "name": "get_stock",
        "description": "The quantity of an item in stock.",
        "parameters": {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]},
    },
}


class ToolRequest(BaseModel):
    """The tool that the text calls, and the arguments that it gives."""

    name: str
    arguments: dict[str, Any]


class Models:
    def __init__(
        self,
        default: Endpoint,
        overrides: Mapping[Role, Endpoint] | None = None,
        learned: MutableMapping[str, str] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self.usage = Usage()
        self.learned = {} if learned is None else learned
        self._default, self._overrides, self._cancelled = default, overrides or {}, cancelled
        self._models: dict[Endpoint, Model] = {}
        self._polled = 0.0

    def __getitem__(self, role: Role) -> "Model":
        endpoint = self._overrides.get(role, self._default)
        if endpoint not in self._models:
            self._models[endpoint] = Model(endpoint, self)
        return self._models[endpoint]

    def read(self, schema: type[M], text: str) -> M | None:
        """What a model's free text says, as `schema`. Code reads it if it can, and otherwise the extractor does."""
        if found := _parsed(schema, text):
            return found
        shape = schema.model_json_schema()
        task = Path(__file__).with_name("extractor.md").read_text("utf-8") + json.dumps(shape)
        messages = [{"role": "system", "content": task}, {"role": "user", "content": text}]
        wanted = {"type": "json_schema", "json_schema": {"name": schema.__name__, "schema": shape}}
        try:
            return _parsed(schema, self["extractor"].complete(messages, response_format=wanted).text)
        except TurnError as error:
            if error.kind in ("provider", "context"):
                return None
            raise

    def share(self, model: str) -> Tally:
        """One model's part of `usage`."""
        self.usage.by_model.setdefault(self["chat"].endpoint.model, Tally())
        return self.usage.by_model.setdefault(model, Tally())

    def check_cancelled(self) -> None:
        if time.monotonic() - self._polled >= POLL_SECONDS:
            if self._cancelled():
                raise TurnError("cancelled", STOPPED)
            self._polled = time.monotonic()


class Model:
    def __init__(self, endpoint: Endpoint, models: Models) -> None:
        self.endpoint = endpoint
        self.last_failure = ""  # in the provider's words, for an admin
        self._models = models

    def ask(self, messages: Sequence[Message], tools: Tools = (), on_text: OnText | None = None) -> Reply:
        """`on_text` gets all the visible text so far, and starts again after a retry. Raises `TurnError`."""
        draft = self.complete(messages, on_text, tools=list(tools))
        if tools and self._seems_to_drop(tools, messages, draft) and not self.calls_tools():
            draft = self.complete(messages, on_text, tools=list(tools))
        text = draft.text
        if draft.calls:
            self._memory.keep(self._memory.known | {quirks.CALLS_TOOLS})
        elif tools and (written := self._written_calls(text, tools, messages)):
            text = text[: written[0].start].rstrip()  # anything after a call can only be an invented result
            draft.calls = [self._understood(call) for call in written]
        for call in draft.calls:
            call.arguments = [object_parameters.decode_arguments(call.name, "".join(call.arguments), tools)]
        return draft.reply(text, messages)

    @property
    def writes_calls(self) -> bool:
        """Whether it has been found to need the text protocol."""
        return quirks.TEXT_TOOLS in self._memory.known

    @property
    def reported_context_tokens(self) -> int | None:
        """The context size that the server has reported, if any."""
        return self._truncation.reported_context_tokens

    def calls_tools(self) -> bool:
        """Find out by trying. A model that does not is taught the text protocol from now on."""
        self._memory.keep(self._memory.known - {quirks.TEXT_TOOLS, quirks.CALLS_TOOLS})
        called = bool(self.complete(_TRIAL, tools=[_TRIAL_TOOL]).calls)
        self._memory.keep(self._memory.known | {quirks.CALLS_TOOLS if called else quirks.TEXT_TOOLS})
        return called

    def complete(self, messages: Sequence[Message], on_text: OnText | None = None, **options: Any) -> Draft:
        """One reply, with retries, allowing for the provider's quirks as they show."""
        body = {
            "model": self.endpoint.model,
            "messages": list(messages),
            "temperature": self.endpoint.temperature,
            "stream": True,
            "stream_options": {"include_usage": True},
            **{name: value for name, value in options.items() if value},
        }
        known, waits = set(self._memory.known), list(RETRY_WAITS)
        correction_count = 0
        while True:
            sent = quirks.adapted(body, known)
            try:
                draft = self._attempt(object_parameters.encode_request(sent), known, on_text)
            except Failure as failure:
                self.last_failure = failure.quoted(self._connection.secrets)
                error = failure.explained(self._connection.secrets, self.endpoint.settings_location)
                if failure.is_invalid_generation:
                    if correction_count == MAX_CORRECTIONS:
                        raise error from None
                    correction_count += 1
                    body["messages"] = [*messages, _build_correction_request(failure)]
                    continue
                if error.kind != "context" and (quirk := quirks.recognise(failure, sent, known)):
                    known.add(quirk)
                    continue
                passing = error.kind == "unavailable" or isinstance(failure, Empty)
                if not passing or not waits or failure.retry_after > LONGEST_WAIT:
                    raise error from None
                self._wait(max(waits.pop(0), failure.retry_after))
                if isinstance(failure, Silence):
                    waits.clear()  # each of these has already cost a whole timeout
            else:
                self._memory.keep(known)  # only now, so that a misread error teaches nothing
                return draft

    @cached_property
    def _connection(self) -> Connection:
        return Connection(self.endpoint)

    @cached_property
    def _memory(self) -> quirks.Memory:
        return quirks.Memory(self.endpoint, self._models.learned)

    @cached_property
    def _truncation(self) -> TruncationDetector:
        return TruncationDetector(self.endpoint, self._connection)

    def _attempt(self, body: quirks.Body, known: Collection[str], on_text: OnText | None) -> Draft:
        shown, shown_at = "", 0.0

        def show(text: str) -> None:
            nonlocal shown, shown_at
            if on_text and (text := text_protocol.before_calls(text)) != shown:
                on_text(shown := text)
            shown_at = time.monotonic() if text else 0.0

        def watch(draft: Draft) -> None:
            self._models.check_cancelled()
            if on_text and time.monotonic() - shown_at >= TICK:
                show(draft.text_so_far)

        self._models.check_cancelled()
        usage, started = self._models.usage, time.monotonic()
        share = self._models.share(self.endpoint.model)
        try:
            draft = self._connection.exchange(body, quirks.OTHER_ADDRESS in known, quirks.RESPONSES_API in known, watch)
        finally:
            usage.seconds += time.monotonic() - started
        read = draft.get_token_count("prompt_tokens") or _size(body) // CHARACTERS_PER_TOKEN
        written = draft.get_token_count("completion_tokens") or draft.size // CHARACTERS_PER_TOKEN
        for tally in (usage, share):
            tally.calls += 1
            tally.input_tokens += read
            tally.output_tokens += written

        if context_tokens := self._truncation.find_exceeded_context(body, draft):
            show("")
            # Callers size their next request by `self.endpoint`.
            context_tokens = min(context_tokens, self.endpoint.context_tokens)
            self.endpoint = self.endpoint.model_copy(update={"context_tokens": context_tokens})
            raise TurnError("context", select_message(SMALL_CONTEXT, self.endpoint.settings_location))
        if draft.finish == "content_filter":
            raise TurnError("provider", "The model provider's content filter blocked the reply.")
        if draft.finish == "error":
            raise Failure(502, "the provider failed while replying")
        if not draft.text and not draft.calls:
            if draft.finish == "length":
                raise TurnError("provider", "The model reached its length limit before it answered.")
            raise Empty(200, "an empty reply")
        show(draft.text)
        return draft

    def _wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._models.check_cancelled()
            time.sleep(TICK)

    def _seems_to_drop(self, tools: Tools, messages: Sequence[Message], draft: Draft) -> bool:
        """Whether the server counted too few tokens to have shown the tools, or is one that is known to hide them."""
        if draft.calls or self._memory.known & {quirks.TEXT_TOOLS, quirks.CALLS_TOOLS}:
            return False
        counted = draft.get_token_count("prompt_tokens") * CHARACTERS_PER_TOKEN
        return draft.from_llama_cpp or _size(messages) * 0.6 < counted < _size(messages) + _size(tools) / 2

    def _written_calls(self, text: str, tools: Tools, messages: Sequence[Message]) -> list[text_protocol.Written]:
        written = text_protocol.read(text, tools, taught=self.writes_calls)
        return text_protocol.unrepeated(written, text, messages)

    def _understood(self, call: text_protocol.Written) -> DraftCall:
        if not call.name and (request := self._models.read(ToolRequest, call.arguments)):
            return DraftCall(request.name, [json.dumps(request.arguments, ensure_ascii=False)])
        return DraftCall(call.name, [call.arguments])


def _build_correction_request(failure: Failure) -> Message:
    """Return the provider's validation error as a message to the model. It is not stored in the conversation."""
    template = Path(__file__).with_name("correction.md").read_text("utf-8")
    details = "\n".join(filter(None, (failure.said[:1000], failure.failed_generation[:2000])))
    return {"role": "user", "content": template + fenced(details)}


def _parsed(schema: type[M], text: str) -> M | None:
    for data in reversed(list(objects(text))):  # a model that reasons first concludes last
        try:
            return validated(schema, data)
        except Fixable:
            continue
    return None


def _size(data: object) -> int:
    return len(json.dumps(data, ensure_ascii=False))
