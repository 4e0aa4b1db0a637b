"""Every user who reads only some rows has a restriction that names the cause, and no other user has one."""

import frappe
import pytest

from tests.site.permissions.world import KINDS, LINE, ORDER, REGION, STORE

REGION_LIMIT, STORE_LIMIT = (ORDER, "user_permission", REGION), (LINE, "user_permission", STORE)
SITE_RULE = (ORDER, "site_rule", "")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("role only", set()),
        ("tree", {REGION_LIMIT}),
        ("applicable for", {REGION_LIMIT}),
        ("child row link", {STORE_LIMIT}),
        ("if owner and select", {(ORDER, "owner", "")}),
        ("shared only", {(ORDER, "share", "")}),
        ("query hook", {REGION_LIMIT, SITE_RULE}),
        ("document hook", {SITE_RULE}),
    ],
)
def test_a_restriction_names_its_cause(world, kind, expected):
    with world.acting(kind) as source:
        assert {(each.table, each.cause, each.link) for each in source.get_restrictions([ORDER, LINE])} == expected


@pytest.mark.parametrize("kind", [*sorted(set(KINDS) - {"system manager"}), "administrator"])
def test_a_user_has_a_restriction_exactly_when_orders_are_hidden(world, kind):
    order_count = frappe.db.count(ORDER)
    with world.acting(kind) as source:
        is_partial = source.query(f"SELECT COUNT(*) FROM `{ORDER}`").rows[0][0] < order_count
        assert bool(source.get_restrictions([ORDER])) == is_partial
