import json

import pytest

from erp_ai.llm.address import locate
from erp_ai.llm.models import Models
from tests.llm.asking import QUESTION, TOOLS, answered, ask, failure
from tests.scripted_model import call, delta, fail, say

END = [delta("stop"), b"data: [DONE]\n\n"]
MADE = {"id": "call_ours", "type": "function", "function": {"name": "query", "arguments": "{}"}}
HISTORY = [
    *QUESTION,
    {"role": "assistant", "content": None, "tool_calls": [MADE], "reasoning_content": "Count them."},
    {"role": "tool", "tool_call_id": "call_ours", "content": "42"},
]


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    ("refusal", "offends"),
    [
        ("Unsupported value: 'temperature' does not support 0.2", lambda r: "temperature" in r.body),
        ("Unrecognized request argument supplied: stream_options", lambda r: "stream_options" in r.body),
        ("Your organization must be verified to stream this model.", lambda r: "stream" in r.body),
        ("Function call is missing a thought_signature", lambda r: "thought_signature" not in str(r.body)),
        ("property 'reasoning_content' is unsupported", lambda r: "reasoning_content" in r.messages[2]),
        (
            "Tool call id was call_ours but must be a-z, A-Z, 0-9, with a length of 9.",
            lambda r: "call_" in str(r.body["messages"][2]["tool_calls"]),
        ),
        ("System role not supported", lambda r: r.messages[0]["role"] == "system"),
        ("registry.ollama.ai/library/gemma3 does not support tools", lambda r: r.tools),
        ('"auto" tool choice requires --enable-auto-tool-choice', lambda r: r.tools),
        ("No endpoints found that support tool use.", lambda r: r.tools),
        ("Unsupported parameter: 'tools'", lambda r: r.tools),
    ],
)
def test_a_refused_request_is_adapted_and_the_quirk_remembered(server, refusal, offends):
    server.respond = lambda request: fail(400, refusal) if offends(request) else "There are 42."
    learned = {}
    for _ in range(2):
        assert ask(server, HISTORY, TOOLS, learned=learned).text == "There are 42."
    assert [bool(offends(request)) for request in server.requests] == [True, False, False]
    assert "max_tokens" not in server.requests[0].body


def test_an_error_that_only_resembles_a_quirk_teaches_nothing(server):
    server.respond, learned = fail(400, "The prompt mentions temperature."), {}
    assert failure(server, learned=learned).kind == "provider"
    assert learned == {}


@pytest.mark.parametrize("ids", [("a", "b"), ("a", "a"), (None, None)])
@pytest.mark.parametrize("index", [0, None])
def test_parallel_calls_that_share_an_index_stay_apart(server, ids, index):
    chunks = [piece(f'{{"sql": "{n}"}}', "query", index=index, id=id) for n, id in enumerate(ids)]
    reply = ask(server.script(say(chunks=chunks + END), "Done."))
    assert [made.arguments for made in reply.calls] == ['{"sql": "0"}', '{"sql": "1"}']
    assert ask(server, answered(reply)).text == "Done."


def test_interleaved_calls_are_put_together_by_index(server):
    chunks = [piece('{"a"', "f", index=0, id="x"), piece('{"b"', "g", index=1, id="y")]
    chunks += [piece(":1}", "f", index=0, id="x"), piece(":2}", index=1)]
    assert ask(server.script(say(chunks=chunks + END))).calls == [("x", "f", '{"a":1}'), ("y", "g", '{"b":2}')]


def test_an_id_that_a_provider_reuses_is_replaced(server):
    reply = ask(server.script(say(chunks=[piece({"sql": "x"}, "query", id="call_ours"), *END]), "Done."), HISTORY)
    assert json.loads(reply.calls[0].arguments) == {"sql": "x"}
    assert ask(server, answered(reply, before=HISTORY)).text == "Done."


def test_signatures_and_reasoning_go_back_with_their_call(server):
    extra = {"google": {"thought_signature": "abc"}}
    chunks = [delta(reasoning_content="Count."), piece("{}", "query", id="x", extra_content=extra), *END]
    reply = ask(server.script(say(chunks=chunks), "Done."))
    ask(server, answered(reply))
    sent = server.requests[1].messages[2]
    assert (sent["tool_calls"][0]["extra_content"], sent["reasoning_content"], reply.text) == (extra, "Count.", "")


@pytest.mark.parametrize("broken", ['{"sql": "SELECT', "[1]", '{"a": NaN}', "[" * 5000], ids=range(4))
def test_broken_arguments_reach_the_caller_but_not_the_history(server, broken):
    reply = ask(server.script(call("query", broken), "Sorry."))
    assert reply.calls[0].arguments == broken
    assert reply.message["tool_calls"][0]["function"]["arguments"] == "{}"
    assert ask(server, answered(reply)).text == "Sorry."


def test_thoughts_are_never_shown(server):
    shown = []
    chunks = [delta(content=text) for text in ("<th", "ink>secret", " plan</thi", "nk>\n\nThere ", "are 42.")]
    reply = ask(server.script(say(chunks=chunks + END, pace=0.08)), on_text=shown.append)
    assert reply.message == {"role": "assistant", "content": "There are 42."}
    assert shown[-1] == "There are 42."
    assert all("There are 42.".startswith(text) for text in shown)
    assert ask(server.script("a plan</think>Yes, a < b.")).text == "Yes, a < b."


@pytest.mark.parametrize("text", ["The item is named <think>, and costs 5.", "It says <think>big</think> on it."])
def test_a_think_tag_quoted_in_a_sentence_takes_nothing_from_the_answer(server, text):
    assert ask(server.script(text)).text == text


def test_text_survives_comments_and_any_split_of_its_bytes(server):
    event = b"data:%s\r\n\r\n" % json.dumps(delta(content="東京\u2028€"), ensure_ascii=False).encode()
    chunks = [b": OPENROUTER PROCESSING\n\n", *(bytes([byte]) for byte in event)]
    chunks += [delta(content="\ud83d"), delta(content="\ude00")]
    assert ask(server.script(say(chunks=chunks + END))).text == "東京\u2028€😀"


def test_a_server_that_ignores_streaming_is_understood(server):
    whole = {"choices": [{"message": {"content": [{"type": "text", "text": "Yes."}]}}], "usage": {"prompt_tokens": 7}}
    models = Models(server.script(say(body=whole)).endpoint())
    assert models["chat"].ask(QUESTION).text == "Yes."
    assert (models.usage.calls, models.usage.input_tokens) == (1, 7)


@pytest.mark.parametrize("served", ["/v1", ""])
@pytest.mark.parametrize("typed", ["", "/", "/v1", "/v1/ ", "/v1/chat/completions", "/chat/completions"])
@pytest.mark.parametrize("prefix", ["", "/api"])
def test_the_address_works_however_it_is_typed(server, prefix, typed, served):
    server.path, server.respond, learned = f"{prefix}{served}/chat/completions", "Yes.", {}
    ask(server, learned=learned, base_url=server.address + prefix + typed)
    server.requests.clear()
    ask(server, learned=learned, base_url=server.address + prefix + typed)
    assert [request.path for request in server.requests] == [server.path]


def test_a_web_page_at_the_address_is_reported_as_a_wrong_address(server):
    assert "check the address" in failure(server.script(say(body="<html>Welcome</html>"))).message


def test_an_azure_deployment_gets_its_version_and_key_header(server):
    server.path = "/openai/deployments/gpt/chat/completions"
    ask(server.script("Yes."), base_url=f"{server.address}{server.path}?api-version=2025-01-01-preview")
    assert server.requests[0].path == f"{server.path}?api-version=2025-01-01-preview"
    assert server.requests[0].headers["api-key"] == server.key
    assert locate("https://acme.openai.azure.com/").base == "https://acme.openai.azure.com/openai/v1"


def test_a_login_in_the_address_is_sent_to_a_proxy(server):
    server.key = None
    ask(server.script("Yes."), base_url=server.url.replace("//", "//me:pw@"))
    assert server.requests[0].headers["authorization"] == "Basic bWU6cHc="


def test_a_role_uses_its_own_model_and_the_rest_use_the_default(server):
    server.respond = "Yes."
    models = Models(server.endpoint(), {"critic": server.endpoint(model="large")})
    for role in ("critic", "reasoner"):
        models[role].ask(QUESTION)
    assert [request.body["model"] for request in server.requests] == ["large", "scripted"]
    assert models.usage.calls == 2
