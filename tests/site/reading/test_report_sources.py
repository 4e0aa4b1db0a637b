"""What a report reads other than with SQL of its own: loaded documents, and a snapshot of the ledger."""

import frappe
import pytest

from erp_ai.errors import Refused
from tests.site.reading.conftest import JOB, SETUP, ZONE, run


def get_cached_contact():
    return frappe.get_cached_value(JOB, "J-1", "contact")


@pytest.mark.parametrize(
    ("execute", "listed"),
    [
        (lambda _: (["Who"], [[get_cached_contact()]]), f"{JOB}.contact"),
        (lambda _: (["Who"], [[get_cached_contact()]]), JOB),
        (lambda _: (["Who"], [[frappe.get_doc(JOB, "J-1").contact.upper()]]), f"{JOB}.contact"),
        (lambda _: (["Who"], [[frappe.db.get_single_value("Bench Setup", "motto")]]), f"{SETUP}.motto"),
        (lambda _: (["Who"], [[frappe.db.get_single_value(SETUP, "motto")]]), SETUP),
    ],
    ids=["cached field", "cached doctype", "whole document", "field of a single", "single"],
)
def test_a_script_that_shows_a_withheld_value_under_another_name_is_refused(make_report, configure, execute, listed):
    name = make_report(execute=execute, ref_doctype=ZONE)
    assert run(name).rows[0][0]
    configure(withheld=listed)
    frappe.get_cached_doc(JOB, "J-1")
    with pytest.raises(Refused, match="cannot be run here"):
        run(name)


def test_a_script_may_use_the_other_fields_of_a_loaded_document(make_report, configure):
    configure(withheld=f"{JOB}.contact")
    name = make_report(execute=lambda _: (["What"], [[frappe.get_cached_doc(JOB, "J-1").subject]]))
    assert run(name).rows == [["Repair 1"]]


@pytest.mark.v16
@pytest.mark.erpnext
def test_a_snapshot_report_reads_the_live_ledger(configure):
    expected = run("Trial Balance").totals
    frappe.db.set_value("Report", "Trial Balance", "snapshot_report", 1)
    try:
        assert expected and run("Trial Balance").totals == expected
        configure(withheld="GL Entry.debit")
        with pytest.raises(Refused, match=r"GL Entry\.debit"):
            run("Trial Balance")
    finally:
        frappe.db.set_value("Report", "Trial Balance", "snapshot_report", 0)
        frappe.db.commit()


@pytest.mark.erpnext
@pytest.mark.parametrize("filters", [{"calculate_ageing_with": "Today Date"}, {"age_as_on": "Today"}])
def test_the_ageing_filter_of_either_erpnext_version_takes_effect(filters):
    today = frappe.utils.getdate()
    result = run("Accounts Receivable", filters, f"as of {frappe.utils.add_days(today, -200)}")
    age, due_date = map(result.columns.index, ("age", "due_date"))
    assert {row[age] - (today - row[due_date]).days for row in result.rows if row[due_date]} == {0}
