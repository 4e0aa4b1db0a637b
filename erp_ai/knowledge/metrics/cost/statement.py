"""Extend a metric's statement so that it sums the cost of ordinary rows, and names the rows that need allocation.

An ordinary row updates stock itself, or is the only invoice row of one whole delivery that has no return. Its cost
is what `allocation.allocate_costs` would give, without loading the row.
"""

from collections.abc import Set

from erp_ai.knowledge.metrics.cost.ledgers import STOCK_COMPONENTS, Ledger, StockLedger
from erp_ai.knowledge.metrics.cost.optional_tables import replace_unreadable_tables
from erp_ai.knowledge.metrics.definitions import Dimension, Measure, Metric
from erp_ai.source import Source

# The values of the dimension `cost_source`. Any other value is ROW_PREFIX and the name of a row.
SERVICE, LEDGER, UNKNOWN, ROW_PREFIX = "service", "ledger", "unknown", "#"

_ROW_KEY = f"CONCAT('{ROW_PREFIX}', line.name)"
_DELIVERIES = "FROM `tabDelivery Note Item` other WHERE other.docstatus = 1"
_OTHER_DELIVERIES = f"SELECT 1 {_DELIVERIES} AND other.name <> shipped.name"
_OTHER_INVOICES = "SELECT 1 FROM `tabSales Invoice Item` other WHERE other.docstatus = 1 AND other.name <> line.name"
_JOIN_DELIVERY = f"""LEFT JOIN `tabDelivery Note Item` shipped ON shipped.name = CASE
    WHEN doc.update_stock = 1 THEN NULL
    WHEN line.dn_detail <> '' THEN line.dn_detail
    WHEN line.so_detail <> '' THEN (SELECT MAX(other.name) {_DELIVERIES} AND other.so_detail = line.so_detail)
    ELSE (SELECT MAX(other.name) {_DELIVERIES} AND other.si_detail = line.name)
END"""
_IS_ONE_TO_ONE = f"""shipped.stock_qty = line.stock_qty AND CASE
    WHEN line.dn_detail <> '' THEN NOT EXISTS ({_OTHER_INVOICES} AND other.dn_detail = line.dn_detail)
    WHEN line.so_detail <> '' THEN NOT EXISTS ({_OTHER_INVOICES} AND other.so_detail = line.so_detail)
        AND NOT EXISTS ({_OTHER_DELIVERIES} AND other.so_detail = line.so_detail)
    ELSE NOT EXISTS ({_OTHER_DELIVERIES} AND other.si_detail = line.name)
END AND NOT EXISTS ({_OTHER_DELIVERIES} AND other.dn_detail = shipped.name)"""


def add_cost_columns(metric: Metric, source: Source, readable: Set[str], ledger: Ledger | None) -> Metric:
    """Return `metric` with the dimension `cost_source`, and with what `ledger` needs to sum `cost`.

    `readable` has the doctypes that the user can read. If `ledger` is None, the cost of all goods is unknown.
    """
    joins = {"item": "LEFT JOIN `tabItem` item ON item.name = line.item_code"}
    measures = {"row_share": Measure(sql="1")}  # below 1 where a weight shares the row
    dimensions = {}
    branches = f"ELSE '{UNKNOWN}'"
    if ledger:
        joins |= {"shipped": _JOIN_DELIVERY, "ledger": ledger.join_sql}
        measures["cost"] = Measure(sql=ledger.cost_sql)
        if ledger.is_repeat_sql:
            dimensions["is_repeat"] = Dimension(sql=ledger.is_repeat_sql)
        branches = f"""WHEN line.is_fixed_asset = 1 THEN '{UNKNOWN}'
WHEN line.delivered_by_supplier = 1 OR line.stock_qty = 0 THEN {_ROW_KEY}
WHEN doc.update_stock = 1 THEN {_build_ledger_branch(ledger, "Sales Invoice", "line")}
WHEN line.stock_qty < 0 OR doc.is_debit_note = 1 THEN {_ROW_KEY}
WHEN shipped.name IS NULL THEN '{UNKNOWN}'
WHEN {_IS_ONE_TO_ONE} THEN {_build_ledger_branch(ledger, "Delivery Note", "shipped")}
ELSE {_ROW_KEY}"""
    cost_source = f"CASE WHEN {_build_is_service_sql(source, readable, ledger)} THEN '{SERVICE}'\n{branches} END"
    dimensions["cost_source"] = Dimension(sql=replace_unreadable_tables(cost_source, readable))
    joins = {alias: replace_unreadable_tables(join, readable) for alias, join in joins.items()}
    return metric.model_copy(
        update={
            "joins": metric.joins | joins,
            "measures": metric.measures | measures,
            "dimensions": metric.dimensions | dimensions,
        }
    )


def can_list_bundles(source: Source, readable: Set[str]) -> bool:
    return "Product Bundle" in readable and not source.hides_rows("Product Bundle")


def _build_is_service_sql(source: Source, readable: Set[str], ledger: Ledger | None) -> str:
    """Return the condition for a row that has no cost of goods. A bundle is a non-stock item too, but has a cost."""
    if "Item" in readable:
        has_no_goods = f"item.is_stock_item = 0 AND {_build_is_no_bundle_sql(source, readable)}"
    elif isinstance(ledger, StockLedger) and not source.hides_rows("Stock Ledger Entry"):
        has_no_goods = "doc.update_stock = 1 AND line.stock_qty <> 0 AND ledger.name IS NULL"
    else:
        has_no_goods = "FALSE"
    return f"""line.delivered_by_supplier = 0 AND line.is_fixed_asset = 0
    AND (COALESCE(line.item_code, '') = '' OR ({has_no_goods}))"""


def _build_is_no_bundle_sql(source: Source, readable: Set[str]) -> str:
    if can_list_bundles(source, readable):
        if "Product Bundle Item" not in readable:
            return "line.item_code NOT IN (SELECT name FROM `tabProduct Bundle`)"
        return """line.item_code NOT IN (SELECT part.parent FROM `tabProduct Bundle Item` part
    LEFT JOIN `tabItem` component ON component.name = part.item_code WHERE COALESCE(component.is_stock_item, 1) = 1)"""
    # The sales documents list a bundle's components, and ERPNext buys the components in place of the bundle.
    evidence = {"Sales Invoice": "listing.update_stock = 1"}
    evidence |= dict.fromkeys(("Delivery Note", "Sales Order", "Purchase Invoice"), "TRUE")
    is_listed = " OR ".join(
        f"""EXISTS (SELECT 1 FROM `tab{doctype} Item` other JOIN `tab{doctype}` listing ON listing.name = other.parent
    WHERE other.item_code = line.item_code AND listing.docstatus = 1 AND {condition})"""
        for doctype, condition in evidence.items()
        if doctype in readable
    )
    return f"""line.item_code NOT IN (SELECT packed.parent_item FROM {STOCK_COMPONENTS} AND packed.parent_item <> '')
    AND (doc.update_stock = 1 OR {is_listed})"""


def _build_ledger_branch(ledger: Ledger, doctype: str, alias: str) -> str:
    """Return the `cost_source` of an ordinary row whose goods left with row `alias` of `doctype`."""
    return f"""CASE WHEN {ledger.has_cost_sql} THEN '{LEDGER}'
    WHEN {ledger.build_has_entry_sql(doctype, alias)} THEN {_ROW_KEY} ELSE '{UNKNOWN}' END"""
