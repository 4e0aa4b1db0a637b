import re

import pytest

from tests.scripted_model import call

BY_CUSTOMER = (
    "SELECT c.name, SUM(o.amount) AS sales FROM orders o JOIN customers c ON c.id = o.customer_id"
    " GROUP BY 1 ORDER BY 2 DESC"
)


def test_an_answer_worded_with_its_query_needs_no_second_call(user):
    wording = "{first.name} leads with {first.sales}, of {total.sales} from {rows} customers."
    answer = user.ask("Who buys most?", call("query", sql=BY_CUSTOMER, answer=wording, chart="bar"))
    assert answer.markdown.startswith("Acme Foods leads with 118,432.10, of 119,857.45 from 3 customers.\n\n```chart")
    assert "| Acme Tools | 1,500.75 |" in answer.markdown
    assert (answer.grade, user.turn.usage.calls, user.turn.steps[0].arguments) == ("checked", 1, {"sql": BY_CUSTOMER})
    assert user.ask("Roughly?", "About 120k.").grade == "checked"


def test_a_single_figure_needs_no_table(user):
    reply = call("query", sql="SELECT COUNT(*) AS n FROM orders", answer="There are {n} orders.")
    assert user.ask("How many?", reply).markdown == "There are 4 orders.\n\n_From orders._"


@pytest.mark.parametrize("wording", ["We are owed {outstanding}.", "We are owed USD {outstanding}."])
def test_an_amount_has_its_currency_once(accountant, wording):
    answer = accountant.ask("Owed to us?", call("metric", metric="receivables", answer=wording))
    assert answer.markdown.startswith("We are owed USD ") and "USD USD" not in answer.markdown
    assert "Receivables of Larkspur Cycles in USD" in answer.markdown


@pytest.mark.parametrize(
    ("sql", "wording"),
    [
        ("SELECT id FROM orders WHERE amount > 1e9", "Here they are."),
        ("SELECT COUNT(*) AS n FROM orders WHERE amount > 1e9", "There are {n}."),
        ("SELECT nothing FROM orders", "Here they are."),
        (BY_CUSTOMER, "Sales were {sales}."),
        (BY_CUSTOMER, "{first.client} leads."),
        (BY_CUSTOMER, "Sales were 99,999."),
        ("SELECT AVG(amount) AS mean FROM orders GROUP BY customer_id", "In all {total.mean}."),
        ("SELECT city, COUNT(*) AS n FROM customers GROUP BY 1 ORDER BY 2 DESC", "{first.city} has most: {first.n}."),
        ("SELECT id, amount FROM orders ORDER BY id", "The largest is {first.amount}."),
        ("SELECT 54321 AS total", "It is {total}."),
    ],
)
def test_what_the_model_could_not_foresee_goes_back_to_it(user, sql, wording):
    assert user.ask("Well?", call("query", sql=sql, answer=wording), "Let me explain.").markdown == "Let me explain."


@pytest.mark.parametrize(("metric", "column"), [("receivables", "outstanding"), ("stock_quantity", "stock_value")])
def test_amount_is_any_metrics_first_column_of_money(accountant, metric, column):
    filters = {"item": "BIKE-ROAD"} if metric == "stock_quantity" else {}
    said = [
        accountant.ask("Well?", call("metric", metric=metric, filters=filters, answer=f"It is {{{name}}}.")).markdown
        for name in ("amount", column)
    ]
    assert said[0] == said[1] and said[0].startswith("It is USD ")


def test_a_total_that_is_net_of_advances_is_not_worded_unseen(accountant):
    for metric, calls in (("receivables", 2), ("overdue_receivables", 1)):
        reply = call("metric", metric=metric, by=["invoice"], answer="Invoices have {total.amount} left to pay.")
        accountant.ask("Open invoices?", reply, "Let me explain.")
        assert accountant.turn.usage.calls == calls


def test_a_record_whose_numbers_are_zero_is_not_taken_for_no_result(accountant):
    sql = """SELECT name, disabled FROM "tabCustomer" WHERE name = 'Harbor Wheels'"""
    assert accountant.ask("Who?", call("query", sql=sql, answer="Found: {rows}.")).markdown.startswith("Found: 1.")


@pytest.mark.parametrize("wording", ["Sales were {total.sales}.", "We have {rows} customers."])
def test_a_top_n_is_not_passed_off_as_the_whole(accountant, user, wording):
    reply = call("metric", metric="sales", by=["customer"], top=3, answer=wording)
    assert accountant.ask("Best three?", reply, "Let me explain.").markdown.startswith("Let me explain.")
    for limit, calls in ((2, 2), (50, 1)):
        user.ask("Best?", call("query", sql=f"{BY_CUSTOMER} LIMIT {limit}", answer=wording), "Let me explain.")
        assert user.turn.usage.calls == calls


@pytest.mark.parametrize(
    "sql",
    [
        "WITH top AS ({0} LIMIT 2) SELECT * FROM top",
        "SELECT * FROM ({0} LIMIT 2) top",
        "{0} LIMIT 50 OFFSET 1",
        "SELECT * FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY sales DESC) AS place FROM ({0}) a) b WHERE place <= 2",
        "WITH b AS (SELECT *, RANK() OVER (ORDER BY sales DESC) AS place FROM ({0}) a) SELECT * FROM b WHERE place < 3",
    ],
)
def test_rows_that_are_cut_in_any_other_way_are_not_passed_off_as_the_whole(user, sql):
    reply = call("query", sql=sql.format(BY_CUSTOMER), answer="We have {rows} customers.")
    assert user.ask("Best?", reply, "Let me explain.").markdown.startswith("Let me explain.")


def test_rows_that_are_ranked_and_all_kept_are_the_whole(user):
    sql = f"SELECT *, RANK() OVER (ORDER BY sales DESC) AS place FROM ({BY_CUSTOMER}) a"
    assert user.ask("Best?", call("query", sql=sql, answer="We have {rows} customers.")).markdown.startswith("We have")


@pytest.mark.parametrize(
    ("wording", "start"),
    [
        ("Sales were ${amount}.", r"Sales were \\?\$\d"),
        ("In USD, sales were {amount} dollars.", r"In USD, sales were \d"),
        ("Sales were €{amount}.", "Let me explain"),
        ("Sales were **{amount}** EUR.", "Let me explain"),
    ],
)
def test_a_currency_that_the_model_wrote_stands_once_and_only_if_it_is_right(accountant, wording, start):
    assert re.match(
        start, accountant.ask("Sales?", call("metric", metric="sales", answer=wording), "Let me explain.").markdown
    )


def test_a_value_from_a_record_stays_text(user):
    reply = call("query", sql="SELECT '[x](y) <b>' || city AS place FROM customers WHERE id = 1", answer="{place}")
    assert user.ask("Where?", reply).html.startswith("<p>[x](y) &lt;b&gt;Leeds</p>\n")


def test_the_basis_of_a_result_that_was_set_aside_is_not_stated(accountant):
    count = call("query", sql='SELECT COUNT(*) AS n FROM "tabCustomer"', answer="There are {n}.")
    assert "Sales of" not in accountant.ask("Customers?", call("metric", metric="sales"), count).markdown


@pytest.mark.parametrize("filters", [{}, {"supplier": "Polder Fietsen BV"}])
def test_no_row_leads_among_different_currencies(accountant, filters):
    asked = {"metric": "purchases", "period": "all time", "by": ["company"], "filters": filters}
    reply = call("metric", **asked, answer="{first.company} bought {first.purchases}.")
    assert accountant.ask("Bought?", reply, "Let me explain.").markdown.startswith("Let me explain.")


def test_amount_is_not_guessed_among_several_columns_of_money(accountant):
    sql = """SELECT {0} FROM "tabSales Invoice" WHERE docstatus = 1 AND company = 'Larkspur Cycles'"""
    for columns, start in (("SUM(base_net_total)", "It is USD"), ("SUM(base_net_total), SUM(base_grand_total)", "No")):
        reply = call("query", sql=sql.format(columns), answer="It is {amount}.")
        assert accountant.ask("How much?", reply, "No.").markdown.startswith(start)
