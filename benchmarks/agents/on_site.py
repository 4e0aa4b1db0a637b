"""The part of each command that needs Frappe. The harness runs it, connected to the site, with the options as JSON."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from benchmarks.agents import record, runs, site
from benchmarks.agents.replay import replay
from erp_ai.errors import Fixable, TurnError
from erp_ai.evaluation import questions
from erp_ai.site.profile import profile


def read(files):
    return [case for file in files for case in questions.read(Path(file))]


def record_files(options):
    cases = questions.select(read(options.files), options.only)
    if unknown := {case.user for case in cases} - set(site.USERS):
        raise Fixable(f"Each question needs a user from users.toml, not {sorted(unknown)}.")
    sides = {"ours": record.ours(site.open_source, options.check), "baseline": site.baseline}
    record.record(site.with_gold(cases), {side: sides[side] for side in options.sides}, options)


def renew_gold(options):
    cases = {case.id: case for case in site.with_gold(read(options.files))}
    for recording in runs.load(options.folder):
        if not (case := cases.get(recording.case.id)):
            continue
        if (case.question, profile().today) == (recording.case.question, recording.profile.today):
            recording.case = case
            recording.save(options.folder)
        else:
            print(f"{recording.side} {case.id} keeps its gold: the question or the date has changed.")


if __name__ == "__main__":
    options = Namespace(**json.loads(sys.argv[1]))
    options.folder = Path(options.folder)
    site.make_users()
    try:
        {"record": record_files, "rejudge": renew_gold, "replay": replay}[options.command](options)
    except (Fixable, TurnError) as error:
        sys.exit(str(error))
