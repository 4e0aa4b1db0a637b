"""Post sales with their own customer and items, and delete them afterwards."""

from contextlib import contextmanager

import frappe
from frappe.utils import add_days, now, today

COMPANY, WAREHOUSE, SUPPLIER = "Larkspur Cycles", "Stores - LC", "Atlas Components"
POSTED_DOCTYPES = (
    *("Customer", "Item", "Item Price", "Product Bundle", "Project", "Bin", "Payment Request", "DocShare"),
    *("Sales Order", "Delivery Note", "Sales Invoice", "Purchase Order", "Purchase Invoice"),
    *("Stock Entry", "Stock Reconciliation", "Repost Item Valuation"),
    *("POS Profile", "POS Opening Entry", "POS Closing Entry", "POS Invoice", "POS Invoice Merge Log"),
    *("GL Entry", "Payment Ledger Entry", "Stock Ledger Entry"),
)
MAPPERS = {
    "Sales Order": "erpnext.selling.doctype.sales_order.sales_order",
    "Delivery Note": "erpnext.stock.doctype.delivery_note.delivery_note",
    "Sales Invoice": "erpnext.accounts.doctype.sales_invoice.sales_invoice",
    "POS Invoice": "erpnext.accounts.doctype.pos_invoice.pos_invoice",
    "Purchase Order": "erpnext.buying.doctype.purchase_order.purchase_order",
    "Purchase Invoice": "erpnext.accounts.doctype.purchase_invoice.purchase_invoice",
}


@contextmanager
def temporary_documents():
    """Delete the POSTED_DOCTYPES rows created in the block. Metrics read on another connection, so tests commit."""
    started_at = now()
    try:
        yield
    finally:
        frappe.db.rollback()
        for doctype in POSTED_DOCTYPES:
            names = frappe.get_all(doctype, {"creation": (">=", started_at)}, pluck="name") or [""]
            for field in frappe.get_meta(doctype).get_table_fields():
                frappe.db.delete(field.options, {"parenttype": doctype, "parent": ("in", names)})
            frappe.db.delete(doctype, {"name": ("in", names)})
        frappe.db.commit()


def insert_document(doctype, **fields):
    return frappe.get_doc({"doctype": doctype, **fields}).insert()


def submit_document(doctype, **fields):
    return insert_document(doctype, **{"company": COMPANY, **fields}).submit()


def submit_mapped(source, mapper, qty=None, rate=None, **fields):
    """Submit what ERPNext's function `mapper` makes of `source`, with `qty` and `rate` on its first row."""
    document = frappe.get_attr(f"{MAPPERS[source.doctype]}.{mapper}")(source.name).update(fields)
    row = document.items[0]
    if qty is not None:
        row.qty = qty
        row.received_qty = qty if document.doctype == "Purchase Invoice" else 0
    if rate is not None:
        row.update({"rate": rate, "price_list_rate": rate, "discount_amount": 0, "margin_rate_or_amount": 0})
    return document.insert().submit()


def submit_delivery(source, qty=None):
    return submit_mapped(source, "make_delivery_note", qty)


def submit_invoice(source, qty=None, **fields):
    return submit_mapped(source, "make_sales_invoice", qty, **fields)


def submit_return(source, qty, rate=None, **fields):
    return submit_mapped(source, "make_sales_return", -qty, rate, **fields)


def create_item(is_stock_item=1, **fields):
    fields |= {"item_group": "Products", "stock_uom": "Nos", "is_stock_item": is_stock_item}
    return insert_document("Item", item_code=f"TEST-{frappe.generate_hash(length=8)}", **fields).name


class Trade:
    """A new customer and a new stock item. Unless a row says otherwise, that item sells for 100."""

    def __init__(self):
        name = f"Customer {frappe.generate_hash(length=8)}"
        self.customer = insert_document("Customer", customer_name=name, customer_group="Dealers", territory="East").name
        self.item_code = create_item(uoms=[{"uom": "Box", "conversion_factor": 5}])

    def receive_stock(self, *layers, item_code=None):
        """Receive FIFO `layers` of (quantity, rate), dated before any sale."""
        row = {"item_code": item_code or self.item_code, "t_warehouse": WAREHOUSE}
        rows = [row | {"qty": qty, "basic_rate": rate} for qty, rate in layers]
        dated = {"set_posting_time": 1, "posting_date": add_days(today(), -3)}
        submit_document("Stock Entry", stock_entry_type="Material Receipt", items=rows, **dated)

    def create_bundle(self, *components):
        """Return a new bundle of `components`, which are (item code, quantity)."""
        bundle = create_item(is_stock_item=0)
        rows = [{"item_code": item_code, "qty": qty} for item_code, qty in components]
        insert_document("Product Bundle", new_item_code=bundle, items=rows)
        return bundle

    def build_row(self, qty, **fields):
        return {"item_code": self.item_code, "qty": qty, "rate": 100, "warehouse": WAREHOUSE, **fields}

    def build_sale(self, doctype, qty, row=None, **fields):
        rows = [self.build_row(qty, **row or {})]
        header = {"company": COMPANY, "customer": self.customer, "currency": "USD", "delivery_date": today()}
        return frappe.get_doc({"doctype": doctype, "items": rows, **header, **fields})

    def submit_sale(self, doctype, qty, row=None, **fields):
        return self.build_sale(doctype, qty, row, **fields).insert().submit()

    def order_drop_shipment(self, qty, bundle=None):
        """Return a Sales Order and its Purchase Order, which has the item or the bundle's components at 70 a unit."""
        shipping = {"delivered_by_supplier": 1, "supplier": SUPPLIER}
        order = self.submit_sale("Sales Order", qty, shipping | {"item_code": bundle or self.item_code})
        link = "sales_order_packed_item" if bundle else "sales_order_item"
        common = {"rate": 70, "delivered_by_supplier": 1, "sales_order": order.name, "product_bundle": bundle}
        rows = [
            self.build_row(row.qty, item_code=row.item_code, **common, **{link: row.name})
            for row in order.packed_items or order.items
        ]
        fields = {"supplier": SUPPLIER, "customer": self.customer, "currency": "USD", "schedule_date": today()}
        return order, submit_document("Purchase Order", items=rows, **fields)
