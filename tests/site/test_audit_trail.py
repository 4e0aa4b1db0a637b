"""Every way of reading leaves an entry that names the user, tool and doctype, and nothing of what was read."""

import uuid

import frappe
import pytest
from frappe.utils import add_days, now_datetime

from erp_ai.site import retention
from erp_ai.site.doctypes import AUDIT_LOG, USAGE
from erp_ai.site.records import insert, new_name
from tests.harness.session import make_user
from tests.harness.traces import tables_holding
from tests.scripted_model import call

TODOS = "SELECT description FROM tabToDo"


@pytest.fixture
def me(client):
    return client(make_user("System Manager"))


@pytest.fixture
def todo(me):
    text = f"secret{uuid.uuid4().hex}"
    doc = frappe.get_doc({"doctype": "ToDo", "description": text, "allocated_to": me.user}).insert()
    frappe.db.commit()
    return doc


def trail(user):
    frappe.db.commit()
    rows = frappe.get_all(AUDIT_LOG, {"user": user}, ["via", "tool", "document_type", "report"], order_by="creation")
    return [tuple(filter(None, row.values())) for row in rows]


def test_a_turn_and_its_export_are_recorded_with_no_data_or_arguments(me, todo, model, worker):
    sql = f"{TODOS} WHERE description = '{todo.description}'"
    model.script(
        call("query", sql=sql), call("query", sql=sql), call("get_document", doctype="ToDo", name=todo.name), "Done."
    )
    turn = me.ask("Anything to do?")
    assert me.post("export", conversation=turn["conversation"], result="r1", format="xlsx").ok

    assert [step["error"] for step in turn["steps"]] == [None] * 3
    assert [entry for entry in trail(me.user) if "ToDo" in entry] == [
        ("job.answer", "query", "ToDo"),
        ("job.answer", "get_document", "ToDo"),
        ("export", "export", "ToDo"),
    ]
    for text in (todo.description, todo.name):
        assert not {f"tab{AUDIT_LOG}", f"tab{USAGE}", "tabError Log"} & tables_holding(text)


def test_direct_calls_are_recorded_even_over_get_which_frappe_does_not_commit(me):
    joined = "SELECT t.name FROM tabToDo t JOIN tabRole r ON r.name = t.role"
    assert me.request("GET", "/api/method/erp_ai.api.query", params={"sql": joined}).ok
    assert sorted(trail(me.user)) == [("query", "Role"), ("query", "ToDo")]

    me.call("run_tool", name="find", arguments={"text": "Translator", "doctype": "Role"})
    me.call("run_tool", name="run_report", arguments={"report": "ToDo"})
    assert trail(me.user)[2:] == [("run_tool", "find", "Role"), ("run_tool", "run_report", "ToDo", "ToDo")]


def test_a_saved_question_is_recorded_each_time_it_is_replayed(me, todo, model, worker):
    model.script(call("query", sql=TODOS), '```table\n{"result": "r1"}\n```')
    saved = me.call("save", turn=me.ask("Anything to do?")["id"])
    before = len(trail(me.user))
    for _ in range(2):
        assert me.finished(me.call("send", saved=saved["id"])["turn"])["usage"]["calls"] == 0
    assert trail(me.user)[before:] == [("job.answer", "query", "ToDo")] * 2


def test_what_was_refused_was_not_read(client):
    me = client(make_user())
    assert me.post("query", sql="SELECT name FROM `tabEmail Domain`").status_code == 403
    assert trail(me.user) == []


def test_no_tool_reads_the_trail_or_the_usage_even_for_administrator(me, client):
    me.call("query", sql=TODOS)
    root = client("Administrator")
    entry = frappe.db.get_value(AUDIT_LOG, {"user": me.user})
    for name, arguments in {
        "query": {"sql": f"SELECT user FROM `tab{AUDIT_LOG}`"},
        "get_document": {"doctype": AUDIT_LOG, "name": entry},
        "describe_doctype": {"doctype": AUDIT_LOG},
        "find": {"doctype": AUDIT_LOG, "text": entry},
        "run_report": {"report": "ERP AI Usage Summary", "filters": {"group_by": "User"}},
    }.items():
        assert "no tool reads it" in root.call("run_tool", name=name, arguments=arguments)["content"], name


def test_a_system_manager_reads_the_trail_but_cannot_change_it_and_others_cannot_read_it(me, client):
    me.call("query", sql=TODOS)
    [entry] = me.call("frappe.client.get_list", doctype=AUDIT_LOG, filters={"user": me.user})
    where = {"doctype": AUDIT_LOG, "name": entry["name"]}
    assert me.post("frappe.client.delete", **where).status_code == 403
    assert me.post("frappe.client.set_value", **where, fieldname="tool", value="none").status_code == 403
    assert client(make_user()).post("frappe.client.get_list", doctype=AUDIT_LOG).status_code == 403


@pytest.mark.parametrize("doctype", [AUDIT_LOG, USAGE])
def test_entries_last_a_year_or_as_long_as_an_admin_says_and_outlast_their_user(doctype, configure):
    user = make_user()
    for age in (1, 364, 366):
        insert(doctype, new_name(), user=user, creation=add_days(now_datetime(), -age))

    def left():
        retention.delete_expired()
        return frappe.db.count(doctype, {"user": user})

    assert frappe.db.exists("Scheduled Job Type", {"method": "erp_ai.site.retention.delete_expired"})
    configure(log_days=0)
    assert left() == 3
    configure(log_days=frappe.get_meta("ERP AI Settings").get_field("log_days").default)
    assert left() == 2
    frappe.delete_doc("User", user)
    assert left() == 2
