"""The names of the chat models that a provider offers."""

import re
from typing import Any

from erp_ai.errors import TurnError
from erp_ai.language import _
from erp_ai.llm.address import locate
from erp_ai.llm.connection import Connection
from erp_ai.llm.endpoint import Endpoint
from erp_ai.llm.failures import Failure

AZURE_NOT_LISTED = "Azure does not list deployments. Type the deployment's name as the model."
NOT_LISTED = "No list of models was found at this address. Check the address, or type the model's name."
NO_RESPONSE = "The server did not send its list of models. Check the address, and that the server is running. ({0})"
EMPTY_LIST = "The provider lists no chat model. Install or enable one, or type the model's name."

_MODEL_NAME = re.compile(r"[^\s<>\"]{1,140}")  # 140 is the length of the Model field
_NOT_A_CHAT_MODEL = re.compile(r"embed|rerank|whisper|transcribe|moderation|dall-e|\b(tts|image|realtime|sora)\b")


def fetch_model_names(endpoint: Endpoint) -> list[str]:
    """Return the sorted model names at `endpoint.base_url`. Raises `TurnError` with a message for an administrator."""
    address, connection = locate(endpoint.base_url), Connection(endpoint)
    if address.azure:  # its list holds base models, and a request needs a deployment's name
        raise TurnError("provider", _(AZURE_NOT_LISTED))
    try:
        try:
            body = _fetch_list(connection, address.base, endpoint.api_key)
        except Failure as failure:
            if not failure.misplaced:
                raise
            body = _fetch_list(connection, address.other_base, endpoint.api_key)
    except Failure as failure:
        error = failure.explained(connection.secrets, endpoint.settings_location)
        if failure.misplaced or failure.status == 404:
            error = TurnError("provider", _(NOT_LISTED))
        elif error.kind == "unavailable":
            error = TurnError("unavailable", _(NO_RESPONSE, failure.quoted(connection.secrets)))
        raise error from None

    entries = body.get("data") if isinstance(body, dict) else body
    ids = [entry.get("id") for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    names = {id.removeprefix("models/") for id in ids if isinstance(id, str) and _MODEL_NAME.fullmatch(id)}
    if chat_names := [name for name in names if not _NOT_A_CHAT_MODEL.search(name.lower())]:
        return sorted(chat_names, key=str.casefold)
    raise TurnError("provider", _(EMPTY_LIST))


def _fetch_list(connection: Connection, base: str, api_key: str) -> Any:
    try:
        return connection.fetch_json(f"{base}/models")
    except Failure as failure:
        if not re.search("x-api-key|anthropic-version|invalid bearer token", failure.text):
            raise
    # Anthropic serves this route from its native API, which has its own headers and pages of 20.
    connection.extra_headers = {"x-api-key": api_key.strip(), "anthropic-version": "2023-06-01"}
    return connection.fetch_json(f"{base}/models", {"limit": "1000"})
