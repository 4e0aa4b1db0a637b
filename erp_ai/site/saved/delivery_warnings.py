"""What the schedule form says about the email before a user subscribes."""

from frappe.email.doctype.email_account.email_account import EmailAccount

from erp_ai.chat.service import Chat
from erp_ai.language import _
from erp_ai.site.saved import mail

NO_ACCOUNT = (
    "No email can be sent, because this site has no default outgoing Email Account. A System Manager can add one."
)
MUTED = "No email is sent while this site's email is muted or its Email Queue is suspended."


def get_delivery_warnings(chat: Chat, saved: str) -> list[str]:
    """Return the reasons why the current user would get no email, or no spreadsheet, for the saved question `saved`."""
    from erp_ai.site.downloads import get_script_export_refusal  # imports sqlglot, which other methods do not need

    script, warnings = chat.saved(saved).script(chat.source), []
    if mail.muted():
        warnings.append(_(MUTED))
    elif not EmailAccount.find_default_outgoing():
        warnings.append(_(NO_ACCOUNT))
    if reason := get_script_export_refusal(script):
        warnings.append(_("The email will have no spreadsheet. {0}", reason))
    return warnings
