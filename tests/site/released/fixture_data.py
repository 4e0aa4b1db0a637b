"""The doctypes, documents and users that the golden rows refer to. They are the same on every run.

The doctypes are custom ones, so that permission fingerprints do not depend on the fields of an ERPNext version.
"""

import contextlib
from pathlib import Path

import frappe

from erp_ai.site.doctypes import ALL, SETTINGS
from tests.harness.session import make_user, permit

ORDER, LINE, STORE, ROLE = "Golden Order", "Golden Line", "Golden Store", "Golden Reader"
OWNER, RESTRICTED, REVOKED = (f"golden-{name}@example.com" for name in ("owner", "restricted", "revoked"))
USERS = (OWNER, RESTRICTED, REVOKED)
FRAPPE_MAJOR_VERSION = frappe.__version__.partition(".")[0]
DIRECTORY = Path(__file__).parent
# The condition that selects the app's rows in each table.
TABLES = {f"tab{doctype}": "TRUE" for doctype in ALL if doctype != SETTINGS}
TABLES |= dict.fromkeys(("tabSingles", "__Auth"), "doctype LIKE 'ERP AI %'")


def read_rows():
    frappe.db.commit()
    return {
        table: frappe.db.sql(f"SELECT * FROM `{table}` WHERE {where}", as_dict=True) for table, where in TABLES.items()
    }


def replace_rows(rows_by_table):
    for table, where in TABLES.items():
        frappe.db.sql(f"DELETE FROM `{table}` WHERE {where}")
        for row in rows_by_table.get(table, ()):
            columns = ", ".join(f"`{column}`" for column in row)
            frappe.db.sql(f"INSERT INTO `{table}` ({columns}) VALUES %s", [tuple(row.values())])
    frappe.db.commit()
    frappe.clear_document_cache(SETTINGS, SETTINGS)


@contextlib.contextmanager
def install_fixture_data():
    """Create the data, and afterwards restore the app's rows and drop the doctypes."""
    previous_rows = read_rows()
    try:
        _create_doctypes()
        _create_documents()
        for user in USERS:
            if not frappe.db.exists("User", user):
                make_user(email=user)
            frappe.get_doc("User", user).add_roles(ROLE)
            frappe.db.after_commit.reset()  # the queued job that makes a Contact
        permit(RESTRICTED, STORE, "Main")
        frappe.db.commit()
        yield
    finally:
        frappe.db.rollback()
        replace_rows(previous_rows)
        frappe.db.delete("User Permission", {"allow": STORE})
        for doctype in (ORDER, LINE, STORE):
            frappe.delete_doc("DocType", doctype, force=True, delete_permanently=True)
            frappe.db.sql_ddl(f"DROP TABLE IF EXISTS `tab{doctype}`")
        frappe.cache.delete_value("user_permissions")
        frappe.db.commit()


def revoke_role():
    frappe.db.commit()
    frappe.get_doc("User", REVOKED).remove_roles(ROLE)
    frappe.db.after_commit.reset()
    frappe.db.commit()


def _create_doctypes():
    def create_doctype(name, fields, **options):
        fields = [
            {"fieldname": key, "label": key.title(), "fieldtype": kind, "options": to} for key, kind, to in fields
        ]
        permissions = [] if options.get("istable") else [{"role": ROLE, "read": 1, "export": 1}]
        definition = {"name": name, "module": "Custom", "custom": 1, "autoname": "prompt", **options}
        frappe.get_doc({"doctype": "DocType", "fields": fields, "permissions": permissions, **definition}).insert()

    if not frappe.db.exists("Role", ROLE):
        frappe.get_doc({"doctype": "Role", "role_name": ROLE}).insert()
    create_doctype(STORE, [("title", "Data", "")])
    create_doctype(LINE, [("store", "Link", STORE), ("units", "Int", "")], istable=1, autoname="")
    header_fields = [("buyer", "Data", ""), ("placed", "Date", ""), ("total", "Currency", ""), ("store", "Link", STORE)]
    create_doctype(ORDER, [*header_fields, ("lines", "Table", LINE)])


def _create_documents():
    for store in ("Main", "Annex"):
        frappe.get_doc({"doctype": STORE}).insert(set_name=store)
    orders = [("O'Brien & Sons", 1250.5, "Main"), ("東京サイクル商事", 9876.25, "Main"), ("Vélos <b>", 40, "Annex")]
    for number, (buyer, total, store) in enumerate(orders, 1):
        values = {"buyer": buyer, "placed": f"2026-0{number}-15", "total": total, "store": store}
        order = frappe.get_doc({"doctype": ORDER, **values, "lines": [{"store": store, "units": number}]})
        order.insert(set_name=f"GO-000{number}")
