"""Invoices by the million, written straight into a site's tables: 20 for each customer, and 9 in 10 of them paid.

Each has three items, two rows in the payment ledger (one if unpaid), two in the general ledger and one in the stock
ledger, for its first item. Every tenth has two more for its cost. Their dates run from 2024 to 2026.

`vary` adds other shapes: returns, a second company with a hundredth of everything, purchases, orders and production.
"""

from concurrent.futures import ThreadPoolExecutor

import frappe

from tests.harness.session import current_site

TERRITORIES, ITEMS, ITEMS_EACH = 7, 500, 3
SUPPLIERS, SERVICES, PROJECTS = 1000, 20, 100
FIRST_WORDS = "'Alder', 'Birch', 'Cedar', 'Delta', 'Ember', 'Fjord', 'Grove', 'Haven', 'Inlet', 'Juniper', 'Kestrel'"
LAST_WORDS = "'Trading', 'Cycles', 'Sports', 'Wheels', 'Outdoor', 'Supply', 'Retail'"

# Of the invoice numbered `seq`. Each 100,000 invoices bring 5,000 new customers.
NUMBER = "LPAD(seq, 7, '0')"
CUSTOMER = "(seq % 5000 + (seq - 1) DIV 100000 * 5000)"
DAY = "'2024-01-01' + INTERVAL (seq DIV 50 % 1095) DAY"
TOTAL = "CRC32(seq) % 500000 / 100"
CANCELLED, PAID = "seq % 19 = 1", "CRC32(seq) % 10 > 0"
ITEM = f"CONCAT('Item ', CRC32(seq * line) % {ITEMS})"
PARTY = f"CONCAT('Customer ', {CUSTOMER})"
TITLE = (
    f"CONCAT_WS(' ', ELT({CUSTOMER} % 11 + 1, {FIRST_WORDS}), ELT({CUSTOMER} DIV 11 % 7 + 1, {LAST_WORDS}), {CUSTOMER})"
)
TERRITORY = f"CONCAT('Territory ', {CUSTOMER} % {TERRITORIES})"


def fill(invoices):
    """Add those that the site does not have yet. It must have the sample company."""
    done = frappe.db.count("Sales Invoice", {"name": ("like", "INV-_______")})
    if done < invoices:
        numbers = f"seq_{done + 1}_to_{invoices}"
        customer = {"name": PARTY, "customer_name": TITLE, "territory": TERRITORY}
        customers = _insert("Customer", customer, f"{numbers} WHERE (seq - 1) % 100000 < 5000")
        _execute([*_sales(numbers, companies()[0]), customers])


def vary(invoices):
    """Add the other shapes, in proportion to the invoices. Rows that the site has already are skipped."""
    large, small = companies()
    last = f"PUR-{range(1, invoices + 1, 10)[-1]:07}" if invoices else None
    if not last or frappe.db.exists("Purchase Invoice", last):
        return

    def every(step):
        return f"seq_1_to_{invoices}_step_{step}"

    supplier = {"name": "CONCAT('Supplier ', seq)", "supplier_name": "CONCAT('Supplier ', seq)"}
    item = {"name": "CONCAT('Item ', seq)", "item_code": "CONCAT('Item ', seq)", "is_stock_item": f"seq < {ITEMS}"}
    _execute(
        [
            _insert("Supplier", supplier, f"seq_0_to_{SUPPLIERS - 1}"),
            _insert("Item", item, f"seq_0_to_{ITEMS + SERVICES - 1}"),
            *_sales(every(53), large, "-R", returned=True),
            *_sales(every(101), small, "-S"),
            *_others(every(1010), small, "-S"),
            *_others(every(10), large),
        ]
    )


def companies():
    """The large one, which is the default, and the small one."""
    default = frappe.defaults.get_global_default("company")
    return frappe.get_doc("Company", default), frappe.get_last_doc("Company", {"name": ("!=", default)})


def _execute(statements):
    mariadb = current_site().mariadb
    mariadb.execute("SET GLOBAL innodb_log_file_size = 1 << 30")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(mariadb.execute, statements))
    frappe.db.commit()


def _sales(numbers, company, suffix="", returned=False):
    """A return takes back the whole invoice of its number, 20 days later, and is refunded if that was paid."""
    name, sign = _name("INV", suffix), -1 if returned else 1
    day, total = f"{DAY} + INTERVAL {20 * returned} DAY", f"{sign} * ({TOTAL})"
    debtors, currency = map(frappe.db.escape, (company.default_receivable_account, company.default_currency))
    dated = {"company": frappe.db.escape(company.name), "posting_date": day, "due_date": f"{day} + INTERVAL 30 DAY"}
    invoice = dated | {
        "name": name,
        "docstatus": f"IF({CANCELLED}, 2, 1)",
        "customer": PARTY,
        "customer_name": TITLE,
        "territory": TERRITORY,
        "currency": currency,
        "debit_to": debtors,
        "update_stock": "1",
        "outstanding_amount": f"IF({PAID}, 0, {total})",
        **dict.fromkeys(("grand_total", "base_grand_total", "base_net_total"), total),
    }
    item = _line("Sales Invoice", name, suffix) | {
        "incoming_rate": f"{TOTAL} / {2 * ITEMS_EACH}",
        **dict.fromkeys(("qty", "stock_qty"), str(sign)),
        **dict.fromkeys(("amount", "base_net_amount"), f"{total} / {ITEMS_EACH}"),
    }
    if returned:
        invoice |= {"is_return": "1", "return_against": _name("INV"), "update_outstanding_for_self": "1"}
        item["sales_invoice_item"] = _line_name()
    entry = dated | {
        "name": _line_name(suffix),
        "docstatus": "1",
        "account_type": "'Receivable'",
        "account": debtors,
        "account_currency": currency,
        "party_type": "'Customer'",
        "party": PARTY,
        "voucher_type": "ELT(line, 'Sales Invoice', 'Payment Entry')",
        "voucher_no": f"ELT(line, {name}, {_name('PAY', suffix)})",
        "against_voucher_type": "'Sales Invoice'",
        "against_voucher_no": name,
        "delinked": CANCELLED,
        **dict.fromkeys(("amount", "amount_in_account_currency"), f"{total} * IF(line = 1, 1, -1)"),
    }
    posted, moved = _ledger_rows(company, suffix, day, total)
    return [
        _insert("Payment Ledger Entry", entry, _lines(numbers, f"line = 1 OR line = 2 AND {PAID}")),
        _insert("GL Entry", posted, _lines(numbers, "line <= 2 OR seq % 10 = 0")),
        _insert("Sales Invoice Item", item, _lines(numbers)),
        _insert("Sales Invoice", invoice, numbers),
        _insert("Stock Ledger Entry", moved, numbers),
    ]


def _ledger_rows(company, suffix, day, total):
    """Of the general ledger and of the stock ledger."""
    leaves = {"company": company.name, "is_group": 0}
    bank = frappe.db.get_value("Account", leaves | {"account_type": "Bank"})
    accounts = company.default_receivable_account, company.default_income_account, company.default_expense_account
    bank, debtors, income, expense = map(frappe.db.escape, (bank, *accounts))
    warehouses = [frappe.db.escape(name) for name in frappe.get_all("Warehouse", leaves, pluck="name")]
    voucher = {
        "docstatus": "1",
        "company": frappe.db.escape(company.name),
        "posting_date": day,
        "voucher_type": "'Sales Invoice'",
        "voucher_no": _name("INV", suffix),
        "is_cancelled": CANCELLED,
    }
    posted = {
        "name": _line_name(suffix),
        "account": f"ELT(line, IF({PAID}, {bank}, {debtors}), {income}, {expense}, {bank})",
        "cost_center": frappe.db.escape(company.cost_center),
        "debit": f"{total} * (line % 2)",
        "credit": f"{total} * (1 - line % 2)",
    }
    moved = {
        "name": voucher["voucher_no"],
        "voucher_detail_no": f"CONCAT({NUMBER}, '-1{suffix}')",
        "item_code": f"CONCAT('Item ', CRC32(seq) % {ITEMS})",
        "warehouse": f"ELT(seq % {len(warehouses)} + 1, {', '.join(warehouses)})",
        "stock_uom": "'Nos'",
        "posting_datetime": f"{day} + INTERVAL seq % 86399 SECOND",
        "actual_qty": "1",
        "qty_after_transaction": "seq % 1000",
        "stock_value_difference": f"{total} / 2",
    }
    return voucher | posted, voucher | moved


def _others(numbers, company, suffix=""):
    """Purchases, orders and production, without ledger rows. One order in 20 is open, and the rest are done."""
    head = {"docstatus": f"IF({CANCELLED}, 2, 1)", "company": frappe.db.escape(company.name)}
    supplier = dict.fromkeys(("supplier", "supplier_name"), f"CONCAT('Supplier ', CRC32(seq) % {SUPPLIERS})")
    customer = {"customer": PARTY, "customer_name": TITLE, "territory": TERRITORY}
    is_open, due = "CRC32(seq) % 20 = 0", f"{DAY} + INTERVAL 14 DAY"
    priced = {
        **dict.fromkeys(("qty", "stock_qty", "conversion_factor"), "1"),
        **dict.fromkeys(("base_rate", "base_amount", "base_net_amount"), f"{TOTAL} / {ITEMS_EACH}"),
    }
    posted, ordered = ({column: DAY, "base_net_total": TOTAL} for column in ("posting_date", "transaction_date"))
    service = f"IF(line = 1 AND CRC32(seq) % 3 = 0, CONCAT('Item ', {ITEMS} + CRC32(seq) % {SERVICES}), {ITEM})"
    bought = {"item_code": service, "project": f"CONCAT('Project ', CRC32(seq) DIV {SERVICES} % {PROJECTS})"}
    documents = {
        ("Sales Order", "SAL"): (
            customer | ordered | {"status": f"IF({is_open}, 'To Deliver and Bill', 'Completed')"},
            priced | {"delivery_date": due, "delivered_qty": f"NOT {is_open}"},
        ),
        ("Delivery Note", "DEL"): (
            customer | posted | {"docstatus": f"NOT {is_open}"},
            priced | {"docstatus": f"NOT {is_open}", "so_detail": _line_name(suffix), "incoming_rate": f"{TOTAL} / 6"},
        ),
        ("Purchase Order", "ORD"): (
            supplier | ordered | {"status": f"IF({is_open}, 'To Receive and Bill', 'Completed')"},
            priced | {"schedule_date": due, "received_qty": f"NOT {is_open}"},
        ),
        ("Stock Entry", "STE"): (
            {"posting_date": DAY, "work_order": _name("WOR", suffix), "purpose": "'Manufacture'"},
            {"transfer_qty": "1", "amount": TOTAL, "is_finished_item": "line = 1"},
        ),
        ("Purchase Invoice", "PUR"): (supplier | posted, priced | bought),
    }
    yield _insert("Work Order", head | {"name": _name("WOR", suffix), "qty": "1", "produced_qty": "1"}, numbers)
    for (doctype, series), (document, line) in documents.items():
        name, child = _name(series, suffix), f"{doctype} {'Detail' if doctype == 'Stock Entry' else 'Item'}"
        yield _insert(child, _line(doctype, name, suffix) | line, _lines(numbers))
        yield _insert(doctype, head | {"name": name} | document, numbers)


def _name(series, suffix=""):
    """A suffix, unlike a series of their own, leaves a company's rows scattered among the others, as on a real site."""
    return f"CONCAT('{series}-', {NUMBER}, '{suffix}')"


def _line_name(suffix=""):
    return f"CONCAT({NUMBER}, '-', line, '{suffix}')"


def _line(doctype, parent, suffix):
    place = {"parent": parent, "parenttype": f"'{doctype}'", "parentfield": "'items'", "idx": "line"}
    return place | {"name": _line_name(suffix), "docstatus": "1", "item_code": ITEM, "stock_uom": "'Nos'"}


def _lines(numbers, where=f"line <= {ITEMS_EACH}"):
    return f"{numbers} STRAIGHT_JOIN (SELECT seq AS line FROM seq_1_to_4 LIMIT 4) each_line WHERE {where} ORDER BY seq"


def _insert(doctype, values, source):
    values = {"owner": "'Administrator'", "creation": "NOW()", "modified": "NOW()", **values}
    table = f"`tab{doctype}`"
    insert = f"INSERT IGNORE INTO {table} ({', '.join(values)}) SELECT {', '.join(values.values())} FROM {source}"
    return f"USE `{frappe.conf.db_name}`; {insert}; ANALYZE TABLE {table}"
