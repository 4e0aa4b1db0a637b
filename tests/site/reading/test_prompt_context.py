"""What is put in a prompt, or offered, before any tool has checked the user's rights."""

import pytest

from erp_ai.agent.briefing import brief
from erp_ai.agent.request import Request
from erp_ai.agent.transcript import dialogue
from erp_ai.knowledge.notes import Notes, VerifiedQuestion
from erp_ai.knowledge.verified import match, starters
from tests.site.reading.conftest import CHIEF, JOB, PART, ZONE, source_of


def sent(page, user="Administrator"):
    """To the chat model, and to the analyst."""
    request = Request(message="What is this?", page=page)
    with source_of(user) as source:
        briefing = brief(request, source, Notes())
        return [briefing.short, briefing.full, "\n".join(dialogue(request, [], source))]


def test_an_open_form_whose_name_is_a_credential_is_not_named(workshop):
    assert "TOKEN123" not in str(sent({"kind": "form", "doctype": "OAuth Bearer Token", "name": "TOKEN123"}))
    assert all("Bench Job J-1" in text for text in sent({"kind": "form", "doctype": JOB, "name": "J-1"}))


@pytest.mark.parametrize(
    "filters",
    [
        [[JOB, "contact", "=", "Kim Park"], [PART, "markup", "=", "Kim's"], [JOB, "zone", "=", "North"]],
        [["contact", "=", "Kim Park"], ["zone", "=", "North"], "Kim", [], [["Kim"], {}, "=", 1]],
        {"contact": "Kim Park", "zone": "North"},
    ],
)
def test_a_lists_filter_on_a_withheld_field_is_not_sent(workshop, configure, filters):
    configure(withheld=f"{JOB}.contact\n{PART}.markup")
    for text in sent({"kind": "list", "doctype": JOB, "filters": filters}):
        assert "North" in text and "Kim" not in text and "filters that are withheld" in text


def test_the_filters_of_a_withheld_report_are_not_sent(make_report, configure):
    page = {"kind": "report", "name": make_report(query="select 1"), "filters": {"who": "Kim Park"}}
    assert all("Kim Park" in text for text in sent(page))
    configure(withheld=JOB)
    assert "Kim Park" not in str(sent(page))


def test_a_note_on_a_join_needs_both_of_its_tables(workshop):
    notes = Notes(schema=f"## Relationships\n\n- `Role Profile.name` → `{JOB}.name` (layoff list)\n")
    for user, shown in (("Administrator", True), (workshop.clerk, False)):
        with source_of(user) as source:
            assert ("layoff list" in brief(Request(message="Bench Job count"), source, notes).full) == shown


@pytest.mark.parametrize("tool", ["query", "run_report", "get_document"])
def test_a_verified_question_is_offered_only_to_those_who_can_run_it(make_report, workshop, tool):
    arguments = {
        "query": {"sql": f"SELECT name FROM `tab{JOB}` WHERE margin > 'M'"},
        "run_report": {"report": make_report(query="select 1", roles=[{"role": CHIEF}], ref_doctype=ZONE)},
        "get_document": {"doctype": "System Settings"},
    }
    question = "Which jobs are we dropping?"
    calls = [{"tool": tool, "arguments": arguments[tool]}]
    notes = Notes(verified=[VerifiedQuestion(phrasings=[question], example=question, calls=calls, answer="")])
    with source_of() as source:
        assert question in starters(source, notes)
    with source_of(workshop.clerk) as source:
        assert question not in starters(source, notes) and not match(question, source, notes)


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT name FROM `tabBench Job` WHERE zone = "{zone}"',
        'SELECT name FROM `tabBench Job` WHERE zone LIKE "%{zone}%"',
        "SELECT name AS `Zone's job` FROM `tabBench Job` WHERE zone = {zone} AND status = 'Open'",
        "SELECT name FROM `tabBench Job` # the zone's\nWHERE zone = {zone} AND status = 'Open'",
    ],
)
def test_a_parameter_is_filled_in_however_the_admin_quotes(workshop, sql):
    calls = [{"tool": "query", "arguments": {"sql": sql}}]
    question = VerifiedQuestion(phrasings=["Jobs in {zone}"], parameters={"zone": ZONE}, calls=calls, answer="")
    with source_of() as source:
        script = match("Jobs in South", source, Notes(verified=[question]))
        assert source.query(script.calls[0].arguments["sql"]).rows == [["J-3"]]
