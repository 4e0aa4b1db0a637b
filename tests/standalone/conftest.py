import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

COMMAND = [sys.executable, "-m", "erp_ai.standalone"]


@pytest.fixture
def environment(tmp_path):
    """With no model and no config file, whatever the machine has."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "ERP_AI_"))}
    return kept | {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}


@pytest.fixture
def erp_ai(environment):
    def run(*arguments, env=None):
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.run(command, env=environment | (env or {}), capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, total DECIMAL(12, 2))")
        connection.execute("CREATE TABLE salaries (id INTEGER PRIMARY KEY, pay INTEGER)")
        rows = [(10001, "Ada", "1234.50"), (10002, "Bo\x1b[2J\x9b", "20.25")]
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?)", rows)
    return f"sqlite:///{path}"
