"""No question is lost, no turn hangs and no conversation is left unusable, whatever happens to the real processes."""

import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import frappe
import pytest
from frappe.utils import add_to_date, now_datetime
from frappe.utils.background_jobs import get_queue, get_redis_conn

from erp_ai.results import MAX_BYTES, MAX_ROWS, Field, Result
from erp_ai.site import dispatch
from erp_ai.site.doctypes import MESSAGE, TURN
from erp_ai.site.store import SiteStore
from tests.chat_page import Pause
from tests.harness.service import wait_until
from tests.harness.session import make_user
from tests.scripted_model import call, drop, stall
from tests.site.jobs import kill_job


@pytest.fixture
def me(client, worker):
    yield client(make_user())
    worker.start()


def at_once(function, arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(function, arguments))


def send_and_stall(me, model):
    """A turn that has used a tool and is now waiting on the model."""
    model.script(call("calculate_expression", expression="6*7"), stall("It comes to"))
    sent = me.call("send", message="What is six times seven?")
    wait_until(lambda: len(model.requests) == 2, "the second model call")
    return sent


def assert_it_can_go_on(me, model, conversation):
    model.reset()
    model.script("Still here.")
    assert "Still here." in me.ask("Are you there?", conversation=conversation)["ending"]["markdown"]
    assert len(me.call("conversation", conversation=conversation)) == 2


def test_a_killed_worker_ends_the_turn_and_keeps_what_it_had_done(me, model, worker):
    sent = send_and_stall(me, model)
    kill_job(worker)

    turn = me.finished(sent["turn"])

    assert turn["ending"]["message"] == dispatch.INTERRUPTED
    assert turn["request"]["message"] == "What is six times seven?"
    frappe.db.commit()
    assert frappe.db.count(MESSAGE, {"turn": sent["turn"]}) == 2
    worker.start()
    assert_it_can_go_on(me, model, sent["conversation"])


def test_with_no_worker_the_user_is_told_so_and_not_left_waiting(me, model, worker):
    worker.stop()
    get_redis_conn().flushdb()  # a worker that was stopped as it started stays listed for some minutes
    sent = me.call("send", message="Anyone?")
    frappe.db.commit()
    frappe.db.set_value(TURN, sent["turn"], "creation", add_to_date(now_datetime(), minutes=-1))
    frappe.db.commit()

    assert me.finished(sent["turn"])["ending"]["message"] == dispatch.NO_WORKER
    worker.start()
    assert_it_can_go_on(me, model, sent["conversation"])


def test_an_administrator_is_told_what_to_do_and_not_whom_to_ask(client, me, model, worker, configure):
    admin = client(make_user("System Manager"))
    model.script("Yes.")
    admin.ask("One")
    worker.stop()
    turn = admin.call("send", message="Two")["turn"]
    configure(daily_tokens=1)
    frappe.db.set_value(TURN, turn, "creation", add_to_date(now_datetime(), minutes=-1))
    frappe.db.commit()

    assert "Start the workers" in admin.finished(turn)["ending"]["message"]
    assert "Raise the limit in ERP AI Settings" in admin.post("send", message="Three").json()["message"]


def test_a_running_turn_outlives_a_restart_of_redis(site, me, model, worker):
    pause = Pause()
    model.script(pause.between("Steady now. " * 10, "Steady now. " * 10))
    turn = me.call("send", message="Go on")["turn"]
    seen = wait_until(lambda: [e for e in me.call("events", turn=turn)["events"] if e["type"] == "text"], "text")

    site.redis.stop(signal.SIGKILL)
    site.redis.start()
    pause.resume()

    assert me.finished(turn)["ending"]["markdown"].count("Steady now.") == 20
    later = wait_until(lambda: me.call("events", turn=turn, after=seen[-1]["seq"])["events"], "later events")
    assert later[-1]["type"] in ("text", "answer")
    worker.stop()  # it is no longer registered in Redis, and later tests need one that is


def test_a_queued_question_outlives_a_restart_of_redis(site, me, model, worker):
    model.script("Here after all.")
    worker.stop()
    turn = me.call("send", message="Anyone?")["turn"]
    site.redis.stop(signal.SIGKILL)
    site.redis.start()
    worker.start()

    assert "Here after all." in me.finished(turn)["ending"]["markdown"]
    assert len(model.requests) == 1


def test_a_question_sent_while_redis_is_down_is_answered_when_it_is_back(site, me, model, worker):
    model.script("Back again.")
    worker.stop()
    site.redis.stop()
    try:
        turn = me.call("send", message="Anyone?")["turn"]
        assert me.call("events", turn=turn) == {"events": [], "done": False, "turn": None}
    finally:
        site.redis.start()
    worker.start()

    assert "Back again." in me.finished(turn)["ending"]["markdown"]


@pytest.mark.parametrize("fault", [stall, drop])
def test_a_provider_that_fails_mid_stream_ends_the_turn(me, model, configure, fault):
    configure(timeout=1)
    model.respond = fault("The answer begins and")
    turn = me.ask("Well?")
    assert turn["ending"]["kind"] == "unavailable"
    configure(timeout=60)
    assert_it_can_go_on(me, model, turn["conversation"])


def test_stop_ends_the_turn_at_once_and_frees_the_worker(me, model):
    sent = send_and_stall(me, model)
    me.call("cancel", turn=sent["turn"])
    assert me.call("events", turn=sent["turn"])["turn"]["ending"]["kind"] == "cancelled"
    assert model.requests[1].hung_up.wait(20)
    assert_it_can_go_on(me, model, sent["conversation"])


def test_deleting_a_conversation_mid_turn_leaves_nothing_and_logs_nothing(me, model):
    sent = send_and_stall(me, model)
    frappe.db.commit()  # the worker has by now finished whatever other tests left it
    logged = frappe.db.count("Error Log")
    me.call("delete", conversation=sent["conversation"])
    wait_until(lambda: not dispatch.alive(sent["turn"]), "the job to give up", 20)
    frappe.db.commit()
    assert (frappe.db.count(MESSAGE, {"turn": sent["turn"]}), frappe.db.count("Error Log")) == (0, logged)


def test_the_same_message_sent_many_times_at_once_is_one_turn(me, model):
    model.respond = "Once."
    replies = at_once(lambda _: me.call("send", message="Hello", key="the-same"), range(4))
    assert all(reply == replies[0] for reply in replies)
    me.finished(replies[0]["turn"])
    assert (len(model.requests), len(me.call("conversations"))) == (1, 1)


def test_of_two_tabs_sending_at_once_one_is_told_to_wait(me, model):
    model.script("First.", stall())
    conversation = me.ask("Begin")["conversation"]
    responses = at_once(lambda tab: me.post("send", message=tab, conversation=conversation), ["One", "Two"])
    taken, refused = sorted(responses, key=lambda response: response.status_code)
    me.call("cancel", turn=taken.json()["message"]["turn"])

    assert refused.status_code == 429 and "still answering" in refused.json()["message"]
    assert len(me.call("conversation", conversation=conversation)) == 2


def test_racing_sends_cannot_pass_the_limit_on_running_turns(me, model, configure):
    configure(running_turns=2)
    model.respond = stall()
    responses = at_once(lambda _: me.post("send", message="Hello"), range(5))
    for response in filter(lambda response: response.ok, responses):
        me.call("cancel", turn=response.json()["message"]["turn"])

    assert sorted(response.status_code for response in responses) == [200, 200, 429, 429, 429]
    model.respond = "Free again."
    assert me.ask("And now?")["ending"]["type"] == "answer"


@pytest.mark.parametrize("limit, words", [("questions_per_minute", "a minute"), ("daily_tokens", "tokens")])
def test_a_limit_binds_one_user_and_deleting_conversations_does_not_lift_it(client, me, model, configure, limit, words):
    configure(**{limit: 1})
    model.respond = "Yes."
    me.call("delete", conversation=me.ask("One")["conversation"])

    refused = me.post("send", message="Two")

    assert refused.status_code == 429 and words in refused.json()["message"]
    assert client(make_user()).ask("Mine")["ending"]["type"] == "answer"


def test_direct_calls_are_rate_limited(me, configure):
    configure(calls_per_minute=2)
    # Five calls pass the limit even if the minute turns among them.
    statuses = [me.post("query", sql="SELECT 1").status_code for _ in range(5)]
    assert statuses[:2] == [200, 200] and 429 in statuses


def test_a_result_at_the_size_limit_is_stored_whole(me, model):
    model.script("Ready.")
    store = SiteStore(me.user)
    turn = store.turn(me.ask("Get ready")["id"])
    # Quotes are the worst case: SQL escapes each once more.
    result = Result([Field("text")], [['"' * 57] for _ in range(MAX_ROWS)])
    assert 0.95 * MAX_BYTES < len(result.dumps()) < MAX_BYTES

    assert store.result(turn.conversation, store.add_result(turn, result)) == result


def test_fifty_users_asking_at_once_each_get_their_own_answer_and_events(site, client, me, model):
    askers = [client(make_user()) for _ in range(50)]
    word, desk_answered = re.compile(r"user-\w+"), threading.Event()
    model.respond = lambda request: desk_answered.wait(120) and f"For `{word.findall(request.last)[-1]}`."
    pushed = get_redis_conn().pubsub(ignore_subscribe_messages=True)
    pushed.subscribe("events")

    with site.worker(name="second-worker"):
        sent = at_once(lambda asker: asker.call("send", message=f"I am {asker.user}")["turn"], askers)
        # No question can be answered yet, so if any held a web worker this would never return.
        assert me.call("frappe.auth.get_logged_user") == me.user
        desk_answered.set()
        turns = [asker.finished(turn, seconds=300) for asker, turn in zip(askers, sent, strict=True)]

    for asker, turn in zip(askers, turns, strict=True):
        assert word.findall(turn["ending"]["markdown"]) == word.findall(asker.user)
    rooms = set()
    pushed.get_message(timeout=1)  # the acknowledgement
    while message := pushed.get_message(timeout=0.5):
        event = frappe.parse_json(message["data"].decode())
        if event.event == "erp_ai" and event.message["turn"] in sent:
            rooms.add((event.message["turn"], event.room))
    pushed.close()
    assert rooms == {(turn, f"user:{asker.user}") for asker, turn in zip(askers, sent, strict=True)}


def test_a_dedicated_queue_keeps_chat_away_from_the_erps_own_workers(site, me, model, web, worker):
    model.script("From the dedicated worker.")
    with ExitStack() as undo:
        worker.stop()
        for step in (web.start, web.stop, lambda: site.run_bench("set-config", "-g", "workers", "None")):
            undo.callback(step)
        site.run_bench("set-config", "-g", "--parse", "workers", '{"erp_ai": {"timeout": 1500}}')
        web.stop()
        web.start()
        turn = me.call("send", message="Who answers?")["turn"]
        assert not any(turn in job for job in get_queue("default").job_ids)
        with site.worker("--queue", "erp_ai", name="dedicated-worker"):
            assert "dedicated" in me.finished(turn)["ending"]["markdown"]
