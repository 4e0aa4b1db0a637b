"""Times both sides on the questions that both got right, by replaying the recorded replies at a hosted model's pace."""

import time
from collections import deque
from contextlib import contextmanager
from dataclasses import replace
from random import Random
from statistics import median
from typing import NamedTuple

import frappe
from frappe.utils.background_jobs import get_queues

from benchmarks.agents import runs, site
from benchmarks.baseline.loop import Conversation
from erp_ai.errors import Fixable
from erp_ai.site.doctypes import SETTINGS
from tests.harness.client import Client
from tests.harness.service import wait_until
from tests.harness.session import current_site
from tests.scripted_model import Say, ScriptedModel

FIRST_TOKEN = 0.5
TOKENS_A_SECOND = 60
POLL = 0.05


class Timing(NamedTuple):
    seconds: float
    to_first_request: float
    outside_the_model: float


class Paced(ScriptedModel):
    def __init__(self):
        super().__init__()
        self._tokens = deque()

    def load(self, recording, paced):
        self.reset()
        replies = (exchange["reply"] for exchange in recording.exchanges)
        self.script(*(Say(reply["text"], tuple(map(tuple, reply["calls"]))) for reply in replies))
        self._tokens = deque(exchange["tokens"][1] for exchange in recording.exchanges if paced)

    def answer(self, request):
        reply = super().answer(request)
        if not (self._tokens and reply.chunks):
            return reply
        return replace(reply, wait=FIRST_TOKEN, pace=self._tokens.popleft() / TOKENS_A_SECOND / len(reply.chunks))


def model_seconds(recording):
    return sum(FIRST_TOKEN + exchange["tokens"][1] / TOKENS_A_SECOND for exchange in recording.exchanges)


def ask_ours(user, model):
    """As a client does: over HTTP, through the queue and a stock worker, polling for events."""
    client, sent = Client(current_site().url, site.login(user)), {}

    def ask(question):
        sent.update(client.call("send", message=question, conversation=sent.get("conversation")))
        seen = 0

        def poll():
            nonlocal seen
            news = client.call("events", turn=sent["turn"], after=seen)
            seen = max((event["seq"] for event in news["events"]), default=seen)
            return news["turn"]

        return wait_until(poll, "the turn to end", seconds=600, pause=POLL)["ending"]["type"]

    return ask


def ask_baseline(user, model):
    """In this warm process, so it pays for no web request and no queue."""
    with site.signed_in(user):
        conversation = Conversation(model.endpoint())

    def ask(question):
        with site.signed_in(user):
            return conversation.ask(question).ending.type

    return ask


def timed(history, model, paced=True):
    """The timing of the last of a conversation's turns, or None if the turns no longer go as they were recorded."""
    ask = {"ours": ask_ours, "baseline": ask_baseline}[history[0].side](history[0].case.user, model)
    for recording in history:
        model.load(recording, paced and recording is history[-1])
        started = time.time()
        ending = ask(recording.case.question)
        seconds = time.time() - started
        if (ending, len(model.requests)) != (recording.turn.ending.type, len(recording.exchanges)):
            return None
    first = model.requests[0].time - started if model.requests else seconds
    return Timing(seconds, first, seconds - model_seconds(recording))


@contextmanager
def serving(model):
    changes = {"base_url": model.url, "model": model.name, "use_verified": 0, "questions_per_minute": 0}
    before = {field: frappe.get_single(SETTINGS).get(field) for field in changes}
    _configure(changes)
    for queue in get_queues():
        queue.empty()
    try:
        with current_site().web, current_site().worker():
            yield
    finally:
        _configure(before)


def _configure(values):
    frappe.db.rollback()
    frappe.get_single(SETTINGS).update(values).save()
    frappe.db.commit()


def replay(options):
    recordings = {(each.side, each.case.id): each for each in runs.load(options.folder)}
    right = {key for key, each in recordings.items() if each.outcome == "right"}
    pairs = [[recordings[side, id] for side in runs.SIDES] for id in sorted(_ids_on_both_sides(right))]
    if not pairs:
        raise Fixable("No question in this folder is right on both sides.")

    def history(last):
        """The turns of a conversation have ids in alphabetical order."""
        key = (last.side, runs.conversation_of(last.case))
        turns = [each for each in recordings.values() if (each.side, runs.conversation_of(each.case)) == key]
        return [each for each in turns if each.case.id <= last.case.id]

    order, timings = Random(options.seed).sample(pairs, len(pairs)), []
    with Paced() as model, serving(model):
        for recording in order[0]:  # so that neither side is timed on its imports
            timed(history(recording), model, paced=False)
        deadline = time.monotonic() + 60 * (options.minutes or float("inf"))
        for pair in order:
            both = [timed(history(recording), model) for recording in pair]
            said = " against ".join(f"{each.seconds:.2f} s" if each else "no longer as recorded" for each in both)
            print(f"{pair[0].case.id}: {said}", flush=True)
            timings += [both] if all(both) else []
            if time.monotonic() > deadline:
                break
    if not timings:
        raise Fixable("No question went as it was recorded. Record again.")
    print(table(pairs, timings))


def _ids_on_both_sides(keys):
    return set.intersection(*({id for each, id in keys if each == side} for side in runs.SIDES))


def table(pairs, timings):
    def line(title, values, target="", form=",.0f", average=median):
        ours, theirs = (average([pair[side] for pair in values]) for side in (0, 1))
        return f"| {title} | {ours:{form}} | {theirs:{form}} | {ours / theirs:.2f} | {target} |"

    def counted(unit):
        return [[sum(sum(each[unit]) for each in recording.exchanges) for recording in pair] for pair in pairs]

    calls = [[len(recording.exchanges) for recording in pair] for pair in pairs]
    seconds, to_first, outside = ([[each[at] for each in pair] for pair in timings] for at in range(3))
    models = ", ".join(sorted({recording.model for pair in pairs for recording in pair}))
    return "\n".join(
        [
            f"\nReplies by {models}. Calls and tokens: the {len(pairs)} questions that both sides got right.",
            f"Time: {len(timings)} of them, simulated at {FIRST_TOKEN} s to the first token and {TOKENS_A_SECOND}"
            " tokens a second.\n",
            "| Measure | ERP AI | Baseline | Ratio | Target |\n|---|---|---|---|---|",
            line("Model calls, median", calls, "2 or fewer", "g"),
            line("Tokens, in plus out, total", counted("tokens"), "ratio 0.20", average=sum),
            line("Tokens, median", counted("tokens")),
            line("Characters, in plus out, total", counted("characters"), average=sum),
            line("Seconds to the complete answer, total (simulated)", seconds, "ratio 0.33", ".1f", sum),
            line("Seconds, median (simulated)", seconds, form=".2f"),
            line("Seconds from send to the first request, median", to_first, "0.250 s", ".3f"),
            line("Seconds outside the model, database included, median", outside, form=".3f"),
        ]
    )
