"""Answer one request for a metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from erp_ai.errors import Fixable, Refused
from erp_ai.knowledge.erpnext import doctypes
from erp_ai.knowledge.metrics import filters
from erp_ai.knowledge.metrics.access import refusal
from erp_ai.knowledge.metrics.cost.reader import CostReader
from erp_ai.knowledge.metrics.definitions import Metric
from erp_ai.knowledge.metrics.sums import Key, Reader
from erp_ai.knowledge.metrics.table import Layout, Line
from erp_ai.knowledge.metrics.timeline import timeline
from erp_ai.knowledge.periods import Grain
from erp_ai.results import Result, to_wire
from erp_ai.source import Company, Source

PARTIAL = "NOT the whole company: entries of documents that you may not see are left out"


@dataclass(frozen=True)
class Ask:
    metric: Metric
    period: str = ""
    by: Sequence[str] = ()
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    top: int | None = None
    lowest: bool = False
    grain: Grain | None = None
    compare: str = ""


def run(source: Source, ask: Ask) -> tuple[Result, str]:
    """The result, and a remark for the model."""
    metric, profile = _adapt_to_user(ask.metric, source), source.profile()
    _check(source, ask)
    reader = CostReader(source, metric) if metric.allocates_cost else Reader(source, metric)
    companies = _companies(profile.companies, ask)
    named = {name: texts for name, texts in ask.filters.items() if name != "company"}
    chosen = {name: filters.resolve(reader, name, texts, companies) for name, texts in named.items()}
    values = {name: each.values for name, each in chosen.items()}
    by, measures = _columns(ask)
    summed = [name for name in measures if metric.measures[name].sql]

    def read(company: Company) -> tuple[list[Line], str]:
        times = timeline(metric, profile, company, ask.period, ask.grain, ask.compare)
        now = reader.sums(company, times.parts, by, summed, values)
        then = reader.sums(company, times.earlier, by, summed, values) if times.earlier else [{} for _ in now]
        # With nothing to list by, a period without figures is a zero rather than a gap.
        always: list[Key] = [] if by else [()]
        lines = [
            Line(company, (part.start, part.label), _values(metric, by, key), sums.get(key, {}), earlier.get(key, {}))
            for part, sums, earlier in zip(times.parts, now, then, strict=True)
            for key in dict.fromkeys([*always, *sums, *earlier])
        ]
        return lines, times.said

    found = {company: read(company) for company in companies}
    if chosen and "company" not in ask.filters and not any(_has_figures(lines) for lines, _ in found.values()):
        # The customer or warehouse that was named may belong to another company than the user's default.
        others = {company: read(company) for company in profile.companies if company not in found}
        found = {company: each for company, each in others.items() if _has_figures(each[0])} or found | others
    lines = [line for each, _ in found.values() for line in each]
    shares, compared = any(name != "company" for name in ask.by), bool(ask.compare)
    layout = Layout(
        metric,
        lines,
        list(found),
        by,
        measures,
        reader.titles,
        ask.grain,
        shares,
        compared,
        ask.top,
        ask.lowest,
        reader.links,
        reader.is_weighted,
    )

    left_out = [company.name for company in profile.companies if company not in found]
    cut = len(layout.shown) < len(lines)
    basis = [
        f"{metric.name.replace('_', ' ').capitalize()} of "
        + " and ".join(f"{company.name} in {company.currency}, {said}" for company, (_, said) in found.items()),
        *(each.said for each in chosen.values()),
        *[f"the {'lowest' if ask.lowest else 'top'} {ask.top} only"] * cut,
        *[PARTIAL] * reader.partial,
        metric.basis,
        *dict.fromkeys(reader.notes),
        *[f"not included: {', '.join(left_out[:3])}{' and others' * (len(left_out) > 3)}"] * bool(left_out),
    ]
    result = Result(
        layout.fields,
        layout.rows,
        totals=layout.totals(layout.shown) if by or len(lines) > 1 else {},
        basis="; ".join(basis) + ".",
        sql=";\n\n".join(reader.statements),
        reads=tuple(dict.fromkeys(reader.reads)),
        column_reads={column.name: tuple(dict.fromkeys(reader.shown_reads)) for column in layout.fields},
    )
    whole = layout.totals(lines).get(metric.main) if cut else None
    if whole is None:
        return result, ""
    unit = layout.get_unit(lines[0], metric.main)
    return result, f"With the rows not shown, {metric.main} in {unit} totals {to_wire(whole)}."


def _adapt_to_user(metric: Metric, source: Source) -> Metric:
    readable = doctypes(source)
    for doctype, rows in metric.restricted.items():
        if doctype in readable and source.hides_rows(doctype):
            metric = metric.model_copy(update={"source": rows})
    return metric.replace_unreadable_tables(readable)


def _check(source: Source, ask: Ask) -> None:
    metric = ask.metric
    named = [name for name in (*ask.by, *ask.filters) if name != "company"]
    if unknown := [name for name in named if name not in metric.dimensions]:
        raise Fixable(
            f"{metric.name} has no {', '.join(unknown)}. It has: company, {', '.join(metric.dimensions)}. "
            "For time, use period, or put day, week, month, quarter or year in by."
        )
    if empty := [name for name, texts in ask.filters.items() if not texts]:
        raise Fixable(f"The filter on {empty[0]} names nothing.")
    if reason := refusal(doctypes(source), metric, named):
        raise Refused(reason)


def _companies(known: Sequence[Company], ask: Ask) -> Sequence[Company]:
    named = {company.name: company for company in known}
    texts = ask.filters.get("company", ())
    if not known:
        raise Refused("This user may see no company.")
    if not texts:
        return known if "company" in ask.by else known[:1]
    return [named[name] for name in dict.fromkeys(filters.one_of(text, list(named), "company") for text in texts)]


def _columns(ask: Ask) -> tuple[list[str], list[str]]:
    """Quantities are shown where they are the point or an item is named, and then always with their unit."""
    metric = ask.metric
    counted = metric.measures[metric.main].kind == "quantity" or "item" in (*ask.by, *ask.filters)
    measures = [name for name, measure in metric.measures.items() if counted or measure.kind != "quantity"]
    by = [name for name in ask.by if name != "company"]
    by += [metric.dimensions[name].link_by for name in by if metric.dimensions[name].link_by]
    by += ["uom" for name in measures if metric.measures[name].kind == "quantity"]
    return list(dict.fromkeys(by)), measures


def _values(metric: Metric, by: Sequence[str], key: Key) -> dict[str, object]:
    """SQLite gives a computed date as text."""
    return {
        name: date.fromisoformat(str(value)[:10]) if value and metric.dimensions[name].kind == "date" else value
        for name, value in zip(by, key, strict=True)
    }


def _has_figures(lines: Sequence[Line]) -> bool:
    return any(line.amounts or line.earlier for line in lines)
