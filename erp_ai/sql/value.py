"""What is known of an expression's value, and what is left of that when values are combined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import IntEnum
from typing import Any, NamedTuple

from erp_ai.results import NUMERIC, Kind
from erp_ai.sql import facts
from erp_ai.sql.additivity import Dimension
from erp_ai.sql.currency import Unit
from erp_ai.sql.grain import Cell

NONE: frozenset[Any] = frozenset()


class Summability(IntEnum):
    """Whether a sum over rows is meaningful. A combination of values has the least of theirs."""

    NEVER = 0
    UNKNOWN = 1  # until the author sums it
    KNOWN = 2


class Constraint(NamedTuple):
    """The summed rows of the relation `alias` must agree on `dimension`."""

    alias: str
    dimension: Dimension
    pinned: str = ""  # the condition that makes them agree, as "column=value"


@dataclass(frozen=True)
class Value:
    kind: Kind | None = None  # None takes the kind of whatever it is combined with
    literals: frozenset[Decimal] = frozenset()
    texts: frozenset[str] = frozenset()  # its literals as they were typed
    constant: bool = True  # reads no data
    origins: frozenset[Cell] = frozenset()  # the columns of tables and stored results that it is one of, unchanged
    inputs: frozenset[Cell] = frozenset()  # those that it is computed from, conditions aside
    units: frozenset[Unit] = frozenset()  # of money; of a document's exchange rate, what it converts into
    link_by: Cell | None = None  # with no alias, another column of the same SELECT's output
    additive: bool = False  # an amount, a quantity or a count, which a repeated row inflates
    summability: Summability = Summability.KNOWN
    constraints: frozenset[Constraint] = frozenset()
    repeats: frozenset[tuple[str, str]] = frozenset()  # an alias whose rows a join repeats, and the alias that does
    exponents: frozenset[int] = frozenset()  # of scaled money, the powers of ten: -3 for an amount in thousands

    @property
    def has_typed_factor(self) -> bool:
        """Which may be an exchange rate that the user gave."""
        return bool(self.literals - {0, 1})

    @property
    def has_exchange_rate(self) -> bool:
        return any(facts.EXCHANGE_RATES.search(each.column) for each in self.inputs)

    @property
    def has_total(self) -> bool:
        """Whether it gets a total, provided that its rows agree on their currency and on `open_dimensions`."""
        return self.additive and self.summability == Summability.KNOWN and not self.repeats

    @property
    def open_dimensions(self) -> list[str]:
        """The names of the dimensions that the statement's conditions do not limit to one value."""
        conditions: dict[str, set[str]] = {}
        for constraint in self.constraints:
            conditions.setdefault(constraint.dimension.name, set()).add(constraint.pinned)
        return sorted(name for name, pinned in conditions.items() if len(pinned) > 1 or "" in pinned)


def computed(parts: Sequence[Value]) -> Value:
    """Made of these in some way that is not followed further."""
    return Value(
        literals=NONE.union(*(part.literals for part in parts)),
        texts=NONE.union(*(part.texts for part in parts)),
        constant=all(part.constant for part in parts),
        inputs=NONE.union(*(part.inputs for part in parts)),
        summability=min((part.summability for part in parts), default=Summability.KNOWN),
        constraints=NONE.union(*(part.constraints for part in parts)),
    )


def added(parts: Sequence[Value]) -> Value:
    data = [part for part in parts if part.inputs or part.kind]
    kinds = {part.kind for part in data}
    numeric = [kind for kind in reversed(NUMERIC) if kind in kinds]
    # With an unscaled term, as in `amount + amount * 0.001`, the factor is a rate.
    exponents = [part.exponents for part in parts if part.kind == "money"]
    return replace(
        computed(parts),
        exponents=NONE.union(*exponents) if all(exponents) else NONE,
        kind=numeric[0] if numeric and kinds <= set(numeric) | {None} else None,
        units=NONE.union(*(part.units for part in parts)),
        additive=bool(data) and all(part.additive for part in data),
        repeats=NONE.union(*(part.repeats for part in parts)),
    )


def either(parts: Sequence[Value]) -> Value:
    """One of these, unchanged."""
    value = added(parts)
    data = [part for part in parts if part.inputs or part.kind]
    if len({part.kind for part in data}) == 1:
        value = replace(value, kind=data[0].kind)
    if not all(part.origins for part in data):
        return value
    link_by = data[0].link_by if len({part.link_by for part in data}) == 1 else None
    return replace(value, origins=NONE.union(*(part.origins for part in data)), link_by=link_by)


def scaled(left: Value, right: Value, divides: bool) -> Value:
    value = computed([left, right])
    amounts = [part for part in (left, right) if part.kind == "money"]
    # A quantity times a price adds up, and so does a share of an amount. A ratio does not.
    additive = left.additive and not right.inputs and right.constant if divides else left.additive != right.additive
    repeats = left.repeats & right.repeats if left.inputs and right.inputs else left.repeats | right.repeats
    value = replace(value, kind="number", additive=additive, repeats=repeats)
    if additive:
        value = replace(value, summability=(left if left.additive else right).summability)
    elif left.inputs and right.inputs:  # a price times a column of unknown meaning can be an amount
        highest = min(max(left.summability, right.summability), Summability.UNKNOWN)
        value = replace(value, summability=Summability.NEVER if divides else highest)
    if len(amounts) != 1 or (divides and right.kind == "money"):
        return value
    other = right if amounts[0] is left else left
    units = amounts[0].units
    if other.has_exchange_rate:
        units = frozenset([Unit()]) if divides and other.units else other.units
    constraints = frozenset(each for each in value.constraints if not each.dimension.is_unit)
    return replace(value, kind="money", units=units, constraints=constraints)
