"""Offers the tools that fit a source, and runs a call to one so that every failure comes back as text."""

import importlib
import json
import pkgutil
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from erp_ai import tools
from erp_ai.agent.events import Status, Step
from erp_ai.agent.restrictions import find_restrictions, format_model_note, format_user_note
from erp_ai.errors import Fixable, Refused, TurnError, bare_traceback, validated
from erp_ai.results import Result
from erp_ai.source import glimpsed, running_tool
from erp_ai.tools.base import Concluding, Context, Output, Tool
from erp_ai.tools.preview import preview

MAX_CONTENT = 40_000
MORE = "more_tools"
_CRASHED = "The tool failed unexpectedly, and the fault was logged for an administrator. Try another way."
_UNSAID = {"title", "default", "additionalProperties", "minLength", "maxLength", "maxItems", "minimum", "maximum"}


@dataclass(frozen=True)
class Outcome:
    content: str  # for the model
    step: Step  # for the user
    output: Output
    stamp: str = ""
    wording: Concluding | None = None
    mistaken: bool = False  # the call was at fault, and not the user's rights or our code
    glimpses: dict[str, str] = field(default_factory=dict)  # the stamp of each table that `content` may quote


class Toolbox:
    def __init__(self, context: Context, keep: Callable[[Result], str], log: Callable[[str], None]) -> None:
        """`keep` stores a result and returns its id."""
        self._context, self._keep, self._log = context, keep, log
        self._tools = {name: tool for name, tool in every_tool().items() if tool.offered(context)}

    def first(self, besides: Collection[str]) -> list[str]:
        """Those that most questions need, and then those of `besides` that fit the source."""
        usual = [name for name, tool in self._tools.items() if tool.at_first]
        return usual + [name for name in self._tools if name in besides and name not in usual]

    def all(self) -> list[str]:
        return [name for name in self.first(self._tools) if name != MORE]

    def run(self, name: str, arguments: dict[str, Any] | str) -> Outcome:
        step = Step(tool=name[:100], title=name[:100])
        started, stamps = time.monotonic(), dict[str, str]()
        before = glimpsed.set(stamps)
        try:
            outcome = self._run(step, arguments)
        except TurnError:
            raise
        except Fixable as error:
            outcome = _failed(step, "refused" if isinstance(error, Refused) else "invalid", str(error))
        except Exception as error:
            self._log(bare_traceback(error))
            outcome = _failed(step, "internal", f"{type(error).__name__}. {_CRASHED}")
        finally:
            glimpsed.reset(before)
        step.seconds = round(time.monotonic() - started, 3)
        return replace(outcome, glimpses=stamps)

    def _run(self, step: Step, given: dict[str, Any] | str) -> Outcome:
        tool = self._tools.get(step.tool)
        if tool is None:
            raise Fixable(f"There is no tool {step.tool!r}. The tools are {', '.join(self._tools)}.")
        step.arguments = _parsed(given)
        arguments = validated(tool.arguments, step.arguments)
        wording = arguments if isinstance(arguments, Concluding) and arguments.answer.strip() else None
        step.arguments = {name: value for name, value in step.arguments.items() if name not in Concluding.model_fields}
        step.title = tool.status(arguments)[:200]
        self._context.emit(Status(text=f"{step.title}…"))

        source = self._context.source
        source.refresh()
        before = running_tool.set(step.tool)
        try:
            output = tool.run(self._context, arguments)
        finally:
            running_tool.reset(before)
        result, content = output.result, output.content
        step.reads = list(dict.fromkeys((*output.reads, *(result.reads if result else ()))))
        stamp = source.stamp(step.reads)
        restrictions = find_restrictions(source, output)
        step.restriction = format_user_note(restrictions)
        if result:
            stored = replace(result, reads=tuple(step.reads), stamp=stamp, restriction=step.restriction)
            step.result = self._keep(stored)
            step.rows, step.sql, step.basis, step.url = len(result.rows), result.sql, result.basis, result.url
            content = f"{preview(step.result, result)}\n{content}".strip()
        if len(content) > MAX_CONTENT:
            content = content[:MAX_CONTENT].rstrip("0123456789.") + "… (cut: ask for less)"
        if restrictions:
            content += f"\n{format_model_note(restrictions)}"
        return Outcome(content, step, output, stamp, wording)


@cache
def every_tool() -> dict[str, Tool[Any]]:
    names = sorted(module.name for module in pkgutil.iter_modules(tools.__path__))
    modules = {name: importlib.import_module(f"{tools.__name__}.{name}") for name in names}
    return {name: module.TOOL for name, module in modules.items() if hasattr(module, "TOOL")}


@cache
def definition(name: str) -> dict[str, Any]:
    schema = _lean(every_tool()[name].arguments.model_json_schema())
    description = " ".join(schema.pop("description").split())
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Without what only validation needs: the model pays for these characters on every call."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        schema = {**choices[0], **{key: value for key, value in schema.items() if key != "anyOf"}}
    lean = {key: value for key, value in schema.items() if key not in _UNSAID}
    if "properties" in lean:
        # Models write arguments in this order, and the wording has to follow the query that it refers to.
        names = sorted(lean["properties"], key=lambda name: name in Concluding.model_fields)
        lean["properties"] = {name: _lean(lean["properties"][name]) for name in names}
    if "items" in lean:
        lean["items"] = _lean(lean["items"])
    return lean


def _parsed(arguments: dict[str, Any] | str) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments or "{}", strict=False) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        raise Fixable(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise Fixable("The arguments must be a JSON object.")
    return {name: value for name, value in parsed.items() if value is not None}  # models send null for "not given"


def _failed(step: Step, kind: str, message: str) -> Outcome:
    step.error = message[:4000]
    content = json.dumps({"error": {"kind": kind, "message": step.error}}, ensure_ascii=False)
    return Outcome(content, step, Output(), mistaken=kind == "invalid")
