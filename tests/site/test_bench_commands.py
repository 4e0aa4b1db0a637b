"""`bench erp-ai`, run as an admin runs it."""

import json
import re
import subprocess

import frappe
import psutil
import pytest

from erp_ai.site.doctypes import AUDIT_LOG
from tests.harness.service import Service, wait_until
from tests.harness.session import make_user
from tests.scripted_model import call

COUNT = "SELECT COUNT(*) AS todos FROM tabToDo"


@pytest.fixture
def bench(site):
    def run(*arguments):
        frappe.db.commit()
        command = site.bench_command("--site", site.name, "erp-ai", *arguments)
        return subprocess.run(command, cwd=site.sites, env=site.env, capture_output=True, text=True, timeout=200)

    return run


@pytest.fixture
def enable_scheduler():
    def switch(on):
        frappe.db.commit()
        frappe.db.set_single_value("System Settings", "enable_scheduler", on)
        frappe.db.set_value("Scheduled Job Type", {"name": ("is", "set")}, "last_execution", "2020-01-01")
        frappe.db.commit()

    before = frappe.db.get_single_value("System Settings", "enable_scheduler")
    yield switch
    switch(before)


@pytest.fixture
def scheduler(site):
    """It never ticks, or every job of every app would run among the other tests."""
    config = site.sites / "common_site_config.json"
    before = config.read_text()
    config.write_text(json.dumps(json.loads(before) | {"scheduler_tick_interval": 86_400}))
    try:
        with Service("schedule", site.logs, site.bench_command("schedule"), cwd=site.sites, env=site.env) as started:
            # Frappe's own check takes the scheduler's lock for a moment, and a scheduler that finds it taken exits.
            files = psutil.Process(started.pid).open_files
            wait_until(lambda: any(file.path.endswith("scheduler_process") for file in files()), "the scheduler")
            yield
    finally:
        config.write_text(before)


def findings(done):
    return {line.split()[1]: line for line in done.stdout.splitlines()}


def test_the_doctor_passes_a_healthy_site(bench, model, worker, socketio, scheduler, enable_scheduler):
    model.respond = lambda request: call(request.tools[0])
    enable_scheduler(1)
    done = bench("doctor", "--wait", "60")
    *checks, downloads = [line.split()[:2] for line in done.stdout.splitlines()]
    expected = [["ok", subject] for subject in ("Model", "Workers", "Realtime", "Scheduler")]
    assert checks == expected, done.stdout + done.stderr
    assert downloads in (["ok", "Downloads"], ["warn", "Downloads"])  # it depends on the users of earlier tests
    assert done.returncode == 0


def test_the_doctor_names_every_fault_and_its_remedy(bench, model, configure, worker, socketio, enable_scheduler):
    configure(api_key="wrong-key")
    enable_scheduler(0)
    worker.stop()
    socketio.stop()
    try:
        done = bench("doctor", "--wait", "1")
        configure(base_url="", model="")
        enable_scheduler(1)
        again = findings(bench("doctor", "--wait", "1"))
    finally:
        worker.start()
        socketio.start()
    found = findings(done)
    del found["Downloads"]
    assert done.returncode == 1 and all(line.startswith("FAIL") for line in found.values())
    assert "API key" in found["Model"] and "wrong-key" not in done.stdout + done.stderr
    assert "worker" in found["Workers"] and "queue long" in found["Workers"]
    assert "bench socketio" in found["Realtime"]
    assert "enable-scheduler" in found["Scheduler"]
    assert "None is connected" in again["Model"] and "bench schedule" in again["Scheduler"]


@pytest.mark.erpnext
def test_the_doctor_names_the_export_permissions_to_grant(bench, configure):
    configure(base_url="", model="")
    make_user("Accounts Manager")
    line = findings(bench("doctor", "--wait", "1"))["Downloads"]
    assert line.startswith("warn") and "Role Permissions Manager" in line and "GL Entry" not in line
    assert re.search(r"Sales Invoice for [^;]*Accounts Manager", line)


def test_eval_asks_each_question_as_its_user_for_each_model(bench, model, tmp_path):
    mine, other = make_user("Translator"), make_user("Translator")
    for user in (mine, mine, other):
        frappe.get_doc({"doctype": "ToDo", "description": "Count me", "allocated_to": user}).insert()
    gold = f"{COUNT} WHERE allocated_to = '{mine}'"
    rows = [f"mine,How many?,{gold},{mine}", f"other,How many?,{gold},{other}", f"unasked,Why?,{gold},nobody"]
    (file := tmp_path / "questions.csv").write_text("\n".join(["id,question,sql,user", *rows]))
    table = '```table\n{"result": "r1"}\n```'
    model.respond = lambda request: call("query", sql=COUNT) if request.messages[-1]["role"] == "user" else table

    refused = bench("eval", file)
    assert (refused.returncode, model.requests) == (1, []) and "no enabled user nobody" in refused.stderr

    done = bench("eval", file, "--only", "mine,other", "--model", "a", "--model", "b", "--jobs", "2", "--json")
    assert done.returncode == 0, done.stderr
    outcomes = [(each["model"], each["id"], each["outcome"]) for each in json.loads(done.stdout)["attempts"]]
    assert outcomes == [(name, *each) for name in "ab" for each in (("mine", "right"), ("other", "wrong"))]
    frappe.db.commit()
    assert frappe.db.exists(AUDIT_LOG, {"user": other, "via": "eval", "tool": "query", "document_type": "ToDo"})


def test_eval_says_which_file_is_missing(bench):
    done = bench("eval", "absent.csv")
    assert done.returncode == 1 and "absent.csv" in done.stderr and "Traceback" not in done.stdout + done.stderr
