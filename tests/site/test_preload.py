from tests.harness.service import run

SCRIPT = """
import sys
from erp_ai.site.preload import preload

preload()
loaded = {*sys.modules, "erp_ai.hooks"}

from erp_ai.site.chat import chat
from tests.harness.session import connect

connect()
service = chat()
service.settings()
for tool, arguments in {
    "query": {"sql": "SELECT name FROM tabRole"},
    "find": {"text": "Administrator"},
    "get_document": {"doctype": "Role", "name": "Guest"},
}.items():
    assert '"error"' not in service.run_tool(tool, arguments)["content"], tool
print([name for name in set(sys.modules) - loaded if name.startswith(("erp_ai", "pymysql", "sqlglot"))])
"""


def test_a_forked_job_finds_the_tools_already_imported(site):
    assert run([site.python, "-c", SCRIPT], env=site.env, cwd=site.sites).splitlines()[-1] == "[]"
