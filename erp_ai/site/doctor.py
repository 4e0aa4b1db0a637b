"""`bench erp-ai doctor`: whether each thing that an answer depends on works, and what to do if not."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

import frappe
from frappe.utils import now_datetime
from frappe.utils.background_jobs import get_queue, get_redis_conn
from frappe.utils.scheduler import is_schduler_process_running, is_scheduler_disabled
from redis.exceptions import RedisError
from rq import Worker

from erp_ai.errors import Fixable
from erp_ai.site import dispatch, downloads, model_setup
from erp_ai.site.settings import settings

WAIT_FOR_NOBODY = 3  # seconds. Redis forgets its workers when it restarts, though they carry on
LATEST_TICK = timedelta(minutes=10)


class Finding(NamedTuple):
    subject: str
    status: Literal["ok", "warn", "FAIL"]
    message: str


def examine(wait: float) -> Iterator[Finding]:
    """`wait` is how long a worker may take to run a trial job."""
    checks: dict[str, Callable[[], str]] = {
        "Model": _model,
        "Workers": lambda: _workers(wait),
        "Realtime": _realtime,
        "Scheduler": _scheduler,
    }
    for subject, check in checks.items():
        try:
            yield Finding(subject, "ok", check())
        except Fixable as error:
            yield Finding(subject, "FAIL", str(error))
        except RedisError:
            yield Finding(
                subject, "FAIL", "Redis does not answer. Start it, or correct its address in the site config."
            )
    yield _check_downloads()


def trial() -> None:
    """A worker that can run this has the app and can reach the site."""


def _model() -> str:
    if not settings().endpoint:
        raise Fixable("None is connected. Give a base URL and a model in ERP AI Settings.")
    outcome = model_setup.test_saved()
    if not outcome["ok"]:
        raise Fixable(f"{outcome['message']} Check the base URL, key and model in ERP AI Settings.")
    return str(outcome["message"])


def _workers(wait: float) -> str:
    chat = dispatch.queue_name()
    faults = [fault for queue in (chat, dispatch.LONG_QUEUE) if (fault := _try_queue(queue, wait))]
    if faults:
        raise Fixable(" ".join(faults))
    shared = "" if chat == dispatch.DEDICATED_QUEUE else " For more than a few users, give chat its own queue."
    return f"Trial jobs ran on the queues {chat} and {dispatch.LONG_QUEUE}.{shared}"


def _try_queue(name: str, wait: float) -> str:
    """What is wrong, if anything."""
    queue = get_queue(name)
    workers, waiting = Worker.count(queue=queue), queue.count
    behind = f"The queue {name} has {waiting} jobs waiting"
    try:
        job = frappe.enqueue(f"{__name__}.trial", name, at_front=True)
    except frappe.QueueOverloaded:
        return f"{behind}, and takes no more. Run `bench worker --queue {name}`."
    deadline = time.monotonic() + (wait if workers else min(wait, WAIT_FOR_NOBODY))
    while job.get_status() == "queued" and time.monotonic() < deadline:
        time.sleep(0.1)
    deadline = time.monotonic() + wait
    while (status := job.get_status()) == "started" and time.monotonic() < deadline:
        time.sleep(0.1)
    if status != "started":
        job.delete()
    if status == "finished":
        return ""
    if status != "queued":
        return (
            f"A worker on the queue {name} could not run a trial job. Run `bench restart`, and read the worker's log."
        )
    if workers:
        return f"{behind}, and none of its {workers} workers took a trial job in {wait:g} s. Add or restart workers."
    return f"No worker serves the queue {name}. Run `bench worker --queue {name}`, or `bench restart`."


def _realtime() -> str:
    [(_, listeners)] = get_redis_conn().pubsub_numsub("events")
    if not listeners:
        raise Fixable(
            "No realtime server is listening, so the chat must poll. Run `bench socketio`, or `bench restart`."
        )
    return "The realtime server is listening for events."


def _scheduler() -> str:
    stake = "Scheduled questions and retention need it."
    if frappe.conf.maintenance_mode:
        raise Fixable(
            f"The site is in maintenance. {stake} Run `bench --site {frappe.local.site} set-maintenance-mode off`."
        )
    if frappe.conf.disable_scheduler:
        raise Fixable(f"It is disabled. {stake} Remove disable_scheduler from the site config.")
    if frappe.conf.pause_scheduler:
        raise Fixable(f"It is paused. {stake} Run `bench --site {frappe.local.site} scheduler resume`.")
    if is_scheduler_disabled(verbose=False):
        raise Fixable(f"It is disabled. {stake} Run `bench --site {frappe.local.site} enable-scheduler`.")
    # The lock does not show a scheduler on another machine, but the jobs that it starts do.
    ticked = frappe.db.exists("Scheduled Job Type", {"last_execution": (">", now_datetime() - LATEST_TICK)})
    if not (is_schduler_process_running() or ticked):
        raise Fixable(f"It is not running. {stake} Run `bench schedule`, or `bench restart`.")
    if stopped := frappe.get_all("Scheduled Job Type", {"method": ("like", "erp_ai.%"), "stopped": 1}, pluck="name"):
        raise Fixable(f"These jobs are stopped: {', '.join(stopped)}. Start them in Scheduled Job Type.")
    return "It is enabled and running."


def _check_downloads() -> Finding:
    """A warning and not a failure, because a site can withhold the Export permission on purpose."""
    try:
        missing = downloads.get_missing_export_permissions()
    except RedisError:
        return Finding("Downloads", "warn", "They were not checked, because Redis does not answer.")
    if not missing:
        return Finding("Downloads", "ok", "Every chat user may download the answers to their starter questions.")
    grants = "; ".join(
        f"{doctype} for {' or '.join(sorted(roles)) or 'a role of the users that it is shared with'}"
        for doctype, roles in sorted(missing.items())
    )
    problem = "Some chat users cannot download answers or get a workbook by mail."
    return Finding("Downloads", "warn", f"{problem} In Role Permissions Manager, tick Export on {grants}.")
