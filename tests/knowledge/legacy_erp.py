"""An older ERP's database: seven tables, 300 columns, names that say nothing, and one declared key.

Most columns are decoys that overlap with keys by accident: counts, percentages, line numbers, years, flags and codes.
"""

import random
import sqlite3
import string
from contextlib import closing
from datetime import date, timedelta

from erp_ai.knowledge.written import Relationship

# By table: the range of its row count, its columns, and the tables that it refers to.
TABLES = {
    "agent": ((18, 45), 20, ()),
    "supplier": ((60, 160), 35, ()),
    "customer": ((250, 600), 50, ("agent",)),
    "item": ((300, 900), 55, ("supplier",)),
    "order": ((1500, 2500), 60, ("customer", "customer", "agent")),
    "line": ((5500, 7000), 45, ("order", "item")),
    "shipment": ((900, 1400), 35, ("order", "supplier", "customer")),
}
KEY_STYLES = ("counter", "offset", "gaps", "padded", "prefixed")


def build(path, seed, styles=KEY_STYLES, skewed=True):
    """Returns the true relationships. With only the style "counter", every table's ids are 1, 2, 3, ..."""
    pick = random.Random(seed)
    keys, truth = {}, set()
    names = dict(zip(TABLES, (f"T{number}" for number in pick.sample(range(100, 999), len(TABLES))), strict=True))
    with closing(sqlite3.connect(path)) as database:
        for role, (sizes, width, targets) in TABLES.items():
            count = pick.randint(*sizes)
            labels = [f"F{number:03}" for number in pick.sample(range(1, 200), width)]
            columns = [_keys(pick, pick.choice(styles), count)]
            keys[role] = labels[0], columns[0]
            for target in targets:
                truth.add(Relationship(names[role], labels[len(columns)], names[target], keys[target][0]))
                columns.append(_references(pick, keys[target][1], count, skewed))
            columns += [_decoy(pick, count) for _ in range(width - len(columns))]

            order = [0, *pick.sample(range(1, width), width - 1)]
            declared = [f"{labels[at]} {_type(columns[at])}" for at in order]
            declared[0] += " PRIMARY KEY" * (role == "order")
            database.execute(f"CREATE TABLE {names[role]} ({', '.join(declared)})")
            rows = zip(*(columns[at] for at in order), strict=True)
            database.executemany(f"INSERT INTO {names[role]} VALUES ({', '.join('?' * width)})", rows)
        database.commit()
    return truth


def _keys(pick, style, count):
    if style == "gaps":
        return sorted(pick.sample(range(1, count * pick.randint(2, 6)), count))
    start = pick.choice((1000, 10000, 400000)) if style == "offset" else 0
    numbers = range(start + 1, start + count + 1)
    if style in ("counter", "offset"):
        return list(numbers)
    prefix = pick.choice(string.ascii_uppercase) * (style == "prefixed")
    return [f"{prefix}{number:06}" for number in numbers]


def _references(pick, keys, count, skewed):
    """If `skewed`, some keys are popular and some unused. Some columns have blanks or a few orphans."""
    weights = [pick.paretovariate(1.5) * (pick.random() > 0.1) for _ in keys]
    values = pick.choices(keys, weights if skewed else None, k=count)
    text = isinstance(keys[0], str)
    blank, blanks = pick.choice((None, "" if text else 0)), pick.choice((0, 0, 0.3))
    orphan, orphans = "9" * 7 if text else 9_999_999, pick.choice((0, 0, 0.01))
    return [blank if pick.random() < blanks else orphan if pick.random() < orphans else value for value in values]


def _decoy(pick, count):
    top = pick.choice((3, 5, 9, 12, 20, 31, 50, 99, 100, 365, 500, 1000, pick.randint(10, 3000)))
    codes = ["".join(pick.choices(string.ascii_uppercase, k=pick.randint(1, 3))) for _ in range(pick.randint(2, 12))]
    make = pick.choice(
        (
            lambda: pick.randint(1, top),
            lambda: pick.randint(0, top),
            lambda: 1 + int(pick.expovariate(4 / top)),
            lambda: 10 * pick.randint(1, 12),
            lambda: pick.randint(2005, 2026),
            lambda: f"{pick.randint(1000, 99999):05}",
            lambda: round(pick.uniform(0, 10 * top), 2),
            lambda: pick.choice(codes),
            lambda: pick.choice("YN"),
            lambda: str(date(2020, 1, 1) + timedelta(pick.randrange(2000))),
            lambda: " ".join(pick.choices(codes, k=4)),
            lambda: None,
        )
    )
    return [make() for _ in range(count)]


def _type(values):
    first = next((value for value in values if value is not None), "")
    return {int: "INTEGER", float: "DECIMAL(12,2)", str: "VARCHAR(40)"}[type(first)]
