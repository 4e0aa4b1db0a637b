"""What no tool reads, whoever asks, and what cannot be scoped."""

import frappe
import pytest
from frappe.model.document import Document

from erp_ai.errors import Fixable, Refused
from erp_ai.site.permissions import controllers, withheld
from tests.harness.session import as_user, make_user
from tests.site.permissions import oracle
from tests.site.permissions.world import LINE, ORDER, ORDERS, QUOTE, READER, REGION, opened


def names(source, doctype):
    return {column.name for column in source.describe(doctype).fields}


@pytest.mark.parametrize(
    "doctype",
    [
        *("Version", "Comment", "Communication", "File", "Deleted Document", "Prepared Report", "Error Log"),
        *("Email Queue", "Email Queue Recipient", "OAuth Bearer Token", "Webhook Header", "ERP AI Result"),
        *("ERP AI Settings", "ERP AI Glossary Term"),
    ],
)
def test_side_doors_are_shut_to_administrator(doctype):
    with opened() as source:
        assert doctype not in {entry.name for entry in source.tables()}
        with pytest.raises(Refused, match=doctype):
            source.query(f"SELECT COUNT(*) FROM `tab{doctype.lower()}`")
        with pytest.raises(Refused, match=doctype):
            source.document(doctype, "any")


@pytest.mark.parametrize(
    "table", ["__Auth", "tabSingles", "tabSessions", "__global_search", "mysql.user", "seq_1_to_3"]
)
def test_tables_that_are_no_doctype_cannot_be_read(table):
    with opened() as source, pytest.raises(Fixable, match="no doctype"):
        source.query(f"SELECT * FROM {table}")


def test_secrets_never_reach_administrator(world, client):
    user = client(make_user()).user
    key = frappe.db.get_value("User", user, "api_key")
    with opened() as source:
        assert key not in str(source.query("SELECT * FROM tabUser").rows) + str(source.document("User", user))
        assert not {"api_key", "api_secret", "reset_password_key", "new_password"} & names(source, "User")
        assert not {"pin", "access_token"} & names(source, ORDER)


@pytest.mark.erpnext
def test_the_key_in_the_exchange_rate_address_is_a_secret():
    frappe.db.set_single_value("Currency Exchange Settings", "url", "https://example.com/convert?access_key=KEY123")
    with opened() as source:
        assert "KEY123" not in str(source.document("Currency Exchange Settings", "", ["all"]))


def test_a_syntax_error_does_not_quote_the_users_rule(world):
    with world.acting("tree") as source, pytest.raises(Fixable, match="syntax") as error:
        source.query(f"SELECT LEFT(1) a FROM `{ORDER}`")
    assert "WHERE" not in str(error.value)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT margin FROM {}",
        "SELECT name FROM {} WHERE margin > 0",
        "SELECT name FROM {} ORDER BY margin",
        "SELECT COUNT(*) FROM {} GROUP BY margin",
        "SELECT COUNT(*) FROM {} HAVING MAX(margin) > 0",
        "SELECT 1 FROM {} a JOIN {} b ON a.total = b.margin",
        "SELECT 1 FROM {} a JOIN {} b USING (margin)",
        "SELECT RANK() OVER (ORDER BY margin) FROM {}",
        "SELECT (SELECT margin) FROM {}",
    ],
)
def test_a_hidden_column_is_like_one_that_does_not_exist(world, sql):
    sql = sql.replace("{}", f"`{ORDER}`")
    with world.acting("permlevel") as source:
        source.query(sql)
    with world.acting("role only") as source, pytest.raises(Fixable, match="There is no column margin") as error:
        source.query(sql)
    assert str(error.value).count("margin") == 1


def test_rows_do_not_come_in_the_order_of_a_hidden_column(world):
    """Its index is the smallest that holds the names, so it is the one that the server would read."""
    by_vip = frappe.get_all(ORDER, pluck="name", order_by="vip asc, name asc")
    with world.acting("permlevel") as source:
        assert [name for (name,) in source.query(f"SELECT name FROM `{ORDER}`").rows] == by_vip
    with world.acting("role only") as source:
        assert [name for (name,) in source.query(f"SELECT name FROM `{ORDER}`").rows] != by_vip


@pytest.mark.v16
def test_a_masked_field_is_hidden_from_those_without_the_right_to_unmask(world):
    with world.acting("role only") as source:
        assert "phone" not in names(source, ORDER)
    with world.acting("permlevel") as source:
        assert source.query(f"SELECT DISTINCT phone FROM `{ORDER}`").rows == [["555 0100"]]


def test_a_user_who_may_only_select_gets_search_fields_and_no_child_rows(world):
    with world.acting("select only") as source:
        assert names(source, ORDER) == {"name", "title"}
        with pytest.raises(Refused, match="Insufficient Permission"):
            source.query(f"SELECT * FROM `{LINE}`")
        with pytest.raises(Refused, match="Insufficient Permission"):
            source.document(ORDER, source.query(f"SELECT name FROM `{ORDER}`").rows[0][0])


def test_a_hidden_document_is_like_one_that_does_not_exist(world):
    def refusal():
        frappe.db.commit()
        with world.acting("tree") as source, pytest.raises(Refused) as error:
            frappe.clear_messages()
            source.document(ORDER, "O-99")
        assert not frappe.local.message_log
        return str(error.value)

    hidden = frappe.get_doc({"doctype": ORDER, "region": "South"}).insert(set_name="O-99")
    while_it_exists = refusal()
    hidden.delete(delete_permanently=True)
    assert refusal() == while_it_exists


def test_an_admin_can_keep_doctypes_and_fields_from_the_provider(world, configure):
    configure(withheld=f"probe quote\n\n {ORDER}.Total \n{ORDER}.private_lines\n{REGION}.title")
    with opened() as source:
        with pytest.raises(Refused, match="administrator keeps"):
            source.describe(QUOTE)
        assert QUOTE not in {entry.name for entry in source.tables()}
        # The last is fetched from a field on the list.
        assert not {"total", "origin_title"} & (names(source, ORDER) | set(source.document(ORDER, "O-01").values))
        assert source.query(f"SELECT DISTINCT parenttype, parentfield FROM `{LINE}`").rows == [[ORDER, "lines"]]


@pytest.mark.parametrize("line", ["Probe Ordre", "Probe Order.totl", "Probe Order.name", "Probe Order, Probe Quote"])
def test_a_line_that_would_keep_nothing_back_is_refused(world, line):
    with pytest.raises(Fixable):
        withheld.check(f"User\n{line}")


@pytest.fixture
def controller(world, monkeypatch):
    """Give orders a controller class with these methods, as an app would."""

    def install(**methods):
        monkeypatch.setitem(frappe.controllers[frappe.local.site], ORDER, type("Order", (Document,), methods))
        frappe.cache.delete_value("erp_ai_overrides")

    yield install
    frappe.cache.delete_value("erp_ai_overrides")


def test_a_controllers_own_check_limits_documents_and_their_rows(world, controller):
    public = set(frappe.get_all(ORDER, {"flag": "public"}, pluck="name"))
    controller(has_permission=lambda self, *_, **__: self.flag == "public")
    with world.acting("role only") as source:
        assert {name for (name,) in source.query(f"SELECT name FROM `{ORDER}`").rows} == public
        assert {name for (name,) in source.query(f"SELECT parent FROM `{LINE}`").rows} <= public


def test_sql_is_refused_where_a_controller_hides_fields(world, controller):
    controller(apply_fieldlevel_read_permissions=lambda self: self.set("title", None))
    with world.acting("role only") as source:
        for doctype in (ORDER, LINE):
            with pytest.raises(Fixable, match="get_document"):
                source.query(f"SELECT 1 FROM `{doctype}`")
        assert not any(source.document(ORDER, name).values.get("title") for name in ORDERS[:8])


def test_sql_is_refused_where_a_hook_has_too_many_documents_to_check(world, monkeypatch):
    monkeypatch.setattr(controllers, "MAX_DOCUMENTS", len(ORDERS) - 1)
    with world.acting("document hook") as source:
        with pytest.raises(Refused, match=r"too many to check.*get_document"):
            source.query(f"SELECT COUNT(*) FROM `{ORDER}`")
        assert source.document(ORDER, min(oracle.visible(ORDER))).values


def test_a_source_serves_only_the_user_it_was_made_for(world):
    with world.acting("tree") as source, as_user("Administrator"), pytest.raises(Refused, match="user changed"):
        source.query(f"SELECT name FROM `{ORDER}`")


def test_guests_and_disabled_users_read_nothing(world):
    for user in ("Guest", make_user(READER, enabled=0)):
        with as_user(user), opened() as source, pytest.raises(Refused, match="enabled"):
            source.tables()


def test_export_needs_the_right_to_export(world):
    with world.acting("role only") as source:
        source.check_export([ORDER, LINE])
        with pytest.raises(Refused, match="not allowed to export"):
            source.check_export([ORDER, REGION])
    with world.acting("if owner") as source, pytest.raises(Refused, match="not allowed to export"):
        source.check_export([LINE])
