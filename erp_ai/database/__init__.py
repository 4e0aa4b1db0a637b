"""Any SQL database as a read-only source.

>>> open_database("postgresql://reader@db/erp").query("SELECT COUNT(*) FROM orders").rows
"""

import os
from collections.abc import Iterable

from erp_ai.database.connection import Connection
from erp_ai.database.source import Database

__all__ = ["Database", "open_database"]


def open_database(url: str | os.PathLike[str], tables: Iterable[str] | None = None, time_limit: float = 30) -> Database:
    """`url` is a SQLAlchemy URL or the path of a SQLite file. With `tables`, no other table can be seen or read.

    Raises `Fixable` if the database cannot be opened or lacks one of `tables`.
    """
    database = Database(Connection(os.fspath(url), time_limit), tuple(tables or ()))
    try:
        database.tables()
    except Exception:
        database.close()
        raise
    return database
