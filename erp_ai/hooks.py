from erp_ai.site import doctypes as _doctypes

app_name = "erp_ai"
app_title = "ERP AI"
app_publisher = "ERP AI contributors"
app_description = "Ask your ERP a question and get a sourced answer, within your own permissions"
app_email = ""
app_license = "MIT"

app_include_js = "erp_ai.bundle.js"
extend_bootinfo = "erp_ai.site.access.extend_boot"

before_install = "erp_ai.site.install.create_role"
after_uninstall = "erp_ai.site.install.remove_leftovers"

before_request = before_job = "erp_ai.site.language.follow_frappe"

has_permission = dict.fromkeys(_doctypes.PRIVATE, "erp_ai.site.access.deny_document")
permission_query_conditions = dict.fromkeys(_doctypes.PRIVATE, "erp_ai.site.access.deny_rows")

doc_events = {
    "Custom DocPerm": {"validate": "erp_ai.site.access.refuse_grant"},
    "User": {
        "on_trash": "erp_ai.site.retention.forget_user",
        "after_rename": "erp_ai.site.retention.forget_anonymized_user",
    },
}
ignore_links_on_delete = [_doctypes.AUDIT_LOG, _doctypes.USAGE]  # they outlast the user whom they name

override_whitelisted_methods = {
    "frappe.desk.doctype.notification_log.notification_log.get_notification_logs": (
        "erp_ai.site.saved.notification_titles.get_notification_logs"
    ),
}

scheduler_events = {
    "all": ["erp_ai.site.saved.scheduler.tick"],
    "daily": ["erp_ai.site.retention.delete_expired"],
}
