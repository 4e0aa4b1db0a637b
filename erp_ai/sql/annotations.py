"""Fetch what a statement's own columns do not tell about its rows: currencies, units, directions and status."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from erp_ai.sql.grain import Cell
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.rewriter import Rewriter, UntraceableError
from erp_ai.sql.row_currency import CurrencyTagger
from erp_ai.sql.row_status import StatusTagger
from erp_ai.sql.statement import Relation, call, column
from erp_ai.sql.tags import Tagger, build_case
from erp_ai.sql.value import Value


@dataclass
class Tags:
    """The values of the appended columns, one for each row. What could not be traced is absent."""

    currencies: dict[int, list[Any]] = field(default_factory=dict)  # by output column
    dimensions: dict[tuple[int, str], list[Any]] = field(default_factory=dict)  # by output column and dimension name
    marks: list[Any] | None = None
    flags: set[Cell] = field(default_factory=set)  # the columns that `marks` are read from
    mark_reads: tuple[str, ...] = ()  # the tables that `marks` are read from
    has_untraced_marks: bool = False  # marks were needed, and could not be appended
    has_complete_marks: bool = False  # without a mark, a row holds no draft or cancelled document


class DimensionTagger(Tagger):
    def __init__(self, lineage: Lineage, rewriter: Rewriter, name: str) -> None:
        super().__init__(lineage, rewriter)
        self._name = name

    def is_tagged(self, value: Value) -> bool:
        return any(constraint.dimension.name == self._name for constraint in value.constraints)

    def tag_column(self, relation: Relation, name: str) -> exp.Expr:
        constraints = self.lineage.value(column(relation.alias, name)).constraints
        dimension = next(each.dimension for each in constraints if each.dimension.name == self._name)
        value: exp.Expr = column(relation.alias, dimension.column)
        if self.lineage.statement.dialect == "postgres":
            value = exp.cast(value, "text")
        value = call("COALESCE", value, exp.Literal.string(""))
        if dimension.by_presence:
            value = build_case([(value.eq(""), exp.Literal.string("empty"))], exp.Literal.string("filled"))
        return build_case([(column(relation.alias, name).neq(0), value)])


class Annotator:
    """Appends a tag column for each open question about `values`, the statement's output columns."""

    def __init__(self, lineage: Lineage, values: Sequence[Value]) -> None:
        self._lineage, self._width = lineage, len(values)
        self._rewriter = Rewriter(lineage.statement, lineage.grain)
        self._status = StatusTagger(lineage, self._rewriter)
        self._names: list[str] = []
        tree, currency_tagger = lineage.statement.tree, CurrencyTagger(lineage, self._rewriter)
        self._currencies: dict[int, int] = {}
        self._dimensions: dict[tuple[int, str], int] = {}
        dimension_taggers: dict[str, Tagger] = {}
        for index, value in enumerate(values):
            if _needs_currency(value) and (found := self._append_tag(currency_tagger.tag_output, tree, index)):
                self._currencies[index] = found
            for name in value.open_dimensions if value.has_total else ():
                tagger = dimension_taggers.setdefault(name, DimensionTagger(lineage, self._rewriter, name))
                if found := self._append_tag(tagger.tag_output, tree, index):
                    self._dimensions[index, name] = found
        self._marks = self._append_tag(self._status.tag_output, tree)

    def generate_sql(self) -> str | None:
        """Return the statement with its tag columns, or None if it needs none."""
        return self._rewriter.generate_sql() if self._names else None

    def discard_tags(self) -> None:
        """Record that the statement runs as it was written."""
        self._status.has_failed |= bool(self._marks)
        self._currencies, self._dimensions, self._marks = {}, {}, None

    def extract_tags(self, rows: list[list[Any]]) -> Tags:
        """Remove the tag columns from `rows`, which the statement of `generate_sql` returned."""

        def read_columns(indexes: dict[Any, int]) -> Iterator[tuple[Any, list[Any]]]:
            return ((key, [row[index] for row in rows]) for key, index in indexes.items())

        tags = Tags(
            dict(read_columns(self._currencies)), dict(read_columns(self._dimensions)), flags=self._status.flags
        )
        tags.mark_reads = tuple(sorted(self._status.reads))
        tags.has_untraced_marks = not self._marks and self._status.has_failed
        if self._marks:
            tags.marks, tags.has_complete_marks = [row[self._marks] for row in rows], self._status.is_complete
        for row in rows:
            del row[self._width :]
        return tags

    def _append_tag(self, tag_output: Callable[..., str | None], *arguments: Any) -> int | None:
        """Return the index in each row of the column that `tag_output` appends, if it can append one."""
        try:
            name = tag_output(*arguments)
        except UntraceableError:
            return None
        if not name:
            return None
        if name not in self._names:
            self._names.append(name)
        return self._width + self._names.index(name)


def _needs_currency(value: Value) -> bool:
    """False if the currency is a constant, or is held by another output column."""
    if value.kind != "money" or len(value.units) != 1:
        return value.kind == "money"
    (unit,) = value.units
    return not (unit.code or unit.is_output_column)
