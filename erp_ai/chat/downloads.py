"""A stored result as a file, for a user who has the permission to export what it shows."""

from typing import Protocol, runtime_checkable

from erp_ai.errors import Refused
from erp_ai.results import Result
from erp_ai.source import Source


@runtime_checkable
class Audited(Protocol):
    """A source that keeps an audit trail."""

    def record_export(self, reads: tuple[str, ...]) -> None: ...


def export_result(source: Source, result: Result, format: str, limit: int | None = None) -> bytes:
    """Return the first `limit` rows of `result` in `format`. The audit trail gets all its reads, shown or not."""
    from erp_ai.render.export import export

    source.check_export(result.shown_reads)
    content = export(result, format, limit)
    if isinstance(source, Audited):
        source.record_export(result.reads)
    return content


def get_export_refusal(source: Source, result: Result) -> str:
    """Return why the user may not download `result`, or "" if they may."""
    try:
        source.check_export(result.shown_reads)
    except Refused as error:
        return str(error)
    return ""
