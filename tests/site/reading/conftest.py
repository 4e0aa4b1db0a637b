"""A small doctype and reports on it, so that these tests also run on a bench without ERPNext."""

import contextlib
import json
import sys
import types

import frappe
import pytest

from erp_ai.agent.toolbox import Toolbox
from erp_ai.site.source import SiteSource
from erp_ai.tools.base import Context
from tests.harness.session import as_user, make_user

JOB, PART, COST, ZONE, SETUP = "Bench Job", "Bench Part", "Bench Cost", "Bench Zone", "Bench Setup"
GAUGE = "Bench Gauge"
CLERK, CHIEF = "Bench Clerk", "Bench Chief"


@contextlib.contextmanager
def source_of(user="Administrator", **options):
    frappe.db.commit()
    with as_user(user), contextlib.closing(SiteSource(**options)) as source:
        source.refresh()
        yield source


def run(name, filters=None, period="", user="Administrator", **options):
    with source_of(user, **options) as source:
        return source.run_report(name, filters or {}, period)


def rows_of(result):
    return [dict(zip(result.columns, row, strict=True)) for row in result.rows]


def tool(tool_name, user="Administrator", **arguments):
    """The text that a model would read."""
    with source_of(user) as source:
        return Toolbox(Context(source), keep=lambda _: "r1", log=pytest.fail).run(tool_name, arguments).content


def _define(name, *fields, **options):
    keys = ("fieldname", "fieldtype", "options")
    fields = [dict(zip(keys, field[:-1], strict=False)) | {"label": field[0].title()} | field[-1] for field in fields]
    report = int(not options.get("issingle"))
    rules = [{"role": CLERK, "read": 1, "report": report}, {"role": CHIEF, "read": 1, "report": report}]
    rules += [{"role": CHIEF, "read": 1, "permlevel": 1}, {"role": "System Manager", "read": 1, "write": 1}]
    rules[1]["mask"] = 1
    doctype = {"doctype": "DocType", "name": name, "module": "Custom", "custom": 1, "fields": fields}
    frappe.get_doc(doctype | {"permissions": [] if options.get("istable") else rules} | options).insert()


def _remove():
    for doctype in (JOB, PART, COST, ZONE, SETUP, GAUGE):
        frappe.delete_doc("DocType", doctype, force=True, ignore_missing=True)
        frappe.db.sql_ddl(f"drop table if exists `tab{doctype}`")
    frappe.db.delete("User Permission", {"allow": ZONE})
    frappe.db.delete("Version", {"ref_doctype": JOB})
    frappe.db.delete("Comment", {"reference_doctype": JOB})
    frappe.db.commit()


@pytest.fixture(scope="package")
def workshop(site):
    """Gives a `clerk`, a `north` clerk limited to that zone, a `chief` who reads permlevel 1, and an `outsider`."""
    _remove()
    for role in (CLERK, CHIEF):
        frappe.get_doc({"doctype": "Role", "role_name": role}).insert(ignore_if_duplicate=True)
    senior, grid = {"permlevel": 1}, {"in_list_view": 1}
    _define(ZONE, ("note", "Data", {}), autoname="prompt")
    _define(PART, ("part", "Data", grid), ("qty", "Float", grid), ("markup", "Data", senior | grid), istable=1)
    _define(COST, ("reason", "Data", grid), istable=1)
    _define(SETUP, ("motto", "Data", {}), ("budget", "Data", senior), ("pin", "Password", {}), issingle=1)
    _define(GAUGE, ("reading", "Data", {}), ("margin", "Data", senior))
    frappe.db.set_value("DocType", GAUGE, "is_virtual", 1)  # the desk offers this only for an app's own doctypes
    frappe.clear_cache(doctype=GAUGE)
    _define(
        JOB,
        ("subject", "Data", {}),
        ("status", "Data", {}),
        ("zone", "Link", ZONE, {}),
        ("posting_date", "Date", {}),
        ("amount", "Currency", {}),
        ("weight", "Float", {"precision": "4"}),
        ("contact", "Data", {}),
        ("phone", "Data", {"mask": 1}),
        ("margin", "Data", senior),
        ("pin", "Password", {}),
        ("parts", "Table", PART, {}),
        ("costs", "Table", COST, senior),
        autoname="prompt",
        title_field="subject",
        track_changes=1,
    )
    for zone in ("North", "South"):
        frappe.get_doc({"doctype": ZONE, "name": zone}).insert()
    for name, zone, day, amount in [("J-1", "North", 5, 0.1), ("J-2", "North", 20, 0.2), ("J-3", "South", 25, 700)]:
        job = {"doctype": JOB, "name": name, "subject": f"Repair {name[-1]}", "zone": zone, "status": "Open"}
        job |= {"posting_date": f"2025-03-{day:02}", "amount": amount, "weight": 1.23456, "contact": "Kim Park"}
        job |= {"phone": "555-0100", "margin": "MARGIN-SECRET", "pin": "PIN-SECRET"}
        job |= {"parts": [{"part": "Chain", "qty": 2, "markup": "MARKUP-SECRET"}, {"part": "Bell", "qty": 1}]}
        frappe.get_doc(job | {"costs": [{"reason": "COST-SECRET"}]}).insert()
    frappe.get_single(SETUP).update({"motto": "Ride on", "budget": "BUDGET-SECRET", "pin": "PIN-SECRET"}).save()
    yield types.SimpleNamespace(
        clerk=make_user(CLERK),
        north=make_user(CLERK, permissions={ZONE: "North"}),
        chief=make_user(CHIEF),
        outsider=make_user(),
    )
    _remove()


@pytest.fixture
def make_report(workshop, monkeypatch):
    """`make_report(query=…)`, `(execute=function)` for one that an app ships, or `(view={…})` for Report Builder."""
    made = []

    def make(execute=None, view=None, **values):
        name = f"Bench Report {frappe.generate_hash(length=6)}"
        kind = "Script Report" if execute else "Report Builder" if view else "Query Report"
        record = {"doctype": "Report", "report_name": name, "report_type": kind, "is_standard": "No"}
        frappe.get_doc(record | {"ref_doctype": JOB, "json": json.dumps(view or {})} | values).insert()
        script = values.get("javascript", "").replace("NAME", name)
        frappe.db.set_value("Report", name, {"javascript": script, "is_standard": "Yes" if execute else "No"})
        if execute:
            module = f"frappe.custom.report.{frappe.scrub(name)}.{frappe.scrub(name)}"
            monkeypatch.setitem(sys.modules, module, types.SimpleNamespace(execute=execute))
        frappe.db.commit()
        made.append(name)
        return name

    yield make
    frappe.db.rollback()
    frappe.db.delete("Report", {"name": ["in", made]})
    frappe.db.commit()
