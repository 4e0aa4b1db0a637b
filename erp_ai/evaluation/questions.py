"""A file of questions, and the gold answer to each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sqlglot import exp

from erp_ai.agent.request import Request
from erp_ai.errors import Fixable, validated
from erp_ai.evaluation import sheets
from erp_ai.evaluation.values import Value, comparable, folded, typed
from erp_ai.render.markup import clean
from erp_ai.results import to_wire
from erp_ai.source import Source

Expect = Literal["answer", "ask", "refuse"]
Gold = list[list[Value]]

HEADINGS = {
    "id": ("id", "no"),
    "question": ("question", "questions"),
    "sql": ("sql", "query", "gold sql"),
    "values": ("values", "value", "answer", "gold", "gold values", "expected answer", "expected value"),
    "expect": ("expect", "expected"),
    "conversation": ("conversation",),
    "user": ("user",),
    "ordered": ("ordered",),
    "lookup": ("lookup",),
    "tags": ("tags", "tag", "category"),
}
EXPECTED: dict[str, Expect] = {"": "answer", "answer": "answer", "ask": "ask", "refuse": "refuse"}
ORDERED = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0", ""), False)

_OR = re.compile(r"^\s*--\s*or\s*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    expect: Expect = "answer"
    gold: tuple[Gold, ...] = ()  # any one of them is right
    sql: str = ""
    lookup: str = ""
    ordered: bool = False
    conversation: str = ""
    user: str = ""
    tags: tuple[str, ...] = ()


def read(path: Path) -> list[Case]:
    columns = {heading: column for column, headings in HEADINGS.items() for heading in headings}
    cases: dict[str, Case] = {}
    users: dict[str, str] = {}
    try:
        for row in sheets.rows(path, columns, "question"):
            try:
                case = _case(row, str(len(cases) + 1))
                if case.id in cases:
                    raise Fixable(f"the id {case.id} is taken.")
                if case.conversation:
                    user = users.setdefault(case.conversation, case.user)
                    if case.user not in ("", user):
                        raise Fixable("a conversation has one user.")
                    case = replace(case, user=user)
            except Fixable as error:
                raise Fixable(f"Row {row.number}: {error}") from None
            cases[case.id] = case
    except Fixable as error:
        raise Fixable(f"{path}: {error}") from None
    return list(cases.values())


def select(cases: Sequence[Case], wanted: Sequence[str]) -> list[Case]:
    """Those with one of these ids or tags, or all. Commas may join several. A follow-up brings its conversation."""
    names = {case.id: {folded(case.id), *case.tags} for case in cases}
    keys = set(map(folded, ",".join(wanted).split(","))) - {""}
    if unknown := keys.difference(*names.values()):
        raise Fixable(f"No question has the id or tag {', '.join(sorted(unknown))}.")
    chosen = {case.id for case in cases if not keys or names[case.id] & keys}
    conversations = {case.conversation for case in cases if case.id in chosen} - {""}
    return [case for case in cases if case.id in chosen or case.conversation in conversations]


def with_gold(case: Case, source: Source) -> Case:
    """With its placeholders filled in and its SQL run."""

    def literal(value: Any) -> str:
        return exp.convert(to_wire(value)).sql(source.dialect)

    try:
        found: dict[str, Any] = {"today": source.profile().today}
        if case.lookup:
            result = source.query(_filled(case.lookup, found, literal))
            if not result.rows:
                raise Fixable("its lookup found no row.")
            found |= zip(result.columns, result.rows[0], strict=True)
        results = [source.query(_filled(sql, found, literal)) for sql in _OR.split(case.sql) if sql.strip()]
        if any(result.truncated for result in results):
            raise Fixable("its gold has too many rows to compare.")
    except Fixable as error:
        raise Fixable(f"Question {case.id}: {error}") from None
    gold = (*case.gold, *([list(map(comparable, row)) for row in result.rows] for result in results))
    return replace(case, question=_filled(case.question, found, lambda value: str(to_wire(value))), gold=gold)


def _filled(text: str, values: dict[str, Any], write: Callable[[Any], str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: write(values[match[1]]) if match[1] in values else match[0], text)


def _case(row: sheets.Row, default_id: str) -> Case:
    text = dict.fromkeys(HEADINGS, "") | {name: str(to_wire(value)) for name, value in row.cells.items()}
    text["question"] = " ".join(clean(text["question"]).split())
    text |= {name: folded(text[name]).rstrip(".") for name in ("expect", "ordered", "tags")}
    if not text["question"]:
        raise Fixable("there is no question.")
    if (expect := EXPECTED.get(text["expect"])) is None:
        raise Fixable(f"expect is answer, ask or refuse, not {text['expect']!r}. Gold goes under values or sql.")
    if (ordered := ORDERED.get(text["ordered"])) is None:
        raise Fixable(f"ordered is yes or no, not {text['ordered']!r}.")
    if expect == "answer" and not (text["sql"] or text["values"]):
        raise Fixable("give sql or values, or set expect to ask or refuse.")
    return Case(
        id=text["id"] or default_id,
        question=validated(Request, {"message": text["question"]}).message,
        expect=expect,
        gold=_gold(row.cells.get("values", ""), row.decimal_point),
        sql=text["sql"],
        lookup=text["lookup"],
        ordered=ordered,
        conversation=text["conversation"],
        user=text["user"],
        tags=tuple(re.findall(r"[^\s,;]+", text["tags"])),
    )


def _gold(cell: Any, decimal_point: bool) -> tuple[Gold, ...]:
    """A row to a line, with | between its values."""
    if not isinstance(cell, str):
        return ([[comparable(cell)]],)
    golds = tuple(
        [[typed(value, decimal_point) for value in line.split("|")] for line in option.splitlines() if line.strip()]
        for option in _OR.split(cell)
        if option.strip()
    )
    if any(len(row) != len(gold[0]) for gold in golds for row in gold):
        raise Fixable("each line of values needs the same number of values.")
    return golds
