"""Reconcile Sales Register and Purchase Register with the general ledger, when `include_payments` is set.

ERPNext lists a payment in its bank account's currency and a journal at its total for all parties, each on a fixed
side. It omits refunds and most journal types. Purchase Register also reverses the sides, except in its opening row.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import frappe
from frappe.utils import getdate

from erp_ai.results import exact
from erp_ai.site.reports.currencies import Row
from erp_ai.site.reports.totals import column_sum


class Register(NamedTuple):
    invoice_doctype: str
    party_type: str
    party_column: str
    account_column: str


REGISTERS = {
    "Sales Register": Register("Sales Invoice", "Customer", "customer", "receivable_account"),
    "Purchase Register": Register("Purchase Invoice", "Supplier", "supplier_id", "payable_account"),
}
# Any other filter selects a subset of the party's vouchers.
_LEDGER_FILTERS = {"company", "from_date", "to_date", "include_payments", "customer", "supplier"}
_ENTRY_FIELDS = ["voucher_type", "voucher_no", "posting_date", "account", "debit", "credit"]


def reconcile_register(register: Register, filters: Mapping[str, Any], rows: list[Row]) -> str:
    """Set the debit, credit and balance of `rows` from the party's GL entries, and return a note for the basis."""
    party = filters[register.party_type.lower()]
    conditions = {"company": filters["company"], "party_type": register.party_type, "party": party, "is_cancelled": 0}
    conditions["posting_date"] = ("<=", filters["to_date"])
    entries = frappe.get_all("GL Entry", _ENTRY_FIELDS, conditions, order_by="posting_date, creation")
    can_read_ledger = frappe.has_permission("GL Entry") and len(entries) == len(
        frappe.get_list("GL Entry", filters=conditions, pluck="name", limit_page_length=0)
    )
    is_subset = any(value for name, value in filters.items() if name not in _LEDGER_FILTERS)
    currency = frappe.db.get_value("Company", filters["company"], "default_currency")

    opening: Row = {register.account_column: "Opening", "debit": 0, "credit": 0}
    # A journal is listed once for each of its rows for the party, so `vouchers` also deduplicates.
    vouchers = {(row["voucher_type"], row["voucher_no"]): row | {"debit": 0, "credit": 0} for row in rows[1:]}
    from_date = getdate(filters["from_date"])
    # The desk's opening row has only these accounts, so a user with a limited ledger gets no others.
    party_accounts = frappe.get_attr("erpnext.accounts.party.get_party_account")(
        register.party_type, party, filters["company"], include_advance=True
    )
    for entry in entries:
        if entry.posting_date < from_date and not can_read_ledger and entry.account not in party_accounts:
            continue
        key = entry.voucher_type, entry.voucher_no
        row = opening if entry.posting_date < from_date else vouchers.get(key)
        # An invoice that ERPNext omits is one that the user cannot read.
        if row is None and can_read_ledger and not is_subset and entry.voucher_type != register.invoice_doctype:
            row = vouchers[key] = {**entry, "debit": 0, "credit": 0, "currency": currency}
            row.update({register.party_column: party, register.account_column: row.pop("account")})
        if row is not None:
            row["debit"] += exact(entry.debit)
            row["credit"] += exact(entry.credit)

    rows[:] = [opening, *sorted(vouchers.values(), key=lambda row: row["posting_date"])]
    balance = exact(0)
    for row in rows:
        row["balance"] = balance = balance + row["debit"] - row["credit"]
        if row.get("voucher_type") != register.invoice_doctype:
            row["net_total"] = None  # ERPNext repeats the unconverted payment here

    note = "Debit, credit and balance (debit less credit) are the general ledger's, and can differ from the desk's."
    ledger_balance = column_sum(entries, "debit") - column_sum(entries, "credit")
    if balance == ledger_balance:
        return note
    note += " Some of the party's vouchers are not listed, so the last balance is not the party's balance"
    return f"{note}, which is {currency} {ledger_balance:,.2f}." if can_read_ledger else f"{note}."
