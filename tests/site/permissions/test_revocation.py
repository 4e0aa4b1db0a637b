"""A right that is taken away, by someone else in another process, is gone at the next step."""

import frappe
import frappe.share
import pytest

from erp_ai.errors import Refused
from tests.harness.session import as_user, make_user
from tests.scripted_model import call
from tests.site.permissions.world import LINE, ORDER, ORDERS, READER, REGION, SENIOR, opened

ROWS = f"SELECT o.*, l.qty FROM `{ORDER}` o LEFT JOIN `{LINE}` l ON l.parent = o.name"
READS = [ORDER, LINE]


@pytest.fixture(scope="module")
def admin(client, world):
    return client("Administrator")


def restrict(admin, user):
    rule = {"doctype": "User Permission", "user": user, "allow": REGION, "for_value": "Oslo"}
    admin.call("frappe.client.insert", doc=rule)


def demote(admin, user):
    roles = [{"role": READER}, {"role": "ERP AI User"}]
    assert admin.request("PUT", f"/api/resource/User/{user}", json={"roles": roles}).ok


def withhold(admin, _):
    admin.call(
        "frappe.client.set_value",
        doctype="ERP AI Settings",
        name="ERP AI Settings",
        fieldname="withheld",
        value=f"{LINE}.qty",
    )


def lower_the_role(admin, _):
    change = {"doctype": ORDER, "role": SENIOR, "permlevel": 1, "ptype": "read", "value": "0"}
    admin.call("frappe.core.page.permission_manager.permission_manager.update", **change)


@pytest.fixture
def undone(admin, configure):
    configure(withheld="")
    yield
    admin.call("frappe.core.page.permission_manager.permission_manager.reset", doctype=ORDER)
    frappe.db.rollback()
    frappe.clear_cache()


def cells(source):
    return sum(
        len(result.rows) * len(result.fields) for result in (source.query(f"SELECT * FROM `{d}`") for d in READS)
    )


@pytest.mark.parametrize("revoke", [restrict, demote, withhold, lower_the_role])
def test_the_next_tool_call_gets_less_and_the_stamp_changes(admin, undone, revoke):
    user = make_user(READER, SENIOR)
    with as_user(user), opened() as source:
        before, stamp = cells(source), source.stamp(READS)
        revoke(admin, user)
        source.refresh()
        assert cells(source) < before
        assert source.stamp(READS) != stamp


def test_an_opened_document_expires_when_a_field_of_its_rows_is_withheld(admin, undone):
    user = make_user(READER)
    with as_user(user), opened() as source:
        reads = source.document(ORDER, "O-01").reads
        stamp = source.stamp(reads)
        withhold(admin, user)
        source.refresh()
        assert source.stamp(reads) != stamp


def test_an_unshared_document_is_gone_at_the_next_tool_call(admin):
    user = make_user()
    share = frappe.share.add(ORDER, "O-01", user).name
    frappe.db.commit()
    with as_user(user), opened() as source:
        assert source.query(f"SELECT name FROM `{ORDER}`").rows == [["O-01"]]
        admin.call("frappe.client.delete", doctype="DocShare", name=share)
        source.refresh()
        with pytest.raises(Refused):
            source.query(f"SELECT name FROM `{ORDER}`")


def test_the_stamp_outlasts_new_documents_and_emptied_caches(world):
    for kind in ("tree", "document hook"):
        with world.acting(kind) as source:
            stamp = source.stamp(READS)
        order = frappe.get_doc({"doctype": ORDER, "region": "Oslo"}).insert(set_name="O-new")
        frappe.clear_cache(user=world.users[kind])
        with world.acting(kind) as source:
            assert source.stamp(READS[::-1]) == stamp
        order.delete(delete_permanently=True)


def test_refreshing_leaves_a_requests_session_arguments_and_unsaved_work_alone(world):
    frappe.local.form_dict, frappe.session.sid = frappe._dict(cmd="mine"), "my session"
    frappe.db.set_value(ORDER, "O-01", "title", "Unsaved")
    with opened():
        assert (frappe.form_dict.cmd, frappe.session.sid) == ("mine", "my session")
    assert frappe.db.get_value(ORDER, "O-01", "title") == "Unsaved"
    frappe.db.rollback()
    assert frappe.db.get_value(ORDER, "O-01", "title") != "Unsaved"


def test_a_stored_result_cannot_be_paged_exported_or_reused_after_a_revocation(admin, client, worker, model):
    user = client(make_user(READER))
    reuse = call("query", sql="SELECT MAX(name) AS last FROM r1")
    model.script(call("query", sql=ROWS), "Listed.", reuse, "Reused.")
    conversation = user.ask("List the probe orders")["conversation"]
    stored = {"conversation": conversation, "result": "r1"}
    user.ask("Which is last?", conversation=conversation)
    assert ORDERS[-1] in model.requests[-1].messages[-1]["content"]
    assert user.post("result_page", **stored).ok and user.post("export", **stored).ok

    restrict(admin, user.user)
    for method in ("result_page", "export"):
        response = user.post(method, **stored)
        assert response.status_code == 403 and "permissions have changed" in response.text
    model.script(reuse, "Refused.")
    user.ask("And now?", conversation=conversation)
    assert "permissions have changed" in model.requests[-1].messages[-1]["content"]


def test_an_answer_that_only_repeats_revoked_data_is_not_sent_again(admin, client, worker, model):
    user = client(make_user(READER))
    model.script(call("query", sql=ROWS), "Listed.", f"The last was {ORDERS[-1]}.", "Still here.")
    conversation = user.ask("List the probe orders")["conversation"]
    for question in ("Which is last?", "Are you there?"):
        user.ask(question, conversation=conversation)
    assert "The last was" in model.requests[-1].text

    restrict(admin, user.user)
    model.script("Hello again.", "Goodbye.")
    for question in ("Hello", "Bye"):
        user.ask(question, conversation=conversation)
    assert ORDERS[-1] not in model.requests[-1].text and "Hello again." in model.requests[-1].text
    shown = user.post("conversation", conversation=conversation)
    assert shown.ok and "The last was" in shown.text  # what its owner has already read stays theirs


def test_a_revocation_in_the_middle_of_a_turn_stops_its_next_tool_call(admin, client, worker, model, undone):
    user = client(make_user(READER, SENIOR))
    margins = call("query", sql=f"SELECT MAX(margin) AS best FROM `{ORDER}`")

    def revoke_and_ask_again(_):
        lower_the_role(admin, user.user)
        return margins

    model.script(margins, revoke_and_ask_again, "Done.")
    user.ask("What is the best probe margin?")
    first, second = (request.messages[-1]["content"] for request in model.requests[1:3])
    assert "no column" not in first and "no column margin" in second
