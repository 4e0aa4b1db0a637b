"""Post the plan without ERPNext: the ledger rows, balances and statuses that submitting each document leaves."""

from collections import defaultdict, deque
from datetime import date
from decimal import Decimal

from erp_ai.standalone.sample.documents import CENT, date_of, owed, party_account
from erp_ai.standalone.sample.masters import BUNDLES, COMPANIES, NOT_STOCKED, Doc, fiscal_year

ZERO = Decimal(0)
# The field of a line that points at an order's line, and what it adds to there.
FULFILS = {
    "Delivery Note": ("so_detail", "delivered_qty", "qty"),
    "Sales Invoice": ("so_detail", "billed_amt", "amount"),
    "Purchase Receipt": ("purchase_order_item", "received_qty", "qty"),
    "Purchase Invoice": ("po_detail", "billed_amt", "amount"),
}


def post(docs: list[Doc], today: date) -> list[Doc]:
    """The documents with their derived fields, followed by their ledgers. Cancelled documents leave no entries."""
    books = Books(docs)
    for doc in docs:
        if doc.get("docstatus") == 1:
            books.submit(doc)
    for doc in docs:
        if "docstatus" in doc:
            doc["status"] = books.status(doc, today)
    return [*docs, *books.entries, *books.bins.values()]


class Books:
    def __init__(self, docs: list[Doc]) -> None:
        self.named = {doc["name"]: doc for doc in docs}
        self.lines = {row["name"]: row for doc in docs for row in doc.get("items", []) if "name" in row}
        self.entries: list[Doc] = []
        self.bins: dict[tuple[str, str], Doc] = {}
        self.fifo: dict[tuple[str, str], deque[Decimal]] = defaultdict(deque)

    def submit(self, doc: Doc) -> None:
        doctype = doc["doctype"]
        if doctype in FULFILS:
            link, counter, field = FULFILS[doctype]
            for row in doc["items"]:
                if ordered := self.lines.get(row.get(link)):
                    ordered[counter] = ordered.get(counter, 0) + row[field]
            if doc.get("update_stock", 1):
                move = self._ship if "customer" in doc else self._receive
                move(doc)
        match doctype:
            case "Sales Invoice" | "Purchase Invoice":
                self._invoice(doc)
            case "Sales Order":
                for quotation in {row["prevdoc_docname"] for row in doc["items"] if "prevdoc_docname" in row}:
                    self.named[quotation]["status"] = "Ordered"
            case "Payment Entry":
                self._payment(doc)
            case "Journal Entry":
                self._journal(doc)
            case "Stock Entry":
                self._manufacture(doc)
            case "Stock Reconciliation":
                self._recount(doc)
            case "Period Closing Voucher":
                self._close(doc)

    def status(self, doc: Doc, today: date) -> str:
        if doc["docstatus"] != 1:
            return "Cancelled" if doc["docstatus"] else "Draft"
        match doc["doctype"]:
            case "Sales Invoice" | "Purchase Invoice":
                if doc.get("is_return"):
                    return "Return"
                if not doc["outstanding_amount"]:
                    return str(doc.get("status", "Paid"))
                if doc["due_date"] < today:
                    return "Overdue"
                return "Partly Paid" if doc["outstanding_amount"] < owed(doc) else "Unpaid"
            case "Sales Order":
                return _order_status(doc, "delivered", "To Deliver")
            case "Purchase Order":
                return _order_status(doc, "received", "To Receive")
            case "Delivery Note" | "Purchase Receipt":
                billed = {row.get("delivery_note") or row.get("purchase_receipt") for row in self.lines.values()}
                return "Completed" if doc["name"] in billed else "To Bill"
            case "Work Order":
                made = doc.get("produced_qty", 0)
                return "Completed" if made == doc["qty"] else "In Process" if made else "Not Started"
        return str(doc.get("status", "Open" if doc["doctype"] == "Quotation" else "Submitted"))

    def _invoice(self, doc: Doc) -> None:
        sign = 1 if "customer" in doc else -1
        against = doc["name"] if doc.get("update_outstanding_for_self", 1) else doc["return_against"]
        doc["party_account_currency"] = party_account(doc)[1]
        doc["outstanding_amount"] = ZERO
        if not doc.get("is_return") and doc["is_opening"] != "Yes":
            amounts = dict.fromkeys(("payment_amount", "outstanding"), doc["grand_total"])
            amounts["base_payment_amount"] = doc["base_grand_total"]
            doc["payment_schedule"] = [{"due_date": doc["due_date"], "invoice_portion": 100, **amounts}]
        self._owe(doc, self.named[against], doc["base_grand_total"], owed(doc))
        if against != doc["name"]:
            self.named[against]["status"] = "Credit Note Issued" if sign > 0 else "Debit Note Issued"
        stock = "Stock In Hand" if doc["update_stock"] else "Stock Received But Not Billed"
        for row in doc["items"]:
            account = row.get("income_account") or row.get("expense_account") or _own(doc, stock)
            self._book(doc, account, -sign * row["base_net_amount"], row)
        self._book(doc, _own(doc, "Sales Tax"), -doc["base_total_taxes_and_charges"])

    def _payment(self, doc: Doc) -> None:
        against = next((self.named[row["reference_name"]] for row in doc["references"]), doc)
        if not against["doctype"].endswith("Invoice"):
            against["advance_paid"] = doc["paid_amount"]
            against = doc
        sign = 1 if doc["payment_type"] == "Receive" else -1
        # A foreign account is cleared at the invoice's rate; the rest is an exchange gain or loss.
        rate = against["conversion_rate"] if doc["source_exchange_rate"] != 1 else 1
        cleared = (doc["paid_amount"] * rate).quantize(CENT)
        self._owe(doc, against, -cleared, -doc["paid_amount"])
        self._book(doc, _own(doc, "Bank Account"), sign * doc["base_paid_amount"])
        self._book(doc, _own(doc, "Exchange Gain/Loss"), sign * (cleared - doc["base_paid_amount"]))

    def _journal(self, doc: Doc) -> None:
        for row in doc["accounts"]:
            amount = Decimal(row["debit"] - row["credit"])
            if "party" in row:
                self._owe(doc, self.named[row["reference_name"]], amount, amount)
            else:
                self._book(doc, row["account"], amount, row)

    def _close(self, doc: Doc) -> None:
        balances: dict[str, Decimal] = defaultdict(Decimal)
        for entry in self.entries:
            if entry["doctype"] == "GL Entry" and entry["company"] == doc["company"]:
                balances[entry["account"]] += entry["debit"] - entry["credit"]
        closed = {name: value for name, value in balances.items() if self.named[name]["report_type"] != "Balance Sheet"}
        for account, balance in closed.items():
            self._book(doc, account, -balance)
        self._book(doc, doc["closing_account_head"], sum(closed.values(), ZERO))

    def _owe(self, doc: Doc, against: Doc, base: Decimal, amount: Decimal) -> None:
        """Add to what is owed on `against`, an invoice or a payment on account."""
        party = against.get("customer") or against.get("supplier") or against["party"]
        receivable = self.named[party]["doctype"] == "Customer"
        account = against.get("debit_to") or against.get("credit_to") or against["paid_from"]
        who = {"party_type": self.named[party]["doctype"], "party": party}
        self._book(doc, account, base if receivable else -base, who)
        against["outstanding_amount"] = against.get("outstanding_amount", 0) + amount
        self._enter(
            "Payment Ledger Entry",
            doc,
            who
            | {
                "account": account,
                "account_type": self.named[account]["account_type"],
                "account_currency": self.named[account]["account_currency"],
                "against_voucher_type": against["doctype"],
                "against_voucher_no": against["name"],
                "due_date": doc.get("due_date"),
                "amount": base,
                "amount_in_account_currency": amount,
            },
        )

    def _ship(self, doc: Doc) -> None:
        doc["packed_items"] = []
        for row in doc["items"]:
            code, qty = row["item_code"], row["stock_qty"]
            parts = [
                row | {"item_code": part, "stock_qty": qty * count, "qty": qty * count, "parent_item": code}
                for part, count in BUNDLES.get(code, {}).items()
            ]
            for part in parts or ([] if code in NOT_STOCKED else [row]):
                sold = self.lines.get(row.get("sales_invoice_item"), {})
                value = self._move(doc, part, part["warehouse"], -part["stock_qty"], sold.get("incoming_rate"))
                part["incoming_rate"] = -value / part["stock_qty"]
                self._book(doc, _own(doc, "Stock In Hand"), value)
                self._book(doc, _own(doc, "Cost of Goods Sold"), -value, row)
            doc["packed_items"] += [part | {"name": None, "parent_detail_docname": row["name"]} for part in parts]

    def _receive(self, doc: Doc) -> None:
        for row in doc["items"]:
            value = self._move(doc, row, row["warehouse"], row["stock_qty"], row["base_net_amount"] / row["stock_qty"])
            if doc["doctype"] == "Purchase Receipt":
                self._book(doc, _own(doc, "Stock In Hand"), value)
                self._book(doc, _own(doc, "Stock Received But Not Billed"), -value)

    def _manufacture(self, doc: Doc) -> None:
        *used, made = doc["items"]
        for row in used:
            row["amount"] = -self._move(doc, row, row["s_warehouse"], -row["qty"])
        made["amount"] = sum(row["amount"] for row in used)
        self._move(doc, made, made["t_warehouse"], made["qty"], made["amount"] / made["qty"])
        work = self.named[doc["work_order"]]
        work["produced_qty"] = work.get("produced_qty", 0) + made["qty"]

    def _recount(self, doc: Doc) -> None:
        for row in doc["items"]:
            row["current_qty"] = len(self.fifo[row["item_code"], row["warehouse"]])
            value = self._move(doc, row, row["warehouse"], row["qty"] - row["current_qty"])
            self.entries[-1]["actual_qty"] = 0  # As in ERPNext: a count records the new balance, not a movement.
            self._book(doc, _own(doc, "Stock In Hand"), value)
            self._book(doc, doc["expense_account"], -value)

    def _move(self, doc: Doc, row: Doc, warehouse: str, qty: int, rate: Decimal | None = None) -> Decimal:
        """Take stock in at `rate`, or out at its first-in cost. Gives the change in value."""
        key = row["item_code"], warehouse
        units = self.fifo[key]
        if qty > 0:
            units.extend([rate or ZERO] * qty)
            value = (qty * (rate or ZERO)).quantize(CENT)
        else:
            value = -sum((units.popleft() for _ in range(-qty)), ZERO).quantize(CENT)
        worth = self.bins.get(key, {}).get("stock_value", ZERO) + value
        balance = {"item_code": key[0], "warehouse": warehouse, "stock_uom": self.named[key[0]]["stock_uom"]}
        balance |= {"stock_value": worth, "valuation_rate": round(worth / len(units), 6) if units else 0}
        self.bins[key] = balance | {"doctype": "Bin", "name": " in ".join(key), "actual_qty": len(units)}
        self._enter(
            "Stock Ledger Entry",
            doc,
            balance
            | {
                "voucher_detail_no": row["name"],
                "posting_datetime": f"{date_of(doc)} {doc['posting_time']}",
                "creation": f"{date_of(doc)} {doc['posting_time']}.{len(self.entries):06}",
                "actual_qty": qty,
                "qty_after_transaction": len(units),
                "stock_value_difference": value,
                "batch_no": row.get("batch_no"),
            },
        )
        return value

    def _book(self, doc: Doc, account: str, debit: Decimal, row: Doc | None = None) -> None:
        if debit:
            tags = {field: (row or {}).get(field) for field in ("party_type", "party", "cost_center", "project")}
            if self.named[account]["report_type"] == "Profit and Loss":
                tags["cost_center"] = tags["cost_center"] or _own(doc, "Main")
            self._enter(
                "GL Entry",
                doc,
                tags
                | {
                    "account": account,
                    "debit": max(debit, ZERO),
                    "credit": max(-debit, ZERO),
                    "is_opening": doc.get("is_opening", "No"),
                    "fiscal_year": fiscal_year(date_of(doc))["name"],
                },
            )

    def _enter(self, ledger: str, doc: Doc, fields: Doc) -> None:
        voucher = {"voucher_type": doc["doctype"], "voucher_no": doc["name"], "company": doc["company"]}
        name = f"{ledger[0]}LE-{len(self.entries) + 1:05}"
        self.entries.append({"doctype": ledger, "name": name, "posting_date": date_of(doc), **voucher, **fields})


def _own(doc: Doc, record: str) -> str:
    return COMPANIES[doc["company"]].own(record)


def _order_status(order: Doc, moved: str, waiting: str) -> str:
    """Also notes on the order how much of it has been moved and billed."""
    rows = order["items"]
    ordered = sum(row["qty"] for row in rows)
    order[f"per_{moved}"] = round(100 * sum(row.get(f"{moved}_qty", 0) for row in rows) / ordered, 3)
    order["per_billed"] = round(100 * sum(row.get("billed_amt", 0) for row in rows) / order["net_total"], 3)
    left = waiting if order[f"per_{moved}"] < 100 else ""
    if order["per_billed"] < 100:
        left = f"{left} and Bill" if left else "To Bill"
    return str(order.get("status", left or "Completed"))
