"""The form of a verified question refuses what could not run, and tries the rest before it is saved."""

import frappe
import pytest
from playwright.sync_api import expect

from erp_ai.site.doctypes import VERIFIED_QUESTION
from tests.chat_page import HOSTILE_TEXT
from tests.harness.session import as_user, make_user
from tests.site.jobs import CHART, TABLE, add_todo

TRY_QUESTION = "erp_ai.erp_ai.doctype.erp_ai_verified_question.erp_ai_verified_question.try_question"
TASKS = {
    "title": "Tasks",
    "phrasings": "First {count} tasks of {who} {when}",
    "parameters": '{"count": "number", "who": "User", "when": "period"}',
    "sql": "SELECT description, idx AS score FROM tabToDo\n"
    "WHERE allocated_to = {who} AND DATE(creation) BETWEEN {when} ORDER BY idx LIMIT {count}",
    "answer": f"Tasks of {{who}}.\n\n{CHART}",
}
INVOICES = {
    "phrasings": "Invoices of {who}",
    "parameters": '{"who": "Customer"}',
    "sql": "SELECT name, base_net_total FROM `tabSales Invoice` WHERE docstatus = 1 AND customer = {who}",
    "answer": TABLE,
}


def save_form(**values):
    frappe.clear_messages()
    return frappe.get_doc({"doctype": VERIFIED_QUESTION, **TASKS, **values}).insert()


def get_warnings():
    return " ".join(message["message"] for message in frappe.get_message_log())


def edit_field(field, old, new):
    assert old in TASKS[field]
    return {field: TASKS[field].replace(old, new)}


@pytest.fixture(scope="module")
def admin():
    return make_user("System Manager")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (edit_field("sql", "FROM", "FORM"), r"Step 1 \(SQL\): Syntax error"),
        ({"sql": "DELETE FROM tabToDo"}, "Only a single SELECT"),
        (edit_field("sql", "description", "descripton"), "Step 1.*descripton"),
        (edit_field("sql", "tabToDo", "tabToDoo"), "no doctype named ToDoo"),
        (edit_field("sql", "description", "LEFT(description) AS description"), "Step 1"),
        (edit_field("sql", "BETWEEN", "="), r"write BETWEEN \{when\}"),
        (edit_field("sql", "DATE(creation) BETWEEN {when}", "date = '{when}'"), "write it without quotes"),
        (edit_field("sql", "{count}", "{count.start}"), "Only a period has .start"),
        (edit_field("parameters", '"period"', '"date"'), 'when has the kind "date"; expected "period"'),
        (edit_field("parameters", '"User"', '"Role"'), 'allocated_to needs the kind "User"'),
        (edit_field("parameters", '"User"', '"number"'), 'allocated_to needs the kind "User"'),
        (edit_field("parameters", '"User"', '"Has Role"'), "no records that a question can name"),
        ({"example": "First few tasks of Administrator today"}, "Example: few is not a plain number"),
        ({"answer": "{r1.scor} in all."}, "names no column of r1. The columns are: description, score"),
        ({"answer": "{r1.Total score}"}, "must have the form"),
        ({"answer": "{r2.score}"}, 'There is no result "r2"'),
        ({"answer": "For {whom}"}, r"Answer: \{whom\} is not a parameter"),
        (edit_field("answer", '["score"]', '["scor"]'), "in the chart block: There is no column 'scor'"),
        (edit_field("answer", '"bar"', '"bars"'), "type must be one of"),
        ({"answer": '```table\n{"result": "r1", "columns": ["nme"]}\n```'}, "table block: There is no column 'nme'"),
        ({"answer": '```table\n{"result": r1}\n```'}, "one JSON object"),
        ({"calls": '[{"tool": "run_reprot", "arguments": {}}]'}, r"Step 2 \(run_reprot\): There is no such tool"),
        ({"calls": '[{"tool": "run_report", "arguments": {"name": "ToDo"}}]'}, "report: Field required"),
        ({"calls": '[{"tool": "run_report", "arguments": {"report": "ToDoo"}}]'}, "no report named 'ToDoo'"),
        ({"calls": '[{"tool": "query", "arguments": {"sql": "SELECT scor FROM r1"}}]'}, "Step 2.*scor"),
        ({"phrasings": f"{TASKS['phrasings']}\n{TASKS['phrasings'].replace('First', 'FIRST')}?"}, "listed twice"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(values, message):
    with pytest.raises(frappe.ValidationError, match=message):
        save_form(**values)


def test_a_phrasing_of_another_enabled_question_is_refused():
    first = save_form()
    assert get_warnings() == ""
    first.save()
    renamed = {field: TASKS[field].replace("count", "n") for field in ("phrasings", "parameters", "sql")}
    with pytest.raises(frappe.ValidationError, match='also a phrasing of the verified question "Tasks"'):
        save_form(title="Again", **renamed)
    first.db_set("enabled", 0)
    assert save_form(title="Again", **renamed).name == "Again"


@pytest.mark.erpnext
@pytest.mark.parametrize(
    ("arguments", "answer", "message"),
    [
        ('{"metric": "salez"}', TABLE, "no metric 'salez'"),
        ('{"metric": "sales", "by": ["custmer"]}', TABLE, "has no custmer"),
        ('{"metric": "sales"}', "{r1.sale}", "names no column"),
    ],
)
def test_a_mistake_in_a_metric_call_is_refused(arguments, answer, message):
    calls = f'[{{"tool": "metric", "arguments": {arguments}}}]'
    with pytest.raises(frappe.ValidationError, match=message):
        save_form(phrasings="Turnover?", parameters="", sql="", calls=calls, answer=answer)


@pytest.mark.erpnext
def test_sql_is_checked_for_an_admin_who_may_not_read_its_doctype(admin):
    with as_user(admin):
        with pytest.raises(frappe.ValidationError, match="base_net_totl"):
            save_form(**INVOICES | {"sql": INVOICES["sql"].replace("total", "totl")})
        with pytest.raises(frappe.ValidationError, match="names no column"):
            save_form(**INVOICES | {"answer": "{r1.total}"})
        save_form(**INVOICES)
    assert "was not run, so it is only partly checked" in get_warnings()


def test_a_column_without_a_total_is_warned_of():
    sql = "SELECT name, LENGTH(name) / 2 AS half FROM tabRole"
    save_form(phrasings="Roles?", parameters="", sql=sql, answer="{r1.name}")
    assert "{r1.name} has no total" in get_warnings()


def test_invalid_stored_records_open_can_be_disabled_and_break_no_other_question(client, worker, admin):
    motto = {"phrasings": "Our motto?", "example": "Our motto?", "parameters": "", "answer": TABLE}
    faults = [{"calls": "[{"}, {"calls": '[{"tool": "gone", "arguments": {}}]'}, {"phrasings": " "}, {"sql": "SELEC"}]
    for index, fault in enumerate(faults):
        values = {**motto, "sql": "SELECT 1", "enabled": 1, **fault}
        frappe.get_doc(doctype=VERIFIED_QUESTION, name=f"Old {index}", title=f"Old {index}", **values).db_insert()
    values = {**motto, "sql": "SELECT 'Ride on' AS motto", "enabled": 1}
    frappe.get_doc(doctype=VERIFIED_QUESTION, name="Old but valid", title="Old but valid", **values).db_insert()
    frappe.db.commit()
    try:
        me = client(admin)
        assert "Our motto?" in me.call("start")["starters"]
        assert "Ride on" in me.ask("Our motto?")["ending"]["markdown"]
        frappe.get_doc(VERIFIED_QUESTION, "Old 0").update({"enabled": 0}).save()
        assert "not valid JSON" in get_warnings()
    finally:
        frappe.db.rollback()
        frappe.db.delete(VERIFIED_QUESTION, {"name": ("like", "Old %")})
        frappe.db.commit()


def test_only_a_system_manager_can_try_a_question():
    with as_user(make_user()), pytest.raises(frappe.PermissionError, match="System Manager"):
        frappe.get_attr(TRY_QUESTION)(form=TASKS, question="First 1 tasks of Administrator today")


def test_try_it_shows_the_answer_of_the_unsaved_form(desk, admin, tmp_path):
    for score, text in enumerate(["Ring the bank", HOSTILE_TEXT[0], "Count the stock"], 1):
        add_todo(admin, text, score)
    page = desk(admin, "erp-ai-verified-question/new")
    page.get_by_role("button", name="Try it").wait_for()
    page.evaluate("values => cur_frm.set_value(values)", TASKS)
    page.screenshot(path=tmp_path / "form.png", full_page=True)

    page.get_by_role("button", name="Try it").click()
    dialog = page.locator(".modal.show")
    question = dialog.locator("[data-fieldname=question] input")
    expect(question).to_have_value(TASKS["phrasings"])
    question.fill("Something else")
    dialog.get_by_role("button", name="Run").click()
    expect(dialog.get_by_role("status")).to_contain_text("is not one of the phrasings")
    question.fill(f"First 2 tasks of {admin} this year")
    dialog.get_by_role("button", name="Run").click()

    expect(dialog.locator("tbody tr td:first-child")).to_have_text(["Ring the bank", HOSTILE_TEXT[0]])
    expect(dialog.locator(".erp-ai-canvas svg").first).to_be_visible()
    page.screenshot(path=tmp_path / "trial.png")
    frappe.db.commit()
    assert not frappe.db.exists(VERIFIED_QUESTION, "Tasks")
