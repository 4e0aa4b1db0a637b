"""Non-interference: no change to what a user cannot see changes a statement's rows, or its error.

For the long run, set ERP_AI_QUERIES=10000. ERP_AI_SEED picks other statements.
"""

import contextlib
import itertools
import os
import random
from collections import Counter

import frappe
import pytest

from erp_ai.errors import Fixable
from erp_ai.sql import fence, harmless, scope
from tests.site.permissions import oracle
from tests.site.permissions.queries import LINES_TABLE, ORDERS_TABLE, TRAPS, folding_statements, statements
from tests.site.permissions.world import LINE, ORDER, ORDERS, QUOTE

QUERIES = int(os.environ.get("ERP_AI_QUERIES", 480))
SEED = os.environ.get("ERP_AI_SEED", "1")
KINDS = ["role only", "if owner", "user permission", "tree", "strict", "child row link", "shared only", "query hook"]
KINDS += ["subquery hook"]


def outcome(source, sql):
    try:
        return Counter(map(tuple, source.query(sql).rows))
    except Fixable as error:
        return str(error)


@contextlib.contextmanager
def restoring():
    saved = {doctype: frappe.db.sql(f"select * from `tab{doctype}`") for doctype in (ORDER, QUOTE, LINE)}
    try:
        yield
    finally:
        for doctype, rows in saved.items():
            frappe.db.sql(f"delete from `tab{doctype}`")
            frappe.db.sql(f"insert into `tab{doctype}` values {', '.join(['%s'] * len(rows))}", rows)
        frappe.db.commit()


def changes():
    """Change what Frappe hides from the current user, in turn. Owners, regions, stores and flags keep it hidden."""
    chance, visible = random.Random(SEED), oracle.visible(ORDER)
    orders = ("", *(set(ORDERS) - visible))
    shown = oracle.child_rows(LINE, ORDER, visible)
    lines = tuple(set(frappe.get_all(LINE, pluck="name")) - shown)
    assert not {"margin"} & oracle.columns(ORDER) and not {"cost"} & oracle.columns(LINE, ORDER)

    for low, high in ((0, 5), (90, 99)):
        for name in orders:
            values = {"total": chance.randint(low, high), "units": chance.randint(low, high), "title": f"ea{high}"}
            frappe.db.set_value(ORDER, name or "none", values)
        for name in lines:
            frappe.db.set_value(LINE, name, {"qty": chance.randint(low, high), "item": chance.choice(["a", "e", None])})
        frappe.db.sql(f"update `tab{ORDER}` set margin = %s, access_token = %s", (high, high))
        frappe.db.sql(f"update `tab{LINE}` set cost = %s", high)
        frappe.db.commit()
        yield f"values from {low} to {high}"
    frappe.db.delete(ORDER, {"name": ("in", orders)})
    frappe.db.delete(LINE, {"name": ("in", lines)})
    frappe.db.delete(QUOTE)
    frappe.db.commit()
    assert oracle.visible(ORDER) == visible
    yield "deleted"


def leaks(source, texts):
    before = [outcome(source, sql) for sql in texts]
    found = {}
    with restoring():
        for change in changes():
            source.refresh()
            for sql, first in zip(texts, before, strict=True):
                if (now := outcome(source, sql)) != first:
                    found.setdefault(sql, (change, first, now))
    return found, before


def hidden_orders():
    """By preference those that are listed but do not open: the server tests a rule with a subquery last."""
    hidden = set(ORDERS) - oracle.visible(ORDER)
    return sorted(hidden.intersection(frappe.get_list(ORDER, pluck="name")) or hidden)


def aimed():
    """Every trap in every place, aimed at one order that has a hidden line."""
    visible_lines = oracle.child_rows(LINE, ORDER, oracle.visible(ORDER))
    filters = {"parenttype": ORDER, "parentfield": "lines", "name": ("not in", list(visible_lines))}
    hidden = frappe.get_all(LINE, filters, pluck="parent")
    name = f"'{min(hidden)}'"
    orders, lines = f"FROM {ORDERS_TABLE} o WHERE o.name = {name}", f"FROM {LINES_TABLE} l WHERE l.parent = {name}"
    for trap in TRAPS:
        order, line = trap.format("o.total > 50"), trap.format("l.qty > 50")
        yield f"SELECT name {orders} AND {order} >= 0"
        yield f"SELECT {order} {orders}"
        yield f"SELECT SUM({order}) {orders}"
        yield f"SELECT {order} AS e {orders} GROUP BY e HAVING e > 0"
        yield f"SELECT {order} AS e {orders} HAVING e > 0"
        yield f"SELECT * FROM (SELECT name, {order} AS e {orders}) d WHERE e > 0"
        yield f"SELECT 1 {orders} AND EXISTS (SELECT SUM({order}) FROM {LINES_TABLE} l WHERE l.qty > 0 GROUP BY l.item)"
        yield f"SELECT name {lines} AND {line} >= 0"
        yield f"SELECT {line} {lines}"
        yield f"SELECT DISTINCT {line} {lines}"
        yield f"SELECT name {lines} ORDER BY {line}"
        yield f"SELECT {line} {lines} ORDER BY 1"
        yield f"SELECT COUNT(*) {lines} GROUP BY {line}"
        yield f"SELECT RANK() OVER (ORDER BY {line}) {lines}"
        yield f"SELECT 1 FROM {ORDERS_TABLE} o JOIN {LINES_TABLE} l ON {line} >= 0 AND l.parent = o.name"
    yield f"SELECT total, COUNT(*) {orders}"
    yield f"SELECT qty, MAX(idx) {lines}"
    yield f"SELECT (SELECT o.total), COUNT(*) {orders}"
    yield f"SELECT COUNT(*) {orders} HAVING MAX(total) > 50"
    for value in ("o.total", "total", "k"):
        columns = "o.total, o.total AS k, COUNT(*)"
        grouped = f"FROM {LINES_TABLE} l LEFT JOIN {ORDERS_TABLE} o ON l.parent = o.name WHERE o.name <= {name}"
        yield f"SELECT {columns} {grouped} GROUP BY o.name HAVING (SELECT {value} LIMIT 1) > 50"
    yield f"SELECT 1 AS margin FROM {ORDERS_TABLE} HAVING margin > 50"
    yield f"SELECT name {orders} AND (SELECT MAX(o.total) FROM {LINES_TABLE} l WHERE o.total > 50) > 0"
    yield f"SELECT name {orders} AND CONCAT(IF(total > 50, 'a', 'b'), '{'a' * 15000}') LIKE '{'a%' * 15000}'"
    yield f"SELECT l.qty FROM {ORDERS_TABLE} o RIGHT JOIN {LINES_TABLE} l ON l.parent = o.name"
    yield f"SELECT l.qty FROM {LINES_TABLE} l LEFT JOIN {ORDERS_TABLE} o ON l.parent = o.name"
    yield f"SELECT l.qty FROM {LINES_TABLE} l JOIN {ORDERS_TABLE} o ON l.parent = o.name OR o.units >= 0"
    yield f"SELECT l.qty FROM {LINES_TABLE} l JOIN (SELECT {name} AS name) o ON l.parent = o.name"
    yield f"SELECT l.qty FROM {LINES_TABLE} l JOIN {ORDERS_TABLE} o ON (l.parent = o.name) IS NOT NULL"
    yield f"WITH {ORDERS_TABLE} AS (SELECT {name} AS name, 'North' AS region) SELECT qty FROM {LINES_TABLE}"


def folded(name):
    """An aggregate makes one row out of none, wherever it stands. Nothing in that row may be a hidden row's."""
    other = f"SELECT 1 FROM {LINES_TABLE} l"
    inner = [f"{other} WHERE COUNT(*) >= 0", f"{other} JOIN (SELECT 1) d ON SUM(1) > 0", f"{other} ORDER BY COUNT(*)"]
    inner += [f"{other} HAVING COUNT(*) >= 0", "SELECT COUNT(*)", "SELECT 1 HAVING COUNT(*) >= 0"]
    inner += [f"SELECT MAX(COUNT(*)) FROM {LINES_TABLE} l", "SELECT MAX(d.n) FROM (SELECT 1 AS n) d"]
    inner += [f"SELECT RANK() OVER (ORDER BY COUNT(*)) FROM {LINES_TABLE} l", f"{other} GROUP BY 1 ORDER BY SUM(1)"]
    shapes = [
        "SELECT {columns}, COUNT(*) {rows}",
        "SELECT MAX(total), RANK() OVER (ORDER BY 1) {rows}",
        "SELECT COUNT(*), RANK() OVER w {rows} WINDOW w AS (ORDER BY 1)",
        "SELECT MAX(total) {rows} ORDER BY ROW_NUMBER() OVER ()",
        "(SELECT MAX(total) {rows}) ORDER BY ROW_NUMBER() OVER ()",
        "SELECT MAX(total), RANK() OVER (ORDER BY 1) FROM (SELECT total {rows}) d",
        "SELECT {columns} {rows} ORDER BY COUNT(*)",
        "SELECT {columns}, RANK() OVER w {rows} WINDOW w AS (ORDER BY COUNT(*))",
        "SELECT {columns}, RANK() OVER w {rows} WINDOW w AS (PARTITION BY MAX(idx))",
        "(SELECT {columns} {rows}) ORDER BY COUNT(*)",
        "(SELECT {columns} {rows}) ORDER BY RANK() OVER (ORDER BY COUNT(*))",
        "SELECT * FROM ((SELECT {columns} {rows}) ORDER BY COUNT(*) LIMIT 5) d",
        "SELECT ((SELECT total {rows}) ORDER BY RANK() OVER (ORDER BY COUNT(*))), COUNT(*)",
        "SELECT COUNT(*), SUM(1) OVER w {rows} WINDOW w AS (ORDER BY total RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING)",
        *(f"SELECT {{columns}}, ({select} LIMIT 1) AS one {{rows}}" for select in inner),
        *(f"SELECT {{columns}} {{rows}} ORDER BY EXISTS ({select})" for select in inner),
    ]
    selections = ["total", "total, RANK() OVER (ORDER BY 1) AS place", "DISTINCT FIRST_VALUE(total) OVER () AS total"]
    groupings = ["", "GROUP BY name", "GROUP BY NULL", "GROUP BY name WITH ROLLUP"]
    for shape, columns, grouping in itertools.product(shapes, selections, groupings):
        yield shape.format(columns=columns, rows=f"FROM {ORDERS_TABLE} o WHERE name = '{name}' {grouping}")


@pytest.mark.parametrize("kind", ["tree", "subquery hook"])
def test_an_aggregate_over_no_rows_brings_no_hidden_row_with_it(world, kind):
    with world.acting(kind) as source:
        found, before = leaks(source, list(dict.fromkeys(folded(hidden_orders()[0]))))
    assert not found, "\n".join(found)
    assert sum(isinstance(each, Counter) for each in before) > len(before) / 3


@pytest.mark.parametrize("kind", KINDS)
def test_generated_statements_do_not_depend_on_hidden_data(world, kind):
    with world.acting(kind) as source:
        found, before = leaks(source, statements(f"{SEED} {kind}", -(-QUERIES // len(KINDS)), hidden_orders()))
    assert not found, (len(found), sorted(found.items(), key=lambda item: len(item[0]))[:3])
    assert sum(isinstance(first, Counter) for first in before) > len(before) * 0.6, "most statements should run"


@pytest.mark.parametrize("kind", ["tree", "subquery hook", "child row link", "document hook"])
def test_statements_aimed_at_a_hidden_order_do_not_depend_on_it(world, kind):
    with world.acting(kind) as source:
        found, _ = leaks(source, list(aimed()))
    assert not found, (len(found), [(sql[:300], how) for sql, how in found.items()][:3])


def test_without_the_fence_both_kinds_of_statement_leak(world, monkeypatch):
    monkeypatch.setattr(fence, "needed", lambda _: False)
    with world.acting("subquery hook") as source:
        assert leaks(source, list(aimed()))[0]
        assert leaks(source, statements("1", 300))[0]


@pytest.mark.parametrize(
    ("module", "rule", "lax"),
    [(fence, "_is_plain", lambda *_: True), (harmless, "_folding_select", lambda node: node.parent_select)],
    ids=["what stands beside an aggregate", "where an aggregate stands"],
)
def test_without_a_rule_on_aggregates_the_generator_finds_a_leak(world, monkeypatch, module, rule, lax):
    monkeypatch.setattr(module, rule, lax)
    with world.acting("subquery hook") as source:
        assert leaks(source, folding_statements("1", 250, hidden_orders()))[0]


def test_the_fence_and_its_shortcuts_change_no_result(world, monkeypatch):
    texts = statements(SEED, max(QUERIES // 4, 200))
    with world.acting("tree") as source:
        usual = [outcome(source, sql) for sql in texts]
        monkeypatch.setattr(fence, "needed", lambda _: True)
        copying = [outcome(source, sql) for sql in texts]
        monkeypatch.setattr(fence, "copies", lambda *_: ())
        monkeypatch.setattr(scope, "_joined_parent", lambda *_: None)
        bare = [outcome(source, sql) for sql in texts]
    compared = [each for each in zip(texts, usual, copying, bare, strict=True) if str not in map(type, each[1:])]
    assert len(compared) > len(texts) / 2
    assert [sql for sql, first, second, third in compared if not first == second == third] == []
