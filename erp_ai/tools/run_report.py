from typing import Any

from erp_ai.language import _
from erp_ai.source import Reports
from erp_ai.tools.base import Arguments, Context, Output, Tool


class RunReport(Arguments):
    """Run a desk report (General Ledger, Balance Sheet…) with its own totals. Company and other defaults are filled in.
    period ("last month", "as of 2025-06-30") sets its dates. filters maps fieldname to value; a wrong one lists all."""

    report: str
    filters: dict[str, Any] | None = None
    period: str = ""


def run(context: Context, arguments: RunReport) -> Output:
    assert isinstance(context.source, Reports)
    result = context.source.run_report(arguments.report, arguments.filters or {}, arguments.period)
    return Output(result=result, has_company_basis=True)


TOOL = Tool(
    RunReport,
    run,
    status=lambda arguments: _("Running {0}", _(arguments.report)),
    offered=lambda context: isinstance(context.source, Reports),
)
