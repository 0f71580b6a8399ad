"""The chain of replacements that a memory belongs to."""

from __future__ import annotations

from memguard.memory import Memory
from memguard.store.store import Store


def chain(store: Store, memory_id: str, namespace: str) -> list[Memory]:
    with store.reading([namespace]) as [space]:
        first = store.entry(memory_id, namespace)
        while older := space.by_id.get(first.memory.supersedes or ""):
            first = older
        entries = [first]
        for entry in entries:
            entries += space.successors(entry)
        return [entry.memory for entry in entries]
