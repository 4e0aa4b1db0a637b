"""Which reports the user may run. `screen` has what their rows may pass on."""

from typing import Any

import frappe
from frappe.desk.query_report import get_report_doc

from erp_ai.errors import Refused
from erp_ai.site.permissions.withheld import Withheld
from erp_ai.source import Entry

# `get_report_doc`'s checks, for all reports at once: Frappe's own listing takes too long to do for every question.
PERMITTED = """
    with custom as (
        select report, role from `tabCustom Role` c join `tabHas Role` h on h.parent = c.name where report is not null
    ), roles as (
        select report, role from custom union all
        select parent, role from `tabHas Role` where parenttype = 'Report' and parent not in (select report from custom)
    ), rules as (
        select parent, role, report and not if_owner as report, permlevel from `tabCustom DocPerm` union all
        select parent, role, report and not if_owner, permlevel from tabDocPerm
        where parent not in (select parent from `tabCustom DocPerm` where parent is not null)
    )
    select r.name, r.module, r.is_standard, d.name, d.module
    from tabReport r join tabDocType d on d.name = r.ref_doctype
    where not r.disabled
    and (r.name not in (select report from roles) or r.name in (select report from roles where role in %(roles)s))
    and (%(everything)s or d.name in (select parent from rules where report and not permlevel and role in %(roles)s))
    order by r.name
"""


def entries(withheld: Withheld) -> list[Entry]:
    rights = {"roles": frappe.get_roles(), "everything": frappe.session.user == "Administrator"}
    return [
        Entry(name, "report", module or "", custom=standard != "Yes")
        for name, module, standard, doctype, its_module in frappe.db.sql(PERMITTED, rights)
        if not withheld.doctype(doctype, its_module or "")
    ]


def permitted(name: str, withheld: Withheld) -> Any:
    """The report's document. Raises `Refused`, or Frappe's own refusal."""
    report = get_report_doc(name)
    # Frappe checks only the report that a Custom Report was saved from, though the desk lists it by its own roles.
    saved = frappe.get_doc("Report", name) if report.get("custom_report") else None
    if saved and (saved.disabled or not saved.is_permitted()):
        raise Refused(frappe._("You don't have access to Report: {0}").format(name))
    if reason := withheld.doctype(report.ref_doctype):
        raise Refused(reason)
    return report
