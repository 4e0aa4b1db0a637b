"""What an admin chooses about a turn."""

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field

from erp_ai.llm.endpoint import Endpoint, Role


@dataclass(frozen=True)
class Settings:
    endpoint: Endpoint | None = None
    overrides: Mapping[Role, Endpoint] = field(default_factory=dict)
    learned: MutableMapping[str, str] = field(default_factory=dict)  # providers' quirks, kept between turns
    max_rounds: int = 10
    use_verified: bool = True
    always_check: bool = False
    sql_attempts: int = 3
    critic_rounds: int = 2
    setup_help: str = "No model is connected.\nAn administrator can connect one in ERP AI Settings."
