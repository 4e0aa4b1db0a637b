"""Name the plan's documents as ERPNext would, and turn each link that holds a document into its name."""

from collections import Counter

from erp_ai.standalone.sample.documents import date_of
from erp_ai.standalone.sample.masters import Doc

SERIES = {
    "Quotation": "SAL-QTN",
    "Sales Order": "SAL-ORD",
    "Delivery Note": "MAT-DN",
    "Sales Invoice": "ACC-SINV",
    "Purchase Order": "PUR-ORD",
    "Purchase Receipt": "MAT-PRE",
    "Purchase Invoice": "ACC-PINV",
    "Payment Entry": "ACC-PAY",
    "Journal Entry": "ACC-JV",
    "Stock Entry": "MAT-STE",
    "Stock Reconciliation": "MAT-RECO",
    "Work Order": "MFG-WO",
    "Period Closing Voucher": "ACC-PCV",
    "Budget": "BUDGET",
}


def named(docs: list[Doc]) -> list[Doc]:
    """`docs` are in posting order."""
    _name(docs)
    return [_link_by_name(doc) for doc in docs]


def _name(docs: list[Doc]) -> None:
    """Number each series by year, and give each document its own second so that ledgers keep this order."""
    numbers: Counter[str] = Counter()
    for second, doc in enumerate(docs):
        doc["posting_time"] = f"00:{second // 60:02}:{second % 60:02}"
        if "amended_from" in doc:
            doc["name"] = doc["amended_from"]["name"] + "-1"
        elif doc["doctype"] in SERIES:
            prefix = f"{SERIES[doc['doctype']]}-{date_of(doc).year}-"
            numbers[prefix] += 1
            doc["name"] = f"{prefix}{numbers[prefix]:05}"
        for index, row in enumerate(doc.get("items", []), 1):
            row["name"] = f"{doc['name']}.{index}"


def _link_by_name(doc: Doc) -> Doc:
    def plain(value: object) -> object:
        if isinstance(value, list):
            return [_link_by_name(row) for row in value]
        return value["name"] if isinstance(value, dict) else value

    return {field: plain(value) for field, value in doc.items()}
