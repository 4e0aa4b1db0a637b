"""Frappe's own refusals and complaints, as plain text for whoever asked."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager

import frappe
from frappe.utils import strip_html

from erp_ai.errors import Fixable, Refused


def plain(message: object) -> str:
    return " ".join(html.unescape(strip_html(re.sub(r"<br\s*/?>", " ", str(message)))).split())


@contextmanager
def refusals() -> Iterator[None]:
    """Frappe also queues messages for the browser, and they can quote a hidden record. None outlives this block."""
    messages, error_message = frappe.local.message_log, frappe.flags.error_message
    frappe.local.message_log, frappe.flags.error_message = [], None
    try:
        yield
    except frappe.PermissionError as error:
        raise Refused(plain(frappe.flags.error_message or error) or frappe._("Not permitted")) from None
    except frappe.ValidationError as error:
        raise Fixable(plain(error) or type(error).__name__) from None
    finally:
        frappe.local.message_log, frappe.flags.error_message = messages, error_message
