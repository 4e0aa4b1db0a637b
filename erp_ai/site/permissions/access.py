"""One user's rights at one moment. Every tool that reads the site asks here first."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import frappe
from frappe import _
from frappe.permissions import get_role_permissions, get_user_permissions

from erp_ai.errors import Fixable, Refused
from erp_ai.site.permissions import catalogue, columns, controllers
from erp_ai.site.permissions.refusals import refusals
from erp_ai.site.permissions.rows import Right, build_child_row_rule, literals, row_rule
from erp_ai.site.permissions.withheld import Withheld
from erp_ai.sql.names import table_advice
from erp_ai.sql.scope import all_of

REPORT = "report:"


@dataclass(frozen=True)
class Rule:
    """Which rows of a table the user may read."""

    sql: str  # a condition on `tab<doctype>`; empty for all of them
    identity: str  # equal for equal rights, as documents come and go; it covers what the form opens too
    has_python_denials: bool = False  # a hook or a controller hides a document that the list shows


class Access:
    def __init__(self, time_limit: float) -> None:
        self.user = frappe.session.user
        if self.user == "Guest" or not frappe.db.sql("select 1 from tabUser where name = %s and enabled", self.user):
            raise Refused("Only a signed-in user whose account is enabled may read data.")
        self.time_limit = time_limit
        self.withheld = Withheld()
        self._names: dict[str, str] = {}
        self._rights: dict[str, Right | None] = {}
        self._holders: dict[str, dict[str, list[str]]] = {}
        self._columns: dict[str, dict[str, Any]] = {}
        self._indexes: dict[str, list[str]] = {}
        self._digests: dict[str, str] = {}
        self._rules: dict[str, Rule] = {}

    def doctype(self, name: str) -> str:
        """The exact name of a doctype that the user can read something of."""
        if name not in self._names:
            self._names[name] = self._readable(name)
        return self._names[name]

    def right(self, doctype: str) -> Right | None:
        """Of a doctype that is not a child table."""
        if doctype not in self._rights:
            role = get_role_permissions(doctype)
            right: Right | None = "read" if role.get("read") else "select" if role.get("select") else None
            if not right and frappe.share.get_shared(doctype, limit=1):
                right = "read"
            self._rights[doctype] = None if self.withheld.doctype(doctype) else right
        return self._rights[doctype]

    def document(self, doctype: str, name: str) -> Any:
        """A document that the user's form would open. It still has all its fields: pick them with `fields`."""
        doctype = self.doctype(doctype)
        meta = frappe.get_meta(doctype)
        if meta.istable:
            raise Fixable(
                f"{doctype} is a child table. Open the {' or '.join(self.holders(doctype))} that holds the row."
            )
        with refusals():
            try:
                document = frappe.get_doc(doctype, doctype if meta.issingle else str(name))
            except frappe.DoesNotExistError:
                document = None
            if document and controllers.opens(document):
                if "apply_fieldlevel_read_permissions" in controllers.overrides(doctype):
                    document.apply_fieldlevel_read_permissions()
                return document
        # One message for both, or it would tell which hidden documents exist.
        refusal = _("Insufficient Permission for {0}").format(f"{doctype} {name}")
        raise Refused(f"{refusal}, or there is no such document.")

    def fields(self, doctype: str, parent: str = "") -> dict[str, Any]:
        """What the form shows of a document that it opens, or of a child row in a document of `parent`."""
        return columns.form_fields(frappe.get_meta(doctype), frappe.get_meta(parent or doctype), self.withheld)

    def children(self, doctype: str) -> dict[str, str]:
        """The child tables that the form shows, by the field that holds them."""
        return columns.table_fields(frappe.get_meta(doctype), self.withheld)

    def holders(self, child: str) -> dict[str, list[str]]:
        """The doctypes in which the user can read rows of this child table, each with the fields that hold them."""
        if child not in self._holders:
            readable = (parent for parent in catalogue.holders(child) if self.right(parent) == "read")
            held = {parent: [f for f, held in self.children(parent).items() if held == child] for parent in readable}
            self._holders[child] = {parent: fields for parent, fields in held.items() if fields}
        return self._holders[child]

    def columns(self, doctype: str) -> dict[str, Any]:
        """The fields that the user may read in every row that they may read."""
        if doctype not in self._columns:
            meta = frappe.get_meta(doctype)
            if meta.istable:
                first, *others = (self.fields(doctype, parent) for parent in self.holders(doctype))
                shown = {name: df for name, df in first.items() if all(name in other for other in others)}
            elif self.right(doctype) == "select":
                shown = columns.search_fields(meta, self.withheld)
            else:
                shown = self.fields(doctype) | ({} if meta.issingle else columns.OF_PARENT)
            if not (meta.issingle or meta.is_virtual):
                stored = set(frappe.db.get_table_columns(doctype))
                shown = {name: df for name, df in shown.items() if name in stored and not df.is_virtual}
            self._columns[doctype] = shown
        return self._columns[doctype]

    def hidden_indexes(self, doctype: str) -> list[str]:
        if doctype not in self._indexes:
            self._indexes[doctype] = columns.hidden_indexes(frappe.get_meta(doctype), self.columns(doctype))
        return self._indexes[doctype]

    def why_no_sql(self, doctype: str) -> str:
        meta = frappe.get_meta(doctype)
        if meta.issingle:
            return f"{doctype} is a single document, not a table. Use get_document."
        if meta.is_virtual or (meta.istable and not self._stored_holders(doctype)):
            return f"{doctype} is not stored in the database. Use get_document or run_report."
        deciding = self._stored_holders(doctype) if meta.istable else [doctype]
        if any("apply_fieldlevel_read_permissions" in controllers.overrides(name) for name in deciding):
            return f"An app hides fields of {doctype} document by document. Use get_document or run_report."
        return ""

    def rule(self, doctype: str, joined: str = "") -> Rule:
        """For a child table, `joined` names a parent whose own rule the caller applies."""
        meta = frappe.get_meta(doctype)
        if meta.istable:
            return self._child_rule(doctype, joined)
        if doctype not in self._rules:
            with refusals():
                self._rules[doctype] = self._parent_rule(meta)
        return self._rules[doctype]

    def stamp(self, reads: Sequence[str]) -> str:
        for read in set(reads) - set(self._digests):
            self._digests[read] = _digest(self._facts(read))
        return _digest([self.user, *([read, self._digests[read]] for read in sorted(set(reads)))])

    def _readable(self, name: str) -> str:
        bare = name[3:] if name[:3].lower() == "tab" else name
        found = frappe.db.sql_list("select name from tabDocType where name in %s order by length(name)", [(name, bare)])
        if not found:
            readable = (entry.name for entry in catalogue.entries(self.withheld))
            raise Fixable(f"There is no doctype named {bare[:140]}. {table_advice(name[:140], readable)}")
        doctype: str = found[-1] if found[-1] == name else found[0]
        if reason := self.withheld.doctype(doctype):
            raise Refused(reason)
        if not (self.holders(doctype) if frappe.get_meta(doctype).istable else self.right(doctype)):
            raise Refused(_("Insufficient Permission for {0}").format(doctype))
        return doctype

    def _stored_holders(self, child: str) -> dict[str, list[str]]:
        return {name: fields for name, fields in self.holders(child).items() if not frappe.get_meta(name).is_virtual}

    def _parent_rule(self, meta: Any) -> Rule:
        right = self.right(meta.name)
        if not right:
            return Rule("FALSE", "FALSE")
        if meta.issingle:
            sql = "" if controllers.opens(frappe.get_doc(meta.name)) else "FALSE"
            return Rule(sql, sql)
        rule = row_rule(meta, right)
        if not controllers.needs_python(meta):
            return Rule(rule.header, rule.form)
        checked = controllers.sort_out(meta.name, right, self.time_limit)
        passed = f"`tab{meta.name}`.`name` IN ({literals(checked.readable)})" if checked.readable else "FALSE"
        return Rule(all_of(rule.header, passed), f"{rule.form} except {checked.unopened}", checked.hidden_count > 0)

    def _child_rule(self, child: str, joined: str) -> Rule:
        branches, identities = [], []
        for parent, fields in self._stored_holders(child).items():
            rule = self.rule(parent)
            held = f"parenttype = {literals([parent])} AND parentfield IN ({literals(fields)})"
            identities.append(f"{held} {rule.identity}")
            if frappe.get_meta(parent).issingle:
                held = all_of(held, rule.sql)
            else:
                if rule.sql and parent != joined:
                    held += f" AND parent IN (SELECT name FROM `tab{parent}` WHERE {rule.sql})"
                held = all_of(held, build_child_row_rule(frappe.get_meta(child), parent))
            branches.append(f"({held})")
        return Rule(" OR ".join(branches) or "FALSE", "\n".join(identities))

    def _facts(self, read: str) -> Any:
        """Everything that decides what the user gets from one doctype or report."""
        try:
            if read.startswith(REPORT):
                return self._report_facts(read.removeprefix(REPORT))
            doctype = self.doctype(read)
            meta = frappe.get_meta(doctype)
            shown: list[Any] = [list(self.columns(doctype)), self.right(doctype) == "read" and self.children(doctype)]
            # A document comes with the fields of its rows and its history, which these two decide.
            shown += [sorted(meta.get_permlevel_access("read")), sorted(self.withheld.listed)]
            if meta.is_virtual:
                return [shown, self._standing()]
            try:
                return [shown, self.rule(doctype).identity]
            except Refused:  # too many documents to check for SQL, though single ones can be opened
                return [shown, self._standing()]
        except Fixable as error:
            return type(error).__name__

    def _report_facts(self, name: str) -> Any:
        """A report can read anything, so any change to the user's rights counts."""
        if not frappe.db.exists("Report", name):
            return None
        report = frappe.get_doc("Report", name)
        role = get_role_permissions(report.ref_doctype)
        rights = [bool(report.is_permitted()), report.disabled, role.get("report"), role.get("if_owner")]
        return [rights, self._facts(report.ref_doctype), self._standing()]

    def _standing(self) -> Any:
        permissions = get_user_permissions(self.user)
        allowed = {(kind, str(one.doc), one.applicable_for or "") for kind in permissions for one in permissions[kind]}
        strict = frappe.get_system_settings("apply_strict_user_permissions")
        return [sorted(frappe.get_roles()), sorted(allowed), strict, sorted(self.withheld.listed)]


def _digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()[:32]
