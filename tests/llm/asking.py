"""What the tests of the model client share."""

import pytest

from erp_ai.errors import TurnError
from erp_ai.llm.models import Models

QUESTION = [{"role": "system", "content": "Answer from data."}, {"role": "user", "content": "How many orders?"}]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "query",
            "description": "Run one SELECT statement, as the user who asks, and show the first rows of its result.",
            "parameters": {"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]},
        },
    }
]


def ask(server, messages=QUESTION, tools=(), on_text=None, learned=None, cancelled=lambda: False, **settings):
    return Models(server.endpoint(**settings), {}, learned, cancelled)["chat"].ask(messages, tools, on_text)


def failure(server, **how):
    with pytest.raises(TurnError) as caught:
        ask(server, **how)
    return caught.value


def answered(reply, result="n\n42", before=QUESTION):
    results = [{"role": "tool", "tool_call_id": call.id, "content": result} for call in reply.calls]
    return [*before, reply.message, *results]
