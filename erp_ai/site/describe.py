"""Drafting the schema notes in the background, from what the admin who asked can read."""

import html

import frappe

from erp_ai.errors import Fixable, TurnError, bare_traceback
from erp_ai.site.chat import SECONDS_IN_A_JOB, chat
from erp_ai.site.doctypes import SETTINGS
from erp_ai.site.log import ADMINISTRATOR_FAILED, log
from erp_ai.site.records import transaction
from erp_ai.site.settings import settings


def enqueue() -> None:
    frappe.enqueue(draft, "long", job_id="erp_ai-describe", deduplicate=True, admin=frappe.session.user)


def draft(admin: str) -> None:
    frappe.set_user(admin)  # a job that Frappe retries starts as Administrator
    try:
        outcome = _draft()
    except (Fixable, TurnError) as error:
        outcome = f"The schema notes were not drafted. {error}"
    except Exception as error:
        log(bare_traceback(error))
        outcome = ADMINISTRATOR_FAILED
    about = {"document_type": SETTINGS, "document_name": SETTINGS}
    notification = {"doctype": "Notification Log", "type": "Alert", "for_user": admin, "subject": html.escape(outcome)}
    frappe.get_doc(notification | about).insert(ignore_permissions=True)


def _draft() -> str:
    from erp_ai.knowledge.describer import describe
    from erp_ai.llm.models import Models

    chosen, before = settings(), frappe.get_single(SETTINGS).schema_notes or ""
    models = Models(chosen.endpoint, chosen.overrides, chosen.learned) if chosen.endpoint else None
    drafted = describe(chat(SECONDS_IN_A_JOB).source, models, before)
    with transaction():
        doc = frappe.get_single(SETTINGS)
        if (doc.schema_notes or "") != before:
            raise Fixable("Someone edited them meanwhile. Draft them again.")
        doc.update({"schema_notes": drafted}).save()
    return "The schema notes are drafted. Read them over in ERP AI Settings."
