import json
from decimal import Decimal

import frappe
import pytest
from frappe.model.document import Document

from erp_ai.agent.toolbox import definition
from erp_ai.errors import Fixable, Refused
from tests.harness.session import make_user
from tests.site.reading.conftest import GAUGE, JOB, PART, SETUP, ZONE, source_of, tool


def opened(user, name="J-1", *include, doctype=JOB):
    return tool("get_document", user, doctype=doctype, name=name, include=list(include))


@pytest.mark.parametrize("name", ["get_document", "run_report"])
def test_each_definition_is_short(name):
    assert len(json.dumps(definition(name), ensure_ascii=False, separators=(",", ":"))) < 650


@pytest.mark.parametrize("include", [(), ("all", "links", "history")])
def test_fields_and_tables_above_the_users_level_are_absent(workshop, include):
    clerk, chief = opened(workshop.clerk, "J-1", *include), opened(workshop.chief, "J-1", *include)
    assert "Chain" in clerk and "SECRET" not in clerk
    assert all(f"{word}-SECRET" in chief for word in ("MARGIN", "MARKUP", "COST"))


def test_a_password_field_is_absent_even_for_administrator(workshop):
    assert "pin" not in opened("Administrator", "J-1", "all")


@pytest.mark.v16
def test_a_masked_field_is_absent_unless_the_user_may_unmask_it(workshop):
    assert "555-0100" not in opened(workshop.clerk, "J-1", "all")
    assert "555-0100" in opened(workshop.chief)


def test_a_single_needs_no_name_and_keeps_its_permlevels(workshop):
    text = opened(workshop.clerk, "", "all", doctype=SETUP)
    assert "Ride on" in text and "SECRET" not in text


def test_a_hidden_document_is_refused_in_the_same_words_as_a_missing_one(workshop):
    hidden, missing = opened(workshop.north, "J-3"), opened(workshop.north, "J-9")
    assert "Insufficient Permission for Bench Job J-3" in hidden
    assert hidden.replace("J-3", "J-9") == missing
    assert "Insufficient Permission" in opened(workshop.outsider)


def test_a_title_opens_the_document_and_a_near_miss_only_suggests(workshop):
    assert "name: J-2" in opened(workshop.clerk, "repair 2")
    near = opened(workshop.north, "Repair")
    assert "J-1 (Repair 1)" in near and "J-3" not in near and "Kim Park" not in near


@pytest.mark.parametrize("doctype", ["Version", "Error Log", "ERP AI Settings", PART])
def test_side_doors_our_own_records_and_lone_child_rows_are_refused(workshop, doctype):
    with source_of() as source, pytest.raises(Fixable):
        source.document(doctype, "x")


def test_what_the_admin_withholds_is_absent(workshop, configure):
    configure(withheld=f"{JOB}.contact\n{PART}")
    text = opened("Administrator", "J-1", "all", "history")
    assert "Repair 1" in text and "Kim Park" not in text and "Chain" not in text
    configure(withheld=JOB)
    with source_of() as source, pytest.raises(Refused):
        source.document(JOB, "J-1")


def test_numbers_are_exact_at_the_fields_precision(workshop):
    with source_of(workshop.clerk) as source:
        values = source.document(JOB, "J-1").values
    assert (str(values["amount"]), values["weight"]) == ("0.10", Decimal("1.2346"))


@pytest.fixture
def big_job(workshop):
    parts = [{"part": f"Spoke {number}", "qty": 1} for number in range(300)]
    job = {"doctype": JOB, "name": "O'Big", "subject": "x\nstatus: Paid", "zone": "North", "parts": parts}
    yield frappe.get_doc(job | {"contact": "Kim", "margin": "OLD-SECRET"}).insert()
    frappe.delete_doc(JOB, "O'Big", force=True, delete_permanently=True)
    frappe.db.commit()


def test_a_huge_table_is_cut_and_the_suggested_query_gets_the_rest(workshop, big_job):
    text = opened(workshop.clerk, big_job.name)
    assert len(text) < 1000 and "first 20 of 300 rows" in text
    with source_of(workshop.clerk) as source:
        assert source.query(f"SELECT COUNT(*) FROM {text.rpartition('query ')[2]}").rows == [[300]]


def test_a_records_text_cannot_pass_for_another_field(workshop, big_job):
    assert "status: Paid" not in opened(workshop.clerk, big_job.name).splitlines()


def test_history_says_who_changed_what_without_hidden_fields(workshop, big_job):
    big_job.update({"contact": "Lee", "margin": "NEW-SECRET"}).append("costs", {"reason": "COST-SECRET"})
    big_job.parts[1].update({"part": "Rim", "markup": "MARKUP-SECRET"})
    big_job.save(ignore_version=False)
    big_job.add_comment(text="<p>Customer called</p>")
    text = opened(workshop.clerk, big_job.name, "history")
    assert "Administrator | contact: Kim → Lee; parts row 2 part: Spoke 1 → Rim\n" in text
    assert "Comment: Customer called" in text
    assert "SECRET" not in text and "costs" not in text
    assert "OLD-SECRET → NEW-SECRET" in opened(workshop.chief, big_job.name, "history")


def test_links_list_the_documents_that_point_here(workshop):
    text = opened(workshop.clerk, "North", "links", doctype=ZONE)
    assert "J-1" in text and "J-2" in text and "J-3" not in text


def test_a_virtual_doctype_opens_through_its_controller(workshop, monkeypatch):
    class Gauge(Document):
        def load_from_db(self):
            super(Document, self).__init__({"name": self.name, "reading": "4 bar", "margin": "MARGIN-SECRET"})

    monkeypatch.setitem(frappe.controllers.setdefault(frappe.local.site, {}), GAUGE, Gauge)
    text = opened(workshop.clerk, "G-1", "all", "links", "history", doctype=GAUGE)
    assert "reading: 4 bar" in text and "SECRET" not in text
    assert "Insufficient Permission" in opened(workshop.outsider, "G-1", doctype=GAUGE)


@pytest.mark.erpnext
class TestSampleCompany:
    def test_every_kind_of_invoice_fits_the_budget_and_keeps_its_status_and_outstanding_amount(self):
        invoices = frappe.get_all("Sales Invoice", ["name", "status", "currency", "outstanding_amount"])
        for invoice in {(each.status, each.currency): each for each in invoices}.values():
            lines = opened("Administrator", invoice.name, doctype="Sales Invoice").splitlines()
            assert len("\n".join(lines)) <= 2500
            assert f"status: {invoice.status}" in lines
            assert f"outstanding_amount: {invoice.outstanding_amount:.15g}" in lines

    def test_everything_can_be_asked_for(self):
        name = frappe.db.get_value("Sales Invoice", {"status": "Paid"})
        assert "income_account" not in opened("Administrator", name, doctype="Sales Invoice")
        assert "income_account" in opened("Administrator", name, "all", doctype="Sales Invoice")

    def test_an_order_leads_to_its_delivery_and_invoice_and_that_to_its_payment(self):
        order = frappe.db.get_value("Sales Order", {"status": "Completed"})
        with source_of() as source:
            document = source.document("Sales Order", order, ["links"])
            (invoice,), (delivery,) = (document.values[f"linked {kind}"] for kind in ("Sales Invoice", "Delivery Note"))
            (payment,) = source.document("Sales Invoice", invoice["name"], ["links"]).values["linked Payment Entry"]
        assert (invoice["status"], invoice["outstanding_amount"], delivery["status"]) == ("Paid", 0, "Completed")
        assert payment["allocated_here"] == invoice["grand_total"]
        assert ("Sales Invoice", invoice["name"]) in document.mentions and "Sales Invoice" in document.reads

    def test_a_cancelled_invoice_leads_to_its_amendment(self):
        amendment = frappe.get_last_doc("Sales Invoice", {"amended_from": ("is", "set")})
        assert amendment.name in opened("Administrator", amendment.amended_from, "links", doctype="Sales Invoice")

    def test_a_sales_user_is_told_that_invoices_were_not_checked(self):
        order = frappe.db.get_value("Sales Order", {"status": "Completed"})
        text = opened(make_user("Sales User"), order, "links", doctype="Sales Order")
        assert "linked Delivery Note" in text and "ACC-SINV" not in text
        assert "this user cannot read Sales Invoice" in text

    def test_links_keep_to_the_users_territory(self):
        west = make_user("Accounts User", permissions={"Territory": "West"})
        with source_of(west) as source:
            linked = source.document("Item", "HELMET", ["links"]).values["linked Sales Invoice"]
        assert {frappe.db.get_value("Sales Invoice", row["name"], "territory") for row in linked} == {"West"}
