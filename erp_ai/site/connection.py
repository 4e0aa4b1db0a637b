"""A read-only connection to the site's database, apart from Frappe's, which turns DECIMAL into float and can write."""

from collections.abc import Generator, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import frappe
import pymysql
from frappe.utils import get_system_timezone

from erp_ai.errors import Fixable
from erp_ai.site import interrupt
from erp_ai.sql.fetch import too_slow

GRACE = 5  # seconds that the server gets to stop a statement before we hang up on it
MAX_WARNINGS = 65_535

# The server's mode decides how text is read, so it must be the mode that the text was written for.
SESSION = f"""
    SET SESSION sql_mode = 'NO_UNSIGNED_SUBTRACTION', max_statement_time = %s, time_zone = %s,
    collation_connection = 'utf8mb4_unicode_ci', lc_messages = 'en_US', sql_select_limit = DEFAULT,
    max_recursive_iterations = 1000000000, group_concat_max_len = 16000000, max_error_count = {MAX_WARNINGS}
"""

TIMED_OUT = {1028, 1317, 1969}
KILLED = {1927, 2006, 2013}  # the connection, as `interrupt.stop` does
CUT = 1260
SYNTAX = 1064
# The server's own words for these quote values and the tables behind the scoped ones.
REWORDED = {
    1242: "A subquery that stands for one value returned several rows. Aggregate it, or add LIMIT 1.",
    1690: "A calculation gave a number that is out of range.",
}


class Connection:
    def __init__(self, time_limit: float) -> None:
        self.time_limit = time_limit
        self._open: Any = None

    def rows(self, sql: str, read_warnings: bool = False) -> Generator[Sequence[Any], None, None]:
        """Only a warning tells of a cut GROUP_CONCAT. Hidden rows raise some too, so the fence says when to look."""
        try:
            connection = self._open or self._connect()
        except pymysql.MySQLError as error:
            if error.args[0] not in KILLED:
                raise
            raise self._explained(error) from None
        # Only a statement that is read to its end gives the connection back: hanging up is what stops the others.
        self._open = None
        cursor = connection.cursor(pymysql.cursors.SSCursor)
        try:
            cursor.execute(sql)
            yield from iter(cursor.read_next, None)
            # With none of its own, a statement that reads no table would be shown those of the one before.
            if read_warnings and connection._result.warning_count:
                _check_whole(connection)
            self._open = connection
        except pymysql.MySQLError as error:
            raise self._explained(error) from None
        finally:
            if self._open is not connection:
                _hang_up(connection)

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    def _connect(self) -> Any:
        if frappe.db.db_type != "mariadb":
            raise Fixable("SQL needs a site on MariaDB. Use get_document or run_report.")
        settings = frappe.db.get_connection_settings()
        address = ("user", "password", "database", "host", "port", "unix_socket", "ssl")
        connection = pymysql.connect(
            **{key: settings[key] for key in address if key in settings},
            charset="utf8mb4",
            autocommit=True,
            read_timeout=self.time_limit + GRACE,
            init_command="SET SESSION TRANSACTION READ ONLY",
        )
        connection.cursor().execute(SESSION, (self.time_limit, _utc_offset()))
        try:
            interrupt.mark(connection.cursor().execute, "sql")
        except BaseException:
            _hang_up(connection)
            raise
        return connection

    def _explained(self, error: Any) -> Exception:
        code, message = error.args[0], str(error.args[-1])
        if code in TIMED_OUT or "timed out" in message:
            return too_slow(self.time_limit)
        if code in KILLED:
            return Fixable("The statement was interrupted.")
        if code == SYNTAX:
            message = message.partition("(SELECT ")[0]  # what it quotes can run on into a row rule
        return Fixable(REWORDED.get(code) or message.replace(f"{frappe.conf.db_name}.", ""))


def _check_whole(connection: Any) -> None:
    warnings = connection.show_warnings()
    if len(warnings) >= MAX_WARNINGS:
        raise Fixable("Too many values needed converting to tell whether a GROUP_CONCAT is whole. Compare like types.")
    if any(code == CUT for _, code, _ in warnings):
        raise Fixable("A GROUP_CONCAT is too long to return whole. Group more finely, or return the rows themselves.")


def _hang_up(connection: Any) -> None:
    if result := connection._result:
        result.unbuffered_active = False  # or PyMySQL would read the rest of the rows first
    if connection.open:
        connection.close()


def _utc_offset() -> str:
    """Frappe stores times in the site's zone, so NOW() and CURDATE() must be in it too."""
    offset = datetime.now(ZoneInfo(get_system_timezone())).strftime("%z")
    return f"{offset[:3]}:{offset[3:5]}" if int(offset) <= 1300 else "+13:00"  # the most that MariaDB takes
