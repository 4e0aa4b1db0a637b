from pydantic import Field

from erp_ai.agent.events import Question
from erp_ai.language import _
from erp_ai.tools.base import Arguments, Context, Output, Tool

ASKED = "Asked. The user's next message is the reply."


class Ask(Arguments):
    """If vague or ambiguous."""

    question: str = Field(min_length=1, max_length=1000)
    options: list[str] = Field([], max_length=10)


def run(context: Context, arguments: Ask) -> Output:
    question = Question(text=arguments.question, options=arguments.options)
    return Output(ASKED, question=question)


TOOL = Tool(
    Ask,
    run,
    status=lambda arguments: _("Asking you"),
    offered=lambda context: context.models is not None,
    at_first=True,
)
