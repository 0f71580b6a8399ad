"""A cache of what the models made of texts, from which one namespace's can be removed."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from memguard.forking import ForkSafeLock

Value = TypeVar("Value")
Owners = tuple[str, ...]
"""The namespaces in whose name a text was read. With none, any erasure may be about it."""


class OwnedCache(Generic[Value]):
    def __init__(self, most: int) -> None:
        self._most = most
        self._values: OrderedDict[tuple[Owners, Hashable], Value] = OrderedDict()
        self._lock = ForkSafeLock()

    def get(self, owners: Owners, key: Hashable) -> Value | None:
        with self._lock:
            if (value := self._values.get((owners, key))) is not None:
                self._values.move_to_end((owners, key))
            return value

    def put(self, owners: Owners, key: Hashable, value: Value) -> None:
        with self._lock:
            self._values[owners, key] = value
            if len(self._values) > self._most:
                self._values.popitem(last=False)

    def forget(self, erased_in: Callable[[str], bool]) -> None:
        with self._lock:
            gone = {owners for owners in {own for own, _ in self._values} if not owners or any(map(erased_in, owners))}
            for key in [key for key in self._values if key[0] in gone]:
                del self._values[key]
