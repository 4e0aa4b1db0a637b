"""The Error Log, which System Managers read, so nothing from a conversation may reach it."""

from erp_ai.site.records import insert, new_name, transaction
from erp_ai.site.settings import can_configure

TITLE = "ERP AI"
FAILED = "Something went wrong. An administrator can find it in the Error Log."
ADMINISTRATOR_FAILED = "Something went wrong. Open the Error Log, and look for the newest entry titled ERP AI."


def get_failure_message() -> str:
    """Return what to tell the session user about an error that has been logged."""
    return ADMINISTRATOR_FAILED if can_configure() else FAILED


def log(traceback: str) -> None:
    """Takes a `bare_traceback`. `frappe.log_error` would add local variables and the request's arguments."""
    with transaction():
        insert("Error Log", new_name(), method=TITLE, error=traceback)
