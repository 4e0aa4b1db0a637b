import html
from typing import Any

import frappe
from frappe.model.document import Document

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.site import limits
from erp_ai.site.access import ADMIN_ROLE
from erp_ai.site.endpoints import Json, endpoint, refuse


class ERPAIVerifiedQuestion(Document):
    def validate(self) -> None:
        from erp_ai.site.verified_questions import (
            validate_form,
        )  # imports the agent, which opening a form does not need

        try:
            warnings = validate_form(self)
        except Fixable as error:
            # An invalid record can still be disabled, and one in an app's fixtures must not stop a migration.
            if self.enabled and not (frappe.flags.in_migrate or frappe.flags.in_install):
                refuse(str(error))
            warnings = [str(error)]
        for warning in warnings:
            frappe.msgprint(html.escape(warning), title=_("Saved with warnings"), indicator="orange")


@endpoint(changes=True, role=ADMIN_ROLE)
def try_question(form: Json[dict[str, str | None]], question: str) -> dict[str, Any]:
    """Answer `question` with the unsaved field values in `form`."""
    from erp_ai.site.verified_questions import try_form

    limits.admit_call()
    return try_form(frappe._dict(form or {}), question)
