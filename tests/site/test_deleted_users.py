"""The audit trail outlasts a user's deletion, renaming and anonymization. Conversations outlast only a renaming."""

import frappe
import pytest

from erp_ai.site.doctypes import AUDIT_LOG, CONVERSATION, FEEDBACK, TURN, USAGE
from tests.harness.session import make_user
from tests.scripted_model import call


@pytest.fixture
def user(client, worker, model):
    """A user with a rated and replaced answer that read data."""
    me = client(make_user())
    model.script(call("query", sql="SELECT name FROM tabToDo"), "None.", "Still none.")
    turn = me.ask("Any tasks?")
    me.call("feedback", turn=turn["id"], rating="down", comment="Wrong")
    me.ask("Any tasks?", conversation=turn["conversation"], replace=turn["id"])
    frappe.db.commit()
    return me.user


def count_rows(user):
    audit_count = frappe.db.count(AUDIT_LOG, {"user": user, "document_type": "ToDo"})
    return [
        audit_count,
        *(frappe.db.count(doctype, {"user": user}) for doctype in (USAGE, CONVERSATION, TURN, FEEDBACK)),
    ]


def test_an_admin_deletes_a_user_and_still_reads_their_trail(client, user):
    admin = client(make_user("System Manager"))
    admin.call("frappe.client.delete", doctype="User", name=user)
    frappe.db.commit()

    assert not frappe.db.exists("User", user)
    assert count_rows(user) == [1, 2, 0, 0, 0]
    [entry] = admin.call("frappe.client.get_list", doctype=AUDIT_LOG, filters={"user": user, "document_type": "ToDo"})
    form = admin.post("frappe.desk.form.load.getdoc", doctype=AUDIT_LOG, name=entry["name"]).json()
    assert form["docs"][0]["user"] == user


def test_rows_follow_a_renamed_user_and_a_personal_data_deletion_keeps_only_the_logs(user):
    renamed = frappe.rename_doc("User", user, f"renamed-{user}")
    assert (count_rows(user), count_rows(renamed)) == ([0] * 5, [1, 2, 1, 1, 1])

    request = frappe.get_doc(doctype="Personal Data Deletion Request", email=renamed)
    request.set_new_name()
    request.db_insert()  # `insert` would send the confirmation email
    request._anonymize_data()

    assert (count_rows(renamed), count_rows(request.name)) == ([0] * 5, [1, 2, 0, 0, 0])
