"""A memory as the indexes hold it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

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
    replaces: int | None = None
    """The ledger position of the memory that it supersedes, which may since have been erased."""
    sketch: bytes = b""
    """A coarse copy of its vector, for finding rewordings. A text of several chunks has none."""
    gist: bytes = b""
    """Its `sketch`, or that of its first chunk."""
    rule_vectors: Vectors | None = None
    """For a turn: the reader's vector for each of its standing instructions."""
    example_vectors: Vectors | None = None
    """For a stored note: the reader's vector for each of its `examples`, those that it covers first."""
    claims: tuple[Any, ...] | str = ()
    """Its plain statements, which stay as stored until a recall first needs them."""
    changes: str = ""
    """As stored by `links.stored_form`, if it has been: the earlier turns that it may change or forget."""
    passage_terms: dict[int, frozenset[str]] | None = None
    """The terms of those passages that a recall has needed."""

    @property
    def time(self) -> datetime:
        return self.memory.created_at or self.recorded_at

    @property
    def order(self) -> tuple[datetime, int]:
        """Its place in time. Arrival decides only between memories of the same moment.

        Clocks disagree, and step back. The ledger's times do neither within a namespace, so they order captured turns.
        """
        return self.recorded_at if self.memory.dated_by_clock else self.time, self.seq
