"""Validates a verified question by running its steps once, and answers it for the form's Try it button."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from erp_ai.agent.events import Answer
from erp_ai.agent.template import RESULT_PLACEHOLDER, results_in
from erp_ai.agent.toolbox import Toolbox, every_tool
from erp_ai.agent.transcript import Transcript
from erp_ai.agent.work import Work
from erp_ai.errors import Fixable, Refused, validated
from erp_ai.knowledge import records
from erp_ai.knowledge.notes import Call, VerifiedQuestion
from erp_ai.knowledge.verified import check, shipped, validation
from erp_ai.knowledge.verified.filling import Value, fill
from erp_ai.knowledge.verified.matching import get_phrasing_key, read_value, readings
from erp_ai.render import blocks
from erp_ai.render.answer import tidy
from erp_ai.render.charts import chart_type
from erp_ai.render.prose import parse
from erp_ai.render.tables import column_named
from erp_ai.results import Field, Result
from erp_ai.source import Source
from erp_ai.sql.fetch import QueryTimeoutError
from erp_ai.sql.statement import branches
from erp_ai.tools.base import Context

SAMPLE_TEXTS = {"number": "10", "period": "this month"}
RESULT_TOOLS = ("query", "metric", "run_report")


def validate_question(
    question: VerifiedQuestion, others: Mapping[str, VerifiedQuestion], source: Source, schema: Source
) -> list[str]:
    """Raise `Fixable` for the first error in `question`. Return warnings, which include what could not be checked.

    `others` are the other enabled questions, by title. The steps run on `source`. `schema` is used only to describe
    tables, so that SQL is checked even where the author may not read them.
    """
    check(question)
    validation.check_parameters(question, schema)
    warnings = validation.check_phrasings(question, others, source)
    shipped_keys = {get_phrasing_key(text, each.parameters) for each in shipped() for text in each.phrasings}
    for phrasing in question.phrasings:
        if get_phrasing_key(phrasing, question.parameters) in shipped_keys:
            warnings.append(f'"{phrasing}" is also a question that comes with ERP AI. Yours replaces it.')
    for name in validation.find_unused_parameters(question):
        warnings.append(f"No step uses {{{name}}}, so every value of it gives the same figures.")
    trial = _Trial(question, source, schema)
    trial.run_steps()
    trial.check_answer()
    return warnings + trial.warnings


def answer_question(question: VerifiedQuestion, text: str, source: Source, log: Callable[[str], None]) -> Answer:
    """Answer `text` with the steps of `question`, as a turn would, but store nothing."""
    results: dict[str, Result] = {}

    def store_result(result: Result) -> str:
        name = f"r{len(results) + 1}"
        results[name] = result
        return name

    script = fill(question, _read_values(question, text, source), source)
    context = Context(source, results.get)
    work = Work(context, Toolbox(context, store_result, log), Transcript(text, [], source, lambda message: None))
    if answer := work.replay(script):
        return answer
    raise work.failure()


def _read_values(question: VerifiedQuestion, text: str, source: Source) -> dict[str, Value]:
    """Return the parameter values in `text`. Raise `Fixable` with the reason if no phrasing gives them."""
    error = Fixable(f'"{text}" is not one of the phrasings with its parameters filled in.')
    for texts in (texts for phrasing in question.phrasings for texts in readings(phrasing, text)):
        try:
            return {name: read_value(each, question.parameters[name], source) for name, each in texts.items()}
        except Fixable as reason:
            error = reason
    raise error


class _Trial:
    def __init__(self, question: VerifiedQuestion, source: Source, schema: Source) -> None:
        self._question, self._source, self._schema = question, source, schema
        self._results: dict[str, Result | None] = {}  # None if its step was not run and its columns are unknown
        self._skip_reason = ""  # why the remaining steps cannot be run
        self.warnings: list[str] = []
        self._script = fill(question, self._get_sample_values(), source)

    def run_steps(self) -> None:
        for number, (template, call) in enumerate(zip(self._question.calls, self._script.calls, strict=True), 1):
            label = f"Step {number} ({'SQL' if call.tool == 'query' else call.tool[:100]})"
            try:
                result = self._run_step(template, call)
            except Fixable as error:
                raise Fixable(f"{label}: {error}") from None
            if self._skip_reason:
                self.warnings.append(f"{label} was not run, so it is only partly checked. {self._skip_reason}")
            if call.tool in RESULT_TOOLS:
                self._results[f"r{len(self._results) + 1}"] = result

    def check_answer(self) -> None:
        try:
            for match in re.finditer(r"\{ *([rR]\d+)\b[^{}\n]*\}", self._script.answer):
                self._check_placeholder(match[0])
            for block in filter(None, map(blocks.read, parse(tidy(self._script.answer)))):
                self._check_block(block)
        except Fixable as error:
            raise Fixable(f"Answer: {error}") from None

    def _get_sample_values(self) -> dict[str, Value]:
        """Return the example's values, or else a number, a period and any record that the author can read."""
        question = self._question
        try:
            with suppress(Refused):
                if question.example:
                    return _read_values(question, question.example, self._source)
        except Fixable as error:
            raise Fixable(f"Example: {error}") from None
        return {name: self._get_sample_value(kind) for name, kind in question.parameters.items()}

    def _get_sample_value(self, kind: str) -> Value:
        if kind in SAMPLE_TEXTS:
            return read_value(SAMPLE_TEXTS[kind], kind, self._source)
        with suppress(Refused):
            for match in records.Finder(self._source, self._source.describe(kind)).holding([""], "", every=True):
                return match
        self._skip_reason = f"You can read no {kind} to try it with."
        return kind

    def _run_step(self, template: Call, call: Call) -> Result | None:
        """Return the step's result. If it cannot be run, set `_skip_reason` and return its columns, if known."""
        context = Context(self._source, self._results.get)
        tools = {name: tool for name, tool in every_tool().items() if tool.offered(context)}
        if not (tool := tools.get(call.tool)):
            raise Fixable(f"There is no such tool. The tools are: {', '.join(tools)}.")
        arguments = validated(tool.arguments, call.get_given_arguments())
        columns = self._check_sql(str(template.arguments["sql"])) if call.tool == "query" else None
        if not self._skip_reason:
            try:
                return tool.run(context, arguments).result
            except (Refused, QueryTimeoutError) as error:
                self._skip_reason = str(error)
        return columns

    def _check_sql(self, sql: str) -> Result | None:
        """Return the columns of `sql` with no rows, or None if it reads a result whose columns are unknown."""
        unknown = {name for name, result in self._results.items() if not result}
        if unknown.intersection(results_in(sql, self._source.dialect)):
            return None
        statement = validation.check_sql(sql, self._question.parameters, self._schema, self._results.get)
        return Result([Field(node.alias, "number") for node in branches(statement.tree)[0].expressions], [])

    def _get_result(self, name: str) -> Result | None:
        if name not in self._results:
            raise Fixable(f'There is no result "{name}". The steps give: {", ".join(self._results) or "none"}.')
        return self._results[name]

    def _check_placeholder(self, placeholder: str) -> None:
        if not (match := RESULT_PLACEHOLDER.fullmatch(placeholder)):
            raise Fixable(
                f"{placeholder} must have the form {{r1.column}}, with only letters, digits and _ in the name."
            )
        result, name = self._get_result(match[1]), match[2]
        if result and name not in result.columns:
            raise Fixable(f"{placeholder} names no column of {match[1]}. The columns are: {', '.join(result.columns)}.")
        if result and len(result.rows) > 1 and name not in result.totals:
            self.warnings.append(
                f"{placeholder} has no total, so the answer will say that it is not available. A column has a total"
                " only if its rows add up: in one currency or unit, with no drafts or cancelled documents."
            )

    def _check_block(self, block: blocks.Block) -> None:
        spec = block.spec
        try:
            if block.fault:
                raise Fixable(block.fault)
            if block.kind == "chart":
                chart_type(spec)
            if (spec.datasets and not spec.result) or not (result := self._get_result(spec.result)):
                return
            for name in filter(None, (*spec.columns, spec.x, spec.series, *spec.y)):
                field = result.fields[result.columns.index(column_named(result, name))]
                if name in spec.y and result.rows and not field.numeric:
                    raise Fixable(f"{name} does not hold numbers.")
        except Fixable as error:
            raise Fixable(f"in the {block.kind} block: {error}") from None
