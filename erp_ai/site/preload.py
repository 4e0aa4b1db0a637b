"""A worker forks for each job, so whatever it has not imported or built by then is done again for every question.

Nothing here may depend on a site: one worker serves them all.
"""

import importlib
import importlib.util

from erp_ai.agent.toolbox import definition, every_tool
from erp_ai.knowledge import verified
from erp_ai.llm import connection

# What a turn imports as it goes.
MODULES = (
    "erp_ai.chat.running",
    "erp_ai.erp_ai.doctype.erp_ai_settings.erp_ai_settings",
    "erp_ai.site.audit",
    "erp_ai.site.documents",
    "erp_ai.site.job",
    "erp_ai.site.language",
    "erp_ai.site.reports",
    "frappe.core.doctype.system_settings.system_settings",
    "frappe.core.doctype.user.user",
    "frappe.core.doctype.user_permission.user_permission",
    "frappe.custom.doctype.custom_field.custom_field",
    "frappe.database.mariadb.database",
    "frappe.database.query",
    "frappe.recorder",
    "sqlglot.dialects.mysql",
    "sqlglot.optimizer",
)
OF_ERPNEXT = ("erpnext.accounts.utils", "erpnext.setup.doctype.company.company")


def preload() -> None:
    connection.preload()
    verified.shipped()
    for tool in every_tool():
        definition(tool)
    for module in (*MODULES, *(OF_ERPNEXT if importlib.util.find_spec("erpnext") else ())):
        importlib.import_module(module)
    importlib.import_module("sqlparse").parse("SELECT 1")  # compiles the patterns with which Frappe checks a filter
