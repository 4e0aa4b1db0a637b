"""The review, lineage and stored results on a real site's own descriptions, through its permission rules."""

from contextlib import closing

import pytest

from erp_ai.errors import Fixable
from erp_ai.site.source import SiteSource
from erp_ai.sql.review import review
from tests.harness.session import as_user, make_user, permit
from tests.sql.cases import cases

pytestmark = pytest.mark.erpnext


@pytest.fixture
def source():
    with closing(SiteSource()) as opened:
        yield opened


@pytest.mark.parametrize(("sql", "notes"), cases("review"))
def test_the_review_gives_the_same_verdicts_as_on_the_demo(source, sql, notes):
    problems = review(sql, source)
    assert [notes.get("says", "\0") in problem for problem in problems] == [True] * len(notes), problems


def test_the_review_suggests_no_name_that_the_user_cannot_see():
    with as_user(make_user("Accounts User", permissions={"Territory": "West"})), closing(SiteSource()) as source:
        (problem,) = review("SELECT name FROM `Sales Invoice` WHERE customer = 'Sumit Cycle'", source)
        assert "Summit Cycles" in problem
        assert "Summit Cycle Works" not in problem
        assert review("SELECT name FROM `Sales Invoice` WHERE customer_name = 'Harbour Wheels'", source) == []


def test_a_report_can_be_reconciled_with_a_live_table(source):
    report = source.run_report("Accounts Receivable", {"company": "Larkspur Cycles"})
    sql = """SELECT r1.voucher_no, r1.outstanding, si.outstanding_amount FROM r1 JOIN `Sales Invoice` si
        ON si.name = r1.voucher_no WHERE si.party_account_currency = 'USD'"""
    result = source.query(sql, {"r1": report}.get)
    assert len(result.rows) > 5
    assert [row for row in result.rows if row[1] != row[2]] == []
    assert {"Sales Invoice", "report:Accounts Receivable"} <= set(result.reads)
    total = source.query("SELECT SUM(outstanding) FROM r1", {"r1": report}.get)
    assert total.rows == [[report.totals["outstanding"]]]


def test_a_join_may_not_silently_drop_rows_whose_master_the_user_cannot_open(source):
    def stock(join, where=""):
        return f"SELECT SUM(b.actual_qty) FROM Bin b {join} Item i ON i.name = b.item_code {where}"

    assert review(stock("JOIN"), source) == []
    user = make_user("Stock User", permissions={"Item Group": "Road Bikes"})
    with as_user(user), closing(SiteSource()) as limited:
        assert limited.query(stock("JOIN")).rows != limited.query(stock("LEFT JOIN")).rows
        for shrunk in (stock("JOIN"), stock("LEFT JOIN", "WHERE i.disabled = 0")):
            assert ["cannot open every Item" in problem for problem in review(shrunk, limited)] == [True]
        assert review(stock("LEFT JOIN"), limited) == []
        assert review(stock("JOIN", "WHERE i.name IS NOT NULL"), limited) == []


@pytest.mark.parametrize("table", ["sales_invoice", "tabSalesInvoice"])
def test_a_misspelt_doctype_is_answered_with_the_closest_that_the_user_may_read(table):
    for role, suggested in (("Accounts User", True), ("Translator", False)):
        with as_user(make_user(role)), closing(SiteSource()) as source, pytest.raises(Fixable) as error:
            source.query(f"SELECT name FROM {table}")
        assert ("The closest are: Sales Invoice" in str(error.value)) == suggested


def test_one_accounts_entries_are_totalled_in_its_companys_currency(source):
    result = source.query("SELECT debit FROM `tabGL Entry` WHERE account = 'bank account - le' AND is_cancelled = 0")
    assert result.fields[0].currency == "EUR"
    assert result.totals["debit"] == sum(debit for (debit,) in result.rows) > 0


def test_an_account_that_the_user_cannot_open_tells_no_more_than_one_that_does_not_exist(source):
    def outcome(reader, account):
        sql = f"SELECT SUM(debit) AS x FROM `tabGL Entry` WHERE account = '{account}' AND is_cancelled = 0"
        result = reader.query(sql)
        return result.fields, result.rows

    assert outcome(source, "Bank Account - LE") != outcome(source, "Bank Account - XX")
    user = make_user("Accounts User")
    for doctype in ("Account", "GL Entry"):
        permit(user, "Account", "Bank Account - LC", applicable_for=doctype)
    with as_user(user), closing(SiteSource()) as limited:
        assert len(limited.profile().companies) > 1
        assert outcome(limited, "Bank Account - LC")[0][0].currency == "USD"
        assert outcome(limited, "Bank Account - LE") == outcome(limited, "Bank Account - XX")


def test_entries_of_a_company_that_the_user_cannot_list_are_not_taken_to_be_in_their_own_currency():
    entries = "FROM `tabGL Entry` WHERE is_cancelled = 0"

    def outcome(where="", **scope):
        user = make_user("Accounts User")
        permit(user, "Company", "Larkspur Cycles", **scope)
        with as_user(user), closing(SiteSource()) as source:
            assert [company.name for company in source.profile().companies] == ["Larkspur Cycles"]
            result = source.query(f"SELECT debit, company {entries} {where}")
            sent_back = bool(review(f"SELECT SUM(debit) {entries} {where}", source))
            return (
                len({company for _, company in result.rows}),
                result.fields[0].currency,
                bool(result.totals),
                sent_back,
            )

    assert outcome(applicable_for="Company") == (2, "", False, True)
    assert outcome("AND company = 'Larkspur Cycles'", applicable_for="Company") == (1, "USD", True, False)
    assert outcome() == (1, "USD", True, False)
