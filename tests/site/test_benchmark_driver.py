"""The benchmark records, judges and replays both sides alike. The model is scripted, so nothing here is accuracy."""

from argparse import Namespace

import pytest

from benchmarks.agents import record, replay, runs
from benchmarks.agents import site as bench
from erp_ai.evaluation.questions import Case
from tests.scripted_model import ScriptedModel, call

pytestmark = pytest.mark.erpnext

WEST = ["Fogline Bikes", "Pacific Trail Outfitters", "Summit Cycles"]
CUSTOMERS = Case("west", "Our customers?", sql="SELECT name FROM tabCustomer WHERE territory = 'West'", user="west-rep")
LIST = call("list_documents", doctype="Customer", fields=["name"])


def typed(names):
    return "| Customer |\n|---|\n" + "".join(f"| **{name}** |\n" for name in names)


@pytest.fixture
def recorded(tmp_path):
    def run(side, *replies, case=CUSTOMERS):
        bench.make_users()
        sides = {"ours": record.ours(bench.open_source, check=False), "baseline": bench.baseline}
        with ScriptedModel(*replies) as model:
            options = Namespace(folder=tmp_path, base_url=model.url, model="m", timeout=30, context=32_000, jobs=None)
            record.record(bench.with_gold([case]), {side: sides[side]}, options)
        return next(each for each in runs.load(tmp_path) if each.side == side)

    return run


def test_both_sides_answer_as_the_questions_user_and_replay_as_recorded(recorded):
    ours = recorded("ours", call("query", sql="SELECT name FROM tabCustomer"), '```table\n{"result": "r1"}\n```')
    theirs = recorded("baseline", LIST, typed(WEST))
    for recording in (ours, theirs):
        assert recording.outcome == "right"
        shown = recording.exchanges[1]["request"]["messages"][-1]["content"]
        assert "Fogline Bikes" in shown and "Harbor Wheels" not in shown
    with replay.Paced() as model:
        for exchange in theirs.exchanges:
            exchange["tokens"] = [0, 1]
        assert replay.timed([theirs], model, paced=False)
        theirs.exchanges.append(theirs.exchanges[-1])
        assert replay.timed([theirs], model, paced=False) is None


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(typed(WEST[:2]), "wrong"), (typed(["Harbor Wheels", *WEST[1:]]), "wrong"), ("Question: Which ones?", "asked")],
)
def test_the_baseline_is_judged_on_what_it_types_and_not_on_what_it_fetched(recorded, answer, outcome):
    assert recorded("baseline", LIST, answer).outcome == outcome


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("| Item | Value |\n|-|-|\n| Tube (TUBE) | $1,200.50 |\n| OIL | 3 Litre |\n| **Total** | 1,203.50 |", "right"),
        ('```chart\n{"labels": ["OIL", "TUBE"], "datasets": [{"values": [3, 1200.5]}]}\n```', "right"),
        ("| Item | Value |\n|-|-|\n| TUBE | $1,200.40 |\n| OIL | 3 |", "wrong"),
        ("| Item | Value |\n|-|-|\n| TUBE | 1200.50 |\n| OIL | 3 |\n| KIT | 9 |", "wrong"),
    ],
)
def test_typed_tables_and_charts_are_compared_by_value(recorded, answer, outcome):
    case = Case("two", "Values?", sql="SELECT 'TUBE', 1200.50 UNION ALL SELECT 'OIL', 3", user="manager")
    assert recorded("baseline", LIST, answer, case=case).outcome == outcome
