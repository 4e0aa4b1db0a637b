"""A scheduled run as an email. It passes by Frappe's Email Queue, which would keep a copy that admins read."""

from collections.abc import Callable
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

import frappe
from frappe.email.doctype.email_account.email_account import EmailAccount
from frappe.utils import cint, get_hook_method, get_url

from erp_ai.agent.events import Answer, Failure
from erp_ai.chat.service import Chat
from erp_ai.chat.store import Turn
from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.render.export import MEDIA_TYPES
from erp_ai.render.mail import letter
from erp_ai.render.markup import Markup, clean, note
from erp_ai.site.saved import notices

MAX_ATTACHED = 7_000_000  # bytes; encoded, about the 10 MB that strict mail servers take
WHY = "You get this because you scheduled it. To change or stop it, open Saved in ERP AI."
TOO_LARGE = "A spreadsheet was too large to attach. Download it from ERP AI."


def muted() -> bool:
    return bool(frappe.are_emails_muted() or cint(frappe.db.get_default("suspend_email_queue")))


def prepared(chat: Chat, turn: Turn) -> Callable[[], object]:
    """Does all that can be done twice, down to signing in to the mail server, and gives the step that cannot."""
    account = EmailAccount.find_outgoing(_raise_error=True)
    recipient = frappe.db.get_value("User", frappe.session.user, "email")
    message = _message(chat, turn)
    message["From"], message["To"], message["Date"] = account.default_sender, recipient, formatdate()
    message["Message-ID"] = f"<erp-ai-{turn.id}@{account.email_id.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    sender, raw = account.email_id, message.as_bytes()

    if override := get_hook_method("override_email_send"):
        unsaved = frappe.get_doc({"doctype": "Email Queue", "name": turn.id, "sender": sender})
        return lambda: override(unsaved, sender, recipient, raw)
    if account.service == "Frappe Mail":
        return lambda: account.get_frappe_mail_client().send_raw(sender, recipient, raw)
    session = account.get_smtp_server().session
    return lambda: session.sendmail(sender, recipient, raw)


def _message(chat: Chat, turn: Turn) -> EmailMessage:
    ending, title = turn.ending, clean(turn.request.message)
    if isinstance(ending, Answer):
        body, (files, notes) = Markup(ending.markdown, ending.html), _spreadsheets(chat, turn, ending)
    else:
        assert isinstance(ending, Failure)
        title, body, files, notes = _("Failed: {0}", title), note(clean(ending.message)), [], []
    content = letter(title, body, get_url(), notices.path(turn.conversation), [*dict.fromkeys(notes), _(WHY)])
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    # Python would decode an encoded word in it, line breaks and all, and a line break starts another header.
    message["Subject"] = " ".join(title.replace("=?", "= ?").split())
    message.set_content(content.markdown)
    message.add_alternative(content.html, subtype="html")
    for position, file in enumerate(files, 1):
        name = f"result{f'-{position}' * (len(files) > 1)}.xlsx"
        message.add_attachment(file, *MEDIA_TYPES["xlsx"].split("/"), filename=name)
    return message


def _spreadsheets(chat: Chat, turn: Turn, answer: Answer) -> tuple[list[bytes], list[str]]:
    files: list[bytes] = []
    notes = []
    for result in answer.results:
        chat.result(turn.conversation, result)  # raises if the reader has lost access since the run
        try:
            file = chat.export(turn.conversation, result, "xlsx")
        except Fixable as error:
            notes.append(_("No spreadsheet is attached. {0}", error))
            continue
        if sum(map(len, [*files, file])) > MAX_ATTACHED:
            notes.append(_(TOO_LARGE))
        else:
            files.append(file)
    return files, notes
