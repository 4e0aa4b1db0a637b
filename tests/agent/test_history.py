import random

from erp_ai.agent.history import INTERRUPTED, closed, size, trim
from tests.scripted_model import history_fault

SYSTEM = {"role": "system", "content": "You answer questions."}


def a_turn(rng, number):
    def text():
        return "\n".join('12345.67,"é"' * rng.randint(1, 9) for _ in range(rng.choice((1, 1, 5, 60))))

    messages = [{"role": "user", "content": f"question {number} {text()}"}]
    for round in range(rng.randint(0, 4)):
        ids = [f"call_{number}_{round}_{each}" for each in range(rng.randint(1, 4))]
        calls = [{"id": id, "type": "function", "function": {"name": "query", "arguments": "{}"}} for id in ids]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": id, "content": text()} for id in ids]
        if rng.random() < 0.2:
            messages += [{"role": "assistant", "content": text()}, {"role": "user", "content": "Repair it."}]
    return messages


def test_every_trimmed_history_is_valid_and_keeps_the_prompt_and_the_question():
    rng, trimmed = random.Random(2), 0
    for _ in range(1500):
        past = [a_turn(rng, number) for number in range(rng.randint(0, 5))]
        earlier = [closed(turn[: rng.randint(1, len(turn))]) for turn in past]  # they may have died at any point
        current = a_turn(rng, "now")
        whole = [SYSTEM, *(message for turn in earlier for message in turn), *current]
        budget = rng.randint(0, size(whole) * 5 // 4)

        messages = trim(SYSTEM, earlier, current, budget)

        assert history_fault(messages) is None
        assert messages[0] == SYSTEM and messages[1]["role"] == "user" and current[0] in messages
        assert messages[-1].get("tool_call_id") == current[-1].get("tool_call_id")
        assert (messages == whole) or size(whole) > budget
        if current[-1]["role"] == "tool" and budget > size([SYSTEM, current[0]]) + 2000:
            assert size(messages) <= budget
        trimmed += messages != whole
    assert trimmed > 800


def test_the_oldest_turns_go_first():
    earlier = [[{"role": "user", "content": name}, {"role": "assistant", "content": "x" * 500}] for name in "abc"]
    messages = trim(SYSTEM, earlier, [{"role": "user", "content": "now"}], budget=1400)
    assert [message["content"] for message in messages if message["role"] == "user"] == ["b", "c", "now"]


def test_a_result_is_never_cut_inside_a_number():
    call = {"role": "assistant", "tool_calls": [{"id": "a"}]}
    for content in ("1234567.89\n" * 500, "1234567.89 " * 500):
        result = {"role": "tool", "tool_call_id": "a", "content": content}
        for budget in range(600, 640):
            cut = trim(SYSTEM, [], [{"role": "user", "content": "q"}, call, result], budget)[-1]["content"]
            assert set(cut.partition("…")[0].split()) == {"1234567.89"}


def test_a_call_that_never_finished_is_answered_for():
    turn = closed([{"role": "user", "content": "q"}, {"role": "assistant", "tool_calls": [{"id": "a"}]}])
    assert [message["role"] for message in turn] == ["user", "assistant", "tool", "assistant"]
    assert turn[2]["content"] == INTERRUPTED
