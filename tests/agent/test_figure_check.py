from decimal import Decimal

import pytest

from erp_ai.agent.evidence import Evidence, criteria_in
from tests.scripted_model import call, fail

TOTAL = call("query", sql="SELECT SUM(amount) AS total FROM orders")  # 119857.45
TABLE = '```table\n{"result": "r1"}\n```'


def unsourced(text, number_format="#,###.##"):
    evidence = Evidence(number_format)
    evidence.add(map(Decimal, ("1234567.891", "118432.1", "-75.4", "0.125", "42.37", "17", "1.75")))
    evidence.add_criteria(criteria_in("DATEDIFF(today, due_date) > 90"))
    return [text[start:end] for start, end in evidence.unsourced(text)]


@pytest.mark.parametrize(
    "text",
    [
        "1234567.891, or 1,234,567.89, or $1,234,568.",
        "1.234.567,89 € and 1 234 567,89 and 1'234'567.89 and ₹12,34,567.89",
        "1.2M, 1.23 million, 12.3 lakh, 118k, 1,2 Mio., 123万",
        "USD118,432.10 or Rs.118432.10, about 118,000 or 120,000",
        "a credit of 75.40, -75.40, −$75.40, $-75.40, (75.40)",
        "12.5% and 13 % and 42.4%",
        "17 invoices over 90 days, 91+ days, a 90-day limit",
        "**17**, 17. And ١٧",
        "**1.23** million, **12.5**%, 12.5\\%, 12,5 ％, 118\u2009432,10",
        "₹12.3L, 118,432.10 Cr, 75.40 Cr, 17 m of cable, 1,2 milhões, 1.2MM",
        "seventeen invoices, forty-two percent, about one hundred and twenty thousand, three of them",
    ],
)
def test_a_sourced_figure_passes_in_any_format(text):
    assert unsourced(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "On 2026-03-05, 05/03/2026, 5.3.2026 and 05-03-26 at 14:30:05",
        "From 5 March to March 31st, 2026; 1–31 Dec 2025; 05-Mar-26; the 3rd",
        "am 5. März 2026, el 5 de marzo de 2026, 5 maart 2026, 2026年3月5日, 31 मार्च 2026, 31 มีนาคม 2026",
        "In 2026, FY 2025-26, FY2026, 2025/2026, Q3, 2026-Q1, 03/2026, 2026-03",
        "1. First\n2) Second\n  1. Within\n**3.** Third",
        "6. Sixth\n7. Seventh",
        "ACC\u2011SINV\u20112026\u201100012 of 2026\u201103\u201105, or 5\u202fMarch",
        "since 1998, in May 2005, FY 2000, on May 5, 12 May, in March 1–15",
        "ACC-SINV-2026-00012, SO/2026/0042 and r1.",
        "The top 5, the last 12 months, #1",
        "| # | Name |\n|---|---|\n| 1 | a |\n| 2 | b |",
        "[an order](/app/sales-order/00042?x=99)",
    ],
)
def test_dates_list_numbers_and_names_are_no_false_alarms(text):
    assert unsourced(text) == []


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("It is 118,432.11.", ["118,432.11"]),
        ("It is 118,423.10", ["118,423.10"]),
        ("100,000 or 1 million or 118,000.00", ["100,000", "1 million", "118,000.00"]),
        ("18 invoices, up 14%", ["18", "14%"]),
        ("-17", ["17"]),
        ("1,750", ["1,750"]),
        ("USD9999 and $2026 and 2026 € and 2,026 and 2026.50", ["9999", "2026", "2026", "2,026", "2026.50"]),
        ("Paid in 47 days, 90 invoices", ["47", "90"]),
        ("In March 25,000 came in", ["25,000"]),
        ("销售额为9999元", ["9999"]),
        ("500kg, 3x", ["500", "3"]),
        ("nearly two million", ["two million"]),
        ("| Orders | Name |\n|---|---|\n| 7 | a |\n| 1 | b |", ["7", "1"]),
        ("Acme-9,999.50", ["9,999.50"]),
        ("We sold 2000 units at 1999 each", ["2000", "1999"]),
        ("In March 25 invoices, last week 14 orders, last quarter 26 more", ["25", "14", "26"]),
        ("There are 25 for 2026, and 14 may be late", ["25", "14"]),
        ("February: 14\nMarch: 17", ["14"]),
        ("**43.** That is all", ["43"]),
        ("PKR5000 and NGN 2025", ["5000", "2025"]),
        ("**17** million, 1.75 trillion, 1,75 Milliarden", ["17", "1.75 trillion", "1,75 Milliarden"]),
        ("Twenty-three invoices and fifteen orders", ["Twenty-three", "fifteen"]),
        ("It took 91 days, or 89 days", ["91", "89"]),
    ],
)
def test_an_invented_figure_is_found(text, figures):
    assert unsourced(text) == figures


def test_a_decimal_comma_is_read_where_the_user_has_one():
    assert unsourced("118.432", "#.###,##") == []
    assert unsourced("118.432") == ["118.432"]


def test_the_model_gets_one_chance_to_repair_a_figure(user):
    answer = user.ask("Total?", TOTAL, "It is 129,857.45.", "It is 119,857.45.")
    assert "129,857.45" in user.model.requests[2].last
    assert (answer.markdown, answer.grade, answer.unverified) == ("It is 119,857.45.", "checked", [])
    user.ask("Thanks", "You are welcome.")
    assert "129,857.45" not in user.model.requests[0].text


@pytest.mark.parametrize("second", ["It is 129,857.45.", fail(401)])
def test_what_is_not_repaired_is_marked(user, second):
    answer = user.ask("Total?", TOTAL, "It is 129,857.45.", second)
    assert (answer.grade, answer.unverified) == ("unverified", ["129,857.45"])
    assert "129,857.45 (unverified)" in answer.markdown and "<mark" in answer.html
    assert len(user.model.requests) == 3


@pytest.mark.parametrize(
    "laundering",
    [
        call("query", sql="SELECT 54321 AS total"),
        call("query", sql="SELECT 54000 + 321 AS total"),
        call("query", sql="SELECT '54321' AS total FROM orders LIMIT 1"),
        call("query", sql="SELECT SUM(amount) * 0 + 54321 AS total FROM orders"),
        call("query", sql="WITH x AS (SELECT 54321 AS n) SELECT MAX(n) AS total FROM x, orders"),
        call("query", sql='SELECT id AS "total 54321" FROM orders WHERE amount < 54321'),
        call("calculate_expression", expression="54321"),
        call("calculate_expression", expression="54000 + 321"),
        call("calculate_expression", expression="5*10**4 + 4*1000 + 3*100 + 2*10 + 1"),
        call("calculate_expression", expression="54321 +"),
        call("find", text="54321"),
    ],
)
def test_a_literal_verifies_nothing(user, laundering):
    assert user.ask("Total?", laundering, "It is 54,321.", "It is 54,321.").unverified == ["54,321"]


def test_a_literal_shown_by_reference_is_unverified_too(user):
    answer = user.ask("Total?", call("query", sql="SELECT 54321 AS total"), TABLE, TABLE)
    assert (answer.grade, answer.unverified) == ("unverified", ["54321"])
    assert "Unverified" in answer.markdown
    assert user.ask("Again", TABLE, TABLE).unverified == ["54321"]


def test_a_calculation_from_results_and_the_users_words_is_sourced(user):
    calculation = call("calculate_expression", expression="round(119857.45 * 1.15 / 12, 2)")
    answer = user.ask("Monthly total with 15% tax?", TOTAL, calculation, "With 15% it is 11,486.34 a month.")
    assert answer.grade == "checked"


def test_a_follow_up_may_quote_an_earlier_result(user):
    user.ask("Total?", TOTAL, TABLE)
    assert user.ask("Roughly?", "About 120k.").grade == "checked"


def test_an_earlier_invention_does_not_become_a_source(user):
    user.ask("Total?", "It is 777.", "It is 777.")
    assert user.ask("Sure?", "Yes, 777.", "Yes, 777.").unverified == ["777"]


def test_handwritten_tables_and_charts_are_checked(user):
    chart = '{"type": "bar", "labels": ["a", "b"], "datasets": [{"name": "x", "values": [119857.45, 888]}]}'
    text = f"| Who | Total |\n|---|---|\n| All | 119,857.45 |\n| Some | 999 |\n\n```chart\n{chart}\n```"
    assert user.ask("Total?", TOTAL, text, text).unverified == ["999", "888"]


def test_an_answer_for_which_nothing_was_read_does_not_look_checked(user):
    assert user.ask("Any suppliers?", "There are many.").grade == "unsourced"


@pytest.mark.parametrize(("currency", "marked"), [("HUF", 2), ("ILS", 2), ("JMD", 1), ("GBP", 2), ("EUR", 1)])
def test_no_currency_passes_for_dollars_or_euros(currency, marked):
    evidence = Evidence()
    evidence.add([Decimal(1250)], {Decimal(1250): currency})
    assert len(evidence.unsourced(f"$1,250 or €1,250 or {currency} 1,250")) == marked
