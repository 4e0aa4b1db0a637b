import sqlite3
from contextlib import closing

import pytest
import sqlalchemy

from erp_ai.database import open_database
from erp_ai.database.engines import parse_url
from tests.harness import postgres as postgres_server
from tests.sql.cases import read


@pytest.fixture(scope="session")
def postgres():
    if not postgres_server.SERVER:
        pytest.skip("PostgreSQL is not installed")
    with postgres_server.PostgreSQL() as server:
        yield server


class Shop:
    """The tables of fixtures/shop.sql on one server, reached through the product (`source`) or around it."""

    def __init__(self, url):
        self.url = url
        self._engine = sqlalchemy.create_engine(parse_url(url))
        for sql, _ in read("shop"):
            self.directly(sql)
        self.source = open_database(url)

    def directly(self, sql):
        with self._engine.begin() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(sql)
            return [list(row) for row in result] if result.returns_rows else None

    def close(self):
        self.source.close()
        self._engine.dispose()


@pytest.fixture(scope="session")
def shop(request, tmp_path_factory):
    """`shop(dialect)`. A server starts when it is first asked for."""
    made = {}

    def url(dialect):
        if dialect == "sqlite":
            return str(tmp_path_factory.mktemp("shop") / "shop.db")
        server = request.getfixturevalue("mariadb" if dialect == "mysql" else "postgres")
        server.execute("CREATE DATABASE shop")
        return f"{server.url}/shop"

    def get(dialect):
        if dialect not in made:
            made[dialect] = Shop(url(dialect))
        return made[dialect]

    yield get
    for each in made.values():
        each.close()


@pytest.fixture
def sqlite_file(tmp_path):
    """`sqlite_file(script)` gives the path of a new database."""

    def make(script, name="made.db"):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.executescript(f"BEGIN; {script}; COMMIT")
        return tmp_path / name

    return make
