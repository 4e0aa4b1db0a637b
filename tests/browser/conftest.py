"""The standalone page on its real server, over a small database, with a scripted model."""

import sqlite3
import threading
from contextlib import closing

import pytest
from werkzeug.serving import make_server

from erp_ai.agent.settings import Settings
from erp_ai.chat.memory import MemoryStore
from erp_ai.chat.service import Chat
from erp_ai.database import open_database
from erp_ai.standalone.server import HOST, application
from tests.chat_page import HOSTILE_TEXT, ChatPage

TOKEN = "test-token"


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("browser") / "shop.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE orders (customer TEXT, total DECIMAL(15, 2))")
        connection.executemany("INSERT INTO orders VALUES (?, ?)", [(f"C{n:02}", n * 1000.25) for n in range(1, 61)])
        connection.execute("CREATE TABLE notes (body TEXT, score INTEGER)")
        notes = [(text, score) for score, text in enumerate([*HOSTILE_TEXT, "=1+1"], 1)]
        connection.executemany("INSERT INTO notes VALUES (?, ?)", notes)
    with closing(open_database(f"sqlite:///{path}")) as source:
        yield source


@pytest.fixture
def service(database, model):
    store = MemoryStore(lambda turn: threading.Thread(target=service.run, args=[turn], daemon=True).start())
    service = Chat(store, lambda: database, lambda: Settings(endpoint=model.endpoint()))
    return service


@pytest.fixture
def open_chat(browser, service):
    """Each call opens another tab of one browser."""
    server = make_server(HOST, 0, application(service, TOKEN), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    opened = []

    def open_tab():
        opened.append(ChatPage(context.new_page()))
        opened[-1].page.goto(f"http://{HOST}:{server.port}/?token={TOKEN}")
        return opened[-1]

    size = {"width": 1200, "height": 800}
    with browser.new_context(viewport=size, permissions=["clipboard-read", "clipboard-write"]) as context:
        yield open_tab
    server.shutdown()
    server.server_close()
    assert [error for tab in opened for error in tab.errors] == []


@pytest.fixture
def chat(open_chat):
    return open_chat()
