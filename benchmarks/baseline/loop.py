"""One conversation: call the model, run its tools, and go round until it writes an answer."""

import json
import time
from pathlib import Path
from string import Template

from benchmarks.baseline import tools
from erp_ai.agent.events import Answer, Failure, Question, Step
from erp_ai.agent.request import Request
from erp_ai.chat.store import Turn
from erp_ai.errors import TurnError
from erp_ai.llm.models import Models
from erp_ai.results import Field, Result, exact
from erp_ai.site.profile import profile

MAX_ROUNDS = 12
HERE = Path(__file__).parent
PROMPT = Template((HERE / "prompt.md").read_text("utf-8"))
TOOLS = [{"type": "function", "function": tool} for tool in json.loads((HERE / "tools.json").read_text("utf-8"))]


class Conversation:
    """For the current Frappe user. It shares the app's HTTP client, and nothing else that is timed or counted."""

    def __init__(self, endpoint):
        self.results = {}  # what the tools returned, for the judge
        self._endpoint = endpoint
        self._messages = [{"role": "system", "content": _prompt()}]

    def ask(self, question):
        started, models = time.monotonic(), Models(self._endpoint)
        turn = Turn(id="", conversation="", request=Request(message=question), state="done", usage=models.usage)
        self._messages.append({"role": "user", "content": question})
        try:
            turn.ending = self._go_round(models["chat"], turn.steps)
        except TurnError as error:
            turn.ending = Failure(kind=error.kind, message=error.message)
        turn.seconds = round(time.monotonic() - started, 3)
        return turn

    def _go_round(self, model, steps):
        for _ in range(MAX_ROUNDS):
            reply = model.ask(self._messages, TOOLS)
            self._messages.append(reply.message)
            if not reply.calls:
                if reply.text.lstrip("*").startswith("Question:"):
                    return Question(text=reply.text)
                return Answer(markdown=reply.text, html="", grade="checked")  # it never warns its reader
            for call in reply.calls:
                content = tools.run(call.name, call.arguments)
                self._messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
                steps.append(self._step(call.name, json.loads(content)))
        return Failure(kind="limit", message=f"No answer in {MAX_ROUNDS} rounds.")

    def _step(self, tool, output):
        step = Step(tool=tool, title=tool, error=output.get("error"))
        if not step.error and tool != "get_schema":
            rows = output.get("data", [output])
            names = list(dict.fromkeys(name for row in rows for name in row))
            totals = output.get("total_row", {}) | output.get("summary", {})
            step.result = f"r{len(self.results) + 1}"
            self.results[step.result] = Result(
                [Field(name) for name in names],
                [[row.get(name) for name in names] for row in rows],
                totals={name: exact(value) for name, value in totals.items() if isinstance(value, int | float)},
            )
        return step


def _prompt():
    facts = profile()
    years = [year for company in facts.companies[:1] for year in company.fiscal_years if year.start <= facts.today]
    return PROMPT.substitute(
        today=f"{facts.today:%A %Y-%m-%d}",
        years=", ".join(f"{year.name} ({year.start} to {year.end})" for year in years[-2:]),
        companies=", ".join(f"{company.name} ({company.currency})" for company in facts.companies),
    )
