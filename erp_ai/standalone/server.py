"""The chat page and its RPC methods, for whoever has the printed address on this machine."""

import logging
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from pydantic import ValidationError, validate_call
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

import erp_ai
from erp_ai.chat.service import Chat
from erp_ai.errors import Fixable, Refused, TurnError, validated
from erp_ai.render.export import MEDIA_TYPES

HOST = "127.0.0.1"
PUBLIC = Path(erp_ai.__file__).with_name("public")
MAX_BODY = 2_000_000
READS = (
    "start",
    "events",
    "conversations",
    "conversation",
    "result_page",
    "export",
    "export_refusal",
    "query",
    "run_tool",
)
CHANGES = ("send", "cancel", "rename", "delete", "feedback")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def serve(chat: Chat, port: int, say: Callable[[str], None]) -> None:
    token = secrets.token_urlsafe(24)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its request lines would repeat the token
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise Fixable(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    with listener:
        port = listener.getsockname()[1]
        server = make_server(HOST, port, application(chat, token), threaded=True, fd=listener.fileno())
        say(f"Open http://{HOST}:{port}/?token={token}")
        if not chat.settings().endpoint:
            say(chat.settings().setup_help)
            if chat.start()["starters"]:
                say("The questions that the page suggests need none.")
        say("Press Ctrl+C to stop.")
        server.serve_forever()


def application(chat: Chat, token: str) -> Flask:
    app = Flask(__name__, static_folder=PUBLIC, static_url_path="/assets/erp_ai")
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    methods = {name: validate_call(getattr(chat, name)) for name in READS + CHANGES}

    @app.before_request
    def admit() -> None:
        # A page elsewhere can reach loopback by a name of its own, and a page on another port shares our cookies.
        foreign = request.origin not in (None, request.host_url.rstrip("/"))
        if request.host.partition(":")[0] not in (HOST, "localhost") or foreign:
            abort(403, "This page answers only at the address that the command printed.")
        header = request.headers.get("Authorization", "").partition(" ")[2]
        given = request.args.get("token") or header or request.cookies.get(_cookie(), "")
        if request.endpoint != "static" and not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that the command printed, with its token.")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        if request.path.endswith(".js") and response.status_code == 200:
            response.mimetype = "text/javascript"  # Windows can have another type on record
        return response

    @app.get("/")
    def page() -> Response:
        response = app.send_static_file("standalone.html")
        response.set_cookie(_cookie(), token, httponly=True, samesite="Strict")
        return response

    @app.route("/api/method/erp_ai.api.<name>", methods=["GET", "POST"])
    def call(name: str) -> Response:
        if name not in methods:
            abort(404, "There is no such method.")
        if name in CHANGES and request.method != "POST":
            abort(403, "This method takes POST only.")
        arguments = _arguments()
        try:
            reply = methods[name](**arguments)
        except ValidationError as error:
            raise Fixable("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None
        if name != "export":
            return jsonify(message=reply)
        format = arguments.get("format", "csv")
        attachment = {"Content-Disposition": f"attachment; filename=result.{format}"}
        return Response(reply, mimetype=MEDIA_TYPES[format], headers=attachment)

    @app.post("/chart")
    def chart() -> Response:
        from erp_ai.standalone.drawing import Drawing

        svg = validated(Drawing, _arguments()).svg(chat.source.profile().number_format)
        return Response(svg, mimetype="image/svg+xml")

    for failure in (Fixable, TurnError, HTTPException):
        app.register_error_handler(failure, _refusal)
    return app


def _cookie() -> str:
    """Browsers keep cookies by host, so two servers at once need a name each."""
    return f"erp_ai_{request.environ['SERVER_PORT']}"


def _arguments() -> dict[str, Any]:
    given = request.get_json() if request.is_json else request.values.to_dict()
    if not isinstance(given, dict):
        raise Fixable("The arguments must be a JSON object.")
    return {name: value for name, value in given.items() if value is not None and name != "token"}


def _refusal(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        status, message = error.code or 500, error.description
    else:
        status, message = 403 if isinstance(error, Refused) else 417 if isinstance(error, Fixable) else 429, str(error)
    if request.endpoint == "page":  # a person is reading
        return Response(message, mimetype="text/plain"), status
    return jsonify(exc_type=type(error).__name__, message=message), status
