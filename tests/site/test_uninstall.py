import frappe
import pytest

from erp_ai.site.doctypes import GLOSSARY_TERM, SETTINGS
from erp_ai.site.install import remove_leftovers
from tests.harness.session import make_user
from tests.harness.traces import tables_holding

# Frappe's record of users: who had the role, which versions they saw, what they tried to export.
USERS_HISTORY = {"tabUser", "tabVersion", "tabPermission Log", "tabDeleted Document", "tabAccess Log"}


@pytest.mark.last
def test_the_app_migrates_uninstalls_leaving_no_data_and_installs_again(site, client, worker):
    frappe.get_single(SETTINGS).update({"api_key": "a-secret"}).save()
    term = frappe.get_doc({"doctype": GLOSSARY_TERM, "term": "Churn", "meaning": "Lost customers"}).insert()
    term.update({"meaning": "Customers lost"}).save(ignore_version=False)
    term.delete()
    me = client(make_user())
    turn = me.ask("Will this outlast a migration?")
    worker.stop()  # or the jobs that Frappe queues below would write to the site while it is searched
    site.run_bench("migrate", "--skip-search-index")
    assert me.call("conversation", conversation=turn["conversation"]) == [turn]
    assert {"__Auth", "tabHas Role"} <= tables_holding("ERP AI")
    frappe.db.commit()

    site.run_bench("uninstall-app", "erp_ai", "--yes", "--no-backup")
    try:
        assert frappe.db.sql("SHOW TABLES LIKE 'tabERP AI%'") == ()
        assert tables_holding("ERP AI") | tables_holding("erp_ai") <= USERS_HISTORY
        assert tables_holding("Customers lost") | tables_holding("outlast a migration") == set()

        listed = frappe.get_doc({"doctype": "Installed Application", "app_name": "erp_ai"})
        listed.db_insert()  # as Frappe does on a busy site
        remove_leftovers()
        assert not frappe.db.exists(listed.doctype, listed.name)
    finally:
        frappe.db.commit()
        site.run_bench("install-app", "erp_ai")

    assert client(make_user()).call("conversations") == []
