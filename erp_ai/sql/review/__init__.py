"""Find the mistakes that make a statement run well and give a wrong figure. Each problem says how to put it right."""

from typing import NamedTuple

from erp_ai.source import Source, Stored
from erp_ai.sql.fetch import QueryTimeoutError
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.pipeline import prepare, within_depth
from erp_ai.sql.review import (
    arithmetic,
    currencies,
    documents,
    joins,
    masters,
    ranking,
    repeats,
    spelling,
    subtotals,
    titles,
    versions,
)
from erp_ai.sql.review.subject import Subject

CHECKS = (
    documents.check,
    subtotals.check,
    joins.check,
    repeats.check,
    masters.check,
    currencies.check,
    currencies.check_formats,
    arithmetic.check,
    ranking.check,
    titles.check,
    versions.check,
    spelling.check,
)


class Findings(NamedTuple):
    problems: list[str]
    has_timed_out: bool  # a check could not finish, so `problems` can be incomplete


def inspect_statement(sql: str, source: Source, stored: Stored | None = None) -> Findings:
    """Run every check. Raises `Fixable` or `Refused` for a statement that could not be run at all."""
    subject = Subject(Lineage(prepare(sql, source, stored), source), stored)
    problems: list[str] = []
    has_timed_out = False
    with within_depth():
        for check in CHECKS:
            try:
                problems.extend(check(subject))
            except QueryTimeoutError:
                has_timed_out = True
    return Findings(list(dict.fromkeys(problems)), has_timed_out)


def review(sql: str, source: Source, stored: Stored | None = None) -> list[str]:
    """Return only the problems of `inspect_statement`."""
    return inspect_statement(sql, source, stored).problems
