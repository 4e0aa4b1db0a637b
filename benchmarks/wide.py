"""A SQLite database of many tables that declares no relationship.

Tables have 20 to 2,000 rows. A third of them have lost one row in twenty, and every fourth has a code as a second key.
Each refers to an earlier table by a column that names it, and has a quantity that refers to nothing.
"""

import random
import sqlite3
from contextlib import closing


def build(path, count):
    draw, ids = random.Random(1), []
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("BEGIN")
        for number in range(count):
            last, parent = int(20 * 100 ** draw.random()), number // 2
            ids.append([row for row in range(1, last + 1) if number % 3 or draw.random() > 0.05])
            columns = f"id INTEGER PRIMARY KEY, depot_{parent}_id INTEGER, code TEXT, qty INTEGER, title TEXT"
            connection.execute(f"CREATE TABLE depot_{number} ({columns}, day DATE, amount NUMERIC)")
            for row in ids[-1]:
                code = "ABC"[row % 3] if number % 4 else f"D{number}-{row}"
                values = (
                    draw.choice(ids[parent]),
                    code,
                    draw.randint(1, 50),
                    f"Part {row}",
                    f"2026-01-{row % 28 + 1:02}",
                )
                connection.execute(
                    f"INSERT INTO depot_{number} VALUES (?, ?, ?, ?, ?, ?, ?)", (row, *values, row * 1.5)
                )
