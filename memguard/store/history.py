"""The chain of replacements that a memory belongs to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from memguard.index.entry import Entry
from memguard.index.namespace import ErasedLink, Namespace
from memguard.ledger.database import Reading
from memguard.memory import Memory
from memguard.retrieval.changes import Changes
from memguard.store.store import Store


@dataclass(frozen=True, slots=True)
class Link:
    entry: Entry
    state: Literal["current", "replaced", "retracted", "inactive"]
    """Inactive is expired, archived or not yet in force."""
    inferred: bool
    """It was only read as replacing the one before it."""


def chain(store: Store, memory_id: str, namespace: str, *, infer: bool = True) -> list[Memory]:
    return [link.entry.memory for link in links(store, memory_id, namespace, infer=infer)]


def links(store: Store, memory_id: str, namespace: str, *, infer: bool) -> list[Link]:
    """Oldest first."""
    with reading(store, [namespace]) as [space]:
        changes = Changes(space, None, datetime.now(UTC))
        first = store.entry(memory_id, namespace)
        seen = {first}
        while (older := space.predecessor(first) or (infer and changes.restates(first))) and older not in seen:
            seen.add(first := older)
        found, waiting = {first: False}, [first]
        for entry in waiting:
            declared = sorted(space.successors(entry), key=lambda later: later.order)
            restated = changes.restated_by(entry) if infer and not entry.retracted else None
            for later in (*declared, *filter(None, [restated])):
                if later not in found:
                    found[later] = later not in declared
                    waiting.append(later)
        return [_link(entry, inferred, changes, infer=infer) for entry, inferred in found.items()]


def _link(entry: Entry, inferred: bool, changes: Changes, *, infer: bool) -> Link:
    space, now = changes.space, changes.now
    if entry.retracted:
        return Link(entry, "retracted", inferred)
    if space.successor(entry, now) or space.replaced_by_erased(entry) or (infer and changes.restated_by(entry)):
        return Link(entry, "replaced", inferred)
    return Link(entry, "current" if space.in_force(entry, now) and entry.time <= now else "inactive", inferred)


@contextmanager
def reading(store: Store, names: Sequence[str], *, again: bool = False) -> Iterator[list[Namespace]]:
    """`Store.reading`, with the links that erased memories left in their chains."""
    with store.reading(names, again=again) as spaces:
        for space in spaces:
            if space.linked_at != store.erased_at:
                space.link_erased(erased_links(store.database))
                space.linked_at = store.erased_at
        yield spaces


def erased_links(database: Reading) -> list[ErasedLink]:
    rows = database.read(
        """SELECT e.seq, e.subject, e.at, EXISTS (SELECT 1 FROM events r WHERE r.subject = e.seq AND r.kind = 'retract')
           FROM events e WHERE e.subject > 0 AND e.kind = 'add'
           AND NOT EXISTS (SELECT 1 FROM event_bodies b WHERE b.seq = e.seq)"""
    )
    return [ErasedLink(seq, older, datetime.fromisoformat(at), bool(retracted)) for seq, older, at, retracted in rows]
