"""The analyst: a clarifier checks the question, a reasoner writes and repairs SQL, and a critic judges the result."""

from dataclasses import replace

from rapidfuzz import fuzz

from erp_ai.agent.analyst.discussion import Discussion
from erp_ai.agent.analyst.dossier import Dossier
from erp_ai.agent.analyst.replies import Intent, Verdict, read_sql
from erp_ai.agent.events import Question, Status
from erp_ai.agent.prompts import prompt
from erp_ai.errors import Fixable, Refused
from erp_ai.knowledge.words import fold
from erp_ai.language import _
from erp_ai.llm.blocks import fenced
from erp_ai.llm.models import Models
from erp_ai.results import Result
from erp_ai.sql.basis import basis
from erp_ai.tools import ask_user, query
from erp_ai.tools.base import Context, Output
from erp_ai.tools.preview import preview

SAME_QUESTION = 92  # of 100


def analyse(question: str, context: Context, models: Models) -> Output:
    dossier = Dossier(question, context, models)
    discussion = Discussion(dossier, models)

    context.emit(Status(text=_("Checking the question…")))
    intent = models.read(Intent, discussion.ask("clarifier", prompt("analyst_clarifier"))) or Intent(clear=True)
    # A small model hands the user's own question back to them.
    new = fold(intent.question) and fuzz.ratio(fold(intent.question), fold(question)) < SAME_QUESTION
    if not intent.clear and new and not dossier.just_answered:
        asked = Question(text=intent.question[:1000], options=[option[:200] for option in intent.options[:6]])
        return Output(ask_user.ASKED, question=asked, reads=dossier.reads)
    dossier.add_tables(intent.tables)
    dossier.look_up(intent.identifiers)

    result, doubt = _reason(prompt("analyst_reasoner"), discussion, context)
    verdict = _criticise(result, discussion, context)
    for _round in range(context.settings.critic_rounds - 1):
        if verdict is None or not verdict.faults:
            break
        try:
            result, doubt = _reason(prompt("analyst_revise"), discussion, context)
        except Fixable:
            break
        verdict = _criticise(result, discussion, context)
    # Whoever words the answer did not write this SQL, and a weak critic accepts anything.
    output = _presented(query.prepend_basis(result, basis(result.sql, context.source, context.stored).text), verdict)
    return replace(output, doubt=f"{doubt} {output.doubt}".strip())


def _reason(task: str, discussion: Discussion, context: Context) -> tuple[Result, str]:
    """The result and the doubt of the first statement that passes the review and runs. Else raises the last fault."""
    attempts = max(1, context.settings.sql_attempts)
    fault = Fixable()
    for attempt in range(attempts):
        context.emit(Status(text=_("Repairing the query…") if attempt else _("Writing the query…")))
        sql = read_sql(discussion.ask("reasoner", task), discussion.models)
        try:
            if not sql:
                raise Fixable("The reply held no SELECT statement.")
            context.source.refresh()
            output = query.run(context, query.Query(sql=sql))
            if output.result:
                return output.result, output.doubt
        except Fixable as error:
            fault = error
        discussion.dossier.add_tables_in(sql)
        task = prompt("analyst_repair").format(error=fenced(str(fault)[:2000]))
    kind = Refused if isinstance(fault, Refused) else Fixable
    raise kind(f"The analyst found no working query in {attempts} attempts. The last problem: {fault}")


def _criticise(result: Result, discussion: Discussion, context: Context) -> Verdict | None:
    context.emit(Status(text=_("Reviewing the result…")))
    task = f"The query returned:\n{fenced(preview('result', result))}\n\n{prompt('analyst_critic')}"
    return discussion.models.read(Verdict, discussion.ask("critic", task))


def _presented(result: Result, verdict: Verdict | None) -> Output:
    if verdict and not verdict.faults:
        return Output(f"The critic accepted this result. Its query: {result.sql}", result)
    # The user's note has our words only, since the critic's could hold a figure that nobody checked.
    faults = verdict.faults if verdict else ["its review could not be read"]
    doubt = _("The critic did not accept this result: {0}.", f", {_('and')} ".join(map(_, faults)))
    told = f"The critic did not accept this result: {', and '.join(faults)}."
    feedback = verdict.feedback[:1000] if verdict else ""
    return Output(f"{told} Say so if you answer from it. {feedback}\nIts query: {result.sql}", result, doubt=doubt)
