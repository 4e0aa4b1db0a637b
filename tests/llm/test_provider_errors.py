"""The cause of a provider's error, and whom the message addresses."""

import json

import pytest

from erp_ai.llm.probe import probe
from tests.llm.asking import failure
from tests.scripted_model import fail, say

UPSTREAM_ERROR = {"error": {"message": "Tool names must be unique. Key: sk-secret-key"}}


@pytest.mark.parametrize("raw", [UPSTREAM_ERROR, json.dumps(UPSTREAM_ERROR), UPSTREAM_ERROR["error"]["message"]])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_upstream_cause_in_openrouter_metadata_is_shown(server, raw, is_streamed):
    reply = fail(400, "Provider returned error", code=400, metadata={"raw": raw, "provider_name": "Anthropic"})
    error = failure(server.script(say(chunks=[reply.body]) if is_streamed else reply))
    assert error.message.endswith("Provider returned error: Tool names must be unique. Key: ***")


@pytest.mark.parametrize(
    ("reply", "kind", "expected"),
    [
        (fail(403, "Request blocked: prompt injection patterns detected"), "provider", "prompt injection"),
        (fail(403, "Project `p` does not have access to model `m`"), "provider", "access to model"),
        (fail(403, "Key limit exceeded (monthly limit)."), "provider", "out of credit"),
        (say(status=403, body="<html>Blocked by the firewall</html>"), "provider", "HTTP 403"),
        (
            fail(403, "Input was flagged", metadata={"reasons": ["violence"], "flagged_input": "my invalid API key"}),
            "provider",
            "Input was flagged: violence",
        ),
        (fail(403, "Your API key was reported as leaked."), "auth", "API key"),
        (fail(403, "Invalid token"), "auth", "API key"),
    ],
)
def test_a_403_is_a_key_error_only_if_it_is_about_the_key(server, reply, kind, expected):
    error = failure(server.script(reply))
    assert error.kind == kind and expected in error.message


@pytest.mark.parametrize(
    "reply", [fail(401), fail(402), say(body="<html>Welcome</html>")], ids=["key", "credit", "url"]
)
def test_only_a_user_who_cannot_configure_is_told_to_ask_an_administrator(server, reply):
    server.respond = reply
    assert "Ask an administrator" in failure(server).message
    assert failure(server, settings_location="ERP AI Settings").message.endswith(" in ERP AI Settings.")
    assert "administrator" not in probe(server.endpoint()).message


def test_only_an_administrator_sees_why_the_model_is_unavailable(server):
    server.respond = fail(429, "Provider returned error", metadata={"raw": "This model is rate-limited upstream."})
    assert "upstream" not in failure(server).message
    assert "rate-limited upstream" in failure(server, settings_location="ERP AI Settings").message
