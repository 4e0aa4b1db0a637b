"""The counts of an evaluation, for a person and for a program."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from statistics import median
from typing import Any, get_args

from erp_ai.agent.events import Failure
from erp_ai.evaluation.judge import Outcome
from erp_ai.evaluation.run import Attempt
from erp_ai.render.terminal import aligned
from erp_ai.results import to_wire

Z = 1.959964  # 95%
GOLD_ROWS = 50
WIDEST_CELL = 60
COUNTS = {
    "questions": "Questions",
    "right": "Right",
    "wrong": "Wrong",
    "confident_wrong": "  with no warning",
    "asked": "Asked back",
    "refused": "Refused",
    "error": "Errors",
}
COSTS = {"calls": "Model calls", "tokens": "Tokens", "seconds": "Seconds"}


def wilson(right: int, total: int) -> tuple[float, float]:
    centre = (right + Z**2 / 2) / (total + Z**2)
    half = Z * sqrt(right * (total - right) / total + Z**2 / 4) / (total + Z**2)
    return max(centre - half, 0), min(centre + half, 1)


def summary(attempts: Sequence[Attempt]) -> dict[str, Any]:
    outcomes = Counter(attempt.outcome for attempt in attempts)
    turns = [attempt.turn for attempt in attempts]
    costs: dict[str, list[float]] = {
        "calls": [turn.usage.calls for turn in turns],
        "tokens": [turn.usage.input_tokens + turn.usage.output_tokens for turn in turns],
        "seconds": [turn.seconds for turn in turns],
    }
    tags = Counter(tag for attempt in attempts for tag in attempt.case.tags)
    right = Counter(tag for attempt in attempts if attempt.outcome == "right" for tag in attempt.case.tags)
    return {
        "questions": len(attempts),
        **{outcome: outcomes[outcome] for outcome in get_args(Outcome)},
        "confident_wrong": sum(attempt.confident_wrong for attempt in attempts),
        "interval": wilson(outcomes["right"], len(attempts)),
        **{name: {"median": round(median(each), 3), "total": round(sum(each), 3)} for name, each in costs.items()},
        "tags": {tag: {"right": right[tag], "questions": count} for tag, count in tags.items()},
    }


def as_data(attempts: Sequence[Attempt]) -> dict[str, Any]:
    return {
        "models": {model: summary(own) for model, own in _by_model(attempts).items()},
        "attempts": [
            {
                "model": attempt.model,
                "id": attempt.case.id,
                "question": attempt.case.question,
                "expect": attempt.case.expect,
                "outcome": attempt.outcome,
                "confident_wrong": attempt.confident_wrong,
                "gold": [[list(map(to_wire, row)) for row in gold[:GOLD_ROWS]] for gold in attempt.case.gold],
                **attempt.turn.model_dump(mode="json", include={"steps", "usage", "seconds"}),
                "ending": attempt.turn.ending and attempt.turn.ending.model_dump(mode="json", exclude={"html"}),
            }
            for attempt in attempts
        ],
    }


def as_text(attempts: Sequence[Attempt]) -> str:
    models = _by_model(attempts)
    return "\n\n".join(filter(None, [_outcomes(models), _totals(models), _missed_gold(attempts), _errors(attempts)]))


def exit_status(attempts: Sequence[Attempt]) -> int:
    """1 if a model was not measured at all."""
    return int(any(all(each.outcome == "error" for each in own) for own in _by_model(attempts).values()))


def _outcomes(models: dict[str, list[Attempt]]) -> str:
    grid = [["Id", "Question", *models]]
    for tries in zip(*models.values(), strict=True):
        case = tries[0].case
        marks = ("WRONG" if attempt.confident_wrong else attempt.outcome for attempt in tries)
        grid.append([case.id, _short(case.question), *marks])
    return aligned(grid)


def _totals(models: dict[str, list[Attempt]]) -> str:
    sums = [summary(own) for own in models.values()]
    totals = [
        ["", *models],
        *([title, *(str(each[key]) for each in sums)] for key, title in COUNTS.items()),
        ["Share right", *(f"{each['right'] / each['questions']:.1%}" for each in sums)],
        ["95% interval", *("{:.1%} to {:.1%}".format(*each["interval"]) for each in sums)],
        *(
            [f"{title}, {measure}", *(f"{each[key][measure]:,}" for each in sums)]
            for key, title in COSTS.items()
            for measure in ("median", "total")
        ),
        *(
            [f"Right in {tag}", *("{right} of {questions}".format(**each["tags"][tag]) for each in sums)]
            for tag in sums[0]["tags"]
        ),
    ]
    return aligned(totals, right=range(1, len(models) + 1))


def _missed_gold(attempts: Sequence[Attempt]) -> str:
    """As it was read, since the fault can be the file's."""
    missed = {each.case.id: each.case for each in attempts if each.outcome == "wrong" and each.case.expect == "answer"}
    if not missed:
        return ""
    grid = [["Id", "Gold that was not shown"]]
    for case in missed.values():
        rows = (" | ".join(str(to_wire(value)) for value in row) for gold in case.gold[:1] for row in gold[:GOLD_ROWS])
        grid.append([case.id, _short("; ".join(rows)) or "no rows"])
    return f"{aligned(grid)}\n\n--json prints each answer and its steps."


def _errors(attempts: Sequence[Attempt]) -> str:
    causes = Counter(
        (each.model, each.turn.ending.message) for each in attempts if isinstance(each.turn.ending, Failure)
    )
    rows = [[model, str(count), message] for (model, message), count in causes.items()]
    return aligned([["Model", "Errors", "Cause"], *rows], right={1}) if rows else ""


def _short(text: str) -> str:
    return text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 1]}…"


def _by_model(attempts: Sequence[Attempt]) -> dict[str, list[Attempt]]:
    models: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        models.setdefault(attempt.model, []).append(attempt)
    return models
