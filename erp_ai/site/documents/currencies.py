"""The currency of a doctype's amount field, from the fields of its document that decide it."""

from collections.abc import Callable, Mapping
from typing import Any

import frappe

from erp_ai.site.permissions.withheld import Withheld
from erp_ai.sql import facts

COMPANY_OPTION = "Company:company:default_currency"
_PARTY_OPTION = "payment_type"  # selects the side of a Payment Entry that is in its party's currency
# ERPNext declares no currency for these fields, or an incorrect one.
_OPTION_OVERRIDES = {
    "Bank Transaction Payments.allocated_amount": "currency",
    "Overdue Payment.discounted_amount": "currency",
    "Payment Schedule.discounted_amount": "currency",
    "Payment Entry.party_balance": _PARTY_OPTION,
    "Payment Entry Reference.payment_term_outstanding": _PARTY_OPTION,
}


def get_currency_option(df: Any) -> str:
    """Return the option of the DocField `df` that locates its currency, or "" if it is not an amount."""
    qualified_name = f"{df.parent}.{df.fieldname}"
    if qualified_name in _OPTION_OVERRIDES:
        return _OPTION_OVERRIDES[qualified_name]
    if df.fieldname.endswith("amount") and facts.PARTY_CURRENCY & {df.parent, qualified_name}:
        return _PARTY_OPTION
    if df.fieldtype == "Currency" or qualified_name in facts.MONEY:
        return str(df.options or COMPANY_OPTION).strip()
    return ""


def get_deciding_fields(option: str) -> tuple[str, ...]:
    """Return the fields that `FieldCurrencies.get_code` may read for `option`."""
    if option == _PARTY_OPTION:
        return (option, *facts.PARTY_SIDE.values())
    if option == COMPANY_OPTION:
        return ("company", "warehouse")
    return (option.split(":")[1] if option.count(":") == 2 else option,)


class FieldCurrencies:
    def __init__(self, withheld: Withheld) -> None:
        self._withheld = withheld
        # All companies, as in the desk: a readable document can belong to one that the user cannot list.
        has_erpnext = "erpnext" in frappe.get_installed_apps()
        self.by_company: dict[str, str] = dict(
            frappe.get_all("Company", ["name", "default_currency"], as_list=True) if has_erpnext else ()
        )
        codes = set(self.by_company.values()) or {frappe.db.get_default("currency") or ""}
        self.common_code: str = codes.pop() if len(codes) == 1 else ""
        self._known_codes = set(frappe.get_all("Currency", pluck="name"))

    def is_code(self, value: Any) -> bool:
        return value in self._known_codes

    def get_code(self, option: str, get_value: Callable[[str], Any]) -> str:
        """Return the currency code for `option`, or "" if it is unknown. `get_value` returns a field's value."""
        if self.is_code(option):
            return option
        if option == COMPANY_OPTION:
            company = get_value("company")
            if not company and not self.common_code and (warehouse := get_value("warehouse")):
                company = frappe.db.get_value("Warehouse", warehouse, "company", cache=True)
            return self.by_company.get(company, self.common_code)
        if option == _PARTY_OPTION:
            side = facts.PARTY_SIDE.get(get_value(option))
            return str((side and get_value(side)) or "")
        if option.count(":") == 2:
            doctype, link_field, currency_field = option.split(":")
            name = get_value(link_field)
            is_valid = name and frappe.db.exists("DocType", doctype, cache=True)
            is_valid = is_valid and frappe.get_meta(doctype).has_field(currency_field)
            return str((is_valid and frappe.db.get_value(doctype, name, currency_field, cache=True)) or "")
        return str(get_value(option) or "")

    def get_document_code(self, df: Any, *documents: tuple[str, Mapping[str, Any]]) -> str:
        """Return the currency of the amount `df`. `documents` are (doctype, values): its row, then any parent."""

        def get_value(fieldname: str) -> Any:
            readable = (values for doctype, values in documents if not self._withheld.field(doctype, fieldname))
            return next(filter(None, (values.get(fieldname) for values in readable)), None)

        option = get_currency_option(df)
        metas = [frappe.get_meta(doctype) for doctype, _ in documents]
        if option.isidentifier() and not self.is_code(option) and not any(meta.has_field(option) for meta in metas):
            option = COMPANY_OPTION  # a child table's option can name a field that only some of its parents have
        return self.get_code(option, get_value)
