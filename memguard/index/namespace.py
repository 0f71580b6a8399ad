"""Everything that a recall needs of one namespace."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from memguard.arrays import Growing
from memguard.grants import Grants
from memguard.index.chunks import index_terms
from memguard.index.conversation import Conversations
from memguard.index.entry import Entry
from memguard.index.lexical import LexicalIndex
from memguard.index.people import People
from memguard.index.rules import RuleIndex
from memguard.index.values import KnownValues
from memguard.memory import Caller
from memguard.models import Vectors
from memguard.storage.events import ErasedLink
from memguard.storage.vectors import VectorIndex


class Namespace:
    def __init__(self, name: str, dense: VectorIndex) -> None:
        self.name = name
        self.position = 0
        """The last ledger position that it reflects."""
        self.linked_at: int | None = None
        """The position of the last erasure whose links it has been given."""
        self.entries: list[Entry] = []
        self.by_id: dict[str, Entry] = {}
        self.by_seq: dict[int, Entry] = {}
        self.lexical = LexicalIndex()
        self.dense = dense
        self.conversations = Conversations()
        self.people = People()
        self.rules = RuleIndex()
        """The owner's. A person's own are in `people`."""
        self.values = KnownValues()
        self.grants = Grants()
        self.has_notes = False
        self.times = Growing(np.float64)
        self.clock_times = Growing(np.float64)
        """As `times`, but by the clock of whoever spoke."""
        self._retracted = Growing(np.bool_)
        self._later: dict[int, list[int]] = {}
        self._erased: dict[int, ErasedLink] = {}
        self._by_audience: dict[tuple[str, ...], list[int]] = {}
        self._private = Growing(np.bool_)
        self._by_person: dict[str | None, list[int]] = {}

    def extend(self, entries: Sequence[Entry], chunk_vectors: Sequence[Vectors]) -> None:
        if not entries:
            return
        for entry in entries:
            memory = entry.memory
            entry.slot = len(self.entries)
            self.entries.append(entry)
            self.by_id[memory.id] = self.by_seq[entry.seq] = entry
            if memory.trust == "owner":
                self.rules.add(entry)
            self.values.add(entry)
            self.has_notes |= entry.passage_vectors is not None
            if entry.replaces:
                self._later.setdefault(entry.replaces, []).append(entry.seq)
            if memory.audience:
                self._by_audience.setdefault(memory.audience, []).append(entry.slot)
            if memory.private_to:
                self._by_person.setdefault(memory.private_to, []).append(entry.slot)
        words = [index_terms(entry.memory) for entry in entries]
        self.lexical.extend(words)
        self.conversations.extend(entries, [len(own) for own in words])
        self.people.extend(entries)
        self.dense.extend([entry.seq for entry in entries], chunk_vectors)
        self.times.extend([entry.time.timestamp() for entry in entries])
        self.clock_times.extend([entry.time.replace(tzinfo=UTC).timestamp() for entry in entries])
        self._retracted.extend([False] * len(entries))
        self._private.extend([entry.memory.private_to is not None for entry in entries])

    def retract(self, seq: int) -> None:
        if entry := self.by_seq.get(seq):
            entry.retracted = self._retracted.view[entry.slot] = True

    def visible(self, caller: Caller, as_of: datetime | None) -> NDArray[np.bool_]:
        """For each slot, whether it may be evidence at all."""
        mask: NDArray[np.bool_] = ~self._private.view
        mask[self._by_person.get(caller.id, [])] = True
        mask &= ~self._retracted.view
        for audience, slots in self._by_audience.items():
            if set(audience).isdisjoint(caller.roles):
                mask[slots] = False
        if as_of is not None:
            mask &= self.times.view <= as_of.timestamp()
        return mask

    def link_erased(self, links: Iterable[ErasedLink]) -> None:
        """Keeps what an erased memory replaced from becoming current again."""
        for link in links:
            if link.seq not in self.by_seq and link.seq not in self._erased:
                self._erased[link.seq] = link
                self._later.setdefault(link.replaces, []).append(link.seq)

    def predecessor(self, entry: Entry) -> Entry | None:
        """The memory that this one declares that it replaces, passing over erased ones."""
        seq = entry.replaces
        while seq in self._erased:
            seq = self._erased[seq].replaces
        return self.by_seq.get(seq or 0)

    def replacements(self, entry: Entry, *, retracted: bool = False) -> list[Entry | ErasedLink]:
        """What declares that it replaces a memory, directly or through one that is erased or retracted.

        A retracted memory was never true, so it is passed over unless `retracted` asks for it.
        """
        found: list[Entry | ErasedLink] = []
        waiting = list(self._later.get(entry.seq, ()))
        for seq in waiting:
            later = self.by_seq.get(seq) or self._erased[seq]
            if counts := retracted or not later.retracted:
                found.append(later)
            if not counts or isinstance(later, ErasedLink):
                waiting += self._later.get(seq, ())
        return found
