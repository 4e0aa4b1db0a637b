"""Two years of a bicycle maker's trade, up to a given day. The same day always gives the same plan."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from math import ceil
from random import Random

from erp_ai.standalone.sample.documents import (
    Quantities,
    charge,
    date_of,
    follow,
    header,
    journal,
    payment,
    purchase,
    sale,
)
from erp_ai.standalone.sample.masters import (
    BOXES,
    BUNDLES,
    COMPANIES,
    CUSTOMERS,
    EUROPE,
    ITEMS,
    MAIN,
    Company,
    Doc,
    fiscal_year,
    masters,
)
from erp_ai.standalone.sample.naming import named

# The goods that are bought in as they sell, and the most that one invoice takes.
RESOLD = {"BIKE-ROAD": 9, "BIKE-MTB": 10, "HELMET": 30, "HELMET-PRO": 15, "TUBE": 12}
REGULARS = list(CUSTOMERS)[:10]
PARTS = {"FRAME": 1, "WHEEL": 2}

Ago = Callable[[int], date]


def plan(today: date) -> list[Doc]:
    """Every record of the sample in posting order, named as ERPNext would name it."""
    months = [date(n // 12, n % 12 + 1, 1) for n in range(_month(today) - 24, _month(today) + 1)]
    start = months[0]

    def ago(days: int) -> date:
        return today - timedelta(days)

    random = Random(2024)
    docs = [
        *_opening(start),
        *_routine(random, months, today),
        *_this_quarter(random, today),
        *_awkward_invoices(ago),
        *_sales_orders(ago),
        *_purchase_orders(ago),
        *_stock(ago),
        *_production(ago),
        *_year_ends(start, today),
    ]
    docs = [doc for doc in docs if date_of(doc) <= today]
    docs = sorted([*_restocking(docs, today), *docs], key=date_of)
    return [*masters(start, today), *named(docs)]


def _month(day: date) -> int:
    return day.year * 12 + day.month - 1


def _basket(random: Random) -> Quantities:
    codes = [random.choice(list(RESOLD)[:2]), *random.sample(list(RESOLD)[2:], random.randint(0, 2))]
    return {code: random.randint(RESOLD[code] // 3, RESOLD[code]) for code in codes}


def _opening(start: date) -> Iterator[Doc]:
    for company, capital in ((MAIN, 120_000), (EUROPE, 60_000)):
        yield journal(start, "Share capital", {"Bank Account": capital, "Cash": 1500}, "Capital Stock", company)
    opening = {"is_opening": "Yes", "sales_team": []}
    owed = sale("Sales Invoice", start, "Harbor Wheels", {}, MAIN, **opening)
    yield (owed := charge(owed, "Opening balance", 8400, "Temporary Opening"))
    yield payment(owed, start + timedelta(25), 75)
    bill = purchase("Purchase Invoice", start, "Atlas Components", {}, is_opening="Yes")
    yield charge(bill, "Opening balance", 3100, "Temporary Opening")


def _routine(random: Random, months: list[date], today: date) -> Iterator[Doc]:
    """Each month's invoices, most of them paid in time, and its overheads."""
    for number, month in enumerate(months):
        buyers = [(MAIN, customer) for customer in random.sample(REGULARS, 2 + (number >= 12))]
        if number % 2:
            buyers.append((EUROPE, random.choice(["Fahrradhaus Köln", "Cycles Lefèvre", "東京サイクル商事"])))
        for company, customer in buyers:
            day = month + timedelta(random.randint(1, 26))
            yield (invoice := sale("Sales Invoice", day, customer, _basket(random), company))
            percent = random.choice([100, 100, 100, 50, 0]) if (today - day).days < 200 else 100
            if percent:
                yield payment(invoice, day + timedelta(random.randint(12, 50)), percent)
        overheads = {"Salary": 3400 + 20 * number, "Office Rent": 1200, "Marketing Expenses": random.randint(150, 700)}
        yield journal(month + timedelta(24), f"Overheads for {month:%Y-%m}", overheads, "Bank Account")


def _this_quarter(random: Random, today: date) -> Iterator[Doc]:
    """One invoice for each regular, so that the quarter has a ranking from its first day."""
    first = date(today.year, today.month - (today.month - 1) % 3, 1)
    for company, customer in [*((MAIN, name) for name in REGULARS), (EUROPE, "Fahrradhaus Köln")]:
        day = first + timedelta(random.randint(0, (today - first).days))
        yield (invoice := sale("Sales Invoice", day, customer, _basket(random), company))
        if percent := {"Summit Cycles": 100, "Fogline Bikes": 40}.get(customer):
            yield payment(invoice, today, percent)
    # Large enough to top any ranking that forgets the document's status.
    yield sale("Sales Invoice", today, "Fogline Bikes", {"BIKE-ROAD": 60}, docstatus=0)
    yield sale("Sales Invoice", today, "O'Brien & Sons", {"SERVICE": 900}, docstatus=2, update_stock=0)


def _awkward_invoices(ago: Ago) -> Iterator[Doc]:
    """Overdue in every ageing range, returns, an amendment, a discount, a write-off and money on account."""
    for days, customer, percent in (
        (45, "Fogline Bikes", 0),
        (75, "Summit Cycle Works", 30),
        (105, "Müller Radsport GmbH", 50),
        (135, "Vélos Bélanger", 0),
        (260, "Pacific Trail Outfitters", 60),
    ):
        yield (invoice := sale("Sales Invoice", ago(days), customer, {"BIKE-MTB": 4, "HELMET": 6}))
        if percent:
            yield payment(invoice, ago(days - 35), percent)
    yield sale("Sales Invoice", ago(70), "Cycles Lefèvre", {"BIKE-ROAD": 3}, EUROPE)

    yield (unpaid := sale("Sales Invoice", ago(95), "Summit Cycles", {"BIKE-ROAD": 5, "TUBE": 4}))
    yield follow(unpaid, "Sales Invoice", ago(60), -1, update_outstanding_for_self=0)
    yield (paid := sale("Sales Invoice", ago(160), "Harbor Wheels", {"HELMET-PRO": 20}))
    yield payment(paid, ago(140))
    yield follow(paid, "Sales Invoice", ago(120), -5, update_outstanding_for_self=1)

    yield (wrong := sale("Sales Invoice", ago(55), "O'Brien & Sons", {"BIKE-MTB": 12}, docstatus=2))
    yield (right := sale("Sales Invoice", ago(55), "O'Brien & Sons", {"BIKE-MTB": 2}, amended_from=wrong))
    yield payment(right, ago(30)) | {"docstatus": 2}
    write_off = journal(ago(10), "Disputed freight written off", {"Write Off": 120}, "Debtors")
    against = {"party_type": "Customer", "party": right["customer"], "reference_type": "Sales Invoice"}
    write_off["accounts"][-1] |= against | {"reference_name": right}
    yield write_off

    shared = [
        {"sales_person": name, "allocated_percentage": part} for name, part in (("Ana Ruiz", 60), ("Ben Okafor", 40))
    ]
    discount = {"apply_discount_on": "Net Total", "additional_discount_percentage": 10}
    fleet = {"BIKE-CITY": 20, "KIT": 20, "SERVICE": 16}
    yield sale(
        "Sales Invoice", ago(20), "Prairie Pedal Co", fleet, MAIN, project="PROJ-0001", sales_team=shared, **discount
    )
    yield (refit := sale("Sales Invoice", ago(210), "Harbor Wheels", {"SERVICE": 40}, project="PROJ-0002"))
    yield payment(refit, ago(185))
    yield payment(refit, ago(15), 25, allocated=False)

    for days, amount, docstatus in ((80, 2400, 1), (12, 1750, 1), (5, 9900, 0), (40, 7700, 2)):
        bill = purchase("Purchase Invoice", ago(days), "Brightside Media", {}, docstatus=docstatus)
        yield charge(bill, "Advertising", amount, "Marketing Expenses", "Marketing")
    yield journal(ago(33), "Trade fair", {"Travel Expenses": 640}, "Cash")
    yield journal(ago(33), "Trade fair, entered twice", {"Travel Expenses": 640}, "Cash") | {"docstatus": 2}
    yield journal(ago(90), "Warehouse rent", {"Office Rent": 5400}, "Bank Account", EUROPE)


def _sales_orders(ago: Ago) -> Iterator[Doc]:
    def order(days: int, due: int, customer: str, items: Quantities, company: Company = MAIN) -> Doc:
        return sale("Sales Order", ago(days), customer, items, company, delivery_date=ago(due))

    yield (won := sale("Quotation", ago(70), "Pacific Trail Outfitters", {"BIKE-ROAD": 6, "HELMET": 12}))
    yield sale("Quotation", ago(9), "Old Mill Bicycles", {"BIKE-CITY": 8}, valid_till=ago(-21))
    yield sale("Quotation", ago(4), "Harbor Wheels", {"BIKE-MTB": 15}, valid_till=ago(-26))
    yield sale("Quotation", ago(1), "Summit Cycles", {"HELMET-PRO": 40}, docstatus=0)

    yield (done := follow(won, "Sales Order", ago(64), delivery_date=ago(50)))
    yield (delivery := follow(done, "Delivery Note", ago(52)))
    yield (invoice := follow(delivery, "Sales Invoice", ago(50)))
    yield payment(invoice, ago(25))

    yield (partly := order(40, 12, "Summit Cycles", {"BIKE-MTB": 10, "TUBE": 5}))
    yield follow(partly, "Delivery Note", ago(18), 4)
    yield order(30, 6, "Müller Radsport GmbH", {"BIKE-ROAD": 4})
    yield (prepaid := order(8, -20, "Prairie Pedal Co", {"BIKE-CITY": 12}))
    yield payment(prepaid, ago(6), 30)
    yield order(0, -30, "Summit Cycle Works", {"BIKE-ROAD": 3, "HELMET-PRO": 10})
    yield order(0, -14, "Fogline Bikes", {"BIKE-MTB": 5})
    yield order(22, 3, "Fahrradhaus Köln", {"BIKE-MTB": 6}, EUROPE)
    yield order(120, 90, "O'Brien & Sons", {"BIKE-ROAD": 7}) | {"status": "Closed"}
    yield order(15, -5, "Harbor Wheels", {"BIKE-ROAD": 30}) | {"docstatus": 2}
    yield order(2, -25, "Harbor Wheels", {"BIKE-MTB": 25}) | {"docstatus": 0}


def _purchase_orders(ago: Ago) -> Iterator[Doc]:
    def order(days: int, due: int, supplier: str, items: Quantities, currency: str = "USD") -> Doc:
        return purchase("Purchase Order", ago(days), supplier, items, schedule_date=ago(due), currency=currency)

    yield (done := order(130, 110, "Société Roue Libre", {"WHEEL": 40}, "EUR"))
    yield (receipt := follow(done, "Purchase Receipt", ago(112)))
    yield (bill := follow(receipt, "Purchase Invoice", ago(110)))
    yield payment(bill, ago(70), 50)
    yield (partly := order(35, 10, "Atlas Components", {"FRAME": 30}))
    yield follow(partly, "Purchase Receipt", ago(14), 12)
    yield order(3, -18, "Redwood Bike Imports", {"BIKE-ROAD": 10, "TUBE": 20})


def _stock(ago: Ago) -> Iterator[Doc]:
    """Two batches of oil, and cable that is bought, partly sent back, counted short and then sold."""

    def in_batch(doc: Doc, batch: str) -> Doc:
        doc["items"][-1] |= {"use_serial_batch_fields": 1, "batch_no": batch}
        return doc

    supplier = "Atlas Cycle Supply"
    yield (first := in_batch(purchase("Purchase Invoice", ago(300), supplier, {"CABLE": 520, "OIL": 60}), "OIL-A"))
    yield follow(first, "Purchase Invoice", ago(290), -20, update_outstanding_for_self=0)
    yield in_batch(purchase("Purchase Invoice", ago(100), supplier, {"OIL": 80}), "OIL-B")
    counted = {"item_code": "CABLE", "warehouse": MAIN.own("Stores"), "qty": 470, "valuation_rate": ITEMS["CABLE"].cost}
    yield header("Stock Reconciliation", MAIN, ago(150)) | {
        "purpose": "Stock Reconciliation",
        "expense_account": MAIN.own("Stock Adjustment"),
        "items": [counted],
    }
    yield (sold := in_batch(sale("Sales Invoice", ago(85), "Fogline Bikes", {"CABLE": 50, "OIL": 24}), "OIL-A"))
    yield payment(sold, ago(60))


def _production(ago: Ago) -> Iterator[Doc]:
    """City bikes built from frames and wheels: two finished orders, one under way and one not started."""
    stores, finished = MAIN.own("Stores"), MAIN.own("Finished Goods")

    def row(code: str, qty: int) -> Doc:
        units = {"uom": "Nos", "stock_uom": "Nos", "conversion_factor": 1}
        return {"item_code": code, "item_name": ITEMS[code].title, "qty": qty, "transfer_qty": qty, **units}

    yield (parts := purchase("Purchase Invoice", ago(420), "Atlas Components", {"FRAME": 48, "WHEEL": 96}))
    yield payment(parts, ago(390))
    recipe = [row(code, qty) | {"rate": ITEMS[code].cost} for code, qty in PARTS.items()]
    about = {"name": "BOM-BIKE-CITY-001", "item": "BIKE-CITY", "quantity": 1, "currency": MAIN.currency}
    yield (bom := header("BOM", MAIN, ago(420)) | about | {"items": recipe})
    for days, planned, made in ((400, 12, 12), (140, 20, 20), (25, 15, 9), (5, 10, 0)):
        work = header("Work Order", MAIN, ago(days)) | {
            "production_item": "BIKE-CITY",
            "item_name": ITEMS["BIKE-CITY"].title,
            "stock_uom": "Nos",
            "bom_no": bom,
            "qty": planned,
            "planned_start_date": ago(days),
            "expected_delivery_date": ago(days - 14),
            "skip_transfer": 1,
            "source_warehouse": stores,
            "fg_warehouse": finished,
        }
        yield work
        if made:
            used = [row(code, qty * made) | {"s_warehouse": stores} for code, qty in PARTS.items()]
            yield header("Stock Entry", MAIN, ago(days - 4)) | {
                **dict.fromkeys(("stock_entry_type", "purpose"), "Manufacture"),
                "work_order": work,
                "from_bom": 1,
                "bom_no": bom,
                "fg_completed_qty": made,
                "items": [*used, row("BIKE-CITY", made) | {"t_warehouse": finished, "is_finished_item": 1}],
            }


def _year_ends(start: date, today: date) -> Iterator[Doc]:
    """The first fiscal year is closed, and the current one has a budget."""
    first = fiscal_year(start)
    yield header("Period Closing Voucher", MAIN, first["year_end_date"]) | {
        "transaction_date": first["year_end_date"],
        "fiscal_year": first["name"],
        "period_start_date": first["year_start_date"],
        "period_end_date": first["year_end_date"],
        "closing_account_head": MAIN.own("Retained Earnings"),
        "remarks": "Year end",
    }
    for center, account, amount in (("Marketing", "Marketing Expenses", 7000), ("Main", "Salary", 48_000)):
        yield header("Budget", MAIN, today) | {
            "fiscal_year": fiscal_year(today)["name"],
            "budget_against": "Cost Center",
            "cost_center": MAIN.own(center),
            "accounts": [{"account": MAIN.own(account), "budget_amount": amount}],
        }


def _restocking(docs: list[Doc], today: date) -> Iterator[Doc]:
    """Buy, every second month, what will be shipped before the next purchase; the first one adds a reserve."""
    needs: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for doc in docs:
        ships = doc["doctype"] == "Delivery Note" or (doc["doctype"] == "Sales Invoice" and doc["update_stock"])
        for row in doc["items"] if ships and doc["docstatus"] else []:
            for code, qty in BUNDLES.get(row["item_code"], {row["item_code"]: 1}).items():
                if code in RESOLD and row["stock_qty"] > 0:
                    step = 2 if doc["company"] == MAIN.name else 6
                    since = _month(date_of(doc)) - (_month(date_of(doc)) - _month(today)) % step
                    needs[since, doc["company"]][code] += qty * row["stock_qty"]
    stocked = set()
    for (month, company), wanted in sorted(needs.items()):
        if company not in stocked:
            stocked.add(company)
            wanted.update(RESOLD)
        day = date(month // 12, month % 12 + 1, 1)
        suppliers = ["Atlas Cycle Supply", "Redwood Bike Imports"] if company == MAIN.name else ["Polder Fietsen BV"]
        items = {code: ceil(qty / BOXES.get(code, 1)) for code, qty in wanted.items()}
        bill = purchase("Purchase Invoice", day, suppliers[month // 2 % len(suppliers)], items, COMPANIES[company])
        yield bill
        if (today - day).days > 30:
            yield payment(bill, day + timedelta(28), 100 if (today - day).days > 100 else 60)
