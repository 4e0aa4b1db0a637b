"""`erp-ai ask`, for a person and for a program."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from erp_ai.agent.events import Answer, Failure, Question
from erp_ai.agent.request import MAX_QUESTION
from erp_ai.chat.service import Chat
from erp_ai.chat.store import Turn
from erp_ai.errors import ErrorKind, Fixable, TurnError
from erp_ai.llm.endpoint import Usage
from erp_ai.render.markup import clean, words
from erp_ai.render.terminal import answer_text
from erp_ai.standalone.workspace import Workspace

POLL_SECONDS = 0.01


def as_json(workspace: Workspace, question: str, check: bool) -> dict[str, Any]:
    reply: dict[str, Any] = {"answer": "", "unverified": [], "error": None, "steps": [], "usage": Usage().model_dump()}
    try:
        turn = _turn(workspace.chat(), question, check, None, lambda _: None)
    except Fixable as error:
        kind: ErrorKind = "limit" if not 0 < len(question.strip()) <= MAX_QUESTION else "not_configured"
        return reply | {"error": {"kind": kind, "message": str(error)}}
    reply |= turn.model_dump(mode="json", include={"steps", "usage"})
    match turn.ending:
        case Answer(markdown=markdown, unverified=unverified):
            reply |= {"answer": markdown, "unverified": unverified}
        case Question() as asked:
            reply["answer"] = _markdown(asked)
        case Failure() as failure:
            reply["error"] = failure.model_dump(include={"kind", "message"})
    return reply


def converse(chat: Chat, message: str, check: bool, say: Callable[..., None]) -> None:
    """Prints Markdown, or plain text on a terminal, where a question that comes back can also be replied to."""
    terminal, conversation = sys.stdout.isatty(), None
    while True:
        turn = _turn(chat, message, check, conversation, partial(say, err=True) if terminal else lambda _: None)
        ending = turn.ending
        assert ending
        if isinstance(ending, Failure):
            starters = chat.start()["starters"] if ending.kind == "not_configured" else []
            offer = ["These questions need no model:", *(f"  {each}" for each in starters)] if starters else []
            raise TurnError(ending.kind, "\n".join([ending.message, *offer]))
        markdown = ending.markdown if isinstance(ending, Answer) else _markdown(ending)
        say(answer_text(markdown) if terminal else markdown)
        if terminal:
            # Rows with a basis have it under their table. For the others, the SQL is the only account.
            for sql in dict.fromkeys(step.sql for step in turn.steps if step.result and step.sql and not step.basis):
                say(f"\nFrom: {sql}")
        if isinstance(ending, Answer) or not (terminal and sys.stdin.isatty()):
            return
        message, conversation = click.prompt("", prompt_suffix="> "), turn.conversation


def _turn(chat: Chat, message: str, check: bool, conversation: str | None, status: Callable[[str], None]) -> Turn:
    turn, seen, said = chat.send(message, conversation, check=check)["turn"], 0, ""
    while not chat.store.stopped(turn):
        for event in chat.store.events(turn, seen):
            seen = event["seq"]
            if event["type"] == "status" and event["text"] != said:
                status(said := event["text"])
        time.sleep(POLL_SECONDS)
    return chat.store.turn(turn)


def _markdown(question: Question) -> str:
    options = "".join(f"\n- {words(clean(option)).markdown}" for option in question.options)
    return f"{words(clean(question.text)).markdown}\n{options}".rstrip()
