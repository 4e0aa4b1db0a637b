"""Detects a prompt that the server truncated without an error, as Ollama does when its context is too small."""

import json
import re
from typing import Any

from erp_ai.errors import TurnError
from erp_ai.llm.address import locate
from erp_ai.llm.connection import Connection
from erp_ai.llm.endpoint import Endpoint
from erp_ai.llm.failures import Failure
from erp_ai.llm.reply import Draft

MIN_CONTEXT_TOKENS = 2048  # the smallest default of any Ollama version
MAX_CHARACTERS_PER_TOKEN = 6  # English prose has fewer than 5, and figures and JSON far fewer
_COMMON_CONTEXT_SIZES = [unit * 2**power for unit in (2000, 2048) for power in range(7)]


class TruncationDetector:
    def __init__(self, endpoint: Endpoint, connection: Connection) -> None:
        self._endpoint, self._connection = endpoint, connection
        self.reported_context_tokens: int | None = None

    def find_exceeded_context(self, body: dict[str, Any], draft: Draft) -> int | None:
        """Return the server's context size in tokens if the reply `draft` shows that `body` exceeded it."""
        message_text = _join_message_text(body)
        prompt_text = message_text + json.dumps(body.get("tools", ""), ensure_ascii=False)
        prompt_tokens, estimated_tokens = draft.get_token_count("prompt_tokens"), _estimate_max_tokens(prompt_text)
        if draft.from_ollama and self.reported_context_tokens is None:
            self.reported_context_tokens = self._fetch_ollama_context()
        if context_tokens := self.reported_context_tokens:
            # Ollama drops whole messages, the question first, so its count can be well below the context size.
            total_tokens = prompt_tokens + draft.get_token_count("completion_tokens")
            return context_tokens if max(estimated_tokens, total_tokens) >= context_tokens else None

        # Some gateways leave cached tokens out of the count, or report a constant.
        has_cached_tokens = re.search(r'cache\w*": [1-9]', json.dumps(draft.usage))
        min_count = 1 if draft.from_ollama else MIN_CONTEXT_TOKENS * 0.9
        if has_cached_tokens or prompt_tokens < min_count or estimated_tokens < MIN_CONTEXT_TOKENS:
            return None
        is_at_limit = any(size * 0.995 <= prompt_tokens <= size for size in _COMMON_CONTEXT_SIZES)
        if len(message_text) > prompt_tokens * MAX_CHARACTERS_PER_TOKEN or (
            is_at_limit and len(prompt_text) > prompt_tokens * 4
        ):
            return max(prompt_tokens, MIN_CONTEXT_TOKENS)
        return None

    def _fetch_ollama_context(self) -> int:
        """Return the context size that the model is loaded with, or 0 if the server does not report it."""
        root = locate(self._endpoint.base_url).base.removesuffix("/v1")
        name = self._endpoint.model.lower()
        try:
            loaded_models = self._connection.fetch_json(f"{root}/api/ps")["models"]
            sizes = {model["name"].lower(): int(model.get("context_length", 0)) for model in loaded_models}
        except (Failure, TurnError, LookupError, TypeError, ValueError, AttributeError):
            return 0
        return sizes.get(name) or sizes.get(f"{name}:latest", 0)


def _join_message_text(body: dict[str, Any]) -> str:
    """Join the text that every chat template shows. Runs of one character are shortened: they take few tokens."""
    parts = []
    for message in body["messages"]:
        parts.append(message.get("content") or "")
        parts += [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
    return re.sub(r"(\W)\1{3,}", r"\1\1", "\n".join(parts))


def _estimate_max_tokens(text: str) -> int:
    """Estimate on the high side. Many tokenizers use one token for each digit or CJK character."""
    single_token_count = len(re.findall(r"[0-9\u2e80-\uffff]", text))
    return single_token_count + int((len(text) - single_token_count) / 3.2)
