"""An OpenAI-compatible server on loopback that says what a test tells it to.

    with ScriptedModel(call("query", sql="SELECT 1"), "The answer is 1.") as model:
        ...  # point the product at model.url
        assert "SELECT 1" in model.requests[1].text

A reply is a string, a `Say`, or a function of the `Received` request that returns one. Queued replies are used in
order, then `model.respond` if it is set. Like real providers, it answers 400 to a history that is not valid.
`model.routes` maps any other path, for GET or POST, to a `Say` or to a function that returns one.
"""

import json
import select
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


@dataclass(frozen=True)
class Say:
    text: str = ""
    calls: tuple = ()  # (name, arguments); arguments that are a string are sent as they are
    finish: str = ""
    status: int = 200
    body: object = None  # a whole response in place of a stream: JSON, or a string
    headers: dict = field(default_factory=dict)
    chunks: object = None  # a stream as given: dicts become events, bytes are sent as they are
    wait: float = 0  # seconds before the response starts
    pace: float = 0  # seconds between chunks
    stall_after: int | None = None  # go silent after this many chunks, until the client hangs up
    drop_after: int | None = None  # cut the connection after this many chunks

    def __add__(self, other):
        return replace(self, text=self.text + other.text, calls=self.calls + other.calls)


def say(text="", **how):
    return Say(text, **how)


def call(tool, arguments=None, /, **named):
    """Add two of these for parallel calls."""
    return Say(calls=((tool, named if arguments is None else arguments),))


def fail(status, message="Scripted failure", headers=None, **error):
    return Say(status=status, body={"error": {"message": message, **error}}, headers=headers or {})


def stall(text=""):
    return Say(text, stall_after=len(_pieces(text)))


def drop(text=""):
    return Say(text, drop_after=len(_pieces(text)))


def overflow():
    return fail(400, "This model's maximum context length is 8192 tokens.", code="context_length_exceeded")


def list_models(*names):
    """The reply to GET /v1/models."""
    return Say(body={"object": "list", "data": [{"id": name, "object": "model"} for name in names]})


def delta(finish=None, **fields):
    """One event of a stream, for `say(chunks=[...])`."""
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


@dataclass
class Received:
    path: str
    headers: dict  # names in lower case
    body: dict
    time: float
    hung_up: threading.Event = field(default_factory=threading.Event)  # the client left before the reply ended

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self):
        """Everything that the model was shown, apart from the tools' definitions."""
        calls = [made["function"]["arguments"] for message in self.messages for made in message.get("tool_calls", [])]
        return "\n".join([message.get("content") or "" for message in self.messages] + calls)

    @property
    def last(self):
        return self.messages[-1].get("content") or ""


def history_fault(messages):
    """Why a provider would refuse these messages, or None."""
    waiting, seen = set(), set()
    for message in messages:
        role, calls = message.get("role"), message.get("tool_calls")
        if role not in ("system", "user", "assistant", "tool"):
            return f"Invalid role {role!r}."
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                return "A message with role 'tool' must answer a preceding message with 'tool_calls'."
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        if calls == [] or not (calls or isinstance(message.get("content"), str)):
            return "A message needs content or at least one tool call."
        for made in calls or ():
            if not made.get("id") or made["id"] in seen or not made["function"].get("name"):
                return "Every tool call needs a name and an id of its own."
            try:
                json.loads(made["function"]["arguments"]).keys()
            except (ValueError, TypeError, AttributeError):
                return "The arguments of a tool call must be a JSON object in a string."
            waiting.add(made["id"])
            seen.add(made["id"])
    if waiting:
        return "A message with 'tool_calls' must be followed by a tool message for each call."
    return None if any(message["role"] == "user" for message in messages) else "There is no user message."


class ScriptedModel:
    name = "scripted"

    def __init__(self, *replies, respond=None, key=None, path="/v1/chat/completions", drops_tools=False):
        self.replies = deque(replies)
        self.respond = respond
        self.key = key  # when set, any other key gets 401
        self.path = path
        self.drops_tools = drops_tools  # leave tools out of the token count, as llama.cpp does without a template
        self.routes = {}
        self.requests = []
        self.rejected = []  # why, for each history that was refused
        self.closing = threading.Event()
        self._ids = count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.address}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies):
        self.replies.extend(replies)
        return self

    def reset(self):
        self.replies.clear()
        self.requests.clear()
        self.rejected.clear()
        self.respond = None

    def endpoint(self, **settings):
        from erp_ai.llm.endpoint import Endpoint

        return Endpoint(**{"base_url": self.url, "model": self.name, "api_key": self.key or "", **settings})

    @property
    def environment(self):
        """For the `erp-ai` command."""
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": self.key or "test-key", "ERP_AI_MODEL": self.name}

    def answer(self, request):
        self.requests.append(request)
        path = request.path.partition("?")[0]
        if route := self.routes.get(path):
            return route(request) if callable(route) else route
        if path != self.path:
            return Say(status=404, body="404 page not found")
        given = request.headers.get("api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return fail(401, f"Incorrect API key provided: {given}", code="invalid_api_key")
        if fault := history_fault(request.messages):
            self.rejected.append(fault)
            return fail(400, fault)
        reply = self.replies.popleft() if self.replies else self.respond or fail(400, "The script has run out.")
        reply = reply(request) if callable(reply) else reply
        reply = Say(reply) if isinstance(reply, str) else reply
        return reply if reply.body is not None or reply.chunks is not None else self._spell_out(reply, request)

    def _spell_out(self, reply, request):
        calls = [
            (f"call_{next(self._ids)}", name, given if isinstance(given, str) else json.dumps(given))
            for name, given in reply.calls
        ]
        finish = reply.finish or ("tool_calls" if calls else "stop")
        shown = [request.messages, None if self.drops_tools else request.body.get("tools")]
        written = reply.text + "".join(name + arguments for _, name, arguments in calls)
        usage = {"prompt_tokens": len(json.dumps(shown)) // 4, "completion_tokens": len(written) // 4 + 1}
        if not request.body.get("stream"):
            made = [{"id": id, "type": "function", "function": {"name": n, "arguments": a}} for id, n, a in calls]
            message = {"role": "assistant", "content": reply.text or None, "tool_calls": made or None}
            return replace(reply, body={"choices": [{"message": message, "finish_reason": finish}], "usage": usage})
        chunks = [delta(content=piece) for piece in _pieces(reply.text)]
        for index, (id, name, arguments) in enumerate(calls):
            chunks.append(
                delta(tool_calls=[{"index": index, "id": id, "type": "function", "function": {"name": name}}])
            )
            chunks += [delta(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in _pieces(arguments)]
        return replace(reply, chunks=[*chunks, delta(finish), {"choices": [], "usage": usage}, b"data: [DONE]\n\n"])


def _pieces(text):
    return [text[start : start + 12] for start in range(0, len(text), 12)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        self._respond(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self):
        self._respond({})

    def _respond(self, body):
        request = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, body, time.time())
        reply = self.server.model.answer(request)
        try:
            self._pause(reply.wait)
            if reply.body is None:
                self._stream(reply)
            else:
                self._whole(reply)
        except ConnectionError:
            request.hung_up.set()
            self.close_connection = True

    def _pause(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self.connection], [], [], min(left, 0.05))[0] or self.server.model.closing.is_set():
                raise ConnectionError

    def _start(self, reply, headers):
        self.send_response(reply.status)
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _whole(self, reply):
        plain = isinstance(reply.body, str)
        data = (reply.body if plain else json.dumps(reply.body)).encode()
        self._start(reply, {"Content-Type": "text/html" if plain else "application/json", "Content-Length": len(data)})
        self.wfile.write(data)

    def _stream(self, reply):
        self._start(reply, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for sent, chunk in enumerate(reply.chunks):
            if sent == reply.stall_after:
                self._pause(600)
            if sent == reply.drop_after:
                self.close_connection = True
                return
            data = chunk if isinstance(chunk, bytes) else f"data: {json.dumps(chunk)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            self._pause(reply.pace)
        self.wfile.write(b"0\r\n\r\n")
