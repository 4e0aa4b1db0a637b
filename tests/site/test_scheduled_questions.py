"""Saved questions on a site, with real workers, Frappe's own scheduler and a mail server."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import frappe
import openpyxl
import pytest
from frappe.desk.doctype.notification_log import notification_log
from frappe.utils import get_first_day, get_url, getdate, now_datetime
from werkzeug import Request

from erp_ai.site import dispatch
from erp_ai.site.doctypes import SAVED_QUESTION, SUBSCRIPTION, TURN, USAGE
from erp_ai.site.saved import notices as said
from erp_ai.site.saved.delivery import MAIL_ATTEMPTS
from erp_ai.site.saved.notification_titles import get_notification_logs
from tests.chat_page import HOSTILE_TEXT
from tests.harness.service import wait_until
from tests.harness.session import as_user, delete_user, make_user
from tests.harness.traces import logs_holding, tables_holding
from tests.scripted_model import call
from tests.site import jobs
from tests.site.jobs import TABLE, TICK, TODOS, add_todo, fire_scheduler, fresh, make_due, notices, save_answer, settle

# Hours away, so that a run falls due only when a test makes it. The site keeps UTC.
DAILY = {"frequency": "daily", "at": f"{datetime.now(ZoneInfo('UTC')) + timedelta(hours=12):%H:%M}"}
NOTIFICATION_METHOD = f"{notification_log.__name__}.get_notification_logs"


@pytest.fixture(scope="module")
def server():
    with jobs.mail_server() as mailbox:
        yield mailbox


@pytest.fixture
def mailbox(server):
    yield server
    server.reply = lambda: "250 OK"


@pytest.fixture
def me(client, worker, mailbox):
    yield client(make_user())
    worker.start()


@pytest.fixture
def due(me, model):
    """A saved question whose daily run is overdue."""
    add_todo(me.user, "Ring the bank")
    saved = save_answer(me, model)
    me.call("subscribe", saved=saved, schedule=DAILY)
    make_due(saved)
    return saved


def html(message):
    return message.get_body(("html",)).get_content()


def runs(user):
    frappe.db.commit()
    return frappe.get_all(TURN, {"user": user, "subscription": ("is", "set")}, pluck="name")


def test_an_integration_starts_a_saved_question_and_fetches_its_result(me, model):
    saved = save_answer(me, model, title="Tasks")
    add_todo(me.user, "Added since")
    model.reset()

    sent = me.call("send", saved=saved, background=True, key="nightly")
    turn = me.finished(sent["turn"])

    assert me.call("send", saved=saved, background=True, key="nightly") == sent
    assert (turn["request"]["message"], turn["ending"]["grade"], model.requests) == ("Tasks", "checked", [])
    assert "Added since" in turn["ending"]["markdown"] and "Old words" not in turn["ending"]["markdown"]
    page = me.call("result_page", conversation=sent["conversation"], result=turn["ending"]["results"][0])
    assert "Added since" in page["html"]


def test_values_copied_between_steps_are_looked_up_again_on_mariadb(me, model):
    add_todo(me.user, "Ring the bank", 40)
    model.script(
        call("query", sql="SELECT description, idx AS score FROM tabToDo ORDER BY idx DESC LIMIT 1"),
        call("query", sql="SELECT name, description FROM tabToDo WHERE description = 'Ring the bank'"),
        call("calculate_expression", expression="40 / 3"),
        f"A third is 13.33.\n\n{TABLE.replace('r1', 'r2')}",
    )
    saved = me.call("save", turn=me.ask("My top task, and a third of its score")["id"])["id"]
    add_todo(me.user, "Count the stock", 75)

    text = me.ask("", saved=saved)["ending"]["markdown"]

    assert "Count the stock" in text and "Ring the bank" not in text and "| 25" in text


def test_a_report_is_mailed_with_chart_table_links_and_spreadsheet_and_leaves_no_copy(
    site, client, worker, model, mailbox, tmp_path
):
    me, marker = client(make_user("System Manager")), frappe.generate_hash()
    sql = TODOS.replace("status = 'Open'", f"allocated_to = '{me.user}'")
    add_todo(me.user, "First", 5)
    saved = save_answer(me, model, sql, title=f"Tâches <b>{marker}")
    for score, text in enumerate([marker[::-1], *HOSTILE_TEXT], -2):
        add_todo(me.user, text, score)
    me.call("subscribe", saved=saved, schedule=DAILY)
    make_due(saved)
    queued = frappe.db.count("Email Queue")

    fire_scheduler(site)
    settle(me.user)

    (message,) = mailbox.of(me.user)
    body, (sheet,) = html(message), message.iter_attachments()
    (tmp_path / "mail.html").write_text(body)
    assert message["Subject"] == f"Tâches <b>{marker}"
    assert body.count("bgcolor=") == 5 and f'href="{get_url()}/' in body and 'href="/' not in body
    assert not [tag for tag in ("<script", "<img", "<svg", "<b>", "<figure") if tag in body]
    assert marker[::-1] in body and marker[::-1] in message.get_body(("plain",)).get_content()
    rows = list(openpyxl.load_workbook(io.BytesIO(sheet.get_content())).active.values)
    assert [row[1:] for row in (rows[1], rows[-1])] == [(marker[::-1], -2), ("First", 5)]
    assert notices(me.user) == [said.REPORT_READY]
    others = {table for text in (marker, marker[::-1]) for table in tables_holding(text) if "ERP AI" not in table}
    assert (others, logs_holding(site, marker), frappe.db.count("Email Queue")) == ({"tabToDo"}, [], queued)


def test_each_subscriber_gets_their_own_rows_and_nobody_gets_any_without_access(site, client, me, model, mailbox, due):
    reader, disabled, demoted = others = [client(make_user()) for _ in range(3)]
    add_todo(reader.user, "Count the stock")
    assert not [each for each in reader.call("saved") if each["id"] == due]
    for method in ("send", "subscribe", "change_saved", "delete_saved"):
        assert reader.post(method, saved=due, schedule=DAILY).status_code == 403
    shown = me.call("change_saved", saved=due, shared=True)
    assert reader.post("change_saved", saved=due, title="Mine now").status_code == 403
    for other in others:
        seen = other.call("subscribe", saved=due, schedule=DAILY)
        assert seen | {"mine": True, "schedule": shown["schedule"]} == shown
    frappe.db.set_value("User", disabled.user, "enabled", 0)
    frappe.db.delete("Has Role", {"parent": demoted.user})
    frappe.clear_cache(user=demoted.user)
    make_due(due)

    fire_scheduler(site)
    settle(me.user, reader.user)

    (mine,), (theirs,) = mailbox.of(me.user), mailbox.of(reader.user)
    assert "Ring the bank" in html(mine) and "Count the stock" not in html(mine)
    assert "Count the stock" in html(theirs) and "Ring the bank" not in html(theirs)
    assert not list(theirs.iter_attachments()) and "No spreadsheet is attached" in html(theirs)
    assert "You are not allowed to export ToDo" in html(theirs)
    for user in (disabled.user, demoted.user):
        assert mailbox.of(user) == notices(user) == runs(user) == []

    me.call("change_saved", saved=due, shared=False)
    assert notices(reader.user) == [said.REPORT_READY, said.format_subject(said.WITHDRAWN, "My open tasks")]
    assert frappe.get_all(SUBSCRIPTION, {"saved": due}, pluck="user") == [me.user]


def test_an_alert_is_silent_until_there_are_rows(site, me, model, mailbox):
    add_todo(me.user, "Not yet", -1)
    statements = (
        "SELECT idx FROM tabToDo WHERE idx = 0",
        "SELECT COUNT(*) AS open FROM tabToDo WHERE idx = 0",
        "SELECT MONTH(creation) AS m, SUM(idx = 0) AS open FROM tabToDo GROUP BY 1",
    )
    for sql in statements:
        saved = save_answer(me, model, sql, TABLE)
        me.call("subscribe", saved=saved, schedule=DAILY | {"only_rows": True})
    for expected in ([], [said.ALERT] * 3):
        for each in me.call("saved"):
            if each["mine"]:
                make_due(each["id"])
        fire_scheduler(site)
        settle(me.user)
        assert notices(me.user) == expected
        assert len(mailbox.of(me.user)) == len(runs(me.user)) == len(expected)
        add_todo(me.user, "Something", 0)
    assert frappe.db.count(USAGE, {"user": me.user}) == 9


def test_a_notification_names_its_question_only_to_its_owner_and_only_while_it_is_kept(site, client, me, due):
    def get_subject(reader):
        logs = reader.call(NOTIFICATION_METHOD)["notification_logs"]
        return next(log["subject"] for log in logs if log["for_user"] == me.user)

    me.call("change_saved", saved=due, title="Pay <i>rise</i>")
    fire_scheduler(site)
    settle(me.user)

    assert get_subject(me) == f'<b dir="auto">Pay &lt;i&gt;rise&lt;/i&gt;</b><br>{said.REPORT_READY}'
    assert get_subject(client("Administrator")) == said.REPORT_READY
    me.call("delete", conversation=fresh(TURN, runs(me.user)[0], "conversation"))
    assert get_subject(me) == said.REPORT_READY


@pytest.mark.v16
def test_a_browser_does_not_cache_a_notification_that_names_a_question(monkeypatch):
    """Not over HTTP, because the development server overwrites every Cache-Control header."""
    user = make_user()
    said.notify(user, said.READY, key="cache", turn="unknown")
    request = Request.from_values(f"/api/method/{NOTIFICATION_METHOD}")
    with as_user(user), monkeypatch.context() as patch:
        patch.setattr(frappe.local, "request", request, raising=False)
        get_notification_logs()
    assert frappe.local.response_headers["Cache-Control"] == "no-store"


def test_a_user_is_warned_of_a_missing_export_permission_before_subscribing(client, me, due):
    manager = client(make_user("System Manager"))
    assert manager.post("get_delivery_warnings", saved=due).status_code == 403
    me.call("change_saved", saved=due, shared=True)

    (warning,) = me.call("get_delivery_warnings", saved=due)

    assert warning.startswith("The email will have no spreadsheet. You are not allowed to export ToDo")
    assert manager.call("get_delivery_warnings", saved=due) == []


def test_a_run_happens_once_however_often_the_scheduler_fires(site, me, mailbox, due):
    slot = make_due(due)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: site.run_bench("execute", TICK), range(2)))
    settle(me.user)
    assert timedelta() < fresh(SUBSCRIPTION, {"saved": due}, "next_run") - now_datetime() <= timedelta(1)
    make_due(due, slot)  # as if the scheduler had died before it could note the run
    fire_scheduler(site)
    settle(me.user)

    assert len(runs(me.user)) == len(mailbox.of(me.user)) == len(notices(me.user)) == 1


def test_a_run_whose_worker_is_killed_is_finished_by_the_next_and_mailed_once(site, me, worker, mailbox, due):
    with jobs.locked("tabToDo"):
        fire_scheduler(site)
        wait_until(lambda: fresh(TURN, {"user": me.user, "state": "running"}, "name"), "the run")
        jobs.kill_job(worker)
    worker.start()
    fire_scheduler(site)
    settle(me.user)

    (message,) = mailbox.of(me.user)
    assert "Ring the bank" in html(message)
    assert (notices(me.user), len(runs(me.user))) == ([said.REPORT_READY], 1)


def test_a_worker_killed_while_mailing_sends_no_second_copy_and_says_so(site, me, worker, mailbox, due):
    taken, killed = threading.Event(), threading.Event()
    mailbox.reply = lambda: (taken.set(), killed.wait(60), "250 OK")[-1]
    fire_scheduler(site)
    assert taken.wait(60)
    jobs.kill_job(worker)
    killed.set()
    worker.start()
    fire_scheduler(site)
    settle(me.user)

    assert (len(mailbox.of(me.user)), notices(me.user)) == (1, [said.REPORT_READY, said.MAYBE_NOT_MAILED])


@pytest.mark.parametrize("recovers", [True, False])
def test_mail_that_the_server_turns_away_is_tried_again_and_then_reported(site, me, mailbox, due, recovers):
    mailbox.reply = lambda: "451 Try later"
    fire_scheduler(site)
    wait_until(lambda: fresh(TURN, {"user": me.user, "delivery": "mail", "mail_attempts": 1}, "name"), "one attempt")
    wait_until(lambda: not dispatch.alive(runs(me.user)[0]), "the job to end")
    if recovers:
        mailbox.reply = lambda: "250 OK"
    else:
        frappe.db.set_value(TURN, runs(me.user)[0], "mail_attempts", MAIL_ATTEMPTS - 1)
    fire_scheduler(site)
    settle(me.user)

    assert len(mailbox.of(me.user)) == recovers
    assert notices(me.user) == [said.REPORT_READY, *[said.NOT_MAILED] * (not recovers)]


def test_a_failure_is_told_to_the_reader_and_the_owner(site, client, me, model, mailbox):
    owner = client(make_user("System Manager"))
    saved = save_answer(owner, model, "SELECT name FROM `tabEmail Domain`", TABLE)
    owner.call("change_saved", saved=saved, shared=True)
    me.call("subscribe", saved=saved, schedule=DAILY | {"only_rows": True})
    make_due(saved)

    fire_scheduler(site)
    settle(me.user)

    (message,) = mailbox.of(me.user)
    assert message["Subject"].startswith("Failed:") and "Email Domain" in html(message)
    assert notices(me.user) == [said.REPORT_FAILED]
    assert notices(owner.user) == [said.format_subject(said.COPY_FAILED, "My open tasks")]


def test_the_owner_is_not_told_of_a_failure_that_a_readers_rows_can_cause(site, client, me, model, mailbox):
    owner = client(make_user())
    saved = save_answer(owner, model, "SELECT name, EXP(idx) AS growth FROM tabToDo WHERE status = 'Open'", TABLE)
    owner.call("change_saved", saved=saved, shared=True)
    add_todo(me.user, "Too large", 1000)
    me.call("subscribe", saved=saved, schedule=DAILY)
    make_due(saved)

    fire_scheduler(site)
    settle(me.user)

    assert (notices(me.user), notices(owner.user)) == ([said.REPORT_FAILED], [])


def test_a_title_adds_no_header_to_the_mail(site, me, mailbox, due):
    me.call("change_saved", saved=due, title="Tasks =?utf-8?q?a=0D=0AReply-To:_other@example.com?=")

    fire_scheduler(site)
    settle(me.user)

    (message,) = mailbox.of(me.user)
    assert message["Reply-To"] is None and message["Subject"].endswith("other@example.com?=")


def test_a_figure_that_its_owner_supplied_is_not_checked_for_other_readers(client, me, model):
    reader = client(make_user())
    made_up = save_answer(me, model, "SELECT 54321 AS profit", TABLE, question="Show a profit of 54321")
    counted = save_answer(me, model, "SELECT 100 * COUNT(*) AS score FROM tabToDo WHERE idx < 54321", TABLE)
    for saved in (made_up, counted):
        me.call("change_saved", saved=saved, shared=True)
    run = reader.ask("", saved=made_up)
    copy = reader.call("save", turn=run["id"])["id"]

    assert (run["ending"]["grade"], run["ending"]["unverified"]) == ("unverified", ["54321"])
    runs = [(reader, copy), (reader, counted), (me, made_up)]
    assert [who.ask("", saved=saved)["ending"]["grade"] for who, saved in runs] == ["unverified", "checked", "checked"]


def test_schedules_follow_the_sites_time_zone_and_bad_ones_are_refused(me, due):
    def use_zone(name):
        frappe.db.set_single_value("System Settings", "time_zone", name)
        frappe.db.commit()
        frappe.clear_cache()

    usual, zone = frappe.db.get_single_value("System Settings", "time_zone"), "Pacific/Kiritimati"
    soon = datetime.now(ZoneInfo(zone)) + timedelta(minutes=30)
    use_zone(zone)
    try:
        schedule = me.call("subscribe", saved=due, schedule=DAILY | {"at": f"{soon:%H:%M}"})["schedule"]
    finally:
        use_zone(usual)
    assert (schedule["next_run"], schedule["time_zone"]) == (f"{soon:%Y-%m-%d %H:%M}", zone)
    for bad in ({"frequency": "hourly"}, DAILY | {"at": "25:00"}, {"frequency": "weekly", "day": 8}):
        assert me.post("subscribe", saved=due, schedule=bad).status_code == 417
    assert me.call("subscribe", saved=due, schedule=None)["schedule"] is None


def test_deleting_a_user_deletes_their_saved_questions_and_schedules(client, me, due):
    reader = client(make_user())
    me.call("change_saved", saved=due, shared=True)
    reader.call("subscribe", saved=due, schedule=DAILY)
    frappe.db.commit()

    delete_user(me.user)

    assert not frappe.db.exists(SAVED_QUESTION, due) and not frappe.db.exists(SUBSCRIPTION, {"saved": due})
    assert notices(reader.user) == [f'<b dir="auto">My open tasks</b><br>{said.WITHDRAWN}']


@pytest.mark.erpnext
def test_a_verified_answer_a_report_and_a_document_can_each_be_saved(client, worker, model):
    me = client(make_user("Accounts User", "Sales User", "Projects User"))
    invoice, today = frappe.db.get_value("Sales Invoice", {"docstatus": 1}), getdate()
    dates = {"from_date": str(get_first_day(today)), "to_date": str(today)}
    model.script(call("run_report", report="Sales Register", filters=dates), TABLE)
    model.script(call("get_document", doctype="Sales Invoice", name=invoice), "It is open.")
    asked = ("Top 5 customers this quarter", "Sales register for this month", f"Tell me of {invoice}")
    top, register, document = (me.ask(question)["id"] for question in asked)

    def rerun(turn, **options):
        ending = me.ask("", saved=me.call("save", turn=turn, **options)["id"])["ending"]
        assert ending.get("grade") == "checked", ending
        return ending["markdown"]

    assert [each["phrase"] for each in me.call("preview_saved", turn=register)["periods"]] == ["this month"]
    assert (
        str(get_first_day(today, d_months=-1)) in rerun(register, periods={"period1": "last month"}).split("\n", 1)[1]
    )
    assert "```chart" in rerun(top, periods={"period1": "last year"})
    assert invoice in rerun(document)


def test_a_document_that_was_opened_by_its_title_is_found_again(me, model):
    title = f"Plan {frappe.generate_hash(length=6)}"
    note = frappe.get_doc({"doctype": "Note", "title": title, "public": 1}).insert(set_name=frappe.generate_hash())
    frappe.db.commit()
    opening = call("get_document", doctype="Note", name=title)
    model.script(opening, "It is empty.")
    saved = me.call("save", turn=me.ask(f"What does {title} say?")["id"])
    assert note.name in me.ask("", saved=saved["id"])["ending"]["markdown"]

    model.script(call("query", sql="SELECT title FROM tabNote ORDER BY creation DESC LIMIT 2"), opening, "It is empty.")
    refusal = me.post("save", turn=me.ask("What does the newest note say?")["id"])
    assert "taken from an earlier result" in refusal.json()["message"]
