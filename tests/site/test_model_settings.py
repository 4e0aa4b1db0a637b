"""Testing, listing and saving a model: what is saved, where a stored key goes, and whom an error addresses."""

import frappe
import pytest
from playwright.sync_api import expect

from erp_ai.site.doctypes import SETTINGS
from erp_ai.site.settings import settings
from tests.chat_page import ChatPage
from tests.harness.session import make_user
from tests.scripted_model import ScriptedModel, call, list_models

MASK = "********"
TRIAL_CALL = call("get_stock", item="A-100")


@pytest.fixture(scope="module")
def admin(client):
    return client(make_user("System Manager"))


@pytest.fixture
def other_server():
    with ScriptedModel(key="other-key", respond=TRIAL_CALL) as server:
        server.routes["/v1/models"] = list_models("large", "small")
        yield server


def get_sent_keys(server):
    return {request.headers.get("authorization", "").removeprefix("Bearer ") for request in server.requests}


def load_settings():
    frappe.db.commit()
    return frappe.get_single(SETTINGS)


def test_the_button_tests_unsaved_values_without_saving_them_or_sending_the_stored_key(
    desk, admin, model, other_server
):
    page = desk(admin.user, "erp-ai-settings")
    page.get_by_role("button", name="Test connection").wait_for()

    def enter_and_test(fieldname, value, expected_message):
        page.locator(f"[data-fieldname={fieldname}] input").fill(value)
        page.get_by_role("button", name="Test connection").click()
        expect(page.locator(".modal.show")).to_contain_text(expected_message, timeout=60_000)
        page.wait_for_function("cur_dialog?.display")
        page.locator(".modal.show .btn-modal-close").click()
        expect(page.locator(".modal-backdrop")).to_have_count(0)

    enter_and_test("base_url", other_server.url, "The saved API key was not sent")
    assert get_sent_keys(other_server) == {""}
    enter_and_test("api_key", other_server.key, "calls tools. Press Save")
    assert (load_settings().base_url, load_settings().get_password("api_key")) == (model.url, model.key)

    page.get_by_role("button", name="List models").click()
    page.locator(".modal.show select").select_option("small")
    page.get_by_role("button", name="Choose").click()
    expect(page.locator("[data-fieldname=model] input")).to_have_value("small")


def test_unsaved_values_use_the_stored_key_at_its_own_address(admin, model):
    model.respond, model.routes["/v1/models"] = TRIAL_CALL, list_models("large")
    assert admin.call("test_connection", values={"base_url": model.address, "model": "large", "api_key": MASK})["ok"]
    assert admin.call("list_models", base_url=model.url, api_key=MASK)["models"] == ["large"]
    assert get_sent_keys(model) == {model.key} and model.requests[0].body["model"] == "large"
    assert load_settings().model == model.name


def test_no_method_sends_the_stored_key_to_another_address(admin, model, other_server):
    model.respond, url = TRIAL_CALL, other_server.url
    override = {"role": "critic", "model": "strict", "base_url": url, "api_key": MASK, "name": SETTINGS}
    assert not admin.call("test_connection", values={"base_url": url})["ok"]
    assert not admin.call("test_connection", values={"base_url": url, "api_key": MASK, "api_key_url": ""})["ok"]
    assert "role critic" in admin.call("test_connection", values={"overrides": [override]})["message"]
    assert not admin.call("setup", base_url=url, model="large", api_key=MASK)["ok"]
    admin.call("list_models", base_url=url, api_key=MASK)
    assert len(other_server.requests) == 5 and get_sent_keys(other_server) == {""}


def test_a_saved_address_change_suspends_the_key_until_the_address_is_restored(admin, model, other_server):
    def save(**values):
        return admin.post("frappe.client.set_value", doctype=SETTINGS, name=SETTINGS, fieldname=values)

    model.respond = TRIAL_CALL
    assert "API key is not in use" in save(base_url=other_server.url).json()["_server_messages"]
    assert save(api_key_url="").ok and save(base_url="", model="").ok
    assert save(base_url=other_server.url, model="large").ok
    assert "was not sent" in admin.call("test_connection")["message"]
    assert get_sent_keys(other_server) == {""}

    save(base_url=model.url)
    assert admin.call("test_connection")["ok"]
    save(base_url=other_server.url, api_key=other_server.key)
    assert admin.call("test_connection")["ok"] and not load_settings().api_key_url


def test_the_key_of_an_override_stays_with_its_address(admin, model, other_server, configure):
    def get_override_keys():
        return {role: endpoint.api_key for role, endpoint in settings().overrides.items()}

    model.respond = TRIAL_CALL
    critic = {"role": "critic", "model": "strict", "api_key": "critic-key"}
    reasoner = {"role": "reasoner", "model": "deep", "base_url": other_server.url, "api_key": other_server.key}
    configure(overrides=[critic, reasoner])
    _, saved_reasoner = load_settings().as_dict(convert_dates_to_str=True).overrides
    assert admin.call("test_connection", values={"overrides": [saved_reasoner]})["ok"]

    doc = load_settings().update({"base_url": f"{model.address}/moved", "api_key": "new-key"})
    doc.overrides[1].base_url = f"{other_server.address}/moved"
    doc.save()
    assert get_override_keys() == {"critic": "new-key", "reasoner": ""}

    doc.update({"overrides": []}).save()
    doc.update({"overrides": [{**saved_reasoner, "__islocal": 1, "base_url": f"{other_server.address}/moved"}]}).save()
    assert get_override_keys() == {"reasoner": ""}


@pytest.mark.parametrize(
    "values", [{"base_url": "localhost"}, {"timeout": "soon"}, {"overrides": [{"role": "critic"}]}]
)
def test_invalid_unsaved_values_are_refused(admin, model, values):
    assert admin.post("test_connection", values=values).status_code == 417


def test_only_a_user_who_cannot_change_settings_is_referred_to_an_administrator(
    admin, client, model, configure, worker
):
    clerk = client(make_user())
    assert clerk.post("list_models", base_url=model.url).status_code == 403
    assert "Check the key in this form" in admin.call("setup", base_url=model.url, model="m", api_key="bad")["message"]
    for values in ({"api_key": "wrong"}, {"base_url": "", "model": ""}):
        configure(**values)
        message = admin.ask("Hello?")["ending"]["message"]
        assert "in ERP AI Settings" in message and "administrator" not in message
        assert "administrator" in clerk.ask("Hello?")["ending"]["message"]


def test_the_setup_form_lists_the_providers_models(desk, admin, configure, other_server):
    configure(base_url="", model="", api_key="")
    chat = ChatPage(desk(admin.user, "erp-ai"))
    field = chat.root.get_by_label
    field("Provider").select_option("Other")
    field("Address").fill(other_server.url)
    field("API key").fill(other_server.key)
    chat.button("List models").click()
    expect(field("Choose one").get_by_role("option")).to_have_text(["large", "small"], timeout=60_000)
    assert chat.serious_faults() == []
    field("Model", exact=True).fill("SM")
    expect(field("Choose one").get_by_role("option")).to_have_text(["small"])
    field("Choose one").select_option("small")
    chat.button("Test and save").click()
    expect(chat.root.locator(".erp-ai-success")).to_contain_text("small calls tools", timeout=60_000)
    assert load_settings().model == "small"
