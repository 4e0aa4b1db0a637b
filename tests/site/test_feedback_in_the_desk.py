"""Feedback is written by any user and read by admins."""

import frappe
import pytest

from erp_ai.site.doctypes import FEEDBACK
from tests.harness.session import make_user

MARKUP = '<u class="typed">underlined</u>'


@pytest.mark.parametrize("view", ["view/list", "view/report", "{turn}"])
def test_what_a_user_typed_stays_text_for_the_admin(client, worker, model, desk, view):
    me = client(make_user())
    model.script(f"```\n{MARKUP}\n```")
    turn = me.ask(MARKUP)["id"]
    me.call("feedback", turn=turn, rating="down", comment=MARKUP)

    page = desk(make_user("System Manager"), f"erp-ai-feedback/{view.format(turn=turn)}")

    page.get_by_text("underlined").locator("visible=true").first.wait_for()
    assert page.locator("u.typed").count() == 0
    frappe.db.commit()
    texts = frappe.db.get_value(FEEDBACK, turn, ["comment", "question", "answer"])
    assert all("underlined" in text and "<u" not in text for text in texts), "any can be made a column"
