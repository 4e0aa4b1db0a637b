"""A PostgreSQL server of the tests' own, on loopback, trading durability for speed.

with PostgreSQL() as server:
    server.execute("CREATE DATABASE shop")
    open_database(f"{server.url}/shop")
"""

import glob
import os
import shutil
import signal
import tempfile
from pathlib import Path

from tests.harness.service import HOST, Service, free_port, run

PASSWORD = "open-sesame"
# Debian keeps the server outside PATH.
_PLACES = [os.environ.get("PATH", ""), *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
SERVER = shutil.which("postgres", path=os.pathsep.join(_PLACES))
# It refuses to run as root.
_AS_OWNER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.geteuid() == 0 else []


class PostgreSQL(Service):
    """It has a directory of its own, because another user cannot reach into pytest's."""

    def __init__(self):
        directory, port = Path(tempfile.mkdtemp(prefix="erp_ai-postgres-")), free_port()
        options = ["-D", directory / "data", "-h", HOST, "-p", port, "-k", "", "-F"]
        super().__init__("postgres", directory, [*_AS_OWNER, SERVER, *options], port, cwd=directory)

    @property
    def url(self):
        """Less the database's name."""
        return f"postgresql://postgres:{PASSWORD}@{HOST}:{self.port}"

    def start(self):
        (self.directory / "password").write_text(PASSWORD)
        if _AS_OWNER:
            shutil.chown(self.directory, "nobody")
        login = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password"]
        initdb = Path(SERVER).resolve().with_name("initdb")
        run([*_AS_OWNER, initdb, "--no-sync", "--encoding=UTF8", "--locale=C", *login, "data"], cwd=self.directory)
        return super().start()

    def _listening(self):
        return super()._listening() and "ready to accept connections" in self.log.read_text()

    def stop(self, how=signal.SIGINT):
        super().stop(how)
        shutil.rmtree(self.directory)

    def execute(self, sql, database="postgres"):
        import psycopg

        with psycopg.connect(f"{self.url}/{database}", autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None
