"""A document as its form shows it to this user."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from erp_ai.errors import Fixable, Refused
from erp_ai.knowledge import records
from erp_ai.results import Record
from erp_ai.site.documents.form import Form
from erp_ai.site.documents.history import history
from erp_ai.site.documents.links import Links
from erp_ai.source import Document

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource

EXTRAS = ("all", "links", "history")


def document(source: "SiteSource", doctype: str, name: str, include: Sequence[str] = ()) -> Document:
    if unknown := [extra for extra in include if extra not in EXTRAS]:
        raise Fixable(f"include takes {', '.join(EXTRAS)}, not {unknown[0]!r}.")
    doc = _open(source, source.access.doctype(doctype.strip()), name.strip())
    form = Form(source.access, doc, everything="all" in include)
    values, mentions, reads = form.values(), form.mentions, [doc.doctype]
    searched_tables: tuple[str, ...] = ()
    if "links" in include:
        links = Links(source, doc)
        values |= links.values()
        mentions += links.mentions
        reads += links.reads
        searched_tables = tuple(dict.fromkeys(links.searched_tables))
    if "history" in include:
        values |= history(source.access, doc)
    record = Record(doc.doctype, str(doc.name))
    return Document(record, values, tuple(dict.fromkeys(mentions)), tuple(reads), searched_tables)


def _open(source: "SiteSource", doctype: str, name: str) -> Any:
    """A title will do for a name. Failing both, the refusal names the close ones that the user can read."""
    try:
        return source.access.document(doctype, name)
    except Refused as refusal:
        if source.access.why_no_sql(doctype):
            raise
        if name.startswith(records.ID_PREFIX):
            return source.access.document(doctype, name.removeprefix(records.ID_PREFIX))
        close = records.search(source, doctype, name)
        titled = [match for match in close if match.title.casefold() == name.casefold()]
        if len(titled) == 1:
            return source.access.document(doctype, titled[0].name)
        similar = "; ".join(str(match) for match in close if match.name != name)
        raise Refused(f"{refusal} Other documents with a similar name: {similar}." if similar else refusal) from None
