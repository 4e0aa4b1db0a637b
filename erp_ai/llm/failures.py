"""What a provider's failure means, and what the user is told about it."""

import json
import re
import textwrap
from contextlib import suppress
from typing import Any

from erp_ai.errors import TurnError
from erp_ai.language import _

BAD_KEY = "The model provider did not accept the API key. Ask an administrator to check it."
UNAVAILABLE = "The model is temporarily unavailable. Please try again in a moment."
TOO_LONG = "This conversation is too long for the model. Please start a new conversation."
NO_CREDIT = "The model provider's account is out of credit or quota. Ask an administrator to check it."
NO_API = "No chat API was found at the model's address. Ask an administrator to check the address."
EMPTY = "The model sent an empty reply. Please try again."
SMALL_CONTEXT = "The model's server has too small a context for this question. Ask an administrator to raise it."

# The wording for a user who can change the endpoint. {0} is `Endpoint.settings_location`.
_ADMINISTRATOR_MESSAGES = {
    BAD_KEY: "The model provider did not accept the API key. Check the key in {0}.",
    NO_CREDIT: "The model provider's account is out of credit or quota. Add credit, or change the provider in {0}.",
    NO_API: "No chat API was found at the model's address. Please check the address in {0}.",
    SMALL_CONTEXT: (
        "The model's server has too small a context for this question. Raise it to 16,000 tokens or more "
        "(for Ollama, set OLLAMA_CONTEXT_LENGTH), and enter the same context size in {0}."
    ),
}

_KEY = re.compile(r"api[ _-]?key.{0,20}(invalid|not valid|expired|missing)|(invalid|incorrect|valid).{0,3}api[ _-]?key")
_OVERFLOW = re.compile(
    r"context[ _-](length|size|window|limit)|maximum context|(prompt|input|request) (is )?too (long|large)"
    r"|too many (input )?tokens|input token count|maximum (model|prompt) length|reduce the length"
)
_CREDIT = re.compile(r"insufficient[ _](quota|credits|balance)|credit balance|(key|budget) limit exceeded")
# A 403 is also sent for moderation, guardrails, regions, firewalls and models that the account may not use.
_FORBIDDEN_KEY = re.compile(
    r"^forbidden\W*$|unauthenticated|not authenticated|authenticat\w+ (failed|error)|unregistered callers"
    r"|\b(key|token|credentials?)\b.{0,30}\b(invalid|expired|revoked|disabled|suspended|leaked)"
    r"|\b(invalid|expired|missing)\b.{0,20}\b(key|token|credentials?)\b"
)
_INVALID_GENERATION = re.compile(r"tool_use_failed|output_parse_failed")
_QUOTED_FIELDS = ("failed_generation", "flagged_input")  # conversation text, which must not be matched as a cause


def select_message(message: str, settings_location: str) -> str:
    """Return `message`, or its wording for an administrator if `settings_location` is set."""
    return _(_ADMINISTRATOR_MESSAGES[message], settings_location) if settings_location else message


class Failure(Exception):
    """A request that got no usable reply. `status` is 0 when there was no response at all."""

    def __init__(self, status: int, body: Any = "", retry_after: float = 0) -> None:
        super().__init__(status)
        self.status = status
        self.retry_after = retry_after
        self.said = _message(body)
        self.failed_generation = str(body.get("failed_generation") or "") if isinstance(body, dict) else ""
        text = body if isinstance(body, str) else json.dumps(_remove_quoted_fields(body), ensure_ascii=False)
        self.text = text[:4000].lower()

    @property
    def is_invalid_generation(self) -> bool:
        """Whether the provider validated the model's output and rejected it, as Groq does with tool calls."""
        return bool(_INVALID_GENERATION.search(self.text))

    @property
    def misplaced(self) -> bool:
        """Whether the address is at fault. A 404 that speaks of a model came from the API itself."""
        about_the_model = re.search("model|deployment|endpoints", self.text) and "<html" not in self.text
        return 300 <= self.status < 400 or (self.status in (404, 405) and not about_the_model)

    def explained(self, secrets: list[str], settings_location: str = "") -> TurnError:
        if self.is_invalid_generation:
            return TurnError("provider", _("The model could not write a valid tool call: {0}", self.quoted(secrets)))
        if self.status == 402 or _CREDIT.search(self.text):
            return TurnError("provider", select_message(NO_CREDIT, settings_location))
        is_forbidden_key = self.status == 403 and _FORBIDDEN_KEY.search(self.said.lower())
        if self.status == 401 or is_forbidden_key or _KEY.search(self.text):
            return TurnError("auth", select_message(BAD_KEY, settings_location))
        if self.status == 413 or (self.status != 429 and _OVERFLOW.search(self.text)):
            return TurnError("context", TOO_LONG)
        if self.status in (0, 408, 409, 429) or self.status >= 500:
            cause = f" ({self.quoted(secrets)})" if settings_location else ""
            return TurnError("unavailable", _(UNAVAILABLE) + cause)
        if self.misplaced:
            return TurnError("provider", select_message(NO_API, settings_location))
        return TurnError("provider", _("The model provider refused the request: {0}", self.quoted(secrets)))

    def quoted(self, secrets: list[str]) -> str:
        """The provider's own words, which can repeat the key."""
        said = self.said
        for secret in filter(None, secrets):
            said = said.replace(secret, "***")
        said = re.sub(r"\b(sk-|Bearer )\S+", "***", said[:2000])
        return textwrap.shorten(said, 300, placeholder="…") or f"HTTP {self.status}"


class Silence(Failure):
    """Nothing came within the time limit."""


class Empty(Failure):
    def explained(self, secrets: list[str], settings_location: str = "") -> TurnError:
        return TurnError("provider", EMPTY)


def in_reply(error: Any) -> Failure:
    """An error inside an HTTP 200 response. It is the server's, unless it says otherwise."""
    code = str(error.get("status_code") or error.get("code") or error.get("status")) if isinstance(error, dict) else ""
    if re.fullmatch("[45][0-9][0-9]", code):
        return Failure(int(code), error)
    return Failure(400 if re.search("invalid_(request|prompt)", str(error)) else 502, error)


def _message(body: Any) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        message = _message(body.get("error") or body.get("message") or body.get("detail") or body.get("msg"))
        return ": ".join(filter(None, (message, _get_upstream_message(body.get("metadata")))))
    return body if isinstance(body, str) and not body.lstrip().startswith("<") else ""


def _get_upstream_message(metadata: Any) -> str:
    """Return the cause in OpenRouter's `metadata`. `raw` is the upstream error, as text, JSON or an object."""
    if not isinstance(metadata, dict):
        return ""
    raw, reasons = metadata.get("raw"), metadata.get("reasons")
    with suppress(TypeError, ValueError, RecursionError):
        raw = json.loads(metadata.get("raw", ""))
    return _message(raw) or (", ".join(map(str, reasons)) if isinstance(reasons, list) else "")


def _remove_quoted_fields(body: Any) -> Any:
    if not isinstance(body, dict):
        return body
    return {name: _remove_quoted_fields(value) for name, value in body.items() if name not in _QUOTED_FIELDS}
