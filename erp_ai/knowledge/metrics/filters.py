"""From the names in a filter to the exact values that it stands for. A name that matches nothing is never a zero."""

from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import process

from erp_ai.errors import Fixable
from erp_ai.knowledge import periods, records
from erp_ai.knowledge.erpnext import doctypes
from erp_ai.knowledge.metrics.sums import Reader, literal
from erp_ai.knowledge.words import fold
from erp_ai.source import Company


class Filter(NamedTuple):
    values: list[str]
    said: str  # for the basis


def resolve(reader: Reader, name: str, texts: Sequence[str], companies: Sequence[Company]) -> Filter:
    source, dimension = reader.source, reader.metric.dimensions[name]
    label = name.replace("_", " ")
    if dimension.kind == "date":
        raise Fixable(f"{name} cannot be filtered. Put it in `by`, or use SQL.")
    table = source.describe(dimension.link) if dimension.link in doctypes(source) else None
    if not table or (dimension.tree and not table.get("lft")):
        known = [records.Match(option, "", 0) for option in dimension.options] or _in_use(reader, name)
        names = [_resolve_among(text, known, label) for text in texts]
        return Filter(names, f"{label} {', '.join(names)}")
    company = companies[0].name if len(companies) == 1 else ""
    names = [records.resolve(source, table.name, text, company) for text in texts]
    below = _below(reader, dimension.link, names) if dimension.tree else []
    return Filter([*names, *below], f"{label} {', '.join(names)}{' and all under it' * bool(below)}")


def one_of(text: str, known: Sequence[str], label: str) -> str:
    same = [each for each in known if each == text] or [each for each in known if fold(each) == fold(text)]
    if len(same) == 1:
        return same[0]
    closest = [each for each, _, _ in process.extract(text, known, processor=fold, limit=8)]
    raise Fixable(
        f"{text!r} is no {label} that this user can see." + f" The closest: {'; '.join(closest)}." * bool(known)
    )


def _resolve_among(text: str, known: Sequence[records.Match], label: str) -> str:
    """Return the name of the one item of `known` that `text` means."""
    matches = records.filter_exact(known, text)
    if len(matches) > 1 and any(fold(match.title) == fold(text) for match in matches):
        raise records.create_ambiguity_error(matches, label, text)
    return matches[0].name if len(matches) == 1 else one_of(text, [match.name for match in known], label)


def _below(reader: Reader, doctype: str, names: Sequence[str]) -> list[str]:
    result = reader.query(
        f"SELECT DISTINCT child.name FROM `tab{doctype}` child JOIN `tab{doctype}` node "
        f"ON child.lft > node.lft AND child.rgt < node.rgt WHERE node.name IN ({', '.join(map(literal, names))})"
    )
    return [name for (name,) in result.rows]


def _in_use(reader: Reader, name: str) -> list[records.Match]:
    """An Accounts User sees the sales persons on invoices, and may not read the list of them."""
    profile, probe = reader.source.profile(), Reader(reader.source, reader.metric)
    ever = [periods.resolve("all time", profile)]
    summed = [name for name, measure in reader.metric.measures.items() if measure.sql]
    found = (probe.sums(company, ever, [name], summed, {})[0] for company in profile.companies)
    values = sorted({str(value) for sums in found for (value,) in sums if value})
    return records.mark_ambiguous([records.Match(value, probe.titles.get((name, value), ""), 0) for value in values])
