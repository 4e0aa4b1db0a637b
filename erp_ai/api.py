"""The RPC methods: see docs/api.md. Arguments are checked against the annotations."""

from typing import Any

import frappe

from erp_ai.chat.store import Rating
from erp_ai.site import describe, limits, model_setup
from erp_ai.site.access import ADMIN_ROLE
from erp_ai.site.chat import chat
from erp_ai.site.endpoints import Json, OrNone, endpoint
from erp_ai.site.saved import delivery_warnings, questions


@endpoint()
def start(page: Json[dict[str, Any]] = None) -> dict[str, Any]:
    return chat().start(page)


@endpoint(changes=True)
def send(
    message: str = "",
    conversation: str | None = None,
    page: Json[dict[str, Any]] = None,
    check: bool = False,
    key: str | None = None,
    replace: str | None = None,
    background: bool = False,
    saved: str | None = None,
) -> dict[str, str]:
    return chat().send(message, conversation, page, check, key, replace, background, saved)


@endpoint()
def events(turn: str, after: int = 0) -> dict[str, Any]:
    return chat().events(turn, after)


@endpoint(changes=True)
def cancel(turn: str) -> None:
    chat().cancel(turn)


@endpoint()
def conversations(search: str | None = None, start: int = 0) -> list[dict[str, Any]]:
    return chat().conversations(search or "", start)


@endpoint()
def conversation(conversation: str) -> list[dict[str, Any]]:
    return chat().conversation(conversation)


@endpoint(changes=True)
def rename(conversation: str, title: str) -> None:
    chat().rename(conversation, title)


@endpoint(changes=True)
def delete(conversation: str) -> None:
    chat().delete(conversation)


@endpoint(changes=True)
def feedback(turn: str, rating: OrNone[Rating] = None, comment: str | None = None) -> None:
    chat().feedback(turn, rating, comment or "")


@endpoint()
def result_page(
    conversation: str,
    result: str,
    start: int = 0,
    sort: OrNone[str] = None,
    descending: bool = False,
    columns: Json[list[str]] = None,
    limit: OrNone[int] = None,
) -> dict[str, str]:
    return chat().result_page(conversation, result, start, sort, descending, columns, limit)


@endpoint()
def export_refusal(conversation: str, result: str) -> str:
    return chat().export_refusal(conversation, result)


@endpoint()
def export(conversation: str, result: str, format: str = "csv", limit: OrNone[int] = None) -> None:
    limits.admit_call()
    content = chat().export(conversation, result, format, limit)
    frappe.response.update(type="download", filename=f"result.{format}", filecontent=content)


@endpoint()
def preview_saved(turn: str) -> dict[str, Any]:
    limits.admit_call()
    return questions.preview(chat(), turn)


@endpoint(changes=True)
def save(turn: str, title: str | None = None, periods: Json[dict[str, str]] = None) -> dict[str, Any]:
    limits.admit_call()
    return questions.save(chat(), turn, title, periods or {})


@endpoint()
def saved(search: str | None = None, start: int = 0) -> list[dict[str, Any]]:
    return questions.listed(search or "", start)


@endpoint(changes=True)
def change_saved(
    saved: str, title: str | None = None, periods: Json[dict[str, str]] = None, shared: OrNone[bool] = None
) -> dict[str, Any]:
    return questions.change(saved, title, periods or {}, shared)


@endpoint(changes=True)
def delete_saved(saved: str) -> None:
    questions.delete(saved)


@endpoint(changes=True)
def subscribe(saved: str, schedule: Json[dict[str, Any]]) -> dict[str, Any]:
    return questions.subscribe(saved, schedule)


@endpoint()
def get_delivery_warnings(saved: str) -> list[str]:
    limits.admit_call()
    return delivery_warnings.get_delivery_warnings(chat(), saved)


@endpoint()
def query(sql: str) -> dict[str, Any]:
    limits.admit_call()
    return chat().query(sql)


@endpoint()
def run_tool(name: str, arguments: dict[str, Any] | str | None = None) -> dict[str, str]:
    limits.admit_call()
    return chat().run_tool(name, arguments or {})


@endpoint(changes=True, role=ADMIN_ROLE)
def test_connection(values: Json[dict[str, Any]] = None) -> dict[str, Any]:
    return model_setup.test_unsaved(values) if values else model_setup.test_saved()


@endpoint(changes=True, role=ADMIN_ROLE)
def list_models(base_url: str, api_key: str | None = None) -> dict[str, Any]:
    return model_setup.list_models(base_url, api_key or "")


@endpoint(changes=True, role=ADMIN_ROLE)
def setup(base_url: str, model: str, api_key: str | None = None) -> dict[str, Any]:
    return model_setup.save_if_working(base_url, model, api_key or "")


@endpoint(changes=True, role=ADMIN_ROLE)
def draft_schema_notes() -> None:
    describe.enqueue()
