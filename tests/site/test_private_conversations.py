"""A conversation is its owner's alone, and nothing of it is left where someone else could read it."""

import json
import secrets

import frappe
import pytest
from frappe.utils import add_days, now_datetime
from frappe.utils.background_jobs import execute_job

from erp_ai import api
from erp_ai.site import retention
from erp_ai.site.doctypes import CHAT, CONVERSATION, FEEDBACK, MESSAGE, PRIVATE, RESULT, TURN, USAGE
from tests.harness.session import as_user, delete_user, make_user
from tests.harness.traces import logs_holding, redis_keys_holding, tables_holding
from tests.scripted_model import call, fail


@pytest.fixture
def marker():
    return f"marker{secrets.token_hex(6)}"


@pytest.fixture
def owner(client, worker):
    return client(make_user("System Manager"))


@pytest.fixture
def turn(owner, model, marker):
    """A finished turn with the marker in its question, its result and its answer."""
    model.script(call("query", sql=f"SELECT '{marker}' AS word"), f"It is {marker}.")
    finished = owner.ask(f"What is {marker}?")
    assert finished["steps"][0]["result"] == "r1"
    frappe.db.commit()
    return finished


def records_of(conversation):
    frappe.db.commit()
    filters = {doctype: {"name" if doctype == CONVERSATION else "conversation": conversation} for doctype in CHAT}
    return {doctype: frappe.get_all(doctype, within, pluck="name") for doctype, within in filters.items()}


def test_another_user_cannot_tell_a_conversation_from_one_that_never_was(client, owner, turn):
    stranger = client(make_user("System Manager"))
    attempts = {
        "events": {"turn": turn["id"]},
        "cancel": {"turn": turn["id"]},
        "feedback": {"turn": turn["id"], "rating": "down"},
        "conversation": {"conversation": turn["conversation"]},
        "rename": {"conversation": turn["conversation"], "title": "Mine now"},
        "send": {"conversation": turn["conversation"], "message": "Repeat that"},
        "result_page": {"conversation": turn["conversation"], "result": "r1"},
        "export": {"conversation": turn["conversation"], "result": "r1"},
        "delete": {"conversation": turn["conversation"]},
    }
    never_was = stranger.post("conversation", conversation="nothing").json()["message"]
    for method, arguments in attempts.items():
        response = stranger.post(method, **arguments)
        assert (response.status_code, response.json()["message"]) == (403, never_was), method
    assert stranger.post("send", message="Again", replace=turn["id"]).status_code == 403
    assert stranger.call("conversations") == []
    assert owner.call("conversation", conversation=turn["conversation"]) == [turn]


def test_frappes_own_routes_show_a_system_manager_nothing(client, turn, marker):
    manager = client(make_user("System Manager", "Report Manager"))
    for doctype, (name, *_) in records_of(turn["conversation"]).items():
        one, every = {"doctype": doctype, "name": name}, {"doctype": doctype, "fields": '["*"]'}
        responses = [
            manager.request("GET", f"/api/resource/{doctype}", params={"fields": '["*"]'}),
            manager.request("GET", f"/api/resource/{doctype}/{name}"),
            manager.request("GET", f"/api/v2/document/{doctype}/{name}"),
            manager.request("DELETE", f"/api/resource/{doctype}/{name}"),
            manager.request("GET", "/printview", params=one),
            manager.post("frappe.client.get_value", doctype=doctype, fieldname="*", filters=name),
            manager.post("frappe.desk.form.load.getdoc", **one),
            manager.post("frappe.desk.reportview.get", **every),
            manager.post("frappe.desk.reportview.export_query", **every, file_format_type="CSV"),
            manager.post("frappe.desk.search.search_link", doctype=doctype, txt=""),
            manager.post("frappe.share.add", **one, user=manager.user),
            manager.post("frappe.core.doctype.data_export.exporter.export_data", doctype=doctype, with_data=1),
        ]
        for response in responses:
            assert response.status_code == 403 and marker not in response.text, response.url


def test_a_system_manager_cannot_grant_a_role_access(client):
    manager = client(make_user("System Manager"))
    add = "frappe.core.page.permission_manager.permission_manager.add"
    for doctype in PRIVATE:
        assert manager.post(add, parent=doctype, role="System Manager", permlevel=0).status_code == 403


def test_no_tool_reaches_the_apps_own_doctypes(client, turn, marker):
    ours = frappe.get_all("DocType", {"module": "ERP AI"}, pluck="name")
    assert set(PRIVATE) < set(ours)
    names = {doctype: found[0] for doctype, found in records_of(turn["conversation"]).items()}
    # Frappe itself refuses Administrator nothing, so this is the app's own rule at work.
    with as_user("Administrator"):
        for doctype in ours:
            with pytest.raises(frappe.PermissionError):
                api.query(f"SELECT * FROM `tab{doctype}`")
            for tool, arguments in {
                "describe_doctype": {"doctype": doctype},
                "get_document": {"doctype": doctype, "name": names.get(doctype, doctype)},
            }.items():
                content = api.run_tool(tool, arguments)["content"]
                assert "error" in json.loads(content) and marker not in content


def test_a_failed_turn_and_a_deleted_conversation_leave_no_trace(site, owner, model, marker):
    note = frappe.get_doc({"doctype": "Note", "name": secrets.token_hex(5), "title": marker, "public": 1})
    note.db_insert()  # a full insert would copy the title into Frappe's search index
    frappe.db.commit()
    model.script(
        call("query", sql="SELECT title FROM tabNote") + call("get_document", doctype="Note", name=note.name),
        call("query", sql=f"SELECT {marker} FROM tabNote") + call("calculate_expression", expression=marker),
        lambda request: fail(400, f"Could not process: {request.text}"),
    )
    failed = owner.ask(f"Is there a note like {marker}?")
    assert failed["ending"]["kind"] == "provider" and marker in model.requests[1].last
    owner.call("feedback", turn=failed["id"], rating="down", comment="It failed")
    frappe.db.delete("Note", note.name)
    frappe.clear_document_cache("Note", note.name)
    frappe.db.commit()
    assert tables_holding(marker) == {f"tab{doctype}" for doctype in (CONVERSATION, TURN, MESSAGE, FEEDBACK)}
    assert redis_keys_holding(marker)

    owner.call("delete", conversation=failed["conversation"])

    assert tables_holding(marker) == set()
    assert redis_keys_holding(marker) == logs_holding(site, marker) == []
    assert not any(records_of(failed["conversation"]).values())


@pytest.fixture
def broken_table():
    """Makes one of our tables fail as a bug or a damaged database would."""
    broken = []

    def rename(doctype):
        frappe.db.sql_ddl(f"RENAME TABLE `tab{doctype}` TO `away {doctype}`")
        broken.append(doctype)

    yield rename
    for doctype in broken:
        frappe.db.sql_ddl(f"RENAME TABLE `away {doctype}` TO `tab{doctype}`")


@pytest.mark.parametrize("doctype", [USAGE, MESSAGE, RESULT], ids=["in the request", "in the job", "in a tool"])
def test_a_crash_is_logged_without_the_question_or_its_data(site, owner, model, marker, broken_table, doctype):
    logged = frappe.db.count("Error Log", {"method": "ERP AI"})
    model.script(call("query", sql=f"SELECT '{marker}' AS word"), "That failed.")
    broken_table(doctype)

    response = owner.post("send", message=f"What is {marker}?")
    if doctype == USAGE:
        assert response.status_code == 500
    else:
        assert owner.finished(response.json()["message"]["turn"])["ending"]

    assert all(table.startswith(("tabERP AI", "away")) for table in tables_holding(marker))
    assert frappe.db.count("Error Log", {"method": "ERP AI"}) > logged
    assert [key for key in redis_keys_holding(marker) if b"erp_ai:events" not in key] == []
    assert logs_holding(site, marker) == []


def run_as_a_retry(site, turn):
    """When Frappe retries a job it passes no user, so the job starts as Administrator."""
    assert frappe.session.user == "Administrator"
    execute_job(site.name, "erp_ai.site.job.answer", None, "retry", {"turn": turn}, is_async=False, retry=1)
    frappe.set_user("Administrator")


@pytest.fixture
def no_worker(worker):
    worker.stop()
    yield
    worker.start()


def test_a_retried_job_runs_as_the_asker_and_only_once(site, client, no_worker, model):
    me = client(make_user(language="de"))
    model.script(call("query", sql="SELECT name FROM `tabModule Profile`"), "I could not.")
    turn = me.call("send", message="List the module profiles")["turn"]
    frappe.db.commit()

    run_as_a_retry(site, turn)
    language, frappe.local.lang = frappe.local.lang, "en"
    run_as_a_retry(site, turn)

    assert frappe.has_permission("Module Profile", user="Administrator")
    assert "Module Profile" in me.finished(turn)["steps"][0]["error"]
    assert (language, len(model.requests)) == ("de", 2)


def test_a_user_disabled_since_asking_is_not_answered(site, client, no_worker, model):
    me = client(make_user())
    turn = me.call("send", message="Anything")["turn"]
    frappe.db.commit()
    frappe.db.set_value("User", me.user, "enabled", 0)

    run_as_a_retry(site, turn)

    assert (frappe.db.get_value(TURN, turn, "state"), model.requests) == ("done", [])


def test_admins_see_a_questions_words_only_in_the_feedback_that_its_user_sent(client, owner, turn, marker):
    owner.call("feedback", turn=turn["id"], rating="up", comment="Just right")
    manager = client(make_user("System Manager"))
    usage, feedback = (manager.call("frappe.client.get", doctype=each, name=turn["id"]) for each in (USAGE, FEEDBACK))

    assert (usage["user"], usage["outcome"], usage["calls"]) == (owner.user, "answer", turn["usage"]["calls"])
    assert usage["input_tokens"] == turn["usage"]["input_tokens"] > 0
    assert feedback["comment"] == "Just right"
    assert (feedback["question"], feedback["answer"]) == (turn["request"]["message"], turn["ending"]["markdown"])
    assert marker not in json.dumps(usage)
    owner.call("feedback", turn=turn["id"], rating=None)
    assert manager.post("frappe.client.get", doctype=FEEDBACK, name=turn["id"]).status_code == 404


def test_deleting_a_user_deletes_their_conversations(owner, turn):
    delete_user(owner.user)
    assert not any(records_of(turn["conversation"]).values())


def test_old_rows_expire_and_conversations_only_when_an_admin_says_so(owner, turn, configure):
    where, long_ago = {"conversation": turn["conversation"]}, add_days(now_datetime(), -100)
    retention.delete_expired()
    assert all(records_of(turn["conversation"]).values())

    frappe.db.set_value(RESULT, where, "creation", long_ago)
    frappe.db.set_value(CONVERSATION, turn["conversation"], "modified", long_ago, update_modified=False)
    retention.delete_expired()
    assert [doctype for doctype, names in records_of(turn["conversation"]).items() if not names] == [RESULT]
    assert "no longer stored" in owner.post("result_page", **where, result="r1").json()["message"]

    configure(conversation_days=30)
    retention.delete_expired()
    assert not any(records_of(turn["conversation"]).values())
