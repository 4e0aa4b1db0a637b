import json
import random
import sqlite3
from contextlib import closing

import pytest

from benchmarks import wide
from erp_ai.database import open_database
from erp_ai.knowledge.describer import columns, describe, keys
from erp_ai.knowledge.written import Relationship, parse
from erp_ai.llm.models import Models
from tests.harness import postgres
from tests.knowledge import keyless_defog, legacy_erp
from tests.scripted_model import ScriptedModel


@pytest.fixture
def database(tmp_path):
    """`database(orders={"id": [1, 2]})` makes tables from columns of values."""

    def make(**tables):
        with closing(sqlite3.connect(tmp_path / "data.db")) as connection:
            for name, table in tables.items():
                types = (f"{c} {'TEXT' if isinstance(v[0], str) else 'INTEGER'}" for c, v in table.items())
                connection.executescript(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({', '.join(types)})")
                marks = ", ".join("?" * len(table))
                connection.executemany(f"INSERT INTO {name} VALUES ({marks})", zip(*table.values(), strict=True))
            connection.commit()
        return open_database(tmp_path / "data.db")

    return make


def joins(source, **options):
    found = parse(describe(source, None, **options)).relationships
    return {f"{join.table}.{join.column} {join.target}.{join.key}" for join in found}


def test_nine_in_ten_relationships_are_found_and_true_when_names_say_nothing(tmp_path):
    truth = legacy_erp.build(tmp_path / "old.db", seed=101)
    source = open_database(tmp_path / "old.db")
    tables = [source.describe(entry.name) for entry in source.tables()]
    assert (len(tables), sum(len(t.fields) for t in tables), sum(bool(t.primary_key) for t in tables)) == (7, 300, 1)
    found = set(parse(describe(source, None)).relationships)
    assert len(found & truth) >= 0.9 * max(len(truth), len(found))


@pytest.mark.skipif(not postgres.SERVER, reason="PostgreSQL is not installed")
@pytest.mark.skipif(not keyless_defog.FOLDER.is_dir(), reason="Defog's databases are not beside the checkout")
def test_nine_in_ten_relationships_are_found_and_true_in_defogs_databases_without_their_keys():
    found, truth = set(), set()
    with postgres.PostgreSQL() as server:
        for name in keyless_defog.UNDECLARED:
            url, true = keyless_defog.load(server, name)
            with closing(open_database(url)) as source:
                found |= set(parse(describe(source, None)).relationships)
            truth |= true
    assert len(truth) == 24 and len(found & truth) >= 0.9 * max(len(truth), len(found))


@pytest.mark.parametrize("sample", [5000, 150], ids=["small tables", "tables larger than the sample"])
def test_small_numbers_that_fall_inside_a_key_by_accident_are_not_relationships(database, monkeypatch, sample):
    monkeypatch.setattr(columns, "SAMPLE_ROWS", sample)
    pick = random.Random(1)

    def numbers(low, high):
        return [pick.randint(low, high) for _ in range(2000)]

    source = database(
        a={"k": range(1, 438)},
        b={"k": range(1, 6)},
        c={"k": range(1, 2001), "p": numbers(1, 437), "q": numbers(1, 100), "r": numbers(1, 5), "s": numbers(0, 365)},
    )
    assert joins(source) == {"c.p a.k"}


def test_names_decide_between_small_tables_with_the_same_ids(database):
    ids = [1, 2, 3, 4]
    source = database(
        cars={"id": ids},
        sales={"id": ids, "car_id": [1, 1, 2, 3], "salesperson_id": [4, 4, 2, 1], "quantity": [1, 2, 2, 4]},
        salespersons={"id": ids},
        balances={"car_id": ids, "days": [2, 3, 4, 4]},
    )
    assert joins(source) == {"sales.car_id cars.id", "sales.salesperson_id salespersons.id", "balances.car_id cars.id"}


def test_a_name_alone_is_not_enough(database):
    assert joins(database(cars={"id": [1, 2, 3]}, sales={"id": [1, 2, 3], "car_id": [70, 80, 90]})) == set()


def test_cardinality_and_orphans_come_from_the_whole_table(database, monkeypatch):
    monkeypatch.setattr(columns, "SAMPLE_ROWS", 30)
    codes = [f"C{n:03}" for n in range(100)]
    source = database(
        a={"k": codes, "x": [1] * 100, "y": [1] * 100},
        b={"k": codes[::2]},
        c={"n": [1] * 200, "r": [*codes[:40], *["C001"] * 150, *["GONE"] * 10]},
        d={"n": [1] * 90, "r": [*codes[:31], *(f"Z{n}" for n in range(59))]},
    )
    text = describe(source, None)
    assert "`b.k` → `a.k` (one to one)" in text and "`c.r` → `a.k` (many to one; 95% of rows match)" in text
    assert len(parse(text).relationships) == 2


def test_a_number_stored_as_text_and_a_table_that_refers_to_itself_are_found(database):
    ids = list(range(70_001, 70_400, 7))
    source = database(a={"k": ids, "up": ids[:10] * 5 + ids[:7]}, b={"r": [str(n) for n in ids[5:30] * 2]})
    assert joins(source) == {"a.up a.k", "b.r a.k"}


def test_a_rerun_keeps_edits_and_withdraws_what_the_data_no_longer_shows(database):
    source = database(cars={"id": [1, 2, 3]}, sales={"car_id": [1, 1, 2]})
    edited = describe(source, None).replace("### cars\n", "### cars\nDemo cars too.\n") + "- sales.x -> cars.y\n"
    layer = parse(describe(database(sales={"car_id": [7, 8, 9]}), None, edited))
    assert layer.summaries["cars"].startswith("Demo cars too.")
    assert layer.relationships == [Relationship("sales", "x", "cars", "y")]


def test_a_model_writes_the_prose_and_a_run_without_one_leaves_it(database):
    source = database(cars={"id": [1, 2], "make": ["Saab", "Fiat"]}, sales={"car_id": [1, 1]})
    overview = json.dumps({"introduction": "A car dealer.", "concepts": {"Stock": "Cars with no sale."}})
    with ScriptedModel("One car.", "One sale.", overview) as model:
        text = describe(source, Models(model.endpoint()), describe(source, None))
        assert "'Saab'" in model.requests[0].last and "Refers to cars (car_id)" in model.requests[1].last
    assert parse(text).summaries == {"cars": "One car.", "sales": "One sale."}
    assert "A car dealer." in text and "- **Stock**: Cars with no sale." in text
    assert describe(source, None, text) == text


def test_describing_some_tables_finds_their_links_to_the_others(database):
    source = database(cars={"id": [1, 2, 3]}, sales={"car_id": [1, 1, 2]}, repairs={"car_id": [3, 3, 3]})
    assert joins(source, tables=["sales"]) == {"sales.car_id cars.id"}


@pytest.mark.parametrize("style", [*legacy_erp.KEY_STYLES, "wide"])
def test_looking_keys_up_finds_what_comparing_every_pair_does(tmp_path, monkeypatch, style):
    path = tmp_path / "old.db"
    wide.build(path, 30) if style == "wide" else legacy_erp.build(path, 102, (style,))
    looked_up = joins(open_database(path))

    monkeypatch.setattr(keys.Keys, "by_name", lambda self, column: [])
    monkeypatch.setattr(
        keys.Keys, "by_name_or_values", lambda self, column: [k for k in self._order if k is not column]
    )
    assert looked_up == joins(open_database(path)) != set()


def test_a_thousand_tables_are_described_in_one_run(database):
    tables = {f"depot_{number}": {"id": [1, 2]} for number in range(999)}
    assert joins(database(**tables, visits={"depot_998_id": [2, 2]})) == {"visits.depot_998_id depot_998.id"}
