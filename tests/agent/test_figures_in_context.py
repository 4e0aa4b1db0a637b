"""Whole turns on the sample company: the slips that models make, and honest answers that look like them."""

import pytest

from tests.scripted_model import call

OURS = "FROM `Sales Invoice` WHERE docstatus = 1 AND company = 'Larkspur Cycles'"
TABLE = '```table\n{"result": "r1"}\n```'


def query(columns, rest=""):
    return call("query", sql=f"SELECT {columns} {OURS} {rest}")


def figures_of(user, sql):
    return user.source.query(sql).rows[0]


def unverified(user, calls, text, question="Tell me"):
    return user.ask(question, calls, text, text).unverified


def test_an_amount_keeps_its_currency(accountant):
    (total,) = figures_of(accountant, f"SELECT SUM(base_net_total) {OURS}")
    right = f"${total:,.2f}, USD {total:,.2f}, {total:,.2f} USD, {total:,.0f} dollars, **{total:,.2f}**"
    assert unverified(accountant, query("SUM(base_net_total) AS sales"), right) == []
    for wrong in ("€{}", "INR {}", "{} EUR", "₹**{}**", "{} euros", "PKR{}", "Rs. {}"):
        text = wrong.format(f"{total:,.2f}")
        assert accountant.ask("And again?", text, text).unverified == [f"{total:,.2f}"], text


def test_each_row_has_its_own_currency(accountant):
    sql = "SELECT currency, SUM(net_total) AS sales FROM `Sales Invoice` WHERE docstatus = 1 GROUP BY 1"
    sums = dict(map(tuple, accountant.source.query(sql).rows))
    text = f"€{sums['EUR']:,.2f} and €{sums['USD']:,.2f}"
    assert unverified(accountant, call("query", sql=sql), text) == [f"{sums['USD']:,.2f}"]


def test_a_count_is_no_percentage(accountant):
    (count,) = figures_of(accountant, f"SELECT COUNT(*) {OURS}")
    text = f"{count} invoices, up {count}% or 1%"
    assert unverified(accountant, query("COUNT(*) AS invoices"), text) == [f"{count}%", "1%"]


def test_a_share_is_no_count(accountant):
    share = accountant.tool("metric", metric="sales", by=["customer"], top=2).split("\n")[4].split(",")[-1]
    rounded = round(float(share))
    text = f"Its share is {rounded}%, or {share}. It has {rounded} invoices."
    assert unverified(accountant, call("metric", metric="sales", by=["customer"], top=2), text) == [str(rounded)]


def test_an_ageing_bucket_is_no_percentage(accountant):
    text = "Of that 61-90 days is one bucket and 0–30 another. About 120% is late."
    assert unverified(accountant, call("metric", metric="receivables", by=["ageing"]), text) == ["120%"]


def test_a_percentage_is_not_out_by_a_hundred(user):
    ratio = "SELECT SUM(amount) * 1.0 / (SELECT SUM(amount) FROM orders) AS part FROM orders WHERE id = 1"  # 0.010016
    assert unverified(user, call("query", sql=ratio), "It is 1.0%, not 0.01%.") == ["0.01%"]
    user.conversation = None
    percent = ratio.replace("1.0", "100.0").replace("id = 1", "id = 2")  # 0.2505
    assert unverified(user, call("query", sql=percent), "It is 0.25%, not 25%.") == ["25%"]


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("The net profit is 75.40.", True),
        ("Sales grew by 75.40.", True),
        ("Change: +75.40", True),
        ("The net profit is -75.40.", False),
        ("Net profit: (75.40)", False),
        ("Profit fell by 75.40.", False),
        ("Profit is 75.40 lower.", False),
        ("Sales rose. The one refund was 75.40.", False),
    ],
)
def test_a_loss_is_not_told_as_a_gain(user, text, wrong):
    assert unverified(user, call("query", sql="SELECT MIN(amount) FROM orders"), text) == ["75.40"] * wrong


def test_a_document_number_that_no_tool_gave_is_found(accountant):
    (name,) = figures_of(accountant, f"SELECT MAX(name) {OURS}")
    invented = name[:-3] + "987"
    text = f"The latest are {name} and {invented}, under ISO-9001."
    assert unverified(accountant, query("MAX(name) AS latest"), text) == [invented]
    assert accountant.ask(f"Is there {invented}?", f"I saw {name}, but no {invented}.").unverified == []


def test_dates_and_failed_calls_vouch_for_no_duration(accountant):
    calls = query("MAX(name)", "AND posting_date > '2026-05-28'") + call("query", sql="SELECT 47 FROM nothing")
    assert unverified(accountant, calls, "They pay in 28 days, or 47 days.") == ["28", "47"]
    assert accountant.ask("Sure?", *["Yes, 47 days."] * 2).unverified == ["47"]


def test_a_typed_number_is_no_criterion(user):
    assert unverified(user, call("query", sql="SELECT 47 AS days"), "They pay in 47 days.") == ["47"]


def test_a_quotient_from_the_calculator_is_no_percentage_yet(user):
    calls = call("query", sql="SELECT amount FROM orders") + call("calculate_expression", expression="300.25/1200.50")
    assert unverified(user, calls, "It is 25%, not 0.25%.") == ["0.25%"]


@pytest.mark.parametrize("rate", ["0.1", "1.1", "0.9"])
def test_a_count_vouches_for_no_rate(accountant, rate):
    calls = query("name", "LIMIT 10") + query(f"SUM(base_net_total) * {rate} AS forecast")
    assert unverified(accountant, calls, TABLE.replace("r1", "r2"))


def test_a_wording_that_was_turned_down_vouches_for_nothing_later(user):
    user.ask("Total?", call("query", sql="SELECT SUM(amount) AS t FROM orders", answer="{t}, in 47 days."), "Done.")
    assert user.ask("How long?", *["47 days."] * 2).unverified == ["47"]


def test_a_figure_in_a_heading_is_checked(user):
    sql = 'SELECT SUM(amount) AS "Total (up 54% from 77,000)", COUNT(*) AS "0-30 days, 2025" FROM orders'
    assert unverified(user, call("query", sql=sql), TABLE) == ["54", "77000"]


def test_a_value_in_a_handwritten_chart_is_never_a_year(user):
    chart = '```chart\n{"labels": ["2025", "2026"], "datasets": [{"name": "x", "values": [2025, 300.25]}]}\n```'
    assert unverified(user, call("query", sql="SELECT amount FROM orders"), chart) == ["2025"]


def test_a_year_in_a_result_is_no_amount(accountant):
    year = query("CAST(SUBSTR(MAX(posting_date), 1, 4) AS INTEGER) AS year")
    assert unverified(accountant, year, "About 2,000 orders, worth 2k.") == ["2,000", "2k"]


def test_an_old_table_of_typed_numbers_stays_unverified(user, monkeypatch):
    user.ask("Total?", call("query", sql="SELECT 54321 AS total"), "Done.")
    user.ask("Thanks", "You are welcome.")
    monkeypatch.setattr("erp_ai.agent.transcript.MAX_EARLIER", 10)
    assert user.ask("Show it", TABLE, TABLE).unverified == ["54321"]


@pytest.mark.parametrize(
    ("question", "calls", "text"),
    [
        ("Orders over 2000?", query("MAX(name)"), "None is at 2,000."),
        ("Add 1900 and 125", call("calculate_expression", expression="1900 + 125"), "It is 2,025."),
        ("Sales in the last 45 days?", query("MAX(name)"), "That is all in this 45-day period."),
        ("Large ones?", query("MAX(name)", "AND base_net_total > 7500"), "One above $7,500 (docstatus = 1)."),
        ("Returns?", query("SUM(base_net_total) AS sales", "AND name = ''"), "They are $0.00."),
        ("Share?", query("100.0 * SUM(base_net_total) / SUM(base_net_total) AS pct"), f"100%\n\n{TABLE}"),
        ("A day?", query("SUM(base_net_total) / 90 AS daily"), TABLE),
        ("This year?", query("2026 AS year, SUM(base_net_total) AS sales"), TABLE),
        ("Both?", query("1 AS place, COUNT(*) AS n", f"UNION ALL SELECT 2, COUNT(*) {OURS}"), TABLE),
        (
            "By size?",
            query("CASE WHEN base_net_total < 5000 THEN 'Under 5,000' ELSE '5000+' END, COUNT(*)", "GROUP BY 1"),
            TABLE,
        ),
        ("The SQL?", query("MAX(name)"), "```sql\nSELECT ROUND(base_net_total, 2) FROM t LIMIT 25\n```"),
    ],
)
def test_an_honest_answer_is_not_marked(accountant, question, calls, text):
    assert unverified(accountant, calls, text, question) == []
