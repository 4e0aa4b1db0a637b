"""From the address that an admin typed to where requests go.

http://localhost:11434  ->  http://localhost:11434/v1, and failing that http://localhost:11434
"""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from erp_ai.errors import TurnError

AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com", ".openai.azure.us")
AZURE_VERSION = "2024-10-21"
AZURE_DEPLOYMENTS = "/openai/deployments/"
ROUTE = "/chat/completions"
RESPONSES_ROUTE = "/responses"


@dataclass(frozen=True)
class Address:
    base: str
    other_base: str  # tried when nothing is found at `base`
    query: dict[str, str]
    azure: bool

    def get_request_target(self, use_other_base: bool, use_responses: bool) -> tuple[str, dict[str, str]]:
        """Return the URL and the query parameters of a completion request."""
        base = self.other_base if use_other_base else self.base
        if not use_responses:
            return base + ROUTE, self.query
        resource, separator, _deployment = base.partition(AZURE_DEPLOYMENTS)
        if separator:  # Azure serves the Responses API for the whole resource, without an api-version
            query = {name: value for name, value in self.query.items() if name != "api-version"}
            return f"{resource}/openai/v1{RESPONSES_ROUTE}", query
        return base + RESPONSES_ROUTE, self.query


def locate(url: str) -> Address:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.strip().isprintable():
        raise TurnError("not_configured", "The model's address must be a URL such as http://localhost:11434/v1.")

    typed, query = parts.path.rstrip("/"), dict(parse_qsl(parts.query))
    path = typed.removesuffix(ROUTE).removesuffix(RESPONSES_ROUTE)
    deployment = AZURE_DEPLOYMENTS in path
    azure = deployment or "api-version" in query or str(parts.hostname).endswith(AZURE_HOSTS)
    if deployment:
        query.setdefault("api-version", AZURE_VERSION)
    elif azure and typed in ("", "/openai"):
        path = "/openai/v1"
        query.pop("api-version", None)
    elif not typed:
        path = "/v1"

    other = path.removesuffix("/v1") if path.endswith("/v1") else f"{path}/v1"
    origin = f"{parts.scheme}://{parts.netloc}"
    return Address(origin + path, origin + other, query, azure)


def is_same_address(first_url: str, second_url: str) -> bool:
    """Return whether both URLs name one API. The path and the query count, because a gateway can route by them."""
    try:
        first, second = locate(first_url), locate(second_url)
    except TurnError:
        return False
    return first.base in (second.base, second.other_base) and first.query == second.query
