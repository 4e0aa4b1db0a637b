"""The notes that say why a result covers only part of the data, for the user and for the model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from erp_ai.language import _
from erp_ai.results import Result
from erp_ai.source import Restriction, RowSecurity, Source
from erp_ai.tools.base import Output

MAX_NAMES = 3
MODEL_CAUSES = {
    "user_permission": "User Permission on {link}",
    "owner": "own {table} only",
    "share": "shared {table} only",
    "site_rule": "a site rule on {table}",
}


def find_restrictions(source: Source, output: Output) -> list[Restriction]:
    """Return the restrictions on the rows of `output`, except one on a company that its basis states."""
    result = output.result or Result([], [])
    reads = (*result.reads, *output.searched_tables)
    if not (reads and isinstance(source, RowSecurity)):
        return []
    restrictions = source.get_restrictions(reads, [field.link for field in result.fields if field.link])
    basis = result.basis if output.has_company_basis else ""
    return [each for each in restrictions if each.link != "Company" or not any(name in basis for name in each.allowed)]


def format_user_note(restrictions: Sequence[Restriction]) -> str:
    tables_by_cause: dict[Restriction, list[str]] = defaultdict(list)
    for restriction in restrictions:
        tables_by_cause[replace(restriction, table="")].append(restriction.table)
    causes = [_format_cause(cause, _format_names(map(_, tables))) for cause, tables in tables_by_cause.items()]
    return _("Partial view: {0}.", "; ".join(causes)) if causes else ""


def format_model_note(restrictions: Sequence[Restriction]) -> str:
    """Return the causes without the allowed records, which are permission rules and stay on the site."""
    causes = dict.fromkeys(MODEL_CAUSES[each.cause].format(link=each.link, table=each.table) for each in restrictions)
    return f"Partial for this user ({'; '.join(causes)}). The answer will say so."


def _format_cause(cause: Restriction, tables: str) -> str:
    if cause.cause == "user_permission":
        limit = f"{_(cause.link)} {_format_names(cause.allowed)}".strip()
        if cause.by_report:
            return _("your User Permissions limit you to {0}, so {1} can leave out other records", limit, tables)
        return _("your User Permissions limit you to {0}, which hides other records of {1}", limit, tables)
    if cause.cause == "owner":
        return _("in {0} you may read only your own records and those shared with you", tables)
    if cause.cause == "share":
        return _("in {0} you may read only the records shared with you", tables)
    return _("a permission rule of this site limits your records in {0}", tables)


def _format_names(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    listed = ", ".join(distinct[:MAX_NAMES])
    return _("{0} and {1} more", listed, len(distinct) - MAX_NAMES) if len(distinct) > MAX_NAMES else listed
