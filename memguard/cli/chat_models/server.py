"""JSON over HTTP to a model server, with a timeout and a few retries of what may pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx
import tenacity

from memguard.cli.chat_models.base import WindowError
from memguard.cli.output import error_console, safe
from memguard.errors import InputError, ModelError

ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 1.0
_CONNECT_SECONDS = 5
_PASSING = frozenset({429, 502, 503, 504})
_OVERFLOW = re.compile(r"context[ _](size|length|window)|max_model_len", re.IGNORECASE)


def checked_url(address: str, source: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65_536:
            return url
    except httpx.InvalidURL:
        pass
    raise InputError(f"{source} is not a server's address. Write it like http://127.0.0.1:8080.")


@dataclass(frozen=True)
class Server:
    """Errors never quote the server's words, which can repeat the prompt."""

    url: httpx.URL = field(repr=False)
    timeout: float
    if_down: str
    if_missing: str
    key: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.url.scheme}://{self.url.netloc.decode()}"  # Without a password that the URL may hold.

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """The JSON answer to a POST of `body`, or to a GET."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=tenacity.wait_exponential(multiplier=FIRST_PAUSE_SECONDS),
            before_sleep=lambda _: error_console.print(safe(f"No answer from {self}; trying again.", "dim")),
            reraise=True,
        )
        try:
            response = retrying(self._send, path, body)
        except httpx.HTTPStatusError as error:
            raise self._refusal(error.response) from None
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise ModelError(
                f"{self} did not answer within {self.timeout:g} seconds. Raise --timeout, or use a smaller model."
            ) from None
        except httpx.HTTPError as error:
            raise ModelError(f"Cannot reach {self} ({type(error).__name__}). {self.if_down}") from None
        with self.reading():
            return response.json()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns an answer of the wrong shape into one clear error."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"{self} sent an incomplete or unknown answer. Check the address and its log.") from None

    def _send(self, path: str, body: dict[str, Any] | None) -> httpx.Response:
        response = httpx.request(
            "GET" if body is None else "POST",
            self.url.copy_with(path=self.url.path.rstrip("/") + path),
            json=body,
            headers={"Authorization": f"Bearer {self.key}"} if self.key else None,
            timeout=httpx.Timeout(self.timeout, connect=_CONNECT_SECONDS),
            # Memory meant for this machine must not travel through a proxy named in the environment.
            trust_env=self.url.host not in ("localhost", "127.0.0.1", "::1"),
        )
        return response.raise_for_status()

    def _refusal(self, response: httpx.Response) -> ModelError:
        status = response.status_code
        if status in (400, 413, 500) and _OVERFLOW.search(response.text):
            return WindowError()
        if status in _PASSING:
            return ModelError(f"{self} is busy or still loading (HTTP {status}). Wait, and try again.")
        advice = {
            401: "Put its key in MEMGUARD_MODEL_KEY.",
            403: "Check the key in MEMGUARD_MODEL_KEY.",
            404: self.if_missing,
        }.get(status, "Its log says why.")
        return ModelError(f"{self} refused the request (HTTP {status}). {advice}")


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in _PASSING
    return isinstance(error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError)
