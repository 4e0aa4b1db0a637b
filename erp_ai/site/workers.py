"""What Redis knows about the background workers."""

import math
from contextlib import suppress
from datetime import datetime, timezone

from frappe.utils.background_jobs import get_queue, get_redis_conn
from redis.exceptions import RedisError
from rq import Worker
from rq.defaults import DEFAULT_WORKER_TTL


def has_workers(queue: str) -> bool:
    """Return whether a worker may be serving `queue`.

    `Worker.count` would count a killed worker until a live one cleans the registry. Its own record expires in minutes.
    """
    with suppress(RedisError):
        registered = Worker.all(queue=get_queue(queue))
        return any(not worker.death_date for worker in registered) or _has_unregistered_worker()
    return False


def get_redis_uptime() -> float:
    """Return the seconds since Redis started, or infinity if it is unreachable."""
    with suppress(RedisError):
        return float(get_redis_conn().info("server")["uptime_in_seconds"])
    return math.inf


def _has_unregistered_worker() -> bool:
    """RQ registers a worker only when it starts, so a restart of Redis empties the registry while the workers run on.

    Their heartbeats recreate their own records, without the names of their queues and not always with an expiry.
    """
    redis = get_redis_conn()
    for key in redis.scan_iter(f"{Worker.redis_worker_namespace_prefix}*", count=10_000):
        queues, death, heartbeat = redis.hmget(key, "queues", "death", "last_heartbeat")
        if heartbeat and not queues and not death:
            age = datetime.now(timezone.utc) - datetime.fromisoformat(heartbeat.decode().replace("Z", "+00:00"))
            if age.total_seconds() < DEFAULT_WORKER_TTL:
                return True
    return False
