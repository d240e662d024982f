"""The Flask application, and the Waitress server that runs it on the loopback interface."""

import getpass
import logging
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from flask import Flask, Response, render_template, request, send_from_directory
from waitress.server import BaseWSGIServer, create_server
from werkzeug.exceptions import HTTPException, InternalServerError
from werkzeug.routing import IntegerConverter

from cudlog.errors import ConfigError, CudlogError, StoreError
from cudlog_herd.audio_catalogue.paths import format_path
from cudlog_herd.audio_catalogue.registration import add_directory
from cudlog_herd.corrections.edits import ConflictError
from cudlog_herd.sync.open_database import is_herd_database
from cudlog_trainer.review.access import HOST, AccessGuard, add_security_headers
from cudlog_trainer.review.audio_search import AudioSearch
from cudlog_trainer.review.context import HerdSource, encode_json
from cudlog_trainer.review.endpoints import audio, farm_check, timeline

_STATIC_DIRECTORY = Path(__file__).with_name("static")
# Windows takes these from its registry, where a script is sometimes text/plain.
_MIME_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_MAX_BODY_BYTES = 2**18  # the largest request is one excerpt's labels
_THREAD_COUNT = 8  # a browser opens six connections


class _RowIdConverter(IntegerConverter):
    regex = r"[0-9]{1,15}"  # within SQLite's range


@dataclass(frozen=True)
class ReviewServer:
    guard: AccessGuard
    wsgi_server: BaseWSGIServer


@contextmanager
def open_review_server(
    herd_path: Path,
    port: int = 0,
    author: str | None = None,
    audio_directories: Sequence[Path] = (),
    overrides: Mapping[str, str | None] | None = None,
) -> Iterator[ReviewServer]:
    """Listen on `port`, or on a free one if it is 0. `wsgi_server.run` then serves until Ctrl+C.

    `overrides` are the keywords of `read_farm`. Raises CudlogError.
    """
    if not is_herd_database(herd_path):
        raise StoreError(
            f"{herd_path} is a device database, which cannot store corrections. Run "
            f"`cudlog sync {herd_path} --herd herd.db`, and then `cudlog review herd.db`."
        )
    source = HerdSource(herd_path, overrides or {})
    with source.open() as (herd, _):
        for directory in audio_directories:
            add_directory(herd, directory)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"Cannot listen on --port {port} ({reason}). Omit it.") from error
    guard = AccessGuard(listener.getsockname()[1])
    search, runner = AudioSearch(source), farm_check.AdaptationRunner(source)
    app = _create_app(guard, format_path(herd_path.name), author or _get_user_name())
    for blueprint in (
        timeline.create_blueprint(source, search),
        audio.create_blueprint(source, search),
        farm_check.create_blueprint(source, runner),
    ):
        app.register_blueprint(blueprint, url_prefix="/api")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is normal
    options = {"threads": _THREAD_COUNT, "max_request_body_size": _MAX_BODY_BYTES}
    with closing(create_server(app, sockets=[listener], **options)) as wsgi_server:
        with source.open() as (herd, _):
            search.start_if_synced(herd)
        try:
            yield ReviewServer(guard, wsgi_server)
        finally:
            runner.cancel()


def _create_app(guard: AccessGuard, herd_name: str, author: str) -> Flask:
    app = Flask(__name__, static_folder=None, template_folder=_STATIC_DIRECTORY)
    app.url_map.converters["id"] = _RowIdConverter
    app.before_request(guard.check_request)
    app.after_request(add_security_headers)
    for error_type in (HTTPException, CudlogError, OSError, msgspec.DecodeError):
        app.register_error_handler(error_type, _convert_error)

    @app.get("/")
    def render_page() -> str:
        names = [
            path.relative_to(_STATIC_DIRECTORY).as_posix()
            for path in _STATIC_DIRECTORY.rglob("*.js")
        ]
        return render_template(
            "index.html", token=guard.token, herd_name=herd_name, author=author, module_names=names
        )

    # The token is in the path, so that a module's relative imports have it too.
    @app.get("/static/<token>/<path:name>")
    def send_static_file(token: str, name: str) -> Response:
        mimetype = _MIME_TYPES.get(Path(name).suffix, "text/plain")
        return send_from_directory(_STATIC_DIRECTORY, name, mimetype=mimetype)

    return app


def _convert_error(error: Exception) -> Response:
    match error:
        case InternalServerError():
            status, message = 500, "cudlog has a fault. Its terminal shows the details to report."
        case HTTPException():
            status, message = error.code or 500, error.description or error.name
        case ConflictError():
            status, message = 409, str(error)
        case StoreError():
            status, message = 503, str(error)
        case OSError():
            status, message = 503, f"{error.filename or 'A file'}: {error.strerror or error}."
        case _:
            status, message = 400, str(error)
    message = format_path(message)
    if request.path.startswith("/api/"):
        return encode_json({"error": message}, status)
    return Response(message, status, mimetype="text/plain")


def _get_user_name() -> str:
    with suppress(OSError):
        return getpass.getuser()
    return ""
