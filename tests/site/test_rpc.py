"""docs/api.md, over HTTP, with a real worker."""

import json
import re

import frappe
import pytest

from erp_ai import api
from erp_ai.site.access import ROLE
from tests.chat_page import Pause
from tests.harness.bench import CHECKOUT
from tests.harness.service import wait_until
from tests.harness.session import make_user
from tests.scripted_model import call

METHODS = [name for name, value in vars(api).items() if callable(value) and value in frappe.whitelisted]
MY_NOTES = "SELECT title FROM tabNote ORDER BY title"


@pytest.fixture
def me(client, worker):
    return client(make_user())


def test_guests_and_users_without_the_role_are_refused_every_method(client):
    assert {"send", "query", "setup"} <= set(METHODS)
    for outsider in (client(), client(make_user("Report Manager", chat=False))):
        assert {outsider.post(method).status_code for method in METHODS} == {403}


def test_only_a_system_manager_may_try_or_change_the_model(me):
    assert me.post("test_connection").status_code == me.post("draft_schema_notes").status_code == 403
    assert me.post("setup", base_url="http://127.0.0.1/v1", model="any").status_code == 403


def test_methods_that_change_state_refuse_get(client):
    admin = client(make_user("System Manager"))
    changing = set(re.findall(r"`(\w+)` \(POST\)", (CHECKOUT / "docs/api.md").read_text(encoding="utf-8")))
    refused = {name for name in METHODS if admin.request("GET", f"/api/method/erp_ai.api.{name}").status_code == 403}
    assert refused == changing >= {"send", "cancel", "rename", "delete", "feedback"}


@pytest.mark.parametrize(
    "method, arguments",
    [
        ("send", {}),
        ("send", {"message": "  "}),
        ("send", {"message": "x" * 20_001}),
        ("send", {"message": ["hello"]}),
        ("send", {"message": "hello", "page": "{broken"}),
        ("send", {"message": "hello", "page": {"kind": "other"}}),
        ("events", {"turn": {"name": ["like", "%"]}}),
        ("events", {"turn": "x", "after": "soon"}),
        ("feedback", {"turn": "x", "rating": "sideways"}),
        ("query", {"sql": "SELECT FROM WHERE"}),
    ],
)
def test_bad_arguments_are_refused_with_a_reason_and_store_nothing(me, method, arguments):
    response = me.post(method, **arguments)
    assert response.status_code == 417
    assert response.json()["message"]
    assert me.call("conversations") == []


def test_a_question_is_answered_from_the_askers_own_data(me, model):
    other = make_user()
    for owner, title in ((me.user, "Mine"), (other, "Theirs")):
        frappe.set_user(owner)
        frappe.get_doc({"doctype": "Note", "title": title}).insert()
    frappe.db.commit()
    model.script(call("query", sql=MY_NOTES), 'Your notes:\n\n```table\n{"result": "r1"}\n```')

    turn = me.ask("Which notes do I have?")

    assert "Mine" in turn["ending"]["markdown"]
    assert "Theirs" not in json.dumps(turn) + model.requests[-1].text
    assert [step["result"] for step in turn["steps"]] == ["r1"]
    where = {"conversation": turn["conversation"], "result": "r1"}
    assert "Mine" in me.call("result_page", **where)["html"]
    assert me.call("conversation", conversation=turn["conversation"]) == [turn]


def test_progress_can_be_polled_while_the_model_is_still_writing(me, model):
    pause = Pause()
    model.script(call("calculate_expression", expression="1+1"), pause.between("Slowly, ", "slowly."))
    turn = me.call("send", message="Take your time")["turn"]

    def drafts():
        polled = me.call("events", turn=turn)
        assert not polled["done"]
        return [event for event in polled["events"] if event["type"] == "text"]

    draft = wait_until(drafts, "some text")[0]
    pause.resume()
    wait_until(lambda: me.call("events", turn=turn)["events"][-1]["type"] == "answer", "the answer")
    everything = me.call("events", turn=turn)["events"]
    later = me.call("events", turn=turn, after=draft["seq"])["events"]

    assert {"status", "result"} <= {event["type"] for event in everything}
    assert later == [event for event in everything if event["seq"] > draft["seq"]]


def test_a_form_post_works_like_json(me, model):
    model.script("Hello.")
    form = {"message": "123", "page": json.dumps({"kind": "list", "doctype": "Note"}), "check": "0", "conversation": ""}
    sent = me.request("POST", "/api/method/erp_ai.api.send", data=form).json()["message"]
    request = me.finished(sent["turn"])["request"]
    assert (request["message"], request["page"]["doctype"], request["check"]) == ("123", "Note", False)


def test_a_follow_up_sees_what_came_before_and_replace_drops_it(me, model):
    model.script("Apples.", "Pears.", "Plums.")
    first = me.ask("First 🍎 <b>100%</b> ifnull(x)")
    second = me.ask("Second", conversation=first["conversation"])
    me.ask("Second, reworded", conversation=first["conversation"], replace=second["id"])

    assert "Apples." in model.requests[2].text and "Pears." not in model.requests[2].text
    asked = [turn["request"]["message"] for turn in me.call("conversation", conversation=first["conversation"])]
    assert asked == ["First 🍎 <b>100%</b> ifnull(x)", "Second, reworded"]


def test_conversations_can_be_searched_renamed_and_deleted(me, model):
    model.respond = "Noted."
    older, newer = (me.ask(question)["conversation"] for question in ("About a 5% discount", "About stock"))
    me.ask("And the Überweisung?", conversation=newer)
    me.call("rename", conversation=older, title="Pricing")

    def found(search=""):
        return [summary["id"] for summary in me.call("conversations", search=search)]

    assert found() == [newer, older]
    assert found("pricing") == found("%") == [older]
    assert found("überweisung") == [newer]
    me.call("delete", conversation=older)
    assert found() == [newer]


def test_with_no_model_the_user_is_told_how_to_get_one(me):
    assert me.call("start")["configured"] is False
    ending = me.ask("What is the meaning of it all?")["ending"]
    assert ending["kind"] == "not_configured" and "ERP AI Settings" in ending["message"]


def test_query_and_run_tool_need_no_model(me):
    assert me.call("query", sql="SELECT 0.1 + 0.2 AS n") == {"columns": ["n"], "rows": [["0.3"]], "truncated": False}
    assert "0.3" in me.call("run_tool", name="calculate_expression", arguments={"expression": "0.1+0.2"})["content"]


def test_a_result_downloads_until_the_permission_behind_it_is_revoked(client, worker, model):
    me = client(make_user("System Manager"))
    model.script(call("query", sql=f"SELECT name FROM tabRole WHERE name = '{ROLE}'"), "Found it.")
    where = {"conversation": me.ask("Is the role there?")["conversation"], "result": "r1"}
    download = me.post("export", **where)
    assert ROLE in download.text and "result.csv" in download.headers["Content-Disposition"]

    frappe.db.commit()
    frappe.get_doc("User", me.user).remove_roles("System Manager")
    frappe.db.commit()

    assert me.post("export", **where).status_code == me.post("result_page", **where).status_code == 403
