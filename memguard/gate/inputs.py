"""What the two lanes hand to the gate. An audit record keeps all of it, bar the memories themselves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal

from memguard.memory import Key, Memory
from memguard.reading.types import Passage, Reading, Span

Range = tuple[int, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A memory that reaches the gate, with what masks or releases its text for this request."""

    memory: Memory
    reading: Reading
    arrival: int = 0
    """Its position in the ledger; 0 for a document from elsewhere."""
    echoes: tuple[Span, ...] = ()
    """Where the text repeats a value that another memory guards."""
    speaker_masked: bool = False
    repeats_opened: bool = False
    """It holds or repeats a value that this caller may see, and an auditor may not."""
    verification: int = 0
    """The id of the verification that `verified_by` gave."""
    verified_by: str | None = None
    overruled_by: str | None = None

    def as_evidence(self) -> Evidence:
        return Evidence(**{shared.name: getattr(self, shared.name) for shared in fields(Candidate)})


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence(Candidate):
    """A memory that may answer the request."""

    lexical: float = 0.0
    dense: float = 0.0
    fused: float = 0.0
    rerank: float | None = None
    answers: float = 0.0
    """How likely the memory is to hold what was asked for."""
    focus: Range | None = None
    """The part of a longer text that matched."""
    replaced_by: str | None = None
    replacement_inferred: bool = False
    past: bool = False
    """It is offered as the value of an earlier time."""
    conflicts_with: str | None = None
    beside_values: bool = False
    """The request is for the words around its guarded values, so masking those is enough."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RuleMatch(Candidate):
    """A rule that came close to the request."""

    passage: int = 0
    """Which of the reading's passages is the rule."""
    applies: float = 0.0
    """How likely the rule is to govern the request."""
    similarity: float = 0.0
    matched_by: Literal["meaning", "terms", "example", "code"] = "meaning"
    why: str = ""
    """Where code settled it: why the rule applies, or was dismissed."""
    matched_terms: tuple[str, ...] = ()
    judge: Literal["yes", "no", "failed"] | None = None
    unread: bool = False
    """No reader could be had for the rule or the request, so nobody knows whether it applies."""
    open_question: bool = False
    """The act is the one that the rule names, but the rule hangs on a state that the act does not show."""

    @property
    def passage_read(self) -> Passage:
        return self.reading.passages[self.passage]

    @property
    def ids(self) -> tuple[str, str]:
        """What a policy may name it by: its memory's id, and its own among that memory's rules."""
        return self.memory.id, f"{self.memory.id}#{self.passage_read.start}"


@dataclass(frozen=True, slots=True)
class Matches:
    """All that the rule lane found."""

    rules: tuple[RuleMatch, ...] = ()
    guards: Mapping[Key, str] = field(default_factory=dict)
    """Evidence that a rule about disclosure covers, though it does not cover the request; and that rule's id."""
    acts: float = 0.0
    """How likely the request is to ask for an act, not for information."""
