"""Everything that the gate looks at. An audit record keeps all of it, bar the memories themselves."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memguard.memory import Caller, Memory
from memguard.reading.types import Reading, Span

Range = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Situation:
    now: datetime
    caller: Caller
    as_of: datetime | None = None
    acts: float = 0.0
    """How likely the request is to ask for an act, not for information."""
    unread: bool = False
    max_tokens: int | None = None
    """The budget for the context, or None for no limit."""


@dataclass(slots=True)
class Signals:
    """What retrieval found out about one memory for one request."""

    lexical: float = 0.0
    dense: float = 0.0
    fused: float = 0.0
    rerank: float | None = None
    answers: float = 0.0
    """How likely the memory is to hold what was asked for."""
    focus: Range | None = None
    """The part of a longer text that matched."""
    arrival: int = 0
    """Its position in the ledger; 0 for a document from elsewhere."""
    replaced_by: str | None = None
    replacement_inferred: bool = False
    past: bool = False
    """It is offered as the value of an earlier time."""
    conflicts_with: str | None = None
    guarded_by: str | None = None
    """A rule about disclosure that covers this memory, though not the request."""

    applies: float = 0.0
    """For a rule: how likely it is to govern the request."""
    similarity: float = 0.0
    passage: int = 0
    matched_by: Literal["meaning", "terms", "example"] = "meaning"
    matched_terms: tuple[str, ...] = ()
    judge: Literal["yes", "no", "failed"] | None = None

    echoes: tuple[Span, ...] = ()
    """Where the text repeats a value that another memory guards."""
    speaker_masked: bool = False
    verified_by: str | None = None
    overruled_by: str | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    memory: Memory
    reading: Reading
    signals: Signals
