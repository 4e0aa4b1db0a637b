"""A result's fields and totals, from the lineage of its columns and the rows that came back.

SELECT customer, SUM(base_net_total) AS sales ... GROUP BY 1
customer: links to Customer; sales: money in USD, with a total
"""

from dataclasses import replace
from decimal import Decimal, localcontext
from typing import Any

from erp_ai.language import _
from erp_ai.results import Field, Result
from erp_ai.source import Source
from erp_ai.sql.additivity import ITEM, UNIT
from erp_ai.sql.annotations import Tags
from erp_ai.sql.column_reads import get_column_reads
from erp_ai.sql.currency import Unit
from erp_ai.sql.fetch import settle
from erp_ai.sql.grain import Cell, cell, written_out
from erp_ai.sql.lineage import Lineage
from erp_ai.sql.names import unique
from erp_ai.sql.row_status import CANCELLED, DRAFT
from erp_ai.sql.scale import describe_scale, to_scaled_field
from erp_ai.sql.statement import Statement, branches
from erp_ai.sql.status import unfiltered
from erp_ai.sql.status_mix import has_mixed_statuses
from erp_ai.sql.tags import MIXED
from erp_ai.sql.value import Value

Rows = list[list[Any]]


class Outputs:
    """Made before the statement's tables are replaced, and completed once it has run."""

    def __init__(self, statement: Statement, source: Source) -> None:
        self.lineage = Lineage(statement, source)
        self._relations = statement.relations
        self._column_reads = get_column_reads(statement)
        select = branches(statement.tree)[0]
        self._names = [node.alias for node in select.expressions]
        self.values = [self.lineage.output(statement.tree, position) for position in range(len(self._names))]
        self._fields = [self._field(name, value) for name, value in zip(self._names, self.values, strict=True)]
        # A total of rows among which are drafts and cancelled documents is not one that anybody wants.
        self._read = [relation for part in branches(statement.tree) for relation in statement.feeding(part)]
        self._is_unfiltered = bool(unfiltered(self.lineage, self._read))
        self._plain_columns = {
            min(value.origins): index
            for index, (item, value) in enumerate(zip(select.expressions, self.values, strict=True))
            if cell(item.this) and len(value.origins) == 1
        }
        order = statement.tree.args.get("order")
        sort_key = order and written_out(select, order.expressions[0].this)
        self._sorted_indexes = [index for index, item in enumerate(select.expressions) if item.this == sort_key]

    def _field(self, name: str, value: Value) -> Field:
        field = Field(name, value.kind or "text", literals=tuple(sorted(value.literals)), constant=value.constant)
        if value.origins:
            field = replace(field, stand_ins=tuple(sorted(value.texts)))
        targets = {self._target(origin) for origin in value.origins}
        if len(value.origins) == 1:
            ((alias, column),) = value.origins
            origin = self._relations[alias].field(column)
            assert origin
            field = replace(field, type=origin.type, label=origin.label if name == column else "")
            field = replace(field, annotation="status") if origin.annotation == "status" else field
        if len(targets) == 1 and (target := targets.pop()):
            return replace(field, link=target.alias, link_key=target.column)
        if value.link_by and not value.link_by.alias:
            return replace(field, link_by=self._names[int(value.link_by.column)])
        return field

    def _target(self, origin: Cell) -> Cell | None:
        """The table and column that a column's values refer to. A table's own key refers to itself."""
        relation = self._relations[origin.alias]
        field = relation.field(origin.column)
        assert field
        if field.link:
            return Cell(field.link, field.link_key)
        if field.link_by in relation.columns and (
            table := self.lineage.grain.pinned(Cell(origin.alias, field.link_by))
        ):
            return Cell(table, "name")
        if relation.table and relation.table.primary_key == (field.name,) and not relation.table.parents:
            return Cell(relation.name, field.name)
        return None

    def complete(self, rows: Rows, truncated: bool, tags: Tags) -> Result:
        """Describe and total `rows`, and append to them the currencies and marks of `tags` that the reader needs."""
        fields = [settle(field, rows, index) for index, field in enumerate(self._fields)]
        marks = {mark.split()[0] for mark in tags.marks or () if mark}
        is_live = (not self._is_unfiltered and CANCELLED not in marks) or (tags.has_complete_marks and not marks)
        is_live = is_live and not has_mixed_statuses(self.lineage, self._read, self.values, rows, tags)
        totals: dict[str, Any] = {}
        notes = _describe_marks(marks)
        if tags.has_untraced_marks and self._is_unfiltered and rows:
            notes.append(_("May include drafts and cancelled rows."))
        added: list[tuple[Field, list[Any]]] = []
        for index, value in enumerate(self.values):
            codes = set[str]()
            if fields[index].kind == "money":
                codes = self._get_codes(index, rows, tags)
                assign = self._assign_scale if value.exponents else self._assign_currency
                fields[index] = assign(fields[index], index, codes, tags, added)
            if index in self._sorted_indexes and len(codes - {""}) > 1:
                notes.append(_("The rows are sorted by amounts in different currencies."))
            notes += self._describe_mixed_sums(index, tags)
            self._add_units(index, rows, tags, added)
            is_summable = value.has_total and fields[index].numeric and len(codes) <= 1 and "" not in codes
            if is_summable and is_live and len(rows) > 1 and not truncated and self._is_uniform(index, rows, tags):
                with localcontext() as context:
                    context.prec = 100
                    totals[fields[index].name] = sum((row[index] or 0 for row in rows), Decimal(0))
        if tags.marks and marks and not self._shows_marks(rows, tags):
            name = self._choose_name("document_status", added)
            added.append((Field(name, label=_("Document Status"), annotation="status"), tags.marks))
            self._column_reads[name] = tags.mark_reads
        for _field, cells in added:
            for row, value in zip(rows, cells, strict=True):
                row.append(value)
        fields += [field for field, _cells in added]
        basis = " ".join(dict.fromkeys(notes))
        return Result(fields, rows, truncated, totals, basis=basis, column_reads=self._column_reads)

    def _get_codes(self, index: int, rows: Rows, tags: Tags) -> set[str]:
        """Return the currencies of column `index` in `rows`, with "" for one that cannot be told."""
        if index not in tags.currencies:
            return {code for unit in self.values[index].units for code in self._codes(unit, rows, index)}
        pairs = zip(rows, tags.currencies[index], strict=True)
        return {_to_code(tag) or "" for row, tag in pairs if row[index] or (tag and row[index] is not None)}

    def _codes(self, unit: Unit, rows: Rows, position: int) -> set[str]:
        """The currencies that a unit stands for in these rows; "" for one that cannot be told."""
        if not unit.by or unit.by.alias or unit.via:
            return {unit.code}
        by = int(unit.by.column)
        deciders = {row[by] for row in rows if row[position] is not None}
        return {self.lineage.currencies.code(unit, str(value or "")) for value in deciders}

    def _assign_currency(
        self, field: Field, index: int, codes: set[str], tags: Tags, added: list[tuple[Field, list[Any]]]
    ) -> Field:
        """Where the rows differ and no column tells how, one is put in `added`. Equal columns are added once."""
        if len(codes) == 1 and "" not in codes:
            return replace(field, currency=min(codes))
        if index in tags.currencies and codes - {""}:
            cells = [_to_code(tag) for tag in tags.currencies[index]]
            holder = next((each for each, others in added if each.annotation == "currency" and others == cells), None)
            if not holder:
                is_taken = self._choose_name("currency", added) != "currency"
                name = self._choose_name(f"{field.name[:40]}_currency" if is_taken else "currency", added)
                holder = Field(name, annotation="currency")
                added.append((holder, cells))
                self._column_reads[name] = self._get_stored_currency_reads()
            return replace(field, currency_by=holder.name)
        unit, *others = self.values[index].units or [Unit()]
        if unit.by and unit.is_output_column and not others:
            return replace(field, currency_by=self._names[int(unit.by.column)])
        return field

    def _assign_scale(
        self, field: Field, index: int, codes: set[str], tags: Tags, added: list[tuple[Field, list[Any]]]
    ) -> Field:
        """Return a scaled amount's `field` as a number. If its currency differs by row, its units go in `added`."""
        exponents = self.values[index].exponents
        if len(codes) > 1 and index in tags.currencies:
            name = self._choose_name(f"{field.name[:40]}_uom", added)
            units = [
                describe_scale(exponents, code) if (code := _to_code(tag)) else None for tag in tags.currencies[index]
            ]
            added.append((Field(name, annotation="unit"), units))
            self._column_reads[name] = self._get_stored_currency_reads()
        return to_scaled_field(replace(field, currency=min(codes) if len(codes) == 1 else ""), exponents)

    def _add_units(self, index: int, rows: Rows, tags: Tags, added: list[tuple[Field, list[Any]]]) -> None:
        """Put the units of column `index` in `added`, if they differ by row and no other column holds them."""
        units = [None if tag == MIXED else tag for tag in tags.dimensions.get((index, UNIT), ())]
        if len(set(filter(None, units))) < 2:
            return
        columns = [*zip(*rows, strict=True), *(cells for _field, cells in added)]
        if not any(all(unit in (None, value) for unit, value in zip(units, each, strict=True)) for each in columns):
            name = self._choose_name(f"{self._names[index][:40]}_uom", added)
            added.append((Field(name, annotation="unit"), units))
            self._column_reads[name] = self._column_reads[self._names[index]]

    def _get_stored_currency_reads(self) -> tuple[str, ...]:
        """A table's currency codes belong to its amounts. A stored result's can be any text that was selected."""
        stored = ((relation.result, relation.used) for relation in self._relations.values() if relation.result)
        holders = [(result, each.currency_by) for result, used in stored for each in result.fields if each.name in used]
        return tuple(read for result, name in holders if name for read in result.column_reads.get(name, result.reads))

    def _choose_name(self, name: str, added: list[tuple[Field, list[Any]]]) -> str:
        return unique(name, {taken.lower() for taken in (*self._names, *(field.name for field, _cells in added))})

    def _is_uniform(self, index: int, rows: Rows, tags: Tags) -> bool:
        """Whether the rows agree on each dimension of column `index`, going by its tag or by an output column."""
        value = self.values[index]
        for name in value.open_dimensions:
            if (index, name) in tags.dimensions:
                keys = set(tags.dimensions[index, name]) - {None}
                if len(keys) > 1 or MIXED in keys:
                    return False
                continue
            (alias, dimension, _pinned), *others = (each for each in value.constraints if each.dimension.name == name)
            shown = (self._plain_columns.get(Cell(alias, each)) for each in (dimension.column, *dimension.implied_by))
            key_sets = ({dimension.get_key(row[at]) for row in rows if row[index]} for at in shown if at is not None)
            if others or not any(len(keys) <= 1 for keys in key_sets):
                return False
        return True

    def _describe_mixed_sums(self, index: int, tags: Tags) -> list[str]:
        """Say where a single cell of column `index` adds up different units or directions."""
        value = self.values[index]
        if len(value.inputs) != 1:
            return []
        return [
            _("{0} adds up rows that differ in {1}.", self._names[index], dimension.column)
            for _alias, dimension, _pinned in sorted(value.constraints)
            if dimension.name != ITEM and MIXED in tags.dimensions.get((index, dimension.name), ())
        ]

    def _shows_marks(self, rows: Rows, tags: Tags) -> bool:
        """Whether the statement's own columns show each draft and cancelled row as such."""
        if tags.flags and tags.flags <= {origin for value in self.values for origin in value.origins}:
            return True
        return all(mark in row for row, mark in zip(rows, tags.marks or (), strict=True) if mark)


def _to_code(tag: Any) -> str | None:
    return str(tag).upper() if tag and tag != MIXED else None


def _describe_marks(marks: set[str]) -> list[str]:
    notes = [_("Includes drafts.")] if DRAFT in marks else []
    return [*notes, _("Includes cancelled rows.")] if CANCELLED in marks else notes
