"""Report Builder reports: a saved list view, which Frappe's report runner does not serve."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import frappe
from frappe.core.doctype.report.report import get_group_by_field

from erp_ai.errors import Fixable, Refused
from erp_ai.knowledge import periods
from erp_ai.render.links import document_url
from erp_ai.results import MAX_ROWS, Record, Result
from erp_ai.site.documents.currencies import COMPANY_OPTION, get_currency_option, get_deciding_fields
from erp_ai.site.permissions import controllers
from erp_ai.site.reports.currencies import Currencies, CurrencyGetter, Row
from erp_ai.site.reports.sandbox import Sandbox
from erp_ai.site.reports.script import Filter
from erp_ai.site.reports.sheet import Sheet
from erp_ai.site.reports.values import checked, listed
from erp_ai.sql.additivity import get_dimensions

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

DATES = ("posting_date", "transaction_date", "date")
DOCUMENT_STATES = ("Draft", "Submitted", "Cancelled")


def run(source: "SiteSource", report: Any, filters: Mapping[str, Any], period: str) -> Result:
    view = _View(source, report)
    added, note = view.conditions(filters, period)
    conditions = view.saved_conditions() + added
    columns, selected, options = view.selection()
    options |= {"filters": conditions + view.openable(), "limit_page_length": MAX_ROWS + 1, "as_list": True}
    rows = Sandbox(report.name, source.time_limit).run(lambda: frappe.get_list(view.doctype, selected, **options))
    rows = [dict(zip((column.fieldname for column in columns), row, strict=True)) for row in rows]

    company = next((value for _, name, operator, value in conditions if (name, operator) == ("company", "=")), None)
    currencies = Currencies(source.access.withheld, {"company": company}, {"": [view.doctype]})
    every_state = view.meta.is_submittable and not any(each[1] in ("docstatus", "status") for each in conditions)
    view.annotate_columns(columns, rows, currencies)
    # A total of submitted documents with drafts or cancelled ones is in no ledger.
    mixes_states = len({row.get("docstatus") for row in rows}) > 1
    sheet = Sheet(source, columns, rows, currencies, [view.doctype])
    result = sheet.result(columns, adds_total=view.adds_total and len(rows) <= MAX_ROWS and not mixes_states)
    said = "; ".join(f"{name} {operator} {value or 'empty'}" for _, name, operator, value in conditions)
    notes = [f"{report.name} report{': ' * bool(said)}{said}.", result.basis, note]
    notes += ["Drafts and cancelled documents are included."] * every_state
    return replace(
        result,
        basis=" ".join(filter(None, notes)),
        url=_url(source, report, conditions if added else []),
    )


class _View:
    """Frappe checks no permission on the fields of a saved view's filters, and drops a column without saying which."""

    def __init__(self, source: "SiteSource", report: Any) -> None:
        self._source, self._report, self._saved = source, report, json.loads(report.json or "{}")
        self.doctype = source.access.doctype(report.ref_doctype)
        self.meta = frappe.get_meta(self.doctype)
        self.adds_total = bool(self._saved.get("add_totals_row") or self._saved.get("add_total_row"))
        shown = source.access.children(self.doctype)
        # A view joins a child table whole, whichever of the parent's fields hold its rows.
        children = {*shown.values()} - {df.options for df in self.meta.get_table_fields() if df.fieldname not in shown}
        self._fields = {child: source.access.fields(child, self.doctype) for child in children}
        self._fields[self.doctype] = source.access.columns(self.doctype)

    def openable(self) -> list[list[Any]]:
        """A list skips an app's `has_permission` hook, which scoped SQL applies."""
        if self.meta.is_virtual or not (
            controllers.needs_python(self.meta) or self._source.access.why_no_sql(self.doctype)
        ):
            return []
        names = [name for (name,) in self._source.query(f"SELECT name FROM `tab{self.doctype}`").rows]
        return [[self.doctype, "name", "in", names or [""]]]

    def saved_conditions(self) -> list[list[Any]]:
        conditions = [each[:4] for each in self._saved.get("filters") or []]
        for doctype, name, *_ in conditions:
            self._require(doctype, name)
        return conditions

    def conditions(self, filters: Mapping[str, Any], phrase: str) -> tuple[list[list[Any]], str]:
        fields = self._fields[self.doctype]
        conditions = [self._condition(fields, name, value) for name, value in filters.items() if value is not None]
        if not phrase:
            return conditions, ""
        period = periods.resolve(phrase, self._source.profile())
        if not (dated := next((name for name in DATES if name in fields), None)):
            return conditions, f"It has no date filter, so it is not limited to {period.label}."
        return [*conditions, [self.doctype, dated, "between", [str(period.start), str(period.end)]]], ""

    def selection(self) -> tuple[list[Any], list[Any], dict[str, Any]]:
        """The columns, what to select for them, and how to group and order."""
        order_by, group_by, group = self._report.get_standard_report_order_by(self._saved)
        saved = [tuple(each[:2]) for each in self._report.get_standard_report_columns(self._saved)]
        if group:
            # The other columns would show any one row of the group.
            saved = [self._require(*_parts(group_by, self.doctype))]
        pairs = [(name, doctype) for name, doctype in saved if name in self._fields.get(doctype, ())]
        aggregate = self._aggregate(group) if group else None
        if aggregate:
            # Grouping by these too keeps a sum from mixing currencies, units or directions.
            described = [(aggregate.origin.fieldname, aggregate.origin.parent)] if aggregate.origin else []
        else:
            described = pairs
            for term in order_by.split(","):
                self._require(*_parts(term, self.doctype))
        context = [pair for pair in self._find_context(described) if pair not in pairs]
        columns = [self._column(name, doctype, pairs + context) for name, doctype in pairs + context]
        for column in columns[len(pairs) :]:
            column.is_context = True
        selected: list[Any] = [f"`tab{doctype}`.`{name}`" for name, doctype in pairs + context]
        if aggregate:
            group_by = ", ".join(selected)
            columns.append(aggregate)
            selected.append(get_group_by_field(group, self.doctype))
        return columns, selected, {"order_by": order_by, "group_by": group_by}

    def annotate_columns(self, columns: list[Any], rows: list[Row], currencies: Currencies) -> None:
        """Give `columns` their currencies, and hide each context column that has one value in all `rows`."""
        has_child_columns = any(column.doctype != self.doctype for column in columns)
        for column in columns:
            if column.origin and get_currency_option(column.origin):
                column.update(fieldtype="Currency", get_currency=self._build_getter(column, columns, currencies))
            if has_child_columns and column.doctype == self.doctype:
                column.is_additive = False  # a parent's value is repeated for each child row
            if column.is_context:
                values = {row[column.fieldname] for row in rows}
                column.hidden = values <= {1} if column.fieldname == "docstatus" else len(values) <= 1
            if column.is_context and column.fieldname == "docstatus":
                column.fieldtype = "Data"
                for row in rows:
                    row["docstatus"] = frappe._(DOCUMENT_STATES[row["docstatus"]])

    def _build_getter(self, amount: Any, columns: list[Any], currencies: Currencies) -> CurrencyGetter:
        option = get_currency_option(amount.origin)
        # The row's own field comes last, so that it overrides its parent's.
        names = {
            column.origin.fieldname: column.fieldname
            for doctype in (self.doctype, amount.doctype)
            for column in columns
            if column.origin and column.doctype == doctype
        }
        return lambda row: currencies.fields.get_code(option, lambda name: row.get(names.get(name, "")))

    def _find_context(self, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """Return the fields that give the currency, unit, direction, state or linked doctype of `pairs`."""
        context = [("docstatus", self.doctype)] if pairs and self.meta.is_submittable else []
        for name, doctype in pairs:
            df = self._fields[doctype][name]
            names = [df.options] if df.fieldtype == "Dynamic Link" else []
            if option := get_currency_option(df):
                deciding = get_deciding_fields(option)
                has_company = option == COMPANY_OPTION and "company" in self._fields[self.doctype]
                names += ["company"] if has_company else deciding
            table = self._source.describe(doctype)
            if (field := table.get(name)) and field.numeric:
                names += [dimension.column for dimension in get_dimensions(field, table, self._fields[doctype]) or ()]
            for other in names:
                context += [(other, owner) for owner in (doctype, self.doctype) if other in self._fields[owner]][:1]
        return [pair for pair in dict.fromkeys(context) if pair[0] in self._fields[pair[1]]]

    def _column(self, name: str, doctype: str, pairs: list[tuple[str, str]]) -> Any:
        df = self._fields[doctype][name]
        column = frappe._dict({key: df.get(key) for key in ("label", "fieldtype", "options", "precision")})
        if name == "name" and doctype == self.doctype:
            column.update(fieldtype="Link", options=doctype)
        clashes = doctype != self.doctype and sum(name == other for other, _ in pairs) > 1
        fieldname = f"{frappe.scrub(doctype)}_{name}" if clashes else name
        return column.update(fieldname=fieldname, doctype=doctype, origin=df if df.parent else None)

    def _aggregate(self, group: Any) -> Any:
        function = group.aggregate_function
        if function == "count":
            return frappe._dict(fieldname="count", label="Count", fieldtype="Int", doctype=self.doctype)
        name, doctype = self._require(*_parts(group.aggregate_on, self.doctype))
        df = self._fields[doctype][name]
        fieldtype = "Currency" if df.fieldtype == "Currency" else "Float"
        return frappe._dict(
            fieldname=f"{function}_{name}",
            label=f"{function.title()} of {df.label}",
            fieldtype=fieldtype,
            doctype=doctype,
            origin=df if df.parent else None,
            is_additive=None if function == "sum" else False,
        )

    def _condition(self, fields: dict[str, Any], name: str, value: Any) -> list[Any]:
        if name not in fields:
            raise Fixable(f"{self.doctype} has no field {name[:100]}. Filter on: {listed(tuple(fields), 40)}.")
        df, many = fields[name], isinstance(value, list)
        options = tuple(filter(None, (df.options or "").split("\n"))) if df.fieldtype == "Select" else ()
        if many and len(value) == 2 and value[0] in ("!=", "<", "<=", ">", ">=", "between", "in", "like", "not in"):
            return [self.doctype, name, *value]
        fieldtype = "MultiSelectList" if many else "Data" if df.fieldtype == "Dynamic Link" else df.fieldtype
        target = Filter(name, type=fieldtype, link=df.options if df.fieldtype == "Link" else "", options=options)
        return [self.doctype, name, "in" if many else "=", checked(self._source, target, value)]

    def _require(self, doctype: str, name: str) -> tuple[str, str]:
        if name not in self._fields.get(doctype, ()):
            raise Refused(f"{self._report.name} depends on {doctype}.{name}, which this user may not read here.")
        return name, doctype


def _parts(term: str, default: str) -> tuple[str, str]:
    """ "`tabItem`.`modified` desc" gives Item and modified."""
    table, _, field = term.replace("`", "").strip().rpartition(".")
    return table.removeprefix("tab") or default, field.split()[0]


def _url(source: "SiteSource", report: Any, conditions: list[list[Any]]) -> str:
    address = document_url(source.profile(), Record(report.ref_doctype, "view"))
    query = [(name, json.dumps([operator, value], default=str)) for _, name, operator, value in conditions]
    return f"{address}/report/{quote(report.name, safe='')}{'?' * bool(query)}{urlencode(query, quote_via=quote)}"
