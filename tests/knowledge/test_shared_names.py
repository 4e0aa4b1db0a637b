"""A text that is one record's name and another's title is ambiguous, and each of the records can be selected."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from erp_ai.agent.request import Page
from erp_ai.errors import Fixable
from erp_ai.knowledge import records, verified
from erp_ai.knowledge.mentions import mentioned
from erp_ai.knowledge.notes import Notes, VerifiedQuestion
from erp_ai.tools import find, metric
from erp_ai.tools.base import Context
from tests.knowledge.test_verified_questions import answer
from tests.sample import opened_on_the_day

FIRST, SECOND = "Fogline Bikes", "Summit Cycles"  # both are titled FIRST below
DUPLICATES = f"""
    UPDATE tabCustomer SET customer_name = '{FIRST}' WHERE name = '{SECOND}';
    UPDATE `tabSales Invoice` SET customer_name = '{FIRST}' WHERE customer = '{SECOND}';
    INSERT INTO tabSupplier (name, supplier_name) VALUES ('Atlas Components - 1', 'atlas components');
    INSERT INTO tabItem (name, item_name) VALUES ('BOLT-100', 'Hex bolt'), ('SPARE', 'BOLT-100');
"""


def open_copy(company_file, directory, statements):
    path = shutil.copy(company_file, directory)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statements)
    return opened_on_the_day(path)


@pytest.fixture(scope="module")
def source(company_file, tmp_path_factory):
    with open_copy(company_file, tmp_path_factory.mktemp("shared_names"), DUPLICATES) as opened:
        yield opened


def run_metric(source, **arguments):
    return metric.TOOL.run(Context(source), metric.TOOL.arguments(**arguments)).result


def get_sales(source, customer):
    return run_metric(source, metric="sales", period="all time", filters={"customer": customer}).rows


@pytest.mark.parametrize(
    ("doctype", "first", "second"),
    [
        ("Customer", FIRST, SECOND),
        ("Supplier", "Atlas Components", "Atlas Components - 1"),
        ("Item", "BOLT-100", "SPARE"),
    ],
)
def test_a_shared_name_lists_both_records_and_how_to_select_each(source, doctype, first, second):
    with pytest.raises(Fixable, match="could be any") as error:
        records.resolve(source, doctype, first)
    found = [find.TOOL.run(Context(source), find.Find(text=first, doctype=each)).content for each in (doctype, "")]
    mentions = "; ".join(map(str, mentioned(f"Tell me about {first}", source, [])[doctype]))
    for text in (str(error.value), *found, mentions):
        assert f'"id:{first}"' in text and second in text
    assert [records.resolve(source, doctype, text) for text in (f"id:{first}", second)] == [first, second]


@pytest.mark.parametrize("statements", ["", "DROP TABLE tabCustomer"], ids=["with the list", "without the list"])
def test_a_metric_filter_never_guesses_between_them(company, company_file, tmp_path, statements):
    with open_copy(company_file, tmp_path, DUPLICATES + statements) as source:
        for text in (FIRST, FIRST.lower()):
            with pytest.raises(Fixable, match=f"could be any.*id:{FIRST}.*{SECOND}"):
                get_sales(source, text)
        assert get_sales(source, f"id:{FIRST}") == get_sales(company, FIRST)
        assert get_sales(source, SECOND) == get_sales(company, SECOND) != get_sales(company, FIRST)


def test_an_unknown_id_is_an_error(source):
    with pytest.raises(Fixable, match="No Customer"):
        get_sales(source, "id:Nobody")


def test_a_verified_question_does_not_match_a_shared_name(source):
    assert verified.match(f"What does {FIRST} owe us?", source, Notes()) is None


@pytest.mark.parametrize(
    ("question", "expected_names"),
    [
        ("What does {} owe us?", {FIRST: [f"id:{FIRST}", SECOND], "summit": [SECOND, "Summit Cycle Works"]}),
        ("What do we owe {}?", {"Atlas Components": ["id:Atlas Components", "Atlas Components - 1"]}),
        ("How many {} are in stock?", {"BOLT-100": ["id:BOLT-100", "SPARE"]}),
    ],
)
def test_with_no_model_an_ambiguous_name_gets_options_that_need_no_model(source, question, expected_names):
    for text, names in expected_names.items():
        clarification = answer(source, question.format(text))
        assert sorted(clarification.options) == sorted(map(question.format, names))
        assert all(name.removeprefix("id:") in clarification.text for name in names)
        assert {answer(source, option).grade for option in clarification.options} == {"verified"}


def test_with_no_model_a_long_list_of_options_is_truncated_and_says_so(source):
    clarification = answer(source, "Has SINV been paid?")
    assert len(clarification.options) == 10 and "More records match" in clarification.text


def test_with_no_model_an_unknown_name_gets_no_options(source):
    assert answer(source, "What does Nobody owe us?").kind == "not_configured"


@pytest.mark.parametrize("name", [FIRST, SECOND])
def test_the_starter_on_each_form_is_about_that_record(source, company, name):
    question = verified.starters(source, Notes(), Page(kind="form", doctype="Customer", name=name))[0]
    script = verified.match(question, source, Notes())
    expected = verified.match(f"What does {name} owe us?", company, Notes())
    assert (
        run_metric(source, **script.calls[0].arguments).rows == run_metric(company, **expected.calls[0].arguments).rows
    )
    assert script.answer == expected.answer


def test_the_id_prefix_does_not_reach_sql(source):
    call = {"tool": "query", "arguments": {"sql": "SELECT name FROM tabCustomer WHERE name = {who}"}}
    question = VerifiedQuestion(phrasings=["Show {who}"], parameters={"who": "Customer"}, calls=[call], answer="")
    script = verified.match(f"Show id:{FIRST}", source, Notes(verified=[question]))
    assert source.query(script.calls[0].arguments["sql"]).rows == [[FIRST]]
