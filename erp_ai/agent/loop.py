"""Ask the model; run the tools it calls; repeat until it answers; check the answer."""

from erp_ai.agent.events import Ending, Question
from erp_ai.agent.request import Request
from erp_ai.agent.speaker import Speaker
from erp_ai.agent.work import Work
from erp_ai.errors import TurnError
from erp_ai.knowledge import verified
from erp_ai.knowledge.notes import Call
from erp_ai.knowledge.verified.matching import MAX_CHOICES
from erp_ai.language import _

MAX_FAILING_ROUNDS = 3


def respond(request: Request, work: Work) -> Ending:
    context, settings = work.context, work.context.settings
    trust_verified = settings.use_verified and not (request.check and context.models)
    script = verified.match(request.message, context.source, context.notes) if trust_verified else None
    if script and (answer := work.replay(script)):
        return answer
    if context.models is None:
        if script:
            raise work.failure()
        if trust_verified and (choices := verified.find_choices(request.message, context.source, context.notes)):
            return _create_clarification(choices)
        raise TurnError("not_configured", settings.setup_help)

    if request.check or settings.always_check:
        work.run_own([Call(tool="analyse", arguments={"question": request.message})])
    return carry_on(request, work)


def carry_on(request: Request, work: Work) -> Ending:
    """From wherever the work has got to."""
    context = work.context
    if context.models is None:
        raise TurnError("not_configured", context.settings.setup_help)
    return work.question or _converse(Speaker(request, work, context.models), work, context.settings.max_rounds)


def _create_clarification(choices: dict[str, str]) -> Question:
    """Each option is a whole verified question, so the reply needs no model."""
    options = list(choices)[:MAX_CHOICES]
    text = _("Which do you mean: {0}?", "; ".join(choices[option] for option in options))
    if len(choices) > MAX_CHOICES:
        text += " " + _("More records match. If yours is not listed, ask again with its full name or ID.")
    return Question(text=text, options=options)


def _converse(speaker: Speaker, work: Work, max_rounds: int) -> Ending:
    rounds = failing = 0
    held_back = None  # the first answer, if the check found faults in it
    while True:
        try:
            reply = speaker.ask()
        except TurnError as error:
            if held_back and error.kind != "cancelled":
                return work.deliver(held_back)
            raise

        if not reply.calls:
            draft = work.check(reply)
            if held_back or not draft.faults:
                return work.deliver(draft)
            held_back = draft
            speaker.request_repair(draft)
            continue

        if rounds == max_rounds:
            raise TurnError("max_rounds", _("I found no answer in {0} rounds. Try a narrower question.", max_rounds))
        rounds += 1
        failing = 0 if work.run(reply) else failing + 1
        if work.question:
            return work.question
        if conclusion := work.conclusion(reply):
            return work.deliver(conclusion)
        if failing == MAX_FAILING_ROUNDS:
            raise work.failure()
