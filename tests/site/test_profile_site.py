from datetime import datetime
from zoneinfo import ZoneInfo

import frappe
import pytest

from erp_ai.site.profile import profile
from tests.harness.session import as_user, make_user


@pytest.fixture
def time_zone():
    def set_to(name):
        frappe.db.set_single_value("System Settings", "time_zone", name)
        frappe.clear_cache()
        frappe.local.system_settings = None

    before = frappe.db.get_single_value("System Settings", "time_zone")
    yield set_to
    set_to(before)


def test_today_is_the_sites_day(time_zone):
    days = set()
    for name in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):  # 25 hours apart
        time_zone(name)
        days.add(today := profile().today)
        assert today == datetime.now(ZoneInfo(name)).date()
    assert len(days) == 2


def test_there_are_companies_only_with_erpnext_and_links_fit_the_version():
    with as_user(make_user()):
        found = profile()
    assert bool(found.companies) == ("erpnext" in frappe.get_installed_apps())
    assert found.desk == ("/desk" if int(frappe.__version__.split(".")[0]) >= 16 else "/app")


@pytest.mark.erpnext
def test_the_users_own_default_company_comes_first():
    user = make_user("Accounts User")
    frappe.defaults.set_user_default("company", "Larkspur Europe", user)
    with as_user(user):
        companies = profile().companies
    assert [(each.name, each.currency) for each in companies] == [
        ("Larkspur Europe", "EUR"),
        ("Larkspur Cycles", "USD"),
    ]
    assert {year.start.month for year in companies[0].fiscal_years} == {4}


@pytest.mark.erpnext
def test_a_company_that_the_user_may_not_see_is_not_listed():
    with as_user(make_user("Accounts User", permissions={"Company": "Larkspur Europe"})):
        assert [company.name for company in profile().companies] == ["Larkspur Europe"]
