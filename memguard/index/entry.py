"""A memory as the indexes hold it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from memguard.memory import Memory
from memguard.models import Vectors
from memguard.reading.types import Reading


@dataclass(slots=True, eq=False)
class Entry:
    seq: int
    """Its position in the ledger; 0 for a document from elsewhere."""
    memory: Memory
    recorded_at: datetime
    reading: Reading
    passage_vectors: Vectors | None
    """The reader's vector for each passage. Turns of conversation have none."""
    chunks: tuple[tuple[int, int], ...] = ()
    """The ranges of the text that the evidence lane embedded."""
    slot: int = -1
    """Its row in the namespace's indexes."""
    retracted: bool = False

    @property
    def time(self) -> datetime:
        return self.memory.created_at or self.recorded_at
