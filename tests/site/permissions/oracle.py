"""What Frappe itself gives the current user, asked the slow way: list, then open the form."""

import frappe
from frappe.model import get_permitted_fields
from frappe.model.base_document import BaseDocument
from frappe.permissions import has_controller_permissions


def listed(doctype):
    try:
        return {str(name) for name in frappe.get_list(doctype, pluck="name", order_by=None, limit=0)}
    except frappe.PermissionError:
        return set()


def only_selects(doctype):
    return frappe.only_has_select_perm(doctype)


def opens(doctype, name):
    document = frappe.get_doc(doctype, name)
    return document.has_permission("read") or (only_selects(doctype) and document.has_permission("select"))


def is_readable(doctype, name):
    """Whether the form opens, or is refused only for a User Permission on a child row."""
    if opens(doctype, name):
        return True
    document = frappe.get_doc(doctype, name)
    if not has_controller_permissions(document, "read"):
        return False
    for table_field in document.meta.get_table_fields():
        document.set(table_field.fieldname, [])
    return document.has_permission("read") or (only_selects(doctype) and document.has_permission("select"))


def get_permitted_rows(document, fieldname):
    """The rows of one table field with which the form would open, each tried as the document's only child row."""
    rows = vars(document).get(fieldname) or []
    if document.has_permission("read"):
        return rows
    header = frappe.get_doc(document.doctype, document.name)
    for table_field in header.meta.get_table_fields():
        header.set(table_field.fieldname, [])
    permitted = []
    for row in frappe.get_doc(document.doctype, document.name).get(fieldname) if rows else []:
        header.set(fieldname, [row])
        if header.has_permission("read"):
            permitted.append(row)
    return permitted


def list_child_rows(child, parent):
    """The rows of `child` that the report view of `parent` lists."""
    rows = frappe.get_list(parent, fields=[f"`tab{child}`.`name` as row_name"], order_by=None, limit=0)
    return {str(row.row_name) for row in rows}


def form(document):
    """The document as the desk sends it."""
    document.apply_fieldlevel_read_permissions()
    return document


def visible(doctype):
    return {name for name in listed(doctype) if is_readable(doctype, name)}


def child_rows(child, parent, names):
    """The rows of one child table on the forms of these documents, without those that User Permissions deny."""
    if only_selects(parent):
        return set()
    fields = [df.fieldname for df in frappe.get_meta(parent).get_table_fields() if df.options == child]
    documents = [form(frappe.get_doc(parent, name)) for name in names]
    return {str(row.name) for document in documents for field in fields for row in get_permitted_rows(document, field)}


def columns(doctype, parent=None):
    """Those that a list returns unmasked and that the form keeps."""
    meta = frappe.get_meta(doctype)
    blank = frappe.get_doc({"doctype": parent or doctype})
    holder = parent and next(df.fieldname for df in blank.meta.get_table_fields() if df.options == doctype)
    subject = BaseDocument({"doctype": doctype}) if parent else blank
    if parent:
        vars(blank)[holder] = [subject]
    fields = {df.fieldname for df in meta.fields}
    vars(subject).update({name: None for name in fields if name not in vars(subject)})
    form(blank)
    masked = {df.fieldname for df in meta.get_masked_fields()} if hasattr(meta, "get_masked_fields") else set()
    right = "select" if not parent and only_selects(doctype) else "read"
    offered = set(get_permitted_fields(doctype, parent, permission_type=right, ignore_virtual=True))
    if frappe.session.user == "Administrator" or parent:
        # Lists go by role rules that Administrator is exempt from, and give a shared document's rows no fields.
        offered |= fields | {"parent", "parenttype", "parentfield"} if parent else fields
    return (offered & set(frappe.db.get_table_columns(doctype))) - (fields - set(vars(subject))) - masked


def may_list(doctype):
    return frappe.has_permission(doctype) or frappe.has_permission(doctype, "select")


def child_tables(doctype):
    """Those on the form."""
    if only_selects(doctype):
        return set()
    blank = form(frappe.get_doc({"doctype": doctype}))
    return {df.options for df in blank.meta.get_table_fields() if df.fieldname in vars(blank)}
