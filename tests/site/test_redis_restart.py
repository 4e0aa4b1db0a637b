"""Queued questions wait for a worker that outlives a restart of Redis, although Redis no longer lists it."""

import os
import signal

import frappe
import pytest
from frappe.utils import add_to_date, now_datetime
from frappe.utils.background_jobs import get_queue
from rq import Worker

from erp_ai.site import dispatch, workers
from erp_ai.site.doctypes import TURN
from tests.harness.service import wait_until
from tests.harness.session import make_user


@pytest.fixture
def me(client, worker):
    yield client(make_user())
    worker.stop()
    worker.start()


def backdate_turns(user, field):
    frappe.db.commit()
    frappe.db.set_value(TURN, {"user": user}, field, add_to_date(now_datetime(), minutes=-2), update_modified=False)
    frappe.db.commit()


def wait_for_idle_worker():
    queue = get_queue("default")
    wait_until(lambda: any(item.get_state() == "idle" for item in Worker.all(queue=queue)), "an idle worker")


def test_questions_that_have_waited_long_are_all_answered_after_a_restart(site, me, model, worker):
    model.respond = "Answered."
    wait_for_idle_worker()
    site.redis.stop(signal.SIGKILL)
    try:
        turns = [me.call("send", message="Anyone?")["turn"] for _ in range(4)]
    finally:
        site.redis.start()
    backdate_turns(me.user, "creation")

    def list_finished_turns():
        finished = [me.call("events", turn=turn)["turn"] for turn in turns]
        return all(finished) and finished

    endings = [turn["ending"] for turn in wait_until(list_finished_turns, "the answers", seconds=120)]
    assert [ending.get("markdown", ending) for ending in endings] == ["Answered."] * 4
    assert Worker.all(queue=get_queue("default")) == []
    assert workers.has_workers(dispatch.LONG_QUEUE)
    worker.stop()
    assert not workers.has_workers(dispatch.LONG_QUEUE)


def test_a_question_that_has_seen_a_worker_outlasts_an_outage_but_not_a_long_one(site, me, worker):
    wait_for_idle_worker()
    os.killpg(worker.pid, signal.SIGSTOP)  # registered, and as unavailable as one that is busy
    try:
        turn = me.call("send", message="Anyone?")["turn"]
        backdate_turns(me.user, "creation")
        assert not me.call("events", turn=turn)["done"]
        site.redis.stop(signal.SIGKILL)
        assert not me.call("events", turn=turn)["done"]
        backdate_turns(me.user, "worker_seen_at")
        assert me.finished(turn)["ending"]["message"] == dispatch.NO_WORKER
    finally:
        worker.stop(signal.SIGKILL)
        site.redis.start()
