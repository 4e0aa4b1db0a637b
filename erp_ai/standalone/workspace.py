"""What every command starts from: the config file, the options that override it, and the database."""

import re
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from erp_ai.agent.settings import Settings
    from erp_ai.chat.service import Chat
    from erp_ai.errors import ErrorKind
    from erp_ai.source import Source
    from erp_ai.standalone.config import Config


@dataclass
class Workspace:
    """Imports wait until they are needed, so that `--help` and a mistyped option answer at once."""

    config_file: Path | None = None
    db: str | None = None
    tables: tuple[str, ...] = ()
    schema: Path | None = None

    @cached_property
    def config(self) -> "Config":
        from erp_ai.standalone.config import Config, load

        usual = _own_file("config.toml")
        path = self.config_file or (usual if usual.exists() else None)
        config = load(path) if path else Config()
        config.db = self.db or config.db
        config.tables = listed(self.tables) or config.tables
        config.written = self.schema or config.written
        return config

    @cached_property
    def source(self) -> "Source":
        from erp_ai.database import open_database

        database = open_database(self.config.db or self._sample(), self.config.tables or None)
        click.get_current_context().call_on_close(database.close)
        return database

    def settings(self, model: str = "") -> "Settings":
        return replace(self.config.settings(model), learned=self._learned)

    def chat(self) -> "Chat":
        """Each turn runs in a thread that does not keep the process alive."""
        from erp_ai.chat.memory import MemoryStore
        from erp_ai.chat.service import Chat

        settings, notes, source = self.settings(), self.config.notes(), self.source
        store = MemoryStore(lambda turn: threading.Thread(target=chat.run, args=[turn], daemon=True).start())
        chat: Chat = Chat(store, lambda: source, lambda: settings, lambda: notes)
        return chat

    def advice(self, kind: "ErrorKind") -> str:
        """What to check after a failure."""
        if kind not in ("auth", "unavailable", "provider"):
            return ""
        settings, lines = self.settings(), []
        for endpoint in filter(None, [settings.endpoint, *settings.overrides.values()]):
            address = re.sub(r"[^/]*@|[?#].*", "", endpoint.base_url)  # either part can hold a secret
            lines.append(f"The address is {address}, with {'a' if endpoint.api_key else 'no'} key.")
        check = "Check the server there, and OPENAI_BASE_URL, OPENAI_API_KEY and ERP_AI_MODEL or the config file."
        return "\n".join([*dict.fromkeys(lines), check])

    @cached_property
    def _learned(self) -> dict[str, str]:
        from erp_ai.standalone.learned import remembered

        return click.get_current_context().with_resource(remembered(_own_file("quirks.json")))

    def _sample(self) -> Path:
        """Built for each run, because its dates count back from today."""
        from erp_ai.standalone.sample import build

        click.echo("This is the sample company. Every command but `demo` takes --db for your own data.", err=True)
        folder = TemporaryDirectory(prefix="erp-ai-", ignore_cleanup_errors=True)
        return build(Path(click.get_current_context().with_resource(folder), "sample.db"))


def _own_file(name: str) -> Path:
    return Path(click.get_app_dir("erp-ai"), name)


def listed(options: tuple[str, ...]) -> list[str]:
    """Of an option that may be repeated, or hold several names with commas between."""
    return [name.strip() for option in options for name in option.split(",") if name.strip()]
