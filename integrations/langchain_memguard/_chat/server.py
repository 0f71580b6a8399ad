"""What LangChain's clients leave to their caller: a few retries, and errors that do not repeat the prompt."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, TypeVar

import httpx
import tenacity

from langchain_memguard._chat.local_model import WindowError
from memguard import InputError, ModelError

Answer = TypeVar("Answer")
ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 1.0
CONNECT_SECONDS = 5
_PASSING = frozenset({429, 502, 503, 504})
_OVERFLOW = re.compile(r"context[ _](size|length|window)|max_model_len", re.IGNORECASE)
_log = logging.getLogger("memguard")


def checked_url(address: str, source: str) -> httpx.URL:
    """The address to connect to. One that means "listen everywhere", such as 0.0.0.0, names this machine."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65_536:
            return url.copy_with(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(url.host, url.host))  # noqa: S104
    raise InputError(f"{source} is not a server's address. Write it like http://127.0.0.1:8080.")


def http_options(url: httpx.URL) -> dict[str, Any]:
    """Memory goes to the named server alone, and takes no proxy on its way to this machine."""
    try:
        local = ip_address(url.host).is_loopback
    except ValueError:
        local = url.host == "localhost"
    return {"trust_env": not local, "follow_redirects": False}


@dataclass(frozen=True)
class Server:
    url: httpx.URL = field(repr=False)
    timeout_error: type[Exception]
    connection_errors: tuple[type[Exception], ...]
    if_down: str
    if_missing: str

    def __str__(self) -> str:
        return f"{self.url.scheme}://{self.url.netloc.decode()}"  # Without a password that the URL may hold.

    def ask(self, request: Callable[[], Answer]) -> Answer:
        """Runs a client's request, and tries again after a fault that may pass."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_pass),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=tenacity.wait_exponential(multiplier=FIRST_PAUSE_SECONDS),
            before_sleep=lambda _: _log.warning("No answer from %s; trying again.", self),
            reraise=True,
        )
        try:
            return retrying(request)
        except Exception as error:  # noqa: BLE001  # raised again below, without the server's words
            failure = self._explain(error)
        raise failure

    def _may_pass(self, error: BaseException) -> bool:
        return getattr(error, "status_code", None) in _PASSING or isinstance(error, self.connection_errors)

    def _explain(self, error: Exception) -> ModelError:
        status = getattr(error, "status_code", None)
        if isinstance(error, self.timeout_error):
            return ModelError(f"{self} did not answer in time. Check that it runs, or raise --timeout.")
        if isinstance(error, self.connection_errors):
            return ModelError(f"Cannot reach {self}. {self.if_down}")
        if status is None or status < 300:
            return ModelError(f"{self} sent an incomplete or unknown answer. Check the address and its log.")
        if status in (400, 413, 500) and _OVERFLOW.search(f"{error} {getattr(error, 'body', '')}"):
            return WindowError()
        if status in _PASSING:
            return ModelError(f"{self} is busy or still loading (HTTP {status}). Wait, and try again.")
        advice = {
            401: "Put its key in MEMGUARD_MODEL_KEY.",
            403: "Check the key in MEMGUARD_MODEL_KEY.",
            404: self.if_missing,
        }.get(status, "Its log says why.")
        return ModelError(f"{self} refused the request (HTTP {status}). {advice}")
