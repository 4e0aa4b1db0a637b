"""Which metrics a user can have, and what to offer for the others."""

from collections.abc import Sequence, Set

from erp_ai.knowledge.metrics.definitions import Metric, metrics


def lacking(readable: Set[str], metric: Metric, dimensions: Sequence[str] = ()) -> list[str]:
    return sorted(metric.tables(*(metric.dimensions[name].sql for name in dimensions)) - readable)


def substitute(readable: Set[str], metric: Metric) -> Metric | None:
    """The metric itself, or the nearest one that the user may have."""
    while lacking(readable, metric):
        if not metric.instead:
            return None
        metric = metrics()[metric.instead]
    return metric


def refusal(readable: Set[str], metric: Metric, dimensions: Sequence[str] = ()) -> str:
    """Empty when there is nothing to refuse."""
    if not (missing := lacking(readable, metric, dimensions)):
        return ""
    reason = f"This user may not read {', '.join(missing)}, which {metric.name} needs"
    other = substitute(readable, metric)
    if other is metric:
        return f"{reason} for that dimension."
    if other:
        return f"{reason}. They can have {other.name} ({other.about}) instead: say so if you use it."
    names = [name for name, each in metrics().items() if not lacking(readable, each)]
    return f"{reason}. Metrics that they can have: {', '.join(names) or 'none'}."
