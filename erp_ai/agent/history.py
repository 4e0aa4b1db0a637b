"""The messages that go to the model: valid for every provider, and within a size."""

import json
from collections.abc import Iterable, Sequence

from erp_ai.llm.endpoint import Endpoint, Message
from erp_ai.llm.reply import REASONING_ITEMS

INTERRUPTED = "(interrupted before it finished)"
UNANSWERED: Message = {"role": "assistant", "content": "(no answer was given)"}
CUT = "… (cut to fit)"
MIN_RESULT = 200  # characters that a cut tool result keeps
CHARACTERS_PER_TOKEN = 3  # on the safe side, for figures and SQL
REPLY_TOKENS = 1_500


def capacity(endpoint: Endpoint) -> int:
    """The characters that a request can hold."""
    return (endpoint.context_tokens - REPLY_TOKENS) * CHARACTERS_PER_TOKEN


def size(messages: Sequence[Message]) -> int:
    """Count the characters of `messages`, except encrypted reasoning, whose length is no measure of its tokens."""
    counted = ({name: value for name, value in message.items() if name != REASONING_ITEMS} for message in messages)
    return sum(len(json.dumps(message, ensure_ascii=False)) for message in counted)


def called(messages: Iterable[Message]) -> list[str]:
    return [call["function"]["name"] for message in messages for call in message.get("tool_calls") or ()]


def closed(turn: Sequence[Message]) -> list[Message]:
    """A past turn, however it ended, with a result for every call and the assistant speaking last."""
    messages = []
    for first, *results in _rounds(turn):
        answered = {result["tool_call_id"]: result for result in results}
        messages.append(first)
        for call in first.get("tool_calls") or ():
            missing = {"role": "tool", "tool_call_id": call["id"], "content": INTERRUPTED}
            messages.append(answered.get(call["id"], missing))
    return messages if messages[-1]["role"] == "assistant" else [*messages, UNANSWERED]


def trim(
    system: Message, earlier: Sequence[Sequence[Message]], current: Sequence[Message], budget: int
) -> list[Message]:
    """Each turn starts with its question. To fit `budget` characters, drop the oldest turns whole, then the oldest
    rounds of the current turn, then the ends of its latest results. The system prompt and the question always stay.
    """
    question, *rounds = _rounds(current)
    room = budget - size([system, *question])
    kept = _latest(rounds, room)
    if len(kept) == len(rounds):
        kept = [*_latest(earlier, room - size(current[1:])), question, *kept]
    else:
        if kept and kept[0][0]["role"] == "user":  # a request to repair an answer, without that answer
            kept = kept[1:]
        kept = [question, *(kept or _shortened(rounds, room))]
    return [system, *(message for group in kept for message in group)]


def _rounds(messages: Sequence[Message]) -> list[list[Message]]:
    """Each message with the tool results that follow it."""
    rounds: list[list[Message]] = []
    for message in messages:
        if message["role"] == "tool":
            rounds[-1].append(message)
        else:
            rounds.append([message])
    return rounds


def _latest(groups: Sequence[Sequence[Message]], room: int) -> list[Sequence[Message]]:
    kept = []
    for group in reversed(groups):
        room -= size(group)
        if room < 0:
            break
        kept.append(group)
    return kept[::-1]


def _shortened(rounds: list[list[Message]], room: int) -> list[Sequence[Message]]:
    call, *results = rounds[-1]
    if not results:
        return list(rounds[-2:])
    spare = room - size([call, *({**result, "content": CUT} for result in results)])
    share = max(MIN_RESULT, spare // len(results))
    return [[call, *(_cut(result, share) for result in results)]]


def _cut(result: Message, length: int) -> Message:
    content = result["content"]
    if size([{"": content}]) <= length:
        return result
    # Half, because escaping can double it; and at a line's end, because half a number is a wrong number.
    head = content[: length // 2]
    return {**result, "content": (head.rpartition("\n")[0] or head.rstrip("0123456789.,")) + CUT}
