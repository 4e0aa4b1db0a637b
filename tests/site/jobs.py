"""The scheduler, a mail server and the desk's notifications, for tests of work done while the user is away."""

import contextlib
import email
import email.policy
import signal

import frappe
import psutil
from aiosmtpd.controller import Controller
from frappe.installer import update_site_config
from frappe.utils import add_to_date, now_datetime
from frappe.utils.background_jobs import get_queue
from rq import Worker

from erp_ai.site.doctypes import SUBSCRIPTION, TURN
from tests.harness.service import HOST, free_port, run, wait_until
from tests.scripted_model import call

TICK = "erp_ai.site.saved.scheduler.tick"
TABLE = '```table\n{"result": "r1"}\n```'
CHART = '```chart\n{"type": "bar", "result": "r1", "x": "description", "y": ["score"]}\n```'
TODOS = "SELECT name, description, idx AS score FROM tabToDo WHERE status = 'Open' ORDER BY idx"


class Mailbox:
    def __init__(self):
        self.messages, self.port, self.reply = [], free_port(), lambda: "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if (reply := self.reply()).startswith("250"):
            self.messages.append((envelope.rcpt_tos, envelope.content))
        return reply

    def of(self, user):
        return [email.message_from_bytes(raw, policy=email.policy.default) for to, raw in self.messages if user in to]


@contextlib.contextmanager
def site_config(**values):
    for name, value in values.items():
        update_site_config(name, value)
    try:
        yield
    finally:
        for name in values:
            update_site_config(name, "None")
            frappe.conf.pop(name, None)


@contextlib.contextmanager
def mail_server():
    mailbox = Mailbox()
    server = Controller(mailbox, hostname=HOST, port=mailbox.port, server_hostname="mail.test", ready_timeout=60)
    server.start()
    account = {"email_id": "reports@example.com", "enable_outgoing": 1, "default_outgoing": 1}
    account |= {"smtp_server": HOST, "smtp_port": mailbox.port, "no_smtp_authentication": 1}
    frappe.get_doc({"doctype": "Email Account", "email_account_name": "Reports", **account}).insert()
    frappe.db.commit()
    try:
        yield mailbox
    finally:
        frappe.db.rollback()
        frappe.db.delete("Email Account", "Reports")
        frappe.db.commit()
        server.stop()


@contextlib.contextmanager
def locked(table):
    """Whoever reads the table waits."""
    connection = frappe.db.create_connection()
    try:
        connection.cursor().execute(f"LOCK TABLES `{table}` WRITE")
        yield
    finally:
        connection.close()


def kill_job(worker):
    for job in psutil.Process(worker.pid).children():
        job.kill()
    worker.stop(signal.SIGKILL)
    for listed in Worker.all(queue=get_queue("default")):  # or later tests would take it for a live one
        listed.register_death()


def fire_scheduler(site):
    """One round of `bench schedule`, in which only our event is due. Returns once a worker has run it."""
    frappe.db.commit()
    running = {"enable_scheduler": 1, "dormant_days": 0}
    before = {name: frappe.db.get_single_value("System Settings", name, cache=False) for name in running}
    frappe.db.set_single_value("System Settings", running)
    frappe.db.sql("UPDATE `tabScheduled Job Type` SET stopped = method <> %s, last_execution = '2020-01-01'", TICK)
    frappe.db.commit()
    frappe.clear_cache(doctype="System Settings")
    entry = "from frappe.utils.scheduler import enqueue_events_for_all_sites as fire; fire()"
    run([site.python, "-c", entry], cwd=site.sites, env=site.env)
    frappe.db.set_single_value("System Settings", before)
    frappe.db.sql("UPDATE `tabScheduled Job Type` SET stopped = 0")
    frappe.db.commit()
    event = frappe.get_doc("Scheduled Job Type", {"method": TICK})
    wait_until(lambda: not event.is_job_in_queue(), "the scheduler's job")
    assert fresh(event.doctype, event.name, "last_execution").year > 2020


def fresh(doctype, which, field):
    frappe.db.commit()
    return frappe.db.get_value(doctype, which, field)


def make_due(saved, when=None):
    when = when or add_to_date(now_datetime(), days=-3)
    frappe.db.commit()
    frappe.db.set_value(SUBSCRIPTION, {"saved": saved}, "next_run", when)
    frappe.db.commit()
    return when


def settle(*users):
    pending = {"user": ("in", users), "delivery": ("is", "set")}
    wait_until(lambda: not fresh(TURN, pending, "name"), "deliveries", seconds=120, pause=0.2)


def notices(user):
    frappe.db.commit()
    return frappe.get_all("Notification Log", {"for_user": user}, pluck="subject", order_by="creation")


def add_todo(user, text, score=1):
    frappe.get_doc(doctype="ToDo", description=text, allocated_to=user, idx=score, status="Open").db_insert()
    frappe.db.commit()


def save_answer(me, model, sql=TODOS, shows=CHART, question="My open tasks", **options):
    model.script(call("query", sql=sql), f"Old words.\n\n{shows}")
    return me.call("save", turn=me.ask(question)["id"], **options)["id"]
