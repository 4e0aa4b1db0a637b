"""What a release stored opens whole in this one. `record.py` wrote the golden rows with that release's own code."""

import json

import frappe
import pytest
from frappe.modules.patch_handler import get_patches_from_app

from erp_ai.site.doctypes import ALL, SETTINGS
from erp_ai.site.settings import settings
from tests.site.released import fixture_data
from tests.site.released.fixture_data import OWNER, RESTRICTED, REVOKED, USERS

GOLDEN_FILES = sorted(fixture_data.DIRECTORY.glob(f"*-frappe-{fixture_data.FRAPPE_MAJOR_VERSION}.json"))
FIRST_QUESTION = "Which orders were placed in 2026?"


@pytest.fixture(scope="module", params=GOLDEN_FILES, ids=lambda path: path.stem)
def golden(request, site):
    content = json.loads(request.param.read_text())
    with fixture_data.install_fixture_data():
        fixture_data.revoke_role()
        fixture_data.replace_rows(content["rows"])
        for patch in get_patches_from_app("erp_ai"):
            frappe.get_attr(f"{patch.split()[0]}.execute")()
        frappe.db.commit()
        yield content


def project_onto(actual, expected):
    """Return `actual` without the keys that were added since `expected` was recorded."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: project_onto(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(project_onto, actual, expected))
    return actual


def get_conversation_id(golden, user):
    turns_by_conversation = golden["replies"][user]["turns"]
    return next(key for key, turns in turns_by_conversation.items() if turns[0]["request"]["message"] == FIRST_QUESTION)


def test_there_are_golden_rows_for_this_frappe_version():
    assert GOLDEN_FILES


def test_no_row_is_lost(golden):
    for table, rows in fixture_data.read_rows().items():
        if table.removeprefix("tab") in ALL and table in golden["rows"]:
            assert {row["name"] for row in golden["rows"][table]} <= {row.name for row in rows}, table


def test_settings_and_keys_are_whole(golden):
    current = settings()
    assert (current.endpoint.api_key, current.max_rounds) == ("test-key", 7)
    assert (current.overrides["critic"].model, current.overrides["critic"].api_key) == ("critic-model", "critic-key")
    assert frappe.get_single(SETTINGS).withheld == "ToDo\nUser.phone"


@pytest.mark.parametrize("user", [*USERS, "Administrator"])
def test_conversations_and_saved_questions_read_as_they_did(golden, client, user):
    rpc, expected = client(user), golden["replies"][user]
    actual = {
        "conversations": rpc.call("conversations"),
        "turns": {key: rpc.call("conversation", conversation=key) for key in expected["turns"]},
        "saved": rpc.call("saved"),
    }
    assert project_onto(actual, expected) == expected


@pytest.mark.parametrize("user", [OWNER, RESTRICTED])
def test_a_stored_result_can_still_be_paged_and_exported(golden, client, user):
    result = {"conversation": get_conversation_id(golden, user), "result": "r1"}
    assert "9,876.25" in client(user).call("result_page", sort="buyer", **result)["html"]
    assert "東京サイクル商事" in client(user).post("export", **result).content.decode()


def test_a_result_read_with_a_revoked_right_is_refused(golden, client):
    response = client(REVOKED).post("result_page", conversation=get_conversation_id(golden, REVOKED), result="r1")
    assert response.status_code == 403


@pytest.mark.parametrize(("user", "is_sent"), [(OWNER, True), (RESTRICTED, True), (REVOKED, False)])
def test_history_reaches_the_model_only_while_the_rights_are_unchanged(golden, client, worker, model, user, is_sent):
    model.script("Nothing more.")
    turn = client(user).ask("Anything more?", conversation=get_conversation_id(golden, user))
    assert turn["ending"]["type"] == "answer"
    assert ("9876.25" in model.requests[0].text) == is_sent


def test_saved_and_verified_questions_still_run(golden, client, worker):
    (saved,) = golden["replies"][OWNER]["saved"]
    for turn in (client(OWNER).ask("", saved=saved["id"]), client(OWNER).ask("Golden orders above 2000")):
        assert "9,876.25" in turn["ending"]["markdown"]
