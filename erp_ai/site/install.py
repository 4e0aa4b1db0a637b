"""What installing adds to a site beyond the doctypes, and what uninstalling takes away again."""

import frappe

from erp_ai.site.access import ROLE
from erp_ai.site.doctypes import ALL
from erp_ai.site.log import TITLE

OURS = ("in", ALL)
OF_FRAPPE_16 = ("Desktop Icon", "Workspace Sidebar")
DESK = ("Module Def", "Page", "Workspace", "Report", "Number Card", "Dashboard Chart", *OF_FRAPPE_16)
NAMED_AFTER_US = ("like", "erp_ai%")  # in any letter case, and _ stands for any character
WORKSPACE = "ERP AI Admin"
# Frappe drops our tables, but keeps these rows that are about them. The API key is in __Auth.
LEFTOVERS = (
    ("__Auth", {"doctype": OURS}),
    ("__UserSettings", {"doctype": OURS}),
    ("Singles", {"doctype": OURS}),
    ("Version", {"ref_doctype": OURS}),
    ("Comment", {"reference_doctype": OURS}),
    ("Notification Log", {"document_type": OURS}),
    ("Deleted Document", {"deleted_doctype": OURS}),
    ("Deleted Document", {"deleted_doctype": "DocType", "deleted_name": OURS}),
    ("Deleted Document", {"deleted_doctype": ("in", DESK), "deleted_name": NAMED_AFTER_US}),
    ("Comment", {"reference_doctype": ("in", DESK), "reference_name": NAMED_AFTER_US}),
    ("Error Log", {"method": TITLE}),
    ("Scheduled Job Type", {"method": ("like", "erp_ai.%")}),
    # Frappe writes this one back if a running worker caches the list of apps before the change to it is committed.
    ("Installed Application", {"app_name": "erp_ai"}),
    ("Has Role", {"role": ROLE}),
    ("Custom DocPerm", {"role": ROLE}),
    ("Role", {"name": ROLE}),
)


def create_role() -> None:
    frappe.get_doc({"doctype": "Role", "role_name": ROLE, "desk_access": 1}).insert(ignore_if_duplicate=True)


def remove_leftovers() -> None:
    for doctype in OF_FRAPPE_16:  # which makes one of each for a workspace, and forgets whose they are
        if frappe.db.table_exists(doctype):
            frappe.delete_doc(doctype, WORKSPACE, force=True, delete_permanently=True)
    for table, filters in LEFTOVERS:
        frappe.db.delete(table, filters)
    frappe.db.commit()
    frappe.clear_cache()
