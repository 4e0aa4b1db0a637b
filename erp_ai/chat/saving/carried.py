"""Values that a model copied from an earlier result into a call. Run again as they are, they would be stale.

WHERE customer IN ('Acme', 'Birch')      WHERE customer IN (SELECT customer FROM r1)
WHERE total > 1520.75                    WHERE total > (SELECT average FROM r2)

A value that is not a whole column, a lone cell, a column's sum or a row count cannot be put that way, and is refused.
A small number can also equal a cell by chance. Where its use does not decide, it stays and is listed in `maybe_copied`.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from erp_ai.agent.events import Step
from erp_ai.agent.evidence import CONSTANTS, Evidence
from erp_ai.chat.saving.dates import DATE
from erp_ai.chat.saving.literals import Literal, identifier, literals, replaced
from erp_ai.chat.saving.small_numbers import Usage, get_usages
from erp_ai.errors import Fixable
from erp_ai.knowledge.words import fold
from erp_ai.render.formats import is_quantity, number
from erp_ai.results import Field, Result, to_wire
from erp_ai.source import Source
from erp_ai.tools.preview import visible

MAX_EARLIER = 12  # results; a model is not shown many more
STALE = (
    "This answer cannot be saved: one of its steps uses {}, which was taken from an earlier result and would not "
    "change with the data. Ask for it in a single query, or name that value in your question, and save that answer."
)
_COUNT = re.compile(r"\b(?:LIMIT|INTERVAL)\s+(\d+)", re.IGNORECASE)  # these take no subquery
_ARITHMETIC = re.compile(r"(?:[\d.\s+\-(),]|\*(?!\*)|/(?![/*])|round|abs)+")


class Origin(NamedTuple):
    id: str
    result: Result
    columns: list[int]  # empty if the value is the row count


class Carried:
    def __init__(
        self,
        step: Step,
        earlier: Sequence[Step],
        same_turn: Sequence[Step],
        questions: Sequence[str],
        quoted: Collection[Decimal],
        result: Callable[[str], Result],
        source: Source,
    ) -> None:
        """`quoted` are the numbers that tools gave outside any result: from a document, or a calculation."""
        self._step, self._quoted, self._result, self._source = step, quoted, result, source
        self._earlier = [each for each in reversed(earlier) if each.result][:MAX_EARLIER]
        self._same_turn = {each.result for each in same_turn}
        self.maybe_copied: list[str] = []
        self._words = f" {fold(' '.join(questions))} "
        self._asked = Evidence(source.profile().number_format)
        for question in questions:
            self._asked.add_words(question)

    def sql(self, sql: str) -> str:
        found = literals(sql, self._source.dialect)
        usages = get_usages(sql, self._source.dialect, self._flag_columns)
        edits = []
        for each in found:
            if origin := self._trace_literal(each, usages.get(each.span[0], Usage("operand"))):
                together = [other for other in found if other.listed == each.listed] if each.listed else [each]
                edits.append((each.listed or each.span, self._lookup(together, origin)))
            elif each.number and self._data(each) and any(_same(each, value) for value in self._quoted):
                raise Fixable(STALE.format(each.text))
        for count in _COUNT.findall(sql):
            self._check_count(count)
        return replaced(sql, edits)

    def calculation(self, expression: str) -> str:
        """As SQL over the results that its numbers came from."""
        if not _ARITHMETIC.fullmatch(expression):
            raise Fixable("This answer cannot be saved: it rests on a calculation that SQL cannot repeat.")
        sql = f"SELECT {re.sub(r'-(?=-)', '- ', expression)} AS calculated"
        for each in literals(sql, self._source.dialect):
            if self._data(each) and not (self._origin(each) or self._find_row_count(each)):
                raise Fixable(STALE.format(each.text))
        return self.sql(sql)

    def check(self, value: Any) -> None:
        """For values that cannot refer to a result, such as the filters of a metric or a report."""
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                self.check(each)
            return
        literal = Literal(str(value), number(value) is not None, (0, 0), "=")
        if self._trace_literal(literal, Usage("syntax" if value in (0, 1) else "operand")):
            raise Fixable(STALE.format(value))

    def _data(self, literal: Literal) -> bool:
        """False for what the user said, and for what may be the same whatever the data."""
        if literal.number:
            return Decimal(literal.text) not in CONSTANTS and not self._is_asked(literal)
        return bool(literal.side and literal.text) and literal.text not in self._vocabulary

    def _is_asked(self, literal: Literal) -> bool:
        return bool(self._asked.derived([Decimal(0)], [Decimal(literal.text)], reads_data=False))

    def _trace_literal(self, literal: Literal, usage: Usage) -> Origin | None:
        """Return the result that `literal` was copied from, if it was."""
        if not literal.number:
            return self._origin(literal)
        if usage.role == "syntax" or self._is_asked(literal):
            return None
        origin = self._origin(literal) if self._data(literal) else self._trace_constant(literal, usage)
        if not origin and usage.role == "divisor" and (origin := self._find_row_count(literal)):
            self.maybe_copied = [text for text in self.maybe_copied if text != literal.text]
        return origin

    def _trace_constant(self, literal: Literal, usage: Usage) -> Origin | None:
        """Trace a number of `CONSTANTS`, adding it to `maybe_copied` if a match may be chance."""
        value = Decimal(literal.text)
        is_distinctive = usage.role != "idiom" and 2 <= value < 12  # not a flag, a percentage or a calendar unit
        is_possible = is_distinctive and value in self._quoted
        for step in self._earlier:
            assert step.result
            result, is_same_turn = self._result(step.result), step.result in self._same_turn
            columns = [] if self._was_given(literal, step) else list(self._columns(literal, result))
            if keys := [index for index in columns if _is_key(result, index, usage, literal)]:
                return Origin(step.result, result, keys)
            summary = result.rows[0] if len(result.rows) == 1 else [result.totals.get(name) for name in result.columns]
            exact = [index for index in columns if number(summary[index]) == value]
            if exact and usage.role != "idiom" and (is_same_turn or is_distinctive):
                return Origin(step.result, result, exact)
            is_recent = is_same_turn or step is self._earlier[0]
            is_calculated = self._step.tool == "calculate_expression" and usage.role != "idiom"
            is_possible |= is_recent and bool(exact or (columns and (is_distinctive or is_calculated)))
        if is_possible:
            self.maybe_copied.append(literal.text)
        return None

    def _find_row_count(self, literal: Literal) -> Origin | None:
        """Return the result of this turn, or else the latest one, that has `literal` rows."""
        for step in self._earlier:
            is_recent = step.result in self._same_turn or step is self._earlier[0]
            if step.result and is_recent and step.rows == Decimal(literal.text) > 1:
                return Origin(step.result, self._result(step.result), [])
        return None

    def _check_count(self, text: str) -> None:
        """Add the count of a LIMIT or an INTERVAL to `maybe_copied` if a one-row result of this turn shows it."""
        literal = Literal(text, True, (0, 0), "")
        steps = [step for step in self._earlier if step.result in self._same_turn and step.rows == 1]
        results = [self._result(step.result) for step in steps if step.result and not self._was_given(literal, step)]
        if (
            int(text) > 1
            and not self._is_asked(literal)
            and any(list(self._columns(literal, each)) for each in results)
        ):
            self.maybe_copied.append(text)

    def _was_given(self, literal: Literal, step: Step) -> bool:
        """Return whether `step` had `literal` as an input. The 1 of `GROUP BY 1` or `LIMIT 1` is not one."""
        if step.tool in ("query", "analyse") and literal.number and not self._data(literal):
            usages = get_usages(step.sql, self._source.dialect, self._flag_columns)
            same = (each for each in literals(step.sql, self._source.dialect) if each.text == literal.text)
            return any(usages.get(each.span[0]) not in (Usage("syntax"), Usage("idiom")) for each in same)
        arguments = {name: value for name, value in step.arguments.items() if name != "top"}
        given = step.sql if step.tool == "analyse" else str(arguments)
        return bool(re.search(rf"(?<![\w.-]){re.escape(literal.text)}(?![\w.-])", given))

    @cached_property
    def _flag_columns(self) -> set[str]:
        return {"docstatus", *(field.name for field in self._fields if field.type == "Check")}

    @cached_property
    def _fields(self) -> list[Field]:
        """The fields of the tables that the step read."""
        fields: list[Field] = []
        for table in self._step.reads:
            with suppress(Fixable):
                fields += self._source.describe(table).fields
        return fields

    @cached_property
    def _vocabulary(self) -> set[str]:
        profile = self._source.profile()
        known = {str(profile.today), *(entry.name for entry in self._source.tables())}
        known.update(text for company in profile.companies for text in (company.name, company.currency))
        return known | {option for field in self._fields for option in field.options}

    def _origin(self, literal: Literal) -> Origin | None:
        """The latest result that showed this value without having been given it."""
        for step in self._earlier if self._data(literal) else ():
            if step.result and not self._was_given(literal, step):
                result = self._result(step.result)
                if columns := list(self._columns(literal, result)):
                    return Origin(step.result, result, columns)
        return None

    def _columns(self, literal: Literal, result: Result) -> Iterator[int]:
        if not literal.number and DATE.fullmatch(literal.text) and len(result.rows) > 1:
            return  # any list of documents holds the first of the month
        rows = visible(result).rows
        for position, field in enumerate(result.fields):
            cells = [*(row[position] for row in rows), result.totals.get(field.name)]
            if any(_same(literal, cell) for cell in cells) and not self._named(literal, field.link):
                yield position

    def _named(self, literal: Literal, table: str) -> bool:
        """Whether the user said it, or said "Acme" for Acme Tools. "The top customer" does not name Customer 7."""
        first = fold(literal.text.partition(" ")[0])
        short = len(first) > 2 and first not in fold(table).split()
        return not literal.number and (
            f" {fold(literal.text)} " in self._words or (short and f" {first} " in self._words)
        )

    def _lookup(self, together: list[Literal], origin: Origin) -> str:
        id, result, columns = origin
        first = together[0]
        if not columns and not result.truncated:
            return f"(SELECT COUNT(*) FROM {id})"
        linked = [position for position in columns if result.fields[position].link]
        if len(linked or columns) == 1 and not result.truncated:
            position = (linked or columns)[0]
            cells = [row[position] for row in result.rows]
            name = identifier(result.columns[position], self._source.dialect)
            if first.listed and {each.text for each in together} == {str(to_wire(cell)) for cell in cells}:
                return f"SELECT {name} FROM {id}"
            total = sum(filter(None, map(number, cells)), Decimal(0))
            summed = _same(first, total) and _same(first, result.totals.get(result.columns[position]))
            if not first.listed and total >= 0 and (len(cells) == 1 or summed):
                return f"(SELECT {name} FROM {id})" if len(cells) == 1 else f"(SELECT SUM({name}) FROM {id})"
        raise Fixable(STALE.format(first.text[:140]))


def _is_key(result: Result, index: int, usage: Usage, literal: Literal) -> bool:
    """Return whether column `index` of `result` holds the identifiers, or the list, that `usage` compares with."""
    name = result.columns[index].lower()
    is_same_column = bool(usage.column) and (
        f"_{usage.column}".endswith(f"_{name}") or name.endswith(f"_{usage.column}")
    )
    return is_same_column and (bool(literal.listed) or not is_quantity(result, index))


def _same(literal: Literal, cell: Any) -> bool:
    """A number may have been rounded, or have lost its sign to a minus before it."""
    if not literal.number:
        return cell is not None and str(to_wire(cell)) == literal.text
    if (amount := number(cell)) is None:
        return False
    value = Decimal(literal.text)
    return abs(abs(amount) - value) <= Decimal(5).scaleb(int(value.as_tuple().exponent) - 1)
