"""What an admin sees of usage: by user, day and model."""

import frappe
import pytest
from frappe.utils import add_days, now_datetime, today

from erp_ai.site.doctypes import USAGE
from erp_ai.site.records import insert, new_name
from tests.harness.session import make_user
from tests.scripted_model import ScriptedModel

REPORT = "ERP AI Usage Summary"
ACCEPTED = '{"well_formed": true, "answers_question": true, "nothing_needless": true, "rows_make_sense": true}'


@pytest.fixture(scope="module")
def admin(client):
    return client(make_user("System Manager"))


def report(admin, *fields, **filters):
    rows = admin.call("frappe.desk.query_report.run", report_name=REPORT, filters=filters)["result"]
    return {row["label"]: tuple(row[field] for field in fields) for row in rows}


def test_each_model_is_charged_its_own_tokens_and_a_question_counts_once(admin, client, model, configure, worker):
    me = client(make_user())
    with ScriptedModel() as critic:
        configure(overrides=[{"role": "critic", "model": "strict", "base_url": critic.url}])
        model.script('{"clear": true}', "```sql\nSELECT COUNT(*) AS n FROM tabToDo\n```", "Done.")
        critic.script(ACCEPTED)
        used = me.ask("How many to-dos?", check=True)["usage"]
    configure(api_key="wrong")
    assert me.ask("And now?")["ending"]["kind"] == "auth"

    counts = report(admin, "questions", "failures", "calls", group_by="Model", user=me.user)
    assert counts == {model.name: (2, 1, 3), "strict": (0, 0, 1)}
    tokens = used["input_tokens"] + used["output_tokens"]
    assert report(admin, "questions", "tokens", group_by="User", user=me.user) == {me.user: (2, tokens)}


def test_days_run_from_midnight_to_midnight_and_the_default_is_the_last_thirty(admin):
    user = make_user()
    day, before, old = today(), add_days(today(), -29), add_days(today(), -30)
    for moment, seconds in (f"{day} 23:59:59.5", 2), (f"{day} 00:00:00", 5), (before, 1), (f"{old} 23:59:59", 9):
        insert(USAGE, new_name(), user=user, creation=moment, seconds=seconds)
    frappe.db.commit()
    figures = report(admin, "questions", "seconds", "average_seconds", user=user)
    assert figures == {before: (1, 1, 1), day: (2, 7, 3.5)}
    assert report(admin, "questions", user=user, from_date=old, to_date=old) == {old: (1,)}


def test_only_a_system_manager_may_run_the_report(client):
    assert client(make_user()).post("frappe.desk.query_report.run", report_name=REPORT).status_code == 403


def test_the_workspace_shows_the_figures_and_leads_to_the_report_and_the_trail(admin, desk):
    frappe.db.commit()
    frappe.db.delete(USAGE)
    users = [admin.user, make_user(), make_user()]
    for n in range(60):
        spent = {"model": "small" if n % 4 else "large", "input_tokens": 90, "output_tokens": 10, "seconds": 2.5}
        when = add_days(now_datetime(), -(n * n % 23))
        insert(USAGE, new_name(), user=users[n % 5 % 3], creation=when, failed=int(n < 7), **spent)
    frappe.db.commit()

    page = desk(admin.user, "erp-ai-admin", viewport={"width": 1400, "height": 1300})
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.wait_for_function("document.querySelectorAll('.number-widget-box .number').length === 4")
    page.wait_for_function("document.querySelectorAll('.dashboard-widget-box svg.frappe-chart').length === 3")
    shown = page.locator(".number-widget-box .number").all_inner_texts()
    assert [text.strip().replace(",", "") for text in shown] == ["60", "7", "6000", "2.5"]

    page.locator(".shortcut-widget-box", has_text="Usage").click()
    page.locator(".dt-cell__content", has_text="Seconds Each").wait_for()
    page.go_back()
    page.locator(".shortcut-widget-box", has_text="Audit Trail").click()
    page.wait_for_function("window.cur_list?.doctype === 'ERP AI Audit Log'")
    # On Frappe 16, Frappe Charts trips over its own redrawing when a chart is resized.
    assert [stack for stack in errors if "boundDrawFn" not in stack] == []
