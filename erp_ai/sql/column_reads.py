"""Find the tables whose data each output column shows. A table that only filters or orders the rows is not one.

SELECT entry.account, SUM(entry.debit) AS debit FROM entry JOIN account ON ... WHERE account.root_type = 'Expense'
account: entry; debit: entry
"""

from sqlglot import exp

from erp_ai.sql.arms import arms, is_choice
from erp_ai.sql.functions import is_aggregate
from erp_ai.sql.grain import Cell, Grain
from erp_ai.sql.statement import Relation, Statement, branches


def get_column_reads(statement: Statement) -> dict[str, tuple[str, ...]]:
    """Return `Result.column_reads` for `statement`. Call this before its tables are replaced."""
    tracer, names = _Tracer(statement), [node.alias for node in branches(statement.tree)[0].expressions]
    return {name: tuple(sorted(tracer.trace_output(statement.tree, index))) for index, name in enumerate(names)}


class _Tracer:
    def __init__(self, statement: Statement) -> None:
        self._statement, self._grain = statement, Grain(statement)
        self._cache: dict[tuple[int, int | None], set[str]] = {}

    def trace_output(self, query: exp.Expr, index: int | None) -> set[str]:
        """Trace the column at `index` of `query`, or its row count if `index` is None."""
        key = (id(query), index)
        if key not in self._cache:
            self._cache[key] = set(self._statement.reads)  # a recursive CTE can move any value into any column
            selects = [branch for branch in branches(query) if not _is_subtracted(branch, query)]
            self._cache[key] = {read for select in selects for read in self._trace_branch(select, index)}
        return self._cache[key]

    def _trace_branch(self, select: exp.Expr, index: int | None) -> set[str]:
        if not isinstance(select, exp.Select):
            return self._trace_children(select)
        # A list of constants shows which rows exist.
        if index is None or not any(item.find(exp.Column) for item in select.expressions):
            return self._trace_rows(select) | (
                set() if index is None else self._trace_expression(select.expressions[index])
            )
        return self._trace_expression(select.expressions[index])

    def _trace_expression(self, node: exp.Expr) -> set[str]:
        if isinstance(node, exp.Column):
            return self._trace_column(self._statement.relations[node.table], node.name) if node.table else set()
        if isinstance(node, exp.Exists):
            return self.trace_output(node.this, None)
        if isinstance(node, exp.Query):
            column_count = len(branches(node)[0].expressions)
            return {read for index in range(column_count) for read in self.trace_output(node, index)}
        if is_choice(node):
            # When every arm is data or blank, the conditions are filters. Otherwise they are the data that is shown.
            values = [self._trace_expression(arm.result) for arm in arms(node) if not arm.is_blank]
            if values and all(values):
                return set().union(*values)
        reads, select = self._trace_children(node), node.parent_select
        if select and isinstance(node, exp.Window):
            reads = reads.union(*map(self._trace_children, select.args.get("windows") or ()))
        if select and not reads and (is_aggregate(node) or isinstance(node, exp.Window)):  # such as COUNT(*)
            return self.trace_output(select, None)
        return reads

    def _trace_children(self, node: exp.Expr) -> set[str]:
        return set().union(*map(self._trace_expression, node.iter_expressions()))

    def _trace_rows(self, select: exp.Select) -> set[str]:
        """Trace the relation that determines the row count of `select`, or all of them if no single one does."""
        relations = self._statement.sources(select)
        driving = [relation for relation in relations if not self._grain.fixed(select, rows=[relation]).free]
        return {read for relation in driving[:1] or relations for read in self._trace_column(relation, None)}

    def _trace_column(self, relation: Relation, name: str | None) -> set[str]:
        if relation.query:
            return self.trace_output(relation.query, None if name is None else relation.columns.index(name))
        if result := relation.result:
            if name is None:
                return set(result.shown_reads)
            return set(result.column_reads.get(result.columns[relation.columns.index(name)], result.reads))
        return {self._get_owner(relation)}

    def _get_owner(self, relation: Relation) -> str:
        """Return the table's name or, for a child table that the statement restricts to one parent, that parent's."""
        parents = relation.table.parents if relation.table else ()
        if not parents:
            return relation.name
        candidates = [self._grain.pinned(Cell(relation.alias, "parenttype"))]
        for alias, column in sorted(self._grain.equal(Cell(relation.alias, "parent"))):
            joined = self._statement.relations[alias]
            if column == "name" and joined.table and not joined.optional:
                candidates.append(joined.name)
        return next((name for name in candidates if name in parents), relation.name)


def _is_subtracted(branch: exp.Expr, query: exp.Expr) -> bool:
    """Whether `branch` is on the right of an EXCEPT within `query`, where it only filters."""
    while branch is not query and branch.parent:
        if isinstance(branch.parent, exp.Except) and branch.arg_key == "expression":
            return True
        branch = branch.parent
    return False
