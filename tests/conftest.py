import os

import pytest

from erp_ai.standalone.sample import build
from tests.harness import mariadb as mariadb_server
from tests.harness.site import VARIABLE
from tests.sample import SAMPLE_DAY, opened_on_the_day
from tests.scripted_model import ScriptedModel

# The site tests import Frappe, so they run in a bench's interpreter: see docs/development.md.
collect_ignore = [] if VARIABLE in os.environ else ["site"]


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    """An empty server."""
    if not mariadb_server.SERVER:
        pytest.skip("MariaDB is not installed")
    with mariadb_server.MariaDB(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture(scope="session")
def browser():
    from tests.harness.browser import launch

    with launch() as chromium:
        yield chromium


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="session")
def company_file(tmp_path_factory):
    return build(tmp_path_factory.mktemp("company") / "company.db", SAMPLE_DAY)


@pytest.fixture(scope="session")
def company(company_file):
    """The sample company, in SQLite."""
    with opened_on_the_day(company_file) as source:
        yield source
