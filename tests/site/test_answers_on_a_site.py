"""Links open the right document in the real desk, and an evaluation asks as each question's user."""

import contextlib
import re
import uuid

import frappe

from erp_ai.agent.settings import Settings
from erp_ai.evaluation.questions import Case
from erp_ai.evaluation.run import Evaluation
from erp_ai.render.answer import render
from erp_ai.results import Record
from erp_ai.site.source import SiteSource
from tests.harness.session import make_user
from tests.scripted_model import ScriptedModel, call


def test_a_link_opens_its_document_whatever_characters_the_name_has(desk):
    name = f"A/B (50%) #1? 東京 & O'Brien {uuid.uuid4().hex[:6]}"
    frappe.get_doc({"doctype": "Salutation", "salutation": name}).insert()
    user = make_user("System Manager")
    with contextlib.closing(SiteSource()) as source:
        html = render(name, lambda _: None, source.profile(), [Record("Salutation", name)], lambda _: []).html
    page = desk(user)
    page.goto(re.search(r'href="([^"]+)"', html)[1])
    page.wait_for_function("window.cur_frm?.doc?.name")
    assert page.evaluate("[cur_frm.doctype, cur_frm.doc.name]") == ["Salutation", name]


def test_an_evaluation_reads_gold_as_one_user_and_asks_as_another(site):
    mine, other = make_user("Translator"), make_user("Translator")
    for user in (mine, mine, other):
        todo = frappe.get_doc({"doctype": "ToDo", "description": site.name, "allocated_to": user})
        todo.insert()
    frappe.db.commit()

    @contextlib.contextmanager
    def open_source(user):
        ours = not getattr(frappe.local, "site", None)
        if ours:
            frappe.init(site.name)
            frappe.connect()
        frappe.set_user(user or "Administrator")
        with contextlib.closing(SiteSource()) as source:
            yield source
        if ours:
            frappe.destroy()

    count = "SELECT COUNT(*) AS todos FROM tabToDo"

    def respond(request):
        return call("query", sql=count) if request.messages[-1]["role"] == "user" else '```table\n{"result": "r1"}\n```'

    cases = [
        Case(user, "How many to-dos?", sql=f"{count} WHERE allocated_to = '{mine}'", user=user)
        for user in (mine, other)
    ]
    with ScriptedModel(respond=respond) as model:
        attempts = Evaluation(cases, open_source).run([Settings(model.endpoint())], jobs=2)
    assert [attempt.outcome for attempt in attempts] == ["right", "wrong"]
