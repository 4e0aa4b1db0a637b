"""The cost that a ledger holds for a row of a Delivery Note, or of a Sales Invoice that updates stock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from erp_ai.knowledge.metrics.amounts import ZERO, get_half_unit, round_half_up
from erp_ai.knowledge.metrics.cost.lookup import Row, fetch_rows
from erp_ai.knowledge.metrics.sums import Reader

# The outer join keeps a component whose Item the user cannot read.
STOCK_COMPONENTS = """`tabPacked Item` packed LEFT JOIN `tabItem` component ON component.name = packed.item_code
WHERE packed.docstatus = 1 AND COALESCE(component.is_stock_item, 1) = 1"""


@dataclass
class StockLedger:
    """The SQL members are parts of the metric's statement, which has the aliases doc, line, item and shipped."""

    reader: Reader
    precision: int

    cost_sql = "-ledger.stock_value_difference"
    join_sql = """LEFT JOIN `tabStock Ledger Entry` ledger
    ON ledger.voucher_detail_no = COALESCE(shipped.name, line.name) AND ledger.is_cancelled = 0"""
    # A bundle has an entry for each component, and the join repeats the invoice row for each entry.
    is_repeat_sql = """CASE WHEN ledger.name IS NULL THEN 0 WHEN EXISTS (
    SELECT 1 FROM `tabStock Ledger Entry` earlier WHERE earlier.voucher_detail_no = ledger.voucher_detail_no
        AND earlier.is_cancelled = 0 AND earlier.name < ledger.name
) THEN 1 ELSE 0 END"""

    @property
    def has_cost_sql(self) -> str:
        """The condition under which `cost_sql` is the whole cost of `shipped`, or of a `line` that updates stock."""
        if self.reader.source.hides_rows("Stock Ledger Entry"):
            return "ledger.name IS NOT NULL AND item.is_stock_item = 1"  # `read_costs` checks a bundle's components
        return "ledger.name IS NOT NULL"

    def build_has_entry_sql(self, doctype: str, alias: str) -> str:
        """Return the condition that the user can read an entry for row `alias` of `doctype`."""
        return "ledger.name IS NOT NULL"

    def read_costs(self, doctype: str, rows: Sequence[Row]) -> dict[str, Decimal]:
        """Return the costs of `rows` by name, without those that have an entry which the user cannot read."""
        names = [row.name for row in rows]
        costs: dict[str, Decimal] = defaultdict(Decimal)
        issued = set()
        select = """SELECT voucher_detail_no, item_code, stock_value_difference FROM `tabStock Ledger Entry`
            WHERE is_cancelled = 0"""
        for entry in fetch_rows(self.reader, select, "voucher_detail_no", names):
            costs[entry.voucher_detail_no] -= entry.stock_value_difference
            issued.add((entry.voucher_detail_no, entry.item_code))
        if self.reader.source.hides_rows("Stock Ledger Entry"):
            select = f"SELECT packed.parent_detail_docname AS row_name, packed.item_code FROM {STOCK_COMPONENTS}"
            for packed in fetch_rows(self.reader, select, "packed.parent_detail_docname", names):
                if (packed.row_name, packed.item_code) not in issued:
                    costs.pop(packed.row_name, None)
        return dict(costs)


@dataclass
class GeneralLedger:
    """For a user who cannot read the stock ledger.

    The general ledger has one cost for a whole voucher. The rates recorded on the voucher's rows can be stale, so they
    divide that cost only if they add up to it.
    """

    reader: Reader
    precision: int

    has_cost_sql = "ledger.name IS NOT NULL"
    is_repeat_sql = ""

    @property
    def join_sql(self) -> str:
        """The check is a join because an aggregate in a GROUP BY key would make the statement need a fence."""
        return f"""LEFT JOIN `tabItem` ledger ON ledger.name = CASE
    WHEN item.is_stock_item = 0 THEN NULL
    WHEN doc.update_stock = 1 AND {self._build_adds_up_sql("Sales Invoice", "line")} THEN item.name
    WHEN shipped.name IS NOT NULL AND {self._build_adds_up_sql("Delivery Note", "shipped")} THEN item.name
END"""

    @property
    def cost_sql(self) -> str:
        return f"ROUND(line.stock_qty * COALESCE(shipped.incoming_rate, line.incoming_rate), {self.precision})"

    def build_has_entry_sql(self, doctype: str, alias: str) -> str:
        return f"EXISTS (SELECT 1 FROM {_build_stock_entries_sql(doctype)} AND entry.voucher_no = {alias}.parent)"

    def _build_adds_up_sql(self, doctype: str, alias: str) -> str:
        return f"""ABS((
    SELECT SUM(entry.credit - entry.debit)
    FROM {_build_stock_entries_sql(doctype)} AND entry.voucher_no = {alias}.parent
) - (
    SELECT SUM(ROUND(sibling.stock_qty * sibling.incoming_rate, {self.precision})) FROM `tab{doctype} Item` sibling
    WHERE sibling.parent = {alias}.parent
)) < {get_half_unit(self.precision):f}"""

    def read_costs(self, doctype: str, rows: Sequence[Row]) -> dict[str, Decimal]:
        vouchers = {row.parent for row in rows}
        recorded = self._read_recorded_costs(doctype, vouchers)
        complete = self._find_complete_vouchers(doctype, vouchers)
        sees_all_entries = not any(map(self.reader.source.hides_rows, ("GL Entry", "Account")))
        select = (
            f"SELECT entry.voucher_no, SUM(entry.credit - entry.debit) AS cost FROM {_build_stock_entries_sql(doctype)}"
        )
        costs = {}
        for voucher in fetch_rows(self.reader, select, "entry.voucher_no", vouchers, "GROUP BY 1"):
            parts = recorded[voucher.voucher_no]
            is_one_row = voucher.voucher_no in complete and len({part.name for part in parts}) == 1
            if is_one_row and (sees_all_entries or len(parts) == 1):
                costs[parts[0].name] = voucher.cost
            else:
                costs |= self._divide_cost(voucher.cost, parts)
        return costs

    def _find_complete_vouchers(self, doctype: str, vouchers: set[str]) -> set[str]:
        """Return those of `vouchers` whose rows the user can all read."""
        select = f"""SELECT doc.name, MAX(doc.total_qty) - SUM(line.qty) AS hidden_quantity
            FROM `tab{doctype}` doc JOIN `tab{doctype} Item` line ON line.parent = doc.name WHERE doc.docstatus = 1"""
        totals = fetch_rows(self.reader, select, "doc.name", vouchers, "GROUP BY 1")
        return {row.name for row in totals if not round_half_up(row.hidden_quantity, 2)}

    def _read_recorded_costs(self, doctype: str, vouchers: set[str]) -> dict[str, list[Row]]:
        """Return the stock rows and bundle components of each of `vouchers`."""
        stock_rows = f"""SELECT line.parent, line.name, line.stock_qty AS quantity, line.incoming_rate
            FROM `tab{doctype} Item` line LEFT JOIN `tabItem` item ON item.name = line.item_code
            WHERE line.item_code <> '' AND COALESCE(item.is_stock_item, 1) = 1"""
        components = f"""SELECT packed.parent, packed.parent_detail_docname AS name, packed.qty AS quantity,
            packed.incoming_rate FROM {STOCK_COMPONENTS} AND packed.parenttype = '{doctype}'"""
        parts = defaultdict(list)
        for select, column in ((stock_rows, "line.parent"), (components, "packed.parent")):
            for part in fetch_rows(self.reader, select, column, vouchers):
                parts[part.parent].append(part)
        return parts

    def _divide_cost(self, cost: Decimal, parts: Sequence[Row]) -> dict[str, Decimal]:
        """Return `cost` by row name, or nothing if it differs from the recorded costs by more than their rounding."""
        costs: dict[str, Decimal] = defaultdict(Decimal)
        for part in parts:
            costs[part.name] += round_half_up(part.quantity * part.incoming_rate, self.precision)
        difference = cost - sum(costs.values())
        tolerance = get_half_unit(self.precision) * sum((abs(part.quantity) + 1 for part in parts), ZERO)
        if not parts or abs(difference) > tolerance:
            return {}
        costs[max(parts, key=lambda part: (abs(part.quantity), part.name)).name] += difference
        return costs


Ledger = StockLedger | GeneralLedger


def _build_stock_entries_sql(doctype: str) -> str:
    """CONCAT keeps MariaDB on the voucher's index, and off the account's."""
    return f"""`tabGL Entry` entry JOIN `tabAccount` account ON account.name = CONCAT(entry.account)
    WHERE entry.voucher_type = '{doctype}' AND entry.is_cancelled = 0 AND account.account_type = 'Stock'"""
