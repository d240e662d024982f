"""Who may use the server, and what a browser may do with its responses.

The token is in the URL or a header, and never in a cookie: a browser would send a cookie to every
other server on 127.0.0.1, whatever its port.
"""

import secrets
from dataclasses import dataclass, field

from flask import Response, abort, redirect, request
from werkzeug.wrappers import Response as BaseResponse

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class AccessGuard:
    port: int
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    _launch_code: str | None = None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.token}"

    def create_launch_url(self) -> str:
        """Return a URL that works once. Other users can read a browser's command line."""
        self._launch_code = secrets.token_hex(16)
        return f"http://{HOST}:{self.port}/?launch={self._launch_code}"

    def check_request(self) -> BaseResponse | None:
        """Abort with 403 for a foreign Host or Origin, and with 401 without the token."""
        port = "" if self.port == 80 else f":{self.port}"
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if host not in (f"{HOST}{port}", f"localhost{port}"):
            abort(403, f"The Host header is not {HOST}{port}. Use the URL that was printed.")
        if origin not in (None, f"http://{host}"):
            abort(403, "The Origin header names another site. Use the URL that was printed.")
        if self._launch_code and _is_equal(request.args.get("launch"), self._launch_code):
            self._launch_code = None
            return redirect(self.url)
        tokens = (
            request.args.get("token"),
            request.headers.get("Authorization", "").removeprefix("Bearer "),
            (request.view_args or {}).get("token"),
        )
        if not any(_is_equal(token, self.token) for token in tokens):
            abort(
                401,
                "The token is missing, or is from an earlier run. Open the URL that was printed. "
                "To return to a view, append the part of its address that starts with #.",
            )
        return None


def add_security_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    # The URL of a static file contains this run's token, so its content cannot become stale.
    is_static = request.path.startswith("/static/") and response.status_code == 200
    response.headers["Cache-Control"] = "private, max-age=86400" if is_static else "no-store"
    return response


def _is_equal(text: str | None, secret: str) -> bool:
    return secrets.compare_digest((text or "").encode(errors="replace"), secret.encode())
