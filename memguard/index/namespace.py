"""Everything that a recall needs of one namespace."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memguard.arrays import Growing
from memguard.grants import Grants
from memguard.index import sizing
from memguard.index.columns import NOBODY, Columns
from memguard.index.conversation import Conversations
from memguard.index.entries import Entries, Lookup
from memguard.index.entry import Entry
from memguard.index.lexical import LexicalIndex
from memguard.index.people import People
from memguard.index.rules import RuleIndex
from memguard.index.values import KnownValues
from memguard.memory import Caller
from memguard.models import Vectors
from memguard.storage.database import Row
from memguard.storage.events import ErasedLink
from memguard.storage.vectors import VectorIndex


class Namespace:
    def __init__(self, name: str, dense: VectorIndex) -> None:
        self.name = name
        self.position = 0
        """The last ledger position that it reflects."""
        self.entries = Entries()
        self.by_id = Lookup[str](self.entries)
        self.by_seq = Lookup[int](self.entries)
        self.characters = 0
        self.lexical = LexicalIndex()
        self.dense = dense
        self.conversations = Conversations()
        self.people = People()
        self.rules = RuleIndex()
        """The owner's. A person's own are in `people`."""
        self.values = KnownValues()
        self.grants = Grants()
        self.has_notes = False
        self.seqs = Growing(np.int64)
        self.times = Growing(np.float64)
        self.clock_times = Growing(np.float64)
        """As `times`, but by the clock of whoever spoke."""
        self.order_times = Growing(np.float64)
        """As `times`, but as in `Entry.order`."""
        self._retracted = Growing(np.bool_)
        self._later: dict[int, list[int]] = {}
        self._erased: dict[int, ErasedLink] = {}
        self._by_audience: dict[tuple[str, ...], list[int]] = {}
        self._private = Growing(np.bool_)
        self._by_person: dict[str | None, list[int]] = {}

    @property
    def size(self) -> int:
        """An estimate of the bytes that it takes, which the budget of loaded namespaces goes by."""
        return self.entries.size + sizing.of_indexes(len(self.entries), self.characters, len(self.rules.rules))

    def extend(self, columns: Columns, held: Sequence[Entry] | Sequence[Row], chunk_vectors: Vectors) -> list[Entry]:
        """Adds a run of memories, and gives those of them that `may_govern`."""
        rows, start = columns.rows, len(self.entries)
        seqs, slots = rows["seq"].tolist(), range(start, start + len(rows))
        self.entries.extend(held)
        self.by_id.slots.update(zip(columns.ids, slots, strict=True))
        self.by_seq.slots.update(zip(seqs, slots, strict=True))
        self.characters += int(rows["characters"].sum())
        self.has_notes |= bool(rows["note"].any())
        self.seqs.extend(rows["seq"])
        self.times.extend(rows["time"])
        self.clock_times.extend(rows["clock_time"])
        self.order_times.extend(rows["order_time"])
        self.lexical.extend(columns.postings)
        self.conversations.extend(columns, self.order_times.view)
        self.people.extend(columns)
        self.dense.extend(seqs, rows["chunks"], chunk_vectors)
        self._retracted.extend(np.zeros(len(rows), dtype=np.bool_))
        self._private.extend(rows["private_to"] != NOBODY)
        for field, by_name in (("audience", self._by_audience), ("private_to", self._by_person)):
            for name, places in columns.groups(field):
                by_name.setdefault(name, []).extend(start + place for place in places)
        for place in np.flatnonzero(rows["replaces"]).tolist():
            self._later.setdefault(int(rows["replaces"][place]), []).append(seqs[place])
        governing = [self.entries[start + place] for place in np.flatnonzero(rows["governs"]).tolist()]
        for entry in governing:
            if entry.memory.trust == "owner":
                self.rules.add(entry)
            self.values.add(entry)
            self.people.note(entry)
        return governing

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
