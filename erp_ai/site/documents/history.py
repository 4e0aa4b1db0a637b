"""Who changed a document: the form's timeline, without the fields that this user may not read."""

import json
from typing import Any

import frappe
from frappe.desk.form.load import get_comments, get_versions

from erp_ai.site.documents.form import STATES, readable, shortened
from erp_ai.site.permissions.access import Access

MAX_COMMENTS = 10
MAX_CHANGES = 15  # in one save
MAX_VALUE = 100
MAX_COMMENT = 300


def history(access: Access, doc: Any) -> dict[str, Any]:
    # Both are side doors, which the document's own permission opens here. The admin's list still shuts them.
    kept_back = {doctype for doctype, _ in access.withheld.listed}
    versions = [] if "version" in kept_back else get_versions(doc)
    comments = [] if "comment" in kept_back else get_comments(doc.doctype, doc.name, ["Comment", "Workflow"])
    comments = sorted(comments, key=lambda comment: comment.creation)[-MAX_COMMENTS:]
    events = [(version, _summary(_changes(access, doc.doctype, json.loads(version.data)))) for version in versions]
    events += [(comment, f"{comment.comment_type}: {_text(comment.content, MAX_COMMENT)}") for comment in comments]
    events.append((doc, "created" if doc.get("creation") else ""))
    events.sort(key=lambda event: str(event[0].get("creation")), reverse=True)
    rows = [{"on": str(event.creation)[:19], "by": event.owner, "what": what} for event, what in events if what]
    note = "as on the form, only the latest 10 saves and comments; changes that the system made may be missing"
    return {"history": rows, "history (note)": note if doc.meta.track_changes else "changes are not tracked"}


def _changes(access: Access, doctype: str, version: dict[str, Any]) -> list[str]:
    tables = access.children(doctype)
    changes = _edits(access.fields(doctype), version.get("changed") or [])
    for table, index, _, edits in version.get("row_changed") or []:
        if table in tables:
            fields = access.fields(tables[table], doctype)
            changes += [f"{table} row {index + 1} {edit}" for edit in _edits(fields, edits)]
    for how in ("added", "removed"):
        changes += [f"{how} {table} row {row.get('idx')}" for table, row in version.get(how) or [] if table in tables]
    return changes


def _edits(fields: dict[str, Any], edits: list[list[Any]]) -> list[str]:
    def text(name: str, value: Any) -> str:
        return STATES.get(value, value) if name == "docstatus" else _text(value, MAX_VALUE) or "(empty)"

    real = (edit for edit in edits if edit[0] in fields and (edit[1] or edit[2]))  # Frappe records 0 becoming empty
    # The fields that people edit come before those that follow from them.
    readable_edits = sorted(real, key=lambda edit: _derived(fields[edit[0]]))
    return [f"{name}: {text(name, old)} → {text(name, new)}" for name, old, new in readable_edits]


def _derived(df: Any) -> bool:
    return bool(df.read_only or df.hidden) and df.fieldname not in ("status", "grand_total")


def _summary(changes: list[str]) -> str:
    more = [f"and {len(changes) - MAX_CHANGES} more"] if len(changes) > MAX_CHANGES else []
    return "; ".join(changes[:MAX_CHANGES] + more)


def _text(value: Any, limit: int) -> str:
    return str(shortened(readable(frappe.utils.cstr(value)), limit))
