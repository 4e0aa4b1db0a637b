"""The questions' users on the harness's site, and both sides as one of them."""

from contextlib import closing, contextmanager
from pathlib import Path

import frappe
import tomli

from benchmarks.baseline.loop import Conversation
from erp_ai.evaluation import questions
from erp_ai.site.chat import SECONDS_IN_A_JOB
from erp_ai.site.profile import profile
from erp_ai.site.source import SiteSource
from tests.harness.session import as_user, current_site, make_user

QUESTIONS = Path(__file__).parents[1] / "questions"
USERS = tomli.loads((QUESTIONS / "users.toml").read_text("utf-8"))


def login(user):
    return f"{user}@example.com" if user else "Administrator"


def make_users():
    for user, about in USERS.items():
        if not frappe.db.exists("User", login(user)):
            make_user(*about["roles"], permissions=about.get("permissions"), email=login(user), first_name=user)


@contextmanager
def signed_in(user):
    """In any thread: Frappe keeps a connection for each."""
    connected = bool(getattr(frappe.local, "db", None))
    if not connected:
        frappe.init(current_site().name)
        frappe.connect()
    try:
        with as_user(login(user)):
            yield
    finally:
        if not connected:
            frappe.destroy()


@contextmanager
def open_source(user):
    with signed_in(user), closing(SiteSource(time_limit=SECONDS_IN_A_JOB)) as source:
        yield source


def with_gold(cases):
    with open_source("") as source:
        return [questions.with_gold(case, source) for case in cases]


def baseline(cases, endpoint, done):
    with signed_in(cases[0].user):
        conversation = Conversation(endpoint)
        for case in cases:
            done(case, conversation.ask(case.question), conversation.results, profile())
