"""Test connection: one small request that shows whether the model answers, and whether it calls tools."""

from collections.abc import MutableMapping
from dataclasses import dataclass

from erp_ai.errors import TurnError
from erp_ai.llm.endpoint import Endpoint
from erp_ai.llm.models import Models

NO_ANSWER = "No model answered. Check the address, and that the server is running and not overloaded."
SMALLER_CONTEXT = (
    "Ollama gives it a context of {0:,} tokens, not the configured {1:,}, so long prompts will be trimmed. "
    "To raise it, set OLLAMA_CONTEXT_LENGTH on the server."
)


@dataclass(frozen=True)
class Probe:
    connected: bool
    calls_tools: bool
    message: str  # for the admin
    seconds: float


def probe(endpoint: Endpoint, learned: MutableMapping[str, str] | None = None) -> Probe:
    """What it finds replaces what `learned` holds about this model."""
    found: dict[str, str] = {}
    location = endpoint.settings_location or "the connection settings"  # whoever runs a test can configure
    models = Models(endpoint.model_copy(update={"settings_location": location}), learned=found)
    model = models["chat"]
    try:
        calls_tools = model.calls_tools()
    except TurnError as error:
        # A user is told to try again. An admin who has just typed the address needs the cause.
        silent = error.kind == "unavailable" and model.last_failure
        message = f"{NO_ANSWER} ({model.last_failure})" if silent else error.message
        return Probe(False, False, message, models.usage.seconds)
    if learned is not None:
        learned.update(found)
    ability = "calls tools" if calls_tools else "does not call tools, so it will be asked to write them as code blocks"
    message = f"Connected. {endpoint.model} {ability}."
    if (context_tokens := model.reported_context_tokens) and context_tokens < endpoint.context_tokens:
        message += " " + SMALLER_CONTEXT.format(context_tokens, endpoint.context_tokens)
    return Probe(True, calls_tools, message, models.usage.seconds)
