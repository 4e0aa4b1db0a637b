"""Which currency an amount is in: a known one, or whichever another column says."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from sqlglot import exp

from erp_ai.errors import Fixable, Refused
from erp_ai.results import Field
from erp_ai.source import Source
from erp_ai.sql import facts
from erp_ai.sql.grain import Cell, Grain, cell, cells, conjuncts
from erp_ai.sql.statement import Relation, Statement, generate, quoted

MAX_LOOK_UPS = 20  # for one statement. The currency of any further record is left open


class Unit(NamedTuple):
    """With nothing set, the currency cannot be told."""

    code: str = ""
    by: Cell | None = None  # holds the code; with no alias, it is another column of the same SELECT's output
    company: bool = False  # `by` holds a company instead, and the amount is in its currency
    via: Cell | None = None  # `by` only names a record of this table, and this column of that record decides
    when: exp.Expr | None = None  # the amount counts only on these rows of `by`'s SELECT

    @property
    def is_output_column(self) -> bool:
        """Whether another column of the same SELECT's output holds the code itself."""
        return bool(self.by and not (self.by.alias or self.company or self.via))


def merged(units: Iterable[Unit]) -> frozenset[Unit]:
    """Those that differ only in when they count, as one."""
    whens: dict[Unit, list[exp.Expr | None]] = {}
    for unit in units:
        whens.setdefault(unit._replace(when=None), []).append(unit.when)
    return frozenset(unit._replace(when=exp.or_(*each) if all(each) else None) for unit, each in whens.items())


def is_money(relation: Relation, column: Field) -> bool:
    """ERPNext declares some amounts as plain floats."""
    return (
        column.kind == "money" or f"{relation.name}.{column.name}" in facts.MONEY or is_party_amount(relation, column)
    )


def is_party_amount(relation: Relation, column: Field) -> bool:
    listed = facts.PARTY_CURRENCY & {relation.name, f"{relation.name}.{column.name}"}
    return bool(listed) and column.name.endswith("amount")


def get_currency_column(relation: Relation, column: Field) -> str:
    """Return the column, in the table or its parent, that holds the currency of `column`; "" if there is none."""
    return facts.CURRENCY_BY.get(f"{relation.name}.{column.name}", column.currency_by)


class Currencies:
    def __init__(self, statement: Statement, source: Source, grain: Grain, look_ups: int) -> None:
        self._statement, self._source, self._grain, self._look_ups = statement, source, grain, look_ups
        self._answers: dict[tuple[Cell, exp.Expr], list[Any] | None] = {}

    @cached_property
    def of_company(self) -> dict[str, str]:
        return {company.name: company.currency for company in self._source.profile().companies}

    def of_column(self, relation: Relation, column: Field) -> frozenset[Unit]:
        """Of a table or a stored result. A document's exchange rate has the currency that it converts into."""
        if column.kind == "money":
            return frozenset([self._of_amount(relation, column)])
        table = relation.table
        if table and table.submittable and facts.EXCHANGE_RATES.search(column.name):
            return frozenset([self._companys(relation)])
        return frozenset()

    def _of_amount(self, relation: Relation, column: Field) -> Unit:
        if column.currency:
            return Unit(column.currency)
        if currency_column := get_currency_column(relation, column):
            return self._found(relation, currency_column, company=False)
        if relation.table and column.name.endswith("_in_reporting_currency"):
            return self._found(relation, "reporting_currency", company=False, through="company")
        if is_party_amount(relation, column):
            return self._partys(relation)
        return Unit() if relation.result or relation.name in facts.PARTY_CURRENCY else self._companys(relation)

    def _partys(self, relation: Relation) -> Unit:
        """A payment's side that faces the party says it, and so do the document that is paid and its account."""
        for alias, _ in sorted(self._grain.equal(Cell(relation.alias, "parent"))):
            side = facts.PARTY_SIDE.get(self._grain.pinned(Cell(alias, "payment_type")))
            if side and side in self._statement.relations[alias].columns:
                return Unit(by=Cell(alias, side))
        unit = self._found(relation, "party_account_currency", company=False, through="reference_name")
        return unit if unit.by else self._found(relation, "account_currency", company=False, through="account")

    def _companys(self, relation: Relation) -> Unit:
        codes = set(self.of_company.values())
        unit = self._found(relation, "company", company=True)
        return unit if len(codes) > 1 or (unit.by and self._hides_companies) else Unit(min(codes, default=""))

    @cached_property
    def _hides_companies(self) -> bool:
        """A user limited to one cost centre may list one company, and yet read ledger entries of another."""
        try:
            return self._source.hides_rows(self._source.describe("Company").name)
        except Fixable as error:
            return isinstance(error, Refused)

    def _found(self, relation: Relation, name: str, company: bool, through: str = "") -> Unit:
        """The deciding column is the table's own, or its parent's, or for a company that of its warehouse."""
        if name in relation.columns:
            return Unit(by=Cell(relation.alias, name), company=company)
        if not relation.table:
            return Unit()
        link = relation.field(through or ("parent" if relation.table.parents else "warehouse" if company else ""))
        if not link:
            return Unit()
        key = Cell(relation.alias, link.name)
        for alias, column in self._grain.equal(key):
            holder = self._statement.relations[alias]
            if column == "name" and holder.table and name in holder.columns:
                return Unit(by=Cell(alias, name), company=company)
        table = link.link or self._grain.pinned(Cell(relation.alias, link.link_by or "parenttype"))
        return Unit(by=key, company=company, via=Cell(table, name)) if table else Unit()

    def settled(self, unit: Unit) -> Unit:
        """A known code, if a condition leaves the deciding column one value."""
        code = self.code(unit, self._decided(unit.by, unit)) if unit.by else ""
        code = code or self._only_code(unit)
        return Unit(code) if code else unit

    def _only_code(self, unit: Unit) -> str:
        """The one currency of the companies that the user can list, unless the table shows them rows of another."""
        codes = set(self.of_company.values())
        if not (unit.by and unit.company and len(codes) == 1):
            return ""
        relation = self._statement.relations[unit.by.alias]
        if not (unit.via or relation.table):
            return ""
        held = unit.via or Cell(relation.name, unit.by.column)
        other = exp.column(held.column, quoted=True).isin("", *self.of_company).not_()
        tests = [] if unit.via else self._own_conditions(relation)  # or a look-up of one row would read them all
        return min(codes) if self._first(held, exp.and_(other, *tests)) == [] else ""

    def _own_conditions(self, relation: Relation) -> list[exp.Expr]:
        """Those that test this table alone, for a statement that reads nothing else."""
        tests = [test.copy() for test in self._grain.conditions(relation) if not test.find(exp.Query)]
        tests = [test for test in tests if {each.alias for each in cells(test)} == {relation.alias}]
        for column in (column for test in tests for column in test.find_all(exp.Column)):
            column.set("table", None)
        return tests

    def under(self, unit: Unit, conditions: list[exp.Expr]) -> set[Unit]:
        """On the rows that meet conditions. Nothing, if that makes it the company's, as the other arms will be."""
        for test in (part for condition in conditions for part in conjuncts(condition)):
            sides = [test.this, test.expression] if isinstance(test, exp.EQ) and not unit.via else []
            for one, other in (sides, sides[::-1]) if sides else ():
                if cell(one) == unit.by and other.is_string:
                    return {Unit(self.code(unit, other.name))}
                if cell(one) == unit.by and other.name == "default_currency":
                    return set()
        return {unit._replace(when=exp.and_(unit.when, *conditions))}

    def _decided(self, by: Cell, unit: Unit) -> str:
        """The condition may name a record that holds the value: one account's entries are all of its company."""
        value = self._grain.pinned(by)
        if unit.via:
            return value and self._looked_up(unit.via, value)
        relation = self._statement.relations[by.alias]
        if value or not unit.company or not relation.table:
            return value
        for name, table in facts.SAME_COMPANY.items():
            link = relation.field(name)
            if link and link.link == table and (record := self._grain.pinned(Cell(by.alias, name))):
                return self._looked_up(Cell(table, "company"), record)
        return ""

    def _looked_up(self, wanted: Cell, record: str) -> str:
        """Empty if there is no such record for this user."""
        row = self._first(wanted, exp.column("name", quoted=True).eq(record))
        return str(row[0] or "") if row else ""

    def _first(self, wanted: Cell, where: exp.Expr) -> list[Any] | None:
        """A row of a table's column, as the user sees it. Empty if there is none, and None if it cannot be asked."""
        if (wanted, where) not in self._answers and len(self._answers) < self._look_ups:
            self._answers[wanted, where] = None
            with suppress(Fixable):
                table = exp.Table(this=quoted(self._source.describe(wanted.alias).sql_name))
                query = exp.select(exp.column(wanted.column, quoted=True)).from_(table).where(where.copy()).limit(1)
                rows = self._source.query(generate(query, self._statement.dialect)).rows
                self._answers[wanted, where] = rows[0] if rows else []
        return self._answers.get((wanted, where))

    def build_company_code(self, company: exp.Expr, default: exp.Expr | None = None) -> exp.Expr | None:
        """Return SQL for the currency of `company`, which is `default` for one that the user cannot list."""
        literal = exp.Literal.string
        arms = [exp.If(this=literal(name), true=literal(code)) for name, code in self.of_company.items()]
        return exp.Case(this=company, ifs=arms, default=default) if arms else None

    def code(self, unit: Unit, value: str) -> str:
        """What a value of the deciding column stands for. Some databases compare it in any letter case."""
        if unit.company:
            return next((code for name, code in self.of_company.items() if name.lower() == value.lower()), "")
        return value.upper()
