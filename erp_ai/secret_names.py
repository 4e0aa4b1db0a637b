"""Identify secrets by name. Sites, other databases, reports and sample values all use these rules."""

import re
from functools import lru_cache

# Frappe doctypes that hold credentials in their record names, or in fields whose names do not indicate it.
CREDENTIALS = frozenset(
    {
        "Currency Exchange Settings Details",
        "DefaultValue",
        "Document Share Key",
        "OAuth Authorization Code",
        "OAuth Bearer Token",
        "OAuth Client",
        "Query Parameters",
        "SMS Parameter",
        "Slack Webhook URL",
        "Token Cache",
        "User Invitation",
        "User Session Display",
        "Web Form Request",
        "Webhook",
        "Webhook Data",
        "Webhook Header",
    }
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# The patterns match snake_case. Separators are optional, because APIKEY has no word boundary to split on.
_SECRET = re.compile(
    r"""
    secret(?!ar|ion) | (?<!com)(?<!by)pass_?(w(or)?d|phrase|code|key|hash) | pwd | pswd
    | (^|_)(user|admin|login|db|smtp|mail|ftp|proxy)_?(pass|pw)$
    | (token|credential|credentials)(_?(hash|digest|value|key|string|text|data|json|blob|enc|encrypted|old|new))?$
    | (access|refresh|auth|api|session|bearer|reset)_?token
    | (api|access|auth|authentication|priv|private|licen[cs]e|signing|signature|encryption|decryption|crypto|consumer
        |subscription|webhook|session|master|shared|recovery|activation|reset|deploy|app|hmac|ssh|aes|rsa|pgp|gpg
        |jwt|t?otp|mfa)_?key
    | authori[sz]ation_?(code|header) | (recovery|backup)_?codes | connection_?string | (auth|session)_?(cookie|header)
    | (^|_)(creds|jwt|bearer|t?otp|cvv|cvc)(_?(code|seed|hash))?$ | (^|_)(card|login|user|security)_?pin$ | pin_?hash
    """,
    re.VERBOSE,
)
# A reference to a secret, or an attribute of one. The IDs of an access key and of a secret are credentials themselves.
_METADATA = re.compile(
    r"(?<!access_key)(?<!secret)_id$|_(type|count|status|policy|length|date|at|on|expiry|expires|expiration)$|_per_token$"
)
_PRIVATE = re.compile(r"passw|pwd|secret|token|hash|salt|ssn|iban|card_?n")


@lru_cache(maxsize=8192)
def is_secret_name(column_name: str) -> bool:
    """Return whether a text column named `column_name` holds a credential, in any case and with any separators."""
    name = _to_snake_case(column_name)
    # Irregular capitals, as in APIkey, give wrong word boundaries.
    return bool(_SECRET.search(name) or _SECRET.search(column_name.lower())) and not _METADATA.search(name)


def is_private_name(column_name: str) -> bool:
    """Return whether the values of `column_name` must not be sampled. A query may still select them, unless secret."""
    return is_secret_name(column_name) or any(map(_PRIVATE.search, (column_name.lower(), _to_snake_case(column_name))))


def _to_snake_case(name: str) -> str:
    """Convert "X-APIKey2" to "x_api_key"."""
    return "_".join(_WORD.findall(name)).lower()
