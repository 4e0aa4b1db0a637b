"""A user who is limited by permissions gets the figures of their own desk, and is told why they are partial."""

import re
from decimal import Decimal

import frappe
import pytest

from erp_ai.agent.toolbox import Toolbox
from erp_ai.tools.base import Context
from tests.harness.session import as_user, make_user
from tests.scripted_model import call
from tests.site.permissions.world import opened

pytestmark = pytest.mark.erpnext

COMPANY, WAREHOUSE = "Larkspur Cycles", "Stores - LC"
INVOICE_COUNT_SQL = "SELECT COUNT(*) AS invoices FROM `tabSales Invoice` WHERE docstatus = 1"
ALL_SALES = {"metric": "sales", "period": "all time"}


def run_tool(user, tool_name, **arguments):
    with as_user(user), opened() as source:
        outcome = Toolbox(Context(source), lambda _: "r1", pytest.fail).run(tool_name, arguments)
    assert not outcome.step.error
    return outcome


def get_partial_notes(turn):
    return re.findall(r'<p class="erp-ai-partial">(.*?)</p>', turn["ending"]["html"])


@pytest.fixture(scope="module")
def warehouse_user(site):
    return make_user("Accounts User", permissions={"Warehouse": WAREHOUSE})


@pytest.fixture(scope="module")
def territory_user(site):
    return make_user("Accounts User", permissions={"Territory": "West"})


def test_a_user_limited_to_a_warehouse_gets_the_sales_of_their_invoice_list(warehouse_user):
    with as_user(warehouse_user):
        filters = {"docstatus": 1, "company": COMPANY, "is_opening": "No"}
        invoices = frappe.get_list("Sales Invoice", filters, ["name", "base_net_total"], limit=0)
        assert not all(frappe.get_doc("Sales Invoice", invoice.name).has_permission() for invoice in invoices)
    result = run_tool(warehouse_user, "metric", **ALL_SALES).output.result
    assert result.rows[0][result.columns.index("sales")] == sum(Decimal(str(each.base_net_total)) for each in invoices)


def test_a_user_limited_to_a_warehouse_gets_the_receivables_of_their_report(warehouse_user):
    with as_user(warehouse_user):
        rows = frappe.call("frappe.desk.query_report.run", "Accounts Receivable", {"company": COMPANY})["result"]
    expected = sum(Decimal(str(row["outstanding"])) for row in rows if isinstance(row, dict))
    result = run_tool(warehouse_user, "metric", metric="receivables").output.result
    assert result.rows[0][result.columns.index("outstanding")] == round(expected, 2) > 0


def test_child_rows_of_other_warehouses_stay_hidden(warehouse_user):
    sql = "SELECT DISTINCT warehouse FROM `tabSales Invoice Item` WHERE docstatus = 1 AND warehouse <> ''"
    assert len(frappe.db.sql(sql)) > 1
    assert {row[0] for row in run_tool(warehouse_user, "query", sql=sql).output.result.rows} <= {WAREHOUSE}


def test_a_sales_person_gets_their_share_of_a_sale_made_with_a_colleague():
    shares = frappe.db.sql(
        """SELECT team.sales_person, team.allocated_percentage, invoice.base_net_total
        FROM `tabSales Team` team JOIN `tabSales Invoice` invoice ON invoice.name = team.parent
        WHERE invoice.docstatus = 1 AND invoice.company = %s""",
        COMPANY,
    )
    sales_person = next(name for name, percentage, _ in shares if percentage < 100)
    expected = sum(percentage * total / 100 for name, percentage, total in shares if name == sales_person)
    user = make_user("Accounts User", "Sales User", permissions={"Sales Person": sales_person})
    outcome = run_tool(user, "metric", filters={"sales_person": sales_person}, **ALL_SALES)
    result = outcome.output.result
    assert float(result.rows[0][result.columns.index("sales")]) == pytest.approx(expected, abs=0.005)
    assert f"Sales Person {sales_person}" in outcome.step.restriction


@pytest.mark.parametrize(
    ("tool_name", "arguments"),
    [
        ("metric", ALL_SALES),
        ("query", {"sql": INVOICE_COUNT_SQL}),
        ("query", {"sql": "SELECT COUNT(*) FROM `tabSales Invoice Item` WHERE docstatus = 1"}),
        ("run_report", {"report": "Accounts Receivable"}),
    ],
)
def test_only_a_limited_user_is_told_that_a_figure_is_partial(territory_user, tool_name, arguments):
    limited = run_tool(territory_user, tool_name, **arguments)
    assert limited.step.restriction.startswith("Partial view: your User Permissions limit you to Territory West")
    assert limited.content.endswith("Partial for this user (User Permission on Territory). The answer will say so.")
    unlimited = run_tool(make_user("Accounts User"), tool_name, **arguments)
    assert not unlimited.step.restriction and "permission" not in unlimited.content.lower()


def test_a_limit_to_one_company_is_named_only_where_the_figure_does_not_name_the_company():
    user = make_user("Accounts User", permissions={"Company": COMPANY})
    assert not run_tool(user, "metric", **ALL_SALES).step.restriction
    assert not run_tool(user, "run_report", report="Accounts Receivable").step.restriction
    sql = f"SELECT name, docstatus FROM `tabSales Invoice` WHERE company IN ('Larkspur Europe', '{COMPANY}') OR idx"
    for statement in (INVOICE_COUNT_SQL, sql):
        assert f"Company {COMPANY}" in run_tool(user, "query", sql=statement, answer="{rows} rows.").step.restriction


def test_a_report_that_is_filtered_by_one_of_its_columns_is_marked_partial():
    user = make_user("Stock User", permissions={"Item Group": "City Bikes"})
    assert "Item Group City Bikes" in run_tool(user, "run_report", report="Stock Balance").step.restriction


def test_the_linked_documents_of_a_document_are_marked_partial(territory_user):
    document = {"doctype": "Item", "name": "BIKE-CITY"}
    assert not run_tool(territory_user, "get_document", **document).step.restriction
    outcome = run_tool(territory_user, "get_document", include=["links"], **document)
    assert "Territory West" in outcome.step.restriction and "Partial for this user" in outcome.content


def test_the_note_leads_every_answer_that_rests_on_a_partial_figure(client, worker, model, territory_user):
    rpc = client(territory_user)
    first_turn = rpc.ask("What is our overdue AR?")
    (note,) = get_partial_notes(first_turn)
    assert "Territory West" in note and first_turn["ending"]["markdown"].startswith("_Partial view")

    result = run_tool(territory_user, "metric", metric="overdue_receivables").output.result
    overdue = result.rows[0][result.columns.index("overdue")]
    follow_ups = [
        ([f"It is {overdue:,}."], [note]),
        ([call("calculate_expression", expression=f"{overdue} * 10"), f"That is {overdue * 10:,}."], [note]),
        (['```table\n{"result": "r1"}\n```'], [note]),
        (["Open the Accounts Receivable report."], []),
    ]
    for replies, expected_notes in follow_ups:
        model.script(*replies)
        turn = rpc.ask("Tell me more.", conversation=first_turn["conversation"])
        assert get_partial_notes(turn) == expected_notes, replies
