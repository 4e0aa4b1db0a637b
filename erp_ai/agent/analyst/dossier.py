"""What the analyst is told: the user's own words, and both layers of the schema narrowed to them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from sqlglot import exp

from erp_ai.agent import briefing
from erp_ai.agent.analyst import identifiers
from erp_ai.agent.prompts import prompt
from erp_ai.errors import Fixable
from erp_ai.knowledge import samples, written
from erp_ai.knowledge.erpnext import PACK
from erp_ai.knowledge.mentions import mentioned
from erp_ai.knowledge.retrieval import SMALL_SCHEMA, relevant_tables
from erp_ai.llm.models import Models
from erp_ai.source import Table
from erp_ai.sql.parse import parse
from erp_ai.tools.base import Context

FIRST_TABLES = 8
MAX_TABLES = 16
MAX_TABLE_SIZE, MAX_ERP_TABLE_SIZE, MIN_TABLE_SIZE = 4_800, 2_000, 400  # characters
MAX_TOPIC = 3_000


class Dossier:
    def __init__(self, question: str, context: Context, models: Models) -> None:
        self._source, self._notes, self._models = context.source, context.notes, models
        self._question, self._dialogue = question, list(context.dialogue) or [f"User: {question}"]
        # "Last year" says nothing about tables, so the question that it answers or corrects counts too.
        recent = [line.partition(": ")[2][: MAX_TOPIC // 4] for line in self._dialogue[-3:]]
        said = " ".join(dict.fromkeys([question[: MAX_TOPIC // 4], *reversed(recent)]))
        self.glossary_terms = briefing.glossary_terms(said, self._notes)
        self._topic = " ".join([said, *self.glossary_terms])[:MAX_TOPIC]
        self._erp = bool(self._source.profile().desk) or PACK.applies(self._source)
        self._tables: dict[str, Table] = {}
        self._layers: dict[tuple[str, int], str] = {}
        self._findings: dict[str, str] = {}

        first = relevant_tables(self._topic, self._source, self._notes, FIRST_TABLES // (1 + self._erp))
        self._named = mentioned(said, self._source, first)
        self._names = [
            f"{table} records like those named: {'; '.join(map(str, matches))}"
            for table, matches in self._named.items()
        ]
        self.add_tables(self._with_partners(first))
        self.look_up(identifiers.unexplained(said))

    @property
    def just_answered(self) -> bool:
        """Whether the user has just replied to a question, and so should not get another."""
        return len(self._dialogue) > 1 and self._dialogue[-2].startswith("Assistant asked:")

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self._tables | self._named)

    def add_tables(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(Fixable):
                table = self._source.describe(name)
                if table.sql_name and len(self._tables) < MAX_TABLES:
                    self._tables.setdefault(table.name, table)

    def add_tables_in(self, sql: str) -> None:
        """After a failure: the reasoner may have guessed at the columns of a table that it was not shown."""
        with suppress(Fixable):
            self.add_tables(table.name for table in parse(sql, self._source.dialect).find_all(exp.Table))

    def look_up(self, values: Sequence[str]) -> None:
        """Only what the user wrote: a model must not be able to fish for values of its own."""
        spoken = " ".join(self._dialogue).casefold()
        new = [
            value for value in values if value.strip() and value.casefold() in spoken and value not in self._findings
        ]
        if not (new := new[: identifiers.MAX_VALUES]):
            return
        tables = dict(self._tables)
        if len(entries := self._source.tables()) <= SMALL_SCHEMA:
            tables |= {entry.name: self._source.describe(entry.name) for entry in entries if entry.kind != "single"}
        for value, places in identifiers.locate(new, list(tables.values()), self._source, self._models).items():
            self.add_tables(place.table for place in places[:3])
            where = ", ".join(f"{place.table}.{place.column} as {place.value!r}" for place in places[:8])
            self._findings[value] = f"{value!r} is in {where}." if where else f"{value!r} is in no likely column."

    def background(self, budget: int) -> str:
        tables = list(self._tables.values())
        head = [
            prompt("analyst"),
            PACK.rules if self._erp else "",
            *briefing.circumstances(self._source),
            *self.glossary_terms,
            briefing.schema_notes(self._source, self._notes, self._tables, self._topic)[: budget // 3],
        ]
        room = (budget - sum(map(len, head))) // max(1, len(tables))
        size = max(MIN_TABLE_SIZE, min(room, MAX_ERP_TABLE_SIZE if self._erp else MAX_TABLE_SIZE))
        for table in tables:
            if (table.name, size) not in self._layers:
                self._models.check_cancelled()
                self._layers[table.name, size] = samples.generated(self._source, table, self._topic, size)
        layers = [self._layers[table.name, size] for table in tables]
        return "\n".join(filter(None, [*head, "## Columns", *layers, self._other_tables(budget // 10)]))

    def request(self, budget: int) -> str:
        """Older lines are left out whole when they do not fit; none is ever reworded."""
        lines = self._dialogue
        while len(lines) > 3 and len("\n".join(lines)) > budget:
            lines = lines[1:]
        restated = [] if lines[-1] == f"User: {self._question}" else [f"The assistant's reading: {self._question}"]
        return "\n".join(["The conversation so far:", *lines, *restated, *self._names, *self._findings.values()])

    def _with_partners(self, tables: Sequence[Table]) -> list[str]:
        """These tables, then the first one's rows and what the written layer joins to it."""
        names = [table.name for table in tables]
        for first in tables[:1]:
            names += [child for child in first.children.values() if child in PACK.key_fields]
            for join in written.parse(self._notes.schema).relationships:
                names += [join.table, join.target] if first.name in (join.table, join.target) else []
        return list(dict.fromkeys(names))[:FIRST_TABLES]

    def _other_tables(self, budget: int) -> str:
        entries = (entry for entry in self._source.tables() if entry.name not in self._tables)
        names = [entry.name for entry in entries if not self._erp or entry.custom or entry.name in PACK.key_fields]
        listed = ", ".join(names)
        if len(listed) > budget:
            listed = f"{listed[:budget].rpartition(',')[0]} and more"
        return listed and f"Other tables: {listed}"
