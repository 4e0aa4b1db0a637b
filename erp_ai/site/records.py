"""Writing our own rows. Frappe's document machinery is passed by, as its hooks, versions and webhooks make copies."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import frappe
from frappe.utils import now_datetime


@contextmanager
def transaction() -> Iterator[None]:
    """Sees all that other processes have committed so far, and commits when it ends."""
    frappe.db.commit()
    try:
        yield
    except BaseException:
        frappe.db.rollback()
        raise
    frappe.db.commit()


def new_name() -> str:
    return secrets.token_hex(10)


def insert(doctype: str, name: str, **values: Any) -> None:
    now, user = now_datetime(), frappe.session.user
    row = {"name": name, "creation": now, "modified": now, "owner": user, "modified_by": user, **values}
    frappe.qb.into(doctype).columns(*row).insert(*row.values()).run()
