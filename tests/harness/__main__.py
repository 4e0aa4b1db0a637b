"""Run the tests, or keep a site up between runs while developing."""

import argparse
import subprocess
import sys
from pathlib import Path

from tests.harness import suite
from tests.harness.bench import CACHE, find_benches
from tests.harness.provision import bring_up, update_overlay
from tests.harness.site import Site

RUN_CONNECTED = (
    "import runpy, sys; from tests.harness.session import connect; connect(); "
    "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
)


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.harness", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("all", help="the plain tests, and the site tests on a throwaway site of each bench")
    for name, purpose in {
        "up": "create a site and leave its database and Redis running",
        "pytest": "run pytest against it",
        "python": "run a script, connected to it as Administrator",
        "bench": "run a bench command on it, such as migrate",
        "sync": "load the app's changed doctypes and hooks, quicker than migrate",
        "down": "stop and delete it",
    }.items():
        command = commands.add_parser(name, help=purpose)
        command.add_argument("name", help="a name of your choice for the site")
        if name == "up":
            command.add_argument("--bench", type=Path, help="default: the first bench")
            command.add_argument("--data", choices=["latest", "sample", "bare"], default="latest")
        elif name in ("pytest", "python", "bench"):
            command.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser.parse_args()


def up(root, path, data):
    benches = [bench for bench in find_benches() if not path or bench.path == path.resolve()]
    if not benches:
        sys.exit("No such bench: list it in ERP_AI_BENCH.")
    if root.exists():
        sys.exit(f"{root.name} exists already: take it down first.")
    print(f"{bring_up(root, benches[0], data).root} is up")


def use(site, options):
    update_overlay(site.bench)
    site.mariadb.start()
    site.redis.start()
    if options.command == "pytest":
        return suite.run_pytest(site.python, options.arguments or ["tests/site"], site.env)
    if options.command == "python":
        script, *arguments = options.arguments
        command = [site.python, "-c", RUN_CONNECTED, Path(script).resolve(), *arguments]
    else:
        arguments = options.arguments if options.command == "bench" else ["install-app", "erp_ai", "--force"]
        command = site.bench_command("--site", site.name, *arguments)
    return subprocess.call(command, cwd=site.sites, env=site.env)


def main():
    options = parse()
    if options.command == "all":
        return suite.run_all()
    root = CACHE / "sites" / options.name
    if options.command == "up":
        return up(root, options.bench, options.data)
    if not root.exists():
        sys.exit(f"{options.name} is not up.")
    return Site(root).remove() if options.command == "down" else use(Site(root), options)


if __name__ == "__main__":
    sys.exit(main())
