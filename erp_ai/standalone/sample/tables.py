"""The demo's tables: the columns of ERPNext's that the sample fills, under ERPNext's names."""

from collections.abc import Iterator

_TREE = "lft rgt is_group"
_CHILD = "parenttype parentfield idx docstatus"
_TOTALS = (
    "currency conversion_rate total_qty net_total total_taxes_and_charges grand_total "
    "base_net_total base_total_taxes_and_charges base_grand_total"
)
_SALE = f"docstatus status company customer_name territory customer_group {_TOTALS}"
_PURCHASE = f"docstatus status company supplier supplier_name {_TOTALS}"
_INVOICE = (
    "posting_date posting_time due_date outstanding_amount party_account_currency is_return is_opening update_stock "
    "rounded_total base_rounded_total write_off_amount base_write_off_amount total_advance"
)
_LINE = (
    f"{_CHILD} item_code item_name item_group qty uom conversion_factor stock_qty stock_uom "
    "rate amount base_rate base_amount base_net_rate base_net_amount warehouse"
)
_LEDGER = "company posting_date voucher_type voucher_no"

# `column:Doctype` is a link, with `_` for each space. LINKS lists those that are the same in every table.
TABLES = {
    "Company": "company_name abbr default_currency country default_finance_book",
    "Fiscal Year": "year_start_date year_end_date disabled",
    "Currency Exchange": "date from_currency to_currency exchange_rate",
    "Territory": f"parent_territory:Territory {_TREE}",
    "Customer Group": f"parent_customer_group:Customer_Group {_TREE}",
    "Supplier Group": f"parent_supplier_group:Supplier_Group {_TREE}",
    "Item Group": f"parent_item_group:Item_Group {_TREE}",
    "Sales Person": f"parent_sales_person:Sales_Person {_TREE}",
    "Warehouse": f"warehouse_name company parent_warehouse:Warehouse {_TREE}",
    "Cost Center": f"cost_center_name company parent_cost_center:Cost_Center {_TREE}",
    "Account": "account_name company root_type report_type account_type account_currency "
    f"parent_account:Account {_TREE}",
    "Customer": "customer_name customer_group territory default_currency disabled",
    "Customer Credit Limit": f"parent:Customer {_CHILD} company credit_limit",
    "Supplier": "supplier_name supplier_group disabled",
    "Item": "item_name item_group stock_uom is_stock_item has_batch_no disabled",
    "Item Reorder": f"parent:Item {_CHILD} warehouse warehouse_reorder_level warehouse_reorder_qty",
    "UOM Conversion Detail": f"parent:Item {_CHILD} uom conversion_factor",
    "Batch": "item:Item manufacturing_date expiry_date",
    "Project": "project_name status company customer estimated_costing",
    "Budget": "docstatus company fiscal_year budget_against cost_center",
    "Budget Account": f"parent:Budget {_CHILD} account budget_amount",
    "Quotation": f"transaction_date valid_till party_name:Customer {_SALE}",
    "Quotation Item": f"parent:Quotation {_LINE}",
    "Sales Order": f"transaction_date delivery_date customer {_SALE} per_delivered per_billed advance_paid project "
    "skip_delivery_note",
    "Sales Order Item": f"parent:Sales_Order {_LINE} delivery_date delivered_qty billed_amt project "
    "prevdoc_docname:Quotation",
    "Delivery Note": f"posting_date posting_time customer {_SALE}",
    "Delivery Note Item": f"parent:Delivery_Note {_LINE} incoming_rate against_sales_order:Sales_Order "
    "so_detail:Sales_Order_Item against_sales_invoice:Sales_Invoice si_detail dn_detail:Delivery_Note_Item",
    "Sales Invoice": f"customer {_INVOICE} {_SALE} project debit_to:Account update_outstanding_for_self "
    "is_debit_note return_against:Sales_Invoice amended_from:Sales_Invoice",
    "Sales Invoice Item": f"parent:Sales_Invoice {_LINE} incoming_rate income_account:Account cost_center project "
    "batch_no sales_order:Sales_Order so_detail:Sales_Order_Item delivery_note:Delivery_Note "
    "dn_detail:Delivery_Note_Item sales_invoice_item:Sales_Invoice_Item delivered_by_supplier is_fixed_asset",
    "Packed Item": f"parent {_CHILD} parent_item:Item parent_detail_docname item_code qty incoming_rate",
    "Sales Team": f"parent {_CHILD} sales_person:Sales_Person allocated_percentage",
    "Purchase Order": f"transaction_date schedule_date {_PURCHASE} per_received per_billed project",
    "Purchase Order Item": f"parent:Purchase_Order {_LINE} schedule_date received_qty billed_amt project",
    "Purchase Receipt": f"posting_date {_PURCHASE}",
    "Purchase Receipt Item": f"parent:Purchase_Receipt {_LINE} purchase_order:Purchase_Order",
    "Purchase Invoice": f"{_INVOICE} {_PURCHASE} project credit_to:Account update_outstanding_for_self "
    "return_against:Purchase_Invoice",
    "Purchase Invoice Item": f"parent:Purchase_Invoice {_LINE} expense_account:Account cost_center project batch_no "
    "purchase_order:Purchase_Order purchase_receipt:Purchase_Receipt",
    "Payment Entry": "docstatus status company posting_date payment_type party_type party paid_from:Account "
    "paid_to:Account paid_from_account_currency paid_to_account_currency paid_amount received_amount "
    "base_paid_amount base_received_amount unallocated_amount reference_no",
    "Payment Entry Reference": f"parent:Payment_Entry {_CHILD} reference_doctype reference_name allocated_amount "
    "payment_term",
    "Payment Schedule": f"parent {_CHILD} payment_term due_date invoice_portion payment_amount base_payment_amount "
    "outstanding",
    "Journal Entry": "docstatus company posting_date due_date bill_no user_remark total_debit total_credit",
    "Journal Entry Account": f"parent:Journal_Entry {_CHILD} account cost_center debit credit party_type party "
    "debit_in_account_currency credit_in_account_currency reference_type reference_name",
    "BOM": "docstatus company item:Item quantity",
    "BOM Item": f"parent:BOM {_CHILD} item_code item_name qty stock_uom rate",
    "Work Order": "docstatus status company production_item:Item item_name bom_no:BOM qty produced_qty stock_uom "
    "planned_start_date expected_delivery_date",
    "Stock Entry": "docstatus company posting_date purpose work_order:Work_Order fg_completed_qty",
    "Stock Entry Detail": f"parent:Stock_Entry {_CHILD} item_code item_name transfer_qty stock_uom amount "
    "s_warehouse:Warehouse t_warehouse:Warehouse is_finished_item",
    "Stock Reconciliation": "docstatus company posting_date purpose",
    "Stock Reconciliation Item": f"parent:Stock_Reconciliation {_CHILD} item_code warehouse qty current_qty",
    "GL Entry": f"{_LEDGER} account debit credit party_type party cost_center project fiscal_year finance_book "
    "is_opening is_cancelled",
    "Payment Ledger Entry": f"{_LEDGER} account account_type account_currency party_type party against_voucher_type "
    "against_voucher_no due_date amount amount_in_account_currency delinked",
    "Stock Ledger Entry": f"{_LEDGER} posting_datetime creation voucher_detail_no item_code warehouse batch_no "
    "stock_uom actual_qty qty_after_transaction valuation_rate stock_value stock_value_difference is_cancelled",
    "Bin": "item_code warehouse stock_uom actual_qty valuation_rate stock_value",
}
LINKS = {"item_code": "Item", "batch_no": "Batch"} | {
    doctype.lower().replace(" ", "_"): doctype
    for doctype in (
        *("Company", "Customer", "Supplier", "Territory", "Customer Group", "Supplier Group", "Item Group"),
        *("Warehouse", "Account", "Cost Center", "Project", "Fiscal Year"),
    )
}
# Child tables whose name is not their parent's followed by "Item".
CHILDREN = {
    ("Customer", "credit_limits"): "Customer Credit Limit",
    ("Item", "reorder_levels"): "Item Reorder",
    ("Item", "uoms"): "UOM Conversion Detail",
    ("Budget", "accounts"): "Budget Account",
    ("Sales Order", "sales_team"): "Sales Team",
    ("Delivery Note", "sales_team"): "Sales Team",
    ("Sales Invoice", "sales_team"): "Sales Team",
    ("Sales Invoice", "packed_items"): "Packed Item",
    ("Sales Invoice", "payment_schedule"): "Payment Schedule",
    ("Purchase Invoice", "payment_schedule"): "Payment Schedule",
    ("Payment Entry", "references"): "Payment Entry Reference",
    ("Journal Entry", "accounts"): "Journal Entry Account",
    ("Stock Entry", "items"): "Stock Entry Detail",
}
_WORDS = {
    "DATETIME": {"datetime", "creation"},
    "DATE": {"date", "till"},
    "TEXT": {"is_opening"},
    "INTEGER NOT NULL DEFAULT 0": {
        *("is", "has", "update", "skip", "docstatus", "idx", "lft", "rgt", "disabled", "delinked"),
        "delivered_by_supplier",
    },
    "DECIMAL(21, 9) NOT NULL DEFAULT 0": {
        *("amount", "amt", "rate", "total", "qty", "quantity", "factor", "value", "limit", "level", "per"),
        *("percentage", "portion", "outstanding", "costing", "advance", "debit", "credit"),
    },
}


def columns(doctype: str) -> list[str]:
    return ["name", *(column.partition(":")[0] for column in TABLES[doctype].split())]


def statements() -> Iterator[str]:
    for doctype, spec in TABLES.items():
        lines, keys = ['"name" TEXT PRIMARY KEY'], []
        for column, _, target in (word.partition(":") for word in spec.split()):
            target = target.replace("_", " ") or LINKS.get(column, "")
            lines.append(f'"{column}" {"TEXT" if target else _type(column)}')
            if target:
                keys.append(f'FOREIGN KEY ("{column}") REFERENCES "tab{target}" ("name")')
        yield f'CREATE TABLE "tab{doctype}" ({", ".join(lines + keys)})'


def _type(column: str) -> str:
    """ERPNext names its columns regularly enough for a word of the name to give the type."""
    return next((kind for kind, words in _WORDS.items() if words & {column, *column.split("_")}), "TEXT")
