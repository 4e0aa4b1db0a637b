"""What questions have cost.

A question has a row for the chat model, and one more for each other model that helped with it.
"""

from datetime import date, timedelta
from typing import Any

import frappe

from erp_ai.agent.events import Failure
from erp_ai.chat.store import Turn
from erp_ai.site.doctypes import USAGE
from erp_ai.site.records import insert

GROUPS = {"Day": "DATE(creation)", "User": "user", "Model": "IFNULL(model, '')", "Total": "''"}


def record_usage(turn: Turn) -> None:
    """Only ever raises the figures: the request that stops a turn knows less of them than its job does."""
    ending = turn.ending
    outcome = ending.kind if isinstance(ending, Failure) else ending and ending.type
    failed = isinstance(ending, Failure) and not turn.cancelled
    frappe.db.sql(
        f"""UPDATE `tab{USAGE}` SET failed = IF(outcome IS NULL, %(failed)s, failed),
            outcome = COALESCE(outcome, %(outcome)s), seconds = GREATEST(seconds, %(seconds)s) WHERE name = %(name)s""",
        {"failed": failed, "outcome": outcome, "seconds": turn.seconds, "name": turn.id},
    )
    for position, (model, spent) in enumerate(turn.usage.by_model.items()):
        name = f"{turn.id}-{position}" if position else turn.id
        if position and not frappe.db.exists(USAGE, name) and (user := frappe.db.get_value(USAGE, turn.id, "user")):
            insert(USAGE, name, user=user, helper=1)
        frappe.db.sql(
            f"""UPDATE `tab{USAGE}` SET model = LEFT(%(model)s, 140), calls = GREATEST(calls, %(calls)s),
                input_tokens = GREATEST(input_tokens, %(input_tokens)s),
                output_tokens = GREATEST(output_tokens, %(output_tokens)s) WHERE name = %(name)s""",
            {**spent.model_dump(), "model": model, "name": name},
        )


def summary(group: str, first: date, last: date, only: dict[str, str]) -> list[Any]:
    """`only` may name a user and a model."""
    rows: list[Any] = frappe.db.sql(
        f"""SELECT {GROUPS[group]} AS label, SUM(NOT helper) AS questions, SUM(failed) AS failures, SUM(calls) AS calls,
            SUM(input_tokens) AS input_tokens, SUM(output_tokens) AS output_tokens,
            SUM(input_tokens + output_tokens) AS tokens, SUM(seconds) AS seconds,
            AVG(NULLIF(seconds, 0)) AS average_seconds
        FROM `tab{USAGE}` WHERE creation >= %(first)s AND creation < %(after)s
            AND (%(user)s = '' OR user = %(user)s) AND (%(model)s = '' OR model = %(model)s)
        GROUP BY label ORDER BY {"label" if group == "Day" else "tokens DESC, questions DESC, label"}""",
        {"user": "", "model": "", **only, "first": first, "after": last + timedelta(days=1)},
        as_dict=True,
    )
    return rows
