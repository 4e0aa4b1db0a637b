"""Record ERP AI and the usual agent loop with a real model, judge the recordings, and time them by replay."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.agents import defog, runs, scores
from erp_ai.errors import Fixable, TurnError
from tests.harness.bench import CHECKOUT

HERE = Path(__file__).parent


def question_file(text):
    shipped = HERE.parent / "questions" / f"{text}.csv"
    return (shipped if shipped.exists() else Path(text)).resolve()


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.agents", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    record = commands.add_parser("record", help="put questions to a model; its key is read from OPENAI_API_KEY")
    rejudge = commands.add_parser("rejudge", help="judge a run again; with --site and --files, on fresh gold")
    replay = commands.add_parser("replay", help="time the questions that both sides got right")
    for command in (record, rejudge, replay):
        command.add_argument("folder", type=lambda text: Path(text).resolve(), help="where the run is kept")
        command.add_argument("--site", required=command is replay, help="as named to `python -m tests.harness up`")
    for command in (record, rejudge):
        command.add_argument("--files", nargs="+", type=question_file, help="names in benchmarks/questions, or paths")
    for command in (record, replay):
        command.add_argument("--seed", type=int, default=1)
    record.add_argument("--base-url", required=True)
    record.add_argument("--model", required=True)
    record.add_argument("--sides", nargs="+", choices=runs.SIDES, default=runs.SIDES)
    record.add_argument("--only", nargs="+", default=[], metavar="ID_OR_TAG")
    record.add_argument("--defog", type=int, nargs="?", const=30, metavar="N", help="N of Defog's questions (30)")
    record.add_argument("--skip", type=int, default=0, help="pass over this many of Defog's, to get fresh ones")
    record.add_argument("--check", action="store_true", help="use the analyst and its critic on every question")
    record.add_argument("--jobs", type=int, help="conversations at once (all)")
    record.add_argument("--timeout", type=float, default=3600, help="seconds to wait for a reply")
    record.add_argument("--context", type=int, default=32_000, help="the model's context, in tokens")
    replay.add_argument("--minutes", type=float, help="take questions in a seeded order, and stop after this long")
    options = parser.parse_args()
    if options.command != "replay" and bool(options.site) != bool(options.files):
        parser.error("--site and --files go together")
    if options.command == "record" and bool(options.site) == bool(options.defog):
        parser.error("give either --site and --files, or --defog")
    return options


def on_site(options):
    script = [HERE / "on_site.py", json.dumps(vars(options), default=str)]
    if status := subprocess.call(
        [sys.executable, "-m", "tests.harness", "python", options.site, *script], cwd=CHECKOUT
    ):
        sys.exit(status)


def main():
    options = parse()
    if options.command == "replay":
        scores.score(options.folder)
        return on_site(options)
    if options.site:
        on_site(options)
    elif options.command == "record":
        defog.record_sample(options)
    print(f"\n{scores.as_text(scores.score(options.folder))}\nWhat went wrong: {options.folder / 'failures.txt'}")
    return None


if __name__ == "__main__":
    try:
        main()
    except (Fixable, TurnError) as error:
        sys.exit(str(error))
