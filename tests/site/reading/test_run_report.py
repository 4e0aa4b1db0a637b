"""Reports of every type, on Frappe alone."""

import json
import sys
import threading
import time
from datetime import date
from decimal import Decimal
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import frappe
import pytest

from erp_ai.agent.toolbox import Toolbox
from erp_ai.errors import Fixable, Refused
from erp_ai.tools.base import Context
from tests.site.reading.conftest import CHIEF, JOB, PART, ZONE, rows_of, run, source_of, tool

JOBS = f"""select name as "Job:Link/{JOB}:90", zone as "Zone:Link/{ZONE}:90", amount as "Amount:Currency:90"
    from `tab{JOB}`"""
COLUMNS = [f"Zone:Link/{ZONE}", "Amount:Currency"]
SCRIPT = """
const base = () => [{ fieldname: "from_date", fieldtype: "Date", default: frappe.datetime.month_start(), reqd: 1 }];
frappe.query_reports["NAME"] = { filters: base(), onload: (report) => report.page.add_inner_button("x") };
frappe.query_reports["NAME"].filters.push(
    { fieldname: "to_date", fieldtype: "Date", default: frappe.datetime.add_months("2024-03-31", -1) },
    { fieldname: "zone", label: __("Area"), fieldtype: "Link", options: "Bench Zone" },
    { fieldname: "zones", fieldtype: "MultiSelectList", get_data: (t) => frappe.db.get_link_options("Bench Zone", t) },
    { fieldname: "view", fieldtype: "Select", options: "Short\\nLong", default: "Short" },
    { fieldname: "notes", fieldtype: "Check", depends_on: "eval: doc.view == 'Long'" },
);
frappe.ui.form.on("Report", { refresh() {} });
"""


@pytest.fixture
def echo(make_report):
    """Runs a report, and gives the filters that its code received."""
    received = []
    name = make_report(execute=lambda filters: received.append(filters) or (COLUMNS, []), javascript=SCRIPT)

    def ask(*arguments, **options):
        run(name, *arguments, **options)
        return received[-1]

    ask.name = name
    return ask


def test_defaults_come_from_the_reports_javascript(echo):
    first = frappe.utils.get_first_day(frappe.utils.nowdate())
    assert echo() == {"from_date": str(first), "to_date": "2024-02-29", "view": "Short"}


def test_a_period_and_loosely_written_filters_arrive_as_the_desk_would_send_them(echo):
    sent = echo({"Area": "north", "zones": "South", "view": "long", "notes": True}, "March 2025")
    dates = {"from_date": "2025-03-01", "to_date": "2025-03-31"}
    assert sent == dates | {"zone": "North", "zones": ["South"], "view": "Long", "notes": 1}


def test_the_link_and_the_basis_carry_the_same_filters(echo):
    result = run(echo.name, {"zones": ["North"]}, "March 2025")
    query = {"from_date": ["2025-03-01"], "to_date": ["2025-03-31"], "zones": ['["North"]'], "view": ["Short"]}
    assert parse_qs(urlsplit(result.url).query) == query
    assert "2025-03-01" in result.basis and "North" in result.basis


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"colour": "red"}, r"no filter colour.*zone \(Bench Zone\).*view \(Short \| Long\)"),
        ({"prepared_report_name": "x"}, "no filter"),
        ({"user": "Administrator"}, "no filter"),
        ({"view": "Wide"}, r"Short \| Long"),
        ({"from_date": "03/04/2025"}, "YYYY-MM-DD"),
        ({"notes": 1}, "no effect unless view == 'Long'"),
        ({"zone": ["like", "%"]}, "takes one value"),
        ({"zone": {"name": "North"}}, "plain value"),
        ({"from_date": "2025-02-01", "to_date": "2025-01-01"}, "before they start"),
    ],
)
def test_a_bad_filter_says_what_would_do(echo, filters, message):
    with pytest.raises(Fixable, match=message):
        echo(filters)


@pytest.mark.parametrize("name", ["zone", "zones"])
def test_a_link_filter_takes_only_what_the_user_could_pick(echo, workshop, name):
    with pytest.raises(Fixable, match=r"can pick: North\.$"):
        echo({name: "South"}, user=workshop.north)


def test_a_required_record_is_asked_for_and_never_guessed(make_report, workshop):
    zone = {"fieldname": "zone", "label": "Zone", "fieldtype": "Link", "options": ZONE, "mandatory": 1}
    name = make_report(query=f"{JOBS} where zone = %(zone)s", filters=[zone])
    with pytest.raises(Fixable, match="needs the filter zone"):
        run(name, user=workshop.north)
    assert len(run(name, {"zone": "North"}).rows) == 2


@pytest.mark.parametrize("script", ["while (true) {}", "let a = []; for (;;) a.push('x'.repeat(1e6))", "{{"])
def test_a_broken_script_is_an_error_not_a_hang(make_report, script):
    with pytest.raises(Fixable, match="could not be read"):
        run(make_report(query=JOBS, javascript=script))


def test_rows_and_totals_are_those_the_user_may_see(make_report, workshop):
    name = make_report(query=JOBS, add_total_row=1)
    assert run(name, user=workshop.clerk).totals == {"amount": Decimal("700.30")}
    north = run(name, user=workshop.north)
    assert north.totals == {"amount": Decimal("0.30")}
    assert set(north.records()) == {(JOB, "J-1"), (JOB, "J-2"), (ZONE, "North")}


def test_total_rows_charts_and_summaries_of_hidden_rows_do_not_pass(make_report, workshop):
    rows = [["North", 1], ["South", 700], ["'Total'", 701]]
    name = make_report(execute=lambda _: (COLUMNS, rows, "701", {"data": [701]}, [{"value": 701}]))
    assert run(name).totals == {"amount": 701}
    text = tool("run_report", workshop.north, report=name)
    assert "North" in text and "701" not in text.replace(name, "") and "700" not in text.replace(name, "")


@pytest.mark.parametrize(
    "rows",
    [
        [{"zone": "North", "amount": 5, "indent": 0}, {"zone": "South", "amount": 5, "indent": 1}],
        [{"zone": "'Opening'", "amount": 5}, {"zone": "North", "amount": 5}],
        [{"zone": "North", "amount": 5}, {"zone": "North", "amount": 5, "bold": 1}],
        [{"zone": "North", "amount": 5, "currency": "USD"}, {"zone": "South", "amount": 5, "currency": "EUR"}],
        [{"zone": "North", "amount": 5}, {"zone": "Total", "amount": 4}],
    ],
    ids=["tree", "opening row", "subtotal row", "two currencies", "a total that is not the sum"],
)
def test_no_total_is_given_where_a_sum_would_be_wrong(make_report, rows):
    columns = [COLUMNS[0], {"fieldname": "amount", "label": "Amount", "fieldtype": "Currency", "options": "currency"}]
    result = run(make_report(execute=lambda _: (columns, rows), add_total_row=1))
    assert result.totals == {} and len(result.rows) == 2


def test_a_record_called_total_is_an_ordinary_row(make_report):
    frappe.get_doc({"doctype": ZONE, "name": "Total"}).insert()
    try:
        result = run(make_report(execute=lambda _: (COLUMNS, [["North", 5], ["Total", 5]]), add_total_row=1))
    finally:
        frappe.db.delete(ZONE, "Total")
        frappe.db.commit()
    assert result.totals == {"amount": 10} and "row_type" not in result.columns


def test_two_thousand_rows_reach_the_model_as_a_short_text_with_exact_totals(make_report):
    rows = [["North", 0.1, 0.7, date(2025, 1, 1)]] * 2000
    name = make_report(execute=lambda _: ([*COLUMNS, "Rate:Currency", "Day"], rows), add_total_row=1)
    text = tool("run_report", report=name)
    assert len(text) <= 4000 and "2000 rows" in text and "Totals: amount=200\n" in text
    assert run(name).rows[0] == ["North", Decimal("0.10"), Decimal("0.70"), date(2025, 1, 1)]


def test_a_report_is_listed_and_runs_only_for_its_roles(make_report, workshop):
    name = make_report(query=JOBS, roles=[{"role": CHIEF}])
    for user, allowed in [(workshop.chief, True), (workshop.clerk, False), (workshop.outsider, False)]:
        with source_of(user) as source:
            assert (name in [entry.name for entry in source.reports()]) == allowed
    with pytest.raises(Refused, match="You don't have access to Report"):
        run(name, user=workshop.clerk)
    with pytest.raises(Fixable, match=f"closest are: {name}"):
        run(f"{name}s", user=workshop.chief)


def test_a_custom_report_keeps_its_columns_filters_and_roles(make_report, workshop):
    zone = {"fieldname": "zone", "label": "Zone", "fieldtype": "Link", "options": ZONE}
    base = make_report(query=f"{JOBS} where zone = %(zone)s", filters=[zone])
    job = {"fieldname": "job", "label": "Job", "fieldtype": "Link", "options": JOB}
    added = {"fieldname": "contact", "label": "Contact", "fieldtype": "Data", "doctype": JOB, "link_field": "job"}
    saved = json.dumps({"columns": [job, added], "filters": {"zone": "South"}})
    name = make_report(report_type="Custom Report", reference_report=base, json=saved, roles=[{"role": CHIEF}])
    assert rows_of(run(name)) == [{"job": "J-3", "contact": "Kim Park"}]
    assert len(run(name, {"zone": "North"}, user=workshop.chief).rows) == 2
    with pytest.raises(Refused):
        run(name, user=workshop.clerk)


class TestReportBuilder:
    def view(self, *fields, **more):
        return {"fields": [[name, JOB] if isinstance(name, str) else name for name in fields], **more}

    def test_it_has_the_users_rows_and_columns_and_takes_a_period(self, make_report, workshop):
        name = make_report(view=self.view("name", "margin", "amount", add_totals_row=1))
        result = run(name, period="2025-03-10 to 2025-03-31", user=workshop.north)
        assert rows_of(result) == [{"name": "J-2", "amount": Decimal("0.20")}]
        assert run(name, {"zone": "north"}).totals == {"amount": Decimal("0.30")}

    def test_a_parents_amount_is_not_totalled_once_for_each_child_row(self, make_report):
        result = run(make_report(view=self.view("name", "amount", ["qty", PART], add_totals_row=1)))
        assert len(result.rows) == 6 and result.totals == {"qty": 9}

    def test_it_groups(self, make_report):
        group = {"group_by": f"`tab{JOB}`.`zone`", "aggregate_function": "sum", "aggregate_on": f"`tab{JOB}`.`amount`"}
        result = run(make_report(view=self.view("zone", "_aggregate_column", group_by=group)))
        assert result.rows == [["South", 700], ["North", Decimal("0.3")]]

    def test_it_leaves_out_what_an_apps_hook_keeps_the_form_from_opening(self, make_report, workshop, monkeypatch):
        usual, hook = frappe.get_hooks, {JOB: ["erp_ai.bench_hook.opens"]}
        monkeypatch.setitem(sys.modules, "erp_ai.bench_hook", SimpleNamespace(opens=lambda doc: doc.name != "J-2"))

        def get_hooks(name=None, *args, **options):
            found = usual(name, *args, **options)
            return {**found, **hook} if name == "has_permission" else found

        name = make_report(view=self.view("name"))
        monkeypatch.setattr(frappe, "get_hooks", get_hooks)
        assert sorted(run(name, user=workshop.clerk).rows) == [["J-1"], ["J-3"]]

    def test_its_link_opens_the_view_with_the_same_rows(self, make_report, desk):
        result = run(make_report(view=self.view("name", "amount")), {"zone": "North"}, "2025-03-10 to 2025-03-31")
        page = desk("Administrator", result.url.split("/", 2)[2])
        page.wait_for_function("window.cur_list?.data?.length && !frappe.request.ajax_count")
        assert page.evaluate("cur_list.data.map((row) => row.name)") == ["J-2"]

    def test_a_hidden_field_cannot_be_probed_with_a_filter(self, make_report, workshop):
        with pytest.raises(Fixable, match="has no field margin"):
            run(make_report(view=self.view("name")), {"margin": ["like", "M%"]}, user=workshop.clerk)
        with pytest.raises(Refused):
            run(make_report(view=self.view("name", filters=[[JOB, "margin", "like", "M%"]])), user=workshop.clerk)


class TestWhatIsKeptBack:
    def test_secret_hidden_and_withheld_columns_are_dropped(self, make_report, workshop, configure):
        configure(withheld=f"{JOB}.contact")
        result = run(make_report(query=f"select name, contact, margin, pin from `tab{JOB}`"), user=workshop.clerk)
        assert result.columns == ["name"] and "kept back: contact, margin, pin" in result.basis

    @pytest.mark.v16
    def test_a_masked_column_is_dropped(self, make_report, workshop):
        assert run(make_report(query=f"select name, phone from `tab{JOB}`"), user=workshop.clerk).columns == ["name"]

    @pytest.mark.parametrize(
        "query",
        [
            f"select contact as who from `tab{JOB}`",
            f"select contact, upper(contact) as loud from `tab{JOB}`",
            f"select part from `tab{PART}`",
            "select data from tabVersion",
            "select name from `tabERP AI Conversation`",
            "select api_key as k from tabUser",
            "select name from __Auth",
            "select api_key as k from tabUser u join `tabHas Role` r on r.parent = u.name",
            "select data from tabVersion v join `tabUser` u on u.name = v.owner",
            "select value from tabSingles",
            "select content from __global_search",
            "select value from `tabWebhook Header`",
        ],
    )
    def test_a_report_that_reads_them_under_another_name_is_refused(self, make_report, configure, query):
        configure(withheld=f"{JOB}.contact\n{PART}")
        with pytest.raises(Refused, match="cannot be run here"):
            run(make_report(query=query))

    @pytest.mark.parametrize("listed", [JOB, f"{JOB}.parts"])
    def test_so_is_one_that_reads_only_their_child_rows(self, make_report, configure, listed):
        name = make_report(query=f"select part from `tab{PART}`", ref_doctype=ZONE)
        assert run(name).rows
        configure(withheld=listed)
        with pytest.raises(Refused, match="cannot be run here"):
            run(name)

    @pytest.mark.erpnext
    def test_a_withheld_credit_limit_cannot_be_worked_out_from_the_balance(self, configure):
        configure(withheld="Customer.credit_limits\nQuotation")
        with pytest.raises(Refused, match=r"Customer\.credit_limits"):
            run("Customer Credit Balance")
        # Its taxes are in a table that quotations share.
        assert run("Sales Register", period="last 90 days").rows

    def test_so_is_a_report_on_a_withheld_doctype(self, make_report, configure):
        name = make_report(execute=lambda _: (COLUMNS, [["North", 1]]))
        configure(withheld=JOB)
        with pytest.raises(Refused, match="keeps Bench Job"):
            run(name)
        with source_of() as source:
            assert name not in [entry.name for entry in source.reports()]


class TestRunning:
    def test_whatever_a_report_writes_is_undone_even_if_it_commits(self, make_report):
        def execute(_):
            frappe.db.set_value(JOB, "J-1", "subject", "Overwritten")
            frappe.db.commit()
            frappe.db.sql("commit")
            return COLUMNS, [["North", 1]]

        assert len(run(make_report(execute=execute)).rows) == 1
        frappe.db.commit()
        assert frappe.db.get_value(JOB, "J-1", "subject") == "Repair 1"

    def test_a_failure_leaves_no_data_in_the_error_log(self, make_report):
        marker = frappe.generate_hash()

        def execute(_):
            frappe.log_error("From the report", marker)
            raise KeyError(marker)

        with pytest.raises(Fixable, match=r"failed in its own code \(KeyError\)") as failure:
            run(make_report(execute=execute))
        assert marker not in str(failure.value)
        assert not frappe.db.exists("Error Log", {"error": ["like", f"%{marker}%"]})
        assert frappe.db.exists("Error Log", {"error": ["like", "%test_run_report.py%KeyError"]})

    def test_a_reports_own_message_is_tied_to_the_right_to_run_it(self, make_report):
        name = make_report(execute=lambda _: frappe.throw("Repair 1 has no zone"))
        with source_of("Administrator") as source:
            outcome = Toolbox(Context(source), keep=str, log=pytest.fail).run("run_report", {"report": name})
            assert "Repair 1" in outcome.content
            assert outcome.glimpses == {f"report:{name}": source.stamp([f"report:{name}"])}

    def test_a_report_prints_nothing_into_the_workers_log(self, make_report, capsys):
        run(make_report(execute=lambda _: print("ROW DATA") or (COLUMNS, [])))
        assert "ROW DATA" not in capsys.readouterr().out

    def test_slow_code_and_slow_sql_are_both_stopped(self, make_report):
        def endless(_):
            while True:
                time.sleep(0.01)

        slow = "select count(*) from tabDocField a, tabDocField b, tabDocField c where a.idx + b.idx > c.idx"
        for name in (make_report(execute=endless), make_report(query=slow)):
            with pytest.raises(Fixable, match=r"stopped after 0\.5 seconds"):
                run(name, time_limit=0.5)
        assert frappe.db.sql("select @@max_statement_time")[0][0] == 0

    @pytest.mark.parametrize("prepared", [0, 1])
    def test_it_runs_at_once_and_is_never_switched_to_prepared(self, make_report, prepared):
        def execute(_):
            timers = [thread.function.__name__ for thread in threading.enumerate() if hasattr(thread, "function")]
            return COLUMNS, [["North", timers.count("enable_prepared_report")]]

        name = make_report(execute=execute, prepared_report=prepared)
        assert run(name).rows == [["North", 0]]
        assert not frappe.db.exists("Prepared Report", {"report_name": name})
