"""A long question leaves the chat's queue, can be stopped, and ends in a notification."""

import frappe
import pytest
from frappe.utils.background_jobs import get_queue

from erp_ai.site import dispatch
from erp_ai.site.doctypes import TURN
from erp_ai.site.saved import notices as said
from tests.harness.service import wait_until
from tests.harness.session import make_user
from tests.scripted_model import call, stall
from tests.site.jobs import TABLE, fire_scheduler, fresh, kill_job, notices, settle, site_config


@pytest.fixture
def me(client, worker):
    yield client(make_user())
    worker.start()


def slow_report(seconds):
    name = f"Slow {frappe.generate_hash(length=6)}"
    report = {"report_name": name, "ref_doctype": "ToDo", "report_type": "Query Report", "is_standard": "No"}
    query = f"SELECT SLEEP({seconds}) + 42 AS answer"
    frappe.get_doc({"doctype": "Report", **report, "query": query, "roles": [{"role": "System Manager"}]}).insert()
    frappe.db.commit()
    return call("run_report", report=name)


def running(text):
    sql = "SELECT id FROM information_schema.processlist WHERE LOCATE(%s, info) AND id <> CONNECTION_ID()"
    return frappe.db.sql(sql, text)


def test_a_background_question_waits_on_the_long_queue_while_its_user_chats_on(site, me, model, worker):
    worker.stop()
    with site.worker("--queue", "default", name="chat-worker"):
        sent = me.call("send", message="A private matter", background=True)
        model.script("Quick.", "Slow.")
        assert "Quick." in me.ask("Meanwhile?")["ending"]["markdown"]
        assert [job for job in get_queue("long").job_ids if sent["turn"] in job]
    worker.start()
    settle(me.user)

    assert "Slow." in me.finished(sent["turn"])["ending"]["markdown"]
    assert notices(me.user) == [said.READY]
    notice = frappe.get_doc("Notification Log", {"for_user": me.user})
    assert notice.link.endswith(f"/erp-ai/{sent['conversation']}") and "private" not in notice.as_json()


def test_a_report_that_outruns_the_chat_queue_moves_by_itself_and_is_finished(client, worker, model):
    me = client(make_user("System Manager"))
    wait_until(lambda: dispatch.has_workers("long"), "the worker")
    model.script(slow_report(4), f"It is 42.\n\n{TABLE}")
    with site_config(erp_ai_chat_seconds=3):
        turn = me.ask("Run the slow report")
    settle(me.user)

    assert (turn["ending"]["grade"], turn["request"]["background"]) == ("checked", True)
    assert [step["error"] for step in turn["steps"]] == [None]
    assert turn["usage"]["calls"] == len(model.requests) == 2
    assert [event for event in me.call("events", turn=turn["id"])["events"] if event.get("background")]
    assert notices(me.user) == [said.READY]


def test_a_user_hears_of_a_killed_worker_without_asking(site, me, model, worker):
    model.script(stall("Hm"))
    me.call("send", message="Take your time", background=True)
    wait_until(lambda: model.requests, "the model call")
    kill_job(worker)
    worker.start()
    fire_scheduler(site)
    settle(me.user)
    assert (notices(me.user), len(model.requests)) == ([said.FAILED], 1)


@pytest.mark.parametrize("kind", ["report", "statement"])
def test_stopping_a_background_turn_frees_the_worker_and_the_database(client, worker, model, kind):
    me = client(make_user("System Manager"))
    counting = "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3000) "
    endless = counting + "SELECT SUM(a.i * b.i % c.i) AS endless FROM n a, n b, n c"
    model.script(slow_report(600) if kind == "report" else call("query", sql=endless), "Free again.")
    turn = me.call("send", message="Take your time", background=True)["turn"]
    text = "SLEEP(600)" if kind == "report" else "endless"
    wait_until(lambda: running(text), "the statement")

    me.call("cancel", turn=turn)

    wait_until(lambda: not running(text), "the statement to stop", seconds=20)
    assert "Free again." in me.ask("Hello?")["ending"]["markdown"]
    assert (fresh(TURN, turn, "state"), notices(me.user)) == ("done", [])
