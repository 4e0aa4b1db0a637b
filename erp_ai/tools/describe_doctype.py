from pydantic import Field

from erp_ai.knowledge.schema_text import describe
from erp_ai.language import _
from erp_ai.tools.base import Arguments, Context, Output, Tool


class Describe(Arguments):
    """Fields, allowed values, links and child tables of a doctype or table."""

    doctype: str
    about: str = Field("", description="words to pick fields by")
    everything: bool = False


def run(context: Context, arguments: Describe) -> Output:
    table = context.source.describe(arguments.doctype)
    return Output(describe(table, arguments.everything, arguments.about), reads=(table.name,))


TOOL = Tool(Describe, run, status=lambda arguments: _("Looking at the fields of {0}", _(arguments.doctype)))
