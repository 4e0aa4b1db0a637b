from pydantic import ConfigDict

from erp_ai.language import _
from erp_ai.tools.base import Arguments, Context, Output, Tool


class More(Arguments):
    """Schemas, search, documents, reports, calculator, analyst."""

    model_config = ConfigDict(extra="ignore")  # models like to say what they want


def run(context: Context, arguments: More) -> Output:
    return Output("Every tool is offered now.")


TOOL = Tool(
    More,
    run,
    status=lambda arguments: _("Choosing a tool"),
    offered=lambda context: context.models is not None,
    at_first=True,
)
