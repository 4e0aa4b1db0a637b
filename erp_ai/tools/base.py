"""What a tool is given and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from erp_ai.agent.events import Event, Question
from erp_ai.agent.settings import Settings
from erp_ai.knowledge.notes import Notes
from erp_ai.results import Record, Result
from erp_ai.source import Source, Stored

if TYPE_CHECKING:
    from erp_ai.llm.models import Models


@dataclass(frozen=True)
class Context:
    source: Source
    stored: Stored = lambda _: None
    notes: Notes = field(default_factory=Notes)
    settings: Settings = field(default_factory=Settings)
    models: "Models | None" = None
    dialogue: Sequence[str] = ()  # "User: …" and "Assistant asked: …", word for word; the current question is last
    emit: Callable[[Event], None] = lambda _: None


@dataclass(frozen=True)
class Output:
    """A `result` is stored, given an id and previewed to the model, followed by `content`.

    The numbers in `content` count as sourced, provided that its `literals` do: keep a model's words out of it.
    """

    content: str = ""
    result: Result | None = None
    records: Sequence[Record] = ()  # those that `content` names, which an answer may link to
    reads: tuple[str, ...] = ()  # where `content` came from
    searched_tables: tuple[str, ...] = ()  # of which `content` lists every matching row that the user may read
    has_company_basis: bool = False  # the result's basis names the companies that it covers, all of them permitted
    literals: tuple[Decimal, ...] = ()  # numbers that the model supplied and `content` depends on
    question: Question | None = None  # ends the turn
    doubt: str = ""  # shown under any answer that follows, which then counts as unverified
    # For an answer that was worded before the model saw the result:
    basis: str = ""  # what it covers, unless it says so itself
    limited: bool = False  # it has as many rows as were asked for, so there may be more


class Arguments(BaseModel):
    """A tool's arguments. The docstring of a subclass is what the model reads about the tool."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Concluding(Arguments):
    """Of a tool whose result can be the whole answer. Wording that in advance saves the model a second call."""

    answer: str = Field(default="", max_length=2000)
    chart: str = Field(default="", max_length=20)


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[A]):
    """A module of this package that defines `TOOL` is a tool, under the module's name."""

    arguments: type[A]
    run: Callable[[Context, A], Output]
    status: Callable[[A], str]  # "Running Accounts Receivable"
    offered: Callable[[Context], bool] = lambda _: True
    at_first: bool = False  # most questions need it, so it is worth its tokens in every request
