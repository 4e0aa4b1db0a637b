"""Trying a model for an admin. This is the one place where a web worker waits on a provider, so the wait is short."""

from collections.abc import Iterable
from typing import Any

import frappe
from pydantic import BaseModel, Field

from erp_ai.errors import TurnError, validated
from erp_ai.language import _
from erp_ai.llm.endpoint import Endpoint, Role
from erp_ai.site.api_keys import bind_api_keys
from erp_ai.site.doctypes import SETTINGS
from erp_ai.site.settings import build_endpoints, settings, stored

LONGEST_WAIT = 25
INCOMPLETE = {"ok": False, "message": "Give a base URL and a model first."}
FORM_LOCATION = "this form"
KEY_NOT_SENT = "The saved API key was not sent, because it was entered for another address. Enter this address's key."


class ConnectionValues(BaseModel):
    """The fields that ERP AI Settings and its override rows share. Other fields of the form are ignored."""

    base_url: str | None = None
    model: str | None = None
    api_key: str | None = None
    timeout: int | None = Field(default=None, ge=0)
    context_tokens: int | None = Field(default=None, ge=0)


class OverrideValues(ConnectionValues):
    name: str | None = None
    role: Role
    model: str = Field(min_length=1)


class SettingsValues(ConnectionValues):
    temperature: float | None = Field(default=None, ge=0)
    overrides: list[OverrideValues] = []


def test_saved() -> dict[str, Any]:
    return _test_document(stored(), SETTINGS)


def test_unsaved(values: dict[str, Any]) -> dict[str, Any]:
    """Test ERP AI Settings with `values` applied, and save nothing."""
    doc = frappe.get_single(SETTINGS).update(validated(SettingsValues, values).model_dump(exclude_unset=True))
    doc.validate()
    return _test_document(doc, _(FORM_LOCATION))


def save_if_working(base_url: str, model: str, api_key: str) -> dict[str, Any]:
    doc = frappe.get_single(SETTINGS)
    doc.update({"base_url": base_url, "model": model, "api_key": api_key.strip()})
    doc.validate()
    if not doc.base_url:
        return INCOMPLETE
    outcome = _try(build_endpoints(doc, _(FORM_LOCATION))[0])
    if outcome["ok"]:
        doc.save()
    return _add_key_notice(outcome, [doc])


def list_models(base_url: str, api_key: str) -> dict[str, Any]:
    """List the models at `base_url`. A masked `api_key` selects the saved key, if that belongs to `base_url`."""
    from erp_ai.llm.model_list import fetch_model_names

    doc = frappe.get_single(SETTINGS).update({"base_url": base_url, "api_key": api_key.strip()})
    bind_api_keys(doc, frappe.get_single(SETTINGS))
    try:
        return {"ok": True, "message": "", "models": fetch_model_names(build_endpoints(doc, _(FORM_LOCATION))[0])}
    except TurnError as error:
        return _add_key_notice({"ok": False, "message": error.message, "models": []}, [doc])


def _test_document(doc: Any, settings_location: str) -> dict[str, Any]:
    """Test the main model, then each role's, up to the first that fails."""
    main, overrides = build_endpoints(doc, settings_location)
    if not (main.base_url and main.model):
        return INCOMPLETE
    messages = []
    for endpoint in dict.fromkeys([main, *overrides.values()]):
        outcome = _try(endpoint)
        if not outcome["ok"]:
            if endpoint == main:
                return _add_key_notice(outcome, [doc])
            rows = [row for row in doc.overrides if overrides[row.role] == endpoint]
            message = _("The override for the role {0} failed. {1}", rows[0].role, outcome["message"])
            return _add_key_notice({"ok": False, "message": message}, rows)
        messages.append(outcome["message"])
    return {"ok": True, "message": " ".join(messages)}


def _add_key_notice(outcome: dict[str, Any], rows: Iterable[Any]) -> dict[str, Any]:
    if outcome["ok"] or not any(row.get("api_key_url") for row in rows):
        return outcome
    return {**outcome, "message": f"{_(KEY_NOT_SENT)} {outcome['message']}"}


def _try(target: Endpoint) -> dict[str, Any]:
    from erp_ai.llm.probe import probe  # brings in openai, which a web worker otherwise never needs

    found = probe(target.model_copy(update={"timeout": min(target.timeout, LONGEST_WAIT)}), settings().learned)
    return {"ok": found.connected, "message": found.message}
