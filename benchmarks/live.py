"""A site as its users reach it: gunicorn, one stock forking worker, and a scripted model that replies at once."""

import json
import time
from contextlib import ExitStack
from dataclasses import dataclass

import frappe
import psutil
import redis
from frappe.utils.background_jobs import get_queues

from erp_ai.site.doctypes import SETTINGS
from tests.harness.client import Client
from tests.harness.service import wait_until
from tests.harness.session import current_site
from tests.scripted_model import ScriptedModel

ENDINGS = ("answer", "question", "error")
LONGEST_TURN = 300  # seconds


@dataclass
class Cost:
    seconds: float = 0
    to_model: float = 0  # from the start to the model's first request
    database: float = 0  # seconds that MariaDB was busy with statements
    cpu: float = 0  # seconds, of the web server, the worker and its job
    statements: int = 0
    value: object = None


class Live(ExitStack):
    def __enter__(self):
        self.site = current_site()
        self.model = self.enter_context(ScriptedModel())
        limits = {"questions_per_minute": 0, "calls_per_minute": 0, "daily_tokens": 0}
        frappe.get_single(SETTINGS).update({"base_url": self.model.url, "model": self.model.name, **limits}).save()
        frappe.db.commit()
        for queue in get_queues():
            queue.empty()
        self.site.mariadb.execute("SET GLOBAL userstat = 1")
        self.web = psutil.Process(self.enter_context(self.site.web).pid)
        self.worker = psutil.Process(self.enter_context(self.site.worker()).pid)
        # What the realtime server passes on to browsers. Polling would add its own load and delay.
        self._events = redis.from_url(self.site.config["redis_queue"]).pubsub(ignore_subscribe_messages=True)
        self._events.subscribe("events")
        return self

    def client(self, user):
        return Client(self.site.url, user)

    def measure(self, action):
        self.model.requests.clear()
        before, started = self._counters(), time.time()
        value = action()
        seconds = time.time() - started
        wait_until(lambda: not self.worker.children(), "the job to exit", pause=0.02)
        used = (after - earlier for after, earlier in zip(self._counters(), before, strict=True))
        to_model = self.model.requests[0].time - started if self.model.requests else 0
        return Cost(seconds, to_model, *used, value)

    def ask(self, client, question, *replies, ends="answer", **options):
        """Returns the event that ended the turn, with the turn's conversation."""
        self.model.script(*replies)
        sent = client.call("send", message=question, **options)
        ending = self._wait_for(lambda event: event.get("turn") == sent["turn"] and event["type"] in ENDINGS)
        assert ending["type"] == ends and not self.model.replies, f"{question}: {ending}"
        return ending | sent

    def empty_job(self, client):
        """The least that any app would pay: one request, and one job that only says that it ran."""
        client.call("frappe.ping")
        frappe.enqueue("frappe.publish_realtime", message={"ran": True}, room="benchmark")
        self._wait_for(lambda event: event.get("ran"))

    def _wait_for(self, wanted):
        deadline = time.monotonic() + LONGEST_TURN
        while time.monotonic() < deadline:
            if published := self._events.get_message(timeout=1):
                event = json.loads(published["data"])["message"]
                if wanted(event):
                    return event
        raise TimeoutError(f"Nothing came within {LONGEST_TURN} s. See {self.site.logs}")

    def _counters(self):
        counted = "SELECT busy_time, select_commands + update_commands + other_commands"
        row = self.site.mariadb.execute(f"{counted} FROM information_schema.user_statistics WHERE user <> 'root'")
        busy, statements = row.split() or (0, 0)
        cpu = sum(sum(process.cpu_times()[:4]) for process in (self.worker, *self.web.children()))
        return float(busy), cpu, int(statements)
