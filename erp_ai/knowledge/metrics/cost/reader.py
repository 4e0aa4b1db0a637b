"""Sum a metric's sales with their cost, and separate the sales whose cost is unknown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from functools import cached_property

from erp_ai.knowledge.metrics.amounts import ZERO, Amounts, get_currency_precision, round_half_up
from erp_ai.knowledge.metrics.cost import statement
from erp_ai.knowledge.metrics.cost.allocation import RowCost
from erp_ai.knowledge.metrics.cost.documents import read_row_costs
from erp_ai.knowledge.metrics.cost.ledgers import GeneralLedger, Ledger, StockLedger
from erp_ai.knowledge.metrics.cost.optional_tables import get_readable_doctypes
from erp_ai.knowledge.metrics.definitions import Metric
from erp_ai.knowledge.metrics.sums import Key, Reader
from erp_ai.knowledge.periods import Period
from erp_ai.source import Company

GENERAL_LEDGER_NOTE = "costs are from the general ledger, as you may not read Stock Ledger Entry"
NO_LEDGER_NOTE = "the cost of goods needs Stock Ledger Entry, which you may not read"
UNKNOWN_COST_NOTE = (
    "sales with unknown cost are NOT in sales, profit or margin: their goods are not delivered, "
    "not billed by the supplier or not posted to a ledger that you may read"
)
BUNDLE_NOTE = (
    "you may not read Product Bundle, so the cost of a non-stock item is unknown "
    "until an order, a delivery or a purchase shows that it is no bundle"
)
UNREADABLE_NOTES = {
    "Delivery Note": "you may not read Delivery Note, so the cost of goods that it delivered or took back is unknown",
    "Item": "you may not read Item, so a service can have an unknown cost too",
}
NO_COST = RowCost(ZERO, Decimal(1))


class CostReader(Reader):
    """Reads a metric that has `allocates_cost`: its measures are `sales`, `cost` and `sales_with_unknown_cost`."""

    @cached_property
    def readable(self) -> set[str]:
        return get_readable_doctypes(self.source)

    def sum_rows(
        self,
        metric: Metric,
        company: Company,
        periods: Sequence[Period],
        by: Sequence[str],
        measures: Sequence[str],
        filters: Mapping[str, Sequence[str]],
    ) -> list[dict[Key, Amounts]]:
        readable, precision = self.readable, get_currency_precision(company)
        # A POS Invoice reaches the ledgers only through the Sales Invoice that consolidates it.
        ledger = self._select_ledger(readable, precision) if metric is self.metric else None
        extended = statement.add_cost_columns(metric, self.source, readable, ledger)
        cost_dimensions = [name for name in extended.dimensions if name not in metric.dimensions]
        summed = [name for name, measure in extended.measures.items() if measure.sql]
        parts = super().sum_rows(extended, company, periods, [*by, *cost_dimensions], summed, filters)

        cost_sources = {key[-1] for sums in parts for key in sums}
        row_names = [name[1:] for name in cost_sources if name.startswith(statement.ROW_PREFIX)]
        row_costs = read_row_costs(ledger, row_names) if ledger else {}
        totals = [_merge_cost_groups(sums, len(by), row_costs, precision) for sums in parts]
        if any(amounts["sales_with_unknown_cost"] for sums in totals for amounts in sums.values()):
            self.notes.append(UNKNOWN_COST_NOTE)
            self.notes += [note for doctype, note in UNREADABLE_NOTES.items() if doctype not in readable]
            if (
                "Item" in readable
                and self.source.profile().desk
                and not statement.can_list_bundles(self.source, readable)
            ):
                self.notes.append(BUNDLE_NOTE)
        return totals

    def _select_ledger(self, readable: Set[str], precision: int) -> Ledger | None:
        if "Stock Ledger Entry" in readable:
            return StockLedger(self, precision)
        if {"GL Entry", "Account"} <= readable:
            self.notes.append(GENERAL_LEDGER_NOTE)
            return GeneralLedger(self, precision)
        self.notes.append(NO_LEDGER_NOTE)
        return None


def _merge_cost_groups(
    sums: Mapping[Key, Amounts], key_length: int, row_costs: Mapping[str, RowCost], precision: int
) -> dict[Key, Amounts]:
    """Add up `sums` by the first `key_length` values of each key. The rest are the cost dimensions."""
    totals: dict[Key, Amounts] = defaultdict(lambda: defaultdict(Decimal))
    for key, amounts in sums.items():
        total, (*is_repeat, cost_source) = totals[key[:key_length]], key[key_length:]
        if cost_source == statement.LEDGER:
            total["cost"] += amounts["cost"]
        if any(is_repeat):
            continue
        sales = amounts["sales"]
        if cost_source in (statement.LEDGER, statement.SERVICE):
            total["sales"] += sales
            continue
        cost, unknown_share = NO_COST if cost_source == statement.UNKNOWN else row_costs.get(cost_source[1:], NO_COST)
        unknown_sales = sales if unknown_share == 1 else round_half_up(sales * unknown_share, precision)
        total["cost"] += cost * amounts["row_share"]
        total["sales"] += sales - unknown_sales
        total["sales_with_unknown_cost"] += unknown_sales
    return totals
