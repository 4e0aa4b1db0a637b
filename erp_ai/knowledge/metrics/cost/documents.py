"""Load the invoice and delivery rows that belong to the same sales, and allocate their costs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from erp_ai.knowledge.metrics.amounts import ZERO
from erp_ai.knowledge.metrics.cost import drop_shipping
from erp_ai.knowledge.metrics.cost.allocation import InvoiceRow, Movement, RowCost, allocate_costs, rescale_part_billing
from erp_ai.knowledge.metrics.cost.ledgers import Ledger
from erp_ai.knowledge.metrics.cost.lookup import Row, fetch_rows, get_timestamp
from erp_ai.knowledge.metrics.cost.returns import Sale, allocate_returns, allocate_unlinked_returns
from erp_ai.knowledge.metrics.sums import Reader

_COLUMNS = """line.name, line.parent, line.idx, line.stock_qty, line.so_detail, line.dn_detail,
    line.item_code, line.amount, doc.posting_date, doc.posting_time, doc.company, doc.customer"""
INVOICE_ROWS = f"""SELECT {_COLUMNS}, line.sales_invoice_item,
    line.delivered_by_supplier, doc.update_stock, doc.is_debit_note, doc.return_against
FROM `tabSales Invoice Item` line JOIN `tabSales Invoice` doc ON doc.name = line.parent WHERE doc.docstatus = 1"""
DELIVERY_ROWS = f"""SELECT {_COLUMNS}, line.si_detail
FROM `tabDelivery Note Item` line JOIN `tabDelivery Note` doc ON doc.name = line.parent WHERE doc.docstatus = 1"""
_IS_RETURN = "AND doc.is_return = 1 AND line.stock_qty < 0"
_IS_UNLINKED = "AND COALESCE(line.so_detail, '') = '' AND COALESCE(line.dn_detail, '') = ''"
CREDIT_ROWS = f"{INVOICE_ROWS} {_IS_RETURN} AND doc.update_stock = 0"
RETURN_ROWS = f"{DELIVERY_ROWS} {_IS_RETURN}"
UNLINKED_CREDIT_ROWS = f"{CREDIT_ROWS} {_IS_UNLINKED} AND COALESCE(doc.return_against, '') = ''"
UNLINKED_RETURN_ROWS = f"{RETURN_ROWS} {_IS_UNLINKED} AND COALESCE(line.si_detail, '') = ''"
ORDER_ROWS = "SELECT name, stock_qty, amount FROM `tabSales Order Item` WHERE docstatus = 1"
DROP_SHIPPING_NOTE = "the cost of drop-shipped goods needs {}, which you may not read"


def read_row_costs(ledger: Ledger, row_names: Iterable[str]) -> dict[str, RowCost]:
    """Return the cost of each Sales Invoice Item in `row_names`."""
    documents, readable = _Documents(ledger.reader), ledger.reader.readable
    documents.load_rows(row_names)
    unlinked = documents.load_unlinked_returns()
    rows, movements = documents.group_invoice_rows(), documents.group_movements(ledger)
    drop_shipped = {row.so_detail for row in documents.invoices.values() if row.delivered_by_supplier}
    if drop_shipped and (missing := drop_shipping.REQUIRED_DOCTYPES - readable):
        ledger.reader.notes.append(DROP_SHIPPING_NOTE.format(" and ".join(sorted(missing))))
    else:
        bills = drop_shipping.read_bills(ledger.reader, drop_shipped)
        if "Sales Order" in readable:
            bills |= drop_shipping.read_bundle_bills(ledger.reader, drop_shipped - bills.keys(), ledger.precision)
        for order_row, billed in bills.items():
            movements[order_row] += billed
    if "Sales Order" in readable:
        billed_in_parts = (key for key, each in rows.items() if sum(row.quantity > 0 for row in each) > 1)
        for ordered in fetch_rows(ledger.reader, ORDER_ROWS, "name", billed_in_parts):
            delivered_quantity = sum((movement.quantity for movement in movements[ordered.name]), ZERO)
            rescale_part_billing(rows[ordered.name], max(ordered.stock_qty, delivered_quantity), ordered.amount)
    if "Delivery Note" not in readable:  # an unlinked credit can be for any return that the user cannot read
        for name, row in unlinked.items():
            movements[name].append(Movement(name, get_timestamp(row), row.stock_qty, None))
    sales = {
        key: Sale(rows[key], sorted(movements[key], key=lambda each: each.posted_at)) for key in {*rows, *movements}
    }
    for sale in sales.values():
        allocate_returns(sale, ledger.precision)
    for sale_keys in documents.group_sale_keys(unlinked.values()):
        allocate_unlinked_returns([sales[key] for key in sale_keys], unlinked.keys(), ledger.precision)
    costs: dict[str, RowCost] = {}
    for sale in sales.values():
        costs |= allocate_costs(sale.rows, sale.movements, ledger.precision)
    return costs


@dataclass
class _Documents:
    """A sale is an order row, or else a delivery row or an invoice row, with every row that derives from it."""

    reader: Reader
    invoices: dict[str, Row] = field(default_factory=dict)
    deliveries: dict[str, Row] = field(default_factory=dict)
    requested: dict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))
    visited: set[str] = field(default_factory=set)  # the invoice rows whose links were followed

    def load_rows(self, row_names: Iterable[str]) -> None:
        """Follow the links of `row_names` in both directions until no row is new. Each column has an index."""
        self._add_rows(self.invoices, self._fetch_new_rows(INVOICE_ROWS, "line.name", row_names))
        self._follow_links()

    def load_unlinked_returns(self) -> dict[str, Row]:
        """Return the credit and return rows that name no original and can match a loaded row, by name.

        Every other credit and return of their customer and item is loaded too, so the match is the same in any period.
        """
        loaded = [row for row in (*self.invoices.values(), *self.deliveries.values()) if row.stock_qty < 0]
        unlinked = self._fetch_same_item(UNLINKED_CREDIT_ROWS, loaded)
        unlinked += self._fetch_same_item(UNLINKED_RETURN_ROWS, loaded)
        if unlinked:
            self._add_rows(self.invoices, self._fetch_same_item(CREDIT_ROWS, unlinked))
            self._add_rows(self.deliveries, self._fetch_same_item(RETURN_ROWS, unlinked))
            self._follow_links()
        return {row.name: row for row in unlinked}

    def group_sale_keys(self, rows: Iterable[Row]) -> Iterable[set[str]]:
        """Return the keys of the sales of each customer and item in `rows`. Call `group_movements` first."""
        groups: dict[tuple[str, ...], set[str]] = {_get_item_key(row): set() for row in rows}
        for row in (*self.invoices.values(), *self.deliveries.values()):
            if (item_key := _get_item_key(row)) in groups:
                groups[item_key].add(row.sale_key)
        return groups.values()

    def _fetch_same_item(self, select: str, rows: Sequence[Row]) -> list[Row]:
        """Return the rows of `select` that have the company, customer and item of any of `rows`."""
        item_keys = set(map(_get_item_key, rows))
        fetched = fetch_rows(self.reader, select, "doc.customer", (row.customer for row in rows))
        return [row for row in fetched if _get_item_key(row) in item_keys]

    def _follow_links(self) -> None:
        row_count = 0
        while row_count < (row_count := len(self.invoices) + len(self.deliveries)):
            invoices = [row for name, row in self.invoices.items() if name not in self.visited]
            self.visited.update(self.invoices)
            linked = [*invoices, *self.deliveries.values()]
            orders = {row.so_detail for row in linked}
            self._add_rows(self.deliveries, self._fetch_new_rows(DELIVERY_ROWS, "line.so_detail", orders))
            sources = {row.dn_detail for row in linked} - self.deliveries.keys()
            self._add_rows(self.deliveries, self._fetch_new_rows(DELIVERY_ROWS, "line.name", sources))
            self._add_rows(self.deliveries, self._fetch_new_rows(DELIVERY_ROWS, "line.si_detail", self.invoices))
            self._add_rows(self.deliveries, self._fetch_new_rows(DELIVERY_ROWS, "line.dn_detail", self.deliveries))
            self._add_rows(self.invoices, self._fetch_new_rows(INVOICE_ROWS, "line.so_detail", orders))
            self._add_rows(self.invoices, self._fetch_new_rows(INVOICE_ROWS, "line.dn_detail", self.deliveries))
            sources = {row.si_detail for row in self.deliveries.values()} - self.invoices.keys()
            self._add_rows(self.invoices, self._fetch_new_rows(INVOICE_ROWS, "line.name", sources))
            self._load_credits(invoices)

    def group_invoice_rows(self) -> dict[str, list[InvoiceRow]]:
        """Return the invoice rows of each sale, in posting order."""
        rows = sorted(self.invoices.values(), key=_get_posting_order)
        built = {row.name: _build_invoice_row(row) for row in rows}
        first_rows = {(row.parent, row.item_code): row.name for row in reversed(rows) if built[row.name].quantity > 0}
        sales = defaultdict(list)
        for row in rows:
            root = row
            if built[row.name].quantity <= 0:
                name = row.sales_invoice_item or first_rows.get((row.return_against, row.item_code), "")
                if name in built and built[name].quantity > 0:
                    built[row.name].original, root = built[name], self.invoices[name]
            row.sale_key = self._get_sale_key(root)
            sales[row.sale_key].append(built[row.name])
        return sales

    def group_movements(self, ledger: Ledger) -> dict[str, list[Movement]]:
        """Return the stock movements of each sale. Call `group_invoice_rows` first."""
        movements = defaultdict(list)
        deliveries = sorted(self.deliveries.values(), key=_get_posting_order)
        costs = ledger.read_costs("Delivery Note", deliveries)
        for row in deliveries:
            links = row.si_detail or "", row.dn_detail or ""
            rate = row.amount / row.stock_qty if row.stock_qty else ZERO
            row.sale_key = self._get_sale_key(row)
            movement = Movement(row.name, get_timestamp(row), row.stock_qty, costs.get(row.name), *links, rate)
            movements[row.sale_key].append(movement)
        invoices = [row for row in self.invoices.values() if _moves_stock(row)]
        costs = ledger.read_costs("Sales Invoice", invoices)
        for row in invoices:
            if row.name in costs or not row.delivered_by_supplier:
                movements[row.sale_key].append(
                    Movement(row.name, get_timestamp(row), row.stock_qty, costs.get(row.name))
                )
        return movements

    def _load_credits(self, invoices: Sequence[Row]) -> None:
        """Add the credit and debit notes of `invoices`, and their originals. Rows of other items are left out."""
        credited = {(row.return_against, row.item_code) for row in invoices}
        originals = fetch_rows(self.reader, INVOICE_ROWS, "doc.name", (name for name, _ in credited))
        self._add_rows(self.invoices, (row for row in originals if (row.parent, row.item_code) in credited))
        items = {(row.parent, row.item_code) for row in invoices}
        credits = fetch_rows(self.reader, INVOICE_ROWS, "doc.return_against", (name for name, _ in items))
        self._add_rows(self.invoices, (row for row in credits if (row.return_against, row.item_code) in items))

    def _get_sale_key(self, row: Row) -> str:
        for _ in range(2):  # a credit note can link to a return, which links to the delivery
            row = self.deliveries.get(row.dn_detail, row)
        return str(row.so_detail or getattr(row, "si_detail", "") or row.name)

    def _fetch_new_rows(self, select: str, column: str, keys: Iterable[str]) -> Iterable[Row]:
        new_keys = set(keys) - self.requested[select, column]
        self.requested[select, column] |= new_keys
        return fetch_rows(self.reader, select, column, new_keys)

    @staticmethod
    def _add_rows(loaded: dict[str, Row], rows: Iterable[Row]) -> None:
        loaded.update({row.name: row for row in rows})


def _get_posting_order(row: Row) -> tuple[object, ...]:
    return get_timestamp(row), row.parent, row.idx


def _get_item_key(row: Row) -> tuple[str, ...]:
    return row.company, row.customer, row.item_code


def _moves_stock(row: Row) -> bool:
    return bool(row.update_stock and row.stock_qty)


def _build_invoice_row(row: Row) -> InvoiceRow:
    if _moves_stock(row):
        return InvoiceRow(row.name, get_timestamp(row), row.stock_qty, row.amount, row.name)
    quantity = ZERO if row.is_debit_note else row.stock_qty
    return InvoiceRow(row.name, get_timestamp(row), quantity, row.amount, row.dn_detail or "")
