"""Defog's 104 questions, each with gold SQL in four dialects. The data is not part of the project."""

import csv
import re
from collections import Counter

import pytest

from erp_ai.database import open_database
from erp_ai.sql.pipeline import prepare
from erp_ai.sql.review import review
from tests.knowledge.keyless_defog import FOLDER as DEFOG
from tests.sql.cases import DIALECTS, InDialect
from tests.sql.test_guard import as_text

pytestmark = pytest.mark.skipif(not DEFOG.is_dir(), reason=f"Defog's sql-eval data is not in {DEFOG}")


def gold(dialect):
    """Each question's database and its right answers. Braces list columns of which any may be selected."""
    for level in ("basic", "advanced"):
        with (DEFOG / f"instruct_{level}_{dialect}.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                answers = []
                for sql in filter(str.strip, row["query"].split(";")):
                    columns = re.search(r"\{(.+?)\}", sql)
                    answers.append(re.sub(r"\{.*?\}", columns[1], sql) if columns else sql)
                yield row["db_name"], answers


@pytest.fixture(scope="module")
def sources(postgres):
    found = {}
    for dump in DEFOG.glob("*.sql"):
        postgres.execute(f"CREATE DATABASE {dump.stem}")
        postgres.execute(dump.read_text(encoding="utf-8"), dump.stem)
        found[dump.stem] = open_database(f"{postgres.url}/{dump.stem}")
    yield found
    for source in found.values():
        source.close()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_gold_query_passes_the_guard(sources, dialect):
    passed = 0
    for name, answers in gold(dialect):
        for sql in answers:
            assert prepare(sql, InDialect(sources[name], dialect)).text()
        passed += 1
    assert passed == 104


def test_on_postgresql_each_returns_what_it_does_directly(postgres, sources):
    for name, answers in gold("postgres"):
        for sql in answers:
            ours, theirs = sources[name].query(sql).rows, postgres.execute(sql, name)
            assert Counter(map(tuple, as_text(ours))) == Counter(map(tuple, as_text(theirs))), sql


def test_the_review_objects_to_none_of_them(sources):
    found = {sql: review(sql, sources[name]) for name, answers in gold("postgres") for sql in answers}
    assert {sql: problems for sql, problems in found.items() if problems} == {}
