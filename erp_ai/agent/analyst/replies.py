"""What the clarifier, the reasoner and the critic conclude. They reason freely and end with a code block."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from erp_ai.llm.blocks import blocks
from erp_ai.llm.models import Models

_STATEMENT = re.compile(r"\s*(--.*\s*)*\(*(select|with)\b", re.IGNORECASE)


class Conclusion(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Intent(Conclusion):
    """Whether the user's question is clear and answerable; if not, the question to ask back."""

    clear: bool
    question: str = ""
    options: list[str] = []
    tables: list[str] = []
    identifiers: list[str] = []


class Proposal(Conclusion):
    """The SQL statement that the text proposes, or an empty string if it has none."""

    sql: str


class Verdict(Conclusion):
    """The critic's judgement of a query. A check is true only if the text says that it passed."""

    well_formed: bool
    answers_question: bool
    nothing_needless: bool
    rows_make_sense: bool
    feedback: str = ""

    @property
    def faults(self) -> list[str]:
        checks = {
            "the query may not be well formed": self.well_formed,
            "it may not answer the question": self.answers_question,
            "the query has needless joins or subqueries": self.nothing_needless,
            "the rows do not look right": self.rows_make_sense,
        }
        return [fault for fault, passed in checks.items() if not passed]


def read_sql(text: str, models: Models) -> str:
    written = [block.code for block in blocks(text) if block.language == "sql" or _STATEMENT.match(block.code)]
    if written:
        return written[-1]
    if re.match(r"SELECT\b|WITH\b", text):
        return text
    proposal = models.read(Proposal, text) if re.search(r"\bselect\b", text, re.IGNORECASE) else None
    return proposal.sql if proposal else ""
