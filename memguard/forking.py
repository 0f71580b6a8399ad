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
    CONNECTION = 1
    LEAF = 2


class ForkSafeLock:
    """A re-entrant lock. `before_fork` is a method that runs in the parent, with the lock held."""

    def __init__(self, rank: Rank = Rank.LEAF, before_fork: Callable[[], None] | None = None) -> None:
        self.rank = rank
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
    with _registry_lock:
        _forking.held = sorted(_locks, key=lambda lock: (lock.rank, id(lock)))
    for lock in _forking.held:
        lock.inner.acquire()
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
