import sqlite3
from contextlib import closing

import pytest

from erp_ai.database import open_database
from erp_ai.knowledge import records


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """The names that are wanted come last, after thousands that share a word with them."""
    path = tmp_path_factory.mktemp("records") / "crowded.db"
    names = [*(f"Alder Trading {number}" for number in range(3_000)), "Juniper Trading", "Trading"]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT)")
        connection.executemany("INSERT INTO customers (name) VALUES (?)", zip(names))
    with closing(open_database(path)) as source:
        yield source


def test_a_misspelt_name_is_found_among_thousands_that_share_a_word_with_it(crowded):
    assert records.search(crowded, "customers", "Junipr Trading")[0].title == "Juniper Trading"


def test_an_exact_title_is_found_though_thousands_of_others_hold_it(crowded):
    assert records.resolve(crowded, "customers", "trading") == "3002"
