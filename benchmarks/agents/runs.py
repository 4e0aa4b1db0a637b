"""A run's folder: for each side and question, a JSON file to judge and replay, and a text file to read."""

import json
from dataclasses import dataclass, replace
from datetime import date

from benchmarks.agents.typed import as_shown
from erp_ai.agent.events import Answer, Question
from erp_ai.chat.store import Turn
from erp_ai.evaluation.judge import judge
from erp_ai.evaluation.questions import Case
from erp_ai.evaluation.run import Attempt
from erp_ai.evaluation.values import comparable
from erp_ai.results import Result, to_wire
from erp_ai.source import Profile

SIDES = ("ours", "baseline")
GOLD_ROWS = 25


@dataclass
class Recording:
    """`exchanges` has each model call's `request` and `reply`, and once they are counted its `tokens` in and out."""

    side: str
    model: str
    case: Case
    turn: Turn
    results: dict
    profile: Profile
    exchanges: list

    @property
    def outcome(self):
        turn, results = self.turn, self.results
        if self.side == "baseline" and isinstance(turn.ending, Answer):
            html, tables = as_shown(turn.ending.markdown)
            turn = turn.model_copy(update={"ending": turn.ending.model_copy(update={"html": html})})
            results = results | tables
        outcome = judge(self.case, turn, results.get, self.profile)
        # Where a name fits two records, giving both is as good as asking which.
        if outcome != "right" and "either" in self.case.tags:
            return judge(replace(self.case, expect="answer"), turn, results.get, self.profile)
        return outcome

    def attempt(self):
        """With our own count of tokens in place of the provider's."""
        read, written = (sum(exchange["tokens"][way] for exchange in self.exchanges) for way in (0, 1))
        usage = self.turn.usage.model_copy(update={"input_tokens": read, "output_tokens": written})
        return Attempt(self.side, self.case, self.turn.model_copy(update={"usage": usage}), self.outcome)

    def save(self, folder):
        path = folder / self.side / f"{self.case.id}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        data = {
            **vars(self),
            "outcome": self.outcome,
            "case": vars(self.case) | {"gold": _each_value(self.case.gold, to_wire)},
            "turn": self.turn.model_dump(mode="json"),
            "results": {id: result.dumps() for id, result in self.results.items()},
            "profile": [str(self.profile.today), self.profile.number_format, self.profile.date_format],
        }
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(data, ensure_ascii=False, indent=1), "utf-8")
        partial.replace(path)
        path.with_suffix(".txt").write_text(self.as_text(), "utf-8")

    def as_text(self, tool_output=100_000):
        case, ending = self.case, self.turn.ending
        lines = [
            f"=== {self.side} {case.id}: {self.outcome} (expected: {case.expect}; user: {case.user})",
            case.question,
        ]
        for gold in _each_value(case.gold, to_wire):
            lines.append(f"GOLD ({len(gold)} rows): {json.dumps(gold[:GOLD_ROWS], ensure_ascii=False)}")
        seen = []
        for exchange in self.exchanges:
            messages = exchange["request"]["messages"]
            last_reply = max((at for at, each in enumerate(messages) if each["role"] == "assistant"), default=0)
            fresh = [each for each in messages[last_reply + 1 :] if seen and each not in seen]
            lines += [f"{each['role'].upper()}: {each['content'][:tool_output]}" for each in fresh]
            seen = messages
            lines += [f"MODEL: {text}" for text in [exchange["reply"]["text"]] if text]
            lines += [f"CALL {name} {arguments}" for name, arguments in exchange["reply"]["calls"]]
        if isinstance(ending, Answer):
            lines.append(f"ANSWER ({ending.grade}): {ending.markdown}")
        else:
            lines.append(f"ASKED: {ending.text}" if isinstance(ending, Question) else f"FAILED: {ending.message}")
        return "\n".join(lines) + "\n"


def load(folder):
    return [_read(path) for side in SIDES for path in sorted((folder / side).glob("*.json"))]


def conversation_of(case):
    return case.conversation or case.id


def _read(path):
    data = json.loads(path.read_text("utf-8"))
    case, (today, numbers, dates) = data["case"], data["profile"]
    return Recording(
        side=data["side"],
        model=data["model"],
        case=Case(**case | {"gold": _each_value(case["gold"], comparable), "tags": tuple(case["tags"])}),
        turn=Turn.model_validate(data["turn"]),
        results={id: Result.loads(text) for id, text in data["results"].items()},
        profile=Profile(date.fromisoformat(today), number_format=numbers, date_format=dates),
        exchanges=data["exchanges"],
    )


def _each_value(golds, convert):
    return tuple([list(map(convert, row)) for row in gold] for gold in golds)
