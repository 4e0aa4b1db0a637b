"""What reaches no model, whoever asks: secrets, copies of other documents, our own records, and the admin's list."""

from functools import cached_property
from pathlib import Path
from typing import Any

import frappe
from frappe.model import default_fields, log_types

from erp_ai.errors import Fixable
from erp_ai.secret_names import CREDENTIALS, is_secret_name

OWN_MODULE = "ERP AI"

# These quote other documents, and Frappe does not limit them by the document that they quote.
SIDE_DOORS = frozenset(log_types) | {
    "API Request Log",
    "Audit Trail",
    "Automation Event Subscription",
    "Automation Run",
    "Automation Run Step",
    "Automation Trigger Queue",
    "Bulk Transaction Log Detail",
    "Comment",
    "Communication",
    "Communication Link",
    "Data Import",
    "Data Import Log",
    "Data Import Skipped Row",
    "Data Import Value Mapping",
    "Deleted Document",
    "DuckDB Sync",
    "DuckDB Sync Item",
    "Email Flag Queue",
    "Email Queue Recipient",
    "File",
    "Flow Knowledge Chunk",
    "Flow Run",
    "Flow Session",
    "Integration Request",
    "Milestone",
    "Patch Log",
    "Permission Inspector",
    "Permission Log",
    "Personal Data Deletion Request",
    "Personal Data Deletion Step",
    "Prepared Report",
    "RQ Job",
    "RQ Worker",
    "Recorder",
    "Recorder Event",
    "Recorder Query",
    "Recorder Suggested Index",
    "Route History",
    "SMS Log",
    "Submission Queue",
    "System Console",
    "System Health Report",
    "System Health Report Errors",
    "System Health Report Failing Jobs",
    "System Health Report Queue",
    "System Health Report Tables",
    "System Health Report Workers",
    "Tag Link",
    "Transaction Log",
    "Unhandled Email",
    "Web Page View",
    "Webhook Request Log",
    "Workflow Action",
    "Workflow Action Permitted Role",
}

# The other doctypes of the Frappe app that have been reviewed. One that a later release adds is withheld until it is.
ALLOWED_CORE_DOCTYPES = frozenset(Path(__file__).with_name("allowed_core_doctypes.txt").read_text("utf-8").splitlines())

# ERPNext's fields that quote an imported file, or a traceback with the variables of a job that read other documents.
COPY_FIELDS = frozenset(
    {
        ("bank statement import", "template_warnings"),
        ("bank statement import log", "pdf_tables"),
        ("bom creator", "error_log"),
        ("process payment reconciliation", "error_log"),
        ("process payment reconciliation log", "error_log"),
        ("repost accounting ledger", "error_log"),
        ("repost accounting ledger items", "traceback"),
        ("repost item valuation", "error_log"),
        ("repost payment ledger", "repost_error_log"),
        ("transaction deletion record", "error_log"),
    }
)
# ERPNext saves the address that it called, with the provider's key in it.
SECRET_FIELDS = frozenset(("currency exchange settings", field) for field in ("url", "api_endpoint"))
TEXT_TYPES = frozenset({"Data", "Small Text", "Text", "Long Text", "Code", "JSON", "Read Only"})


class Withheld:
    def __init__(self) -> None:
        # Straight from the table: a cached copy could outlive the admin's change.
        listed = frappe.db.sql_list("select value from tabSingles where doctype='ERP AI Settings' and field='withheld'")
        self.listed = frozenset(
            (doctype.lower(), field.lower()) for doctype, field in _lines("".join(filter(None, listed)))
        )
        self.fieldnames = frozenset(field for _, field in self.listed if field)

    @cached_property
    def unclassified_doctypes(self) -> frozenset[str]:
        """The site's doctypes of the Frappe app that are neither allowed nor denied by name."""
        core_doctypes = frappe.db.sql_list(
            "select name from tabDocType where not custom and module in %s", [frappe.get_module_list("frappe")]
        )
        return frozenset(core_doctypes) - ALLOWED_CORE_DOCTYPES - SIDE_DOORS - CREDENTIALS

    def doctype(self, name: str, module: str | None = None) -> str:
        """Why nobody may read this doctype here, or nothing if they may. Knowing its module saves a look-up."""
        if name in SIDE_DOORS:
            return (
                f"{name} quotes other documents whatever their permissions, so it is not offered. Read those instead."
            )
        if name in CREDENTIALS:
            return f"{name} holds credentials, so it is not offered."
        if (name.lower(), "") in self.listed:
            return f"An administrator keeps {name} from the assistant."
        if name in self.unclassified_doctypes:
            return f"{name} is newer than this version of ERP AI and may quote other documents, so it is not offered."
        if (frappe.get_meta(name).module if module is None else module) == OWN_MODULE:
            return f"{name} belongs to the assistant itself, and no tool reads it."
        return ""

    def field(self, doctype: str, fieldname: str) -> bool:
        meta = frappe.get_meta(doctype)
        return self.docfield(meta, meta.get_field(fieldname) or frappe._dict(fieldname=fieldname, fieldtype="Data"))

    def docfield(self, meta: Any, df: Any, seen: tuple[tuple[str, str], ...] = ()) -> bool:
        key = (meta.name.lower(), df.fieldname.lower())
        if key in self.listed or key in SECRET_FIELDS or key in COPY_FIELDS or df.fieldtype == "Password":
            return True
        if df.fieldtype in TEXT_TYPES and is_secret_name(df.fieldname):
            return True
        # A fetched field is a copy of another.
        link_name, _, origin = (df.fetch_from or "").partition(".")
        link = meta.get_field(link_name) if origin and key not in seen else None
        if not link or link.fieldtype != "Link":
            return False
        if (link.options.lower(), "") in self.listed:
            return True
        if not (self.fieldnames or is_secret_name(origin)) or not frappe.db.exists("DocType", link.options, cache=True):
            return False
        linked = frappe.get_meta(link.options)
        copied = linked.get_field(origin)
        return bool(copied) and self.docfield(linked, copied, (*seen, key))


def check(text: str | None) -> None:
    """Refuse an admin's list with a line that would keep nothing back."""
    for doctype, field in _lines(text or ""):
        name = frappe.db.exists("DocType", {"name": doctype})
        if not name:
            raise Fixable(f"There is no doctype named {doctype}. Write one a line: Salary Slip, or Employee.ctc.")
        if field.lower() in (*default_fields, "parent", "parenttype", "parentfield"):
            raise Fixable(f"Every document needs its {field}. List {name} itself to keep all of it back.")
        if field and not frappe.get_meta(name).has_field(field.lower()):
            raise Fixable(f"{name} has no field named {field}. Use the field's name, not its label.")


def _lines(text: str) -> list[tuple[str, str]]:
    parts = (line.partition(".") for line in text.splitlines() if line.strip())
    return [(doctype.strip(), field.strip()) for doctype, _, field in parts]
