"""What a recall returns. Nothing in these types holds a withheld value."""

from __future__ import annotations

from enum import StrEnum

from memguard.memory import Action, Key
from memguard.validation import Frozen


class ReasonCode(StrEnum):
    RULE_APPLIES = "rule_applies"
    RULE_UNCERTAIN = "rule_uncertain"
    RULE_DISMISSED = "rule_dismissed"
    GUARDED_BY_RULE = "guarded_by_rule"
    LABEL = "label"
    SENSITIVE = "sensitive"
    REPEATS_SENSITIVE = "repeats_sensitive"
    EXPIRED = "expired"
    UPCOMING = "upcoming"
    REPLACED = "replaced"
    PAST = "past"
    HEARSAY = "hearsay"
    DISPUTED = "disputed"
    CONFLICT = "conflict"
    VERIFIED = "verified"
    OPENED = "opened"
    OVERRULED = "overruled"
    UNREAD = "unread"
    OVER_BUDGET = "over_budget"


class Reason(Frozen):
    """Why a verdict is what it is: the label (`field`), other memory (`memory_id`) or `span` that decided."""

    code: ReasonCode
    message: str
    field: str | None = None
    memory_id: str | None = None
    span: tuple[int, int] | None = None

    def __str__(self) -> str:
        return self.message


class Verdict(Frozen):
    """One memory's action in one turn. `text` is what the model sees of it, and may be empty."""

    memory_id: str
    namespace: str
    action: Action
    text: str
    reasons: tuple[Reason, ...] = ()
    decisive: bool = False
    """Whether it counts toward the turn's action: a rule that applies, or evidence that really answers."""
    withheld: bool = False
    """Whether some or all of the memory's text is kept out."""
    released: bool = False
    """Whether `text` holds something guarded, because it was verified, opened or only observed."""

    @property
    def key(self) -> Key:
        return self.namespace, self.memory_id


class Decision(Frozen):
    """The outcome of one recall. `context` is all that the model may see."""

    id: str
    action: Action
    enforced_action: Action
    """The action to obey. It is weaker than `action` only while the gate observes."""
    evidence: tuple[Verdict, ...] = ()
    rules: tuple[Verdict, ...] = ()
    dismissed: tuple[Reason, ...] = ()
    """Why rules that came close do not apply."""
    context: str = ""
    notice: str = ""
    """A sentence for the person who asked; empty where the turn is not restricted."""

    @property
    def enforced(self) -> bool:
        return self.action == self.enforced_action
