"""Times one case at a time on a live site, and prints a table's row for each."""

import os
import re
import threading
import time
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen

import psutil
import requests

from tests.harness.bench import CHECKOUT

HEADING = """\
| Invoices | Case | Time, ms | Of it in MariaDB, ms | Our CPU, ms | Statements | Peak memory, MB |
|--:|---|--:|--:|--:|--:|--:|"""


class Run:
    def __init__(self, live, label, only):
        self.live, self.label, self.picked = live, label, re.compile(only).search

    def time(self, name, action, needed=False):
        """A case that later ones build on is `needed`, and runs whatever was picked."""
        if not (needed or self.picked(name)):
            return None
        with Peak(self.live.web, self.live.worker) as peak:
            cost = self.live.measure(action)
        self._print(name, cost.seconds, f"{cost.database * 1000:.0f}", cost.cpu, cost.statements, peak.bytes)
        return cost.value

    def turn(self, name, client, *replies, question="Look into this", needed=False, **options):
        ending = self.time(name, partial(self.live.ask, client, question, *replies, **options), needed)
        for step in client.call("events", turn=ending["turn"])["turn"]["steps"] if ending else ():
            if step["error"]:
                print(f"| {self.label} | ...which failed: {step['error'][:100]} | | | | | |")
        return ending

    def request(self, client, method, note="", replies=(), needed=False, **arguments):
        def post():
            self.live.model.script(*replies)
            response = client.post(method, **arguments)
            assert response.ok and not self.live.model.replies, f"{method}: {response.text[-500:]}"
            return response

        return self.time(f"`{method}`{note}", post, needed)

    def command(self, name, *arguments, replies=(), serves=False):
        """One that `serves` is timed until its page has had a first reply."""
        program = next(CHECKOUT.glob(".venv*/bin/erp-ai"))
        environment = os.environ | (self.live.model.environment if replies else {})
        self._process(f"`erp-ai {name}`", [program, name, *arguments], environment, replies, serves)

    def bench(self, name, *arguments, replies=(), statuses=(0,)):
        site = self.live.site
        line = site.bench_command("--site", site.name, "erp-ai", name, *arguments)
        self._process(f"`bench erp-ai {name}`", line, site.env, replies, statuses=statuses)

    def _process(self, name, line, environment, replies, serves=False, statuses=(0,)):
        if not self.picked(name):
            return
        self.live.model.script(*replies)
        started = time.time()
        with (
            Popen(line, env=environment, stdout=PIPE if serves else DEVNULL, stderr=DEVNULL, text=True) as process,
            Peak(psutil.Process(process.pid)) as peak,
        ):
            if serves:
                try:
                    address = process.stdout.readline().split()[-1]
                    requests.get(address.replace("?", "api/method/erp_ai.api.start?"), timeout=60).raise_for_status()
                finally:
                    process.terminate()
            _, status, used = os.wait4(process.pid, 0)
        assert (serves or os.waitstatus_to_exitcode(status) in statuses) and not self.live.model.replies, name
        self._print(name, time.time() - started, "", used.ru_utime + used.ru_stime, "", peak.bytes)

    def _print(self, name, seconds, database, cpu, statements, peak):
        figures = f"{seconds * 1000:.0f} | {database} | {cpu * 1000:.0f} | {statements} | {peak / 2**20:.0f}"
        print(f"| {self.label} | {name} | {figures} |", flush=True)


class Peak(threading.Thread):
    """The most memory that any one of these processes, or of their children, is seen to hold."""

    def __init__(self, *processes):
        super().__init__()
        self.bytes, self._processes, self._over = 0, processes, threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self.join()

    def run(self):
        while not self._over.is_set():
            with suppress(psutil.NoSuchProcess):
                family = [each for process in self._processes for each in (process, *process.children())]
                self.bytes = max(self.bytes, *(each.memory_info().rss for each in family))
            self._over.wait(0.05)
