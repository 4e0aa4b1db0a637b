"""The shipped questions' gold runs, says something, and agrees with ERPNext's own reports."""

from collections import Counter
from decimal import Decimal

import frappe
import pytest

from benchmarks.agents import site as bench
from erp_ai.evaluation import questions
from erp_ai.evaluation.values import comparable
from tests.site.reconciled import held_out, long_answers, tuning

pytestmark = pytest.mark.erpnext

TUNING = ("tuning-1", "tuning-2", "tuning-3")
FILES = (*TUNING, "held-out", "tuning-long", "long-answers")


def read(name):
    return questions.read(bench.QUESTIONS / f"{name}.csv")


@pytest.fixture(scope="module")
def cases():
    return {case.id: case for case in bench.with_gold([case for name in FILES for case in read(name)])}


def mix(name):
    return Counter(case.tags[0] for case in read(name))


def test_the_files_share_no_id_or_question(cases):
    assert [mix(name).total() for name in FILES] == [48, 48, 48, 72, 12, 24]
    assert len({case.question for case in cases.values()}) == sum(mix(name).total() for name in FILES)
    assert {case.user for case in cases.values()} == set(bench.USERS)


def test_the_held_out_file_has_the_tuning_files_mix_and_half_as_much_again():
    tuned, held = mix("tuning-1"), mix("held-out")
    assert tuned == mix("tuning-2") == mix("tuning-3")
    assert [kind for kind in tuned | held if abs(held[kind] - 1.5 * tuned[kind]) > 0.5] == []


@pytest.mark.parametrize(("name", "fewest"), [("tuning-long", 10), ("long-answers", 8)])
def test_long_answers_are_long(cases, name, fewest):
    lengths = {case.id: len(cases[case.id].gold[0]) for case in read(name)}
    assert {id: rows for id, rows in lengths.items() if not fewest <= rows <= 60} == {}


def test_every_gold_has_rows_with_values(cases):
    assert [id for id, case in cases.items() if case.expect == "answer" and not case.gold] == []
    assert [id for id, case in cases.items() if "{" in case.question] == []
    vacuous = [id for id, case in cases.items() for gold in case.gold if not gold or not all(map(any, gold))]
    assert vacuous == []


def to_the_cent(rows):
    rows = rows if isinstance(rows, list) else [[rows]]
    values = (map(comparable, row) for row in rows)
    return sorted([round(value, 2) if isinstance(value, Decimal) else value for value in row] for row in values)


@pytest.mark.parametrize(
    ("files", "from_reports"),
    [
        (TUNING, tuning.answers),
        (["held-out"], held_out.answers),
        (["tuning-long"], tuning.long_answers),
        (["long-answers"], long_answers.answers),
    ],
)
def test_reconciled_gold_is_what_erpnexts_reports_show(cases, files, from_reports):
    ids = [case.id for name in files for case in read(name) if "reconciled" in case.tags]
    gold = {id: to_the_cent(cases[id].gold[0]) for id in ids}
    assert gold == {id: to_the_cent(rows) for id, rows in from_reports().items()}


def test_the_budget_in_the_gold_is_the_samples_budget():
    """The gold states the amount, because ERPNext 15 and 16 store it in different tables."""
    doctype = "Budget" if frappe.get_meta("Budget").has_field("budget_amount") else "Budget Account"
    amount = frappe.db.get_value(doctype, {"account": "Marketing Expenses - LC", "docstatus": 1}, "budget_amount")
    assert f"SELECT {amount:.0f} - " in (bench.QUESTIONS / "tuning-2.csv").read_text(encoding="utf-8")
