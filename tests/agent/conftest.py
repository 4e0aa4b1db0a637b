import sqlite3
from dataclasses import dataclass, field

import pytest

from erp_ai.agent.settings import Settings
from erp_ai.chat.memory import MemoryStore
from erp_ai.chat.service import Chat
from erp_ai.database import open_database
from erp_ai.knowledge.notes import Notes
from tests.scripted_model import ScriptedModel

SHOP = """
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), amount NUMERIC);
    INSERT INTO customers VALUES (1, 'Acme Tools', 'Leeds'), (2, 'Acme Foods', 'York'), (3, 'Müller & Söhne', 'Bonn');
    INSERT INTO orders VALUES (1, 1, 1200.50), (2, 1, 300.25), (3, 2, 118432.10), (4, 3, -75.40);
"""


@dataclass
class User:
    """Someone in one conversation, each of whose questions is answered before `ask` returns."""

    source: object
    model: ScriptedModel
    settings: dict = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    logged: list = field(default_factory=list)
    conversation: str | None = None

    def __post_init__(self):
        self.settings = {"endpoint": self.model.endpoint(), **self.settings}
        store = MemoryStore(lambda turn: self.chat.run(turn))
        self.chat = Chat(
            store, lambda: self.source, lambda: Settings(**self.settings), lambda: self.notes, self.logged.append
        )

    def ask(self, question, *replies, **options):
        self.model.reset()
        self.model.script(*replies)
        sent = self.chat.send(question, self.conversation, **options)
        self.conversation = sent["conversation"]
        self.turn = self.chat.store.turn(sent["turn"])
        self.events = self.chat.events(sent["turn"])["events"]
        assert not self.model.rejected
        return self.turn.ending

    def tool(self, name, **arguments):
        return self.chat.run_tool(name, arguments)["content"]


@pytest.fixture
def user(tmp_path, model):
    with sqlite3.connect(tmp_path / "shop.db") as database:
        database.executescript(SHOP)
    return User(open_database(f"sqlite:///{tmp_path}/shop.db"), model)


@pytest.fixture
def accountant(company, model):
    return User(company, model)
