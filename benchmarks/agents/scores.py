"""A run's counts. Both sides' tokens are counted here, by one tokenizer, whatever the provider reported."""

import json
from functools import cache
from importlib.resources import files

from benchmarks.agents import runs
from erp_ai.errors import Fixable
from erp_ai.evaluation import report

TOKENIZER = "tekken_240911.json"
TOOL_OUTPUT = 1_200  # characters of each that the list of failures shows


@cache
def _tokenizer():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    return Tekkenizer.from_file(str(files("mistral_common") / "data" / TOKENIZER))


def texts(exchange):
    """What the model read and wrote, with none of the wire's ids and escapes."""
    request, reply = exchange["request"], exchange["reply"]
    read = [
        json.dumps(tool["function"], ensure_ascii=False, separators=(",", ":")) for tool in request.get("tools", [])
    ]
    for message in request["messages"]:
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        read += [message["role"], message.get("content") or "", *(call["name"] + call["arguments"] for call in calls)]
    return "\n".join(read), "\n".join(filter(None, [reply["text"], *map("".join, reply["calls"])]))


def score(folder):
    """Count and judge every recording, and save it so."""
    if not (recordings := runs.load(folder)):
        raise Fixable(f"{folder} has no recordings.")
    for recording in recordings:
        for exchange in recording.exchanges:
            if "tokens" not in exchange:
                both = texts(exchange)
                exchange["tokens"] = [len(_tokenizer().encode(text, bos=False, eos=False)) for text in both]
                exchange["characters"] = list(map(len, both))
        recording.save(folder)
    failures = [each.as_text(TOOL_OUTPUT) for each in recordings if each.outcome != "right"]
    (folder / "failures.txt").write_text("\n".join(failures), "utf-8")
    return recordings


def as_text(recordings):
    parts = []
    for side in runs.SIDES:
        if own := [each for each in recordings if each.side == side]:
            counts = report.as_text([each.attempt() for each in own]).rpartition("\n\n")[2]
            parts.append(f"Model: {', '.join(sorted({each.model for each in own}))}\n{counts}")
    note = f"Tokens are counted with Mistral's {TOKENIZER}. Seconds are as recorded, and compare nothing: use replay."
    return "\n\n".join([*parts, note])
