"""A throwaway bench directory with one site. Its config file tells any process how to reach it."""

import json
import os
import shutil
import signal
from pathlib import Path

from tests.harness.bench import CACHE, CHECKOUT, Bench
from tests.harness.mariadb import MariaDB
from tests.harness.service import HOST, Service, free_port, run

NAME = "erp-ai.test"
PASSWORD = "correct-horse-battery-7"
VARIABLE = "ERP_AI_TEST_SITE"


class Site:
    name = NAME

    def __init__(self, root):
        self.root = Path(root)
        self.sites = self.root / "sites"
        self.logs = self.root / "logs"
        self.config = json.loads((self.sites / "common_site_config.json").read_text())
        self.bench = Bench(Path(self.config["source_bench"]))
        self.python = self.bench.overlay / "bin/python"
        self.url = f"http://{HOST}:{self.config['webserver_port']}"

    @classmethod
    def lay_out(cls, root, bench):
        """Make the directories and choose the ports. The database and the site itself come later."""
        for folder in ("apps", "config", "logs", "sites"):
            (root / folder).mkdir(parents=True)
        (root / "env").symlink_to(bench.overlay)
        (root / "apps/erp_ai").symlink_to(CHECKOUT)
        for app in bench.apps:
            (root / "apps" / app).symlink_to(bench.path / "apps" / app)
        (root / "sites/apps.txt").write_text("\n".join([*bench.apps, "erp_ai"]))
        redis, socketio = f"redis://{HOST}:{free_port()}", free_port()
        config = {
            "source_bench": str(bench.path),
            "default_site": NAME,
            "db_host": HOST,
            "db_port": free_port(),
            "redis_cache": f"{redis}/1",
            "redis_queue": redis,
            "webserver_port": free_port(),
            "socketio_port": socketio,
            # Node's listen() is given this as it is, which is the one way to keep Frappe's server on loopback.
            "socketio_uds": {"host": HOST, "port": socketio},
            # Left to Frappe, each process would make its own on first use.
            "encryption_key": "A" * 43 + "=",
            "throttle_user_limit": 100_000,
        }
        (root / "sites/common_site_config.json").write_text(json.dumps(config, indent=1))
        site = cls(root)
        site._link_bench_assets()
        return site

    @property
    def env(self):
        # Frappe behaves differently when CI is set, and its own variables would point at the user's real servers.
        inherited = {k: v for k, v in os.environ.items() if k != "CI" and not k.startswith(("FRAPPE_", "MYSQL_"))}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process and every job compiles Frappe again
        return inherited | {
            VARIABLE: str(self.root),
            "FRAPPE_BENCH_ROOT": str(self.root),
            "PYTHONPATH": str(CHECKOUT),
            "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode"),
        }

    def bench_command(self, *arguments):
        return [self.python, "-m", "frappe.utils.bench_helper", "frappe", *arguments]

    def run_bench(self, *arguments):
        """`bench --site SITE ...`"""
        return run(self.bench_command("--site", NAME, *arguments), cwd=self.sites, env=self.env)

    @property
    def mariadb(self):
        return MariaDB(self.root, self.config["db_port"])

    @property
    def redis(self):
        port = int(self.config["redis_queue"].rpartition(":")[2])
        return self._service("redis", ["redis-server", "--bind", HOST, "--port", port, "--save", ""], port)

    @property
    def web(self):
        port = self.config["webserver_port"]
        options = [f"--bind={HOST}:{port}", "--threads=4", "--timeout=120", "--graceful-timeout=1", "--preload"]
        command = [self.python, "-m", "gunicorn", *options, "tests.harness.wsgi:application"]
        # As under `bench start`, the desk then finds the realtime server on its own port, with no proxy.
        return self._service("web", command, port, DEV_SERVER="1")

    @property
    def socketio(self):
        command = [self.bench.node, self.root / "apps/frappe/socketio.js"]
        return self._service("socketio", command, self.config["socketio_port"])

    def worker(self, *options, name="worker"):
        return self._service(name, self.bench_command("worker", *options))

    def _service(self, name, command, port=None, **env):
        return Service(name, self.logs, command, port, cwd=self.sites, env=self.env | env)

    def _link_bench_assets(self):
        shutil.rmtree(self.sites / "assets", ignore_errors=True)
        (self.sites / "assets").mkdir()
        for source in (self.bench.path / "sites/assets").glob("*"):
            if source.is_file():
                shutil.copy(source, self.sites / "assets")
            elif source.name in (*self.bench.apps, "locale"):
                (self.sites / "assets" / source.name).symlink_to(source)

    def build_assets(self):
        """Bundle the app as `bench build` does, but into this directory and not into the checkout."""
        self._link_bench_assets()
        shutil.copytree(CHECKOUT / "erp_ai/public", self.sites / "assets/erp_ai", ignore=shutil.ignore_patterns("dist"))
        command = [self.bench.node, "esbuild", "--production", "--apps", "erp_ai"]
        run(command, cwd=self.root / "apps/frappe", env=self.env)

    def remove(self):
        for service in (self.web, self.socketio, self.worker(), self.redis, self.mariadb):
            service.stop(signal.SIGKILL)
        shutil.rmtree(self.root)
