"""The user's benches, which the tests only read, and the cache that is kept for each."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "erp_ai-tests"


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Bench:
    path: Path

    @property
    def apps(self):
        return [app for app in ("frappe", "erpnext") if (self.path / "apps" / app).is_dir()]

    @property
    def cache(self):
        """Starts afresh when the bench's apps or Python change version."""
        versions = [(self.path / "apps" / app / app / "__init__.py").read_text() for app in self.apps]
        python = (self.path / "env/bin/python").resolve()
        return CACHE / f"{self.path.name}-{digest(str(self.path), str(python), versions)}"

    @property
    def overlay(self):
        return self.cache / "env"

    @property
    def node(self):
        return shutil.which("node", path=self.path / "env/bin") or shutil.which("node")

    @contextlib.contextmanager
    def lock(self, name):
        """Keep other runs away from one entry of the cache."""
        self.cache.mkdir(parents=True, exist_ok=True)
        with (self.cache / f"{name}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def find_benches():
    listed = os.environ.get("ERP_AI_BENCH")
    if listed is None:
        return [Bench(path) for path in sorted(Path.home().glob("frappe-bench*")) if (path / "apps/frappe").is_dir()]
    benches = [Bench(Path(path).expanduser().resolve()) for path in listed.split(os.pathsep) if path]
    for bench in benches:
        if "frappe" not in bench.apps:
            raise SystemExit(f"ERP_AI_BENCH names {bench.path}, which has no apps/frappe.")
    return benches
