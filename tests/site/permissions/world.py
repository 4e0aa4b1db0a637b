"""A few doctypes that use every kind of permission, and a user of each kind."""

import contextlib
import random
import sys
from dataclasses import dataclass, field
from unittest.mock import patch

import frappe
import frappe.share

from erp_ai.site.source import SiteSource
from tests.harness.session import as_user, make_user, permit

ORDER, QUOTE, LINE, REGION, STORE = "Probe Order", "Probe Quote", "Probe Line", "Probe Region", "Probe Store"
ROLES = ["Probe Reader", "Probe Senior", "Probe Owner", "Probe Picker"]
READER, SENIOR, OWNER, PICKER = ROLES
# Quotes, backslashes and percent signs each have a way to go wrong between Frappe's SQL and ours.
ODD_REGION = "O'Brien \\ 100%s ifnull"
REGIONS = {"World": None, "North": "World", "Oslo": "North", ODD_REGION: "North", "South": "World"}
STORES = ["Main", "Annex"]
ORDERS = [f"O-{number:02}" for number in range(1, 41)]
SHARED = ["O-03", "O-04", "O-10"]

# Frappe imports a hook only from an installed app.
HOOKS = "erp_ai.probe_hooks"
sys.modules[HOOKS] = sys.modules[__name__]


def unflagged_rows(user, doctype):
    return f"`tab{doctype}`.flag = 'open' or `tab{doctype}`.flag like {frappe.db.escape('pub%')}"


def get_annex_condition(user, doctype):
    return (
        f"not exists (select 1 from `tab{LINE}` line where line.parent = `tab{doctype}`.name"
        f" and line.parenttype = '{doctype}' and line.store = 'Annex')"
    )


def has_no_annex_line(doc):
    return all(line.store != "Annex" for line in doc.get_all_children() if line.parentfield == "private_lines")


def unflagged_document(doc):
    return doc.get("flag") != "private"


@dataclass
class Kind:
    roles: tuple = (READER,)
    permissions: dict = field(default_factory=dict)
    shared: bool = False
    strict: bool = False
    hooks: dict = field(default_factory=dict)
    # Where there is ERPNext, the same user is also restricted there.
    staff: tuple = ()
    staff_permission: tuple = ()


KINDS = {
    "role only": Kind(staff=("Accounts User",)),
    "permlevel": Kind((READER, SENIOR), staff=("Sales Manager",)),
    "if owner": Kind((OWNER,), {REGION: "Oslo"}, shared=True),
    "if owner and select": Kind((OWNER, PICKER)),
    "user permission": Kind(permissions={REGION: ODD_REGION}, staff=("Accounts User",), staff_permission=("Customer",)),
    "tree": Kind(permissions={REGION: "North"}, shared=True, staff=("Sales User",), staff_permission=("Territory",)),
    "strict": Kind(permissions={REGION: "North", STORE: "Main"}, strict=True),
    "applicable for": Kind(),
    "child row link": Kind(permissions={STORE: "Main"}, staff=("Stock User",), staff_permission=("Item",)),
    "child row link and share": Kind(permissions={STORE: "Annex"}, shared=True),
    "child row link and hook": Kind(
        permissions={STORE: "Main"}, hooks={"has_permission": {ORDER: [f"{HOOKS}.has_no_annex_line"]}}
    ),
    "subquery hook": Kind(hooks={"permission_query_conditions": {ORDER: [f"{HOOKS}.get_annex_condition"]}}),
    "shared only": Kind((), shared=True),
    "shared with a user permission": Kind((), {REGION: "Oslo"}, shared=True),
    "select only": Kind((PICKER,), {REGION: "North"}),
    "query hook": Kind(
        permissions={REGION: "North"}, hooks={"permission_query_conditions": {ORDER: [f"{HOOKS}.unflagged_rows"]}}
    ),
    "document hook": Kind(shared=True, hooks={"has_permission": {ORDER: [f"{HOOKS}.unflagged_document"]}}),
    "wildcard hook": Kind(hooks={"has_permission": {"*": [f"{HOOKS}.unflagged_document"]}}),
    "system manager": Kind(("System Manager",)),
}


class World:
    def __init__(self):
        remove()
        _define()
        self.users = {name: _user(name, kind) for name, kind in KINDS.items()} | {"administrator": "Administrator"}
        _fill([self.users["if owner"], self.users["if owner and select"], "Administrator"])
        for name, kind in KINDS.items():
            _restrict(self.users[name], kind)
        permit(self.users["applicable for"], REGION, "South", applicable_for=ORDER)
        permit(self.users["applicable for"], STORE, "Main", applicable_for=QUOTE)
        frappe.db.commit()

    @contextlib.contextmanager
    def acting(self, name):
        """Be that kind of user, on a site set up for that kind, and get their source."""
        kind = KINDS.get(name, Kind())
        with _strict(kind.strict), _hooked(kind.hooks), as_user(self.users[name]), opened() as source:
            yield source


@contextlib.contextmanager
def opened(**options):
    with contextlib.closing(SiteSource(**options)) as source:
        source.refresh()
        yield source


def remove():
    doctypes = (ORDER, QUOTE, LINE, STORE, REGION)
    for doctype, column in (("DocShare", "share_doctype"), ("User Permission", "allow"), ("Custom DocPerm", "parent")):
        frappe.db.delete(doctype, {column: ("in", doctypes)})
    for doctype in doctypes:
        frappe.delete_doc("DocType", doctype, force=True, delete_permanently=True)
        frappe.db.sql_ddl(f"drop table if exists `tab{doctype}`")
    frappe.cache.delete_value("user_permissions")
    frappe.db.commit()


@contextlib.contextmanager
def _hooked(extra):
    real = frappe.get_hooks

    def get_hooks(hook=None, *args, **kwargs):
        found = real(hook, *args, **kwargs)
        if hook in extra:
            return {**found, **{key: [*found.get(key, []), *methods] for key, methods in extra[hook].items()}}
        return found

    with patch.object(frappe, "get_hooks", get_hooks):
        yield


@contextlib.contextmanager
def _strict(wanted):
    def switch(value):
        if wanted:
            frappe.db.set_single_value("System Settings", "apply_strict_user_permissions", value)
            frappe.db.commit()
            frappe.local.system_settings = None

    switch(1)
    try:
        yield
    finally:
        switch(0)


def _define():
    def define(name, fields, permissions=(), **options):
        fields = [{"fieldname": key, "label": key.title(), "fieldtype": kind, **more} for key, kind, more in fields]
        record = {"name": name, "module": "Custom", "custom": 1, "fields": fields, "permissions": list(permissions)}
        frappe.get_doc({"doctype": "DocType", "autoname": "prompt", **record, **options}).insert()

    def rule(role, **rights):
        return {"role": role, **dict.fromkeys(("write", "create", "delete", "export", "share"), 0), "read": 1, **rights}

    for role in ROLES:
        if not frappe.db.exists("Role", role):
            frappe.get_doc({"doctype": "Role", "role_name": role}).insert()
    define(REGION, [("title", "Data", {})], [rule(READER)], is_tree=1)
    define(STORE, [("title", "Data", {})], [rule(READER)])
    line = [
        ("item", "Data", {"search_index": 1}),
        ("store", "Link", {"options": STORE}),
        ("qty", "Float", {}),
        ("cost", "Currency", {"permlevel": 1}),
    ]
    define(LINE, line, istable=1, autoname="")
    order = [
        ("title", "Data", {"in_list_view": 1}),
        ("region", "Link", {"options": REGION, "search_index": 1}),
        ("origin", "Link", {"options": REGION, "ignore_user_permissions": 1}),
        ("flag", "Select", {"options": "open\npublic\nprivate"}),
        ("total", "Currency", {"search_index": 1}),
        ("units", "Int", {}),
        ("placed", "Date", {}),
        ("margin", "Currency", {"permlevel": 1, "search_index": 1}),
        ("vip", "Check", {"permlevel": 1, "search_index": 1}),
        ("phone", "Data", {"mask": 1}),
        ("pin", "Password", {}),
        ("access_token", "Data", {}),
        ("origin_title", "Data", {"fetch_from": "origin.title"}),
        ("lines", "Table", {"options": LINE}),
        ("private_lines", "Table", {"options": LINE, "permlevel": 1}),
    ]
    rules = [
        rule(READER, export=1),
        rule(SENIOR, mask=1),
        rule(SENIOR, permlevel=1),
        rule(OWNER, if_owner=1),
        rule(PICKER, read=0, select=1),
    ]
    define(ORDER, order, rules, search_fields="title, margin")
    define(
        QUOTE, [("title", "Data", {}), ("lines", "Table", {"options": LINE})], [rule(SENIOR), rule(SENIOR, permlevel=1)]
    )


def _fill(owners):
    chance = random.Random(1)

    def lines(most):
        return [
            {
                "item": chance.choice("abcd"),
                "store": chance.choice(["Main"] * 6 + ["Annex", None]),
                "qty": chance.randint(1, 99),
                "cost": chance.randint(1, 99),
            }
            for _ in range(chance.randint(0, most))
        ]

    def add(doctype, name, **values):
        return frappe.get_doc({"doctype": doctype, **values}).insert(set_name=name)

    for name, parent in REGIONS.items():
        add(REGION, name, parent_probe_region=parent, is_group=name in REGIONS.values())
    for name in STORES:
        add(STORE, name)
    for name in ORDERS:
        add(
            ORDER,
            name,
            title=chance.choice(["Bolts", "Nuts", "Gears", None]),
            region=chance.choice([*REGIONS, "South", None]),
            origin="South",
            flag=chance.choice(["open", "public", "private"]),
            total=chance.randint(1, 9999) / 100,
            units=chance.randint(0, 99),
            placed=f"2026-{chance.randint(1, 12):02}-15",
            margin=chance.randint(1, 99),
            vip=name[-1] in "135",
            phone="555 0100",
            access_token="secret",
            lines=lines(3),
            private_lines=lines(1),
        ).db_set("owner", chance.choice(owners))
    # Named like orders, so that only `parenttype` tells their rows apart.
    for name in ORDERS[:10]:
        add(QUOTE, name, lines=lines(2))


def _user(name, kind):
    staff = kind.staff if "erpnext" in frappe.get_installed_apps() else ()
    return make_user(*kind.roles, *staff, first_name=name)


def _restrict(user, kind):
    for doctype, name in kind.permissions.items():
        permit(user, doctype, name)
    for doctype in kind.staff_permission if "erpnext" in frappe.get_installed_apps() else ():
        names = frappe.get_all(doctype, pluck="name", order_by="name")
        for name in names[1:7:2]:
            permit(user, doctype, name)
    for name in SHARED if kind.shared else ():
        frappe.share.add(ORDER, name, user)
