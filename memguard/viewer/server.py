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
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from memguard import MemGuard, limits
from memguard.errors import InputError
from memguard.validation import checked_name
from memguard.viewer.pages import Pages
from memguard.viewer.site import Page, Site, stylesheet

_LONGEST_FORM = limits.REQUEST_CHARACTERS * 24 + 4_096  # Two boxes, and percent-encoding takes 12 bytes a character.
_COOKIE = "memguard"
_SIGN_IN = "Open the address that `memguard ui` printed, and then this link again.\n"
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
    """Listening once it is made. Call `serve_forever`, and open `url`.

    Args:
        guard: The open store.
        host, port: Where to listen. Port 0 takes a free one.
        reviewer: The name under which changes are recorded. Without one, nothing can be changed.
        store: The store's folder or URL, for the commands that pages offer.
        own_policy: Try requests under the guard's policy, and not under the one that the application last used.
    """

    def __init__(
        self,
        guard: MemGuard,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        reviewer: str | None = None,
        store: str | None = None,
        own_policy: bool = False,
    ) -> None:
        self.token = secrets.token_urlsafe(24)
        self.session = secrets.token_urlsafe(24)
        # Browsers send a host's cookies to all of its ports, but only under their path, which no other server knows.
        root = f"/{secrets.token_hex(8)}"
        name = None if reviewer is None else checked_name(reviewer, "reviewer").strip()
        self.site = Site(root, name, store, form_key=secrets.token_urlsafe(24))
        self.pages = Pages(guard, self.site, own_policy=own_policy)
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
        return f"http://{f'[{host}]' if ':' in host else host}:{port}{self.site.root}/?token={self.token}"

    @property
    def loopback(self) -> bool:
        return ipaddress.ip_address(str(self.server_address[0])).is_loopback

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
        server = self.server
        address, _, query = self.path.partition("?")
        path, fields = address.removeprefix(server.site.root), dict(parse_qsl(query))
        signs_in = _same(fields.pop("token", ""), server.token)
        by_token = signs_in or _same(self.headers.get("Authorization", "").removeprefix("Bearer "), server.token)
        if not (by_token or any(_same(cookie, server.session) for cookie in self._cookies())):
            self._send(Page(_SIGN_IN, HTTPStatus.UNAUTHORIZED), "text/plain")
        elif self.command == "POST":
            self._receive(path, fields, by_token=by_token)
        elif signs_in and "text/html" in self.headers.get("Accept", ""):
            # The token leaves the address bar, so that a copied link does not carry it.
            target = f"{server.site.root}/{quote(path.strip('/'), safe='/%')}?{urlencode(fields)}".removesuffix("?")
            self._send(Page.moved(target), set_cookie=True)
        elif path == "/viewer.css":
            self._send(Page(stylesheet()), "text/css")
        else:
            self._send(server.pages.answer(path, fields, None), set_cookie=signs_in)

    def _receive(self, path: str, fields: dict[str, str], *, by_token: bool) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 12 or int(length) > _LONGEST_FORM:
            self._send(
                Page("The form is too long, or does not say its length.\n", HTTPStatus.BAD_REQUEST), "text/plain"
            )
            return
        form = dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))
        origin = self.headers.get("Origin")
        own_origin = origin is None or urlsplit(origin).netloc == self.headers.get("Host")
        if own_origin and (by_token or _same(form.pop("key", ""), self.server.site.form_key)):
            self._send(self.server.pages.answer(path, fields, form))
        else:
            self._send(Page("Only the viewer's own pages may send forms to it.\n", HTTPStatus.FORBIDDEN), "text/plain")

    def _cookies(self) -> list[str]:
        # Split by hand: SimpleCookie gives up on the whole header where another local program's cookie is odd.
        cookies = (cookie.strip().partition("=") for cookie in self.headers.get("Cookie", "").split(";"))
        return [value for name, _, value in cookies if name == _COOKIE]

    def _send(self, page: Page, kind: str = "text/html", *, set_cookie: bool = False) -> None:
        body = page.text.encode(errors="replace")
        self.send_response(page.status)
        headers = {**_HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        if page.location:
            headers["Location"] = page.location
        if set_cookie:  # Lax, so that a link in a chat or a ticket opens. No link changes anything.
            cookie = f"{_COOKIE}={self.server.session}; Path={self.server.site.root}/"
            headers["Set-Cookie"] = f"{cookie}; HttpOnly; SameSite=Lax"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
