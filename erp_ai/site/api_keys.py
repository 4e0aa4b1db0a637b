"""Binds each stored API key to the address that it was entered for.

A row is ERP AI Settings or one of its overrides. Its `api_key_url` is empty while the key belongs to the row's address.
After the address changes it holds the previous one: the key stays stored, and is unused until the address is restored.
"""

from typing import Any

from erp_ai.llm.address import is_same_address


def bind_api_keys(doc: Any, saved_doc: Any) -> None:
    """Set `api_key_url` in each row of `doc` from `saved_doc`. The value that the client sent is ignored."""
    saved_urls = {
        (row.doctype, row.name): row.get("api_key_url") or row.base_url or saved_doc.base_url
        for row in (saved_doc, *saved_doc.overrides)
        if row.api_key
    }
    for row in (doc, *doc.overrides):
        row.api_key_url = ""
        if not (row.api_key and row.is_dummy_password(row.api_key)):
            continue
        if (row.doctype, row.name) not in saved_urls:
            row.api_key = ""  # Frappe keeps the password of a deleted child row, which the mask would select
            continue
        key_url = saved_urls[row.doctype, row.name]
        if key_url and not is_same_address(key_url, row.base_url or doc.base_url or ""):
            row.api_key_url = key_url


def get_api_key(row: Any) -> str:
    """Return the key of `row`, or an empty string if it has none for its current address."""
    if not row.api_key or row.get("api_key_url"):
        return ""
    return str(row.get_password("api_key", raise_exception=False) or "").strip()
