"""Whole turns against servers that behave as each provider documents."""

import json

import pytest

from erp_ai.agent.toolbox import definition, every_tool
from erp_ai.llm.probe import probe
from tests.llm.asking import ask
from tests.scripted_model import call, delta, fail, say

COUNT_SQL = "SELECT COUNT(*) AS order_count FROM orders"
COUNT_CALL = call("query", sql=COUNT_SQL)
ANSWER = "There are 4 orders."
DONE = b"data: [DONE]\n\n"


def stream_count_call(*leading_chunks):
    function = {"name": "query", "arguments": json.dumps({"sql": COUNT_SQL})}
    return say(chunks=[*leading_chunks, delta("tool_calls", tool_calls=[{"index": 0, "function": function}]), DONE])


@pytest.mark.parametrize(
    "refusal",
    [
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "Missing `reasoning_content` field in the assistant message at message index 2.",
    ],
)
def test_deepseek_gets_reasoning_content_on_every_tool_call_message(accountant, refusal):
    replies = [call("query", sql="SELECT 1"), call("metric", metric="sales"), "Done."]

    def respond(request):
        if any(message.get("tool_calls") and "reasoning_content" not in message for message in request.messages):
            return fail(400, refusal)
        return replies.pop(0)

    starter = accountant.chat.start()["starters"][0]
    assert accountant.ask(starter).grade == "verified"  # our code writes this turn's tool calls
    assert accountant.ask("And why is that?", *[respond] * 4).type == "answer"
    assert len(accountant.model.requests) == 4


def test_claude_is_not_sent_thinking_that_was_signed_under_another_prompt(user):
    def get_prefix(request):
        return str([request.messages[0], request.body["tools"]])

    def think_and_call(request):
        fragments = [{"text": "Count "}, {"text": "them."}, {"signature": get_prefix(request)}]
        details = [{"type": "reasoning.text", "index": 0, **fragment} for fragment in fragments]
        return stream_count_call(*(delta(reasoning_details=[detail]) for detail in details))

    def verify_and_answer(request):
        for detail in (detail for message in request.messages for detail in message.get("reasoning_details", ())):
            if detail.get("signature") != get_prefix(request):
                message = (
                    "messages.1.content.0: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation."
                )
                raw = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
                return fail(400, "Provider returned error", metadata={"raw": raw})
        return ANSWER

    user.settings["learned"] = {}
    assert user.ask("How many orders?", think_and_call, verify_and_answer, verify_and_answer).markdown == ANSWER
    (block,) = user.model.requests[1].messages[2]["reasoning_details"]
    assert block["text"] == "Count them." and block["signature"]
    assert user.ask("And now?", think_and_call, verify_and_answer).markdown == ANSWER


GROQ_ERROR = fail(
    400,
    "tool call validation failed: parameters for tool query did not match schema: missing properties: 'sql'",
    type="invalid_request_error",
    code="tool_use_failed",
    failed_generation='{"name": "query", "arguments": {"statement": "SELECT temperature, context_length"}}',
)


@pytest.mark.parametrize("rejection", [GROQ_ERROR, say(chunks=[GROQ_ERROR.body])], ids=["response", "stream"])
def test_a_call_that_groq_rejects_goes_back_to_the_model(user, rejection):
    assert user.ask("How many orders?", rejection, COUNT_CALL, ANSWER).markdown == ANSWER
    _, corrected_request, final_request = user.model.requests
    assert "missing properties: 'sql'" in corrected_request.last and '"statement"' in corrected_request.last
    assert "missing properties" not in final_request.text and "temperature" in final_request.body


def test_a_model_whose_calls_are_always_rejected_ends_the_turn_with_the_cause(user):
    ending = user.ask("How many orders?", *[GROQ_ERROR] * 4)
    assert (ending.kind, len(user.model.requests)) == ("provider", 3)
    assert "missing properties" in ending.message


def generate_like_gemini(value, schema):
    """Return the intended argument `value` as Gemini writes it: only declared properties, in the declared type."""
    if schema["type"] == "object":
        properties = schema.get("properties", {})
        return {name: generate_like_gemini(value[name], properties[name]) for name in value if name in properties}
    return json.dumps(value) if schema["type"] == "string" and isinstance(value, dict) else value


def call_like_gemini(tool_name, **arguments):
    def respond(request):
        schema = request.body["tools"][request.tools.index(tool_name)]["function"]["parameters"]
        return call(tool_name, generate_like_gemini(arguments, schema))

    return respond


def test_gemini_keeps_the_filter_of_a_metric(accountant, company):
    customer = company.query('SELECT customer FROM "tabSales Invoice" WHERE docstatus = 1').rows[0][0]
    arguments = {"metric": "sales", "period": "all time", "filters": {"customer": customer}}
    accountant.ask("What did they buy from us?", call_like_gemini("metric", **arguments), "Done.")

    second_request = accountant.model.requests[1]
    assert accountant.turn.steps[0].arguments == arguments
    assert second_request.last == accountant.tool("metric", **arguments)
    assert second_request.last != accountant.tool("metric", metric="sales", period="all time")
    replayed_arguments = json.loads(second_request.messages[2]["tool_calls"][0]["function"]["arguments"])
    assert json.loads(replayed_arguments["filters"]) == {"customer": customer}


def test_no_tool_offers_an_object_parameter_without_properties(model):
    ask(model.script("Yes."), tools=[definition(name) for name in every_tool()])
    object_schemas = []

    def collect_object_schema(schema):
        if schema.get("type") == "object":
            object_schemas.append(schema)
        return schema

    for tool in model.requests[0].body["tools"]:
        json.loads(json.dumps(tool["function"]["parameters"]["properties"]), object_hook=collect_object_schema)
    assert "run_report" in model.requests[0].tools
    assert [schema for schema in object_schemas if not schema.get("properties")] == []


@pytest.mark.parametrize("filters", ['{"customer": ', "customer = Acme", '["Acme"]'])
def test_a_filter_that_is_not_a_json_object_is_an_error_and_not_a_company_total(accountant, filters):
    accountant.ask("What did they buy from us?", call("metric", metric="sales", filters=filters), "Sorry.")
    assert "filters" in accountant.turn.steps[0].error


def test_a_tool_without_parameters_is_sent_without_a_schema_if_gemini_refuses_it(user):
    refusal = fail(400, "function_declarations[2].parameters.properties: should be non-empty for OBJECT type")
    assert user.ask("Hello?", refusal, "Hello.").markdown == "Hello."
    tools = [tool["function"] for tool in user.model.requests[1].body["tools"]]
    assert [tool["name"] for tool in tools if "parameters" not in tool] == ["more_tools"]


class Ollama:
    """Drops the oldest messages but the system prompt until the prompt fits, and then truncates what is left."""

    def __init__(self, model, context_tokens=4096, reports_context=True, fingerprint="fp_ollama"):
        self.context_tokens, self.fingerprint = context_tokens, fingerprint
        if reports_context:
            loaded_model = {"name": f"{model.name}:latest", "context_length": context_tokens}
            model.routes["/api/ps"] = say(body={"models": [loaded_model]})

    def __call__(self, request):
        def count_tokens():
            return len(json.dumps([system, messages, request.body.get("tools")])) // 4

        system, *messages = request.messages
        is_truncated = count_tokens() > self.context_tokens
        while len(messages) > 1 and count_tokens() > self.context_tokens:
            del messages[0]
        usage = {"prompt_tokens": min(count_tokens(), self.context_tokens), "completion_tokens": 2}
        chunk = delta("stop", content="Truncated." if is_truncated else "Whole.")
        return say(chunks=[{**chunk, "system_fingerprint": self.fingerprint, "usage": usage}, DONE])


OLLAMA_VARIANTS = [{}, {"reports_context": False}, {"reports_context": False, "fingerprint": None}]
LONG_TEXT = "Please look at the orders again. " * 150


@pytest.mark.parametrize("options", OLLAMA_VARIANTS, ids=["current", "no /api/ps", "behind a gateway"])
def test_a_conversation_that_ollama_would_truncate_is_trimmed_by_us(user, options):
    for _ in range(6):
        user.ask(LONG_TEXT, "Noted.")
    assert user.ask("How many orders?", *[Ollama(user.model, **options)] * 4).markdown == "Whole."
    assert user.model.requests[-1].last.endswith("How many orders?")


def test_one_short_message_that_ollama_drops_is_detected(user):
    for _ in range(3):
        user.ask(LONG_TEXT, "Noted.")
    assert user.ask("How many orders?", *[Ollama(user.model)] * 4).markdown == "Whole."
    assert [request.path for request in user.model.requests].count(user.model.path) == 2


@pytest.mark.parametrize("options", OLLAMA_VARIANTS, ids=["current", "no /api/ps", "behind a gateway"])
def test_a_question_that_cannot_fit_ollamas_context_is_an_error(user, options):
    user.settings["endpoint"] = user.model.endpoint(settings_location="ERP AI Settings")
    ending = user.ask(LONG_TEXT * 4, *[Ollama(user.model, **options)] * 4)
    assert ending.kind == "context" and "OLLAMA_CONTEXT_LENGTH" in ending.message


@pytest.mark.parametrize("options", OLLAMA_VARIANTS, ids=["current", "no /api/ps", "behind a gateway"])
def test_a_long_prompt_that_fits_ollamas_context_is_sent_once(user, options):
    assert user.ask(LONG_TEXT * 4, *[Ollama(user.model, 32_768, **options)] * 2).markdown == "Whole."
    assert user.turn.usage.calls == 1 and LONG_TEXT * 3 in user.model.requests[0].last


def test_the_connection_test_reports_a_smaller_ollama_context(model):
    model.respond = Ollama(model)
    assert "4,096 tokens, not the configured 32,000" in probe(model.endpoint()).message
    assert "context" not in probe(model.endpoint(context_tokens=4096)).message
