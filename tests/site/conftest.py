"""Every test here runs connected to a real site, as Administrator. Servers start when a test first asks for one."""

import os

import frappe
import pytest
from frappe.utils.background_jobs import get_queues

from erp_ai.site.doctypes import SETTINGS
from tests.harness import session
from tests.harness.client import Client
from tests.harness.site import PASSWORD
from tests.scripted_model import ScriptedModel

VERSION = int(frappe.__version__.partition(".")[0])


def pytest_configure(config):
    # Importing some of Frappe 16's modules opens a log file relative to the working directory.
    os.chdir(session.current_site().sites)
    config.addinivalue_line("markers", "erpnext: needs ERPNext and the sample company")
    config.addinivalue_line("markers", "v16: needs Frappe 16")
    config.addinivalue_line("markers", "last: undoes what other tests set up")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: bool(item.get_closest_marker("last")))
    for item in items:
        if item.get_closest_marker("erpnext") and "erpnext" not in session.current_site().bench.apps:
            item.add_marker(pytest.mark.skip(reason="this bench has no ERPNext"))
        if item.get_closest_marker("v16") and VERSION < 16:
            item.add_marker(pytest.mark.skip(reason="needs Frappe 16"))


@pytest.fixture(scope="session", autouse=True)
def site():
    yield session.connect()
    frappe.destroy()


@pytest.fixture(autouse=True)
def _fresh_request(site):
    """What a test leaves uncommitted is undone. What wider fixtures made before it is kept."""
    frappe.db.commit()
    yield
    frappe.db.rollback()
    frappe.set_user("Administrator")
    frappe.clear_messages()


@pytest.fixture(scope="session")
def web(site):
    with site.web as server:
        yield server


@pytest.fixture
def socketio(site):
    """One for each test, because Frappe's realtime server does not outlive a test that restarts Redis."""
    with site.socketio as server:
        yield server


@pytest.fixture(scope="session")
def worker(site):
    # Setting up records queues jobs that no test is waiting for.
    for queue in get_queues():
        queue.empty()
    with site.worker() as process:
        yield process


@pytest.fixture(scope="session")
def assets(site):
    if not (site.bench.node and (site.bench.path / "sites/assets/assets.json").exists()):
        pytest.skip("this bench has no Node or no built assets: run `bench build`")
    site.build_assets()


@pytest.fixture(scope="session")
def client(site, web):
    """`client(user).call("send", ...)`"""
    return lambda user=None: Client(site.url, user)


@pytest.fixture
def configure(site):
    """`configure(max_rounds=2)` commits a change to ERP AI Settings for the length of a test."""
    before = {}

    def change(**values):
        frappe.db.commit()
        settings = frappe.get_single(SETTINGS)
        for field in values:
            before.setdefault(field, settings.get(field))
        settings.update(values).save(ignore_permissions=True)
        frappe.db.commit()

    yield change
    frappe.db.rollback()
    if before:
        change(**before)


@pytest.fixture
def model(configure):
    """A scripted model that the site is set to use: `model.script(call("query", sql=...), "An answer.")`"""
    with ScriptedModel(key="test-key") as scripted:
        configure(base_url=scripted.url, model=scripted.name, api_key=scripted.key)
        yield scripted


@pytest.fixture(scope="session")
def doctypes_shown():
    return set()


@pytest.fixture
def desk(site, browser, assets, web, doctypes_shown):
    """`desk(user, route)` gives a signed-in page. Ask for `socketio` too, or the page runs without realtime."""
    contexts = []

    def open_page(user, route="", **options):
        # Frappe 16 keeps its sidebars in the web process, and cannot load the desk once one names a deleted doctype.
        doctypes = set(frappe.get_all("DocType", pluck="name"))
        if doctypes_shown - doctypes:
            web.stop()
            web.start()
            doctypes_shown.clear()
        doctypes_shown.update(doctypes)
        context = browser.new_context(base_url=site.url, **{"viewport": {"width": 1400, "height": 900}, **options})
        contexts.append(context)
        context.set_default_timeout(60_000)
        assert context.request.post("/api/method/login", form={"usr": user, "pwd": PASSWORD}).ok
        page = context.new_page()
        page.goto(f"{'/desk' if VERSION >= 16 else '/app'}/{route}".rstrip("/"))
        page.wait_for_function("window.frappe?.app")
        return page

    yield open_page
    for context in contexts:
        context.close()
