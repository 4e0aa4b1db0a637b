"""The sample's standing records: companies, charts of accounts, trees, parties and items."""

from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

Doc = dict[str, Any]
"""A document in ERPNext's field names, with `doctype`, and its child rows in lists."""


class Company(NamedTuple):
    name: str
    abbr: str
    currency: str
    country: str
    tax_percent: int

    def own(self, record: str) -> str:
        """The name of this company's account, warehouse or cost center."""
        return f"{record} - {self.abbr}"


class Customer(NamedTuple):
    territory: str
    group: str
    sales_person: str
    currency: str | None = None
    account: str = "Debtors"
    credit_limit: int = 0


class Item(NamedTuple):
    title: str
    group: str
    uom: str
    cost: int
    price: int
    reorder_level: int = 0


MAIN = Company("Larkspur Cycles", "LC", "USD", "United States", 6)
EUROPE = Company("Larkspur Europe", "LE", "EUR", "Netherlands", 21)
COMPANIES = {company.name: company for company in (MAIN, EUROPE)}

CUSTOMERS = {
    "Summit Cycles": Customer("West", "Dealers", "Ana Ruiz", credit_limit=120_000),
    "Summit Cycle Works": Customer("East", "Dealers", "Ben Okafor"),
    "Pacific Trail Outfitters": Customer("West", "Chains", "Ana Ruiz", credit_limit=150_000),
    "Fogline Bikes": Customer("West", "Dealers", "Ana Ruiz"),
    "O'Brien & Sons": Customer("East", "Dealers", "Ben Okafor"),
    "Harbor Wheels": Customer("East", "Chains", "Ben Okafor", credit_limit=150_000),
    "Prairie Pedal Co": Customer("Central", "Fleets", "Ben Okafor"),
    "Vélos Bélanger": Customer("Canada", "Dealers", "Chloé Martin", "CAD"),
    "Müller Radsport GmbH": Customer("Germany", "Chains", "Chloé Martin", "EUR", "Debtors EUR"),
    "東京サイクル商事": Customer("Rest Of The World", "Dealers", "Chloé Martin"),
    "Old Mill Bicycles": Customer("Central", "Dealers", "Ben Okafor"),
    "Fahrradhaus Köln": Customer("Germany", "Dealers", "Chloé Martin"),
    "Cycles Lefèvre": Customer("France", "Dealers", "Chloé Martin"),
}
SUPPLIERS = {
    "Atlas Cycle Supply": "Distributor",
    "Atlas Components": "Raw Material",
    "Redwood Bike Imports": "Distributor",
    "Société Roue Libre": "Raw Material",
    "Polder Fietsen BV": "Distributor",
    "Brightside Media": "Services",
}
ITEMS = {
    "BIKE-ROAD": Item("Aero Road Bike", "Road Bikes", "Nos", 720, 1250, 5),
    "BIKE-MTB": Item("Ridge Mountain Bike", "Mountain Bikes", "Nos", 540, 940, 5),
    "BIKE-CITY": Item("City Bike", "City Bikes", "Nos", 290, 560),
    "HELMET": Item("Trail Helmet", "Helmets", "Nos", 31, 65, 40),
    "HELMET-PRO": Item("Trail Helmet Pro", "Helmets", "Nos", 58, 120),
    "TUBE": Item("Inner Tube", "Spares", "Nos", 3, 7, 100),
    "CABLE": Item("Brake Cable", "Spares", "Meter", 1, 3),
    "OIL": Item("Chain Oil", "Spares", "Litre", 8, 19),
    "FRAME": Item("City Frame", "Raw Material", "Nos", 180, 0, 10),
    "WHEEL": Item("700c Wheel", "Raw Material", "Nos", 55, 0),
    "KIT": Item("Commuter Kit", "Kits", "Nos", 0, 75),
    "SERVICE": Item("Fleet Service", "Services", "Hour", 0, 85),
}
NOT_STOCKED = {"KIT", "SERVICE"}
BUNDLES = {"KIT": {"HELMET": 1, "TUBE": 2}}
BOXES = {"TUBE": 10}
PROJECTS = {"PROJ-0001": ("Campus Bike Share", "Prairie Pedal Co"), "PROJ-0002": ("Harbor Refit", "Harbor Wheels")}

TREES = {
    "Territory": {
        "All Territories": ["Americas", "Europe", "Rest Of The World"],
        "Americas": ["United States", "Canada"],
        "United States": ["East", "West", "Central"],
        "Europe": ["Germany", "France"],
    },
    "Item Group": {
        "All Item Groups": ["Bicycles", "Accessories", "Raw Material", "Services"],
        "Bicycles": ["Road Bikes", "Mountain Bikes", "City Bikes"],
        "Accessories": ["Helmets", "Spares", "Kits"],
    },
    "Customer Group": {"All Customer Groups": ["Retailers", "Fleets"], "Retailers": ["Dealers", "Chains"]},
    "Supplier Group": {"All Supplier Groups": ["Distributor", "Raw Material", "Services"]},
    "Sales Person": {"Sales Team": ["Ana Ruiz", "Ben Okafor", "Chloé Martin"]},
}

# The part of ERPNext's standard chart that the sample posts to, by root type.
CHART = {
    "Asset": {
        "Application of Funds (Assets)": ["Current Assets", "Temporary Accounts"],
        "Current Assets": ["Accounts Receivable", "Bank Accounts", "Cash In Hand", "Stock Assets"],
        "Accounts Receivable": ["Debtors", "Debtors EUR"],
        "Bank Accounts": ["Bank Account"],
        "Cash In Hand": ["Cash"],
        "Stock Assets": ["Stock In Hand"],
        "Temporary Accounts": ["Temporary Opening"],
    },
    "Liability": {
        "Source of Funds (Liabilities)": ["Current Liabilities"],
        "Current Liabilities": ["Accounts Payable", "Stock Liabilities", "Duties and Taxes"],
        "Accounts Payable": ["Creditors"],
        "Stock Liabilities": ["Stock Received But Not Billed"],
        "Duties and Taxes": ["Sales Tax"],
    },
    "Equity": {"Equity": ["Capital Stock", "Retained Earnings"]},
    "Income": {"Income": ["Direct Income"], "Direct Income": ["Sales", "Service"]},
    "Expense": {
        "Expenses": ["Direct Expenses", "Indirect Expenses"],
        "Direct Expenses": ["Stock Expenses"],
        "Stock Expenses": ["Cost of Goods Sold", "Stock Adjustment"],
        "Indirect Expenses": [
            "Salary",
            "Office Rent",
            "Marketing Expenses",
            "Travel Expenses",
            "Write Off",
            "Exchange Gain/Loss",
        ],
    },
}
ACCOUNT_TYPES = {
    "Debtors": "Receivable",
    "Debtors EUR": "Receivable",
    "Creditors": "Payable",
    "Bank Account": "Bank",
    "Cash": "Cash",
    "Stock In Hand": "Stock",
    "Sales Tax": "Tax",
    "Cost of Goods Sold": "Cost of Goods Sold",
}


def fiscal_year(day: date) -> Doc:
    """The April-to-March year around a day."""
    year = day.year - (day.month < 4)
    name = f"{year}-{year + 1}"
    dates = {"year_start_date": date(year, 4, 1), "year_end_date": date(year + 1, 3, 31)}
    return {"doctype": "Fiscal Year", "name": name, "year": name, **dates}


def exchange_rate(currency: str, company: Company, day: date) -> Decimal:
    """Rates move every month, so a payment rarely meets its invoice's rate."""
    if currency == company.currency:
        return Decimal(1)
    return {"EUR": Decimal("1.06"), "CAD": Decimal("0.71")}[currency] + Decimal(day.month % 5) / 100


def masters(start: date, today: date) -> Iterator[Doc]:
    """Every standing record, each after those it links to."""
    for year in range(int(fiscal_year(start)["name"][:4]), int(fiscal_year(today)["name"][:4]) + 2):
        yield fiscal_year(date(year, 4, 1))
    for company in COMPANIES.values():
        yield from _company(company)
    for doctype, tree in TREES.items():
        yield from _tree(doctype, tree)
    for currency in ("EUR", "CAD"):
        rate = {"date": start, "exchange_rate": exchange_rate(currency, MAIN, start)}
        pair = {"from_currency": currency, "to_currency": MAIN.currency}
        yield {"doctype": "Currency Exchange", "name": f"{start}-{currency}-{MAIN.currency}", **pair, **rate}
    yield from (_customer(name, customer) for name, customer in CUSTOMERS.items())
    for name, group in SUPPLIERS.items():
        yield {"doctype": "Supplier", "name": name, "supplier_name": name, "supplier_group": group}
    yield from (_item(code, item) for code, item in ITEMS.items())
    for code, parts in BUNDLES.items():
        rows = [{"item_code": part, "qty": qty} for part, qty in parts.items()]
        yield {"doctype": "Product Bundle", "name": code, "new_item_code": code, "items": rows}
    for batch, days in (("OIL-A", 20), ("OIL-B", 400)):
        life = {"manufacturing_date": start, "expiry_date": today + timedelta(days)}
        yield {"doctype": "Batch", "name": batch, "batch_id": batch, "item": "OIL", **life}
    for name, (title, customer) in PROJECTS.items():
        about = {"project_name": title, "customer": customer, "company": MAIN.name, "status": "Open"}
        yield {"doctype": "Project", "name": name, "estimated_costing": 20_000, **about}


def _company(company: Company) -> Iterator[Doc]:
    yield {
        "doctype": "Company",
        "name": company.name,
        "company_name": company.name,
        "abbr": company.abbr,
        "default_currency": company.currency,
        "country": company.country,
        "chart_of_accounts": "Standard",
        "enable_perpetual_inventory": 1,
    }
    for root_type, tree in CHART.items():
        for account in _tree("Account", tree, company):
            yield account | {
                "root_type": root_type,
                "report_type": "Profit and Loss" if root_type in ("Income", "Expense") else "Balance Sheet",
                "account_type": ACCOUNT_TYPES.get(account["account_name"], ""),
                "account_currency": "EUR" if account["account_name"] == "Debtors EUR" else company.currency,
            }
    yield from _tree("Warehouse", {"All Warehouses": ["Stores", "Finished Goods"]}, company)
    yield from _tree("Cost Center", {company.name: ["Main", "Marketing", "Workshop"]}, company)


def _tree(doctype: str, children: dict[str, list[str]], company: Company | None = None) -> list[Doc]:
    """Nested-set records, parents first. The first key of `children` is the root."""
    field = doctype.lower().replace(" ", "_")
    records: list[Doc] = []

    def visit(title: str, parent: str | None, lft: int) -> int:
        name = company.own(title) if company else title
        record = {"doctype": doctype, "name": name, f"{field}_name": title, f"parent_{field}": parent, "lft": lft}
        records.append(record)
        rgt = lft + 1
        for child in children.get(title, []):
            rgt = visit(child, name, rgt) + 1
        record.update(rgt=rgt, is_group=int(title in children), **({"company": company.name} if company else {}))
        return rgt

    # The roots of one table must not share a range, so each starts in its own hundred.
    roots = [next(iter(tree)) for tree in CHART.values()]
    root = next(iter(children))
    visit(root, None, 1 + 1000 * (company == EUROPE) + 100 * (roots.index(root) if root in roots else 0))
    return records


def _customer(name: str, customer: Customer) -> Doc:
    own_account = customer.account != "Debtors"
    return {
        "doctype": "Customer",
        "name": name,
        "customer_name": name,
        "customer_type": "Company",
        "customer_group": customer.group,
        "territory": customer.territory,
        "default_currency": customer.currency if own_account else None,
        "accounts": [{"company": MAIN.name, "account": MAIN.own(customer.account)}] * own_account,
        "credit_limits": [{"company": MAIN.name, "credit_limit": customer.credit_limit}] * bool(customer.credit_limit),
    }


def _item(code: str, item: Item) -> Doc:
    reorder = {
        "warehouse": MAIN.own("Stores"),
        "warehouse_reorder_level": item.reorder_level,
        "warehouse_reorder_qty": 2 * item.reorder_level,
        "material_request_type": "Purchase",
    }
    units = {item.uom: 1} | ({"Box": BOXES[code]} if code in BOXES else {})
    return {
        "doctype": "Item",
        "name": code,
        "item_code": code,
        "item_name": item.title,
        "item_group": item.group,
        "stock_uom": item.uom,
        "is_stock_item": int(code not in NOT_STOCKED),
        "has_batch_no": int(code == "OIL"),
        "uoms": [{"uom": uom, "conversion_factor": factor} for uom, factor in units.items()],
        "reorder_levels": [reorder] * bool(item.reorder_level),
    }
