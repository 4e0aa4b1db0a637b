"""Run statements on a database from any thread, within a time limit, and word its errors without the password."""

import math
import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from erp_ai.database.engines import BACKENDS, configure_transaction, make_engine, parse_url
from erp_ai.errors import Fixable
from erp_ai.sql.fetch import too_slow

BATCH = 500


class Connection:
    def __init__(self, url: str, time_limit: float) -> None:
        if not 0 < time_limit < math.inf:
            raise Fixable("The time limit must be a positive number of seconds.")
        self._url = parse_url(url)
        self._engine = make_engine(self._url, time_limit)
        self.dialect = BACKENDS[self._url.get_backend_name()].dialect
        self.database = "" if self.dialect == "sqlite" else self._url.database or ""
        self.time_limit = time_limit

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def open(self) -> Iterator[sqlalchemy.Connection]:
        """Its transaction is rolled back at the end, never committed."""
        try:
            connection = self._engine.connect()
        except (DBAPIError, TypeError, ValueError) as error:  # a driver rejects an unknown option with the last two
            raise Fixable(f"Cannot open the database: {self._reason(error)}") from None
        deadline = time.monotonic() + self.time_limit
        if self.dialect == "sqlite":
            driver: Any = connection.connection.driver_connection
            driver.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            with connection:
                configure_transaction(connection, self.time_limit)
                yield connection
        except DBAPIError as error:
            if time.monotonic() > deadline:
                raise too_slow(self.time_limit) from None
            raise Fixable(f"The database says: {self._reason(error)}") from None

    def rows(self, sql: str) -> Generator[Sequence[Any], None, None]:
        with self.open() as connection:
            deadline = time.monotonic() + self.time_limit
            result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(sql)
            with result:
                for batch in result.partitions(BATCH):
                    yield from batch
                    if time.monotonic() > deadline:  # PostgreSQL's own limit starts again at each batch
                        raise too_slow(self.time_limit)

    def _reason(self, error: Exception) -> str:
        cause = getattr(error, "orig", None) or error
        text = cause.args[1] if len(cause.args) == 2 and isinstance(cause.args[0], int) else cause
        reason = text.decode(errors="replace") if isinstance(text, bytes) else str(text)
        reason = re.sub(r"\nLINE \d+:.*\n *\^", "", reason)  # quotes our text, not the author's
        for secret in (self._url.password, *(v for k, v in self._url.query.items() if re.search("(?i)pass|pwd", k))):
            reason = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", reason) if secret else reason
        return " ".join(reason.split())[:600]
