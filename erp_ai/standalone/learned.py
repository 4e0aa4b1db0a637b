"""Providers' quirks, kept between runs so that each run need not be refused first."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from erp_ai.standalone.config import save

KEPT_SECONDS = 24 * 60 * 60  # a server can be upgraded, and nothing would show that a quirk has gone


@contextmanager
def remembered(path: Path) -> Iterator[dict[str, str]]:
    """A file that cannot be read or written costs only the requests that it would have saved."""
    before: dict[str, str] = {}
    with suppress(OSError, ValueError):
        if time.time() - path.stat().st_mtime < KEPT_SECONDS:
            before = TypeAdapter(dict[str, str]).validate_json(path.read_bytes())
    learned = dict(before)
    try:
        yield learned
    finally:
        if learned != before:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                save(path, json.dumps(learned))
