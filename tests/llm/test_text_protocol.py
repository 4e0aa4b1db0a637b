import json

import pytest
from pydantic import BaseModel

from erp_ai.llm.models import Models
from erp_ai.llm.text_protocol import spell_out
from tests.llm.asking import TOOLS, answered, ask
from tests.scripted_model import call, delta, fail, say

CALL = '{"name": "query", "arguments": {"sql": "SELECT 1"}}'
BLOCK = f"```tool\n{CALL}\n```"
REFUSAL = fail(400, "tiny does not support tools")


class Verdict(BaseModel):
    accept: bool


def made(reply):
    return [(each.name, json.loads(each.arguments)) for each in reply.calls]


def test_a_model_that_refuses_tools_calls_them_in_code_blocks(server):
    learned, shown = {}, []
    server.script(REFUSAL, f"Let me count.\n{BLOCK}\nThe result is 999.", "There are 42.")
    reply = ask(server, tools=TOOLS, learned=learned, on_text=shown.append)
    assert made(reply) == [("query", {"sql": "SELECT 1"})]
    assert reply.text == shown[-1] == "Let me count."

    assert ask(server, answered(reply, "```\n42"), TOOLS, learned=learned).text == "There are 42."
    last = server.requests[-1]
    assert [message["role"] for message in last.messages] == ["system", "user", "assistant", "user"]
    assert "- query: Run one SELECT" in last.messages[0]["content"]
    assert "````\n```\n42\n````" in last.last and last.last.endswith("Do not repeat a call.")
    assert not last.tools


def test_tools_that_are_silently_dropped_are_noticed_once(server):
    server.drops_tools, learned = True, {}
    server.script("I have no access to your data.", "I cannot call tools.", BLOCK, BLOCK)
    for _ in range(2):
        assert made(ask(server, tools=TOOLS, learned=learned)) == [("query", {"sql": "SELECT 1"})]
    assert len(server.requests) == 4


def test_a_model_on_llama_cpp_that_does_call_tools_keeps_its_answer(server):
    hello, learned = say(chunks=[{**delta("stop", content="Hello."), "timings": {}}]), {}
    server.script(hello, call("get_stock", item="A-100"), hello)
    assert [ask(server, tools=TOOLS, learned=learned).text for _ in range(2)] == ["Hello.", "Hello."]
    assert server.requests[-1].tools == ["query"]


def test_an_ordinary_answer_without_a_tool_costs_one_call_and_its_sql_is_not_run(server):
    reply = ask(server.script("You could write:\n```sql\nSELECT 1\n```"), tools=TOOLS)
    assert (reply.calls, len(server.requests)) == ([], 1)


@pytest.mark.parametrize(
    "text",
    [
        f"Sure: ```json {CALL}```",
        f"```tool\n{CALL}",
        f"<tool_call>{CALL}</tool_call>",
        f"<tool>{CALL}</tool>",
        CALL,
        f"I will call {CALL} now.",
        f"{BLOCK}\n{BLOCK}",
        "```sql\nSELECT 1\n```",
        '```query\n{"sql": "SELECT 1"}\n```',
    ],
)
def test_code_reads_the_ways_in_which_models_write_a_call(server, text):
    assert made(ask(server.script(REFUSAL, text), tools=TOOLS)) == [("query", {"sql": "SELECT 1"})]


@pytest.mark.parametrize("form", ["<tool>{}</tool>", "```json\n{}\n```", "{}"])
def test_a_call_to_a_tool_that_does_not_exist_is_not_taken_for_an_answer(server, form):
    text = form.format('{"name": "tabSupplier", "arguments": {"by": "group"}}')
    assert made(ask(server.script(REFUSAL, text), tools=TOOLS)) == [("tabSupplier", {"by": "group"})]


def test_a_call_that_the_server_left_in_the_text_is_still_a_call(server):
    assert made(ask(server.script(f"<tool_call>\n{CALL}\n</tool_call>"), tools=TOOLS))


def test_an_answer_may_hold_a_chart_and_quote_the_sql_that_it_ran(server):
    answer, learned = '42.\n```chart\n{"name": "x", "result": "r1"}\n```\n```sql\nselect 1;\n```', {}
    first = ask(server.script(REFUSAL, BLOCK, answer), tools=TOOLS, learned=learned)
    reply = ask(server, answered(first), TOOLS, learned=learned)
    assert (reply.text, reply.calls) == (answer, [])


def test_the_extractor_reads_a_call_that_code_cannot(server):
    server.script(REFUSAL, "```tool\nquery(sql='SELECT 1')\n```", CALL)
    models = Models(server.endpoint(), {"extractor": server.endpoint(model="small")})
    assert made(models["chat"].ask([{"role": "user", "content": "Count"}], TOOLS)) == [("query", {"sql": "SELECT 1"})]
    assert server.requests[-1].body["model"] == "small"
    assert server.requests[-1].body["response_format"]["type"] == "json_schema"


def test_a_structured_reply_is_read_by_code_and_only_then_by_the_extractor(server):
    models = Models(server.endpoint())
    assert models.read(Verdict, 'First {"accept": true}, but {no}:\n```json\n{"accept": false}\n```').accept is False
    assert server.requests == []
    server.script(fail(400, "response_format is not supported"), '{"accept": true}', "No idea.")
    assert models.read(Verdict, "Looks right to me.").accept is True
    assert models.read(Verdict, "Bananas.") is None


def test_a_failed_call_is_not_followed_by_a_request_for_the_answer():
    made = {"id": "a", "function": {"name": "query", "arguments": "{}"}}
    failure = {"role": "tool", "tool_call_id": "a", "content": '{"error": {"kind": "invalid"}}'}
    last = spell_out([{"role": "assistant", "tool_calls": [made]}, failure], ())[-1]["content"]
    assert "gave no data" in last and "tell me the answer" not in last
