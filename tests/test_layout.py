"""The rules that keep the agent usable without a bench, and the app installable without the extra."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "erp_ai"
ON_A_SITE = {"site", "erp_ai", "api.py", "commands.py", "hooks.py"}
OFF_A_SITE = {"database", "standalone"}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("modules", "allowed_in"),
    [
        (r"(frappe|erpnext|erp_ai\.site)\b", ON_A_SITE),
        (r"(sqlalchemy|flask|pygal|erp_ai\.database)\b", OFF_A_SITE),
    ],
)
def test_only_the_folders_that_need_a_dependency_import_it(modules, allowed_in):
    files = [file for file in PACKAGE.rglob("*.py") if any(re.match(modules, name) for name in imports(file))]
    importers = {file.relative_to(PACKAGE).parts[0] for file in files}
    assert importers and importers <= allowed_in
