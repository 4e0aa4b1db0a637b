"""Desk notifications. Other people can read these rows, so private text is added only by `notification_titles`."""

import hashlib
import html

import frappe
from frappe.desk.doctype.notification_log.notification_log import set_notifications_as_unseen
from frappe.translate import get_user_lang

from erp_ai.site.access import may_chat
from erp_ai.site.doctypes import SAVED_QUESTION, TURN
from erp_ai.site.profile import desk
from erp_ai.site.records import insert

LOG = "Notification Log"
MAX_TITLE_LENGTH = 100

READY = "Your ERP AI answer is ready."
ASKS = "ERP AI has a question about what you asked."
FAILED = "ERP AI could not answer your question."
REPORT_READY = "Your scheduled ERP AI report is ready."
ALERT = "Your ERP AI alert has found rows."
REPORT_FAILED = "Your scheduled ERP AI report failed."
COPY_FAILED = "An ERP AI question that you shared failed for a subscriber."
NOT_MAILED = (
    "Your scheduled ERP AI report could not be emailed. An administrator should check the outgoing Email Account."
)
MAYBE_NOT_MAILED = "Emailing your scheduled ERP AI report was interrupted, so the email may not arrive."
WITHDRAWN = "An ERP AI question that you subscribed to was deleted or is no longer shared, so its schedule has ended."


def path(route: str = "saved") -> str:
    """The chat's page shows a conversation by its id, the saved questions, or `saved/<id>`."""
    return f"{desk()}/erp-ai/{route}"


def format_subject(subject: str, title: str) -> str:
    """Return the HTML of `subject` under a heading with the plain text `title`, if there is one."""
    title = " ".join(title.split())
    if len(title) > MAX_TITLE_LENGTH:
        title = f"{title[:MAX_TITLE_LENGTH]}…"
    return f'<b dir="auto">{html.escape(title)}</b><br>{subject}' if title else subject


def notify(user: str, sentence: str, key: str, route: str = "saved", turn: str = "", shared_title: str = "") -> None:
    """Notify `user` once for each `key`, as part of the caller's transaction.

    Pass either the id of the user's `turn`, or `shared_title`, which is stored and so must be of a shared question.
    """
    name = hashlib.sha256(f"{user} {sentence} {key}".encode()).hexdigest()[:20]
    if may_chat(user) and not frappe.db.exists(LOG, {"name": name}):
        subject = format_subject(frappe._(sentence, lang=get_user_lang(user)), shared_title)
        about = {"document_type": TURN if turn else SAVED_QUESTION, "document_name": turn, "link": path(route)}
        insert(LOG, name, type="Alert", for_user=user, from_user=user, subject=subject, **about)
        set_notifications_as_unseen(user)
        frappe.publish_realtime("notification", room=frappe.realtime.get_user_room(user), after_commit=True)
