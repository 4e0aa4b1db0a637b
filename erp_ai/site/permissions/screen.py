"""What a report may pass on. Its columns name no source, so the statements that it ran are examined too."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

import frappe
from frappe.model import data_fieldtypes

from erp_ai.errors import Refused
from erp_ai.secret_names import is_secret_name
from erp_ai.site.permissions import catalogue
from erp_ai.site.permissions.access import Access
from erp_ai.site.permissions.code_names import find_code_names
from erp_ai.site.permissions.withheld import SIDE_DOORS

TABLE = re.compile(r"""[`"]tab([^`"]+)[`"]|\btab(\w+)""")
SELECT_ALL = re.compile(r"(select|[.,])\s*\*", re.IGNORECASE)
# ERPNext loads these to look up an exchange rate.
EXCHANGE_RATE_SETTINGS = ("Currency Exchange Settings", "Currency Exchange Settings Details")
SECRET_TABLES = re.compile(r"\b(__Auth|tabSessions)\b")
# These hold the values of any doctype, under no field's name.
POOLED_TABLES = re.compile(r"\b(tabSingles|__global_search|__UserSettings)\b")


class Screen:
    def __init__(
        self, access: Access, report: Any, statements: Collection[str], cached_doctypes: Collection[str]
    ) -> None:
        """Raises `Refused` if the report read a withheld doctype, with `statements` or among `cached_doctypes`."""
        self._access, self._report = access, report
        self._known = set(frappe.get_all("DocType", pluck="name"))
        self.reads = {text: {a or b for a, b in TABLE.findall(text)} & self._known for text in statements}
        self.doctypes: set[str] = {report.ref_doctype}.union(*self.reads.values())
        if any(map(SECRET_TABLES.search, statements)):
            raise self._refusal("It reads credentials.")
        if report.report_type == "Query Report" and any(map(POOLED_TABLES.search, statements)):
            raise self._refusal("It reads a table that holds settings or copies of documents, whatever is withheld.")
        for doctype in sorted(self.doctypes):
            if not self._excused(doctype) and (reason := access.withheld.doctype(doctype) or self._held_back(doctype)):
                raise self._refusal(reason)
        self._loaded_doctypes = (set(cached_doctypes) & self._known).union(
            *(doctypes for text, doctypes in self.reads.items() if SELECT_ALL.search(text))
        )
        if any("tabSingles" in text for text in statements):
            singles = frappe.get_all("DocType", {"issingle": 1}, pluck="name")
            listed = {doctype for doctype, _ in access.withheld.listed}
            self._loaded_doctypes.update(
                name for name in singles if name.lower() in listed and self._names_doctype(name)
            )
        for doctype in sorted(self._loaded_doctypes):
            if (doctype.lower(), "") in access.withheld.listed:
                raise self._refusal(access.withheld.doctype(doctype))

    @cached_property
    def _code_names(self) -> set[str]:
        return find_code_names(self._report)

    def _names_doctype(self, doctype: str) -> bool:
        return self._code_names.issuperset(doctype.split())

    def columns(self, columns: list[Any]) -> list[Any]:
        """Those that may pass. Raises `Refused` if a withheld field may have gone into one of them."""
        withheld = self._access.withheld
        linked = {column.options for column in columns if column.fieldtype == "Link"} & self._known
        added = {column.doctype for column in columns if column.doctype} & self._known  # to a Custom Report
        fields = {doctype: self._withheld_fields(doctype) for doctype in self.doctypes | linked | added}
        barred = {*withheld.fieldnames, *_names(df for each in fields.values() for df in each), *self._unreadable()}

        def passes(column: Any) -> bool:
            doctype = column.doctype or (column.options if column.fieldtype == "Link" else "")
            secret = column.fieldtype == "Password" or is_secret_name(column.fieldname)
            if doctype in self._known and withheld.doctype(doctype):
                return False
            if column.doctype in added and column.fieldname.split("-")[0] not in self._access.fields(column.doctype):
                return False
            return not secret and not _names([column]) & barred

        passed = [column for column in columns if passes(column)]
        dropped = _names(column for column in columns if not passes(column))
        for text, doctypes in self.reads.items():
            for df in (df for doctype in doctypes for df in fields[doctype]):
                uses = re.findall(rf"""(\bas\s+[`"']?)?\b{df.fieldname}\b""", text, re.IGNORECASE).count("")
                if uses > bool(_names([df]) & dropped):
                    raise self._refusal(f"It uses {df.parent}.{df.fieldname}, which is kept from the assistant.")
        loaded_doctypes = self._loaded_doctypes - set(filter(self._excused, EXCHANGE_RATE_SETTINGS))
        for df in (df for doctype in sorted(loaded_doctypes) for df in self._withheld_fields(doctype)):
            if df.fieldname in self._code_names and not _names([df]) & dropped:
                raise self._refusal(f"It may use {df.parent}.{df.fieldname}, which is kept from the assistant.")
        return passed

    def _held_back(self, child: str) -> str:
        """Why not these child rows, if they may be those of a withheld doctype or table field."""
        if not frappe.get_meta(child).istable:
            return ""
        reasons = {parent: self._why_not_under(parent, child) for parent in catalogue.holders(child)}
        # Doctypes can share a child table. The rows are taken to be those of the ones that the report names.
        named = [name for name in reasons if name in self.doctypes or any(name in text for text in self.reads)]
        return next(filter(None, (reasons[parent] for parent in named or reasons)), "")

    def _why_not_under(self, parent: str, child: str) -> str:
        withheld = self._access.withheld
        for df in frappe.get_meta(parent).get_table_fields():
            if df.options == child and withheld.field(parent, df.fieldname):
                return f"It uses {parent}.{df.fieldname}, which is kept from the assistant."
        return "" if self._excused(parent) else withheld.doctype(parent)

    def _excused(self, doctype: str) -> bool:
        """Frappe itself looks up defaults and shares. A report that an app ships may count emails, as in the desk."""
        if self._report.report_type == "Query Report" or (doctype.lower(), "") in self._access.withheld.listed:
            return False
        if doctype in EXCHANGE_RATE_SETTINGS and self._report.is_standard == "Yes":
            return True
        if doctype in self._access.withheld.unclassified_doctypes:
            return True  # a newer Frappe may read it for itself, as it does the metadata tables
        return doctype in ("DefaultValue", "DocShare") or (doctype in SIDE_DOORS and self._report.is_standard == "Yes")

    def _withheld_fields(self, doctype: str) -> list[Any]:
        meta = frappe.get_meta(doctype)
        return [df for df in meta.fields if self._access.withheld.docfield(meta, df)]

    def _unreadable(self) -> set[str]:
        """Fields of the report's own doctype that its form hides or masks for this user."""
        doctype = self._report.ref_doctype
        stored = {df.fieldname for df in frappe.get_meta(doctype).fields if df.fieldtype in data_fieldtypes}
        return stored - self._access.fields(doctype).keys()

    def _refusal(self, reason: str) -> Refused:
        return Refused(f"{self._report.name} cannot be run here. {reason}")


def _names(fields: Iterable[Any]) -> set[str]:
    return {frappe.scrub(name) for df in fields for name in (df.fieldname, df.label) if name}
