"""The metric tool on the SQLite demo. tests/site/test_metrics_site.py holds each figure against ERPNext's reports."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import pytest

from erp_ai.agent.toolbox import definition
from erp_ai.database import open_database
from erp_ai.errors import Fixable, Refused, validated
from erp_ai.knowledge import periods
from erp_ai.knowledge.erpnext import PACK, companies
from erp_ai.knowledge.metrics import hints
from erp_ai.knowledge.metrics.definitions import metrics
from erp_ai.results import Result
from erp_ai.tools.base import Context
from erp_ai.tools.metric import TOOL
from tests.sample import SAMPLE_DAY, opened_on_the_day

MAIN, EUROPE = "Larkspur Cycles", "Larkspur Europe"
YEAR = "last 12 months"


@pytest.fixture(scope="module")
def source(company_file):
    with opened_on_the_day(company_file) as opened:
        yield opened


@pytest.fixture
def altered(company_file, tmp_path):
    """Opens a copy of the sample, once these statements have run on it."""

    def alter(statements):
        path = shutil.copy(company_file, tmp_path)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(statements)
        return opened_on_the_day(path)

    return alter


@pytest.fixture
def metric(source):
    return lambda name, **given: TOOL.run(Context(source), validated(TOOL.arguments, {"metric": name, **given})).result


@pytest.fixture
def sold(company_file, source):
    """Sales by hand."""

    def total(period, condition="1", company=MAIN):
        start, end, _ = periods.resolve(period, source.profile()) if isinstance(period, str) else period
        with closing(sqlite3.connect(company_file)) as connection:
            rows = connection.execute(
                "select base_net_total from `tabSales Invoice` where docstatus = 1 and is_opening = 'No'"
                f" and company = ? and posting_date between ? and ? and {condition}",
                (company, str(start), str(end)),
            )
            return sum(Decimal(str(amount)) for (amount,) in rows)

    return total


def column(result, name):
    return [row[result.columns.index(name)] for row in result.rows]


@pytest.mark.parametrize("name", metrics())
def test_every_dimension_adds_up_to_the_same_figure(metric, name):
    each = metrics()[name]
    main = next(measure for measure, how in each.measures.items() if how.kind == "money")
    when = {"period": "all time"} if each.time == "flow" else {}
    whole = sum(column(metric(name, **when), main))
    assert whole
    for dimension in each.dimensions:
        result = metric(name, by=[dimension], **when)
        assert result.totals[main] == whole, dimension
        assert Result.loads(result.dumps()).rows == result.rows


def test_the_top_customers_come_with_their_share_of_all_sales(metric, source, sold):
    output = TOOL.run(Context(source), TOOL.arguments(metric="sales", period="this quarter", by="customer", top=5))
    result, whole = output.result, sold("this quarter")
    everyone = sorted(column(metric("sales", period="this quarter", by=["customer"]), "sales"))
    assert column(result, "sales") == everyone[::-1][:5] and sum(everyone) == whole
    assert column(result, "share")[0] == round(100 * everyone[-1] / whole, 2)
    assert result.totals["sales"] == sum(everyone[-5:]) and "top 5" in result.basis
    assert Decimal(output.content.split()[-1].rstrip(".")) == whole
    assert column(metric("sales", period="this quarter", by="customer", top=2, lowest=True), "sales") == everyone[:2]


def test_the_basis_gives_company_dates_currency_and_what_is_left_out(metric):
    basis = metric("sales", period="2025-01-01 to 2025-02-15", filters={"territory": "americas"}).basis
    for part in (MAIN, "USD", "2025-01-01 to 2025-02-15", "Americas and all under it", "drafts", EUROPE):
        assert part in basis


def test_a_tree_filter_includes_descendants(metric, sold):
    result = metric("sales", period=YEAR, filters={"territory": ["United States", "Germany"]})
    assert result.rows == [[sold(YEAR, "territory in ('East', 'West', 'Central', 'Germany')")]]


@pytest.mark.parametrize("name", ["O'Brien & Sons", "東京サイクル商事", "Müller Radsport GmbH", "Summit Cycles"])
def test_any_name_can_be_a_filter(metric, sold, name):
    expected = sold(YEAR, "customer = '{}'".format(name.replace("'", "''")))
    assert metric("sales", period=YEAR, filters={"customer": name}).rows == [[expected]] and expected


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"customer": "Harbour Wheels"}, "closest is Harbor Wheels"),
        ({"customer": "Summit"}, "Summit Cycle Works.*Summit Cycles|Summit Cycles.*Summit Cycle Works"),
        ({"customer": "x' OR 1=1 -- $end"}, "No Customer"),
        ({"customer": []}, "names nothing"),
        ({"customer": ""}, "No Customer"),
        ({"company": "Larkspur"}, "closest: Larkspur"),
        ({"colour": "red"}, "has no colour. It has: company, customer"),
    ],
)
def test_a_name_that_is_not_exact_is_never_read_as_no_sales(metric, filters, message):
    with pytest.raises(Fixable, match=message):
        metric("sales", filters=filters)


def test_a_customer_who_bought_nothing_has_a_zero_in_every_company(metric):
    result = metric("sales", filters={"customer": "Old Mill Bicycles"})
    assert (column(result, "company"), column(result, "sales")) == ([MAIN, EUROPE], [0, 0])


def test_a_customer_of_another_company_is_found_there(metric, sold):
    result = metric("sales", period=YEAR, filters={"customer": "Fahrradhaus Köln"})
    assert result.rows == [[sold(YEAR, "customer = 'Fahrradhaus Köln'", EUROPE)]]
    assert result.fields[0].currency == "EUR" and result.basis.startswith(f"Sales of {EUROPE} in EUR")


def test_currencies_are_neither_added_nor_ranked_against_each_other(metric, sold):
    result = metric("sales", period=YEAR, by=["company"])
    assert sorted(result.rows) == [[MAIN, "USD", sold(YEAR)], [EUROPE, "EUR", sold(YEAR, company=EUROPE)]]
    assert result.totals == {} and result.fields[-1].currency_by == "currency"
    assert column(metric("sales", period=YEAR, by=["company", "customer"], top=1), "currency") == ["USD", "EUR"]


def test_quantities_are_in_stock_units_and_unlike_units_have_no_total(metric):
    result = metric("stock_quantity", filters={"item_group": "Spares"})
    assert dict(zip(column(result, "uom"), column(result, "quantity"), strict=True))["Meter"] == 520 - 20 - 30 - 50
    assert "quantity" not in result.totals and "stock_value" in result.totals
    tubes = metric("sales", period="all time", filters={"item": "Inner Tube"})
    assert column(tubes, "uom") == ["Nos"] and column(tubes, "quantity")[0] * 7 == pytest.approx(
        tubes.rows[0][1], Decimal("0.01")
    )


def test_each_day_of_a_year_gets_its_own_sales(metric, source):
    period = periods.resolve("last 365 days", source.profile())
    found = source.query(
        f"""SELECT posting_date, SUM(base_net_total) FROM `tabSales Invoice` WHERE docstatus = 1 AND company = '{MAIN}'
        AND is_opening = 'No' AND posting_date BETWEEN '{period.start}' AND '{period.end}' GROUP BY 1"""
    )
    expected, days = dict(found.rows), [period.start + timedelta(number) for number in range(365)]
    assert len(expected) > 16
    assert column(metric("sales", period="last 365 days", grain="day"), "sales") == [expected.get(d, 0) for d in days]


@pytest.mark.parametrize("grain", ["day", "week", "month"])
def test_a_series_by_customer_adds_up_to_the_same_series_without_them(metric, grain):
    whole, split = (metric("sales", period="last 365 days", grain=grain, by=by) for by in ([], ["customer"]))
    sums = Counter()
    for label, amount in zip(column(split, grain), column(split, "sales"), strict=True):
        sums[label] += amount
    assert len(sums) >= 12
    assert [sums[label] for label in column(whole, grain)] == column(whole, "sales")


@pytest.mark.parametrize("company", [MAIN, EUROPE])
def test_a_months_profit_is_the_same_alone_as_in_a_year(metric, company):
    year = metric("profit", period=YEAR, grain="month", filters={"company": company})
    months = year.rows
    assert any(row[1] for row in months)
    for month, *figures in months:
        assert metric("profit", period=month, filters={"company": company}).rows == [figures]


def test_a_grain_gives_every_period_in_order_with_zeros(metric, source, sold):
    result = metric("sales", period=YEAR, grain="month", filters={"customer": "Vélos Bélanger"})
    months = column(result, "month")
    assert months == sorted(set(months)) and len(months) >= 12 and 0 in column(result, "sales")
    assert result.totals["sales"] == sold(f"{months[0]} to last month", "customer = 'Vélos Bélanger'")
    assert column(result, "sales") == [sold(month, "customer = 'Vélos Bélanger'") for month in months]


def test_years_are_fiscal_years(metric, source, sold):
    result = metric("sales", grain="year")
    assert result.rows[-2] == [source.profile().companies[0].fiscal_years[-3].name, sold("last fiscal year")]
    assert result.totals["sales"] == sold("all time")


def test_the_top_of_a_series_keeps_whole_series(metric):
    arguments = {"period": "last 365 days", "by": ["customer"], "top": 2}
    best = column(metric("sales", **arguments), "customer")
    assert set(column(metric("sales", **arguments, grain="quarter"), "customer")) == set(best)


def test_a_running_period_is_compared_with_the_same_part_of_the_earlier_one(metric, source, sold):
    so_far = periods.resolve("YTD", source.profile())
    now, then = sold(so_far), sold(periods.shift(so_far, -12))
    for compare in ("last year", "previous"):
        result = metric("sales", period="this year", compare=compare)
        assert result.rows == [[now, then, now - then, round(100 * (now - then) / then, 2) if then else None]]
        assert f"{so_far.dates} against {periods.shift(so_far, -12).dates}" in result.basis


def test_a_comparison_keeps_customers_who_stopped_buying(metric, sold):
    result = metric("sales", period="last month", by=["customer"], compare="last fiscal year")
    assert result.totals["previous"] == sold("last fiscal year") and -100 in column(result, "growth")


def test_each_month_can_be_compared_with_the_one_before(metric):
    result = metric("sales", period="last fiscal year", grain="month", compare="previous")
    assert column(result, "previous")[1:] == column(result, "sales")[:-1]


def test_balances_over_time_are_not_added_up(metric):
    result = metric("receivables", period="last fiscal year", grain="quarter", compare="previous")
    assert result.totals == {} and column(result, "previous")[1:] == column(result, "outstanding")[:-1]
    assert column(result, "outstanding")[-1] == metric("receivables", period="end of last fiscal year").rows[0][0]


def test_the_balance_of_a_running_period_is_todays(metric):
    assert metric("receivables", period="this year").rows == metric("receivables").rows
    later = metric("overdue_receivables", period=f"as of {SAMPLE_DAY + timedelta(60)}")
    assert later.rows[0][0] > metric("overdue_receivables").rows[0][0]


def test_ageing_reads_from_young_to_old_and_can_be_filtered(metric):
    result = metric("receivables", by=["ageing"])
    assert column(result, "ageing") == list(metrics()["receivables"].dimensions["ageing"].options)
    assert metric("receivables", filters={"ageing": "over 120 days"}).rows[0][0] == column(result, "outstanding")[-1]


def test_the_total_margin_is_worked_out_from_the_totals(metric):
    totals = metric("gross_margin", period=YEAR, by=["item"]).totals
    assert totals["margin"] == round(100 * totals["gross_profit"] / totals["sales"], 2)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("revenue", {}, "There are: sales"),
        ("sales", {"by": ["date"]}, "put day, week, month, quarter or year in by"),
        ("sales", {"period": "lately"}, "not a period"),
        ("sales", {"period": "last 5 years", "grain": "day"}, "more than 400 days"),
        ("sales", {"period": "all time", "compare": "previous"}, "no start"),
        ("sales", {"top": 0}, "top"),
        ("open_sales_orders", {"period": "last month"}, "today's position"),
        ("open_sales_orders", {"period": "this month", "grain": "week"}, "today's position"),
    ],
)
def test_a_request_that_cannot_be_met_says_what_to_change(metric, name, given, message):
    with pytest.raises(Fixable, match=message):
        metric(name, **given)


def test_a_database_without_invoices_offers_orders(altered):
    with altered("drop table `tabSales Invoice`") as source, pytest.raises(Refused, match="can have sales_orders"):
        TOOL.run(Context(source), TOOL.arguments(metric="gross_margin"))


def test_a_fiscal_year_that_is_kept_for_one_company_is_not_the_others(altered):
    statements = f"""
        create table `tabFiscal Year Company` (name, parent, company);
        insert into `tabFiscal Year` values ('2040', '2040-01-01', '2040-12-31', 0);
        insert into `tabFiscal Year Company` values ('x', '2040', '{EUROPE}');"""
    with altered(statements) as source:
        assert [each.fiscal_years[-1].name == "2040" for each in companies(source)] == [False, True]


def test_other_databases_get_no_metrics(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("create table sales (amount)")
    with closing(open_database(f"sqlite:///{tmp_path}/shop.db")) as source:
        assert not TOOL.offered(Context(source)) and hints("sales this year", source) == ""


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("Who are our best customers in Germany?", "sales"),
        ("overdue payables by vendor", "overdue_payables"),
        ("What was owed on 30 June?", "receivables"),
        ("How much do we owe Atlas?", "payables"),
        ("What's the margin on helmets?", "gross_margin"),
        ("value of open purchase orders", "open_purchase_orders"),
        ("Hello", ""),
    ],
)
def test_a_question_points_at_its_metric(source, question, first):
    assert hints(question, source).partition(":")[0] == first


@pytest.mark.parametrize(
    ("company", "account"), [(MAIN, "Marketing Expenses - LC"), (EUROPE, "Marketing Expenses - LE")]
)
def test_a_name_that_each_company_has_means_that_of_the_company_asked_about(metric, company, account):
    assert f"account {account};" in metric("expenses", filters={"account": "marketing", "company": company}).basis
    with pytest.raises(Fixable, match="could be any"):
        metric("expenses", by=["company"], filters={"account": "marketing"})


def test_a_grain_can_be_one_of_the_dimensions(metric):
    expected = metric("sales", period=YEAR, by=["territory"], grain="month")
    assert metric("sales", period=YEAR, by=["Month", "territory"]).rows == expected.rows
    with pytest.raises(Fixable, match="one of month and year"):
        metric("sales", by=["year"], grain="month")


def test_the_bank_balance_leaves_out_cash_in_hand(metric):
    both, bank = (dict(row[:2] for row in metric(name, by=["account"]).rows) for name in ("cash", "bank_balance"))
    assert bank == {"Bank Account - LC": both["Bank Account - LC"]} != both


def test_what_the_model_reads_on_every_turn_stays_small():
    assert len(json.dumps(definition("metric"))) < 2000 and len(PACK.rules) <= 1200


def test_entries_without_a_unit_do_not_count_a_balance_twice(altered, metric):
    with altered("update `tabStock Ledger Entry` set stock_uom = case when rowid % 2 then '' end") as source:
        unitless = TOOL.run(Context(source), TOOL.arguments(metric="stock_quantity", by=["item"])).result
    usual = metric("stock_quantity", by=["item"])
    assert sorted(column(unitless, "quantity")) == sorted(column(usual, "quantity"))


def test_quantities_without_a_unit_have_no_total(altered):
    with altered("update `tabSales Invoice Item` set stock_uom = null") as source:
        totals = TOOL.run(Context(source), TOOL.arguments(metric="sales", by=["item"])).result.totals
    assert "sales" in totals and "quantity" not in totals


def test_a_sum_keeps_the_third_decimal_place_of_any_currency(altered, metric):
    [[usual]] = metric("sales", period="all time").rows
    last = f"select max(name) from `tabSales Invoice` where docstatus = 1 and company = '{MAIN}'"
    with altered(
        f"update `tabSales Invoice` set base_net_total = base_net_total + 0.004 where name = ({last})"
    ) as source:
        result = TOOL.run(Context(source), TOOL.arguments(metric="sales", period="all time")).result
    assert result.rows == [[usual + Decimal("0.004")]]


@pytest.mark.parametrize(("currency", "expected"), [("USD", "0.33"), ("KWD", "0.333")])
def test_a_computed_amount_has_the_decimal_places_of_its_currency(altered, currency, expected):
    statements = f"""update tabCompany set default_currency = '{currency}';
        update `tabSales Order Item` set base_amount = 1, base_rate = 0.6667, delivered_qty = 1, qty = 2;"""
    with altered(statements) as source:
        result = TOOL.run(Context(source), TOOL.arguments(metric="open_sales_orders", by=["order", "item"])).result
    assert set(column(result, "pending")) == {Decimal(expected)}


@pytest.mark.parametrize("dropped", ["", "drop table `tabStock Ledger Entry`"])
def test_the_samples_margin_has_the_cost_of_goods_sold_of_its_invoices(altered, dropped):
    with altered(dropped) as source:
        result = TOOL.run(Context(source), TOOL.arguments(metric="gross_margin", period="all time")).result
        [[expected]] = source.query(
            """SELECT SUM(debit - credit) FROM `tabGL Entry` WHERE account = 'Cost of Goods Sold - LC'
            AND (voucher_type = 'Sales Invoice'
                OR voucher_no IN (SELECT delivery_note FROM `tabSales Invoice Item` WHERE docstatus = 1))"""
        ).rows
    assert float(column(result, "cost")[0]) == pytest.approx(float(expected), abs=0.001)
    assert column(result, "sales_with_unknown_cost") == [0]
