"""Tool calls as Markdown code blocks, for models that have no tool calling."""

import json
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from erp_ai.llm.blocks import blocks, fenced, objects
from erp_ai.llm.endpoint import Message

Tools = Sequence[dict[str, Any]]

_CALL_LANGUAGES = ("tool", "tool_call", "tool_code")
# Without this, small models make the same call again and again.
_NEXT = "If that answers my question, tell me the answer now in a plain sentence. Do not repeat a call."
# Asked for the answer after a failure, they make one up.
_AFTER_ERROR = "That call failed and gave no data. Write one SELECT in a ```sql block, or say that you cannot answer."
_TAG = r"(?:tool|tool_calls?|function_call)>"
_TAGGED = re.compile(rf"<{_TAG}(.*?)(?:</{_TAG}|\Z)", re.DOTALL)


class Written(NamedTuple):
    """A call found in text. It has no name when its block could not be read, and `arguments` is then the block."""

    name: str
    arguments: str
    start: int


def spell_out(messages: Sequence[Message], tools: Tools) -> list[Message]:
    """The same conversation, with the tools, their calls and their results all as plain text."""
    names: dict[str, str] = {}
    plain: list[Message] = []
    for message, following in zip_longest(messages, (later["role"] for later in messages[1:])):
        role, parts = message["role"], [message.get("content") or ""]
        for call in message.get("tool_calls") or ():
            name = names[call["id"]] = call["function"]["name"]
            parts.append(fenced(f'{{"name": "{name}", "arguments": {call["function"]["arguments"]}}}', "tool"))
        if role == "tool":
            role, parts = "user", [f"The tool {names[message['tool_call_id']]} returned this data:", fenced(parts[0])]
        plain.append({"role": role, "content": "\n".join(filter(None, parts))})
        if message["role"] == "tool" and following != "tool":
            failed = message["content"].startswith('{"error"')
            plain.append({"role": "user", "content": _AFTER_ERROR if failed else _NEXT})
    if tools:
        manual = Path(__file__).with_name("text_protocol.md").read_text("utf-8") + "\n".join(map(_signature, tools))
        plain.insert(int(plain[0]["role"] == "system"), {"role": "system", "content": manual})
    return joined(plain)


def joined(messages: Sequence[Message]) -> list[Message]:
    """Many chat templates refuse two messages in a row from one side."""
    merged: list[Message] = []
    for message in messages:
        if merged and message["role"] == merged[-1]["role"] != "tool":
            content = "\n\n".join(filter(None, (merged.pop().get("content"), message.get("content"))))
            message = {**message, "content": content}
        merged.append(message)
    return merged


def read(text: str, tools: Tools, taught: bool) -> list[Written]:
    """The calls in a reply. A model that was not `taught` the protocol has to name a tool for its text to count."""
    functions = {tool["function"]["name"]: tool["function"] for tool in tools}
    by_language = {
        required[0]: name
        for name, function in functions.items()
        if len(required := function.get("parameters", {}).get("required", ())) == 1
    }
    found = [("tool", match[1], match.start()) for match in _TAGGED.finditer(text)] or list(blocks(text))
    if not found and (start := text.find("{")) >= 0 and (taught or start == 0):
        found = [("json", text[start:], start)]

    calls = []
    for language, code, start in found:
        meant = taught and language in _CALL_LANGUAGES
        if language in (*_CALL_LANGUAGES, "json", ""):
            named = [call for data in objects(code) if (call := _call(data, start))]
            named = [call for call in named if taught or call.name in functions]
            calls += named or ([Written("", code, start)] if meant else [])
        elif taught and language in functions and code.startswith("{"):
            calls.append(Written(language, code, start))
        elif taught and language == "sql" and language in by_language:
            calls.append(Written(by_language[language], json.dumps({language: code}), start))
    return calls


def unrepeated(calls: Sequence[Written], text: str, messages: Sequence[Message]) -> list[Written]:
    """Drops a call that is written twice, and SQL that an answer quotes after it has been run."""
    asked = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=0)
    made = [call["function"]["arguments"] for message in messages[asked:] for call in message.get("tool_calls") or ()]
    run = {_words(data.get("sql")) for arguments in made for data in objects(arguments)}
    quoted = {block.start for block in blocks(text) if block.language == "sql" and _words(block.code) in run}
    first = {call[:2]: call for call in reversed(calls) if call.start not in quoted}
    return sorted(first.values(), key=calls.index)


def before_calls(text: str) -> str:
    """What a reader may see of a reply that is still arriving."""
    return re.split(rf"```[ \t]*tool|<{_TAG}", text, maxsplit=1)[0].rstrip()


def _words(sql: object) -> str:
    return " ".join(str(sql).lower().rstrip("; \n").split())


def _call(data: dict[str, Any], start: int) -> Written | None:
    name = data.get("name") or data.get("tool")
    arguments = next((data[key] for key in ("arguments", "parameters", "args") if key in data), None)
    if not isinstance(name, str) or arguments is None:
        return None
    return Written(name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False), start)


def _signature(tool: dict[str, Any]) -> str:
    function = tool["function"]
    schema = function.get("parameters", {})
    lines = [f"- {function['name']}: {' '.join(function.get('description', '').split())}"]
    for name, argument in schema.get("properties", {}).items():
        kind = json.dumps(argument["enum"]) if "enum" in argument else argument.get("type", "any")
        optional = "" if name in schema.get("required", ()) else ", optional"
        lines.append(f"  - {name} ({kind}{optional}) {argument.get('description', '')}".rstrip())
    return "\n".join(lines)
