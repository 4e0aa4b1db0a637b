import json
from decimal import Decimal

import pytest

from erp_ai.agent.toolbox import definition, every_tool
from erp_ai.errors import Fixable
from erp_ai.knowledge.notes import Notes
from erp_ai.knowledge.records import resolve
from erp_ai.results import Field, Result
from erp_ai.tools.preview import preview
from tests.scripted_model import call, fail


def briefing(user, question, **options):
    user.ask(question, "Hello.", **options)
    return user.model.requests[0].last.removesuffix(question)


def test_all_tool_definitions_fit_in_7000_characters():
    assert len(json.dumps([definition(name) for name in every_tool()])) <= 7000


def test_a_large_result_is_previewed_in_4000_characters_with_its_exact_total():
    fields = [Field("party"), *(Field(f"amount_{each}", "money") for each in range(20))]
    rows = [[f"Customer {each} " * 30, *[Decimal("1234.57")] * 20] for each in range(2000)]
    text = preview("r1", Result(fields, rows, totals={field.name: Decimal("2469140.00") for field in fields[1:]}))
    assert len(text) <= 4000 and text.startswith("r1: 2000 rows") and "amount_19=2469140" in text


def test_a_reports_closing_row_is_previewed_though_it_comes_last():
    rows = [*([each, None] for each in range(500)), [98765, "closing"]]
    assert "98765,closing" in preview("r1", Result([Field("balance", "money"), Field("row_type")], rows))


def offered(request):
    return {tool["function"]["name"] for tool in request.body["tools"]}


def test_the_first_request_is_short_and_names_the_records_that_a_question_points_at(accountant):
    text = briefing(accountant, "which invoices did fogline get?")
    assert "Fogline Bikes" in text and "Larkspur Cycles, in USD" in text and "fiscal year from April" in text
    (request,) = accountant.model.requests
    assert "Harbor Wheels" not in text and offered(request) == {"metric", "query", "ask_user", "more_tools"}
    assert len(json.dumps([request.body["messages"], request.body["tools"]])) < 3000


@pytest.mark.parametrize(
    "first", [call("more_tools", need="fields"), call("query", sql='SELECT amount_due FROM "tabSales Invoice"')]
)
def test_a_model_that_asks_or_errs_gets_every_tool_the_rules_and_the_columns(accountant, first):
    accountant.ask("which invoices did fogline get?", first, "Sorry.")
    before, after = (json.dumps(request.body["messages"][:2]) for request in accountant.model.requests)
    for needed in ("outstanding_amount, party_account_currency", "Count only docstatus = 1"):
        assert needed in after and needed not in before
    assert "tabWork Order" not in after
    assert offered(accountant.model.requests[1]) == set(every_tool()) - {"more_tools", "get_document", "run_report"}


def test_a_model_without_tool_calling_gets_the_columns_at_once(accountant):
    refused = fail(400, "This model does not support tools")
    accountant.settings["learned"] = {}
    accountant.ask("Hello", refused, "Hello.")
    text = briefing(accountant, "which invoices did fogline get?")
    assert "outstanding_amount" in text and "more_tools" not in accountant.model.requests[0].text


def test_asking_for_tools_reads_nothing_and_the_next_turn_starts_short_again(accountant):
    assert accountant.ask("Hello", call("more_tools"), "Hello.").grade == "unsourced"
    assert accountant.ask("Sure?", "Yes.").grade == "unsourced"
    assert "find" not in offered(accountant.model.requests[0])


def test_a_tool_that_was_not_offered_still_runs_and_is_offered_from_then_on(accountant):
    accountant.ask("Harbour?", call("find", text="harbour weels"), "Harbor Wheels.")
    first, second = accountant.model.requests
    assert "Harbor Wheels" in second.last and offered(second) - offered(first) == {"find"}


def test_a_name_that_shares_fewer_of_the_questions_words_is_left_out(accountant):
    text = briefing(accountant, "What did a road bike cost?")
    assert "BIKE-ROAD" in text and "Fogline Bikes" not in text
    text = briefing(accountant, "Did Fogline buy a road bike?")
    assert "BIKE-ROAD" in text and "Fogline Bikes" in text


def test_a_number_in_the_name_of_a_record_that_was_named_is_no_invention(accountant):
    assert accountant.ask("Do we have a wheel?", "Yes, the 700c Wheel.").unverified == []


def test_a_document_is_found_from_its_name_alone(accountant, company):
    [[name]] = company.query('SELECT MAX(name) FROM "tabPurchase Order"').rows
    assert f"Purchase Order named: {name}" in briefing(accountant, f"What about {name}?")
    assert f"Purchase Order records: {name}" in accountant.tool("find", text=name)


def test_the_open_form_and_the_companys_own_words_are_in_the_first_prompt(accountant):
    accountant.notes = Notes(glossary={"Key account": "a customer above 25,000 a year", "Churn": "no order lately"})
    page = {"kind": "form", "doctype": "Customer", "name": "Harbor Wheels"}
    answer = accountant.ask("Is this one of our key accounts?", "That means above 25,000.", page=page)
    text = accountant.model.requests[0].last
    assert "has open: Customer Harbor Wheels" in text and "25,000" in text and "Churn" not in text
    assert answer.unverified == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("harbour weels", "Harbor Wheels"),
        ("muller", "Müller Radsport GmbH"),
        ("O'Brien", "O'Brien & Sons"),
        ("東京", "東京サイクル商事"),
        ("sales invoces", "Doctypes: Sales Invoice"),
    ],
)
def test_find_allows_for_how_people_type(accountant, text, found):
    assert found in accountant.tool("find", text=text)


@pytest.mark.parametrize("text", ["' OR 1=1 --", "%", "\\", "zzzzqq"])
def test_what_is_looked_for_stays_text(accountant, text):
    assert accountant.tool("find", text=text, doctype="Customer").startswith("Nothing")


def test_a_name_is_resolved_only_when_it_is_clear(company):
    assert resolve(company, "Customer", "summit cycles") == "Summit Cycles"
    assert resolve(company, "Customer", "Fogline") == "Fogline Bikes"
    with pytest.raises(Fixable, match=r"Summit Cycle.*Summit Cycle.*Ask the user"):
        resolve(company, "Customer", "Summit")
    with pytest.raises(Fixable, match="closest is Fogline Bikes"):
        resolve(company, "Customer", "Foglin Bykes")


def test_a_stand_in_for_a_missing_record_names_no_record(company):
    result = company.query("""SELECT DISTINCT COALESCE(project, '(none)') AS project FROM "tabSales Invoice" """)
    names = {name for [name] in result.rows}
    assert len(names) > 1 and {record.name for record in result.records()} == names - {"(none)"} != names


@pytest.mark.parametrize(
    "look", [call("describe_doctype", doctype="orders"), call("query", sql="SELECT x FROM orders")]
)
def test_neither_a_list_of_columns_nor_a_failed_query_makes_an_answer_checked(user, look):
    assert user.ask("Any late orders?", look, "There are none.").grade == "unsourced"
    assert user.ask("Sure?", "Yes.").grade == "unsourced"
