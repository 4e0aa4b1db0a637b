"""The words that the server adds follow the user's language, and what the model reads does not."""

import json

import frappe
import pytest

from erp_ai.llm.failures import BAD_KEY
from tests.harness.session import make_user
from tests.scripted_model import call

GERMAN = {
    "Querying the data": "Daten werden abgefragt",
    "Rows {0}–{1} of {2}.": "Von {2} Zeilen: {0} bis {1}.",
    "(unverified)": "(ungeprüft)",
    BAD_KEY: "Der Schlüssel wurde abgelehnt.",
}
SCRIPT = (
    call("query", sql="SELECT name FROM tabCountry LIMIT 30"),
    *['We owe 987654.\n\n```table\n{"result": "r1"}\n```'] * 2,
)


@pytest.fixture(scope="module", autouse=True)
def _translations(site):
    records = [
        frappe.get_doc({"doctype": "Translation", "language": "de", "source_text": english, "translated_text": german})
        for english, german in GERMAN.items()
    ]
    for record in records:
        record.insert()
    frappe.db.commit()
    yield
    for record in records:
        record.delete(delete_permanently=True)
    frappe.db.commit()


def test_a_german_user_reads_german_while_the_model_and_other_users_read_english(client, model, configure, worker):
    german, english = client(make_user(language="de")), client(make_user())
    model.script(*SCRIPT, "Bitte.", *SCRIPT)
    turn = german.ask("Welche Länder gibt es?")
    german.ask("Danke", conversation=turn["conversation"])
    other = english.ask("Which countries are there?")

    assert turn["steps"][0]["title"] == "Daten werden abgefragt"
    assert "987654 (ungeprüft)" in turn["ending"]["markdown"]
    assert "Von 30 Zeilen: 1 bis 25." in turn["ending"]["html"]
    assert "Rows 1–25 of 30." in other["ending"]["html"]
    sent = json.dumps([request.messages for request in model.requests], ensure_ascii=False)
    assert not any(word in sent for word in ("abgefragt", "Zeilen", "ungeprüft"))

    for user, line in (german, "Von 30 Zeilen: 26 bis 30."), (english, "Rows 26–30 of 30."):
        conversation = (turn if user is german else other)["conversation"]
        assert line in user.call("result_page", conversation=conversation, result="r1", start=25)["html"]

    configure(api_key="wrong")
    assert german.ask("Und jetzt?")["ending"]["message"] == GERMAN[BAD_KEY]
