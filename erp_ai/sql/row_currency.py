"""SQL for the currency of an amount on each row. It reads only the tables and columns that the source describes."""

from contextlib import suppress

from sqlglot import exp

from erp_ai.errors import Fixable
from erp_ai.results import Field
from erp_ai.source import Table
from erp_ai.sql import facts
from erp_ai.sql.arms import Arm
from erp_ai.sql.currency import Unit, get_currency_column, is_money, is_party_amount
from erp_ai.sql.grain import cell
from erp_ai.sql.statement import Relation, call, column, quoted
from erp_ai.sql.tags import MIXED, Tagger, build_case
from erp_ai.sql.value import Value

_RECORD = "_erp_ai_record"


class CurrencyTagger(Tagger):
    def is_tagged(self, value: Value) -> bool:
        return value.kind == "money" or bool(value.units)

    def tag_output(self, query: exp.Expr, index: int) -> str | None:
        """Plain columns of a list that are in the same currency share a tag, which can cost a look-up on each row."""
        if key := self._get_currency_key(query, index):
            index = next(other for other in range(index + 1) if self._get_currency_key(query, other) == key)
        return super().tag_output(query, index)

    def _get_currency_key(self, query: exp.Expr, index: int) -> tuple[object, ...] | None:
        statement = self.lineage.statement
        if query is not statement.tree or not isinstance(query, exp.Select) or query.args.get("distinct"):
            return None
        node = query.expressions[index].this
        if not (origin := cell(node)) or self._is_grouped(query):
            return None
        relation = statement.relations[origin.alias]
        if not (field := relation.field(origin.column)) or not is_money(relation, field):
            return None
        rule = get_currency_column(relation, field), is_party_amount(relation, field)
        return origin.alias, rule, self.lineage.value(node).units

    def build_tag(self, node: exp.Expr, grouped: bool) -> exp.Expr | None:
        value = self.lineage.value(node)
        codes = {self.lineage.currencies.settled(unit).code for unit in value.units}
        if len(codes) == 1 and "" not in codes:
            return exp.Literal.string(codes.pop())
        if isinstance(node, exp.Mul | exp.Div) and value.kind == "money":
            is_left = self.lineage.value(node.left).kind == "money"
            amount, factor = (node.left, node.right) if is_left else (node.right, node.left)
            if self.lineage.value(factor).has_exchange_rate:
                converted = self.build_tag(factor, grouped) if isinstance(node, exp.Mul) else None
                # The factor has no tag on the rows where a CASE makes it 1.
                original = self.build_tag(amount, grouped) or exp.null()
                return call("COALESCE", converted, original) if converted else exp.Literal.string(MIXED)
        return super().build_tag(node, grouped)

    def tag_arm(self, arm: Arm, grouped: bool) -> exp.Expr | None:
        """An arm that converts one currency at a typed rate is in the currency of the other arms."""
        value = self.lineage.value(arm.result)
        is_converted = value.has_typed_factor and not self.lineage.restrict_value(value, arm.conditions).units
        return None if is_converted else super().tag_arm(arm, grouped)

    def tag_column(self, relation: Relation, name: str) -> exp.Expr:
        field, currencies = relation.field(name), self.lineage.currencies
        assert field
        (unit,) = self.lineage.value(column(relation.alias, name)).units
        code = None
        if is_party_amount(relation, field):
            code = self._read_party_currency(relation)
        code = code or self._read_unit(currencies.settled(unit)) or self._read_from_parents(relation, field)
        # MIN and MAX skip NULL, so an amount without a code would pass for being in the currency of its group.
        unknown = build_case([(column(relation.alias, name).neq(0), exp.Literal.string(MIXED))])
        return call("COALESCE", code, unknown) if code else unknown

    def _read_unit(self, unit: Unit) -> exp.Expr | None:
        if not unit.by:
            return None
        decider: exp.Expr | None = column(*unit.by)
        if unit.via:
            decider = self._build_lookup(unit.via.alias, column(*unit.by), column(_RECORD, unit.via.column))
        return decider and self._to_code(decider, unit.company)

    def _read_party_currency(self, relation: Relation) -> exp.Expr | None:
        """A payment's party is on one side or the other according to its `payment_type`."""
        alias = _RECORD if relation.table and relation.table.parents else relation.alias
        payment_type = column(alias, "payment_type")
        code = build_case((payment_type.eq(kind), column(alias, side)) for kind, side in facts.PARTY_SIDE.items())
        if alias == _RECORD:
            found = self._build_lookup("Payment Entry", column(relation.alias, "parent"), code)
            return found and self._to_code(found, is_company=False)
        return self._to_code(code, is_company=False) if _is_readable(code, relation.table) else None

    def _read_from_parents(self, relation: Relation, field: Field) -> exp.Expr | None:
        """For a child table whose rows belong to several doctypes."""
        if not relation.table or not {"parent", "parenttype"} <= set(relation.columns):
            return None
        name = get_currency_column(relation, field) if is_money(relation, field) else ""
        key, decider = column(relation.alias, "parent"), column(_RECORD, name or "company")
        lookups = {parent: self._build_lookup(parent, key, decider) for parent in relation.table.parents}
        parenttype = column(relation.alias, "parenttype")
        whens = [(parenttype.eq(parent), lookup) for parent, lookup in lookups.items() if lookup]
        return self._to_code(build_case(whens), is_company=not name) if whens else None

    def _build_lookup(self, doctype: str, key: exp.Expr, value: exp.Expr) -> exp.Expr | None:
        """Return a subquery for `value` on the record named by `key`, or None if the user cannot read its columns."""
        with suppress(Fixable):
            table = self.lineage.source.describe(doctype)
            if table.sql_name and _is_readable(value, table):
                record = exp.Table(this=quoted(table.name), alias=exp.TableAlias(this=quoted(_RECORD)))
                lookup = exp.select(value.copy()).from_(record).where(column(_RECORD, "name").eq(key))
                return lookup.limit(1).subquery()  # without a LIMIT it could fail, and would need a fence
        return None

    def _to_code(self, decider: exp.Expr, is_company: bool) -> exp.Expr | None:
        if not is_company:
            text = exp.cast(decider, "text") if self.lineage.statement.dialect == "postgres" else decider
            return call("NULLIF", text, exp.Literal.string(""))
        return self.lineage.currencies.build_company_code(decider)


def _is_readable(value: exp.Expr, table: Table | None) -> bool:
    return bool(table) and all(table and table.get(node.name) for node in value.find_all(exp.Column))
