"""Suppliers' bills for drop-shipped order rows, as movements."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

from erp_ai.knowledge.metrics.amounts import ZERO, round_half_up
from erp_ai.knowledge.metrics.cost.allocation import Movement, is_full_rate
from erp_ai.knowledge.metrics.cost.lookup import Row, fetch_rows, get_timestamp
from erp_ai.knowledge.metrics.sums import Reader

REQUIRED_DOCTYPES = {"Purchase Order", "Purchase Invoice"}
BILL_ROWS = """SELECT line.name, line.stock_qty, line.base_net_amount, line.purchase_invoice_item, line.po_detail,
    doc.posting_date, doc.posting_time, ordered.stock_qty AS ordered_quantity, ordered.sales_order_item,
    ordered.sales_order_packed_item
FROM `tabPurchase Order Item` ordered JOIN `tabPurchase Invoice Item` line ON line.po_detail = ordered.name
JOIN `tabPurchase Invoice` doc ON doc.name = line.parent WHERE doc.docstatus = 1"""
BUNDLE_COMPONENTS = """SELECT packed.name, packed.parent, packed.qty, ordered.name AS order_row, ordered.stock_qty
FROM `tabPacked Item` packed JOIN `tabSales Order Item` ordered ON ordered.name = packed.parent_detail_docname
WHERE packed.qty > 0"""


def read_bills(reader: Reader, order_rows: Iterable[str]) -> dict[str, list[Movement]]:
    """Return what suppliers billed for each of `order_rows`, which are names of Sales Order Item rows."""
    bills = _group_rows(fetch_rows(reader, BILL_ROWS, "ordered.sales_order_item", order_rows), "sales_order_item")
    return {name: _build_movements(rows) for name, rows in bills.items()}


def read_bundle_bills(reader: Reader, order_rows: Iterable[str], precision: int) -> dict[str, list[Movement]]:
    """Return the same for the bundles among `order_rows`. Their purchase orders link to the components instead."""
    components = list(fetch_rows(reader, BUNDLE_COMPONENTS, "ordered.name", order_rows))
    bill_rows = fetch_rows(reader, BILL_ROWS, "ordered.sales_order", (row.parent for row in components))
    bills = _group_rows(bill_rows, "sales_order_packed_item")
    bundles = _group_rows(components, "order_row")
    return {name: _build_bundle_movements(rows, bills, precision) for name, rows in bundles.items()}


def _group_rows(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, column)].append(row)
    return groups


def _build_movements(rows: Sequence[Row]) -> list[Movement]:
    """A debit note below the billed rate reduces the cost and returns nothing. So does billing the same units twice."""
    by_name = {row.name: row for row in rows}
    movements: dict[str, list[Movement]] = defaultdict(list)
    for row in rows:
        first_bill = next((each for each in rows if each.po_detail == row.po_detail and each.stock_qty > 0), row)
        original = by_name.get(row.purchase_invoice_item, first_bill) if row.stock_qty <= 0 else row
        moves_goods = is_full_rate(row.base_net_amount, row.stock_qty, original.base_net_amount, original.stock_qty)
        quantity = row.stock_qty if moves_goods else ZERO
        movement = Movement(row.name, get_timestamp(row), quantity, row.base_net_amount, original=original.name)
        movements[row.po_detail].append(movement)
    for name, ordered_quantity in {row.po_detail: row.ordered_quantity for row in rows}.items():
        if (billed_quantity := sum(movement.quantity for movement in movements[name])) > ordered_quantity > 0:
            for movement in movements[name]:
                movement.quantity = movement.quantity * ordered_quantity / billed_quantity
    return [movement for each in movements.values() for movement in each]


def _build_bundle_movements(components: Sequence[Row], bills: dict[str, list[Row]], precision: int) -> list[Movement]:
    """Return one movement of as many bundles as have every component billed, at the components' average cost."""
    billed_shares, full_cost = [], ZERO
    for component in components:
        movements = _build_movements(bills[component.name])
        if (billed_quantity := sum((movement.quantity for movement in movements), ZERO)) <= 0:
            return []
        billed_shares.append(min(billed_quantity / component.qty, Decimal(1)))
        full_cost += sum((movement.cost or ZERO for movement in movements), ZERO) / billed_shares[-1]
    first, share = components[0], min(billed_shares)
    posted_at = get_timestamp(bills[first.name][0])
    return [Movement(first.name, posted_at, first.stock_qty * share, round_half_up(full_cost * share, precision))]
