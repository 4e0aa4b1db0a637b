"""For every doctype and every kind of user, SQL gives what both Frappe's list and its form give.

A User Permission on a child row's Link hides that row alone, since the list shows the document.
"""

import random
import re

import frappe
import pytest
from frappe.model import default_fields, optional_fields

from erp_ai.errors import Fixable, Refused
from erp_ai.site.permissions import access, catalogue, columns, controllers, rows
from erp_ai.site.permissions.withheld import COPY_FIELDS, CREDENTIALS, SIDE_DOORS
from tests.site.permissions import oracle
from tests.site.permissions.world import KINDS, LINE, ORDER, ORDERS, QUOTE

# Every list is compared whole. Opening forms is slow, so outside the probe doctypes this many of each sort are opened.
FORMS = 4
# The only reasons for which a table is described but cannot be read.
UNREADABLE = "too many to check|not stored in the database|own list of (Number Card|Dashboard Chart) fails"
SECRETS = {
    *("access_key", "access_key_id", "access_token", "api_key", "app_access_key", "authorization_code"),
    *("indexing_authorization_code", "indexing_refresh_token", "local_private_key_file", "plaid_access_token"),
    *("refresh_token", "reset_password_key", "verification_token", "access_token_url", "api_key_url"),
}
CHILD_ROW_KINDS = ["child row link", "child row link and share"]


def some(doctype, names):
    names = sorted(names)
    return names if doctype.startswith("Probe") else random.Random(doctype).sample(names, min(FORMS, len(names)))


def stricter(meta):
    return meta.name in SIDE_DOORS | CREDENTIALS or meta.module == "ERP AI"


def check_columns(table, expected):
    meta = frappe.get_meta(table.name)
    ours = {column.name for column in table.fields}
    secret = SECRETS | {df.fieldname for df in meta.fields if df.fieldtype == "Password"}
    secret |= {fieldname for doctype, fieldname in COPY_FIELDS if doctype == table.name.lower()}
    assert not ours & secret, table.name
    assert ours - {"_assign", "_user_tags"} <= expected, table.name
    missing = expected - ours - secret - set(optional_fields)
    if not meta.istable and oracle.only_selects(table.name):
        # Lists give such a user more than the search fields: the standard ones, or all of a core doctype.
        missing &= set(meta.get_search_fields()) - set(default_fields)
    assert not {name for name in missing if name in default_fields or meta.has_field(name)}, table.name


def check_parent(source, table):
    check_columns(table, oracle.columns(table.name))
    result = source.query(f"SELECT name FROM `{table.sql_name}`")
    ours, listed = {str(name) for (name,) in result.rows}, oracle.listed(table.name)
    assert ours <= listed, table.name
    assert all(oracle.is_readable(table.name, name) for name in some(table.name, ours)), table.name
    assert not any(oracle.is_readable(table.name, name) for name in some(table.name, listed - ours)), table.name
    return ours


def check_child(source, table, visible):
    check_columns(table, set.intersection(*(oracle.columns(table.name, parent) for parent in table.parents)))
    found = source.query(f"SELECT name, parenttype, parent FROM `{table.sql_name}`").rows
    assert {parenttype for _, parenttype, _ in found} <= set(visible), table.name
    for parent in visible:
        if any(df.options == table.name for df in frappe.get_meta(parent).get_table_fields()):
            held = [(str(name), holder) for name, parenttype, holder in found if parenttype == parent]
            # Frappe leaves rows behind when it deletes some standard records. They hide nothing from a reader of all.
            assert not {holder for _, holder in held if frappe.db.exists(parent, holder)} - visible[parent], table.name
            opened = some(parent, visible[parent])
            if held or parent.startswith("Probe") or frappe.db.exists(table.name, {"parenttype": parent}):
                ours = {name for name, holder in held if holder in opened}
                stored = set(map(str, frappe.get_all(table.name, {"parent": ("in", opened)}, pluck="name")))
                assert ours == oracle.child_rows(table.name, parent, opened) & stored, (table.name, parent)


def check(source, doctypes):
    """Returns the doctypes that can be described."""
    visible, described = {}, set()
    for meta in sorted(map(frappe.get_meta, doctypes), key=lambda meta: meta.istable):
        try:
            table = source.describe(meta.name)
        except Refused:
            assert stricter(meta) or meta.istable or not oracle.may_list(meta.name), meta.name
            if meta.istable and not stricter(meta):
                holders = [name for name in catalogue.holders(meta.name) if name in visible]
                assert not any(meta.name in oracle.child_tables(name) for name in holders), meta.name
            continue
        described.add(meta.name)
        assert not stricter(meta)
        if meta.issingle or meta.is_virtual:
            with pytest.raises(Fixable, match="get_document"):
                source.query(f"SELECT name FROM `tab{meta.name}`")
            if meta.issingle:
                visible[meta.name] = {meta.name} if oracle.opens(meta.name, meta.name) else set()
            continue
        try:
            if meta.istable:
                check_child(source, table, visible)
            else:
                visible[meta.name] = check_parent(source, table)
        except Fixable as error:
            assert re.search(UNREADABLE, str(error)), (meta.name, error)
    return described


@pytest.mark.parametrize("kind", [*KINDS, "administrator"])
def test_sql_gives_what_frappe_gives_on_every_doctype(world, kind):
    doctypes = frappe.get_all("DocType", pluck="name")
    with world.acting(kind) as source:
        assert check(source, doctypes) == {entry.name for entry in source.tables()}


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"role only", "permlevel", "system manager", *CHILD_ROW_KINDS}))
def test_each_restricted_kind_of_user_sees_some_orders_and_not_all(world, kind):
    with world.acting(kind) as source:
        assert 0 < source.query(f"SELECT COUNT(*) FROM `{ORDER}`").rows[0][0] < len(ORDERS)


@pytest.mark.parametrize("kind", CHILD_ROW_KINDS)
def test_a_restriction_on_child_rows_keeps_every_listed_order_and_hides_only_those_rows(world, kind):
    with world.acting(kind) as source:
        assert {name for (name,) in source.query(f"SELECT name FROM `{ORDER}`").rows} == set(ORDERS)
        assert not all(oracle.opens(ORDER, name) for name in ORDERS)
        line_names = {name for (name,) in source.query(f"SELECT name FROM `{LINE}`").rows}
        assert line_names and line_names < oracle.list_child_rows(LINE, ORDER)


@pytest.mark.parametrize(
    ("kind", "module", "name", "broken"),
    [
        ("tree", rows, "_list_rule", lambda *_: ""),
        ("child row link", access, "build_child_row_rule", lambda *_: ""),
        ("child row link and share", rows, "_build_shared_rule", lambda *_: ""),
        ("child row link and hook", controllers, "has_controller_permissions", lambda *_: True),
        ("if owner and select", rows, "_role_rule", lambda *_: rows.RowRule("", "")),
        ("document hook", controllers, "needs_python", lambda *_: False),
        (
            "role only",
            columns,
            "_shown",
            lambda meta, *_, among=None: [f for f in meta.fields if not among or f.fieldname in among],
        ),
    ],
)
def test_the_comparison_notices_a_missing_rule(world, monkeypatch, kind, module, name, broken):
    monkeypatch.setattr(module, name, broken)
    with world.acting(kind) as source, pytest.raises(AssertionError, match="Probe"):
        check(source, [ORDER, QUOTE, LINE])
