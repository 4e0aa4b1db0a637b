"""Stopping a statement or a report whose turn was cancelled, so that it holds neither a worker nor the database.

A connection that reads for a turn takes a named lock and then checks the turn's state. Whoever ends the turn commits
that state and then kills the connections that hold a lock. So either the reader sees the state or `stop` sees the
lock. The connection is killed, not only its statement, because the statement may not have started yet.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import frappe
from frappe.utils.background_jobs import create_job_id, get_redis_conn
from redis.exceptions import RedisError
from rq.command import send_stop_job_command
from rq.exceptions import InvalidJobOperation, NoSuchJobError

from erp_ai.errors import STOPPED, Fixable
from erp_ai.site.doctypes import TURN

Reader = Literal["sql", "report"]
NO_SUCH_CONNECTION = 1094


def mark(execute: Callable[..., Any], reader: Reader) -> None:
    """Register a new connection with the current turn, if any. Raise `Fixable` if that turn has ended.

    `execute` runs a statement on that connection, and returns its rows or their count.
    """
    if not (turn := frappe.flags.erp_ai_turn):
        return
    # One lock for each connection: a job that moved the turn to the background may not have closed its own yet.
    execute("SELECT GET_LOCK(CONCAT(%s, CONNECTION_ID()), 0)", (_get_lock_prefix(turn, reader),))
    if reader == "report" and frappe.conf.read_from_replica:
        return  # the replica may not have the turn yet
    if not execute(f"SELECT 1 FROM `tab{TURN}` WHERE name = %s AND state <> 'done'", (turn,)):
        raise Fixable(STOPPED)


def stop(turn: str, job: str) -> None:
    """Kill the connections that read for `turn`. Call this after committing its end or its deletion."""
    if report_connections := _find_connections(turn, "report"):
        # A report is someone else's Python, which nothing short of this stops.
        with suppress(RedisError, InvalidJobOperation, NoSuchJobError):
            send_stop_job_command(get_redis_conn(), create_job_id(job))
    for connection in (*report_connections, *_find_connections(turn, "sql")):
        _kill(connection)


def _get_lock_prefix(turn: str, reader: Reader) -> str:
    return f"erp_ai-{turn}-{reader}-"


def _find_connections(turn: str, reader: Reader) -> list[int]:
    sql = "SELECT id FROM information_schema.processlist WHERE IS_USED_LOCK(CONCAT(%s, id))"
    return [int(row[0]) for row in frappe.db.sql(sql, _get_lock_prefix(turn, reader))]


def _kill(connection: int) -> None:
    try:
        frappe.db.sql(f"KILL CONNECTION {connection}")
    except Exception as error:
        if error.args[:1] != (NO_SUCH_CONNECTION,):
            raise
