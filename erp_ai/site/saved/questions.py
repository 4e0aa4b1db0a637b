"""The current user's saved questions, and those that others have shared."""

from collections.abc import Mapping
from typing import Any

import frappe
from frappe.utils import get_fullname

from erp_ai.chat.saving.question import SavedQuestion
from erp_ai.chat.service import Chat
from erp_ai.chat.store import MAX_TITLE
from erp_ai.errors import Refused, TurnError
from erp_ai.site.doctypes import SAVED_QUESTION, TURN
from erp_ai.site.profile import profile
from erp_ai.site.records import insert, new_name, transaction
from erp_ai.site.saved import subscriptions

MAX_SAVED = 500
PAGE = 50
UNKNOWN = "There is no such saved question. It may have been deleted, or is no longer shared."
_FIELDS = ["name", "user", "shared", "content"]


def load(saved: str) -> SavedQuestion:
    row = _row(saved)
    question = _question(row)
    question.borrowed |= row.user != frappe.session.user
    return question


def preview(chat: Chat, turn: str) -> dict[str, Any]:
    return _draft(chat, turn).described(profile())


def save(chat: Chat, turn: str, title: str | None, periods: Mapping[str, str]) -> dict[str, Any]:
    question, name, user = _draft(chat, turn).changed(title, periods, profile()), new_name(), frappe.session.user
    with transaction():
        if frappe.db.count(SAVED_QUESTION, {"user": user}) >= MAX_SAVED:
            raise TurnError("limit", f"You can save {MAX_SAVED} questions. Delete one first.")
        insert(SAVED_QUESTION, name, user=user, shared=0, **_columns(question))
    return described(name)


def listed(search: str, start: int) -> list[dict[str, Any]]:
    rows = frappe.db.sql(
        f"""SELECT {", ".join(_FIELDS)} FROM `tab{SAVED_QUESTION}`
        WHERE (user = %(user)s OR shared) AND LOCATE(%(search)s, title)
        ORDER BY user <> %(user)s, title, name LIMIT {PAGE} OFFSET %(start)s""",
        {"user": frappe.session.user, "search": search.strip()[:MAX_TITLE], "start": min(max(start, 0), 2**31)},
        as_dict=True,
    )
    return _described(rows)


def described(saved: str) -> dict[str, Any]:
    return _described([_row(saved)])[0]


def change(saved: str, title: str | None, periods: Mapping[str, str], shared: bool | None) -> dict[str, Any]:
    with transaction():
        row = _row(saved, own=True, lock=True)
        question = _question(row).changed(title, periods, profile())
        sharing = row.shared if shared is None else int(shared)
        if not sharing:  # before the update, because the notification names the title that was shared
            subscriptions.end_others(row.name, row.user)
        frappe.db.set_value(SAVED_QUESTION, row.name, {**_columns(question), "shared": sharing})
    return described(row.name)


@transaction()
def delete(saved: str) -> None:
    row = _row(saved, own=True, lock=True)
    _remove(row.name, row.user)


def subscribe(saved: str, schedule: dict[str, Any] | None) -> dict[str, Any]:
    with transaction():
        subscriptions.put(_row(saved, lock=True).name, schedule)
    return described(saved)


def forget_user(user: str) -> None:
    for saved in frappe.get_all(SAVED_QUESTION, {"user": user}, pluck="name"):
        _remove(saved, user)
    subscriptions.end(user=user)


def _remove(saved: str, owner: str) -> None:
    subscriptions.end_others(saved, owner)
    subscriptions.end(saved=saved)
    frappe.db.delete(SAVED_QUESTION, {"name": saved})


def _draft(chat: Chat, turn: str) -> SavedQuestion:
    from erp_ai.chat.saving.build import build  # brings in sqlglot

    found = chat.store.turn(turn)
    if found.request.saved:
        return load(found.request.saved)
    asked = frappe.get_all(TURN, {"conversation": found.conversation}, ["name", "creation"])
    return build(chat, found, {row.name: row.creation.date() for row in asked})


def _row(saved: str, own: bool = False, lock: bool = False) -> Any:
    row = frappe.db.get_value(SAVED_QUESTION, {"name": saved}, _FIELDS, as_dict=True, for_update=lock)
    if not row or not (row.shared or row.user == frappe.session.user):
        raise Refused(UNKNOWN)
    if own and row.user != frappe.session.user:
        raise Refused("Only its owner can change a saved question.")
    return row


def _question(row: Any) -> SavedQuestion:
    return SavedQuestion.model_validate_json(row.content)


def _columns(question: SavedQuestion) -> dict[str, str]:
    return {"title": question.title, "content": question.model_dump_json()}


def _described(rows: list[Any]) -> list[dict[str, Any]]:
    """The same for the owner as for every reader, but for their own schedule."""
    reader, schedules = profile(), subscriptions.mine()
    return [
        {
            "id": row.name,
            **_question(row).described(reader),
            "owner": get_fullname(row.user),
            "mine": row.user == frappe.session.user,
            "shared": bool(row.shared),
            "schedule": schedules.get(row.name),
        }
        for row in rows
    ]
