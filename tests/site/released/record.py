"""Write the golden rows of this checkout's version: `python -m tests.harness pytest SITE tests/site/released/record.py`

Run it once for each release and Frappe version, on a new site with ERPNext.
"""

import json

import frappe

import erp_ai
from erp_ai.site.doctypes import GLOSSARY_TERM, SETTINGS, VERIFIED_QUESTION
from tests.scripted_model import call, fail
from tests.site import jobs
from tests.site.released import fixture_data
from tests.site.released.fixture_data import ORDER, OWNER, RESTRICTED, REVOKED, USERS

ORDERS_SQL = f"SELECT name, buyer, placed, total FROM `tab{ORDER}` WHERE placed BETWEEN '2026-01-01' AND '2026-12-31'"
TABLE = '```table\n{"result": "r1"}\n```'


def ask_for_orders(client, model):
    model.script(call("query", sql=f"{ORDERS_SQL} ORDER BY total DESC"), f"The largest is 9,876.25.\n\n{TABLE}")
    turn = client.ask("Which orders were placed in 2026?", page={"kind": "list", "doctype": ORDER}, key=client.user)
    assert turn["ending"]["grade"] == "checked"
    return turn


def record_conversations(owner, model):
    first_turn = ask_for_orders(owner, model)
    owner.call("feedback", turn=first_turn["id"], rating="down", comment="Add the store, please.")
    chart = '```chart\n{"type": "bar", "result": "r2", "x": "buyer", "y": ["total"]}\n```'
    for question, replies in {
        "Only the big ones": [call("query", sql="SELECT buyer, total FROM r1 WHERE total > 100"), chart],
        "Open the first": [call("get_document", doctype=ORDER, name="GO-0001"), "It is for 1,250.50."],
        "Halve that": [call("calculate_expression", expression="1250.5 / 2"), "Half is 625.25."],
        "And the others?": [call("ask_user", question="Which store?", options=["Main", "Annex"])],
        "Main": [fail(400, "The request was refused.")],
        "Guess next year": [call("query", sql="SELECT nothing FROM nowhere"), "About 77,777.", "About 77,777."],
    }.items():
        model.reset()
        model.script(*replies)
        owner.ask(question, conversation=first_turn["conversation"])
    model.reset()
    assert owner.ask("Golden orders above 100")["ending"]["grade"] == "verified"
    return first_turn


def record_saved_question(site, owner, subscriber, turn):
    saved = owner.call("save", turn=turn["id"], title="Orders of 2026")["id"]
    owner.call("change_saved", saved=saved, shared=True)
    owner.call("subscribe", saved=saved, schedule={"frequency": "weekly", "day": 2, "at": "08:30", "email": False})
    monthly = {"frequency": "monthly", "day": 3, "at": "07:00", "email": False, "only_rows": True}
    subscriber.call("subscribe", saved=saved, schedule=monthly)
    jobs.make_due(saved)
    site.run_bench("execute", jobs.TICK)
    jobs.settle(*USERS)


def record_configuration():
    frappe.get_doc(doctype=GLOSSARY_TERM, term="key account", meaning="A buyer with an order over 5,000.").insert()
    frappe.get_doc(
        doctype=VERIFIED_QUESTION,
        title="Golden orders",
        phrasings="Golden orders above {minimum}",
        example="Golden orders above 100",
        parameters='{"minimum": "number"}',
        sql=f"SELECT name, total FROM `tab{ORDER}` WHERE total > {{minimum}} ORDER BY name",
        answer=f"Orders above {{minimum}}.\n\n{TABLE}",
    ).insert()
    settings = frappe.get_single(SETTINGS)
    settings.update({"withheld": "ToDo\nUser.phone", "max_rounds": 7, "schema_notes": "## Introduction\n\nBicycles."})
    override = {"role": "critic", "model": "critic-model", "base_url": "http://127.0.0.1:9/v1", "api_key": "critic-key"}
    settings.append("overrides", override)
    settings.save()
    frappe.db.commit()


def read_replies(client):
    conversations = client.call("conversations")
    turns = {each["id"]: client.call("conversation", conversation=each["id"]) for each in conversations}
    return {"conversations": conversations, "turns": turns, "saved": client.call("saved")}


def test_record_golden_rows(site, client, worker, model):
    with fixture_data.install_fixture_data():
        record_configuration()
        owner = client(OWNER)
        first_turn = record_conversations(owner, model)
        for user in (RESTRICTED, REVOKED):
            ask_for_orders(client(user), model)
        administrator = client("Administrator")
        assert administrator.ask("What is our overdue AR?")["ending"]["grade"] == "verified"
        model.script(call("run_report", report="Trial Balance", period="last month"), TABLE)
        assert administrator.ask("Trial balance for last month")["ending"]["results"]
        record_saved_question(site, owner, client(RESTRICTED), first_turn)
        fixture_data.revoke_role()
        replies = {user: read_replies(client(user)) for user in (*USERS, "Administrator")}
        rows = fixture_data.read_rows()
    assert all(rows.values())
    path = fixture_data.DIRECTORY / f"{erp_ai.__version__}-frappe-{fixture_data.FRAPPE_MAJOR_VERSION}.json"
    path.write_text(json.dumps({"rows": rows, "replies": replies}, ensure_ascii=False, indent=1, default=str) + "\n")
