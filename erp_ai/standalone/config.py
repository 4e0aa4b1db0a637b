"""The command's settings: a TOML file, and the environment for what the file leaves out."""

import os
from pathlib import Path
from typing import Any

import tomli
from pydantic import BaseModel, Field, model_validator

from erp_ai.agent.settings import Settings
from erp_ai.errors import Fixable, validated
from erp_ai.knowledge.notes import Notes, VerifiedQuestion
from erp_ai.llm.endpoint import Endpoint, Role

OPENAI = "https://api.openai.com/v1"
SETUP_HELP = (
    "No model is connected.\nTo connect one, set OPENAI_BASE_URL, OPENAI_API_KEY and ERP_AI_MODEL, and run this again."
)


class Section(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise Fixable(f"There is no key {key} in that section. It takes: {', '.join(known)}.")
        return data


class ModelSection(Section):
    name: str = ""
    base_url: str = ""
    api_key: str = ""
    api_key_env: str = ""
    temperature: float | None = Field(default=None, ge=0, le=2)
    timeout: float | None = Field(default=None, gt=0)
    context_tokens: int | None = Field(default=None, ge=1_000)

    def over(self, base: Endpoint) -> Endpoint:
        """A key goes to the address that it was given with, and to no other."""
        if self.api_key_env and self.api_key_env not in os.environ:
            raise Fixable(f"The config file takes a key from {self.api_key_env}, which is not set.")
        base_url = self.base_url.strip() or base.base_url
        key = self.api_key or os.environ.get(self.api_key_env) or (base.api_key if base_url == base.base_url else "")
        chosen = self.model_dump(include={"temperature", "timeout", "context_tokens"}, exclude_none=True)
        chosen |= {"base_url": base_url, "model": self.name.strip() or base.model, "api_key": key.strip()}
        return base.model_copy(update=chosen)


class Verified(VerifiedQuestion, Section):
    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        """Most are one statement, shown as a table."""
        if not isinstance(data, dict) or "sql" not in data or "calls" in data:
            return data
        rest = {"answer": '```table\n{"result": "r1"}\n```', **data}
        return {"calls": [{"tool": "query", "arguments": {"sql": rest.pop("sql")}}], **rest}


class Config(Section):
    db: str = ""
    tables: list[str] = []
    written: Path | None = Field(default=None, alias="schema")
    max_rounds: int = Field(default=Settings.max_rounds, ge=1)
    use_verified: bool = Settings.use_verified
    always_check: bool = Settings.always_check
    sql_attempts: int = Field(default=Settings.sql_attempts, ge=1)
    critic_rounds: int = Field(default=Settings.critic_rounds, ge=1)
    model: ModelSection = ModelSection()
    roles: dict[Role, ModelSection] = {}
    glossary: dict[str, str] = {}
    verified: list[Verified] = []

    def settings(self, model: str = "") -> Settings:
        """With `model` in place of the configured one, at the same address."""
        environment = Endpoint(
            base_url=os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI,
            model=os.environ.get("ERP_AI_MODEL", "").strip(),
            api_key=os.environ.get("OPENAI_API_KEY", ""),
            settings_location="the environment or the config file",
        )
        main = ModelSection(name=model).over(self.model.over(environment))
        return Settings(
            endpoint=main if main.model else None,
            overrides={role: section.over(main) for role, section in self.roles.items()},
            setup_help=SETUP_HELP,
            **self.model_dump(include={"max_rounds", "use_verified", "always_check", "sql_attempts", "critic_rounds"}),
        )

    def notes(self) -> Notes:
        return Notes(self.glossary, self.verified, _text(self.written) if self.written else "")


def load(path: Path) -> Config:
    text = _text(path)
    try:
        config = validated(Config, tomli.loads(text))
    except (tomli.TOMLDecodeError, Fixable) as error:
        raise Fixable(f"{path}: {error}") from None
    if config.written:
        config.written = path.parent / config.written.expanduser()
    return config


def save(path: Path, text: str) -> None:
    """All or nothing, since the file holds people's edits."""
    path = path.resolve()
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    draft.write_text(text, "utf-8")
    draft.replace(path)


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise Fixable(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Fixable(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
