"""The documents that the form's Connections tab leads to. They are read with scoped SQL, like any other rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import frappe
from frappe.desk.form.linked_with import get_linked_fields

from erp_ai.errors import Refused
from erp_ai.results import Record
from erp_ai.site.documents.currencies import FieldCurrencies, get_currency_option, get_deciding_fields
from erp_ai.site.documents.form import STATES, named_records, shown
from erp_ai.site.permissions.rows import literals
from erp_ai.source import Table

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

CANCELLED = 2
MAX_DOCTYPES = 30
MAX_LINKED = 10  # of one doctype
SUMMARY = (
    *("name", "docstatus", "status", "posting_date", "transaction_date", "is_return", "currency", "grand_total"),
    *("party_account_currency", "outstanding_amount", "per_delivered", "per_received", "per_billed"),
    *("paid_from_account_currency", "paid_amount"),
)


class Links:
    def __init__(self, source: "SiteSource", doc: Any) -> None:
        self._source, self._doc = source, doc
        self._dashboard = doc.meta.get_dashboard_data()
        self._named = set(self._named_by_document())
        self._currencies = FieldCurrencies(source.access.withheld)
        self.mentions: list[Record] = []
        self.reads: list[str] = []
        self.searched_tables: list[str] = []

    def values(self) -> dict[str, Any]:
        values: dict[str, Any] = {}
        unreadable = []
        doctypes = self._doctypes()
        for doctype in doctypes[:MAX_DOCTYPES]:
            try:
                values |= self._linked(self._source.describe(doctype))
            except Refused:
                unreadable.append(doctype)
        values = values or {"linked": "none that this user can read"}
        if unreadable:
            # Or an order would look unbilled to whoever cannot read invoices.
            values["linked (not checked)"] = f"this user cannot read {', '.join(unreadable)}"
        if len(doctypes) > MAX_DOCTYPES:
            values["linked (too many to check)"] = ", ".join(doctypes[MAX_DOCTYPES:])
        return values

    def _doctypes(self) -> list[str]:
        every = frappe.db.sql("select name, issingle + istable, is_submittable from `tabDocType`")
        no_lists = {name for name, no_list, _ in every if no_list}
        submittable = {name for name, _, submits in every if submits}
        listed = [doctype for group in self._dashboard.transactions or [] for doctype in group["items"]]
        transactions = sorted({table for table, _ in self._named} & submittable)
        listed = listed or sorted(set(get_linked_fields(self._doc.doctype)) - no_lists)
        known = {name for name, *_ in every}
        return [name for name in dict.fromkeys([*listed, *transactions]) if name in known]

    def _named_by_document(self) -> Iterator[Record]:
        access, doc = self._source.access, self._doc
        yield from named_records(access.fields(doc.doctype), doc)
        for fieldname, child in access.children(doc.doctype).items():
            fields = {name: df for name, df in access.fields(child, doc.doctype).items() if name != "parent"}
            for row in doc.get(fieldname) or []:
                yield from named_records(fields, row)

    def _linked(self, table: Table) -> dict[str, Any]:
        access = self._source.access
        if access.right(table.name) != "read" or access.why_no_sql(table.name):
            raise Refused(table.name)
        wanted = dict.fromkeys(SUMMARY if table.submittable else [*SUMMARY, table.title_field])
        if table.get("outstanding_amount"):
            del wanted["paid_amount"]  # an invoice's own is only what was paid at the till
        columns = ", ".join(f"d.`{name}`" for name in wanted if table.get(name))
        found: dict[str, dict[str, Any]] = {}
        # One query a condition: MariaDB scans the whole table for an OR of subqueries.
        for extra, condition in self._conditions(table):
            rest = f"FROM `{table.sql_name}` d {condition} ORDER BY d.creation DESC LIMIT {MAX_LINKED + 1}"
            result = self._source.query(f"SELECT d.creation, {columns}{extra} {rest}")
            self.searched_tables += result.reads
            for row in result.rows:
                found.setdefault(row[1], {}).update(zip(result.columns, row, strict=True))
        return self._listing(table, sorted(found.values(), key=lambda row: row.pop("creation"), reverse=True))

    def _conditions(self, table: Table) -> Iterator[tuple[str, str]]:
        """Each way in which a document of `table` can be linked with this one, and any column that it adds."""
        for condition in self._pointing_here(table):
            yield "", f"WHERE {condition}"
        if names := [name for doctype, name in sorted(self._named) if doctype == table.name]:
            yield "", f"WHERE name IN ({literals(names)})"
        for child in map(self._source.describe, sorted(set(table.children.values()))):
            if not self._source.access.why_no_sql(child.name) and (inner := list(self._pointing_here(child))):
                # A payment can settle several invoices: this is the part of it that went to this document.
                share = "allocated_amount" if child.get("allocated_amount") else ""
                held = f"parenttype = {literals([table.name])} AND ({' OR '.join(inner)})"
                rows = f"SELECT parent{share and f', SUM({share}) AS allocated_here'} FROM `{child.sql_name}`"
                extra = f", allocated_here, {literals([child.name])} AS allocated_in" if share else ""
                yield extra, f"JOIN ({rows} WHERE {held} GROUP BY parent) c ON c.parent = d.name"

    def _listing(self, table: Table, rows: list[dict[str, Any]]) -> dict[str, Any]:
        if not rows:
            return {}
        fields = self._source.access.fields(table.name)
        for row in rows:
            self._label_amounts(table, fields, row)
            row.update({name: shown(fields[name], value) for name, value in row.items() if name in fields})
            state = STATES[row.pop("docstatus")]
            row.update({"docstatus": state} if table.submittable else {})
        self.reads.append(table.name)
        self.mentions += [Record(table.name, str(row["name"])) for row in rows[:MAX_LINKED]]
        cut = {f"linked {table.name} (cut)": f"only the latest {MAX_LINKED}; use query for all of them"}
        return {f"linked {table.name}": rows[:MAX_LINKED], **(cut if len(rows) > MAX_LINKED else {})}

    def _label_amounts(self, table: Table, fields: dict[str, Any], row: dict[str, Any]) -> None:
        """Add the currency of each amount in `row` that is not in the row's own `currency`."""
        amounts = {name: fields[name] for name in row if name in fields and get_currency_option(fields[name])}
        if "allocated_here" in row:
            amounts["allocated_here"] = frappe.get_meta(row.pop("allocated_in")).get_field("allocated_amount")
        if not amounts:
            return
        deciding = {name for df in amounts.values() for name in get_deciding_fields(get_currency_option(df))}
        document = frappe.db.get_value(table.name, row["name"], ["name", *deciding & fields.keys()], as_dict=True) or {}
        for name, df in amounts.items():
            code = self._currencies.get_document_code(df, (table.name, document))
            if code != row.get("currency"):
                row[f"{name} (currency)"] = code or "unknown"

    def _pointing_here(self, table: Table) -> Iterator[str]:
        doctype, name = self._doc.doctype, literals([str(self._doc.name)])
        # Frappe amends only a cancelled document, and looking for amendments can mean reading the whole table.
        unamended = table.name == doctype and table.submittable and self._doc.docstatus != CANCELLED
        for field in table.fields:
            if unamended and field.name == "amended_from":
                continue
            if field.type == "Link" and field.link == doctype:
                yield f"`{field.name}` = {name}"
            elif field.link_by and field.name != "parent" and table.get(field.link_by):
                yield f"(`{field.name}` = {name} AND `{field.link_by}` = {literals([doctype])})"
