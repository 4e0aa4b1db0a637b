"""What the guard, lineage and review add to a statement, on SQLite: python benchmarks/sql_overhead.py"""

import sqlite3
import tempfile
import time
import timeit
from contextlib import closing
from pathlib import Path

from erp_ai.database import open_database
from erp_ai.sql.review import review

WIDE = ", ".join(f"amount_{n} DECIMAL(9, 2)" if n % 4 == 0 else f"note_{n} TEXT" for n in range(198))
SCRIPT = f"""
    CREATE TABLE tabWide (name TEXT PRIMARY KEY, currency TEXT, {WIDE});
    INSERT INTO tabWide (name) VALUES ('x');
    CREATE TABLE tabLong (kind INTEGER, amount DECIMAL(9, 2));
    INSERT INTO tabLong WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
    SELECT i % 50, i / 100.0 FROM n;
"""
STATEMENTS = {
    "3 of 200 columns, one row": "SELECT name, amount_4, note_5 FROM tabWide WHERE name = 'x'",
    "all 200 columns, one row": "SELECT * FROM tabWide WHERE name = 'x'",
    "count of 300,000 rows by group": "SELECT kind, COUNT(*) FROM tabLong GROUP BY kind",
    "exact sum of 300,000 decimals": "SELECT SUM(amount) FROM tabLong",
    "the same by group": "SELECT kind, SUM(amount) FROM tabLong GROUP BY kind",
}


def milliseconds(action, sql):
    return 1000 * min(timeit.repeat(lambda: action(sql), timer=time.process_time, number=1, repeat=7))


def main():
    with tempfile.TemporaryDirectory() as directory, closing(sqlite3.connect(Path(directory, "b.db"))) as direct:
        direct.executescript(SCRIPT)
        with closing(open_database(Path(directory, "b.db"))) as database:
            actions = (lambda sql: direct.execute(sql).fetchall(), database.query, lambda sql: review(sql, database))
            print(f"{'CPU ms':32}{'direct':>9}{'query':>9}{'review':>9}")
            for name, sql in STATEMENTS.items():
                print(f"{name:32}" + "".join(f"{milliseconds(action, sql):9.1f}" for action in actions))


if __name__ == "__main__":
    main()
