"""ERPNext's own reports, on the sample company."""

from collections import defaultdict
from decimal import Decimal

import frappe
import pytest

from erp_ai.errors import Fixable, Refused
from erp_ai.knowledge import periods
from erp_ai.site.profile import profile
from tests.harness.session import as_user, make_user
from tests.site.reading.conftest import rows_of, run, source_of

pytestmark = pytest.mark.erpnext

MAIN, EUROPE = "Larkspur Cycles", "Larkspur Europe"
WEST = {"Summit Cycles", "Pacific Trail Outfitters", "Fogline Bikes"}
OUTCOMES = {
    "names a filter": (
        "needs the filter",
        "following filters required",
        "set timespan",
        "at least one filter",
        "in filters.",
    ),
    "needs setting up": ("No Tax Withholding Accounts", "Please set VAT Accounts", "is not in "),
    "fails in the desk too": ("the desk cannot run it either",),
}


def booked(root_type, phrase, company=MAIN, grain=None):
    period = periods.resolve(phrase, profile(), grain=grain)
    total = frappe.db.sql(
        """select sum(credit - debit) from `tabGL Entry` entry join tabAccount account on account.name = entry.account
        where not is_cancelled and voucher_type != 'Period Closing Voucher' and root_type = %s
        and entry.company = %s and posting_date between %s and %s""",
        (root_type, company, period.start, period.end),
    )[0][0]
    return round(Decimal(str(total)), 2)


def line(result, label):
    return next(row for row in rows_of(result) if row["account"] == label)


def test_every_standard_report_runs_from_its_name_and_a_period_or_says_what_it_needs():
    modules = frappe.get_all("Module Def", {"app_name": "erpnext"}, pluck="name")
    names = frappe.get_all("Report", {"is_standard": "Yes", "disabled": 0, "module": ["in", modules]}, pluck="name")
    outcomes = defaultdict(list)
    with source_of() as source:
        for name in names:
            try:
                source.run_report(name, {}, "this fiscal year")
                outcome = "runs"
            except Refused:
                outcome = "refused"
            except Fixable as error:
                known = (key for key, signs in OUTCOMES.items() if any(sign in str(error) for sign in signs))
                outcome = next(known, f"fails: {error}")
            outcomes[outcome].append(name)
    for outcome, found in outcomes.items():
        print(f"{outcome}: {len(found)} of {len(names)}", sorted(found) * (outcome != "runs"))
    assert outcomes.keys() <= {"runs", "refused", *OUTCOMES}
    assert len(outcomes["runs"]) > 0.8 * len(names)
    assert set(outcomes["fails in the desk too"]) <= {"Review", "UAE VAT 201"}
    assert {frappe.db.get_value("Report", name, "ref_doctype") for name in outcomes["refused"]} <= {
        "Communication",
        "Version",
    }


@pytest.mark.parametrize("territory", [None, "West"])
def test_receivables_equal_the_desks_and_keep_to_the_users_territory(territory):
    user = make_user("Accounts User", permissions={"Territory": territory} if territory else {})
    result = run("Accounts Receivable", user=user)
    with as_user(user):
        desk = frappe.get_attr("frappe.desk.query_report.run")(
            "Accounts Receivable", {"company": MAIN}, ignore_prepared_report=True
        )
    *rows, total = desk["result"]
    position = [column["fieldname"] for column in desk["columns"]].index("outstanding")
    assert result.totals["outstanding"] == round(Decimal(total[position]), 2)
    assert [row["voucher_no"] for row in rows_of(result)] == [row["voucher_no"] for row in rows]
    assert ({row["party"] for row in rows_of(result)} <= WEST) == bool(territory)
    assert "age" not in result.totals
    assert ("Customer", "Fogline Bikes") in set(result.records())


@pytest.mark.parametrize("role", ["Accounts User", "Sales User", "Stock User"])
def test_the_reports_listed_are_those_that_the_desk_would_open(role):
    from frappe.desk.query_report import get_report_doc

    def opens(name):
        try:
            return not source.access.withheld.doctype(get_report_doc(name).ref_doctype)
        except (frappe.PermissionError, frappe.ValidationError):
            return False

    with source_of(make_user(role)) as source:
        listed = {entry.name for entry in source.reports()}
        assert listed and listed == set(filter(opens, frappe.get_all("Report", pluck="name")))


def test_a_query_over_companies_of_different_currencies_is_not_totalled(make_report):
    query = 'select name, base_grand_total as "Amount:Currency" {} from `tabSales Invoice` where docstatus = 1'
    for company in ("", ", company"):
        result = run(make_report(query=query.format(company), add_total_row=1))
        assert result.totals == {} and "different currencies are not totalled" in result.basis
    assert {row["amount_currency"] for row in rows_of(result)} == {"USD", "EUR"}


def test_a_company_filter_that_the_desk_leaves_empty_is_set():
    assert f"{MAIN}. Amounts in USD" in run("Territory-wise Sales").basis


def test_gross_profit_links_invoices_and_items_to_the_right_forms():
    records = set(run("Gross Profit", period="last 3 months").records())
    assert ("Item", "HELMET") in records and all(frappe.db.exists(*record) for record in records)


def test_a_limited_user_cannot_pick_another_company_or_another_territorys_customer():
    user = make_user("Accounts User", permissions={"Territory": "West", "Company": MAIN})
    for filters in ({"company": EUROPE}, {"customer": "Harbor Wheels"}, {"territory": "East"}):
        with pytest.raises(Fixable, match="that this user can see"):
            run("Accounts Receivable", filters, user=user)
    assert MAIN in run("Sales Register", {"company": ""}, user=user).basis


def test_a_report_that_ignores_the_users_limits_in_the_desk_says_so():
    user = make_user("Accounts User", "Sales Manager", permissions={"Territory": "West"})
    assert "may not be limited to this user's Territory" in run("Sales Analytics", user=user).basis
    assert "may not be limited" not in run("Accounts Receivable", user=user).basis


def test_past_receivables_are_aged_to_that_day():
    day = frappe.utils.getdate(frappe.utils.add_days(frappe.utils.nowdate(), -200))
    invoices = [row for row in rows_of(run("Accounts Receivable", period=f"as of {day}")) if row["due_date"]]
    assert invoices and all(row["age"] == (day - row["due_date"]).days for row in invoices)


@pytest.mark.parametrize(("company", "currency"), [(MAIN, "USD"), (EUROPE, "EUR")])
def test_profit_and_loss_gives_each_periods_own_figure_in_the_companys_currency(company, currency):
    result = run("Profit and Loss Statement", {"company": company, "periodicity": "Monthly"}, "last 6 months")
    income = line(result, "Total Income (Credit)")
    months = [field for field in result.fields if field.kind == "money" and field.name != "total"]
    assert sum(income[month.name] for month in months) == booked("Income", "last 6 months", company, "month")
    assert len(months) == 6
    assert {month.currency for month in months} == {currency}
    assert line(result, f"Income - {'LC' if company == MAIN else 'LE'}")["row_type"] == "group"
    assert income["row_type"] == "total" and result.totals == {}
    assert "accumulated_values=0" in result.url


def test_dates_or_a_fiscal_year_given_as_filters_take_effect_however_they_are_named():
    year = periods.resolve("last fiscal year", profile())
    name = frappe.db.get_value("Fiscal Year", {"year_start_date": year.start})
    for filters in (
        {"from_date": year.start, "to_date": year.end},
        {"period_start_date": year.start, "period_end_date": year.end},
        {"from_fiscal_year": name},
    ):
        income = line(run("Profit and Loss Statement", filters), "Total Income (Credit)")
        assert [value for value in income.values() if isinstance(value, Decimal)][-1] == booked("Income", year.label)
    assert f"From Date: {year.start}; To Date: {year.end}" in run("Trial Balance", {"fiscal_year": name}).basis


def test_a_report_that_cannot_cover_the_period_says_so():
    with pytest.raises(Fixable, match="one fiscal year at a time"):
        run("Trial Balance", period="last 14 months")
    assert "whole fiscal years" in run("Sales Invoice Trends", period="last month").basis
    assert "not limited to last month" in run("Stock Projected Qty", period="last month").basis


@pytest.mark.parametrize("by", ["Categorize by Voucher (Consolidated)", "Categorize by Account", "Categorize by Party"])
def test_the_ledger_has_its_own_totals_and_marks_its_opening_and_closing_rows(by):
    result = run("General Ledger", {"account": "Accounts Receivable - LC", "categorize_by": by}, "last 3 months")
    opening, *rows, closing = rows_of(result)
    assert (opening["row_type"], closing["row_type"]) == ("opening", "closing")
    assert result.totals["debit"] == sum(row["debit"] for row in rows if not row["row_type"])
    assert closing["balance"] == opening["balance"] + result.totals["debit"] - result.totals["credit"]


def test_another_companys_account_is_an_error_not_an_empty_ledger():
    with pytest.raises(Fixable, match=f"belongs to {EUROPE}"):
        run("General Ledger", {"account": "Debtors - LE"})


def test_grouped_trends_are_not_counted_twice():
    plain = run("Sales Invoice Trends", {"based_on": "Customer"})
    grouped = run("Sales Invoice Trends", {"based_on": "Customer", "group_by": "Item"})
    has_own_total = not frappe.__version__.startswith("15.")
    assert grouped.totals.get("total(amt)") == (plain.totals["total(amt)"] if has_own_total else None)
    assert sum(row["total(amt)"] for row in rows_of(grouped) if row["indent"]) == plain.totals["total(amt)"]


def test_receivables_in_party_currency_are_not_totalled():
    result = run("Accounts Receivable", {"in_party_currency": 1})
    assert "outstanding" not in result.totals
    assert {row["currency"] for row in rows_of(result)} == {"USD", "EUR"}


def test_stock_balance_runs_though_it_ships_as_a_prepared_report():
    held = frappe.db.sql("select sum(stock_value) from tabBin where warehouse like '% - LC'")[0][0]
    assert run("Stock Balance").totals["bal_val"] == round(Decimal(held), 2)


def test_an_accounting_dimension_is_a_filter():
    dimension = {"doctype": "Accounting Dimension", "name": "Area", "fieldname": "area", "label": "Area"}
    frappe.get_doc(dimension | {"document_type": "Territory"}).db_insert()
    try:
        with pytest.raises(Fixable, match=r"area \(Territory\)"):
            run("Profit and Loss Statement", {"nonsense": 1})
    finally:
        frappe.db.delete("Accounting Dimension", "Area")
        frappe.db.commit()


def test_a_user_who_reads_german_gets_the_same_figures(monkeypatch):
    asked = [("General Ledger", {}), ("Payment Period Based On Invoice Date", {"payment_type": "Outgoing"})]
    english = [run(*each, "last 6 months").totals for each in asked]
    monkeypatch.setattr(frappe.local, "lang", "de")
    assert frappe._("Total") != "Total"
    assert all(english) and [run(*each, "last 6 months").totals for each in asked] == english


@pytest.mark.parametrize(
    ("name", "filters", "shown"),
    [
        ("Profit and Loss Statement", {"company": EUROPE}, {"company": EUROPE, "filter_based_on": "Date Range"}),
        ("General Ledger", {"customer": "O'Brien & Sons"}, {"party_type": "Customer", "party": ["O'Brien & Sons"]}),
    ],
)
def test_the_link_opens_the_desks_report_with_the_same_filters(desk, name, filters, shown):
    period = periods.resolve("last quarter", profile())
    page = desk("Administrator", run(name, filters, period.label).url.split("/", 2)[2])
    page.wait_for_function("frappe.query_report?.data?.length && !frappe.route_options && !frappe.request.ajax_count")
    values = page.evaluate("frappe.query_report.get_filter_values()")
    assert shown.items() <= values.items() and "accumulated_values" not in values
    assert str(period.start) in values.values() and str(period.end) in values.values()


def test_both_tools_answer_over_rpc_as_the_signed_in_user(client):
    west = client(make_user("Accounts User", permissions={"Territory": "West"}))
    report = west.call("run_tool", name="run_report", arguments={"report": "Accounts Receivable"})["content"]
    assert "Fogline Bikes" in report and "Harbor Wheels" not in report
    hidden = {"doctype": "Sales Invoice", "name": frappe.db.get_value("Sales Invoice", {"territory": "East"})}
    assert "Insufficient Permission" in west.call("run_tool", name="get_document", arguments=hidden)["content"]
