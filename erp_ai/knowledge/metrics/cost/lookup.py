"""Read rows by lists of keys, within the user's permissions."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from types import SimpleNamespace

from erp_ai.knowledge.metrics.cost.allocation import Timestamp
from erp_ai.knowledge.metrics.cost.optional_tables import replace_unreadable_tables
from erp_ai.knowledge.metrics.sums import Reader, literal
from erp_ai.results import exact

Row = SimpleNamespace
# From 200 keys (eq_range_index_dive_limit), MariaDB estimates from statistics, and scans a mostly empty column.
BATCH_SIZE = 199


def fetch_rows(reader: Reader, select: str, column: str, keys: Iterable[str], group_by: str = "") -> Iterator[Row]:
    """Yield the rows of `select`, which ends in a WHERE clause, whose `column` is in `keys`. Numbers are Decimal."""
    literals = [literal(key) for key in sorted(set(filter(None, keys)))]
    select = replace_unreadable_tables(select, reader.readable)
    for start in range(0, len(literals), BATCH_SIZE):
        batch = ", ".join(literals[start : start + BATCH_SIZE])
        result = reader.query(f"{select} AND {column} IN ({batch}) {group_by}", is_displayed=False)
        for values in result.rows:
            cells = (exact(value) if isinstance(value, int | float | Decimal) else value for value in values)
            yield Row(**dict(zip(result.columns, cells, strict=True)))


def get_timestamp(row: Row) -> Timestamp:
    """Return a sort key for `row.posting_date` and `row.posting_time`, whose hour can have one digit."""
    parts = str(row.posting_time or 0).split(":")
    return str(row.posting_date)[:10], sum(float(part) * unit for part, unit in zip(parts, (3600, 60, 1), strict=False))
