"""Answers whose SQL leaves out the currency or the status."""

from tests.agent.test_analyst import ACCEPT, CLEAR, TABLE, sql
from tests.scripted_model import call

INVOICES = "SELECT name, grand_total FROM `tabSales Invoice`"


def test_a_pie_never_mixes_currencies_that_the_query_left_out(accountant):
    statement = (
        "SELECT customer, SUM(grand_total) AS sales FROM `tabSales Invoice` WHERE docstatus = 1"
        " AND customer IN ('Summit Cycles', 'Fahrradhaus Köln', 'Vélos Bélanger') GROUP BY customer"
    )
    chart = 'By customer:\n\n```chart\n{"result": "r1", "type": "pie"}\n```'
    answer = accountant.ask("Sales by customer?", call("query", sql=statement), chart)
    assert len(accountant.model.requests) == 2
    assert '"type": "pie"' not in answer.markdown
    assert all(code in answer.markdown for code in ("USD", "EUR", "CAD"))


def test_a_list_with_unsubmitted_invoices_shows_them_as_such_in_one_model_call(accountant):
    answer = accountant.ask("List invoices", call("query", sql=INVOICES, answer="These are the invoices."))
    assert len(accountant.model.requests) == 1
    assert "Includes drafts. Includes cancelled rows." in answer.markdown
    for name, mark in accountant.source.query("SELECT name, status FROM `Sales Invoice` WHERE docstatus <> 1").rows:
        assert mark in next(line for line in answer.markdown.splitlines() if name in line)


def test_the_analysts_list_is_marked_for_the_critic_and_for_the_user(accountant):
    statement = f"{INVOICES} ORDER BY docstatus DESC"
    answer = accountant.ask("Which invoices are there?", CLEAR, sql(statement), ACCEPT, TABLE, check=True)
    for text in (accountant.model.requests[2].last, answer.markdown):
        assert "Cancelled" in text
        assert "Includes drafts. Includes cancelled rows." in text
