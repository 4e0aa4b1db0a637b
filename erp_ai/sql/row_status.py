"""SQL that marks the rows of a list which come from drafts, cancelled documents or cancelled ledger entries."""

from sqlglot import exp

from erp_ai.sql import facts
from erp_ai.sql.functions import is_aggregate
from erp_ai.sql.grain import Cell, cell
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.rewriter import Rewriter, UntraceableError
from erp_ai.sql.statement import Relation, branches, call, column, own_nodes
from erp_ai.sql.status import flag
from erp_ai.sql.tags import build_case

DRAFT, CANCELLED = "Draft", "Cancelled"


class StatusTagger:
    def __init__(self, lineage: Lineage, rewriter: Rewriter) -> None:
        self._lineage, self._rewriter, self._statement = lineage, rewriter, lineage.statement
        self._names: dict[int, str | None] = {}
        self.flags: set[Cell] = set()  # the columns that the marks are read from
        self.reads: set[str] = set()  # the tables of those columns
        self.has_failed = False
        self.is_complete = True  # no aggregate can hold an unsubmitted row without being marked

    def tag_output(self, query: exp.Expr) -> str | None:
        """Append each row's mark to `query` and return the column's name. Raises `UntraceableError`."""
        if id(query) not in self._names:
            is_needed = any(map(self._may_be_marked, self._get_inputs(query)))
            try:
                name = self._rewriter.append_column(query, self._tag_select, _reduce_marks) if is_needed else None
            except UntraceableError:
                self.has_failed = True
                raise
            self._names[id(query)] = name
        return self._names[id(query)]

    def _get_inputs(self, query: exp.Expr | None) -> list[Relation]:
        """Return the relations whose rows `query` can show."""
        relations: list[Relation] = []
        for part in branches(query) if query else ():
            fed = self._statement.feeding(part)
            selects = {id(select): select for select in (part, *(relation.select for relation in fed))}.values()
            subqueries = [subquery for select in selects for subquery in self._get_row_subqueries(select)]
            relations += [*fed, *(relation for each in subqueries for relation in self._statement.feeding(each))]
        return relations

    def _get_row_subqueries(self, select: exp.Expr) -> list[exp.Select]:
        """Return the columns of `select` that are one row of another table, such as a customer's latest invoice."""
        items = select.expressions if isinstance(select, exp.Select) else ()
        queries = (item.this.unnest() for item in items if isinstance(item.this, exp.Subquery))
        return [each for each in queries if isinstance(each, exp.Select) and self._lineage.grain.keys(each) is None]

    def _tag_select(self, select: exp.Select, is_subquery: bool = False) -> exp.Expr | None:
        grain, sources = self._lineage.grain, self._statement.sources(select)
        relations = [each for each in sources if any(map(self._may_be_marked, [each, *self._get_inputs(each.query)]))]
        keys = grain.keys(select)
        if relations and any(is_aggregate(node) for item in select.expressions for node in own_nodes(item)):
            # The review judges aggregates. Only a group that stands for one document is a row of a list.
            self.is_complete = False
            fixed = grain.fixed(select, keys or ())
            relations = [each for each in relations if fixed.covers([Cell(each.alias, "parent")])]
        documents = [each for each in sources if flag(each) and not self._is_joined_to_parent(each)]
        is_named = is_subquery or len(documents) > 1
        tags = [tag for each in relations if (tag := self._tag_relation(each, is_named))]
        for subquery in self._get_row_subqueries(select) if keys is None else ():
            if inner_tag := self._tag_select(subquery, is_subquery=True):
                tags.append(self._rewriter.copy_subquery(subquery, inner_tag))
        if not tags:
            return None
        tag = call("COALESCE", *tags) if len(tags) > 1 else tags[0]
        return tag if keys is None else _reduce_marks(tag)

    def _may_be_marked(self, relation: Relation) -> bool:
        """False where a condition selects one status, since the author then knows it."""
        if relation.result:
            return self._tag_result(relation) is not None
        if not flag(relation) or self._is_joined_to_parent(relation):
            return False
        grain, flag_cell = self._lineage.grain, Cell(relation.alias, flag(relation))
        equalities = (node for node in grain.conditions(relation) if isinstance(node, exp.EQ))
        if any(cell(node.left) == flag_cell and isinstance(node.right, exp.Literal) for node in equalities):
            return False
        return grain.pinned(Cell(relation.alias, "status")).lower() not in facts.UNSUBMITTED

    def _is_joined_to_parent(self, relation: Relation) -> bool:
        parent = self._lineage.grain.get_joined_parent(relation)
        return bool(parent and flag(parent))

    def _tag_relation(self, relation: Relation, is_named: bool) -> exp.Expr | None:
        if relation.query:
            name = self.tag_output(relation.query)
            return column(relation.alias, name) if name else None
        if relation.result:
            self.reads.update(relation.result.shown_reads)
            return self._tag_result(relation)
        assert relation.table
        self.reads.add(relation.name)
        self.flags.add(Cell(relation.alias, flag(relation)))
        tag = _build_marks(relation, flag(relation), f" ({relation.name})" if is_named else "")
        # A child row of a master, such as a customer's Sales Team, always has docstatus 0.
        masters = [name for name in relation.table.parents if not self._lineage.source.describe(name).submittable]
        if masters and "parenttype" in relation.columns:
            return build_case([(column(relation.alias, "parenttype").isin(*masters).not_(), tag)])
        return tag

    def _tag_result(self, relation: Relation) -> exp.Expr | None:
        """Carry over the column of a stored result that tells its unsubmitted rows apart."""
        result = relation.result
        assert result
        for index, field in enumerate(result.fields):
            value = column(relation.alias, field.name)
            if field.annotation == "status":
                return call("NULLIF", value, exp.Literal.string(""))
            if field.name == "status" and any(row[index] in (DRAFT, CANCELLED) for row in result.rows):
                return build_case((value.eq(mark), exp.Literal.string(mark)) for mark in (DRAFT, CANCELLED))
        flags = [name for name in ("docstatus", *facts.LEDGERS.values()) if name in result.columns]
        tables = (self._lineage.source.describe(name) for name in result.reads if not name.startswith("report:"))
        if flags and any(table.submittable or table.name in facts.LEDGERS for table in tables):
            self.flags.add(Cell(relation.alias, flags[-1]))
            return _build_marks(relation, flags[-1], "")
        return None


def _build_marks(relation: Relation, flag_name: str, suffix: str) -> exp.Expr:
    marks = {0: DRAFT, 2: CANCELLED} if flag_name == "docstatus" else {1: CANCELLED}
    value = column(relation.alias, flag_name)
    return build_case((value.eq(number), exp.Literal.string(mark + suffix)) for number, mark in marks.items())


def _reduce_marks(tag: exp.Expr) -> exp.Expr:
    """A merged row is marked only if no submitted row supports it."""
    return build_case([(call("COUNT", tag).eq(call("COUNT", exp.Star())), call("MIN", tag))])
