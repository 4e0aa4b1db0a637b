"""The whole suite: one pytest run for the plain tests and one for each bench, in parallel, added up."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from tests.harness import mariadb
from tests.harness.bench import CHECKOUT, find_benches
from tests.harness.provision import bring_up


def run_pytest(python, arguments, env=None):
    return subprocess.call([python, "-m", "pytest", *arguments], cwd=CHECKOUT, env=env)


def run_all():
    with tempfile.TemporaryDirectory(prefix="erp_ai-") as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        benches = find_benches()
        lack = _what_site_tests_lack(benches)
        # The site tests take longest, so they start first.
        futures = {
            f"Site tests on {bench.path}": pool.submit(_test_on, bench, Path(scratch) / str(number))
            for number, bench in enumerate([] if lack else benches)
        }
        futures["Plain tests"] = pool.submit(_count, "plain", sys.executable, "tests", Path(scratch) / "plain.xml")
        runs = {title: future.result() for title, future in futures.items()}
    if lack:
        runs[f"Site tests (tests/site) skipped, {lack}"] = Counter(skipped=_site_test_functions())
    print()
    for title, counts in runs.items():
        print(f"{title}: {counts['passed']} ok, {counts['failed']} not ok, {counts['skipped']} not run")
    total = sum(runs.values(), Counter())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


def _what_site_tests_lack(benches):
    if not benches:
        return "for lack of a Frappe bench (set ERP_AI_BENCH)"
    if not (mariadb.SERVER and shutil.which("redis-server")):
        return "for lack of MariaDB or Redis"
    return None


def _site_test_functions():
    """Counted from the text, as the files cannot be imported without Frappe."""
    files = (CHECKOUT / "tests/site").rglob("test_*.py")
    return sum(len(re.findall(r"^\s*def test_", file.read_text(), re.MULTILINE)) for file in files)


def _test_on(bench, root):
    try:
        site = bring_up(root, bench)
    except (RuntimeError, TimeoutError) as error:
        print(f"No site could be made on {bench.path}: {error}", flush=True)
        return Counter(failed=1)
    try:
        return _count(bench.path.name, site.python, "tests/site", root / "site.xml", site.env)
    finally:
        site.remove()


def _count(label, python, tests, report, env=None):
    command = [python, "-m", "pytest", tests, "-q", "-p", "no:cacheprovider", f"--junitxml={report}"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    with subprocess.Popen(command, cwd=CHECKOUT, env=env, **output) as process:
        for line in process.stdout:
            print(f"[{label}] {line}", end="", flush=True)
    status = process.returncode
    counts = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        marks = {child.tag for child in case}
        counts["failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"] += 1
    # A run that crashed has failed, whatever it managed to report.
    if status and not counts["failed"]:
        counts["failed"] = 1
    return counts
