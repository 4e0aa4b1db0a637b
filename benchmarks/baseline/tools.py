"""Frappe's own calls, as the current user. They return Frappe's JSON, less its empty values and bookkeeping."""

import difflib
import json
import re
import threading

import frappe
import frappe.client
from frappe.desk import query_report
from frappe.model import no_value_fields, table_fields
from frappe.utils import strip_html
from frappe.utils.response import json_handler

ROWS, MAX_ROWS = 100, 500
BOOKKEEPING = {"doctype", "idx", "modified", "modified_by", "parent", "parentfield", "parenttype"}

# Frappe turns a report that takes 15 seconds into a prepared one for good, so they must not compete for the CPU.
_one_at_a_time = threading.Lock()


def list_documents(doctype, fields, filters=None, or_filters=None, group_by=None, order_by=None, limit=ROWS, start=0):
    limit = min(limit or ROWS, MAX_ROWS)
    clauses = {"filters": filters, "or_filters": or_filters, "group_by": group_by, "order_by": order_by}
    given = {name: value for name, value in clauses.items() if value}
    rows = frappe.get_list(doctype, fields=fields, limit_start=start, limit_page_length=limit + 1, **given)
    return {"data": rows[:limit], "has_more": len(rows) > limit or None}


def get_document(doctype, name, fields=None):
    document = frappe.client.get(doctype, name)
    return {field: document.get(field) for field in fields} if fields else _without_bookkeeping(document)


def run_report(report, filters, columns=None, limit=ROWS):
    output = query_report.run(report, filters, ignore_prepared_report=True, are_default_filters=False)
    names = [column["fieldname"] for column in output["columns"]]
    shown = [name for name in names if name in (columns or ())] or [
        column["fieldname"] for column in output["columns"] if not column.get("hidden")
    ]
    rows = [row if isinstance(row, dict) else dict(zip(names, row, strict=False)) for row in output["result"] if row]
    rows = [{name: row.get(name) for name in shown} for row in rows]
    total = rows.pop() if rows and output["add_total_row"] else None
    limit = min(limit, MAX_ROWS)
    return {
        "data": rows[:limit],
        "rows_in_all": len(rows) if len(rows) > limit else None,
        "total_row": total or None,
        "summary": {each["label"]: each["value"] for each in output["report_summary"] or () if "label" in each},
        "available_columns": names if set(columns or ()) - set(names) else None,
    }


def get_schema(kind, name):
    names = frappe.get_all("Report" if kind == "Report" else "DocType", pluck="name")
    if name not in names:
        containing = [each for each in names if name.lower() in each.lower()]
        return {"similar": list(dict.fromkeys([*difflib.get_close_matches(name, names, 5), *containing]))[:15]}
    if kind == "Report":
        script = query_report.get_script(name)
        parts = re.split(r"""["']?fieldname["']?:\s*["']""", script["script"])[1:]
        declared = [field.fieldname for field in script.get("filters") or ()]
        return {"filters": [*declared, *map(_report_filter, parts)]}
    fields = [field for field in frappe.get_meta(name).fields if field.fieldtype not in no_value_fields]
    fields += [field for field in frappe.get_meta(name).fields if field.fieldtype in table_fields]
    return {"fields": {field.fieldname: f"{field.fieldtype} {_options(field)}".strip() for field in fields}}


def calculate(expression):
    return {"value": frappe.safe_eval(expression, {"sum": sum, "min": min, "max": max, "abs": abs})}


TOOLS = {tool.__name__: tool for tool in (list_documents, get_document, run_report, get_schema, calculate)}


def run(name, arguments):
    """The JSON for the model. A failure is told to it, so that it can try again."""
    with _one_at_a_time:
        try:
            output = TOOLS[name](**json.loads(arguments))
        except Exception as error:
            message = str(error) or frappe.flags.pop("error_message", "")
            output = {"error": f"{type(error).__name__}: {strip_html(message)[:500]}"}
        frappe.db.rollback()
        frappe.clear_messages()
    return json.dumps(
        _compact(json.loads(json.dumps(output, default=json_handler))), ensure_ascii=False, separators=(",", ":")
    )


def _compact(value):
    if isinstance(value, dict):
        filled = {key: _compact(each) for key, each in value.items() if each not in (None, "", {})}
        return filled or value  # a sum over no rows stays null
    if isinstance(value, list):
        return list(map(_compact, value))
    if isinstance(value, float):
        return int(value) if value.is_integer() else round(value, 6)
    return value


def _without_bookkeeping(document):
    return {
        field: list(map(_without_bookkeeping, value)) if isinstance(value, list) else value
        for field, value in document.items()
        if field not in BOOKKEEPING and (value or field == "docstatus")
    }


def _options(field):
    return (field.options or "").strip().replace("\n", "|") if field.fieldtype != "Currency" else ""


def _report_filter(source):
    """From the report's JavaScript, starting at the filter's name."""
    facts = re.findall(r"""\b(fieldtype|options|default|reqd)["']?:\s*(\[[^\]]*\]|[^\n]*?),?\n""", source)
    name = re.match(r"\w*", source)[0]
    return {"fieldname": name, **{key: " ".join(value.replace('"', "").split())[:200] for key, value in facts[::-1]}}
