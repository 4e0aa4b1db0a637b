"""The glossary, verified questions and schema notes that admins keep in the desk."""

import json
from contextlib import suppress
from typing import Any

import frappe

from erp_ai.errors import Fixable, validated
from erp_ai.knowledge.notes import Notes, VerifiedQuestion
from erp_ai.site.doctypes import GLOSSARY_TERM, VERIFIED_QUESTION
from erp_ai.site.settings import stored


def notes() -> Notes:
    return Notes(
        glossary=dict(frappe.get_all(GLOSSARY_TERM, fields=["term", "meaning"], order_by="term", as_list=True)),
        verified=list(get_verified_questions().values()),
        schema=stored().schema_notes or "",
    )


def get_verified_questions() -> dict[str, VerifiedQuestion]:
    """Return the enabled questions by title, oldest first, without any that was stored malformed."""
    questions = {}
    for row in frappe.get_all(VERIFIED_QUESTION, {"enabled": 1}, ["*"], order_by="creation"):
        with suppress(Fixable):
            questions[row.name] = verified_question(row)
    return questions


def verified_question(row: Any) -> VerifiedQuestion:
    """Raises `Fixable` for one that could never run."""
    calls = _json(row, "calls", [])
    if (row.sql or "").strip():
        calls.insert(0, {"tool": "query", "arguments": {"sql": row.sql}})
    if not calls:
        raise Fixable("Give SQL or a tool call.")
    if not (phrasings := [line.strip() for line in (row.phrasings or "").splitlines() if line.strip()]):
        raise Fixable("Give at least one phrasing.")
    question = {
        "phrasings": phrasings,
        "parameters": _json(row, "parameters", {}),
        "example": row.example or "",
        "calls": calls,
        "answer": row.answer,
    }
    return validated(VerifiedQuestion, question)


def _json(row: Any, field: str, empty: Any) -> Any:
    text = (row.get(field) or "").strip()
    try:
        value = json.loads(text) if text else empty
    except ValueError as error:
        raise Fixable(f"{field}: this is not valid JSON: {error}") from None
    if not isinstance(value, type(empty)):
        raise Fixable(f"{field}: should have the form {json.dumps(empty)}")
    return value
