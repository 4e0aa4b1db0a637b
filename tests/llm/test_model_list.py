import pytest

from erp_ai.errors import TurnError
from erp_ai.llm.address import is_same_address
from erp_ai.llm.model_list import fetch_model_names
from tests.scripted_model import ScriptedModel, fail, list_models, say


def get_error_message(server, **settings):
    with pytest.raises(TurnError) as caught:
        fetch_model_names(server.endpoint(settings_location="this form", **settings))
    return caught.value.message


@pytest.mark.parametrize("path", ["/v1/models", "/models"])
def test_chat_models_are_listed_in_order(server, path):
    server.routes[path] = list_models("zeta", "models/Beta", "alpha", "text-embedding-3", "tts-1", "<b>x</b>", None)
    assert fetch_model_names(server.endpoint()) == ["alpha", "Beta", "zeta"]
    assert server.requests[-1].headers["authorization"] == f"Bearer {server.key}"


def test_a_bare_array_is_a_list_of_models(server):
    server.routes["/v1/models"] = say(body=[{"id": "alpha"}])
    assert fetch_model_names(server.endpoint()) == ["alpha"]


def test_anthropic_gets_its_own_headers(server):
    def respond(request):
        if request.headers.get("x-api-key") != server.key or "anthropic-version" not in request.headers:
            return fail(401, "Invalid bearer token", type="authentication_error")
        return list_models("claude")

    server.routes["/v1/models"] = respond
    assert fetch_model_names(server.endpoint()) == ["claude"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (fail(401, "Incorrect API key provided: sk-secret-key"), "Check the key in this form"),
        (fail(503, "Loading"), "server is running. (Loading)"),
        (say(body="<html>Welcome</html>"), "type the model's name"),
        (say(body={"data": None}), "lists no chat model"),
        (say(body={"data": 5}), "lists no chat model"),
    ],
)
def test_a_failure_says_what_to_do(server, reply, expected):
    server.routes["/v1/models"] = reply
    assert expected in get_error_message(server)


def test_azure_asks_for_the_deployment_name(server):
    assert "deployment's name" in get_error_message(server, base_url=f"{server.address}/openai/deployments/gpt")


def test_listing_follows_no_redirect(server):
    with ScriptedModel() as other_server:
        server.routes["/v1/models"] = say(status=307, body="", headers={"Location": f"{other_server.url}/models"})
        assert "Check the address" in get_error_message(server)
        assert other_server.requests == []


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://a.example/team/v1/", True),
        ("https://a.example/team", True),
        (" https://a.example/team/v1/chat/completions", True),
        ("http://a.example/team/v1", False),
        ("https://a.example:8443/team/v1", False),
        ("https://a.example.org/team/v1", False),
        ("https://a.example/other/v1", False),
        ("https://a.example/team/v1?upstream=b", False),
        ("", False),
    ],
)
def test_only_another_spelling_of_an_address_is_the_same_address(url, expected):
    assert is_same_address("https://a.example/team/v1", url) is expected
