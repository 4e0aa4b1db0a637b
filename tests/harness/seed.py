"""Fill a new site: the sample company where there is ERPNext, and the setup wizard alone where there is not."""

import frappe
from frappe.desk.page.setup_wizard.setup_wizard import setup_complete

from tests.harness.session import connect

if __name__ == "__main__":
    connect()
    if "erpnext" in frappe.get_installed_apps():
        from erp_ai.site.sample import create

        create()
    else:
        setup_complete({"language": "English", "country": "United States", "timezone": "UTC", "currency": "USD"})
    frappe.db.commit()
