"""The connection that SQL runs on."""

from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import frappe
import pytest
from frappe.utils import now_datetime

from erp_ai.errors import Fixable
from erp_ai.site.connection import Connection
from tests.harness.service import wait_until

ENDLESS = "FROM seq_1_to_10000000000 /* endless */"


@pytest.fixture
def connection():
    with closing(Connection(time_limit=30)) as opened:
        yield opened


def still_running():
    return [row for row in frappe.db.sql("show full processlist", as_dict=True) if "endless" in (row.Info or "")]


def test_money_stays_exact_and_text_stays_as_written(connection):
    rows = list(connection.rows("SELECT CAST('123456789012.123456789' AS DECIMAL(21, 9)), 'ifnull(%s) 100%'"))
    assert rows == [(Decimal("123456789012.123456789"), "ifnull(%s) 100%")]


def test_it_cannot_write(connection):
    with pytest.raises(Fixable, match="READ ONLY"):
        list(connection.rows("UPDATE tabRole SET idx = idx WHERE FALSE"))


def test_now_is_in_the_sites_time_zone(connection):
    frappe.db.set_single_value("System Settings", "time_zone", "Asia/Kathmandu")
    frappe.local.system_settings = None
    try:
        assert abs(next(connection.rows("SELECT NOW()"))[0] - now_datetime()) < timedelta(minutes=1)
    finally:
        frappe.db.rollback()
        frappe.clear_cache()
        frappe.local.system_settings = None


def test_the_time_limit_stops_the_statement_on_the_server():
    with closing(Connection(time_limit=0.2)) as connection:
        with pytest.raises(Fixable, match=r"time limit of 0\.2 seconds"):
            list(connection.rows(f"SELECT SUM(seq % 7) {ENDLESS}"))
        wait_until(lambda: not still_running(), "the statement to stop", 5)
        assert list(connection.rows("SELECT 1")) == [(1,)]


def test_leaving_rows_unread_stops_the_statement(connection):
    rows = connection.rows(f"SELECT seq {ENDLESS}")
    assert next(rows) == (1,) and still_running()
    rows.close()
    wait_until(lambda: not still_running(), "the statement to stop", 5)
    assert list(connection.rows("SELECT 1")) == [(1,)]


def test_a_long_group_concat_is_whole_or_refused(connection):
    sql = "SELECT LENGTH(GROUP_CONCAT(REPEAT('x', 1000) SEPARATOR '')) FROM seq_1_to_{}"
    assert list(connection.rows(sql.format(2_000), read_warnings=True)) == [(2_000_000,)]
    with pytest.raises(Fixable, match="too long to return whole"):
        list(connection.rows(sql.format(20_000), read_warnings=True))


def test_a_deep_recursion_is_not_cut_short(connection):
    sql = "WITH RECURSIVE c AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM c WHERE n < 5000) SELECT MAX(n) FROM c"
    assert list(connection.rows(sql)) == [(5000,)]
