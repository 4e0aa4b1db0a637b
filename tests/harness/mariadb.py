"""A MariaDB server of the tests' own, on loopback, trading durability for speed.

with MariaDB(tmp_path) as server:
    pymysql.connect(host=HOST, port=server.port, user="root", password=ROOT_PASSWORD)
"""

import getpass
import os
import shutil

from tests.harness.service import HOST, Service, free_port, run

ROOT_PASSWORD = "root"
# Debian keeps the server outside an ordinary user's PATH.
SERVER = shutil.which("mariadbd", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
OPTIONS = [
    "--character-set-server=utf8mb4",
    "--collation-server=utf8mb4_unicode_ci",
    "--debug-no-sync",
    "--innodb-buffer-pool-size=1G",
    "--innodb-doublewrite=0",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-log-file-size=48M",
    "--max-connections=300",
    "--skip-name-resolve",
]


class MariaDB(Service):
    def __init__(self, directory, port=None):
        port = port or free_port()
        self.data = directory / "mariadb"
        # A starting server empties its tmpdir of temporary tables, so no two may share one.
        places = [f"--datadir={self.data}", f"--tmpdir={directory}"]
        self._options = ["--no-defaults", *places, f"--user={getpass.getuser()}", *OPTIONS]
        # The socket's path is relative to the data directory, because an absolute one can pass the length limit.
        address = [f"--bind-address={HOST}", f"--port={port}", "--socket=mariadb.sock"]
        super().__init__("mariadb", directory, [SERVER, *self._options, *address], port)

    @property
    def url(self):
        """For SQLAlchemy, less the database's name."""
        return f"mysql+pymysql://root:{ROOT_PASSWORD}@{HOST}:{self.port}"

    def start(self):
        if self.data.exists():
            return super().start()
        run(["mariadb-install-db", *self._options, "--auth-root-authentication-method=normal", "--skip-test-db"])
        super().start()
        self.execute(f"SET PASSWORD = PASSWORD('{ROOT_PASSWORD}')", password="")
        return self

    def execute(self, sql, password=ROOT_PASSWORD):
        login = [f"--host={HOST}", f"--port={self.port}", "--user=root", f"--password={password}"]
        return run(["mariadb", "--no-defaults", *login, "--batch", "--skip-column-names", "--execute", sql])
