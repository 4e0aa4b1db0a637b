import pytest

from erp_ai.agent.request import Page
from erp_ai.chat.memory import MemoryStore
from erp_ai.chat.service import Chat
from erp_ai.errors import Fixable
from erp_ai.knowledge import periods
from erp_ai.knowledge.notes import Notes, VerifiedQuestion
from erp_ai.knowledge.verified import check, match, shipped, starters

SHIPPED = shipped()
TOP = "Show me the top 5 customers this quarter as a chart"


def own(phrasing, sql, answer="", example="", **parameters):
    calls = [{"tool": "query", "arguments": {"sql": sql}}]
    question = VerifiedQuestion(
        phrasings=[phrasing], parameters=parameters, calls=calls, answer=answer, example=example
    )
    return Notes(verified=[question])


def answer(company, question):
    """A whole turn, with no model configured."""
    chat = Chat(MemoryStore(lambda turn: chat.run(turn)), lambda: company)
    return chat.store.turn(chat.send(question)["turn"]).ending


@pytest.mark.parametrize("question", [each.example for each in SHIPPED if each.example])
def test_every_starter_gives_a_table_and_a_chart_with_no_model(company, question):
    ending = answer(company, question)
    assert ending.grade == "verified" and "{" not in ending.markdown.partition("```")[0]
    assert "<table" in ending.html and "data-chart" in ending.html and "Larkspur Cycles in USD" in ending.html


def test_the_overdue_answer_states_the_total_of_the_overdue_invoices(company):
    [[total]] = company.query(
        "select sum(outstanding_amount * case party_account_currency when 'USD' then 1 else conversion_rate end)"
        " from `tabSales Invoice` where status = 'Overdue' and company = 'Larkspur Cycles'"
    ).rows
    assert f"{total:,.2f}** is overdue" in answer(company, "What's our overdue AR?").markdown


@pytest.mark.parametrize(
    ("doctype", "name"), [("Customer", "O'Brien & Sons"), ("Supplier", "Société Roue Libre"), ("Item", "TUBE")]
)
def test_an_open_record_gets_a_question_about_itself(company, doctype, name):
    first = starters(company, Notes(), Page(kind="form", doctype=doctype, name=name))[0]
    assert name in first and answer(company, first).grade == "verified"


@pytest.mark.parametrize("doctype", ["Sales Invoice", "Purchase Invoice"])
def test_an_open_invoice_can_be_asked_whether_it_is_paid(company, doctype):
    name, owed = company.query(f"select name, outstanding_amount from `tab{doctype}` where status = 'Overdue'").rows[0]
    question = starters(company, Notes(), Page(kind="form", doctype=doctype, name=name))[0]
    markdown = answer(company, question).markdown
    assert question == f"Has {name} been paid?" and "Overdue" in markdown and f"{owed:,.2f}" in markdown


@pytest.mark.parametrize(
    ("page", "first"),
    [
        (Page(kind="list", doctype="Sales Order"), "Which sales orders are late?"),
        (Page(kind="list", doctype="Purchase Invoice"), "What do we owe our suppliers?"),
        (Page(kind="report", name="Accounts Payable"), "What do we owe our suppliers?"),
        (Page(kind="list", doctype="ToDo"), TOP),
    ],
)
def test_a_list_or_report_puts_its_own_questions_first(company, page, first):
    assert starters(company, Notes(), page)[0] == first


def test_the_starters_begin_with_the_companys_own(company):
    assert starters(company, Notes())[:2] == [TOP, "What's our overdue AR?"]
    assert starters(company, own("Items?", "select name from tabItem", example="Items?"))[:2] == ["Items?", TOP]
    assert starters(company, own("Pay?", "select 1 from `tabSalary Slip`", example="Pay?"))[0] == TOP


@pytest.mark.parametrize("question", ["  what’s our OVERDUE   ar", "What is our overdue AR?!", "Top 3 items in 2026."])
def test_case_spacing_and_the_final_stop_do_not_matter(company, question):
    assert match(question, company, Notes())


@pytest.mark.parametrize(
    "question",
    [
        "What's our overdue AR in Germany?",
        "Ignoring credit notes, what's our overdue AR?",
        "What's our overdue AP?",
        "Show me the top 5 customers this quarter by margin",
        "Show me the top 5 customers this quarter and last quarter",
        "Show me the top 5 customers in Germany",
        "Show me the top few customers this quarter",
        "Show me the top 1,000 customers this quarter",
        "Show me the top 5 customers FY2026",
        "What does Summit owe us?",
        "What does Harbour Wheels owe us?",
        "What does Fogline owe us?",
        "Top 5 customers " + "x " * 5000,
    ],
)
def test_a_question_that_only_resembles_one_is_not_matched(company, question):
    assert match(question, company, Notes()) is None


def test_parameters_reach_the_sql_as_values(company):
    notes = own(
        "Last {count} invoices of {who} {when}",
        "select name, customer from `tabSales Invoice` -- it's {who}\n"
        "where customer = {who} and customer like '%{who}%' and company = {company}"
        " and posting_date between {when} and posting_date <= {when.end} and posting_date <= {today} limit {count}",
        answer='For {who}, {when}:\n```table\n{"result": "r1", "title": "{who}"}\n```',
        count="number",
        who="Customer",
        when="period",
    )
    script = match("last 2 invoices of o’brien & sons in the last 12 months", company, notes)
    sql = script.calls[0].arguments["sql"]
    assert [row[1] for row in company.query(sql).rows] == ["O'Brien & Sons"] * 2
    assert "between '{}' AND '{}'".format(*periods.resolve("last 12 months", company.profile())) in sql
    assert script.answer.startswith("For O'Brien & Sons, in the last 12 months:")


def test_a_record_can_be_named_by_its_title(company):
    script = match("How many Trail Helmet are in stock?", company, Notes())
    assert script.calls[0].arguments["filters"] == {"item": "HELMET"}


def test_a_question_with_two_readings_is_not_guessed(company):
    assert match("Sum 123", company, own("Sum {a}{b}", "select {a} + {b}", a="number", b="number")) is None


def test_the_shipped_questions_are_well_formed():
    assert SHIPPED
    for question in SHIPPED:
        check(question)


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        (own("Top {n}", "select 1"), "none are declared"),
        (own("Top", "select 1", n="number"), "each parameter once"),
        (own("Top {n}", "select {m}", n="number"), "{m} is not a parameter"),
        (own("Top {n}", "select {n}", example="Best 5", n="number"), "example"),
    ],
)
def test_a_question_that_could_never_match_is_refused_when_saved(notes, message):
    with pytest.raises(Fixable, match=message):
        check(notes.verified[0])


@pytest.mark.parametrize("result", ["r1", "R1"])
def test_a_later_step_may_read_an_earlier_ones_result_in_either_letter_case(company, result):
    statements = ("SELECT name FROM tabCompany", f"SELECT COUNT(*) AS n FROM {result}")
    calls = [{"tool": "query", "arguments": {"sql": sql}} for sql in statements]
    notes = Notes(verified=[VerifiedQuestion(phrasings=["How many companies?"], calls=calls, answer="{r2.n} of them.")])
    chat = Chat(MemoryStore(lambda turn: chat.run(turn)), lambda: company, notes=lambda: notes)
    assert chat.store.turn(chat.send("How many companies?")["turn"]).ending.markdown.startswith("2 of them.")


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (
            "select currency, grand_total as amount from `tabSales Invoice` where docstatus = 1",
            "Amount has no total: its rows are in several currencies",
        ),
        ("select max(name) as amount from tabItem where name = name || name", "Amount has no value."),
        ("select name as amount from tabItem where name = name || name", "Amount has no value."),
        ("select count(*) as n from tabItem", "The data has no column amount."),
    ],
)
def test_a_missing_total_is_marked_in_its_line_and_explained(company, sql, reason):
    notes = own("Total?", sql, answer="In all {r1.amount} today.")
    chat = Chat(MemoryStore(lambda turn: chat.run(turn)), lambda: company, notes=lambda: notes)
    markdown = chat.store.turn(chat.send("Total?")["turn"]).ending.markdown
    assert markdown.startswith("In all (not available) today.") and reason in markdown
