"""Puts questions to a real model through a loopback proxy, which keeps every request and reply."""

import json
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import requests

from benchmarks.agents import runs
from erp_ai.agent.events import Failure
from erp_ai.agent.settings import Settings
from erp_ai.evaluation.run import Evaluation
from erp_ai.llm.failures import Failure as ProviderFailure
from erp_ai.llm.reply import Draft
from tests.scripted_model import Say, ScriptedModel, fail


class Proxy(ScriptedModel):
    """Each conversation has a key of its own, by which its calls are told apart."""

    def __init__(self, base_url, timeout):
        super().__init__()
        self._server.socket.listen(1024)  # every conversation connects at once
        self._upstream, self._timeout = base_url.rstrip("/") + "/chat/completions", timeout
        self.exchanges = {}

    def answer(self, request):
        key = os.environ.get("OPENAI_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            response = requests.post(self._upstream, json=request.body, headers=headers, timeout=self._timeout)
        except requests.RequestException as error:
            return fail(502, str(error))
        text = response.content.decode()
        if response.ok and (reply := _reply(text)):
            conversation = request.headers["authorization"].removeprefix("Bearer ")
            self.exchanges.setdefault(conversation, []).append({"request": request.body, "reply": reply})
        kind = response.headers.get("Content-Type", "application/json")
        return Say(status=response.status_code, body=text, headers={"Content-Type": kind})


def _reply(text):
    """None for one that the client will reject, and ask for again."""
    draft = Draft()
    events = [line[5:].strip() for line in text.split("\n") if line.startswith("data:")] or [text]
    try:
        for event in events:
            if event != "[DONE]":
                draft.add(json.loads(event))
    except (ValueError, ProviderFailure):
        return None
    reply = draft.reply(draft.text, [])
    calls = [[call.name, call.arguments] for call in reply.calls]
    return {"text": reply.text, "calls": calls} if reply.text or calls else None


def ours(open_source, check):
    """A side takes a conversation's cases and an endpoint, and calls `done` with each turn."""
    learned = {}  # a site remembers a provider's quirks between conversations too

    def converse(cases, endpoint, done):
        with open_source(cases[0].user) as source:
            profile = source.profile()
        evaluation = Evaluation([replace(case, sql="", lookup="") for case in cases], open_source, check=check)
        settings = Settings(endpoint=endpoint, learned=learned)
        evaluation.run([settings], progress=lambda each: done(each.case, each.turn, each.results, profile))

    return converse


def _cut_off(ending):
    """Running out of rounds is the side's own failure, and earns no second try."""
    return isinstance(ending, Failure) and ending.kind in ("auth", "provider", "unavailable")


def record(cases, sides, options):
    """`cases` have their gold. A conversation that the folder has already, with no turn cut off, is kept."""
    conversations = {}
    for case in cases:
        conversations.setdefault(runs.conversation_of(case), []).append(case)
    earlier = runs.load(options.folder)
    kept = {(each.side, each.case.id) for each in earlier if not _cut_off(each.turn.ending)}
    tasks = [
        (side, cases)
        for side in sides
        for cases in conversations.values()
        if any((side, case.id) not in kept for case in cases)
    ]
    print(f"{len(tasks)} conversations to record, {len(sides) * len(conversations) - len(tasks)} kept", flush=True)

    def converse(side, cases):
        key = secrets.token_hex(16)

        def done(case, turn, results, profile):
            exchanges = proxy.exchanges.pop(key, [])
            recording = runs.Recording(side, options.model, case, turn, dict(results), profile, exchanges)
            recording.save(options.folder)
            print(f"{side} {case.id}: {recording.outcome}\n", end="", flush=True)  # one write, among threads

        limits = {"timeout": options.timeout, "context_tokens": options.context}
        sides[side](cases, proxy.endpoint(model=options.model, api_key=key, **limits), done)

    with Proxy(options.base_url, options.timeout) as proxy, ThreadPoolExecutor(options.jobs or len(tasks) or 1) as pool:
        for future in [pool.submit(converse, *task) for task in tasks]:
            future.result()
