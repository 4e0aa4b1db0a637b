import warnings

from playwright.sync_api import TimeoutError as PageTimeout
from playwright.sync_api import expect

from tests.chat_page import ChatPage


def opener(page):
    return page.get_by_role("button", name="Ask ERP AI").locator("visible=true")


def open_sidebar(page):
    chat = ChatPage(page)
    try:
        opener(page).wait_for(timeout=30_000)
    except PageTimeout:
        # Seen on a rare desk load, with no known cause. A button that is missing twice still fails the test.
        state = page.evaluate("[location.href, frappe.boot.erp_ai, Boolean(frappe.erp_ai)]"), page.page_errors()
        state += ([message.text for message in page.console_messages() if "socket.io" not in str(message.location)],)
        warnings.warn(f"The desk loaded without the chat's button: {state}", stacklevel=2)
        page.reload()
    opener(page).click()
    expect(chat.input).to_be_focused()
    return chat


def go(page, *route):
    page.evaluate("route => frappe.set_route(route)", list(route))


def wait_for_form(page, doctype, name):
    page.wait_for_function(
        "([doctype, name]) => cur_frm?.doctype === doctype && cur_frm.docname === name", arg=[doctype, name]
    )
