"""Where each expression's value comes from, followed through subqueries, CTEs, unions and stored results.

SELECT t.due * 1.2 FROM (SELECT grand_total AS due FROM invoice) t
money, made of invoice.grand_total and the typed number 1.2
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from erp_ai.source import Source
from erp_ai.sql import summability
from erp_ai.sql.arms import arms, is_choice, terms
from erp_ai.sql.currency import MAX_LOOK_UPS, Currencies, Unit, is_money, merged
from erp_ai.sql.functions import RANKS, is_aggregate, is_windowed, name_of
from erp_ai.sql.grain import Cell, Grain, cell, cells, has_rollup, partition
from erp_ai.sql.scale import apply_scale
from erp_ai.sql.sides import is_signed_by_row
from erp_ai.sql.statement import Relation, Statement, branches, own_nodes
from erp_ai.sql.value import NONE, Summability, Value, added, computed, either, scaled

# Functions by what they do to the arguments that carry the value. The other arguments only say how.
_FIRST_ONLY = {
    *("NULLIF", "ROUND", "TRUNC", "TRUNCATE", "LEFT", "RIGHT", "SUBSTR", "SUBSTRING", "MID", "SUBSTRING_INDEX"),
    *("SPLIT_PART", "NTH_VALUE", "CAST", "TRY_CAST", "WEEK", "YEARWEEK"),
}
_PICKS = {"MIN", "MAX", "ANY_VALUE", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE", "LAG", "LEAD", "GREATEST", "LEAST"}
_CHOOSES = {"COALESCE", "IFNULL", "ISNULL", "NVL", "NULLIF"}
_SCALES = {"ROUND", "TRUNC", "TRUNCATE", "ABS", "CEIL", "CEILING", "FLOOR", "CAST", "TRY_CAST"}
_SUMS = {"SUM", "TOTAL"}
_AVERAGES = {"AVG", "MEDIAN", "PERCENTILE_CONT", "PERCENTILE_DISC"}
_COUNTS = {"COUNT", "COUNT_BIG"}
_DATES = {"DATE", "CURDATE", "LAST_DAY"}
_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?")
_NUMBER = re.compile(r"\d+(?:,\d{2,3})*(?:\.\d+)?(?:[eE][-+]?\d{1,3})?|\.\d+")


class Lineage:
    def __init__(self, statement: Statement, source: Source, look_ups: int = MAX_LOOK_UPS) -> None:
        self.statement, self.source = statement, source
        self.grain = Grain(statement)
        self.currencies = Currencies(statement, source, self.grain, look_ups)
        self._outputs: dict[tuple[int, int], Value] = {}
        self._calls: dict[int, Value] = {}

    def output(self, query: exp.Expr, position: int) -> Value:
        """A column of a query, as seen from outside it."""
        key = (id(query), position)
        if key not in self._outputs:
            parts = branches(query)
            self._outputs[key] = first = self._branch(parts[0], position)  # all that a recursive CTE sees of itself
            if len(parts) > 1:
                values = [first, *(self._branch(part, position) for part in parts[1:])]
                merged = summability.classify_union(either(values), values, parts, position, self.statement)
                if merged.kind == "money" and any(each.kind != "money" and not each.constant for each in values):
                    merged = replace(merged, units=merged.units | {Unit()})  # a count among amounts has no currency
                # Summary rows are usually added by UNION, and must not be added again.
                inner = [relation.select for part in parts for relation in self.statement.feeding(part)]
                plain = all(isinstance(part, exp.Select) and self.grain.keys(part) is None for part in parts + inner)
                literals = merged.literals.union(*(self._recurring(query, part) for part in parts[1:]))
                self._outputs[key] = replace(merged, additive=merged.additive and plain, literals=literals)
        return self._outputs[key]

    def _recurring(self, query: exp.Expr, part: exp.Expr) -> set[Decimal]:
        """In a recursive branch, a number typed into one column can reach any other on a later round."""
        if not any(relation.query is query for relation in self.statement.sources(part)):
            return set()
        typed = [
            node for select in branches(query) for item in select.expressions for node in item.find_all(exp.Literal)
        ]
        return {number for node in typed for number in _numbers(node.name)}

    def _branch(self, query: exp.Expr, position: int) -> Value:
        if isinstance(query, exp.Values):
            return either([self.value(item) for row in query.expressions for item in row.expressions[position:][:1]])
        if not isinstance(query, exp.Select):
            return self.value(query)
        node = query.expressions[position].this
        value = self.value(node)
        if value.additive and not any(map(is_aggregate, own_nodes(node))):
            value = self.per_row(node, query, self.grain.keys(query) or self._distinct_keys(node, query))
        if value.additive and (has_rollup(query) or is_signed_by_row(node, query, self.grain)):
            value = replace(value, additive=False)
        if not value.units and not value.link_by:
            return value
        units = frozenset(self._exposed_unit(self.currencies.settled(unit), query) for unit in value.units)
        return replace(value, units=units, link_by=value.link_by and self._exposed(value.link_by, query))

    def _distinct_keys(self, node: exp.Expr, select: exp.Select) -> list[exp.Expr] | None:
        """DISTINCT undoes a join's repeats as GROUP BY does, if what it selects tells the value's own rows apart."""
        shown = [item.this for item in select.expressions]
        return (
            shown if select.args.get("distinct") and self._is_one_row(node, select, shown) else self.grain.keys(select)
        )

    def _is_one_row(self, node: exp.Expr, select: exp.Expr, keys: Sequence[exp.Expr]) -> bool:
        """Whether the keys settle which row a value is read from."""
        free = self.grain.fixed(select, keys).free
        return not free & {each.alias for each in self._carriers(node)}

    def _exposed_unit(self, unit: Unit, select: exp.Select) -> Unit:
        return unit._replace(by=self._exposed(unit.by, select)) if unit.by and not unit.when else unit

    def _exposed(self, inner: Cell, select: exp.Select) -> Cell:
        """The output that shows a column, by its position so that a CTE may rename it; else the column itself."""
        same = self.grain.equal(inner)
        shown = (position for position, item in enumerate(select.expressions) if cell(item.this) in same)
        return next((Cell("", str(position)) for position in shown), inner)

    def per_row(self, node: exp.Expr, select: exp.Expr, keys: Sequence[exp.Expr] | None = None) -> Value:
        """The value of `node` on each joined row of a SELECT, or with `keys` on each group: it may be a repeat."""
        value, sources = self.value(node), self.statement.sources(select)
        # In `total - paid`, a payment's row being there once does not make its invoice's so.
        if value.additive and len(parts := terms(node)) > 1:
            return replace(value, repeats=NONE.union(*(self.per_row(part, select, keys).repeats for part in parts)))
        aliases = {each.alias for each in self._carriers(node)}
        owners = [relation for relation in sources if relation.alias in aliases]
        if not owners or (len(sources) == 1 and keys is None):
            return value
        known = self.grain.fixed(select, rows=owners)
        if keys is not None:
            open_ = {each.alias for key in keys for each in cells(key) if not known.covers([each])}
            value = replace(value, repeats=value.repeats if open_ else NONE)
        else:
            open_ = known.free
        repeats = value.repeats | {(owner.alias, other) for owner in owners for other in open_}
        return replace(value, repeats=repeats)

    def _carriers(self, node: exp.Expr) -> set[Cell]:
        """The columns that an expression's value is made of, leaving out those in its conditions."""
        nodes = node.dfs(prune=lambda child: isinstance(child, exp.Predicate))
        return set(filter(None, map(cell, nodes)))

    def value(self, node: exp.Expr) -> Value:
        if isinstance(node, exp.Column):
            return self._column(node)
        if isinstance(node, exp.Literal | exp.National):
            return Value(literals=frozenset(_numbers(node.name)), texts=frozenset([node.name]))
        if isinstance(node, exp.Query):
            value = self.output(node, 0)
            units = frozenset(self._outer_unit(unit, node) for unit in value.units)
            return replace(value, additive=False, units=units, link_by=None, repeats=NONE)
        if isinstance(node, exp.Paren | exp.Ordered):
            return self.value(node.this)
        if is_choice(node):
            return summability.drop_signed_directions(self._case(node), node, self.value)
        if isinstance(node, exp.Predicate | exp.Connector | exp.Not):
            return Value("integer", constant=not self._reads(node))
        if isinstance(node, exp.Window):
            return self._window(node)
        if isinstance(node, exp.Filter):
            value = self.restrict_value(self.value(node.this), [node.expression.this])
            return replace(value, constant=value.constant and not self._reads(node.expression))
        if isinstance(node, exp.WithinGroup) and name_of(node.this) in _AVERAGES:
            return replace(self.value(node.expression.expressions[0]), additive=False, origins=NONE)
        if name := name_of(node):
            if id(node) not in self._calls:
                self._calls[id(node)] = self._call(node, name)
            return self._calls[id(node)]
        parts = [self.value(child) for child in node.iter_expressions() if not isinstance(child, exp.DataType)]
        if isinstance(node, exp.Add | exp.Sub | exp.Neg):
            return added(parts)
        if isinstance(node, exp.Mul | exp.Div):
            value = scaled(parts[0], parts[1], divides=isinstance(node, exp.Div))
            value = summability.convert_units(apply_scale(value, node, parts[0], parts[1]), self.statement)
            return summability.drop_signed_directions(value, node, self.value)
        return parts[0] if isinstance(node, exp.Distinct | exp.IgnoreNulls) and len(parts) == 1 else computed(parts)

    def _column(self, node: exp.Column) -> Value:
        if not node.table:  # a projection, named in HAVING or ORDER BY
            return Value(constant=False)
        relation = self.statement.relations[node.table]
        if not relation.query:
            return self._base(relation, node.name)
        value = self.output(relation.query, relation.columns.index(node.name))

        def outside(inner: Cell) -> Cell:
            return inner if inner.alias else Cell(relation.alias, relation.columns[int(inner.column)])

        units = frozenset(unit._replace(by=outside(unit.by)) if unit.by else unit for unit in value.units)
        return replace(value, units=units, link_by=value.link_by and outside(value.link_by))

    def _base(self, relation: Relation, name: str) -> Value:
        column = relation.field(name)
        assert column
        if is_money(relation, column):
            column = replace(column, kind="money")
        here = frozenset([Cell(relation.alias, name)])
        value = Value(
            column.kind,
            frozenset(column.literals),
            frozenset(column.stand_ins),
            column.constant,
            origins=here,
            inputs=here,
            units=self.currencies.of_column(relation, column),
            link_by=Cell(relation.alias, column.link_by) if column.link_by in relation.columns else None,
        )
        return summability.classify_column(value, relation, column, self.grain)

    def _outer_unit(self, unit: Unit, subquery: exp.Expr) -> Unit:
        """Of a subquery that stands for one value: `WHERE company = b.company` gives it the currency of `b`'s."""
        if not unit.by or unit.when:
            return unit
        if not unit.by.alias:
            return Unit()
        outer = {relation.alias for relation in self.statement.sources(subquery.parent_select or subquery)}
        return unit._replace(
            by=min((each for each in self.grain.equal(unit.by) if each.alias in outer), default=unit.by)
        )

    def _window(self, node: exp.Window) -> Value:
        """LAG and the like give another row's amount, which this row's currency does not describe."""
        value = replace(self.value(node.this), additive=False, repeats=NONE)
        if not (value.units and name_of(node.this) in _PICKS and node.parent_select):
            return value
        same = self.grain.fixed(node.parent_select, partition(node))
        units = map(self.currencies.settled, value.units)
        return replace(value, units=frozenset(Unit() if u.by and not same.covers([u.by]) else u for u in units))

    def _case(self, node: exp.Expr) -> Value:
        value = either([self.restrict_value(self.value(arm.result), arm.conditions) for arm in arms(node)])
        return replace(value, constant=value.constant and not self._reads(node), units=merged(value.units))

    def restrict_value(self, value: Value, conditions: list[exp.Expr]) -> Value:
        """A value that counts only where the conditions hold."""
        if not any(unit.by for unit in value.units):
            return value
        tested = {each for condition in conditions for each in cells(condition)}
        units = {unit for unit in value.units if unit.by not in tested}
        if not value.has_typed_factor:  # or else the author converts each currency at a rate of its own
            units.update(*(self.currencies.under(unit, conditions) for unit in value.units - units))
        return replace(value, units=frozenset(units))

    def _call(self, node: exp.Expr, name: str) -> Value:
        arguments = [child for child in node.iter_expressions() if not isinstance(child, exp.DataType | exp.Var)]
        if name in _COUNTS or name in RANKS:
            distinct = any(isinstance(argument, exp.Distinct) for argument in arguments)
            reads = self._has_data(node.parent_select)
            counted = frozenset(each for argument in arguments for each in self.value(argument).inputs)
            return Value("integer", constant=not reads, inputs=counted, additive=name in _COUNTS and not distinct)
        if name in ("LAG", "LEAD"):
            del arguments[1:2]
        elif name in _FIRST_ONLY:
            arguments = [node.this] if isinstance(node.this, exp.Expr) else arguments[:1]
        if name in _SUMS and arguments and node.parent_select:
            value = self.per_row(arguments[0], node.parent_select)
            additive = not value.repeats and not isinstance(arguments[0], exp.Distinct)
            constant = value.constant and not self._has_data(node.parent_select)
            kind = "number" if value.kind == "percent" else value.kind
            value = replace(value, summability=Summability.KNOWN) if value.summability else value
            return replace(value, kind=kind, origins=NONE, additive=additive, constant=constant, repeats=NONE)
        parts = [self.value(argument) for argument in arguments]
        if name in _CHOOSES:
            return either(parts)
        if name in _PICKS and is_aggregate(node) and len(parts) == 1 and parts[0].additive and node.parent_select:
            # MAX(total) in a group for each invoice is only that invoice's total.
            select, keys = node.parent_select, self.grain.keys(node.parent_select)
            if keys and self._is_one_row(arguments[0], select, keys):
                return self.per_row(arguments[0], select, keys)
        if name in _PICKS:
            folds = is_aggregate(node) or is_windowed(node)
            return replace(either(parts), additive=False, repeats=NONE) if folds else either(parts)
        if name in _AVERAGES:
            return replace(added(parts), additive=False, repeats=NONE)
        if name in _DATES or (isinstance(node, exp.Cast) and node.to.is_type("date")):
            return replace(computed(parts), kind="date")
        return added(parts) if name in _SCALES else computed(parts)

    def _reads(self, node: exp.Expr) -> bool:
        return any(
            self._has_data(child) if isinstance(child, exp.Select) else not self.value(child).constant
            for child in node.find_all(exp.Column, exp.Select)
        ) or any(is_aggregate(child) and self._has_data(child.parent_select) for child in own_nodes(node))

    def _has_data(self, select: exp.Expr | None) -> bool:
        """Whether its rows come from a table, and not just from values that were typed in."""
        feeding = self.statement.feeding(select) if select else []
        results = [relation.result for relation in feeding if relation.result]
        return any(relation.table for relation in feeding) or any(not f.constant for r in results for f in r.fields)


def _numbers(text: str) -> Iterable[Decimal]:
    """A date is no figure, and cannot be passed off as one."""
    return () if _DATE.fullmatch(text) else (Decimal(digits.replace(",", "")) for digits in _NUMBER.findall(text))
