"""Sends each free-form object parameter of a tool as a string that holds JSON.

Gemini can generate only the properties that a schema declares, so it fills a free-form object with {} and reports no
error. A gateway can serve Gemini under any model name, so the conversion applies to every provider.
"""

import json
from collections.abc import Callable
from typing import Any

from erp_ai.llm.endpoint import Message, map_tool_calls
from erp_ai.llm.text_protocol import Tools

Schema = dict[str, Any]

_DESCRIPTION = 'JSON object: {"name": "value"}'


def encode_request(body: dict[str, Any]) -> dict[str, Any]:
    """Convert the tool schemas in `body`, and the earlier calls in its messages so that they match those schemas."""
    if not (tools := body.get("tools")):
        return body

    def encode_tool(tool: dict[str, Any]) -> dict[str, Any]:
        function = tool["function"]
        if not function.get("parameters", {}).get("properties"):
            return tool
        return {**tool, "function": {**function, "parameters": _encode_schema(function["parameters"])}}

    def encode_call(call: Message) -> Message:
        function = call["function"]
        arguments = _convert_arguments(function["name"], function["arguments"], tools, _encode_value)
        return {**call, "function": {**function, "arguments": arguments}}

    return {**body, "tools": list(map(encode_tool, tools)), "messages": map_tool_calls(body["messages"], encode_call)}


def decode_arguments(tool_name: str, arguments: str, tools: Tools) -> str:
    """Restore the objects in the JSON text `arguments`. An invalid value is kept, for the tool to reject."""
    return _convert_arguments(tool_name, arguments, tools, _decode_value)


def _is_free_form(schema: Schema) -> bool:
    return schema.get("type") == "object" and not schema.get("properties")


def _encode_schema(schema: Schema) -> Schema:
    if _is_free_form(schema):
        return {"type": "string", "description": f"{schema.get('description', '')} {_DESCRIPTION}".strip()}
    if "properties" in schema:
        return {**schema, "properties": {name: _encode_schema(child) for name, child in schema["properties"].items()}}
    return {**schema, "items": _encode_schema(schema["items"])} if "items" in schema else schema


def _convert_arguments(tool_name: str, arguments: str, tools: Tools, convert: Callable[[Any], Any]) -> str:
    schema = next((tool["function"].get("parameters") for tool in tools if tool["function"]["name"] == tool_name), None)
    if not (schema and schema.get("properties")):
        return arguments
    try:
        original = json.loads(arguments, strict=False)
        converted = _convert_objects(original, schema, convert)
        return arguments if converted == original else json.dumps(converted, ensure_ascii=False)
    except (ValueError, RecursionError):
        return arguments


def _convert_objects(value: Any, schema: Schema, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` to each part of `value` that `schema` declares as a free-form object."""
    if _is_free_form(schema):
        return convert(value)
    if isinstance(value, dict) and (properties := schema.get("properties")):
        return {name: _convert_objects(child, properties.get(name, {}), convert) for name, child in value.items()}
    if isinstance(value, list) and "items" in schema:
        return [_convert_objects(item, schema["items"], convert) for item in value]
    return value


def _encode_value(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value


def _decode_value(value: Any) -> Any:
    return json.loads(value.strip() or "{}", strict=False) if isinstance(value, str) else value
