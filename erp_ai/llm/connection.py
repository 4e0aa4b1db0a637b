"""One request to a provider. A thread waits on the network, so that the caller can stop at any moment."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cache
from importlib import import_module
from queue import Empty as NothingYet
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from erp_ai.errors import TurnError
from erp_ai.llm.address import locate
from erp_ai.llm.endpoint import Endpoint
from erp_ai.llm.failures import BAD_KEY, UNAVAILABLE, Failure, Silence, select_message
from erp_ai.llm.reply import RUNAWAY, Draft
from erp_ai.llm.responses import ResponsesDraft, build_request

if TYPE_CHECKING:
    from openai import OpenAI

MAX_BYTES = 40_000_000  # a streamed token takes about 300
TIMEOUTS_PER_REPLY = 5  # the timeout limits a silence; a reply that keeps coming may take this many times as long
CONNECT_SECONDS = 10
METADATA_TIMEOUT_SECONDS = 10
TICK = 0.05

_HEADERS = ("host", "content-length", "content-type", "accept", "accept-encoding", "connection", "user-agent")
_DONE = b"[DONE]"


def preload() -> None:
    """Do the slow imports now. For a process that forks a child for each turn; it opens no connection."""
    Connection(Endpoint(base_url="http://localhost", model="")).client().close()


@cache
def _certificates() -> Any:
    """The trust that the SDK's HTTP library has by default. Reading it for each client would take 30 ms a turn."""
    import openai

    library = openai.DefaultHttpxClient.__mro__[1].__module__.partition(".")[0]  # httpx or httpx2, by its version
    return import_module(library).create_ssl_context()


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._address = locate(endpoint.base_url)
        self._key = endpoint.api_key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise TurnError("auth", select_message(BAD_KEY, endpoint.settings_location))
        self._password = unquote(urlsplit(self._address.base).password or "")
        self.secrets = [self._key, self._password, *(v for v in self._address.query.values() if len(v) > 20)]
        self._sockets: list[socket.socket] = []
        self._client: OpenAI | None = None
        self.extra_headers: dict[str, str] = {}

    def client(self) -> "OpenAI":
        import openai  # takes half a second, which a turn with no model call should not pay

        if self._client is None:
            # A redirect would carry the key, and the company's data, to an address that no admin chose.
            http = openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._prepare]}, verify=_certificates()
            )
            self._client = openai.OpenAI(
                base_url=self._address.base,
                api_key="set-in-prepare",
                http_client=http,
                max_retries=0,
                timeout=openai.Timeout(self._endpoint.timeout + 1, connect=CONNECT_SECONDS),
            )
        return self._client

    def fetch_json(self, url: str, query: dict[str, str] | None = None) -> Any:
        """GET `url`, which must be on the endpoint's server, and return the decoded body. Raises `Failure`."""
        import openai

        options: Any = {"params": {**self._address.query, **(query or {})}, "timeout": METADATA_TIMEOUT_SECONDS}
        deadline = threading.Timer(METADATA_TIMEOUT_SECONDS, self._hang_up)  # the SDK's timeout is for each read
        deadline.start()
        try:
            stream = self.client().get(
                url, cast_to=object, options=options, stream=True, stream_cls=openai.Stream[object]
            )
            with closing(stream.response) as response:
                content = b"".join(_limited(response.iter_bytes(), threading.Event()))
        except Exception as error:
            raise _convert_error(error) from None
        finally:
            deadline.cancel()
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise Failure(404) from None

    def exchange(
        self, body: dict[str, Any], other_address: bool, use_responses: bool, watch: Callable[[Draft], None]
    ) -> Draft:
        """`watch` is called on this thread many times a second, and may raise to end the request."""
        url, query = self._address.get_request_target(other_address, use_responses)
        body, draft = (build_request(body), ResponsesDraft()) if use_responses else (body, Draft())
        inbox: SimpleQueue[bytes | Exception | None] = SimpleQueue()
        abandoned = threading.Event()
        arguments = (self.client(), url, query, body, inbox, abandoned)
        threading.Thread(target=self._fetch, args=arguments, daemon=True).start()
        try:
            return self._collect(draft, inbox, watch)
        except BaseException:
            abandoned.set()
            self._hang_up()
            raise

    def _collect(
        self, draft: Draft, inbox: "SimpleQueue[bytes | Exception | None]", watch: Callable[[Draft], None]
    ) -> Draft:
        timeout = self._endpoint.timeout
        started = progressed = time.monotonic()
        while True:
            size = draft.size
            with suppress(NothingYet):
                event = inbox.get(timeout=TICK)
                if draft.finish and not isinstance(event, bytes):
                    return draft
                if isinstance(event, Exception):
                    raise event
                if event is None:
                    raise Failure(0, "the reply broke off")
                _take(event, draft)
            watch(draft)
            now = time.monotonic()
            if draft.size > size:  # keep-alive comments are not progress
                progressed = now
            if draft.finish and now - progressed > min(timeout, 2):  # only the token count is missing
                return draft
            if now - progressed > timeout:
                raise Silence(0, f"no reply within {timeout:g} seconds")
            if now - started > timeout * TIMEOUTS_PER_REPLY:
                raise TurnError("unavailable", UNAVAILABLE)

    def _fetch(
        self,
        client: "OpenAI",
        url: str,
        query: dict[str, str],
        body: dict[str, Any],
        inbox: "SimpleQueue[bytes | Exception | None]",
        abandoned: threading.Event,
    ) -> None:
        import openai

        try:
            # The typed `create` walks every message to convert it, which costs more than the rest of the request.
            response = client.post(
                url,
                body=body,
                cast_to=object,
                options={"params": query},
                stream=True,
                stream_cls=openai.Stream[object],
            ).response
            try:
                for event in _events(_limited(response.iter_bytes(), abandoned)):
                    inbox.put(event)
            finally:
                response.close()
            inbox.put(None)
        except Exception as error:
            inbox.put(_convert_error(error))

    def _prepare(self, request: Any) -> None:
        """The SDK adds keys, ids and headers from OPENAI_* variables, which may be meant for another provider."""
        for name in list(request.headers):
            if name not in _HEADERS and not (name == "authorization" and self._password):
                del request.headers[name]
        if self._key and "x-api-key" not in self.extra_headers:
            request.headers.setdefault("authorization", f"Bearer {self._key}")
            if self._address.azure:
                request.headers["api-key"] = self._key
        request.headers.update(self.extra_headers)
        request.extensions["trace"] = self._trace

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.append(details["return_value"].get_extra_info("socket"))

    def _hang_up(self) -> None:
        """Wakes the waiting thread, and tells the provider to stop writing."""
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)


def _convert_error(error: Exception) -> Failure | TurnError:
    import openai

    if isinstance(error, openai.APIStatusError):
        wait = error.response.headers.get("retry-after", "")
        return Failure(error.status_code, error.body or "", float(wait) if wait.isdecimal() else 0)
    if isinstance(error, TurnError | Failure):
        return error
    # The SDK's HTTP library, and so its exceptions, differ between its versions.
    return Failure(0, str(error.__cause__ or error))


def _limited(data: Iterator[bytes], abandoned: threading.Event) -> Iterator[bytes]:
    size = 0
    for piece in data:
        size += len(piece)
        if size > MAX_BYTES or abandoned.is_set():
            raise TurnError("provider", RUNAWAY)
        yield piece


def _events(data: Iterator[bytes]) -> Iterator[bytes]:
    """The JSON of each event. The SDK's own reader cannot tell a finished stream from one that broke off."""
    other: list[bytes] = []
    streamed = False
    for line in _lines(data):
        if line.startswith(b"data:"):
            streamed = True
            if event := line[5:].strip():
                yield event
        elif line.startswith(b"error:"):
            yield b'{"error": %s}' % line[6:]
        elif not streamed and not line.startswith((b":", b"event:")):
            other.append(line)
    if not streamed:  # the server sent one whole response
        whole = b"\n".join(other).strip()
        if whole and not whole.startswith(b"{"):
            raise Failure(404)
        yield from filter(None, (whole, _DONE))


def _lines(data: Iterator[bytes]) -> Iterator[bytes]:
    """Split as bytes: as text, a line would also end at a Unicode separator inside the model's words."""
    pending: list[bytes] = []
    for piece in data:
        *ended, rest = piece.split(b"\n")
        for line in ended:
            yield b"".join([*pending, line])
            pending = []
        pending.append(rest)
    yield b"".join(pending)


def _take(event: bytes, draft: Draft) -> None:
    if event == _DONE:
        draft.finish = draft.finish or "stop"
        return
    try:
        draft.add(json.loads(event.decode(errors="replace"), strict=False))
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        raise Failure(502, "the reply could not be read") from None
