"""A question, and where it was asked."""

import json
import textwrap
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError, ValidatorFunctionWrapHandler, field_validator

from erp_ai.errors import Fixable
from erp_ai.language import _

MAX_QUESTION = 20_000
MAX_FILTERS = 4_000

Name = Annotated[str, StringConstraints(max_length=255)]


class Page(BaseModel):
    """What the user has open. It comes from the browser, so it grants nothing."""

    kind: Literal["form", "list", "report"]
    doctype: Name = ""
    name: Name = ""  # of the document or the report
    filters: dict[str, Any] | list[Any] = Field(default_factory=dict)

    @field_validator("filters")
    @classmethod
    def _small(cls, filters: dict[str, Any] | list[Any]) -> dict[str, Any] | list[Any]:
        if len(json.dumps(filters)) > MAX_FILTERS:
            raise Fixable(_("This page's filters are too long to send. Remove some, or ask without the page."))
        return filters

    def __str__(self) -> str:
        what = {
            "form": f"{self.doctype} {self.name}",
            "list": f"the {self.doctype} list",
            "report": f"the report {self.name}",
        }
        filters = f" with filters {json.dumps(self.filters, ensure_ascii=False)}" if self.filters else ""
        return f"The user has open: {what[self.kind]}{filters}"


class Request(BaseModel):
    message: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUESTION)]
    page: Page | None = None
    check: bool = False  # have the analyst's critic review the answer
    background: bool = False  # on the long queue, with a notification at the end
    saved: str = ""  # the saved question to run; `message` is then its title
    subscription: str = ""  # the schedule that asked, if no person did

    @field_validator("message", mode="wrap")
    @classmethod
    def _reword_error(cls, message: object, validate: ValidatorFunctionWrapHandler) -> Any:
        """Raise `Fixable`, which pydantic passes on unchanged: a user reads this error."""
        try:
            return validate(message)
        except ValidationError:
            raise Fixable(_("A message is text of 1 to {0} characters.", f"{MAX_QUESTION:,}")) from None

    @property
    def title(self) -> str:
        return next(iter(textwrap.wrap(self.message[:200], 80)), "…")
