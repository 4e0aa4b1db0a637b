import frappe
from frappe.model.document import Document

from erp_ai.errors import Fixable, TurnError
from erp_ai.language import _
from erp_ai.llm.address import locate
from erp_ai.site.api_keys import bind_api_keys
from erp_ai.site.endpoints import refuse


class ERPAISettings(Document):
    def validate(self) -> None:
        for row in (self, *self.overrides):
            row.base_url, row.model = (row.base_url or "").strip(), (row.model or "").strip()
            if row.base_url:
                _check_address(row.base_url)
        if bool(self.base_url) != bool(self.model):
            refuse("Give both a base URL and a model, or neither.")
        for field in ("max_rounds", "timeout", "context_tokens", "sql_attempts", "critic_rounds"):
            if (self.get(field) or 0) < 1:
                refuse(f"{self.meta.get_label(field)} must be at least 1.")
        self._check_withheld()
        bind_api_keys(self, frappe.get_single(self.doctype))

    def on_update(self) -> None:
        if any(row.api_key_url and (row.base_url or self.base_url) for row in (self, *self.overrides)):
            message = _("A saved API key is not in use, because its address changed. Enter the new address's key.")
            frappe.msgprint(message, indicator="orange")

    def _check_withheld(self) -> None:
        from erp_ai.site.permissions.withheld import check  # every request loads this module; few need sqlglot

        try:
            check(self.withheld or "")
        except Fixable as error:
            refuse(str(error))


def _check_address(url: str) -> None:
    try:
        locate(url)
    except TurnError as error:
        refuse(error.message)
