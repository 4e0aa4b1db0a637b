"""Questions with a stored answer: run live, with no model, and only when the whole question matches."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from sqlglot import exp

from erp_ai.agent.request import Page
from erp_ai.errors import Fixable, validated
from erp_ai.knowledge import records
from erp_ai.knowledge.erpnext import PACK, doctypes, read, substitute_terms
from erp_ai.knowledge.metrics.access import lacking
from erp_ai.knowledge.metrics.definitions import Metric, metrics
from erp_ai.knowledge.notes import Call, Notes, Script, VerifiedQuestion
from erp_ai.knowledge.verified.filling import BUILT_IN, PLACEHOLDER, fill
from erp_ai.knowledge.verified.matching import MAX_CHOICES, readings, suggest_questions, values
from erp_ai.source import Reports, Source
from erp_ai.sql.names import is_result_id
from erp_ai.sql.parse import parse
from erp_ai.sql.pipeline import prepare

MAX_STARTERS = 6


def match(question: str, source: Source, notes: Notes) -> Script | None:
    """None unless a phrasing fits word for word, in one way only, and the user may read what it needs."""
    for verified in _questions(source, notes):
        for phrasing in verified.phrasings:
            understood = (values(texts, verified, source) for texts in readings(phrasing, question))
            scripts = [fill(verified, each, source) for each in understood if each is not None]
            is_usable = len(scripts) == 1 and _allowed(scripts[0], source)
            if is_usable and (verified not in notes.verified or _has_valid_calls(scripts[0])):
                return scripts[0]
    return None


def find_choices(question: str, source: Source, notes: Notes) -> dict[str, str]:
    """Return the verified questions that `question` can mean if a name in it is shared or partial.

    Each key is a question that `match` accepts, and its value is the label of the records that it names.
    """
    suggestions: dict[str, str] = {}
    for verified in _questions(source, notes):
        for phrasing in verified.phrasings:
            suggestions |= suggest_questions(phrasing, question, verified, source)
    choices = ((text, label) for text, label in suggestions.items() if match(text, source, notes))
    return dict(islice(choices, MAX_CHOICES + 1))


def starters(source: Source, notes: Notes, page: Page | None = None) -> list[str]:
    """Questions to offer: those about the open record, list or report, then the company's own, then the shipped."""
    questions = sorted(_questions(source, notes), key=lambda verified: not (page and _concerns(verified, page)))
    about_page = [
        PLACEHOLDER.sub(lambda _: records.get_selector(source, page.doctype, page.name), verified.phrasings[0])
        for verified in questions
        if page and page.kind == "form" and list(verified.parameters.values()) == [page.doctype]
    ]
    offered: list[str] = []
    for question in dict.fromkeys([*about_page, *(verified.example for verified in questions)]):
        if question and len(offered) < MAX_STARTERS and match(question, source, notes):
            offered.append(question)
    return offered


def check(verified: VerifiedQuestion) -> None:
    """Raises `Fixable` for a question that could never match."""
    declared = sorted(verified.parameters)
    if not verified.phrasings:
        raise Fixable("Give at least one phrasing.")
    for phrasing in verified.phrasings:
        if sorted(match[1] for match in PLACEHOLDER.finditer(phrasing)) != declared:
            names = ", ".join(f"{{{name}}}" for name in declared) or "none are declared"
            raise Fixable(f"{phrasing!r} must hold each parameter once, and no other: {names}.")
    if verified.example and not any(readings(each, verified.example) for each in verified.phrasings):
        raise Fixable("The example must be one of the phrasings, with its parameters filled in.")
    used = {match[1] for call in verified.calls for match in PLACEHOLDER.finditer(call.model_dump_json())}
    if unknown := used - {*declared, *BUILT_IN}:
        raise Fixable(f"{{{min(unknown)}}} is not a parameter.")


def _questions(source: Source, notes: Notes) -> Iterator[VerifiedQuestion]:
    yield from notes.verified
    if PACK.applies(source):
        yield from shipped()


@cache
def shipped() -> list[VerifiedQuestion]:
    questions = []
    for question in read("questions")["question"]:
        fields = dict(question)
        terms, variants = fields.pop("terms", {}), fields.pop("variants", [{}])
        questions += [VerifiedQuestion(**substitute_terms(fields, terms | variant)) for variant in variants]
    return questions


def _concerns(verified: VerifiedQuestion, page: Page) -> bool:
    for call in verified.calls:
        if metric := _metric(call):
            if page.doctype in metric.tables() or (page.kind == "report" and metric.fit(page.name)):
                return True
        elif page.doctype and f"tab{page.doctype}" in str(call.arguments.get("sql")):
            return True
    return False


def _metric(call: Call) -> Metric | None:
    return metrics().get("_".join(str(call.arguments.get("metric")).lower().split())) if call.tool == "metric" else None


def _allowed(script: Script, source: Source) -> bool:
    try:
        return all(_may_call(call, source) for call in script.calls)
    except Fixable:
        return False


def _has_valid_calls(script: Script) -> bool:
    """A record that was stored without validation must not hide a later question with the same phrasing."""
    from erp_ai.agent.toolbox import every_tool  # imports every tool, which the shipped questions do not need

    try:
        for call in script.calls:
            validated(every_tool()[call.tool].arguments, call.get_given_arguments())
    except (KeyError, Fixable):
        return False
    return all(_metric(call) for call in script.calls if call.tool == "metric")


def _may_call(call: Call, source: Source) -> bool:
    """Only decides what to offer. Each tool enforces the user's rights itself."""
    if metric := _metric(call):
        return not lacking(doctypes(source), metric)
    if call.tool == "query":
        _check_names(str(call.arguments.get("sql")), source)
    elif call.tool == "run_report":
        name = str(call.arguments.get("report")).strip().casefold()
        return isinstance(source, Reports) and any(entry.name.casefold() == name for entry in source.reports())
    elif doctype := call.arguments.get("doctype"):
        source.describe(str(doctype))
    return True


def _check_names(sql: str, source: Source) -> None:
    """Its tables and columns. Where it reads an earlier result, whose columns are not known yet, only its tables."""
    tree = parse(sql, source.dialect)
    names = {".".join(filter(None, (table.db, table.name))) for table in tree.find_all(exp.Table)}
    results = set(filter(is_result_id, names))
    if not results:
        prepare(sql, source)
        return
    for name in names - results - {cte.alias for cte in tree.find_all(exp.CTE)}:
        source.describe(name)
