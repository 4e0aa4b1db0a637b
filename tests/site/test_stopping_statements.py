"""Stop ends a turn's statement whenever it arrives, and whichever of the turn's connections runs it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import frappe
import pytest

from erp_ai.errors import Fixable
from erp_ai.site.connection import Connection
from erp_ai.site.doctypes import TURN
from erp_ai.site.reports.sandbox import Sandbox
from tests.harness.service import wait_until
from tests.harness.session import make_user
from tests.scripted_model import call, stall
from tests.site.jobs import fresh, kill_job
from tests.site.test_background_turns import running


@pytest.fixture
def me(client, worker):
    yield client(make_user())
    worker.start()


@pytest.fixture
def turn(me, model):
    """A running turn, for which this process reads as its job would."""
    model.script(stall())
    frappe.flags.erp_ai_turn = me.call("send", message="Take your time")["turn"]
    wait_until(lambda: model.requests, "the model call")
    yield frappe.flags.erp_ai_turn
    frappe.flags.erp_ai_turn = None


def open_connection():
    connection = Connection(time_limit=60)
    assert list(connection.rows("SELECT 1")) == [(1,)]
    return closing(connection)


@pytest.mark.parametrize("method", ["cancel", "delete"])
def test_a_statement_is_stopped_while_the_job_that_moved_the_turn_is_still_connected(me, turn, method):
    arguments = {"turn": turn} if method == "cancel" else {"conversation": fresh(TURN, turn, "conversation")}
    with open_connection(), open_connection() as connection, ThreadPoolExecutor() as pool:
        statement = pool.submit(lambda: list(connection.rows("SELECT SLEEP(20) AS moved_turn")))
        wait_until(lambda: running("moved_turn"), "the statement")
        me.call(method, **arguments)
        with pytest.raises(Fixable, match="interrupted"):
            statement.result()


def test_no_statement_starts_on_an_open_or_a_new_connection_after_stop(me, turn):
    with open_connection() as connection:
        me.call("cancel", turn=turn)
        for expected in ("interrupted", "Stopped"):
            with pytest.raises(Fixable, match=expected):
                list(connection.rows("SELECT 1"))


def test_no_report_starts_after_stop(me, turn):
    me.call("cancel", turn=turn)
    with pytest.raises(Fixable, match="Stopped"):
        Sandbox("A report", 60).run(lambda: frappe.db.sql("SELECT 1"))


def test_the_statement_of_a_killed_worker_is_stopped_when_its_turn_ends(me, model, worker):
    numbers = "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3000) "
    model.script(call("query", sql=numbers + "SELECT SUM(a.i * b.i % c.i) AS orphaned FROM n a, n b, n c"))
    turn = me.call("send", message="Take your time", background=True)["turn"]
    wait_until(lambda: running("orphaned"), "the statement")
    kill_job(worker)
    me.finished(turn)
    wait_until(lambda: not running("orphaned"), "the statement to stop", seconds=20)
