"""Bounds how long a call waits for a lock or a server."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_after_delay, wait_exponential

from memguard.errors import InputError, StoreError

_DEFAULT_SECONDS = 30
_PAUSE_SECONDS = 1


def patience() -> float:
    """The seconds that a silent server, or another process's lock, is waited for."""
    try:
        seconds = float(os.environ.get("MEMGUARD_TIMEOUT") or _DEFAULT_SECONDS)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= 86_400:
        raise InputError("MEMGUARD_TIMEOUT must be a number of seconds, above 0 and at most 86400.")
    return seconds


def retrying(worth_another_try: Callable[[BaseException], bool], seconds: float) -> Retrying:
    """Rides out a dropped connection or a quick restart. A try that used up the patience is the last."""
    return Retrying(
        retry=retry_if_exception(worth_another_try),
        stop=stop_after_attempt(4) | stop_after_delay(seconds),
        wait=wait_exponential(0.1),
        reraise=True,
    )


class Outage:
    """Repeats a failure for a moment, so that the threads queued behind it do not each wait their full time."""

    def __init__(self) -> None:
        self._until = 0.0
        self._message = ""

    def begin(self, message: str) -> StoreError:
        self._until, self._message = time.monotonic() + _PAUSE_SECONDS, message
        return StoreError(message)

    def check(self) -> None:
        if time.monotonic() < self._until:
            raise StoreError(self._message)
