"""Allocate the cost of deliveries and returns to the invoice rows of one sale. This module runs no SQL."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from erp_ai.knowledge.metrics.amounts import ZERO, round_half_up

# A return's net rate can differ from the invoice's by the rounding of a discount.
FULL_RATE_SHARE = Decimal("0.995")
Timestamp = tuple[str, float]  # the posting date, and the posting time in seconds


@dataclass
class Movement:
    """Goods that left for the customer or came back, with the quantity and cost that are not yet allocated."""

    name: str
    posted_at: Timestamp
    quantity: Decimal  # in stock units; negative for a return
    cost: Decimal | None  # negative for a return; None if the user cannot read it
    invoice_row: str = ""  # the invoice row that it was made from
    original: str = ""  # the movement that it returns
    rate: Decimal = ZERO  # the selling price of a stock unit, on a Delivery Note


@dataclass
class InvoiceRow:
    name: str
    posted_at: Timestamp
    quantity: Decimal  # in stock units; negative for a credit, zero for a rate adjustment
    amount: Decimal  # in the document's currency, as ERPNext tracks billing
    movement: str = ""  # the movement that it was made from
    original: "InvoiceRow | None" = None  # the row that it credits or adjusts
    cost: Decimal = ZERO
    allocated_quantity: Decimal = ZERO  # matched to a movement
    unreadable_quantity: Decimal = ZERO  # the part of allocated_quantity whose cost is None
    cancelled_quantity: Decimal = ZERO  # invoiced, then credited in place of a delivery

    @property
    def open_quantity(self) -> Decimal:
        return abs(self.quantity) - self.allocated_quantity - self.cancelled_quantity


class RowCost(NamedTuple):
    cost: Decimal
    unknown_share: Decimal  # the fraction of the row's amount that `cost` does not cover


def allocate_costs(rows: Sequence[InvoiceRow], movements: Sequence[Movement], precision: int) -> dict[str, RowCost]:
    """Return the cost of each of `rows` by name. Both sequences are in posting order, and both are modified.

    A row takes the movement that it is linked to, and then the earliest ones that remain. `precision` is the number
    of decimal places of a cost. Allocate returns to credits first, with the module `returns`.
    """
    sales, credits = [row for row in rows if row.quantity > 0], [row for row in rows if row.quantity < 0]
    deliveries = [movement for movement in movements if movement.quantity > 0]
    returns = [movement for movement in movements if movement.quantity <= 0]
    _deduct_uncredited_returns(deliveries, returns)
    _cancel_undelivered(sales, credits, deliveries)
    _allocate_deliveries(sales, deliveries, precision)
    movement_names = {movement.name for movement in movements}
    return {row.name: RowCost(row.cost, _get_unknown_share(row, movement_names)) for row in rows}


def rescale_part_billing(rows: Sequence[InvoiceRow], ordered_quantity: Decimal, ordered_amount: Decimal) -> None:
    """Give each of `rows` the quantity that its amount pays for, if together they bill the order's units repeatedly.

    ERPNext tracks billing by amount, so a deposit can be an invoice for every unit at a part of the rate.
    """
    billed = [row for row in rows if row.quantity > 0 or (row.quantity < 0 and refunds_full_rate(row))]
    if (
        sum(row.quantity for row in billed) > ordered_quantity > 0
        and 0 < sum((row.amount for row in billed), ZERO) * FULL_RATE_SHARE <= ordered_amount
    ):
        for row in billed:
            if row.amount and row.movement != row.name:
                row.quantity = ordered_quantity * row.amount / ordered_amount


def is_full_rate(amount: Decimal, quantity: Decimal, original_amount: Decimal, original_quantity: Decimal) -> bool:
    """Return whether a credit refunds the whole unit price of its original, as opposed to reducing that price."""
    return abs(amount * original_quantity) >= abs(original_amount * quantity) * FULL_RATE_SHARE


def refunds_full_rate(credit: InvoiceRow) -> bool:
    sale = credit.original
    return not sale or is_full_rate(credit.amount, credit.quantity, sale.amount, sale.quantity)


def allocate_movements(
    row: InvoiceRow, movements: Iterable[Movement], precision: int, max_quantity: Decimal | None = None
) -> None:
    """Move quantity and cost from `movements` to `row` until it has no open quantity. The last unit takes the rest.

    `max_quantity` limits what `row` takes from each movement.
    """
    for movement in movements:
        quantity = min(row.open_quantity, abs(movement.quantity))
        if max_quantity is not None:
            quantity = min(quantity, max_quantity)
        if quantity <= 0:
            continue
        if movement.cost is None:
            row.unreadable_quantity += quantity
        else:
            share = quantity / abs(movement.quantity)
            cost = movement.cost if share == 1 else round_half_up(movement.cost * share, precision)
            row.cost += cost
            movement.cost -= cost
        row.allocated_quantity += quantity
        movement.quantity -= quantity.copy_sign(movement.quantity)


def _deduct_uncredited_returns(deliveries: Sequence[Movement], returns: Sequence[Movement]) -> None:
    """Goods that came back without a credit note count as not delivered."""
    by_name = {delivery.name: delivery for delivery in deliveries}
    for movement in returns:
        if deliveries and (movement.quantity or movement.cost):
            delivery = by_name.get(movement.original, deliveries[-1])
            delivery.quantity = max(delivery.quantity + movement.quantity, ZERO)
            delivery.cost = None if delivery.cost is None or movement.cost is None else delivery.cost + movement.cost


def _cancel_undelivered(
    sales: Sequence[InvoiceRow], credits: Sequence[InvoiceRow], deliveries: Sequence[Movement]
) -> None:
    """Where more was invoiced than delivered, a credit at the full rate cancels the excess instead of being a loss."""

    def get_shortfall(rows: Iterable[InvoiceRow], movements: Iterable[Movement]) -> Decimal:
        return sum((row.open_quantity for row in rows), ZERO) - sum(movement.quantity for movement in movements)

    for credit in credits:
        if not (sale := credit.original) or not refunds_full_rate(credit):
            continue
        shortfall = get_shortfall(sales, deliveries)
        if sale.movement:
            linked_shortfall = get_shortfall(
                (row for row in sales if row.movement == sale.movement),
                (delivery for delivery in deliveries if delivery.name == sale.movement),
            )
            # An invoice that is credited in full releases its delivery to any invoice that replaces it.
            is_reversed = credit.open_quantity >= sale.open_quantity
            shortfall = max(shortfall, linked_shortfall) if is_reversed else linked_shortfall
        quantity = max(min(shortfall, credit.open_quantity, sale.open_quantity), ZERO)
        sale.cancelled_quantity += quantity
        credit.cancelled_quantity += quantity


def _allocate_deliveries(sales: Sequence[InvoiceRow], deliveries: Sequence[Movement], precision: int) -> None:
    for sale in sales:
        linked = (each for each in deliveries if each.name == sale.movement or each.invoice_row == sale.name)
        allocate_movements(sale, linked, precision)
    for sale in sales:
        allocate_movements(sale, deliveries, precision)
    # The rest belongs to a later invoice, except an over-delivery and the residue of a return at another rate.
    supplied = {sale.name: sale for sale in sales if sale.allocated_quantity}
    for delivery in deliveries:
        if supplied and delivery.cost and (delivery.invoice_row in supplied or not delivery.quantity):
            supplied.get(delivery.invoice_row, next(iter(supplied.values()))).cost += delivery.cost


def _get_unknown_share(row: InvoiceRow, movement_names: set[str]) -> Decimal:
    """A credit or adjustment that moves no goods has no cost, and is in the margin as far as its original is."""
    if row.quantity > 0:
        open_share = Decimal(1)
    elif sale := row.original:
        due_quantity = sale.quantity - sale.cancelled_quantity
        open_share = (sale.open_quantity + sale.unreadable_quantity) / due_quantity if due_quantity else Decimal(1)
    else:
        open_share = Decimal(bool(row.movement) and row.movement not in movement_names)
    if not row.quantity:
        return open_share
    return (row.open_quantity * open_share + row.unreadable_quantity + row.cancelled_quantity) / abs(row.quantity)
