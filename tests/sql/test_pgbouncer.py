"""PostgreSQL behind a real PgBouncer in transaction mode, where all clients share one server session."""

import os
import shutil
from contextlib import closing

import pytest

from erp_ai.database import open_database
from erp_ai.database.connection import Connection
from erp_ai.errors import Fixable
from tests.harness.postgres import PASSWORD
from tests.harness.service import HOST, Service, free_port

PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
SESSION_STATE = """
    SELECT current_setting('default_transaction_read_only'), current_setting('statement_timeout'),
        current_setting('standard_conforming_strings'), current_setting('cursor_tuple_fraction'),
        (SELECT COUNT(*) FROM pg_prepared_statements), pg_backend_pid()"""

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")


@pytest.fixture(scope="module")
def pooled_url(postgres, tmp_path_factory):
    postgres.execute("CREATE DATABASE pooled")
    postgres.execute("CREATE TABLE orders AS SELECT 1 AS id", "pooled")
    directory, port = tmp_path_factory.mktemp("pgbouncer"), free_port()
    settings = [
        "[databases]",
        f"pooled = host={HOST} port={postgres.port} user=postgres password={PASSWORD}",
        "[pgbouncer]",
        f"listen_addr = {HOST}",
        f"listen_port = {port}",
        "unix_socket_dir =",
        "auth_type = any",
        "pool_mode = transaction",
        "default_pool_size = 1",
    ]
    (directory / "pgbouncer.ini").write_text("\n".join(settings))
    user_option = ["--user=nobody"] if os.geteuid() == 0 else []  # PgBouncer refuses to run as root
    with Service("pgbouncer", directory, [PGBOUNCER, *user_option, directory / "pgbouncer.ini"], port):
        yield f"postgresql://postgres@{HOST}:{port}/pooled"


@pytest.fixture
def other_client(pooled_url):
    import psycopg

    with psycopg.connect(pooled_url, autocommit=True, prepare_threshold=None) as connection:
        yield connection


def test_no_setting_or_prepared_statement_reaches_another_client(pooled_url, other_client):
    initial_state = other_client.execute(SESSION_STATE).fetchone()
    with closing(open_database(pooled_url)) as first, closing(open_database(pooled_url)) as second:
        for database in [first, second] * 8:  # psycopg prepares a statement after 5 executions
            assert database.query("SELECT id FROM orders").rows == [[1]]
        assert other_client.execute(SESSION_STATE).fetchone() == initial_state
        assert other_client.execute("UPDATE orders SET id = 1").rowcount == 1


@pytest.mark.parametrize("url_options", ["", "?autocommit=true"])
def test_every_transaction_is_read_only_and_time_limited_after_a_session_reset(pooled_url, other_client, url_options):
    with closing(Connection(pooled_url + url_options, 7)) as connection:
        for _ in range(2):
            assert list(connection.rows("SELECT current_setting('statement_timeout')")) == [("7s",)]
            other_client.execute("DISCARD ALL")
            with pytest.raises(Fixable, match="read-only"), connection.open() as transaction:
                transaction.exec_driver_sql("DELETE FROM orders")
