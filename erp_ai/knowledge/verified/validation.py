"""Checks of a verified question that run no step: its parameters, placeholders, phrasings and SQL."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.knowledge.notes import Call, Script, VerifiedQuestion
from erp_ai.knowledge.periods import Period
from erp_ai.knowledge.verified.filling import BUILT_IN, PLACEHOLDER, Value, fill
from erp_ai.knowledge.verified.matching import get_phrasing_key, readings, values
from erp_ai.results import Field
from erp_ai.source import Source, Stored
from erp_ai.sql.names import is_result_id
from erp_ai.sql.pipeline import prepare
from erp_ai.sql.statement import Statement

_ANY_PLACEHOLDER = re.compile(r"\{ *([^\W\d]\w*)(?:\.([^{}\n]*?))? *\}")
_MARKER_START = 987_654_000  # of the numbers that stand for parameters, which no statement holds by chance


def check_parameters(question: VerifiedQuestion, schema: Source) -> None:
    """Raise `Fixable` for a parameter of an unknown kind, and for a placeholder that nothing would replace."""
    for name, kind in question.parameters.items():
        if kind not in ("number", "period"):
            _check_table(name, kind, schema)
    texts = {"Phrasings": "\n".join(question.phrasings), "Answer": question.answer}
    texts |= {f"Step {number}": call.model_dump_json() for number, call in enumerate(question.calls, 1)}
    for label, text in texts.items():
        for match in _ANY_PLACEHOLDER.finditer(text):
            name, attribute = match.groups()
            if label == "Answer" and is_result_id(name):
                continue  # checked against the result
            if name not in (*question.parameters, *BUILT_IN):
                raise Fixable(f"{label}: {match[0]} is not a parameter.")
            if not PLACEHOLDER.fullmatch(match[0]) or (attribute and question.parameters.get(name) != "period"):
                raise Fixable(f"{label}: write {match[0]} as {{{name}}}. Only a period has .start and .end.")


def _check_table(name: str, kind: str, schema: Source) -> None:
    expected = f'Parameters: {name} has the kind "{kind}"; expected "period", "number" or the name of a doctype.'
    try:
        table = schema.describe(kind)
    except Fixable as error:
        raise Fixable(f"{expected} {error}") from None
    if table.parents or not table.sql_name:
        raise Fixable(f"{expected} {table.name} has no records that a question can name.")


def find_unused_parameters(question: VerifiedQuestion) -> list[str]:
    used = {match[1] for call in question.calls for match in PLACEHOLDER.finditer(call.model_dump_json())}
    return [name for name in question.parameters if name not in used]


def check_phrasings(question: VerifiedQuestion, others: Mapping[str, VerifiedQuestion], source: Source) -> list[str]:
    """Raise `Fixable` for a phrasing that is repeated, or is in `others` (by title). Return warnings of overlaps."""
    owners = {
        get_phrasing_key(phrasing, other.parameters): f'is also a phrasing of the verified question "{title}"'
        for title, other in others.items()
        for phrasing in other.phrasings
    }
    warnings = []
    for phrasing in question.phrasings:
        key = get_phrasing_key(phrasing, question.parameters)
        if key in owners:
            raise Fixable(f'Phrasings: "{phrasing}" {owners[key]}.')
        owners[key] = "is listed twice"
        for title, other in others.items() if not question.parameters else ():
            candidates = (texts for each in other.phrasings for texts in readings(each, phrasing))
            if any(values(texts, other, source) is not None for texts in candidates):
                warnings.append(f'"{phrasing}" also matches the verified question "{title}". The older one answers it.')
    return warnings


def check_sql(sql: str, parameters: Mapping[str, str], schema: Source, stored: Stored) -> Statement:
    """Return `sql` bound to `schema`. Raise `Fixable` if it is invalid, or uses a parameter as another kind."""
    markers: dict[str, Value] = {}
    kinds: dict[str, tuple[str, str]] = {}  # by a marker's text: the parameter's name, and the kind of that text
    for index, (name, kind) in enumerate(parameters.items()):
        if kind == "period":
            period = markers[name] = Period(date(1901 + index, 2, 3), date(1901 + index, 4, 5), f"{{{name}}}")
            kinds |= {str(period.start): (name, kind), str(period.end): (name, kind), period.label: (name, "words")}
        else:
            markers[name] = Decimal(_MARKER_START + index) if kind == "number" else f"{{{name}}}"
            kinds[str(markers[name])] = name, kind if kind == "number" else schema.describe(kind).name
    script = Script(calls=[Call(tool="query", arguments={"sql": sql})], answer="")
    text = fill(script, markers, schema).calls[0].arguments["sql"]
    for name, value in markers.items():
        if isinstance(value, Period):
            both_dates = f"'{value.start}' AND '{value.end}'"
            if text.count(both_dates) != len(re.findall(rf"\bBETWEEN\s+{both_dates}", text, re.IGNORECASE)):
                raise Fixable(f"{{{name}}} is a period: write BETWEEN {{{name}}}, {{{name}.start}} or {{{name}.end}}.")
    statement = prepare(text, schema, stored)
    for literal in statement.tree.find_all(exp.Literal):
        if literal.name in kinds and (field := _get_compared_field(literal, statement)):
            name, kind = kinds[literal.name]
            if kind == "words" and _get_expected_kind(field, kind):
                raise Fixable(f"{{{name}}} is a period: write it without quotes.")
            if (expected := _get_expected_kind(field, kind)) not in ("", kind):
                raise Fixable(f'{{{name}}} has the kind "{kind}", but {field.name} needs the kind "{expected}".')
    return statement


def _get_compared_field(literal: exp.Literal, statement: Statement) -> Field | None:
    columns = literal.parent.iter_expressions() if isinstance(literal.parent, exp.Predicate) else ()
    column = next((node for node in columns if isinstance(node, exp.Column)), None)
    relation = statement.relations.get(column.table) if column else None
    return relation.field(column.name) if column and relation and relation.table else None


def _get_expected_kind(field: Field, kind: str) -> str:
    """Return the kind of parameter that `field` can be compared with, or "" if `kind` is as good as any."""
    if field.kind in ("date", "datetime"):
        return "period"
    if kind == "number" and (field.name == "name" or field.link == "Fiscal Year"):
        return ""  # these names can be digits
    return field.link or ("number" if field.numeric else "")
