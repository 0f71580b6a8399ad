"""Reads documents from a wrapped retriever, which are gated but never become memories."""

from __future__ import annotations

import hashlib
import hmac
from collections import OrderedDict
from collections.abc import Sequence
from datetime import datetime

from memguard.forking import ForkSafeLock
from memguard.index.entry import Entry
from memguard.memory import Memory
from memguard.models import Vectors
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
        self._cache: OrderedDict[bytes, tuple[Reading, Vectors]] = OrderedDict()
        self._lock = ForkSafeLock()

    def entries(self, memories: Sequence[Memory], now: datetime) -> tuple[Entry, ...]:
        read = [(memory, *self._read(memory)) for memory in memories]
        return tuple(Entry(0, memory, now, reading, own if len(own) else None) for memory, reading, own in read)

    def forget(self) -> None:
        with self._lock:
            self._cache.clear()

    def _read(self, memory: Memory) -> tuple[Reading, Vectors]:
        key = hashlib.sha256(memory.model_dump_json(exclude={"metadata", "namespace"}).encode()).digest()
        with self._lock:
            if key in self._cache:
                self._cache.move_to_end(key)
                return self._cache[key]
        read = self._reader.read(memory)
        if read[0].unread:
            return read
        with self._lock:
            self._cache[key] = read
            if len(self._cache) > _MOST_CACHED:
                self._cache.popitem(last=False)
        return read
