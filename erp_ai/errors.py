"""Every failure that is someone's to act on. Anything else is a bug, and is logged."""

import traceback
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)

ErrorKind = Literal[
    "not_configured", "auth", "unavailable", "context", "provider", "tool_failures", "max_rounds", "limit", "cancelled"
]
STOPPED = "Stopped."  # the message of a turn that was cancelled


class Fixable(Exception):
    """The request was wrong, and the message tells its author, person or model, what to change."""


class Refused(Fixable):
    """This user may not have what was asked for."""


class TurnError(Exception):
    """The turn cannot start or go on. The message is for the person who asked."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind: ErrorKind = kind
        self.message = message


def validated(model: type[M], data: Any) -> M:
    """Check outside input, saying briefly what is wrong with it."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'input'}: {fault['msg']}" for fault in error.errors()[:5])
        raise Fixable("; ".join(faults)) from None


def bare_traceback(error: BaseException) -> str:
    """Where it failed and with what type. Messages and local variables can quote data, and other people read logs."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    cause = error.__cause__ or error.__context__
    before = f"{bare_traceback(cause)}\n\nwhich led to:\n\n" if cause else ""
    return f"{before}Traceback (most recent call last):\n{frames}{type(error).__module__}.{type(error).__qualname__}"
