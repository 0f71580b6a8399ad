"""The namespaces that a process holds: a lock for each, and one budget of memory for them all."""

from __future__ import annotations

import math
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memguard.errors import InputError
from memguard.forking import ForkSafeLock, Rank
from memguard.giving_way import standing_aside
from memguard.index.namespace import Namespace

CatchUp = Callable[[str, Namespace | None, int, str], Namespace]
"""Brings a namespace, or a new one of that name, to a ledger position within a generation."""
_MEGABYTES = 1_000
_EMPTY_AS_MEMORIES = 2  # Empty namespaces must not pile up under a limit that counts memories.


@dataclass(frozen=True, slots=True)
class Budget:
    size: float
    """In bytes."""
    memories: float

    @classmethod
    def from_environment(cls) -> Budget:
        """Whoever sets only a number of memories gets that many."""
        megabytes, memories = _limit("MEMGUARD_CACHED_MB"), _limit("MEMGUARD_CACHED_MEMORIES")
        return cls((_MEGABYTES if megabytes == memories == math.inf else megabytes) * 1e6, memories)


class Slot:
    """A namespace's place, which lasts while it is loaded or anyone wants it."""

    def __init__(self, name: str, *, passing: bool) -> None:
        self.name = name
        self.lock = ForkSafeLock(Rank.NAMESPACE, order=name)
        self.space: Namespace | None = None
        self.size = self.memories = self.users = 0
        self.drops = 0
        """Goes up with each erasure in it. What was taken out before that is not put back."""
        self.passing = passing
        """Whether only a sweep over all namespaces has wanted it."""

    def acquire(self) -> None:
        if not self.lock.inner.acquire(blocking=False):
            with standing_aside():  # A load must not give way to those who wait for it.
                self.lock.inner.acquire()


class _Held(threading.local):
    spaces: dict[str, Namespace] | None = None


class Loaded:
    def __init__(self, budget: Budget) -> None:
        self.position = 0
        """The last ledger position that has been noticed. Each namespace catches up with it when it is next used."""
        self.generation = ""
        self.size = 0
        self.held = _Held()
        self._budget = budget
        self._memories = 0
        self._slots: OrderedDict[str, Slot] = OrderedDict()
        """The least recently used first."""
        self._admission = ForkSafeLock(Rank.STORE)
        """A fork takes it first, and then knows every namespace's lock."""
        self._books = ForkSafeLock()
        """For all else here. Nothing slow is done under it."""

    def __contains__(self, name: str) -> bool:
        with self._books:
            return name in self._slots and self._slots[name].space is not None

    def names(self) -> list[str]:
        with self._books:
            return [name for name, slot in self._slots.items() if slot.space]

    def counts(self) -> tuple[int, int]:
        """Of namespaces, and of their memories."""
        with self._books:
            return len(self.names()), self._memories

    def advance(self, position: int, generation: str, outdated: Callable[[str], bool] | None) -> None:
        """Unloads the `outdated` namespaces, without waiting for anyone who is using one."""
        with self._books:
            for slot in [slot for name, slot in self._slots.items() if outdated(name)] if outdated else ():
                slot.drops += 1
                self._unload(slot)
            self.position, self.generation = position, generation

    def wait_for(self, wanted: Callable[[str], bool]) -> None:
        """Returns when those who are now using the `wanted` namespaces have let go of them."""
        with self._books:
            in_use = [slot for name, slot in self._slots.items() if slot.users and wanted(name)]
        for slot in in_use:
            with slot.lock:
                pass

    def reserve(self, names: Sequence[str], *, passing: bool) -> list[Slot]:
        """In the order in which they are locked. None is unloaded for lack of room until `release`."""
        ordered = sorted(set(names))
        with self._books:
            if all(name in self._slots for name in ordered):
                return [self._reserve(name, passing=passing) for name in ordered]
        with self._admission, self._books:
            return [self._reserve(name, passing=passing) for name in ordered]

    def release(self, slots: Sequence[Slot]) -> None:
        with self._books:
            for slot in slots:
                if space := slot.space:  # It grows as it is used.
                    self._weigh(slot, space.size, len(space.entries))
            self._make_room()
            for slot in slots:
                slot.users -= 1
                if slot.space is None:
                    self._unload(slot)
            if any(slot.passing for slot in slots):
                self._make_room()

    def caught_up(self, slots: Sequence[Slot], catch_up: CatchUp) -> dict[str, Namespace]:
        """Their namespaces, all at one position. The caller holds their locks."""
        with self._books:
            position, generation = self.position, self.generation
            found = [(slot, slot.space, slot.drops) for slot in slots]
        spaces = {}
        for slot, space, drops in found:
            if space and space.position == position:
                spaces[slot.name] = space
                continue
            slot.space = None  # While it changes, so that a failure half-way cannot leave it half-built.
            spaces[slot.name] = filled = catch_up(slot.name, space, position, generation)
            with self._books:
                if slot.drops == drops:
                    slot.space = filled
                    self._weigh(slot, filled.size, len(filled.entries))
                    self._make_room()
        return spaces

    def _reserve(self, name: str, *, passing: bool) -> Slot:
        if (slot := self._slots.get(name)) is None:
            slot = self._slots[name] = Slot(name, passing=passing)
        slot.users += 1
        slot.passing &= passing
        if slot.passing or not passing:
            self._slots.move_to_end(name, last=not slot.passing)
        return slot

    def _make_room(self) -> None:
        """Those in use stay, even if they alone are over the budget."""
        while self._is_over_budget():
            first = next((slot for slot in self._slots.values() if slot.passing or not slot.users), None)
            if first is None or first.users:  # What a sweep has loaded goes first, once the sweep has moved on.
                return
            self._unload(first)

    def _is_over_budget(self) -> bool:
        weight = self._memories + _EMPTY_AS_MEMORIES * len(self._slots)
        return self.size > self._budget.size or weight > self._budget.memories

    def _weigh(self, slot: Slot, size: int, memories: int) -> None:
        self.size += size - slot.size
        self._memories += memories - slot.memories
        slot.size, slot.memories = size, memories

    def _unload(self, slot: Slot) -> None:
        slot.space = None
        self._weigh(slot, 0, 0)
        if not slot.users:
            del self._slots[slot.name]


def _limit(variable: str) -> float:
    if not (limit := os.environ.get(variable)):
        return math.inf
    if not limit.isdecimal():
        raise InputError(f"{variable} must be a whole number.")
    return float(limit)
