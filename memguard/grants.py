"""Verifications and overrules: what people have allowed, and until when."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from pydantic import Field

from memguard import limits
from memguard.memory import Memory
from memguard.reading.types import Span
from memguard.request import Request, wording
from memguard.validation import Frozen, Moment, Name


class Verification(Frozen):
    """Releases one memory, or one act that a rule holds up, to one caller, once."""

    id: int = 0
    """Its position in the ledger."""
    memory_id: Name
    call: str | None = None
    act: str | None = None
    """Under a rule: the digest of the one request or call that may go ahead."""
    decision_id: str | None = None
    caller: Name | None
    by: Name
    reason: str = ""
    expires_at: Moment


class Overrule(Frozen):
    """Narrows a rule, suspends it, or sets aside what was read from a memory's text."""

    id: int = 0
    """Its position in the ledger."""
    memory_id: Name
    effect: Literal["narrow", "suspend", "reading", "open", "mask"]
    """`open` is `reading` for one caller. `mask` is left by an erasure, and keeps the `spans` masked."""
    spans: tuple[Span, ...] = ()
    caller: Name | None = None
    request: str | None = None
    """For `narrow`: the request, masked, that the rule should not cover."""
    act: str | None = None
    decision_id: str | None = None
    by: Name
    reason: str = Field(min_length=1, max_length=limits.REQUEST_CHARACTERS)
    expires_at: Moment | None = None

    def lifts_rules_of(self, memory: Memory) -> bool:
        """For every request. Setting a reading aside leaves a rule that labels declare."""
        labelled = memory.allowed_action_hint or memory.verification_required or memory.applies_when
        return self.effect == "suspend" or (self.effect == "reading" and not labelled)

    def spares(self, request: Request, masked_text: str) -> bool:
        """For `narrow`. Digests decide where one store made both; after an export, only the words are left."""
        if self.act and request.act and self.act.partition("-")[0] == request.act.partition("-")[0]:
            return self.act == request.act
        return wording(self.request or "") == wording(masked_text)


class Grants:
    def __init__(self) -> None:
        self.verifications: dict[int, Verification] = {}
        self.overrules: dict[int, Overrule] = {}
        self.documents: dict[str, str] = {}
        """For the id of each memory that a sync copied, the id that a wrapped retriever's document of its text has."""

    def drop(self, seq: int) -> None:
        self.verifications.pop(seq, None)
        self.overrules.pop(seq, None)

    def verification(self, memory_id: str, request: Request) -> Verification | None:
        wanted = (memory_id, request.call, request.caller.id)
        found = (v for v in self.verifications.values() if (v.memory_id, v.call, v.caller) == wanted)
        return next((v for v in found if request.now < v.expires_at and v.act in (None, request.act)), None)

    def overrules_of(self, memory_id: str, now: datetime) -> list[Overrule]:
        """A synced document is both stored and retrieved, and an overrule of either copy holds for both."""
        text = self.documents.get(memory_id, memory_id)
        found = (o for o in self.overrules.values() if self.documents.get(o.memory_id, o.memory_id) == text)
        return [overrule for overrule in found if overrule.expires_at is None or now < overrule.expires_at]

    def reading_overruled_by(self, memory_id: str, now: datetime) -> str | None:
        return next((o.by for o in self.overrules_of(memory_id, now) if o.effect == "reading"), None)

    def opened_by(self, memory_id: str, caller: str | None, now: datetime) -> str | None:
        return next((o.by for o in self.overrules_of(memory_id, now) if (o.effect, o.caller) == ("open", caller)), None)
