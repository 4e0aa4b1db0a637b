"""A sample of Defog's sql-eval questions, on PostgreSQL. The data is not part of the project."""

import csv
import re
from contextlib import ExitStack, closing, nullcontext
from itertools import combinations
from random import Random

from benchmarks.agents import record
from erp_ai.database import open_database
from erp_ai.errors import Fixable
from erp_ai.evaluation.questions import Case, with_gold
from tests.harness.postgres import SERVER, PostgreSQL
from tests.knowledge.keyless_defog import FOLDER


def statements(query):
    """Semicolons part the right answers. Braces list columns of which any will do, and {} repeats the choice."""
    for sql in filter(str.strip, query.split(";")):
        if not (listed := re.search(r"\{(.+?)\}", sql)):
            yield sql
            continue
        columns = listed[1].split(",")
        for size in range(1, len(columns) + 1):
            yield from (re.sub(r"\{.*?\}", ",".join(chosen), sql) for chosen in combinations(columns, size))


def cases():
    """A case's `user` is its database. The order of rows is not judged, since many of the golds have ties."""
    for level in ("basic", "advanced"):
        with (FOLDER / f"instruct_{level}_postgres.csv").open(encoding="utf-8") as file:
            for number, row in enumerate(csv.DictReader(file), 1):
                yield Case(
                    id=f"{level}-{number:02}",
                    question=f"{row['question']}\n\n{row.get('instructions', '')}".strip(),
                    sql="\n-- or\n".join(statements(row["query"])),
                    user=row["db_name"],
                    tags=(level,),
                )


def record_sample(options):
    if not (SERVER and FOLDER.is_dir()):
        raise Fixable(f"This needs PostgreSQL, and Defog's data in {FOLDER}.")
    shuffled = list(cases())
    Random(options.seed).shuffle(shuffled)
    chosen = shuffled[options.skip : options.skip + options.defog]
    with PostgreSQL() as server, ExitStack() as stack:
        sources = {}
        for name in {case.user for case in chosen}:
            server.execute(f"CREATE DATABASE {name}")
            server.execute((FOLDER / f"{name}.sql").read_text("utf-8"), name)
            sources[name] = stack.enter_context(closing(open_database(f"{server.url}/{name}")))

        def ours(cases, endpoint, done):
            record.ours(lambda _: nullcontext(sources[cases[0].user]), options.check)(cases, endpoint, done)

        record.record([with_gold(case, sources[case.user]) for case in chosen], {"ours": ours}, options)
