"""After many memories are written, works out and stores what each process would otherwise work out on first need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from memguard.errors import MemGuardError
from memguard.giving_way import BULK, Pace
from memguard.index import links, loading
from memguard.index.deriving import reading_version
from memguard.memory import Memory
from memguard.reading.talk.links import Wording
from memguard.storage import derived, packs
from memguard.store import Store

_LINES_AT_ONCE = 500
_TURNS_AT_ONCE = 4  # Recalls in the namespace get their turn in between.


def work_ahead(store: Store, added: Sequence[Memory]) -> None:
    """Call it after the write has committed. It never fails: the write stands, and a recall can do without this."""
    with suppress(MemGuardError):
        for name, count in Counter(memory.namespace for memory in added).items():
            if count < BULK and not store.holds(name):  # One turn must not wait for a load, which packs by itself.
                continue
            if count >= loading.FEWEST_PACKED or _unpacked(store, name):
                _link_changes(store, name, among_last=max(count, loading.MOST_PACKED))
                if seqs := _unpacked(store, name):
                    store.pack(name, seqs)


def _unpacked(store: Store, name: str) -> list[int]:
    """Empty until there are enough for a pack."""
    seqs = packs.unpacked(store.database, name, loading.MOST_PACKED)
    return seqs if len(seqs) >= loading.FEWEST_PACKED else []


def _link_changes(store: Store, name: str, *, among_last: int) -> None:
    with store.locked([name]) as [space]:
        slots = [person.changes.slots.view for person in space.people.by_name.values()]
        slots.append(np.array([request.slot for request in space.people.forget_requests], np.intp))
        recent = (own[own >= len(space.entries) - among_last] for own in slots)
        seqs = [seq for own in recent for seq in space.seqs.view[own].tolist()]
    lines: dict[int, str] = {}
    # One person's turns come together, and are compared with the same earlier ones again and again.
    pace, wording_of = Pace(), lru_cache(loading.MOST_PACKED)(Wording.of)
    for start in range(0, len(seqs), _TURNS_AT_ONCE):
        pace()
        with store.locked([name], fresh=False) as [space]:
            for turn in map(space.by_seq.get, seqs[start : start + _TURNS_AT_ONCE]):
                if turn and not turn.changes:
                    lines[turn.seq] = turn.changes = links.stored_form(space, turn, wording_of)
        if len(lines) >= _LINES_AT_ONCE or start + _TURNS_AT_ONCE >= len(seqs):
            with store.database.write() as transaction:
                derived.add_lines(transaction, reading_version(store.reader), lines)
            lines = {}
