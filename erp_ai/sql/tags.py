"""Build SQL for a tag: a text that describes an expression's value on each row, such as its currency or its unit.

    SUM(si.grand_total)
    CASE WHEN MIN(si.currency) <> MAX(si.currency) THEN '?' ELSE MIN(si.currency) END

A tag is NULL where no tagged column contributes to the value, and `MIXED` where the contributions differ.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import reduce

from sqlglot import exp

from erp_ai.sql.arms import Arm, arms, is_choice
from erp_ai.sql.functions import is_aggregate, name_of
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.rewriter import Rewriter, UntraceableError
from erp_ai.sql.statement import Relation, branches, call, column
from erp_ai.sql.value import Value

MIXED = "?"
_MAX_NODES = 5_000  # in one tag; each addition of differently tagged terms triples the size
_OTHER_ROW = {"LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE"}
_FIRST_NOT_NULL = {"COALESCE", "IFNULL", "ISNULL", "NVL"}


class Tagger(ABC):
    """Follows a value through expressions, aggregates and subqueries. A subclass tags the columns of tables."""

    def __init__(self, lineage: Lineage, rewriter: Rewriter) -> None:
        self.lineage, self._rewriter = lineage, rewriter
        self._names: dict[tuple[int, int], str | None] = {}

    @abstractmethod
    def is_tagged(self, value: Value) -> bool: ...

    @abstractmethod
    def tag_column(self, relation: Relation, name: str) -> exp.Expr:
        """Return the tag of the column `name` of a table or a stored result."""

    def tag_output(self, query: exp.Expr, index: int) -> str | None:
        """Append the tag of column `index` to `query` and return its name. Raises `UntraceableError`."""

        def build_column(select: exp.Select) -> exp.Expr | None:
            return self.build_tag(select.expressions[index].this, self._is_grouped(select))

        if (id(query), index) not in self._names:
            self._names[id(query), index] = self._rewriter.append_column(query, build_column, reduce_tags)
        return self._names[id(query), index]

    def build_tag(self, node: exp.Expr, grouped: bool) -> exp.Expr | None:
        """`grouped` says that `node` is evaluated once for each group, so that its columns must be aggregated."""
        if not self.is_tagged(self.lineage.value(node)):
            return None
        if isinstance(node, exp.Column):
            tag = self._tag_reference(node)
            return reduce_tags(tag) if tag and grouped else tag
        if isinstance(node, exp.Query):
            return self._tag_subquery(node)
        if is_choice(node):
            return self._tag_choice(node, grouped)
        if isinstance(node, exp.Window):
            return self._tag_window(node, grouped)
        if isinstance(node, exp.Filter) or is_aggregate(node):
            return self._tag_aggregate(node)
        if isinstance(node, exp.WithinGroup):
            tag = self.build_tag(node.expression.expressions[0], grouped=False)
            return reduce_tags(tag) if tag and grouped else tag
        if name_of(node) in _FIRST_NOT_NULL:
            return self._tag_coalesce(node, grouped)
        operands = (child for child in node.iter_expressions() if not isinstance(child, exp.DataType))
        return merge_tags(self.build_tag(operand, grouped) for operand in operands)

    def tag_arm(self, arm: Arm, grouped: bool) -> exp.Expr | None:
        return self.build_tag(arm.result, grouped)

    def _is_grouped(self, select: exp.Select) -> bool:
        return self.lineage.grain.keys(select) is not None

    def _tag_reference(self, node: exp.Column) -> exp.Expr | None:
        relation = self.lineage.statement.relations[node.table]
        if not relation.query:
            return self.tag_column(relation, node.name)
        name = self.tag_output(relation.query, relation.columns.index(node.name))
        return column(relation.alias, name) if name else None

    def _tag_subquery(self, node: exp.Query) -> exp.Expr | None:
        select, *others = branches(node)
        if others or not isinstance(select, exp.Select):
            raise UntraceableError
        tag = self.build_tag(select.expressions[0].this, self._is_grouped(select))
        return tag if not tag or tag.is_string else self._rewriter.copy_subquery(select, tag)

    def _tag_choice(self, node: exp.Expr, grouped: bool) -> exp.Expr | None:
        tagged = [(arm, self.tag_arm(arm, grouped)) for arm in arms(node)]
        if not any(tag for _, tag in tagged):
            return None
        has_default = isinstance(node, exp.Anonymous) or node.args.get("default") or node.args.get("false")
        default = tagged.pop()[1] if has_default else None
        return build_case([(arm.conditions[0], tag) for arm, tag in tagged], default)

    def _tag_coalesce(self, node: exp.Expr, grouped: bool) -> exp.Expr | None:
        tagged = [(argument, tag) for argument in node.expressions if (tag := self.build_tag(argument, grouped))]
        if len({tag for _, tag in tagged}) < 2:
            return tagged[0][1] if tagged else None
        whens = [(exp.paren(argument).is_(exp.null()).not_(), tag) for argument, tag in tagged[:-1]]
        return build_case(whens, tagged[-1][1])

    def _tag_aggregate(self, node: exp.Expr) -> exp.Expr | None:
        function = node.this if isinstance(node, exp.Filter) else node
        tag = self.build_tag(function.expressions[0], grouped=False)
        if tag and isinstance(node, exp.Filter):
            tag = build_case([(node.expression.this, tag)])
        return tag and reduce_tags(tag)

    def _tag_window(self, node: exp.Window, grouped: bool) -> exp.Expr | None:
        """A window aggregate takes the tag of its own row: the review rejects a partition that mixes currencies."""
        function = node.find(exp.Anonymous)
        assert function
        tag = self.build_tag(function.expressions[0], grouped)
        if not tag or tag.is_string or name_of(function) not in _OTHER_ROW:
            return tag
        window = node.copy()
        copied_function = window.find(exp.Anonymous)
        assert copied_function
        copied_function.set("expressions", [tag.copy(), *copied_function.expressions[1:2]])
        return window


def build_case(whens: Iterable[tuple[exp.Expr, exp.Expr | None]], default: exp.Expr | None = None) -> exp.Expr:
    ifs = [exp.If(this=test.copy(), true=(result or exp.null()).copy()) for test, result in whens]
    return exp.Case(ifs=ifs, default=default and default.copy())


def reduce_tags(tag: exp.Expr) -> exp.Expr:
    """Return the tag of a group whose rows have `tag`."""
    if tag.is_string:
        return tag
    return build_case([(call("MIN", tag).neq(call("MAX", tag)), exp.Literal.string(MIXED))], call("MIN", tag))


def merge_tags(tags: Iterable[exp.Expr | None]) -> exp.Expr | None:
    """Return the tag of a value that is made of values with `tags`."""

    def merge_pair(left: exp.Expr, right: exp.Expr) -> exp.Expr:
        if sum(1 for _ in left.walk()) > _MAX_NODES:
            raise UntraceableError
        return build_case([(left.neq(right), exp.Literal.string(MIXED))], call("COALESCE", left, right))

    distinct_tags = list(dict.fromkeys(filter(None, tags)))
    return reduce(merge_pair, distinct_tags) if distinct_tags else None
