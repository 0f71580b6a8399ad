"""Locks that survive a fork.

A child inherits a lock but not the thread that holds it. So a fork waits until it can take each of these locks,
which also means that nothing they protect is half-changed in the child.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from enum import IntEnum


class Rank(IntEnum):
    """A thread takes locks in this order only, and so does a fork."""

    STORE = 0
    NAMESPACE = 1
    """Several are taken in the order of their names."""
    LEDGER = 2
    INDEX_UPKEEP = 3
    CHROMA = 4
    CONNECTION = 5
    LEAF = 6


class ForkSafeLock:
    """A re-entrant lock. `before_fork` is a method that runs in the parent, with the lock held."""

    def __init__(
        self, rank: Rank = Rank.LEAF, before_fork: Callable[[], None] | None = None, *, order: str = ""
    ) -> None:
        self.rank = rank
        self.order = order
        self.inner = threading.RLock()
        self.before_fork = None if before_fork is None else weakref.WeakMethod(before_fork)
        with _registry_lock:
            _locks.add(self)

    def __enter__(self) -> None:
        self.inner.acquire()

    def __exit__(self, *_: object) -> None:
        self.inner.release()


_locks: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()
_registry_lock = threading.Lock()
_forking = threading.local()


def _take_all() -> None:
    _forking.held = []
    for rank in Rank:  # Listed anew for each rank, since whoever held an earlier lock may have made a later one.
        with _registry_lock:
            locks = sorted((lock for lock in _locks if lock.rank is rank), key=lambda lock: (lock.order, id(lock)))
        for lock in locks:
            lock.inner.acquire()
            _forking.held.append(lock)
    _registry_lock.acquire()
    for lock in _forking.held:
        if lock.before_fork and (prepare := lock.before_fork()):
            prepare()


def _release_all() -> None:
    _registry_lock.release()
    while _forking.held:
        _forking.held.pop().inner.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
