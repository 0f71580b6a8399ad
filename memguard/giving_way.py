"""Lets decisions go ahead of bulk work: importing, loading and erasing.

Python runs one thread at a time. A decision lets go of the interpreter for every query and model run, and beside a
busy thread it waits 5 ms each time to get it back. So bulk work stops, in small steps, while anyone decides.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
BULK = 8
"""Fewer items than this are a part of someone's turn, and give way to nobody."""
_STEP_SECONDS = 0.001
_REST_FOR_WORK = 3  # Under steady traffic, bulk work still gets a quarter of the time.
_LONGEST_REST_SECONDS = 0.25
_CORES_OF_A_DECISION = 2  # It runs two models side by side.

_deciding: set[int] = set()
_others_at_work: ContextVar[Callable[[], bool]] = ContextVar("others_at_work", default=bool)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_deciding.clear)


@contextmanager
def deciding() -> Iterator[None]:
    """Bulk work in other threads gives way meanwhile."""
    _deciding.add(thread := threading.get_ident())
    try:
        yield
    finally:
        _deciding.discard(thread)


@contextmanager
def standing_aside() -> Iterator[None]:
    """For a decision that waits, or has bulk work of its own to do: nobody need give way to it meanwhile."""
    was_deciding = (thread := threading.get_ident()) in _deciding
    _deciding.discard(thread)
    try:
        yield
    finally:
        if was_deciding:
            _deciding.add(thread)


class Pace(threading.local):
    """Call it between the steps of bulk work, in any thread. Never in a transaction, for which decisions wait."""

    def __init__(self, *, always: bool = False) -> None:
        """`always` rests without looking: decisions in another process cannot be seen from here."""
        self._always = always
        self._resumed = time.monotonic()

    def __call__(self) -> None:
        now = time.monotonic()
        if (worked := now - self._resumed) >= _STEP_SECONDS:
            until, own = now + min(_REST_FOR_WORK * worked, _LONGEST_REST_SECONDS), threading.get_ident()
            while (self._always or len(_deciding) > (own in _deciding)) and now < until:
                time.sleep(_STEP_SECONDS)
                now = time.monotonic()
            self._resumed = now


def paced(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with a `Pace` between them."""
    pace = Pace()
    for count, item in enumerate(items):
        if _deciding and count >= BULK:
            pace()
        yield item


@contextmanager
def sharing_cores(others_at_work: Callable[[], bool]) -> Iterator[None]:
    """Says how bulk work in this thread can tell whether other tenants are at work, in any process."""
    token = _others_at_work.set(others_at_work)
    try:
        yield
    finally:
        _others_at_work.reset(token)


def share_for_bulk(cores: int) -> tuple[int, Pace]:
    """Its threads and their pace. While other tenants are at work, they are left the cores that a decision uses."""
    if not _others_at_work.get()():
        return cores, Pace()
    return max(1, cores - _CORES_OF_A_DECISION), Pace(always=cores <= _CORES_OF_A_DECISION)
