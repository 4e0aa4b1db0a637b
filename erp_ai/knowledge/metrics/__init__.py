"""ERPNext's own definitions of sales, receivables, profit and the like: defined as data, run as scoped SQL."""

from erp_ai.knowledge.erpnext import PACK, doctypes
from erp_ai.knowledge.metrics.access import refusal, substitute
from erp_ai.knowledge.metrics.definitions import Metric, metrics
from erp_ai.source import Source

MAX_HINTS = 3
_TIMES = {"flow": "over a period", "balance": "as of a period's end", "now": "today only"}


def hints(question: str, source: Source) -> str:
    """The few metrics that a question points at, or the nearest that the user may have, a line each."""
    readable, lines = doctypes(source), []
    for offered in filter(None, (substitute(readable, metric) for metric in _fitting(question, source))):
        figures, by = ", ".join(offered.measures), ", ".join(name for name in offered.dimensions if name != "uom")
        lines.append(f"{offered.name}: {offered.about}, {_TIMES[offered.time]}. Gives {figures}. By or filters: {by}")
    return "\n".join(dict.fromkeys(lines))


def refusals(question: str, source: Source) -> str:
    """Why the user may not have the metric that a question points at most, if that is so."""
    return "".join(refusal(doctypes(source), metric) for metric in _fitting(question, source)[:1])


def _fitting(question: str, source: Source) -> list[Metric]:
    fitting = [metric for metric in metrics().values() if metric.fit(question)] if PACK.applies(source) else []
    return sorted(fitting, key=lambda metric: -metric.fit(question))[:MAX_HINTS]
