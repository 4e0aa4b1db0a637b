"""The chat service for the current Frappe user."""

import frappe

from erp_ai.chat.service import Chat
from erp_ai.site.log import get_failure_message, log
from erp_ai.site.notes import notes
from erp_ai.site.saved import questions
from erp_ai.site.settings import settings
from erp_ai.site.store import SiteStore
from erp_ai.source import Source

SECONDS_IN_A_REQUEST = 10
SECONDS_IN_A_JOB = 60
SECONDS_IN_THE_BACKGROUND = 900


def chat(time_limit: float = SECONDS_IN_A_REQUEST) -> Chat:
    """`time_limit` is for each statement."""

    def open_source() -> Source:
        from erp_ai.site.audit import AuditedSource  # brings in sqlglot, which sending and polling do not need

        source = AuditedSource(time_limit)
        if frappe.request:
            frappe.request.after_response.add(source.close)
        elif frappe.job:
            frappe.job.after_job.add(source.close)
        return source

    store = SiteStore(frappe.session.user)
    return Chat(store, open_source, settings, notes, log, questions.load, get_failure_message=get_failure_message)
