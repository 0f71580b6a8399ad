"""Serves the viewer's pages to whoever holds its token."""

from __future__ import annotations

import hmac
import ipaddress
import secrets
import socket
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from memguard import MemGuard, limits
from memguard.errors import InputError, MemGuardError, NotFoundError
from memguard.viewer.pages import Pages, stylesheet

_LONGEST_FORM = limits.REQUEST_CHARACTERS * 12 + 4_096  # Percent-encoding takes up to 12 bytes a character.
_HEADERS = {
    # The pages have no script at all, so text that slipped past escaping still could not run.
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Viewer(ThreadingHTTPServer):
    """Listening once it is made. Call `serve_forever`, and open `url`."""

    def __init__(self, guard: MemGuard, host: str = "127.0.0.1", port: int = 0) -> None:
        self.pages = Pages(guard)
        self.token = secrets.token_urlsafe(24)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not a host name"
            raise InputError(f"Cannot listen on {host!r}, port {port}: {cause}. Choose another.") from None

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own also asks DNS for a name that nothing uses.

    @property
    def url(self) -> str:
        host, port = str(self.server_address[0]), self.server_address[1]
        if ipaddress.ip_address(host).is_unspecified:
            host = "localhost"
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={self.token}"

    @property
    def loopback(self) -> bool:
        return ipaddress.ip_address(str(self.server_address[0])).is_loopback

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between ports, and two viewers must not sign each other out."""
        return f"memguard_{self.server_address[1]}"

    def handle_error(self, _request: Any, _address: Any) -> None:
        # Only the kind of error: its message could quote a memory.
        if not isinstance(error := sys.exception(), ConnectionError):
            print(f"The viewer could not answer a request: {type(error).__name__}.", file=sys.stderr)


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    timeout = 30

    def do_GET(self) -> None:
        self._answer()

    def do_POST(self) -> None:
        self._answer()

    def log_message(self, *_: object) -> None:
        """Silent, because an address can hold the token."""

    def _answer(self) -> None:
        path, _, query = self.path.partition("?")
        fields = dict(parse_qsl(query))
        signs_in = self._is_token(fields.pop("token", ""))
        if not (signs_in or any(map(self._is_token, self._credentials()))):
            self._send(HTTPStatus.UNAUTHORIZED, "Open the address that `memguard ui` printed.\n", "text/plain")
        elif self.command == "POST" and not self._same_origin():
            self._send(HTTPStatus.FORBIDDEN, "Only the viewer's own pages may send forms to it.\n", "text/plain")
        elif path == "/viewer.css":
            self._send(HTTPStatus.OK, stylesheet(), "text/css")
        else:
            self._send(*self._page(path, fields), "text/html", set_cookie=signs_in)

    def _page(self, path: str, fields: dict[str, str]) -> tuple[HTTPStatus, str]:
        pages = self.server.pages
        try:
            return HTTPStatus.OK, pages.render(path, fields, self._form() if self.command == "POST" else None)
        except NotFoundError as error:
            return HTTPStatus.NOT_FOUND, pages.error("Not found", error)
        except InputError as error:
            return HTTPStatus.BAD_REQUEST, pages.error("That cannot be used", error)
        except MemGuardError as error:
            return HTTPStatus.INTERNAL_SERVER_ERROR, pages.error("The store cannot be read", error)

    def _form(self) -> dict[str, str]:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 12 or int(length) > _LONGEST_FORM:
            raise InputError("The form is too long, or does not say its length. Send only the request.")
        return dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))

    def _credentials(self) -> list[str]:
        # Split by hand: SimpleCookie gives up on the whole header where another local program's cookie is odd.
        cookies = (cookie.strip().partition("=") for cookie in self.headers.get("Cookie", "").split(";"))
        own = [value for name, _, value in cookies if name == self.server.cookie_name]
        return [*own, self.headers.get("Authorization", "").removeprefix("Bearer ")]

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self.server.token.encode())

    def _same_origin(self) -> bool:
        origin = self.headers.get("Origin")
        return origin is None or urlsplit(origin).netloc == self.headers.get("Host")

    def _send(self, status: HTTPStatus, text: str, kind: str, *, set_cookie: bool = False) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        headers = {**_HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        if set_cookie:
            headers["Set-Cookie"] = f"{self.server.cookie_name}={self.server.token}; Path=/; HttpOnly; SameSite=Strict"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
