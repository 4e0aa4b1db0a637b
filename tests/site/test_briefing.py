"""What a model is told and offered in its first request, where that depends on the site."""

from contextlib import closing
from dataclasses import replace

import frappe
import pytest

from erp_ai.agent import briefing
from erp_ai.agent.request import Request
from erp_ai.knowledge.notes import Notes
from erp_ai.site.source import SiteSource

pytestmark = pytest.mark.erpnext


def briefed(question, page=None):
    with closing(SiteSource()) as source:
        return briefing.brief(Request(message=question, page=page), source, Notes())


def test_a_standard_doctype_is_described_only_by_what_was_added_to_it():
    assert "outstanding_amount" not in briefed("Which invoices are unpaid?").short
    [(doctype, field)] = frappe.get_all(
        "Custom Field", {"fieldname": "tax_category"}, ["dt", "fieldname"], as_list=True
    )
    told = briefed(f"List each {doctype}").short
    assert f"`tab{doctype}` also has: " in told and field in told and "pincode" not in told


def test_a_doctype_of_another_app_is_described_at_once(monkeypatch):

    pack = briefing.PACK
    assert "tabAsset Repair" not in briefed("List each asset repair").short
    monkeypatch.setattr(briefing, "PACK", replace(pack, modules=[name for name in pack.modules if name != "Assets"]))
    assert "failure_date" in briefed("List each asset repair").short


@pytest.mark.parametrize(
    ("question", "page", "tools"),
    [
        ("What did we sell?", None, []),
        ("Is this paid?", {"kind": "form", "doctype": "Customer", "name": "Harbor Wheels"}, ["get_document"]),
        ("Has {invoice} been delivered?", None, ["get_document"]),
        ("Show the trial balance", None, ["run_report"]),
        ("Who owes most here?", {"kind": "report", "name": "Accounts Receivable"}, ["run_report"]),
    ],
)
def test_a_question_about_a_document_or_report_is_offered_its_tool(question, page, tools):
    assert briefed(question.format(invoice=frappe.db.get_value("Sales Invoice", {})), page).tools == tools
