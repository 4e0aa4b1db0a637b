"""`bench erp-ai eval`: an evaluation with the site's model and notes, each question asked as its own user."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

import frappe

from erp_ai.agent.settings import Settings
from erp_ai.errors import Fixable
from erp_ai.evaluation.questions import Case
from erp_ai.evaluation.run import Attempt, Evaluation
from erp_ai.site.audit import AuditedSource
from erp_ai.site.chat import SECONDS_IN_A_JOB
from erp_ai.site.notes import notes
from erp_ai.site.settings import settings
from erp_ai.source import Source


def evaluate(
    cases: Sequence[Case],
    user: str,
    models: Sequence[str],
    jobs: int,
    check: bool,
    progress: Callable[[Attempt], object],
) -> list[Attempt]:
    """`user` reads the gold, and asks the questions that name nobody."""
    named = {user, *(case.user for case in cases if case.user)}
    if unknown := sorted(name for name in named if not frappe.db.get_value("User", name, "enabled")):
        raise Fixable(f"This site has no enabled user {', '.join(unknown)}.")
    saved = settings()
    contenders = [_with_model(saved, model) for model in dict.fromkeys(models)] or [saved]
    open_source = partial(_open_source, frappe.local.site, user)
    return Evaluation(cases, open_source, notes(), check).run(contenders, jobs, progress)


def _with_model(saved: Settings, model: str) -> Settings:
    return replace(saved, endpoint=saved.endpoint and saved.endpoint.model_copy(update={"model": model}))


@contextmanager
def _open_source(site: str, default_user: str, user: str) -> Iterator[Source]:
    with ExitStack() as stack:
        if not getattr(frappe.local, "site", None):  # each thread has a connection of its own
            frappe.init(site)
            stack.callback(frappe.destroy)
            frappe.connect()
        frappe.set_user(frappe.db.get_value("User", user or default_user))  # in its own letter case
        frappe.flags.erp_ai_via = "eval"
        yield stack.enter_context(closing(AuditedSource(SECONDS_IN_A_JOB)))
