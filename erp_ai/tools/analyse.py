from dataclasses import replace

from pydantic import Field

from erp_ai.agent.analyst import analyse
from erp_ai.agent.evidence import numbers_in
from erp_ai.errors import Fixable
from erp_ai.language import _
from erp_ai.tools.base import Arguments, Context, Output, Tool


class Analyse(Arguments):
    """Hand a hard question (several joins, unclear columns) to a SQL analyst whose work is reviewed. Slow."""

    question: str = Field(min_length=1)


def run(context: Context, arguments: Analyse) -> Output:
    if context.models is None:
        raise Fixable("The analyst needs a model.")
    output = analyse(arguments.question, context, context.models)
    # Its remarks quote the reasoner's SQL and the critic's words, and a number in those has no source.
    return replace(output, literals=tuple(numbers_in(output.content)))


TOOL = Tool(Analyse, run, status=lambda arguments: _("Analysing"), offered=lambda context: context.models is not None)
