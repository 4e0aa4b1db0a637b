"""Validating and trying the form of a verified question, as the signed-in user."""

from contextlib import closing
from typing import Any

import frappe

from erp_ai.agent.verified_trial import answer_question, validate_question
from erp_ai.errors import Refused
from erp_ai.results import Field
from erp_ai.site.chat import SECONDS_IN_A_REQUEST, chat
from erp_ai.site.log import log
from erp_ai.site.notes import get_verified_questions, verified_question
from erp_ai.site.schema import KINDS
from erp_ai.site.source import SiteSource
from erp_ai.source import Table


class SchemaSource(SiteSource):
    """Also describes doctypes that the user may not read, as a System Manager may not read invoices. Never queried."""

    def describe(self, name: str) -> Table:
        try:
            return super().describe(name)
        except Refused:
            doctype = frappe.db.exists("DocType", {"name": ("in", (name, name.removeprefix("tab")))})
            if not doctype:
                raise
        meta = frappe.get_meta(doctype)
        if meta.issingle or meta.is_virtual:
            return Table(doctype, "", ())
        fields = tuple(_describe_column(meta, column) for column in frappe.db.get_table_columns(doctype))
        return Table(doctype, f"tab{doctype}", fields, parents=("",) if meta.istable else ())


def _describe_column(meta: Any, column: str) -> Field:
    if not (docfield := meta.get_field(column)):
        return Field(column)
    link = docfield.options if docfield.fieldtype == "Link" else ""
    return Field(column, KINDS.get(docfield.fieldtype, "text"), link=link)


def validate_form(form: Any) -> list[str]:
    """Return the warnings about the values in `form`, or raise `Fixable`.

    The source is not the audited one, which commits: this runs within the transaction of a save, and shows no rows.
    """
    others = {title: each for title, each in get_verified_questions().items() if title != form.get("name")}
    with closing(SiteSource(SECONDS_IN_A_REQUEST)) as source:
        return validate_question(verified_question(form), others, source, SchemaSource())


def try_form(form: Any, question: str) -> dict[str, Any]:
    """Return the `html` of the answer that the values in `form` give to `question`, and the `warnings` about them."""
    warnings = validate_form(form)
    return {"html": answer_question(verified_question(form), question, chat().source, log).html, "warnings": warnings}
