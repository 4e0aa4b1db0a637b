"""The passes in order. Every source runs SQL through `run`.

text -> parse -> ON_THE_TREE -> bind -> the source's own pass -> ON_THE_STATEMENT -> text -> rows
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from erp_ai.errors import Fixable
from erp_ai.results import Result
from erp_ai.source import Source, Stored, glimpse
from erp_ai.sql.allow import allow
from erp_ai.sql.annotations import Annotator, Tags
from erp_ai.sql.bind import bind
from erp_ai.sql.fetch import Execute, add_limit, fetch
from erp_ai.sql.numbers import stand_in
from erp_ai.sql.outputs import Outputs
from erp_ai.sql.parse import TOO_COMPLEX, parse
from erp_ai.sql.statement import Statement
from erp_ai.sql.stored import inline, is_partial

ON_THE_TREE = (allow, stand_in)  # `allow` is first, so that it judges what the author wrote
ON_THE_STATEMENT = (inline, add_limit)


@contextmanager
def within_depth() -> Iterator[None]:
    """sqlglot and the passes recurse. The limits on nesting keep nearly every statement clear of Python's own."""
    try:
        yield
    except RecursionError:
        raise Fixable(TOO_COMPLEX) from None


def prepare(sql: str, source: Source, stored: Stored | None = None) -> Statement:
    """Check a statement and resolve its names, without running it."""
    with within_depth():
        tree = parse(sql, source.dialect)
        for step in ON_THE_TREE:
            step(tree, source.dialect)
        return bind(tree, source, stored)


def run(
    sql: str,
    source: Source,
    stored: Stored | None,
    execute: Execute,
    scope: Callable[[Statement], None],
    annotate: bool = False,
) -> Result:
    """`scope` is the source's own pass: on a site it replaces each table with the rows that this user may see.

    With `annotate`, the result gains the columns that give each row's currency or mark it as draft or cancelled.
    """
    statement = prepare(sql, source, stored)
    with within_depth():
        partial = is_partial(statement)
        outputs = Outputs(statement, source)
        annotator, text = Annotator(outputs.lineage, outputs.values) if annotate else None, ""
        if annotator and (annotated_sql := annotator.generate_sql()):
            # If the added columns pass a size limit or need a table that SQL may not read, it runs without them.
            with suppress(Fixable):
                annotated = prepare(annotated_sql, source, stored)
                text, statement = _compile_statement(annotated, scope), annotated
        if not text:
            text = _compile_statement(statement, scope)
            if annotator:
                annotator.discard_tags()
    glimpse(source, statement.reads)
    rows, cut = fetch(text, execute)
    result = outputs.complete(rows, cut or partial, annotator.extract_tags(rows) if annotator else Tags())
    return replace(result, sql=sql, reads=statement.reads)


def _compile_statement(statement: Statement, scope: Callable[[Statement], None]) -> str:
    for step in (scope, *ON_THE_STATEMENT):
        step(statement)
    return statement.text()
