"""ERP AI Settings, as the rest of the app wants them."""

from collections.abc import Iterator, MutableMapping
from typing import Any

import frappe

from erp_ai.agent.settings import Settings
from erp_ai.llm.address import is_same_address
from erp_ai.llm.endpoint import Endpoint, Role
from erp_ai.site.api_keys import get_api_key
from erp_ai.site.doctypes import SETTINGS

LEARNED = "erp_ai:learned"
ADMINISTRATOR_SETUP_HELP = (
    "No model is connected.\nConnect one in ERP AI Settings: enter a base URL, a key and a model."
)


def stored() -> Any:
    return frappe.get_cached_doc(SETTINGS)


def can_configure(user: str | None = None) -> bool:
    """Return whether `user`, by default the session user, may change ERP AI Settings.

    An error message tells such a user what to do, and tells any other user to ask an administrator."""
    return bool(frappe.has_permission(SETTINGS, "write", user=user))


def settings() -> Settings:
    doc, is_editable = stored(), can_configure()
    main, overrides = build_endpoints(doc, SETTINGS if is_editable else "")
    return Settings(
        endpoint=main if main.base_url and main.model else None,
        overrides=overrides if main.base_url and main.model else {},
        learned=_Learned(),
        max_rounds=doc.max_rounds,
        use_verified=bool(doc.use_verified),
        always_check=bool(doc.always_check),
        sql_attempts=doc.sql_attempts,
        critic_rounds=doc.critic_rounds,
        setup_help=ADMINISTRATOR_SETUP_HELP if is_editable else Settings.setup_help,
    )


def build_endpoints(doc: Any, settings_location: str) -> tuple[Endpoint, dict[Role, Endpoint]]:
    """Return the main endpoint of the Settings document `doc`, which may be unsaved, and each role's override."""
    main = Endpoint(
        base_url=(doc.base_url or "").strip(),
        model=(doc.model or "").strip(),
        api_key=get_api_key(doc),
        settings_location=settings_location,
        **{name: doc.get(name) for name in ("temperature", "timeout", "context_tokens") if doc.get(name) is not None},
    )
    return main, {row.role: _override(row, main) for row in doc.overrides}


def _override(row: Any, main: Endpoint) -> Endpoint:
    """The main key goes to the main address and no other."""
    base_url = (row.base_url or main.base_url).strip()
    key = get_api_key(row) or (main.api_key if is_same_address(base_url, main.base_url) else "")
    own = {name: row.get(name) for name in ("timeout", "context_tokens") if row.get(name)}
    return main.model_copy(update={"base_url": base_url, "model": row.model.strip(), "api_key": key, **own})


class _Learned(MutableMapping[str, str]):
    """Providers' quirks, shared by all workers. Clearing the cache forgets them, and they are learned again."""

    def __getitem__(self, key: str) -> str:
        if (value := frappe.cache.hget(LEARNED, key)) is None:
            raise KeyError(key)
        return str(value)

    def __setitem__(self, key: str, value: str) -> None:
        frappe.cache.hset(LEARNED, key, value)

    def __delitem__(self, key: str) -> None:
        frappe.cache.hdel(LEARNED, key)

    def __iter__(self) -> Iterator[str]:
        return (key.decode() for key in frappe.cache.hkeys(LEARNED))

    def __len__(self) -> int:
        return len(frappe.cache.hkeys(LEARNED))
