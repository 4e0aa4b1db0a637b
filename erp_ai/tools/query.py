from dataclasses import replace

from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.results import Result
from erp_ai.sql.basis import basis
from erp_ai.sql.partial_periods import label_partial_periods
from erp_ai.sql.review import inspect_statement
from erp_ai.tools.base import Concluding, Context, Output, Tool


class Query(Concluding):
    """One SELECT."""

    sql: str


def run(context: Context, arguments: Query) -> Output:
    findings = inspect_statement(arguments.sql, context.source, context.stored)
    if findings.problems:
        raise Fixable("\n".join(findings.problems))
    result = context.source.query(arguments.sql, context.stored, annotate=True)
    result = label_partial_periods(result, context.source, context.stored)
    output = Output(result=result)
    if findings.has_timed_out:
        content = "A check of this statement timed out, so its figures are unverified. Say so, or narrow it."
        doubt = _("A check of this query timed out, so its figures may mix currencies or repeat rows.")
        output = replace(output, content=content, doubt=doubt)
    if not arguments.answer:
        return output
    text, limit = basis(arguments.sql, context.source, context.stored)
    if result.basis:  # it takes the place of `Output.basis`
        output = replace(output, result=prepend_basis(result, text))
    return replace(output, basis=text, limited=limit is not None and len(result.rows) >= limit)


def prepend_basis(result: Result, text: str) -> Result:
    """Put `text`, which says what the statement covers, before the notes on its rows."""
    return replace(result, basis=f"{text} {result.basis}".strip())


TOOL = Tool(Query, run, status=lambda arguments: _("Querying the data"), at_first=True)
