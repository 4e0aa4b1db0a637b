"""What an admin does: install, configure, teach, migrate and uninstall."""

import frappe
import pytest

from erp_ai.site.doctypes import GLOSSARY_TERM, SETTINGS, VERIFIED_QUESTION
from erp_ai.site.notes import notes
from erp_ai.site.settings import settings
from tests.harness.service import run, wait_until
from tests.harness.session import make_user
from tests.scripted_model import ScriptedModel, call


@pytest.fixture(scope="module")
def admin(client):
    return client(make_user("System Manager"))


def calls_any_tool(request):
    return call(request.tools[0])


def test_a_new_site_has_the_documented_defaults():
    saved = frappe.get_single(SETTINGS)
    assert (saved.temperature, saved.max_rounds, saved.timeout) == (0.2, 10, 60)
    assert all(saved.get(limit) for limit in ("questions_per_minute", "running_turns", "daily_tokens"))
    assert settings().endpoint is None


@pytest.mark.parametrize(
    "values",
    [
        *({"base_url": url, "model": "m"} for url in ("localhost:11434", "http://", "http://[::1", "http://a:port")),
        {"model": "m"},
        {"max_rounds": 0},
        {"withheld": "Note.no_such"},
    ],
)
def test_settings_that_could_not_work_are_refused(values):
    with pytest.raises(frappe.ValidationError):
        frappe.get_single(SETTINGS).update(values).save()


def test_the_main_key_is_never_sent_to_an_overrides_other_address(model, configure):
    configure(
        overrides=[
            {"role": "critic", "model": "strict", "timeout": 5},
            {"role": "reasoner", "model": "deep", "base_url": "http://127.0.0.1:1/v1"},
            {"role": "describer", "model": "wordy", "base_url": "http://127.0.0.1:2/v1", "api_key": "its-own"},
        ]
    )
    keys = {role: endpoint.api_key for role, endpoint in settings().overrides.items()}
    assert keys == {"critic": model.key, "reasoner": "", "describer": "its-own"}
    assert [endpoint.timeout for endpoint in settings().overrides.values()] == [5, 60, 60]


def test_the_test_connection_button_says_whether_the_model_calls_tools(desk, admin, model):
    model.respond = calls_any_tool
    page = desk(admin.user, "erp-ai-settings")
    page.get_by_role("button", name="Test connection").click()
    page.get_by_text("Connected. scripted calls tools.").wait_for()
    assert model.key not in page.evaluate("JSON.stringify(cur_frm.doc)")


def test_settings_tell_an_admin_without_the_role_why_they_see_no_chat(desk):
    page = desk(make_user("System Manager", chat=False), "erp-ai-settings")
    assert "give your user the role" in page.locator(".form-message", has_text="chat").first.inner_text()


def test_first_run_saves_a_model_only_once_it_answers(admin, configure):
    configure(base_url="", model="", api_key="")
    with ScriptedModel(key="right", respond=calls_any_tool) as model:
        wrong = admin.call("setup", base_url=model.url, model=model.name, api_key="wrong-key")
        assert not wrong["ok"] and "wrong-key" not in wrong["message"]
        assert not admin.call("test_connection")["ok"]
        assert admin.call("setup", base_url=model.url, model=model.name, api_key="right")["ok"]
        assert admin.call("test_connection")["ok"]


def test_glossary_terms_are_kept_as_written():
    frappe.get_doc({"doctype": GLOSSARY_TERM, "term": "Small order", "meaning": "total <b and qty > 0"}).insert()
    assert notes().glossary["Small order"] == "total <b and qty > 0"


def test_an_admins_verified_question_is_answered_with_no_model(client, worker):
    question = {"title": "Motto", "phrasings": "What is our motto?", "sql": "SELECT 'Ride on' AS motto WHERE 1 < 2"}
    saved = frappe.get_doc({"doctype": VERIFIED_QUESTION, **question}).insert()
    try:
        ending = client(make_user()).ask("What is our motto?")["ending"]
    finally:
        saved.delete(delete_permanently=True)
        frappe.db.commit()
    assert ending["grade"] == "verified" and "Ride on" in ending["markdown"]


@pytest.mark.parametrize("fault", [{}, {"calls": "[{"}, {"calls": "{}"}, {"sql": "SELECT 1", "parameters": '{"n": 1}'}])
def test_a_verified_question_that_could_never_run_is_refused(fault):
    with pytest.raises(frappe.ValidationError):
        frappe.get_doc({"doctype": VERIFIED_QUESTION, "title": "Bad", "phrasings": "Why?", **fault}).insert()


def test_drafting_schema_notes_describes_custom_doctypes_and_tells_the_admin(admin, worker, configure):
    configure(schema_notes="")
    field = {"fieldname": "serial", "fieldtype": "Data", "label": "Serial"}
    shape = {"custom": 1, "module": "Custom", "fields": [field], "permissions": [{"role": "System Manager"}]}
    doctype = frappe.get_doc({"doctype": "DocType", "name": "Loan Bike", **shape}).insert(ignore_if_duplicate=True)
    frappe.db.commit()

    def notification():
        frappe.db.commit()
        return frappe.db.get_value("Notification Log", {"for_user": admin.user}, "subject")

    admin.call("draft_schema_notes")

    assert "are drafted" in wait_until(notification, "the notification")
    assert doctype.name in frappe.get_single(SETTINGS).schema_notes
    doctype.delete()
    frappe.db.commit()


@pytest.mark.parametrize("command, loaded", [("worker", "True"), ("migrate", "False")])
def test_only_workers_preload_the_agent(site, command, loaded):
    script = "import sys, erp_ai.commands; print('openai' in sys.modules)"
    assert run([site.python, "-c", script, command], env=site.env).split()[-1] == loaded


def test_a_web_worker_that_only_sends_and_polls_never_loads_the_agent(site):
    script = "import sys, erp_ai.api; print({'openai', 'sqlglot'} & set(sys.modules))"
    assert run([site.python, "-c", script], env=site.env, cwd=site.sites).split()[-1] == "set()"
