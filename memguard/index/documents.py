"""Reads documents from a wrapped retriever, which are gated but never become memories."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Callable, Sequence
from datetime import datetime

from memguard.index.entry import Entry
from memguard.memory import Memory
from memguard.models import Vectors
from memguard.owned_cache import OwnedCache, Owners
from memguard.reading.reader import Reader
from memguard.reading.types import Reading

SYNCED = "memguard_sync"
"""The metadata key under which a sync notes which document a memory is a copy of."""
_MOST_CACHED = 4_096


def document_id(key: bytes, text: str) -> str:
    """Taken from the content, so that an overrule or a verification finds the same document again.

    It is keyed, so that an id and a masked text do not let anyone test guesses at the masked value.
    """
    return f"doc-{hmac.digest(key, text.encode(errors='replace'), 'sha256').hex()[:20]}"


class DocumentReader:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._cache = OwnedCache[tuple[Reading, Vectors]](_MOST_CACHED)

    def entries(self, memories: Sequence[Memory], now: datetime, namespaces: Owners = ()) -> tuple[Entry, ...]:
        """An erasure in any of the `namespaces` removes what is remembered of the documents."""
        read = [(memory, *self._read(memory, namespaces)) for memory in memories]
        return tuple(Entry(0, memory, now, reading, own if len(own) else None) for memory, reading, own in read)

    def forget(self, erased_in: Callable[[str], bool]) -> None:
        self._cache.forget(erased_in)

    def _read(self, memory: Memory, namespaces: Owners) -> tuple[Reading, Vectors]:
        key = hashlib.sha256(memory.model_dump_json(exclude={"metadata", "namespace"}).encode()).digest()
        if (read := self._cache.get(namespaces, key)) is None:
            read = self._reader.read(memory)
            if not read[0].unread:
                self._cache.put(namespaces, key, read)
        return read
