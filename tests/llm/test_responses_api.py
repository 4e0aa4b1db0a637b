"""Models that accept tools only with `reasoning_effort: "none"`, or only on the Responses API."""

import json

import pytest

from erp_ai.llm.models import Models, ToolRequest
from erp_ai.llm.probe import probe
from tests.llm.asking import QUESTION, TOOLS, answered, ask, failure
from tests.scripted_model import call, fail, say

TOOLS_REFUSED = fail(
    400,
    "Function tools with reasoning_effort are not supported for gpt-6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)
NONE_REFUSED = fail(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
RESPONSES_ONLY = fail(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "query", "arguments": '{"sql": "SELECT 1"}'}
REQUEST_FIELDS = {"model", "input", "tools", "temperature", "stream", "store", "include", "text"}


def build_message(text):
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def build_response(*items, **fields):
    usage = {"input_tokens": 120, "output_tokens": 30}
    return {"object": "response", "status": "completed", "error": None, "output": items, "usage": usage, **fields}


def stream_response(*items, **fields):
    response = build_response(*items, **fields)
    events = [{"type": "response.created", "response": build_response(status="in_progress")}]
    for item in items:
        events.append({"type": "response.output_item.added", "item": {"type": item["type"], "id": item["id"]}})
        for part in item.get("content", ()):
            events += [{"type": "response.output_text.delta", "delta": character} for character in part["text"]]
        events.append({"type": "response.output_item.done", "item": item})
    events.append({"type": f"response.{response['status']}", "response": response})
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


def serve_responses(server, *replies, path="/v1/responses"):
    """Refuse Chat Completions, and answer on `path` with `replies` in order. The last one repeats."""
    queue = [say(chunks=reply) if isinstance(reply, list) else reply for reply in replies]

    def respond(request):
        if unknown := set(request.body) - REQUEST_FIELDS:
            return fail(400, f"Unknown parameter: {unknown.pop()!r}.")
        if "temperature" in request.body:
            return fail(400, "Unsupported parameter: 'temperature' is not supported with this model.")
        return queue.pop(0) if len(queue) > 1 else queue[0]

    server.respond, server.routes[path] = RESPONSES_ONLY, respond
    return server


def test_reasoning_effort_none_is_learned_and_sent_only_with_tools(server):
    server.respond = lambda r: TOOLS_REFUSED if r.tools and r.body.get("reasoning_effort") != "none" else "Yes."
    learned = {}
    for tools in (TOOLS, TOOLS, ()):
        assert ask(server, tools=tools, learned=learned).text == "Yes."
    assert [request.body.get("reasoning_effort") for request in server.requests] == [None, "none", "none", None]


@pytest.mark.parametrize(
    "refusal",
    [
        RESPONSES_ONLY,
        TOOLS_REFUSED,
        lambda request: NONE_REFUSED if "reasoning_effort" in request.body else TOOLS_REFUSED,
        fail(400, "Function tools are not supported in /v1/chat/completions. Please use /v1/responses instead."),
        fail(404, "This is not a chat model and thus not supported in the v1/chat/completions endpoint."),
        fail(404, "Use the Responses API."),
    ],
)
def test_a_refusal_switches_to_the_responses_api_and_is_remembered(server, refusal):
    serve_responses(server, stream_response(CALL)).respond, learned = refusal, {}
    assert probe(server.endpoint(), learned).calls_tools
    server.requests.clear()
    assert ask(server, tools=TOOLS, learned=learned).calls == [("call_1", "query", CALL["arguments"])]
    assert [request.path for request in server.requests] == ["/v1/responses"]


def test_a_tool_round_replays_reasoning_and_stores_nothing_at_the_provider(server):
    second_call = {**CALL, "id": "fc_2", "call_id": "call_2"}
    serve_responses(server, stream_response(REASONING, CALL, second_call), stream_response(build_message("It is 42.")))
    models, drafts = Models(server.endpoint()), []
    first_reply = models["chat"].ask(QUESTION, TOOLS)
    assert models["chat"].ask(answered(first_reply, "42"), TOOLS, drafts.append).text == drafts[-1] == "It is 42."

    body = server.requests[-1].body
    calls = [{name: value for name, value in item.items() if name != "id"} for item in (CALL, second_call)]
    outputs = [{"type": "function_call_output", "call_id": item["call_id"], "output": "42"} for item in calls]
    assert body["input"] == [*QUESTION, REASONING, *calls, *outputs]
    assert body["tools"] == [{"type": "function", **TOOLS[0]["function"], "strict": False}]
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (models.usage.calls, models.usage.input_tokens, models.usage.output_tokens) == (2, 240, 60)


def test_text_is_shown_while_it_streams(server):
    drafts = []
    serve_responses(server, say(chunks=stream_response(build_message("Twelve")), pace=0.08))
    ask(server, on_text=drafts.append)
    assert len(drafts) > 1 and all("Twelve".startswith(text) for text in drafts)


def test_a_model_that_refuses_streaming_returns_a_whole_response(server):
    refusal = fail(400, "Your organization must be verified to stream this model.")
    reply = ask(serve_responses(server, refusal, say(body=build_response(build_message("Checking."), CALL))))
    assert (reply.text, len(reply.calls), "stream" in server.requests[-1].body) == ("Checking.", 1, False)


def test_reasoning_items_are_not_sent_to_a_chat_completions_model(server):
    reply = ask(serve_responses(server, stream_response(REASONING, CALL)), tools=TOOLS)
    assert ask(server.script("Done."), answered(reply), model="other").text == "Done."
    assert "opaque" not in str(server.requests[-1].body)


def test_reasoning_that_the_provider_cannot_decrypt_is_dropped_for_that_request_only(server):
    refusal = fail(400, "The encrypted content for item rs_1 could not be verified.", code="invalid_encrypted_content")
    serve_responses(server, stream_response(REASONING, CALL), refusal, stream_response(build_message("Done.")))
    learned = {}
    history = answered(ask(server, tools=TOOLS, learned=learned))
    for _ in range(2):
        assert ask(server, history, TOOLS, learned=learned).text == "Done."
    assert [REASONING in request.body["input"] for request in server.requests[-3:]] == [True, False, True]


def test_a_response_cut_at_the_output_limit_is_marked(server):
    fields = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    assert ask(serve_responses(server, stream_response(build_message("The total is 1"), **fields))).cut


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (stream_response(build_message("The total is 1"))[:-1], "unavailable"),
        (stream_response(status="failed", error={"code": "server_error", "message": "Failed."}), "unavailable"),
        ([{"type": "error", "code": "context_length_exceeded", "message": "Too much input."}], "too long"),
        (stream_response(status="incomplete", incomplete_details={"reason": "content_filter"}), "content filter"),
    ],
    ids=["no final event", "failed", "overflow", "content filter"],
)
def test_a_response_that_did_not_complete_is_an_error(server, events, expected):
    assert expected in failure(serve_responses(server, events)).message


def test_cancellation_closes_the_connection(server):
    serve_responses(server, say(chunks=stream_response(build_message("The total")), stall_after=4))
    drafts = []
    assert failure(server, on_text=drafts.append, cancelled=lambda: bool(drafts)).kind == "cancelled"
    assert server.requests[-1].hung_up.wait(5)


def test_the_extractor_gets_its_schema_as_a_text_format(server):
    serve_responses(server, stream_response(build_message('{"name": "query", "arguments": {}}')))
    assert Models(server.endpoint()).read(ToolRequest, "Call query.").name == "query"
    assert server.requests[-1].body["text"]["format"]["schema"] == ToolRequest.model_json_schema()


def test_an_azure_deployment_uses_the_responses_route_of_its_resource(server):
    server.path = "/openai/deployments/gpt/chat/completions"
    serve_responses(server, stream_response(build_message("Yes.")), path="/openai/v1/responses")
    assert ask(server, base_url=server.address + server.path).text == "Yes."
    assert (server.requests[-1].path, server.requests[-1].headers["api-key"]) == ("/openai/v1/responses", server.key)


def test_an_address_that_ends_in_responses_is_accepted(server):
    assert ask(server.script(call("query", sql="SELECT 1")), base_url=f"{server.url}/responses").calls
