"""A SQLAlchemy engine for each kind of database, whose sessions are read-only and time-limited where they can be."""

import math
import re
import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from erp_ai.database import exact
from erp_ai.errors import Fixable
from erp_ai.results import MAX_BYTES

CONNECT_SECONDS = 10


class Backend(NamedTuple):
    dialect: str  # sqlglot's name
    driver: str  # used when the URL names none
    extra: str  # of this package, which installs that driver


_MYSQL = Backend("mysql", "mysql+pymysql", "mysql")
_POSTGRES = Backend("postgres", "postgresql+psycopg", "postgres")
BACKENDS = {
    "sqlite": Backend("sqlite", "sqlite", "standalone"),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "postgres": _POSTGRES,
    "postgresql": _POSTGRES,
    "mssql": Backend("tsql", "mssql+pymssql", "mssql"),
}


def parse_url(text: str) -> URL:
    if "://" not in text and not re.search(r":[^\\]*@", text):  # a mistyped URL is no path, and holds a password
        return URL.create("sqlite", database=text)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ leaves part of the password in the host, where an error message would repeat it.
    if url is None or (url.password and text.partition("?")[0].count("@") > 1 + (url.username or "").count("@")):
        raise Fixable("The database URL is not scheme://user:password@host:port/name. Write @ in a password as %40.")
    if url.get_backend_name() not in BACKENDS:
        raise Fixable("The database URL must start with sqlite://, postgresql://, mysql://, mariadb:// or mssql://.")
    return url if "+" in url.drivername else url.set(drivername=BACKENDS[url.drivername].driver)


def make_engine(url: URL, seconds: float) -> Engine:
    backend = BACKENDS[url.get_backend_name()]
    if backend.dialect == "sqlite":
        return create_engine("sqlite://", creator=_sqlite_opener(url), poolclass=QueuePool, max_overflow=-1)
    if backend.dialect == "mysql" and not url.database:
        raise Fixable("The database URL must end with the name of the database.")
    connect_args: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS}
    if url.get_driver_name() == "psycopg":
        # A prepared statement would outlive its transaction in a pooled session. SET LOCAL needs a transaction.
        connect_args |= {"prepare_threshold": None, "autocommit": False}
    if backend.dialect == "tsql":
        by_driver = {"pymssql": {"login_timeout": CONNECT_SECONDS, "timeout": math.ceil(seconds)}}
        connect_args = by_driver.get(url.get_driver_name(), {"timeout": CONNECT_SECONDS})
    try:
        engine = create_engine(url, connect_args=connect_args, pool_pre_ping=True, max_overflow=-1)
    except (ImportError, ArgumentError, ValueError):
        raise Fixable(f"The driver {url.drivername} is not installed: pip install 'erp_ai[{backend.extra}]'") from None
    if configure_session := _SESSIONS.get(backend.dialect):
        event.listen(engine, "connect", lambda connection, _: configure_session(connection, seconds))
    return engine


def _sqlite_opener(url: URL) -> Callable[[], sqlite3.Connection]:
    path = Path((url.database or "").removeprefix("file:")).expanduser().resolve()
    if not path.is_file():
        raise Fixable(
            f"There is no SQLite file at {path}. Give a file's path, or a URL such as postgresql://host/name."
        )

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)
        connection.execute("PRAGMA query_only = ON")
        connection.text_factory = lambda data: data.decode(errors="replace")
        if sys.version_info >= (3, 11):  # building one huge value is a single step, which no time limit interrupts
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 4 * MAX_BYTES)
        exact.register(connection)
        return connection

    return connect


def _set(connection: Any, *statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
    connection.commit()


def configure_transaction(connection: Connection, timeout_seconds: float) -> None:
    """Make the transaction that `connection` starts read-only and time-limited, on PostgreSQL.

    A pooler such as PgBouncer gives the server's session to other clients between transactions, so a session-level
    setting would apply to them and might not apply here. PgBouncer also rejects settings in the startup packet.
    """
    if connection.dialect.name != "postgresql":
        return
    connection.exec_driver_sql(
        "SET TRANSACTION READ ONLY;"
        f"SET LOCAL statement_timeout = {math.ceil(timeout_seconds * 1000)};"
        "SET LOCAL standard_conforming_strings = on;"  # as sqlglot writes them
        "SET LOCAL cursor_tuple_fraction = 1"  # plan for all rows, as outside a cursor
    )


def _mysql_session(connection: Any, seconds: float) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT VERSION(), @@collation_database")
        version, collation = cursor.fetchone()
    # Past its limits on recursion and on GROUP_CONCAT, MariaDB cuts the result and only warns.
    own = f"max_statement_time = {seconds:.3f}, max_recursive_iterations = 1000000000"
    if "MariaDB" not in version:
        own = f"max_execution_time = {math.ceil(seconds * 1000)}, cte_max_recursion_depth = 1000000000"
    if collation.startswith("utf8mb4"):
        own += ", collation_connection = @@collation_database"
    _set(
        connection,
        "SET SESSION TRANSACTION READ ONLY",
        "SET sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')",  # as sqlglot writes them
        f"SET {own}, group_concat_max_len = {MAX_BYTES + 1}, lock_wait_timeout = {math.ceil(seconds)}",
    )


def _tsql_session(connection: Any, seconds: float) -> None:
    """SQL Server has no read-only transaction: the guard and a SELECT-only login are what keep it unchanged."""
    if hasattr(connection, "timeout"):  # pyodbc; pymssql takes its limit on connecting
        connection.timeout = math.ceil(seconds)


_SESSIONS = {"mysql": _mysql_session, "tsql": _tsql_session}
