"""Reads the .sql files beside it. A blank line ends a case, and `-- key: value` lines before its SQL describe it."""

import re
from pathlib import Path

import pytest

FIXTURES = Path(__file__).with_name("fixtures")
SERVERS = ("sqlite", "mysql", "postgres")
DIALECTS = (*SERVERS, "tsql")


def read(name):
    for block in re.split(r"\n\s*\n", (FIXTURES / f"{name}.sql").read_text(encoding="utf-8")):
        notes = dict(re.findall(r"^-- (\w+): (.*)$", block, re.MULTILINE))
        if sql := re.sub(r"\A(--.*\n?)*", "", block.strip()):
            yield sql, notes


def cases(name):
    return [pytest.param(sql, notes, id=" ".join(sql.split())[:70]) for sql, notes in read(name)]


def by_dialect(name, dialects):
    """Each case in each dialect that its `only` line lists, or in all."""
    return [
        pytest.param(dialect, sql, notes, id=f"{dialect}: {' '.join(sql.split())[:70]}")
        for dialect in dialects
        for sql, notes in read(name)
        if dialect in notes.get("only", dialect).split()
    ]


class InDialect:
    """A real source's tables under another dialect, to check statements for a server that is not at hand."""

    def __init__(self, source, dialect):
        self.describe, self.profile, self.dialect = source.describe, source.profile, dialect
