"""What a model may be told of the page that the user has open. The browser's account of it can quote withheld data."""

from contextlib import suppress
from typing import Any

from erp_ai.agent.request import Page
from erp_ai.errors import Fixable
from erp_ai.source import Reports, Source, Table


def open_table(page: Page | None, source: Source) -> Table | None:
    return _table(page.doctype, source) if page and page.doctype and page.kind != "report" else None


def described(page: Page | None, source: Source) -> str:
    """Empty if the page is one that no tool would read."""
    if page and page.kind == "report":
        offered = not isinstance(source, Reports) or any(entry.name == page.name for entry in source.reports())
        return str(page) if offered else ""
    if not page or not (table := open_table(page, source)):
        return ""
    if isinstance(page.filters, dict):
        kept: Any = {name: value for name, value in page.filters.items() if table.get(name)}
    else:
        kept = [each for each in page.filters if _on_readable_field(each, table, source)]
    # Or the model would take the list for a longer one than the user sees.
    more = ". It also has filters that are withheld, so tools cannot give the same rows." * (kept != page.filters)
    return f"{page.model_copy(update={'filters': kept})}{more}"


def _on_readable_field(condition: Any, listed: Table, source: Source) -> bool:
    match condition:
        case [str(doctype), str(field), _, _, *_]:
            table = _table(doctype, source)
            return bool(table and table.get(field))
        case [str(field), _, _]:
            return bool(listed.get(field))
    return False


def _table(name: str, source: Source) -> Table | None:
    with suppress(Fixable):
        return source.describe(name)
    return None
