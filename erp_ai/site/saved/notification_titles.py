"""Names the question in a desk notification when its owner reads it.

Notification Log rows can be shared and outlive their conversation, so they store only a sentence and a turn id.
"""

from contextlib import suppress
from typing import Any

import frappe
from frappe.desk.doctype.notification_log import notification_log

from erp_ai.errors import Refused
from erp_ai.site.access import ROLE, has_role
from erp_ai.site.doctypes import CONVERSATION, TURN
from erp_ai.site.saved.notices import format_subject
from erp_ai.site.store import SiteStore


@frappe.whitelist()
def get_notification_logs(limit: int = 20) -> Any:
    """Replace Frappe's method of this name, which fills the desk's notification list."""
    response = notification_log.get_notification_logs(limit)
    for log in response["notification_logs"]:
        if log.document_type in (TURN, CONVERSATION) and has_role(ROLE):
            log.subject = format_subject(log.subject, _get_title(log))
            # Frappe 16 lets the browser cache this response, and the next user of that browser would get it.
            if (headers := getattr(frappe.local, "response_headers", None)) is not None:
                headers.set("Cache-Control", "no-store")
    return response


def _get_title(log: Any) -> str:
    """Return the question of the turn in `log`, else its conversation's title, or "" if the user owns neither."""
    user = frappe.session.user
    if log.document_name:
        with suppress(Refused):
            return SiteStore(user).turn(log.document_name).request.message
    conversation = (log.link or "").rpartition("/")[2]
    return frappe.db.get_value(CONVERSATION, {"name": conversation, "user": user}, "title") or ""
