"""Everything that a recall needs of one namespace."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memguard.index.chunks import index_terms
from memguard.index.dense import VectorIndex
from memguard.index.entry import Entry
from memguard.index.grants import Grants
from memguard.index.growing import Growing
from memguard.index.lexical import LexicalIndex
from memguard.index.rules import RuleIndex
from memguard.index.values import KnownValues
from memguard.memory import Caller
from memguard.models import Vectors


class Namespace:
    def __init__(self, name: str, dense: VectorIndex) -> None:
        self.name = name
        self.position = 0
        """The last ledger position that it reflects."""
        self.entries: list[Entry] = []
        self.by_id: dict[str, Entry] = {}
        self.by_seq: dict[int, Entry] = {}
        self.lexical = LexicalIndex()
        self.dense = dense
        self.rules = RuleIndex()
        self.values = KnownValues()
        self.grants = Grants()
        self.has_notes = False
        self.times = Growing(np.float64)
        self._retracted = Growing(np.bool_)
        self._successors: dict[str, list[Entry]] = {}
        self._by_audience: dict[tuple[str, ...], list[int]] = {}

    def extend(self, entries: Sequence[Entry], chunk_vectors: Sequence[Vectors]) -> None:
        for entry in entries:
            memory = entry.memory
            entry.slot = len(self.entries)
            self.entries.append(entry)
            self.by_id[memory.id] = self.by_seq[entry.seq] = entry
            self.rules.add(entry)
            self.values.add(entry)
            self.has_notes |= entry.passage_vectors is not None
            if memory.supersedes:
                self._successors.setdefault(memory.supersedes, []).append(entry)
            if memory.audience:
                self._by_audience.setdefault(memory.audience, []).append(entry.slot)
        self.lexical.extend(index_terms(entry.memory) for entry in entries)
        self.dense.extend([entry.seq for entry in entries], chunk_vectors)
        self.times.extend([entry.time.timestamp() for entry in entries])
        self._retracted.extend([False] * len(entries))

    def retract(self, seq: int) -> None:
        if entry := self.by_seq.get(seq):
            entry.retracted = self._retracted.view[entry.slot] = True

    def visible(self, caller: Caller, as_of: datetime | None) -> NDArray[np.bool_]:
        """For each slot, whether it may be evidence at all."""
        mask: NDArray[np.bool_] = ~self._retracted.view
        for audience, slots in self._by_audience.items():
            if set(audience).isdisjoint(caller.roles):
                mask[slots] = False
        if as_of is not None:
            mask &= self.times.view <= as_of.timestamp()
        return mask

    def successors(self, entry: Entry) -> list[Entry]:
        """Every memory that declares itself a replacement of this one, retracted ones included."""
        return self._successors.get(entry.memory.id, [])

    def successor(self, entry: Entry, at: datetime) -> Entry | None:
        """What had replaced a memory by a given time. A retracted memory was never true, so it is passed over."""
        waiting, found = list(self.successors(entry)), []
        while waiting:
            later = waiting.pop()
            if later.retracted:
                waiting += self.successors(later)
            elif later.memory.created_at is None or later.memory.created_at <= at:
                found.append(later)
        return max(found, key=lambda later: (later.time, later.seq), default=None)

    def in_force(self, entry: Entry, now: datetime) -> bool:
        expires = entry.memory.expires_at
        if entry.retracted or entry.memory.declared_retired or (expires and expires <= now):
            return False
        return not entry.seq or self.successor(entry, now) is None
