"""Getting a turn to a worker, and noticing when no worker will ever finish it.

A job holds a named MariaDB lock for as long as it works on a turn. The server frees the lock the moment the process
dies, so it tells a dead job from a slow one with no heartbeat, and whatever happens to Redis.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial

import frappe
from frappe.utils import now_datetime
from frappe.utils.background_jobs import create_job_id, get_job, get_queue, get_queues_timeout
from redis.exceptions import RedisError

from erp_ai.site import interrupt
from erp_ai.site.doctypes import TURN
from erp_ai.site.settings import can_configure
from erp_ai.site.workers import get_redis_uptime
from erp_ai.site.workers import has_workers as has_workers

DEDICATED_QUEUE = "erp_ai"
LONG_QUEUE = "long"
# All in seconds.
BACKGROUND_RUN = 3600
BACKGROUND_WAIT = 6 * 3600
HANDOVER = 10
LONGEST_RUN = 1500
LONGEST_WAIT = 600
LONGEST_WAIT_FOR_NOBODY = 45
LONGEST_START = 20
CHECK_EVERY = 2

INTERRUPTED = "The worker that was answering this question stopped. Ask it again."
NO_WORKER = "No background worker took this question. An administrator should check that workers and Redis are running."
ADMINISTRATOR_NO_WORKER = "No background worker took this question. Start the workers and Redis, then try again."
TOO_BUSY = "The background workers were too busy to take this question. Ask it again later."


def queue_name() -> str:
    return DEDICATED_QUEUE if DEDICATED_QUEUE in get_queues_timeout() else "default"


def in_background(turn: str) -> bool:
    return bool(frappe.db.get_value(TURN, turn, "delivery"))


def enqueue(turn: str) -> None:
    """If this fails the turn stays queued, and `stalled` tries again. Others can read a job's arguments."""
    queue, job = _place(turn)
    timeout = BACKGROUND_RUN if queue == LONG_QUEUE else LONGEST_RUN
    with suppress(RedisError, frappe.QueueOverloaded):
        frappe.enqueue("erp_ai.site.job.answer", queue, timeout, job_id=job, turn=turn)
    frappe.clear_messages()


def enqueue_once(turn: str) -> None:
    if not alive(turn) and not _waiting(turn):
        enqueue(turn)


def stop_after_commit(turn: str) -> None:
    """Interrupt the reads of `turn` once the current transaction, which ends or deletes it, is committed."""
    frappe.db.after_commit.add(partial(interrupt.stop, turn, _place(turn)[1]))


@contextmanager
def claim(name: str, wait: int = 0) -> Iterator[bool]:
    """False if another job has it. A job that hands a turn on has it for a moment longer, so the next can `wait`."""
    claimed = bool(frappe.db.sql("SELECT GET_LOCK(%s, %s)", (_lock(name), wait))[0][0])
    try:
        yield claimed
    finally:
        frappe.db.sql("SELECT RELEASE_LOCK(%s)", _lock(name))


def alive(turn: str) -> bool:
    return bool(frappe.db.sql("SELECT IS_USED_LOCK(%s)", _lock(turn))[0][0])


def stalled(turn: str) -> str | None:
    """Why the turn will never end, if so. A queued turn whose job was lost is queued again."""
    row = frappe.db.get_value(TURN, turn, ["state", "creation", "modified", "delivery", "worker_seen_at"], as_dict=True)
    if not row or row.state == "done":
        return None
    now = now_datetime()
    age, idle = (now - row.creation).total_seconds(), (now - row.modified).total_seconds()
    if alive(turn):
        # The lock outlives a machine that drops off the network.
        return INTERRUPTED if idle > (BACKGROUND_RUN if row.delivery else LONGEST_RUN) + 60 else None
    if row.state == "running":
        # Its job may have just handed it on. While we hold the row, no job can.
        running = frappe.db.get_value(TURN, turn, "state", for_update=True) == "running"
        return INTERRUPTED if running and not alive(turn) else None
    if age > (BACKGROUND_WAIT if row.delivery else LONGEST_WAIT):
        return TOO_BUSY
    # Nobody is waiting for a turn in the background, so it can outlast a restart of the workers.
    if not row.delivery and _has_worker_wait_expired(turn, row.worker_seen_at or row.creation):
        return ADMINISTRATOR_NO_WORKER if can_configure() else NO_WORKER
    if idle > CHECK_EVERY:
        with suppress(RedisError):
            _keep_queued(turn, idle)
    return None


def _lock(name: str) -> str:
    return f"erp_ai-{name}"


def _place(turn: str) -> tuple[str, str]:
    """Its queue and its job's id. A turn that moves has two jobs for a moment."""
    return (LONG_QUEUE, f"erp_ai-{turn}-long") if in_background(turn) else (queue_name(), f"erp_ai-{turn}")


def _waiting(turn: str) -> bool:
    queue, job = _place(turn)
    return create_job_id(job) in get_queue(queue).job_ids


def _keep_queued(turn: str, idle: float) -> None:
    """`idle` is the time since the job was last seen in the queue."""
    waiting = _waiting(turn)
    if not waiting and idle < LONGEST_START and get_job(_place(turn)[1]):
        return  # a worker has just taken it
    frappe.db.set_value(TURN, turn, "modified", now_datetime(), update_modified=False)
    if not waiting:
        enqueue(turn)


def _has_worker_wait_expired(turn: str, worker_seen_at: datetime) -> bool:
    """Return whether no worker has been seen for `LONGEST_WAIT_FOR_NOBODY` seconds. Record it if one is seen now.

    One observation is not enough: no worker is visible while Redis or the workers restart.
    """
    now = now_datetime()
    elapsed_seconds = (now - worker_seen_at).total_seconds()
    if elapsed_seconds <= CHECK_EVERY:
        return False
    if has_workers(queue_name()) or any(map(alive, frappe.get_all(TURN, {"state": "running"}, pluck="name"))):
        frappe.db.set_value(TURN, turn, "worker_seen_at", now, update_modified=False)
        return False
    # After a restart of Redis, a worker is invisible until it reconnects or sends its next heartbeat.
    return min(elapsed_seconds, get_redis_uptime()) > LONGEST_WAIT_FOR_NOBODY
