"""Match returned goods to credit notes, which ERPNext seldom links to them. This module runs no SQL."""

from collections.abc import Iterable, Sequence, Set
from decimal import Decimal
from typing import NamedTuple

from erp_ai.knowledge.metrics.amounts import ZERO
from erp_ai.knowledge.metrics.cost.allocation import InvoiceRow, Movement, allocate_movements, refunds_full_rate

# A credit of at least this share of the unit price is a refund less a fee. A smaller one is a price reduction.
MIN_REFUND_SHARE = Decimal("0.5")


class Sale(NamedTuple):
    """Both lists are in posting order."""

    rows: list[InvoiceRow]
    movements: list[Movement]

    @property
    def open_credits(self) -> list[InvoiceRow]:
        return [row for row in self.rows if row.quantity < 0 and row.open_quantity > 0]

    @property
    def open_returns(self) -> list[Movement]:
        return [movement for movement in self.movements if movement.quantity < 0]

    @property
    def undelivered_quantity(self) -> Decimal:
        """The invoiced quantity that was never delivered, or that came back and has no credit allocated."""
        invoiced_quantity = sum((row.quantity for row in self.rows if row.quantity > 0), ZERO)
        return invoiced_quantity - sum(movement.quantity for movement in self.movements)

    @property
    def uncredited_quantity(self) -> Decimal:
        """The part of `undelivered_quantity` that no credit at the full rate cancels."""
        return self.undelivered_quantity - sum(row.open_quantity for row in self.open_credits if refunds_full_rate(row))


def allocate_returns(sale: Sale, precision: int) -> None:
    """Allocate the returns of `sale` to its credits: by link, then by rate or equal quantity, then as part refunds."""
    for credit in sale.open_credits:
        allocate_movements(credit, (each for each in sale.open_returns if each.name == credit.movement), precision)
    for movement in sale.open_returns:
        credits = [
            credit
            for credit in _get_delivery_credits(sale, movement)
            if _is_invoiced_before(credit, movement)
            and (refunds_full_rate(credit) or credit.quantity == movement.quantity)
        ]
        for credit in sorted(credits, key=lambda row: (not refunds_full_rate(row), row.quantity != movement.quantity)):
            allocate_movements(credit, [movement], precision)
    has_equal_totals = _has_equal_totals(sale.open_credits, sale.open_returns)
    for movement in sale.open_returns:
        for credit in _get_delivery_credits(sale, movement):
            if refunds_full_rate(credit) or not (has_equal_totals or _is_refund(credit, movement)):
                continue
            if _is_invoiced_before(credit, movement):
                allocate_movements(credit, [movement], precision)
            else:
                allocate_movements(credit, [movement], precision, max_quantity=sale.uncredited_quantity)


def allocate_unlinked_returns(sales: Sequence[Sale], unlinked_names: Set[str], precision: int) -> None:
    """Match the returns and credits that `allocate_returns` left open in `sales`, all of one customer and item.

    One of each pair must be in `unlinked_names`, the credit and return rows that name no original document.
    """
    credits = [
        credit
        for sale in sales
        for credit in sale.open_credits
        if credit.name in unlinked_names or (credit.original and sale.undelivered_quantity < credit.open_quantity)
    ]
    returns = [
        (movement, sale)
        for sale in sales
        for movement in sale.open_returns
        if movement.name in unlinked_names or sale.uncredited_quantity > 0
    ]
    credits.sort(key=lambda credit: (credit.posted_at, credit.name))
    returns.sort(key=lambda pair: (pair[0].posted_at, pair[0].name))
    has_equal_totals = _has_equal_totals(credits, (movement for movement, _ in returns))
    for movement, sale in returns:
        is_unlinked = movement.name in unlinked_names
        if is_unlinked:
            candidates = [credit for credit in credits if _is_invoiced_before(credit, movement)]
        else:
            started_at = sale.movements[0].posted_at
            candidates = [row for row in credits if row.name in unlinked_names and row.posted_at >= started_at]
        candidates.sort(key=lambda row: (not _is_refund(row, movement), row.quantity != movement.quantity))
        for credit in candidates:
            if has_equal_totals or credit.quantity == movement.quantity or _is_refund(credit, movement):
                allocate_movements(credit, [movement], precision, None if is_unlinked else sale.uncredited_quantity)


def _get_delivery_credits(sale: Sale, movement: Movement) -> list[InvoiceRow]:
    """Return the open credits of `sale` that are not linked to another delivery than the one `movement` returns."""
    return [credit for credit in sale.open_credits if credit.movement in ("", movement.original)]


def _is_invoiced_before(credit: InvoiceRow, movement: Movement) -> bool:
    return not credit.original or credit.original.posted_at <= movement.posted_at


def _is_refund(credit: InvoiceRow, movement: Movement) -> bool:
    rate = credit.original.amount / credit.original.quantity if credit.original else movement.rate
    return credit.amount / credit.quantity >= rate * MIN_REFUND_SHARE


def _has_equal_totals(credits: Iterable[InvoiceRow], returns: Iterable[Movement]) -> bool:
    return sum(credit.open_quantity for credit in credits) == -sum(movement.quantity for movement in returns)
