"""The `erp-ai` command. A bench imports `sample` from here without the `standalone` extra, so this imports nothing."""

import sys
from importlib.util import find_spec

EXTRA = ("click", "flask", "pygal", "sqlalchemy", "tomli", "tqdm")


def main() -> None:
    if missing := [name for name in EXTRA if not find_spec(name)]:
        sys.exit(
            f"The erp-ai command needs the standalone extra (missing: {', '.join(missing)}).\n"
            'In the erp_ai checkout, run: pip install ".[standalone]"'
        )
    from erp_ai.standalone.command import command

    command(prog_name="erp-ai")
