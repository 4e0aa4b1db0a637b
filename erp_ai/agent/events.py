"""What a turn tells its reader. `Answer`, `Question` and `Failure` each end it."""

from typing import Any, Literal

from pydantic import BaseModel

from erp_ai.errors import ErrorKind

Grade = Literal["verified", "checked", "unsourced", "unverified"]


class Status(BaseModel):
    type: Literal["status"] = "status"
    text: str


class Text(BaseModel):
    """The answer so far. It replaces the one before, and is unchecked."""

    type: Literal["text"] = "text"
    text: str
    html: str


class Step(BaseModel):
    """A finished tool call."""

    type: Literal["result"] = "result"
    tool: str
    title: str
    arguments: dict[str, Any] = {}
    seconds: float = 0
    error: str | None = None
    result: str | None = None
    rows: int | None = None
    sql: str = ""
    basis: str = ""
    restriction: str = ""  # why the rows can be only a part of the whole for this user
    url: str = ""
    reads: list[str] = []
    doubt: str = ""


class Question(BaseModel):
    """Put to the user, whose next message is the reply."""

    type: Literal["question"] = "question"
    text: str
    options: list[str] = []


class Answer(BaseModel):
    type: Literal["answer"] = "answer"
    markdown: str
    html: str
    grade: Grade
    unverified: list[str] = []
    results: list[str] = []  # the ids of those shown


class Failure(BaseModel):
    type: Literal["error"] = "error"
    kind: ErrorKind
    message: str


Ending = Answer | Question | Failure
Event = Status | Text | Step | Ending
