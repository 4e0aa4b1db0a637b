"""What every RPC method has in common: the role check, and how refusals and failures are answered."""

import functools
import html
import inspect
import json
from collections.abc import Callable
from typing import Annotated, Any, NoReturn, ParamSpec, TypeVar, cast

import frappe
from frappe.translate import get_user_lang
from frappe.utils import strip_html
from pydantic import BaseModel, BeforeValidator, ConfigDict, create_model

from erp_ai.errors import Fixable, Refused, TurnError, bare_traceback, validated
from erp_ai.language import _
from erp_ai.site.access import ROLE, has_role
from erp_ai.site.log import get_failure_message, log

P = ParamSpec("P")
R = TypeVar("R")

LONGEST_ARGUMENT = 1_000_000

# A form post, as from `frappe.call`, carries null as an empty string, and objects and lists as JSON text.
OrNone = Annotated[R | None, BeforeValidator(lambda value: None if value == "" else value)]
Json = Annotated[
    R | None, BeforeValidator(lambda value: json.loads(value or "null") if isinstance(value, str) else value)
]


def endpoint(*, changes: bool = False, role: str = ROLE) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Whitelist a function for users with `role`. One that `changes` anything takes POST only."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)
        checked = _arguments_model(signature)

        @functools.wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> Any:
            if frappe.request and frappe.get_request_header("Authorization"):
                frappe.local.lang = get_user_lang()  # Frappe chose it before it had read the token
            if not has_role(role):
                refuse(_("This needs the role {0}.", role), frappe.PermissionError)
            frappe.flags.erp_ai_via = function.__name__  # for the audit trail
            try:
                arguments = validated(checked, signature.bind_partial(*args, **kwargs).arguments)
                return cast(Callable[..., R], function)(**dict(arguments))
            except Refused as error:
                refuse(str(error), frappe.PermissionError)
            except Fixable as error:
                refuse(str(error))
            except TurnError as error:
                refuse(_(error.message), frappe.RateLimitExceededError if error.kind == "limit" else None)
            except Exception as error:
                if not frappe.request:
                    raise
                if getattr(error, "http_status_code", 500) < 500:
                    # Frappe's own refusal, such as a failed validation. Its text is HTML.
                    frappe.response["message"] = html.unescape(strip_html(str(error)))
                    raise
                traceback = bare_traceback(error)
            return _fail(traceback)

        guarded.__annotations__ = {}  # or Frappe checks the arguments too, ahead of the role and with no message
        whitelisted: Callable[P, R] = frappe.whitelist(methods=["POST"] if changes else ["GET", "POST"])(guarded)
        return whitelisted

    return decorate


def refuse(message: str, kind: type[Exception] | None = None) -> NoReturn:
    """The desk shows the message as HTML; other clients find it as plain text in the reply's `message`."""
    frappe.response["message"] = message
    frappe.msgprint(html.escape(message), indicator="red")
    raise (kind or frappe.ValidationError)(message) from None


def _arguments_model(signature: inspect.Signature) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in signature.parameters.items()
    }
    return create_model("Arguments", __config__=ConfigDict(str_max_length=LONGEST_ARGUMENT), **fields)


def _fail(traceback: str) -> str:
    """Answer 500 without raising, or Frappe would log the request's arguments and every local variable."""
    frappe.db.rollback()
    log(traceback)
    frappe.response["http_status_code"] = 500
    return _(get_failure_message())
