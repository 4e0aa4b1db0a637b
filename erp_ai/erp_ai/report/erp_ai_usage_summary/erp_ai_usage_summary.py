"""Usage by day, user or model. The workspace's cards and charts are this report too."""

from datetime import date, timedelta
from typing import Any

import frappe
from frappe import _
from frappe.utils import getdate

from erp_ai.site.usage import GROUPS, summary

DAYS = 30
MOST_DAYS_DRAWN = 366
MOST_BARS = 10


def execute(filters: dict[str, Any] | None = None) -> tuple[Any, ...]:
    filters = filters or {}
    group = filters.get("group_by") or "Day"
    last = getdate(filters.get("to_date") or None)
    first = getdate(filters.get("from_date") or last - timedelta(days=DAYS - 1))
    if group not in GROUPS:
        frappe.throw(_("Group by Day, User, Model or Total."))
    if first > last:
        frappe.throw(_("From Date must be before To Date"))
    rows = summary(group, first, last, {name: str(filters.get(name) or "") for name in ("user", "model")})
    for row in rows:
        row.label = row.label or (_("No model") if group == "Model" else _("Total"))
    chart = _daily_chart(rows, first, last) if group == "Day" else _ranking(rows[:MOST_BARS])
    return _columns(group), rows, None, chart


def _columns(group: str) -> list[dict[str, Any]]:
    kinds = {"Day": {"fieldtype": "Date"}, "User": {"fieldtype": "Link", "options": "User"}}
    counts = {
        "questions": _("Questions"),
        "failures": _("Failures"),
        "calls": _("Model Calls"),
        "input_tokens": _("Input Tokens"),
        "output_tokens": _("Output Tokens"),
        "tokens": _("Tokens"),
    }
    times = {"seconds": _("Seconds"), "average_seconds": _("Seconds Each")}
    return [
        {"fieldname": "label", "label": _(group), "fieldtype": "Data", "width": 180, **kinds.get(group, {})},
        *({"fieldname": name, "label": label, "fieldtype": "Int", "width": 130} for name, label in counts.items()),
        *(
            {"fieldname": name, "label": label, "fieldtype": "Float", "precision": 1, "width": 120}
            for name, label in times.items()
        ),
    ]


def _daily_chart(rows: list[Any], first: date, last: date) -> dict[str, Any]:
    """With the days on which nobody asked."""
    days = [last - timedelta(days=ago) for ago in reversed(range(min((last - first).days + 1, MOST_DAYS_DRAWN)))]
    by_day = {row.label: row for row in rows}
    datasets = [
        {"name": name, "values": [by_day.get(day, {}).get(field, 0) for day in days]}
        for name, field in ((_("Questions"), "questions"), (_("Failures"), "failures"))
    ]
    data = {"labels": [str(day.day) for day in days], "datasets": datasets}  # a report has no room for whole dates
    return {"type": "line", "data": data, "colors": ["blue", "red"]}


def _ranking(rows: list[Any]) -> dict[str, Any]:
    datasets = [{"name": _("Tokens"), "values": [row.tokens for row in rows]}]
    return {"type": "bar", "data": {"labels": [row.label for row in rows], "datasets": datasets}, "colors": ["blue"]}
