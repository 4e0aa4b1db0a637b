"""A business figure by ERPNext's own definition."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from erp_ai.errors import Fixable
from erp_ai.knowledge.erpnext import PACK
from erp_ai.knowledge.metrics.definitions import metrics
from erp_ai.knowledge.metrics.run import Ask, run
from erp_ai.knowledge.periods import Grain
from erp_ai.language import _
from erp_ai.tools.base import Concluding, Context, Output, Tool


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Names = Annotated[list[Annotated[str, Field(max_length=200)]], BeforeValidator(_listed), Field(max_length=50)]


class Metric(Concluding):
    """Prefer to query. Trade is before tax. Columns: amount, quantity, share, growth.
    by, filters: customer, item_group, invoice, order, account, territory, sales_person, company…; by: month, ageing"""

    metric: Annotated[str, WithJsonSchema({"type": "string", "enum": list(metrics())})]
    period: str = Field("", description="last month, 2026, all time… Default: fiscal year or today")
    by: Names = []  # noqa: RUF012 - pydantic copies it
    filters: Annotated[dict[str, Names], WithJsonSchema({"type": "object"})] = {}  # noqa: RUF012
    top: int | None = Field(None, ge=1)
    lowest: bool = False
    grain: SkipJsonSchema[Grain | None] = None  # models put it in `by` unasked, so it is not worth its tokens
    compare: str = Field("", description="previous, last year")


def _run(context: Context, arguments: Metric) -> Output:
    if not (metric := metrics().get(_key(arguments.metric))):
        raise Fixable(f"There is no metric {arguments.metric[:100]!r}. There are: {', '.join(metrics())}.")
    by = list(map(_key, arguments.by))
    grains = [grain for grain in get_args(Grain) if grain in by or grain == arguments.grain]
    if len(grains) > 1:
        raise Fixable(f"Split by one of {' and '.join(grains)}.")
    ask = Ask(
        metric,
        period=arguments.period.strip(),
        by=[name for name in by if name not in grains],
        filters={_key(name): texts for name, texts in arguments.filters.items()},
        top=arguments.top,
        lowest=arguments.lowest,
        grain=grains[0] if grains else None,
        compare=arguments.compare.strip(),
    )
    result, remark = run(context.source, ask)
    return Output(remark, result, limited=bool(ask.top and len(result.rows) >= ask.top), has_company_basis=True)


def _key(name: str) -> str:
    return "_".join(name.lower().split())


TOOL = Tool(
    Metric,
    _run,
    status=lambda arguments: _("Working out {0}", _(arguments.metric.replace("_", " "))),
    offered=lambda context: PACK.applies(context.source),
    at_first=True,
)
