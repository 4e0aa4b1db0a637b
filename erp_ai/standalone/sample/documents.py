"""Builders for the sample's transactions. A link may hold the linked document itself until `plan` names it."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from erp_ai.standalone.sample.masters import (
    BOXES,
    COMPANIES,
    CUSTOMERS,
    ITEMS,
    MAIN,
    SUPPLIERS,
    Company,
    Doc,
    exchange_rate,
)

CENT = Decimal("0.01")
ORDERS = ("Quotation", "Sales Order", "Purchase Order")
Quantities = dict[str, int]


def date_of(doc: Doc) -> date:
    day: date = doc.get("posting_date") or doc["transaction_date"]
    return day


def header(doctype: str, company: Company, day: date) -> Doc:
    field = "transaction_date" if doctype in ORDERS else "posting_date"
    return {"doctype": doctype, "docstatus": 1, "company": company.name, field: day}


def sale(doctype: str, day: date, customer: str, items: Quantities, company: Company = MAIN, **fields: Any) -> Doc:
    """A quotation, order, delivery note or invoice. Exports carry no tax."""
    party = CUSTOMERS[customer]
    doc: Doc = _trade(doctype, company, day, party.currency or company.currency) | {
        "party_name" if doctype == "Quotation" else "customer": customer,
        "customer_name": customer,
        "territory": party.territory,
        "customer_group": party.group,
    }
    if doctype != "Quotation":
        doc["sales_team"] = [{"sales_person": party.sales_person, "allocated_percentage": 100}]
    if doctype == "Sales Invoice":
        doc["debit_to"] = company.own(party.account)
    doc |= fields
    for code, qty in items.items():
        row = _line(doc, code, qty, ITEMS[code].price)
        row["income_account"] = company.own("Service" if code == "SERVICE" else "Sales")
        doc["items"].append(row | {"delivery_date": doc.get("delivery_date")})
    return total(doc, company.tax_percent if doc["currency"] == company.currency else 0)


def purchase(doctype: str, day: date, supplier: str, items: Quantities, company: Company = MAIN, **fields: Any) -> Doc:
    """An order, receipt or invoice. Bikes and helmets cost more in odd months, which gives FIFO something to do."""
    doc = _trade(doctype, company, day, fields.get("currency", company.currency))
    doc |= {"supplier": supplier, "supplier_name": supplier, "supplier_group": SUPPLIERS[supplier]}
    if doctype == "Purchase Invoice":
        doc["credit_to"] = company.own("Creditors")
    doc |= fields
    for code, qty in items.items():
        cost = ITEMS[code].cost
        cost += cost // 25 * (day.month % 2) * (ITEMS[code].group != "Raw Material")
        doc["items"].append(_line(doc, code, qty, cost) | {"schedule_date": doc.get("schedule_date")})
    return total(doc)


def charge(invoice: Doc, title: str, amount: int, account: str, cost_center: str = "Main") -> Doc:
    """Give an empty invoice one line that is no item: an opening balance or a bill for services."""
    company = COMPANIES[invoice["company"]]
    side = "income_account" if invoice["doctype"] == "Sales Invoice" else "expense_account"
    row = {"item_name": title, "description": title, "uom": "Nos", "stock_uom": "Nos", "conversion_factor": 1}
    row |= {"qty": 1, "rate": Decimal(amount), side: company.own(account), "cost_center": company.own(cost_center)}
    return total(invoice | {"items": [row], "update_stock": 0})


def follow(earlier: Doc, doctype: str, day: date, qty: int | None = None, **fields: Any) -> Doc:
    """The next document of a chain, or a return, at the earlier one's prices. `qty` takes part of the first line."""
    kept = {key: value for key, value in earlier.items() if key not in ("transaction_date", "delivery_date")}
    company = COMPANIES[earlier["company"]]
    doc = kept | _trade(doctype, company, day, earlier["currency"]) | {"conversion_rate": earlier["conversion_rate"]}
    doc |= {"customer": doc.pop("party_name")} if "party_name" in doc else {}
    if doctype == "Sales Invoice":
        doc["debit_to"] = company.own(CUSTOMERS[doc["customer"]].account)
    elif doctype == "Purchase Invoice":
        doc["credit_to"] = company.own("Creditors")
    if doctype == earlier["doctype"]:
        doc |= {"is_return": 1, "return_against": earlier, "due_date": day}
    elif "update_stock" in doc:
        doc["update_stock"] = 0
    doc |= fields
    for row in earlier["items"][: 1 if qty else None]:
        links = {
            ("Quotation", "Sales Order"): {"prevdoc_docname": earlier, "quotation_item": row},
            ("Sales Order", "Delivery Note"): {"against_sales_order": earlier, "so_detail": row},
            ("Delivery Note", "Sales Invoice"): {
                "delivery_note": earlier,
                "dn_detail": row,
                "sales_order": row.get("against_sales_order"),
            },
            ("Sales Invoice", "Sales Invoice"): {"sales_invoice_item": row},
            ("Purchase Order", "Purchase Receipt"): {"purchase_order": earlier, "purchase_order_item": row},
            ("Purchase Receipt", "Purchase Invoice"): {
                "purchase_receipt": earlier,
                "pr_detail": row,
                "po_detail": row.get("purchase_order_item"),
            },
            ("Purchase Invoice", "Purchase Invoice"): {"purchase_invoice_item": row},
        }[earlier["doctype"], doctype]
        doc["items"].append(row | links | {"qty": qty or row["qty"], "delivery_date": doc.get("delivery_date")})
    return total(doc, earlier["taxes"][0]["rate"] if earlier["taxes"] else 0)


def total(doc: Doc, tax_percent: int = 0) -> Doc:
    """Fill in the amounts that ERPNext would."""
    kept = 1 - Decimal(doc.get("additional_discount_percentage", 0)) / 100
    for row in doc["items"]:
        row["stock_qty"] = row["qty"] * row["conversion_factor"]
        row["amount"] = row["qty"] * row["rate"]
        row |= {"net_rate": row["rate"] * kept, "net_amount": row["amount"] * kept}
        _in_company_currency(doc, row, "rate", "amount", "net_rate", "net_amount")
    doc["total_qty"] = sum(row["qty"] for row in doc["items"])
    doc["net_total"] = sum(row["net_amount"] for row in doc["items"]) + Decimal(0)
    doc["total_taxes_and_charges"] = (doc["net_total"] * tax_percent / 100).quantize(CENT)
    doc["grand_total"] = doc["net_total"] + doc["total_taxes_and_charges"]
    _in_company_currency(doc, doc, "net_total", "total_taxes_and_charges", "grand_total")
    account = COMPANIES[doc["company"]].own("Sales Tax")
    tax = {"charge_type": "On Net Total", "account_head": account, "description": "Sales tax", "rate": tax_percent}
    doc["taxes"] = [tax] if tax_percent else []
    return doc


def party_account(doc: Doc) -> tuple[str, str]:
    """The receivable or payable account of a document's party, and its currency."""
    company = COMPANIES[doc["company"]]
    account = CUSTOMERS[doc["customer"]].account if "customer" in doc else "Creditors"
    return company.own(account), "EUR" if account == "Debtors EUR" else company.currency


def owed(doc: Doc) -> Decimal:
    """A document's total in the currency of its party's account."""
    amount: Decimal = doc["grand_total" if party_account(doc)[1] == doc["currency"] else "base_grand_total"]
    return amount


def payment(doc: Doc, day: date, percent: int = 100, *, allocated: bool = True) -> Doc:
    """Money for an invoice or, as an advance, for an order."""
    company = COMPANIES[doc["company"]]
    account, currency = party_account(doc)
    amount = (owed(doc) * percent / 100).quantize(CENT)
    rate = exchange_rate(currency, company, day)
    base, bank = (amount * rate).quantize(CENT), company.own("Bank Account")
    receiving = "customer" in doc
    reference = {"reference_doctype": doc["doctype"], "reference_name": doc, "allocated_amount": amount}
    return header("Payment Entry", company, day) | {
        "payment_type": "Receive" if receiving else "Pay",
        "party_type": "Customer" if receiving else "Supplier",
        "party": doc["customer" if receiving else "supplier"],
        "paid_from": account if receiving else bank,
        "paid_to": bank if receiving else account,
        "paid_from_account_currency": currency,
        "paid_to_account_currency": company.currency,
        "source_exchange_rate": rate,
        "target_exchange_rate": 1,
        "paid_amount": amount,
        "received_amount": base,
        "base_paid_amount": base,
        "base_received_amount": base,
        "unallocated_amount": 0 if allocated else amount,
        "reference_no": f"TRF-{day:%y%m%d}",
        "reference_date": day,
        "references": [reference] if allocated else [],
    }


def journal(day: date, remark: str, debits: dict[str, int], credit: str, company: Company = MAIN) -> Doc:
    amount = sum(debits.values())
    rows = [
        {
            "account": company.own(account),
            "cost_center": company.own("Marketing" if account == "Marketing Expenses" else "Main"),
            **dict.fromkeys(("debit", "debit_in_account_currency"), max(value, 0)),
            **dict.fromkeys(("credit", "credit_in_account_currency"), max(-value, 0)),
        }
        for account, value in (debits | {credit: -amount}).items()
    ]
    totals = {"total_debit": amount, "total_credit": amount}
    return header("Journal Entry", company, day) | {"user_remark": remark, "accounts": rows, **totals}


def _trade(doctype: str, company: Company, day: date, currency: str) -> Doc:
    doc = header(doctype, company, day) | {
        "currency": currency,
        "conversion_rate": exchange_rate(currency, company, day),
        "disable_rounded_total": 1,
        "items": [],
    }
    if doctype.endswith("Invoice"):
        doc |= {"due_date": day + timedelta(30), "update_stock": 1, "is_opening": "No"}
    return doc


def _line(doc: Doc, code: str, qty: int, price: int) -> Doc:
    company, item, factor = COMPANIES[doc["company"]], ITEMS[code], BOXES.get(code, 1)
    return {
        "item_code": code,
        "item_name": item.title,
        "item_group": item.group,
        "qty": qty,
        "uom": "Box" if code in BOXES else item.uom,
        "stock_uom": item.uom,
        "conversion_factor": factor,
        "rate": (price * factor / doc["conversion_rate"]).quantize(1),
        "warehouse": company.own("Finished Goods" if code == "BIKE-CITY" else "Stores"),
        "cost_center": company.own("Workshop" if code == "SERVICE" else "Main"),
        "project": doc.get("project"),
    }


def _in_company_currency(doc: Doc, row: Doc, *fields: str) -> None:
    row |= {f"base_{field}": (row[field] * doc["conversion_rate"]).quantize(CENT) for field in fields}
