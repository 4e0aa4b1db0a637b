import itertools
import threading

import pytest

from erp_ai.llm import connection
from erp_ai.llm.probe import probe
from tests.harness.service import free_port
from tests.llm.asking import TOOLS, ask, failure
from tests.scripted_model import ScriptedModel, call, delta, drop, fail, overflow, say, stall

DONE = b"data: [DONE]\n\n"
PASSING = {
    "rate limit": fail(429, "Rate limit reached. Reduce the length of your prompts."),
    "server error": fail(500),
    "proxy page": say(status=502, body="<html>Bad gateway</html>"),
    "dropped connection": drop("The total is 1"),
    "stream that ends early": say(chunks=[delta(content="The total is 1")]),
    "error inside a stream": say(chunks=[delta(content="The"), {"error": {"code": 502, "message": "Upstream"}}, DONE]),
    "failed finish": say(chunks=[delta("error", content="The"), DONE]),
    "garbled stream": say(chunks=[b"data: {nope\n\n", DONE]),
    "wrong shape": say(chunks=[{"choices": [{"delta": {"content": 5}}]}, DONE]),
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_retried_and_the_text_starts_again(server, fault):
    shown = []
    assert ask(server.script(fault, "Twelve."), on_text=shown.append).text == shown[-1] == "Twelve."


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_lasting_fault_ends_as_temporarily_unavailable(server, fault):
    server.respond = fault
    error = failure(server)
    assert (error.kind, len(server.requests)) == ("unavailable", 3)
    assert "temporarily unavailable" in error.message


def test_a_server_that_is_down_is_unavailable(server):
    assert failure(server, base_url=f"http://127.0.0.1:{free_port()}").kind == "unavailable"


def test_retry_after_is_honoured_only_when_brief(server):
    ask(server.script(fail(429, headers={"Retry-After": "1"}), "Yes."))
    assert server.requests[1].time - server.requests[0].time >= 1
    assert failure(server.script(fail(429, headers={"Retry-After": "3600"}), "Unused.")).kind == "unavailable"


@pytest.mark.parametrize(
    ("reply", "kind", "advice"),
    [
        (fail(401), "auth", "administrator"),
        (fail(403, "Forbidden"), "auth", "administrator"),
        (say(status=400, body=[{"error": {"message": "API key not valid."}}]), "auth", "administrator"),
        (fail(429, "You exceeded your quota", code="insufficient_quota"), "provider", "credit"),
        (overflow(), "context", "new conversation"),
        (fail(400, "too much", type="exceed_context_size_error"), "context", "new conversation"),
        (fail(400, "prompt is too long: 210000 tokens > 200000 maximum"), "context", "new conversation"),
        (say(chunks=[{"error": {"code": 400, "message": "maximum context length is 8192"}}]), "context", "new"),
        (say(status=413, body="<html>Too large</html>"), "context", "new conversation"),
        (fail(404, "model 'lama' not found"), "provider", "model 'lama' not found"),
        (say("So", finish="content_filter"), "provider", "filter"),
        (say("<think>Hmm", finish="length"), "provider", "length limit"),
    ],
)
def test_a_failure_that_will_not_pass_is_explained_without_a_retry(server, reply, kind, advice):
    error = failure(server.script(reply))
    assert (error.kind, len(server.requests)) == (kind, 1)
    assert advice in error.message


@pytest.mark.parametrize("empty", [say(), say(body={"choices": []}), say(chunks=[{"choices": None}, DONE])])
def test_an_empty_reply_is_retried_and_never_passed_on(server, empty):
    assert ask(server.script(empty, "Here.")).text == "Here."
    server.respond = empty
    assert failure(server).kind == "provider"


def test_a_reply_cut_at_the_length_limit_says_so(server):
    assert ask(server.script(say("The total is 1", finish="length"))).cut


@pytest.mark.parametrize(
    "silence",
    [say("Late", wait=60), stall("The"), say(chunks=itertools.repeat(b": PROCESSING\n\n"), pace=0.02)],
    ids=["before the response", "mid-stream", "keep-alive comments"],
)
def test_silence_times_out_and_is_tried_once_more(server, silence):
    server.respond = silence
    assert failure(server, timeout=1).kind == "unavailable"
    assert len(server.requests) == 2


def test_a_reply_that_trickles_for_ever_is_given_up(server):
    server.respond = say(chunks=itertools.repeat(delta(content="a")), pace=0.02)
    assert failure(server, timeout=0.3).kind == "unavailable"
    assert server.requests[0].hung_up.wait(5)


@pytest.mark.parametrize("chunk", [delta(content="a" * 5000), b"a" * 5000], ids=["text", "one line"])
def test_a_huge_reply_is_given_up(server, chunk, monkeypatch):
    monkeypatch.setattr(connection, "MAX_BYTES", 2_000_000)
    server.respond = say(chunks=itertools.repeat(chunk))
    assert "did not come to an end" in failure(server).message


def test_a_finished_reply_is_kept_when_the_connection_then_drops(server):
    assert ask(server.script(say(chunks=[delta("stop", content="Done."), DONE], drop_after=1))).text == "Done."


@pytest.mark.parametrize("silence", [say("Late", wait=60), stall("The")], ids=["before the response", "mid-stream"])
def test_stop_works_during_a_stall_and_hangs_up_on_the_provider(server, silence):
    threads = set()

    def cancelled():
        threads.add(threading.current_thread())
        return bool(server.requests)

    assert failure(server.script(silence), cancelled=cancelled).kind == "cancelled"
    assert threads == {threading.current_thread()}
    assert server.requests[0].hung_up.wait(5)


def test_the_key_never_appears_in_a_message(server):
    server.key = "plain-secret"
    error = failure(server.script(fail(400, "Bad header: plain-secret, or sk-abc***xyz")))
    assert error.message.endswith("Bad header: ***, or ***")
    assert "wrong" not in failure(server, api_key="wrong").message
    assert failure(server, api_key="pasted\u200bkey").kind == "auth"


@pytest.mark.parametrize("key", ["", "mine"])
def test_nothing_from_openai_variables_is_sent(server, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient\nAuthorization: Basic ambient")
    server.key = key
    ask(server.script("Yes."))
    assert "ambient" not in str(server.requests[0].headers)
    assert server.requests[0].headers.get("authorization") == (f"Bearer {key}" if key else None)


def test_a_redirect_is_not_followed(server):
    with ScriptedModel("Got it.") as elsewhere:
        server.respond = say(status=307, body="", headers={"Location": f"{elsewhere.url}/chat/completions"})
        assert "check the address" in failure(server, tools=TOOLS).message
        assert elsewhere.requests == []


def test_the_connection_test_says_whether_the_model_calls_tools(server):
    server.script(call("get_stock", item="A-100"), "I cannot.", fail(400, "tiny does not support tools"), "Hello.")
    found = [probe(server.endpoint()) for _ in range(3)]
    assert [(each.connected, each.calls_tools) for each in found] == [(True, True), (True, False), (True, False)]


def test_the_connection_test_tells_an_admin_the_cause(server):
    assert "API key" in probe(server.endpoint(api_key="wrong")).message
    closed = probe(server.endpoint(base_url=f"http://127.0.0.1:{free_port()}")).message
    assert "Check the address" in closed and "refused" in closed
    assert "must be a URL" in probe(server.endpoint(base_url="localhost:11434")).message
