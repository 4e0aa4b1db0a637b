"""A report's column is totalled only where it is known to add up, in the report's own summary rows too."""

from datetime import date
from decimal import Decimal

import frappe
import pytest

from tests.site.reading.conftest import ZONE, rows_of, run

ZONE_COLUMN = f"Zone:Link/{ZONE}"
MEANINGLESS_SUMS = {
    "litres and pieces": ("Qty:Float", "UOM:Data", "Litre", "Nos"),
    "two items without units": ("Qty:Float", "Item:Data", "Oil", "Bell"),
    "receipts and payments": ("Paid Amount:Currency", "Payment Type:Data", "Receive", "Pay"),
    "running balance": ("Balance:Currency", "Note:Data", "", ""),
    "balances on two days": ("Closing Balance:Currency", "Date:Date", date(2025, 1, 1), date(2025, 1, 2)),
    "rates": ("Rate:Currency", "Note:Data", "", ""),
    "percentages": ("Share:Percent", "Note:Data", "", ""),
    "limits": ("Credit Limit:Currency", "Note:Data", "", ""),
    "unknown number": ("Temperature:Float", "Note:Data", "", ""),
    "two currencies": ("Amount:Currency/currency", "Currency:Data", "USD", "EUR"),
}


@pytest.mark.parametrize("case", MEANINGLESS_SUMS)
@pytest.mark.parametrize("total_rows", [[], [["'Total'", 12, None]]], ids=["added total", "own total"])
def test_a_meaningless_sum_appears_nowhere(make_report, case, total_rows):
    *columns, first, second = MEANINGLESS_SUMS[case]
    rows = [["North", 5, first], ["South", 7, second], *total_rows]
    result = run(make_report(execute=lambda _: ([ZONE_COLUMN, *columns], rows), add_total_row=1))
    assert result.totals == {}
    assert [row[1] for row in result.rows if row[1] is not None] == [5, 7]


def test_a_subtotal_stays_where_its_own_rows_share_a_unit(make_report):
    rows = [
        *(["North", 1, "Litre"], ["South", 2, "Litre"], ["'Subtotal'", 3, None]),
        *(["North", 4, "Litre"], ["South", 5, "Nos"], ["'Subtotal'", 9, None]),
    ]
    result = run(make_report(execute=lambda _: ([ZONE_COLUMN, "Qty:Float", "UOM:Data"], rows)))
    assert [row["qty"] for row in rows_of(result) if row["row_type"]] == [3, None]


def test_quantities_of_one_unit_counts_and_closing_balances_by_party_add_up(make_report):
    columns = [ZONE_COLUMN, "Qty:Float", "Order Count:Int", "Closing Balance:Currency", "UOM:Data"]
    rows = [["North", 1, 2, 3, "Nos"], ["South", 10, 20, 30, "Nos"]]
    result = run(make_report(execute=lambda _: (columns, rows), add_total_row=1))
    assert result.totals == {"qty": 11, "order_count": 22, "closing_balance": 33}


@pytest.mark.erpnext
class TestSampleCompany:
    def test_stock_balance_totals_values_and_only_one_items_quantity(self):
        assert {"bal_val", "in_val"} <= run("Stock Balance").totals.keys() - {"val_rate"}
        assert not {"bal_qty", "val_rate"} & run("Stock Balance").totals.keys()
        held = frappe.get_all("Bin", {"item_code": "HELMET", "warehouse": ("like", "% - LC")}, pluck="actual_qty")
        assert run("Stock Balance", {"item_code": "HELMET"}).totals["bal_qty"] == sum(held)

    def test_sales_quantities_by_customer_are_marked_and_not_totalled(self):
        result = run("Sales Analytics", {"value_quantity": "Quantity"}, "last fiscal year")
        assert result.rows and result.totals == {}
        assert "different units of measure" in result.basis

    @pytest.mark.parametrize("report_type", ["query", "view"])
    def test_payments_add_up_only_in_one_direction(self, make_report, report_type):
        def get_totals(*payment_types):
            filters = {
                "docstatus": ("=", 1),
                "company": ("=", "Larkspur Cycles"),
                "payment_type": ("in", payment_types),
            }
            if report_type == "query":
                where = f"docstatus = 1 and company = 'Larkspur Cycles' and payment_type in {(*payment_types, '')}"
                report = {
                    "query": f"select company, payment_type, base_paid_amount from `tabPayment Entry` where {where}"
                }
            else:
                conditions = [["Payment Entry", name, *condition] for name, condition in filters.items()]
                fields = [["base_paid_amount", "Payment Entry"]]
                report = {"view": {"fields": fields, "filters": conditions, "add_totals_row": 1}}
            totals = run(make_report(**report, ref_doctype="Payment Entry", add_total_row=1)).totals
            return totals, round(Decimal(sum(frappe.get_all("Payment Entry", filters, pluck="base_paid_amount"))), 2)

        totals, expected = get_totals("Pay")
        assert totals == {"base_paid_amount": expected}
        assert get_totals("Pay", "Receive")[0] == {}

    def test_a_query_does_not_total_a_parents_amount_for_each_child_row(self, make_report):
        query = """select i.company, i.base_grand_total from `tabSales Invoice` i
            join `tabSales Invoice Item` r on r.parent = i.name where i.company = 'Larkspur Cycles'"""
        assert run(make_report(query=query, add_total_row=1)).totals == {}
