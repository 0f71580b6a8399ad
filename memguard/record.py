"""What an audit record holds. docs/audit.md gives the format."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from memguard.decision import Verdict
from memguard.memory import Action, Caller
from memguard.reading.types import Span
from memguard.validation import Frozen

RecordKind = Literal["recall", "screen", "tool_call", "reply"]

HeldState = Literal["pending", "approved", "edited", "refused", "unknown"]
Author = Literal["model", "memguard", "tool"]

FORMAT = 2
HIDDEN = "[hidden from the log]"
"""In `shown` and in a verdict's text: the model was given this, unlike what `MASK` stands for."""
CUT = " [not kept] "
"""Stands for a stretch that would make a record too large."""
RELEASED = "[shown in full, and not kept in the record]"

_SCORES = ("applies", "similarity", "answers", "lexical", "dense", "fused", "rerank")


@dataclass(frozen=True, slots=True)
class Situation:
    """What the gate knew of the request."""

    now: datetime
    caller: Caller
    as_of: datetime | None = None
    acts: float = 0.0
    unread: bool = False
    max_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Signals:
    """What the gate knew of one memory, as it is stored. gate/inputs.py explains the fields."""

    lexical: float = 0.0
    dense: float = 0.0
    fused: float = 0.0
    rerank: float | None = None
    answers: float = 0.0
    focus: tuple[int, int] | None = None
    arrival: int = 0
    replaced_by: str | None = None
    replacement_inferred: bool = False
    past: bool = False
    conflicts_with: str | None = None
    beside_values: bool = False
    guarded_by: str | None = None
    applies: float = 0.0
    similarity: float = 0.0
    passage: int = 0
    matched_by: Literal["meaning", "terms", "example", "code"] = "meaning"
    why: str = ""
    matched_terms: tuple[str, ...] = ()
    judge: Literal["yes", "no", "failed"] | None = None
    unread: bool = False
    open_question: bool = False
    echoes: tuple[Span, ...] = ()
    speaker_masked: bool = False
    verified_by: str | None = None
    overruled_by: str | None = None


class Considered(Frozen):
    """One memory that the gate looked at."""

    memory_id: str
    namespace: str
    seq: int
    """Its position in the ledger; 0 for a document from a wrapped retriever."""
    signals: Signals
    verdict: Verdict | None
    """None for a rule that nearly applied, and for evidence that was shown as a rule."""
    source: str | None = None
    """Where its text came from, with values masked."""
    wording: str = ""
    """For a rule that applied, was dismissed or was overruled: its sentence, with values masked."""

    @property
    def rule_start(self) -> int | None:
        """For a rule that applied: where it starts in its memory's text."""
        reasons = self.verdict.reasons if self.verdict else ()
        return next((reason.span[0] for reason in reasons if reason.span and reason.memory_id == self.memory_id), None)

    @property
    def scores(self) -> dict[str, float]:
        """The scores that its lane gave it, by name."""
        return {name: score for name in _SCORES if (score := getattr(self.signals, name))}


class HeldOutcome(Frozen):
    """What became of a decision that was held for a person."""

    state: HeldState
    """`unknown` is for a record of format 1 with no later answer: approvals and refusals were not tied to it then."""
    by: str | None = None
    at: datetime | None = None
    reason: str = ""
    change_id: int | None = None
    """The id to give to `undo`."""
    expires_at: datetime | None = None
    led_to: str | None = None
    """The decision that used the approval, or that judged the edited call."""


class KeptDocument(Frozen):
    """A wrapped retriever's document, as far as someone with no role may see it. It holds no withheld value."""

    id: str
    text: str
    """With a mask in place of each range in `hidden`. It is `CUT` where the record had no room for it."""
    labels: dict[str, Any]
    """Fields of Memory, such as `source` and `trust`."""
    hidden: tuple[tuple[int, int], ...] = ()
    """Ranges of the document's own text."""
    reading: dict[str, Any] | None = None
    """Where anything is hidden: the fields of its Reading, since what is left of the text would read differently."""


class Record(Frozen):
    """One entry of the audit log."""

    id: str
    at: datetime
    kind: RecordKind
    action: Action
    enforced_action: Action
    namespaces: tuple[str, ...]
    caller: str | None = None
    thread: str | None = None
    run: str | None = None
    turn: str | None = None
    """For a tool call or a reply: the id of the recall that began its turn."""
    request: str = ""
    """The request or the tool call, with sensitive values masked. Of a long call, an excerpt."""
    call: str | None = None
    """For a tool call: a digest of its exact name and arguments."""
    act: str | None = None
    """A digest of the call or the request's words, to which an approval is bound."""
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    """For a tool call, unless it is long: a value of which `request` masks any part is masked whole."""
    k: int = 0
    """The most evidence that was asked for."""
    situation: Situation | None = None
    evidence: tuple[Considered, ...] = ()
    rules: tuple[Considered, ...] = ()
    rules_left_out: int = 0
    """How many more came close or applied. Each fared as one in `rules` did, and was no likelier."""
    documents: tuple[KeptDocument, ...] = ()
    """What a wrapped retriever found."""
    shown: str = ""
    """What the model was shown, or for a reply what it said, with guarded text left out."""
    policy: str = ""
    models: dict[str, str] = Field(default_factory=dict)
    position: int = 0
    milliseconds: dict[str, float] = Field(default_factory=dict)
    format: int = 1
    halted: bool | None = None
    """Whether the application called no model with this decision's context. None where it did not say."""
    author: Author | None = None
    """Who wrote a reply. Format 1 does not say."""
    outcome: HeldOutcome | None = None
    """Like `resumes`, it is not stored, but filled in from the ledger when the record is read."""
    resumes: str | None = None
    """The held decision whose approval this one used, or whose edited call it judged."""

    @property
    def held(self) -> bool:
        """Whether it was held up until a person approves."""
        return self.kind != "reply" and self.action is self.enforced_action is Action.VERIFY_FIRST

    @property
    def enforced(self) -> bool:
        return self.action == self.enforced_action

    @property
    def deciding(self) -> Considered | None:
        """The rule, or failing that the memory, that gave a restricted turn its action."""
        if self.action is Action.ANSWER:
            return None
        judged = ((item, item.verdict) for item in (*self.rules, *self.evidence))
        return next((item for item, v in judged if v and v.decisive and v.action is self.action), None)
