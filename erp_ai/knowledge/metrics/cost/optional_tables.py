"""Replace the tables that a user cannot read with empty ones, so that the costs which depend on them are unknown."""

from collections.abc import Set

from erp_ai.knowledge.erpnext import doctypes
from erp_ai.source import Source

# By doctype: a column that the Select permission does not give.
_REQUIRED_COLUMNS = {
    "Item": "is_stock_item",
    "Account": "account_type",
    "Stock Ledger Entry": "stock_value_difference",
    "Delivery Note": "is_return",
    "Sales Order": "base_net_total",
    "Purchase Order": "base_net_total",
    "Purchase Invoice": "base_net_total",
}
_EMPTY_TABLE_COLUMNS = {
    "Item": "name is_stock_item",
    "Delivery Note": "name docstatus company customer is_return posting_date posting_time total_qty",
    "Delivery Note Item": "name parent idx docstatus item_code qty stock_qty amount incoming_rate "
    "so_detail si_detail dn_detail",
}


def get_readable_doctypes(source: Source) -> set[str]:
    """Return the doctypes of `source`, without those that the user can only select, as an Accounts Manager can Item."""
    listed = doctypes(source)
    return listed - {
        doctype
        for doctype, column in _REQUIRED_COLUMNS.items()
        if doctype in listed and not source.describe(f"tab{doctype}").get(column)
    }


def replace_unreadable_tables(sql: str, readable: Set[str]) -> str:
    """Return `sql` without the optional doctypes that are not in `readable`. Call this before adding literals."""
    for doctype in _EMPTY_TABLE_COLUMNS.keys() - readable:
        columns = ", ".join(f"NULL AS {column}" for column in _EMPTY_TABLE_COLUMNS[doctype].split())
        sql = sql.replace(f"`tab{doctype}`", f"(SELECT {columns} LIMIT 0)")
    return sql
