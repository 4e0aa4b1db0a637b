"""Recall and precision of the describer's relationships, with no model: `python -m benchmarks.describer`."""

import tempfile
from contextlib import closing
from pathlib import Path

from erp_ai.database import open_database
from erp_ai.knowledge.describer import describe
from erp_ai.knowledge.written import parse
from tests.harness.postgres import SERVER, PostgreSQL
from tests.knowledge import keyless_defog, legacy_erp

SEEDS = range(101, 121)  # the rules were tuned on 1 to 8


def score(url, truth):
    with closing(open_database(url)) as source:
        found = set(parse(describe(source, None)).relationships)
    return len(truth), len(found), len(found & truth)


def report(name, scores):
    true, proposed, right = map(sum, zip(*scores, strict=True))
    passed = sum(each[2] >= 0.9 * max(each[:2]) for each in scores)
    print(f"| {name} | {right}/{true} ({right / true:.1%}) | {right}/{proposed} ({right / proposed:.1%}) ", end="")
    print(f"| {passed} of {len(scores)} |")


def generated(seed, styles, skewed=True):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "old.db")
        return score(path, legacy_erp.build(path, seed, styles, skewed))


def main():
    print("| Databases | Recall | Precision | Both at 90% or more |\n|---|---|---|---|")
    if SERVER and keyless_defog.FOLDER.is_dir():
        with PostgreSQL() as server:
            report("Defog", [score(*keyless_defog.load(server, name)) for name in keyless_defog.UNDECLARED])
    else:
        print("Defog is left out: it needs PostgreSQL and its dumps.")
    report("Generated, mixed keys", [generated(seed, legacy_erp.KEY_STYLES) for seed in SEEDS])
    report("Generated, every key 1, 2, 3", [generated(seed, ("counter",)) for seed in SEEDS])
    report("The same, and keys used evenly", [generated(seed, ("counter",), skewed=False) for seed in SEEDS])


if __name__ == "__main__":
    main()
