"""Where a report's own code runs: on a connection that is never committed, for a limited time."""

import io
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from typing import Any, TypeVar

import frappe
from rq.timeouts import TimerDeathPenalty

from erp_ai.errors import Fixable, bare_traceback
from erp_ai.site import interrupt
from erp_ai.site.log import log

T = TypeVar("T")

# Logs are MyISAM tables, which no rollback reaches, and what a report logs can quote its rows.
SKIPPED = re.compile(r"\s*(commit|start transaction|begin\s*$|insert\s+into\s+`tab\w[\w ]* Log`)", re.IGNORECASE)
DOCUMENT_KEY = re.compile(r"document_cache::(.+?)::")


class _Overtime(BaseException):
    """Not an `Exception`, which a report might catch."""


class Sandbox:
    def __init__(self, name: str, seconds: float) -> None:
        self._name, self._seconds = name, seconds
        self._recording = False
        self.statements: set[str] = set()
        self.cached_doctypes: set[str] = set()

    def run(self, action: Callable[[], T]) -> T:
        # Frappe moves reports to the replica, if there is one. Ours must be a copy of that connection.
        @frappe.read_only()
        def apart() -> T:
            with self._connection(), _silence(), TimerDeathPenalty(self._seconds, _Overtime):
                return action()

        try:
            return apart()  # type: ignore[no-any-return]
        except (Fixable, frappe.PermissionError, frappe.ValidationError):
            raise
        except (_Overtime, Exception) as error:
            if isinstance(error, _Overtime) or (error.args and frappe.db.is_statement_timeout(error)):
                raise Fixable(
                    f"{self._name} was stopped after {self._seconds:g} seconds. Narrow its filters."
                ) from None
            if error.args and (frappe.db.is_missing_column(error) or frappe.db.is_table_missing(error)):
                raise Fixable(
                    f"{self._name} needs fields that this site does not have, so the desk cannot run it either."
                ) from None
            log(bare_traceback(error))
            raise Fixable(f"{self._name} failed in its own code ({type(error).__name__}).") from None

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record the statements that run in this block, and the doctypes of the cached documents that it reads."""
        for key in [key for key in frappe.local.cache if DOCUMENT_KEY.search(str(key))]:
            del frappe.local.cache[key]  # Frappe copies a document here from Redis when it is next read
        self._recording = True
        try:
            yield
        finally:
            self._recording = False
            self.cached_doctypes.update(*(DOCUMENT_KEY.findall(str(key)) for key in frappe.local.cache))

    @contextmanager
    def _connection(self) -> Iterator[None]:
        """A savepoint would not do: a report can commit, or create tables, which commits too."""
        usual = frappe.local.db
        settings = {key: getattr(usual, key) for key in ("socket", "host", "port", "user", "password", "cur_db_name")}
        db = type(usual)(**settings)
        interrupt.mark(db.sql, "report")
        db.sql = self._watched(db.sql)
        db.commit = lambda **_: None  # and so nothing that was put off until a commit happens either
        frappe.local.db = db
        try:
            yield
        finally:
            frappe.local.db = usual
            db.close()

    def _watched(self, execute: Callable[..., Any]) -> Callable[..., Any]:
        deadline, granted = time.monotonic() + self._seconds, None

        def sql(query: Any, *args: Any, **options: Any) -> Any:
            nonlocal granted
            if SKIPPED.match(text := str(query)):
                return ()
            # The timer cannot interrupt a wait for the database, so the database keeps the time as well.
            if (left := math.ceil(deadline - time.monotonic())) != granted:
                if left <= 0:
                    raise _Overtime
                granted = left
                execute(f"set session max_statement_time = {left}")
            if self._recording:
                self.statements.add(text)
            return execute(query, *args, **options)

        return sql


def _silence() -> AbstractContextManager[Any]:
    """Cash Flow prints its rows, which would end up in the worker's log. Threads share stdout, so they leave it be."""
    return redirect_stdout(io.StringIO()) if threading.current_thread() is threading.main_thread() else nullcontext()
