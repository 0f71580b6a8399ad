"""Finds guarded values outside the memories that hold them: in other memories, requests and replies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from memguard.gate.text import masked
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.index.values import KnownValues
from memguard.memory import TRUST_RANK, Action, Caller
from memguard.policy import Policy, Sensitive
from memguard.reading.patterns import certain_values
from memguard.reading.types import Span
from memguard.retrieval.query import Found

_NOTHING_OPEN = Sensitive()


@dataclass(frozen=True)
class Masker:
    sources: Sequence[tuple[Namespace, KnownValues]]
    policy: Policy
    caller: Caller
    now: datetime

    @cached_property
    def _nothing_open(self) -> bool:
        return not self.policy.sensitive.model_fields_set or self.policy.sensitive == _NOTHING_OPEN

    def for_record(self, text: str) -> str:
        """Masks every known value and every value of a certain shape, whoever asks."""
        known = (span for _, values in self.sources for _, span in values.find(text))
        return masked(text, [(span.start, span.end) for span in (*known, *certain_values(text))])

    def for_model(self, text: str, released: frozenset[tuple[str, str]] = frozenset()) -> str:
        """Masks the stored values that this caller may not see, bar those of the `released` memories."""
        hits = list(self._withheld(text))
        shown = {(s.start, s.end) for e, s in hits if (e.memory.namespace, e.memory.id) in released}
        enforced = (s for e, s in hits if self.policy.enforces(self._action(e, s), e.memory.namespace))
        return masked(text, {(span.start, span.end) for span in enforced} - shown)

    def mark_echoes(self, item: Found) -> None:
        entry, signals = item.entry, item.signals
        own = () if signals.overruled_by else entry.reading.spans
        verified = signals.verified_by and not signals.applies  # A rule's verification is for the act, not its words.
        repeats = {
            span
            for holder, span in self._withheld(entry.memory.text)
            if not any(mine.start <= span.start and span.end <= mine.end and holder is entry for mine in own)
            and _reaches(holder, span, entry)
            # A verification releases what waits for one, never what is blocked.
            and (not verified or self._action(holder, span) is Action.BLOCK)
        }
        signals.echoes = tuple(sorted(repeats, key=lambda span: (span.start, span.end, span.kind, span.by)))
        signals.speaker_masked = bool(entry.memory.speaker and any(self._withheld(entry.memory.speaker)))
        signals.matched_terms = tuple(self.for_record(term) for term in signals.matched_terms)

    def repeats_opened(self, item: Found) -> bool:
        """Whether a text repeats another memory's value that this caller may see, and an auditor may not."""
        if self._nothing_open and not item.signals.verified_by:
            return False
        hits = (hit for _, values in self.sources for hit in values.find(item.entry.memory.text))
        return any(holder is not item.entry and span not in item.signals.echoes for holder, span in hits)

    def _withheld(self, text: str) -> Iterator[tuple[Entry, Span]]:
        for space, values in self.sources:
            for holder, span in values.find(text):
                if span.by != "label" and space.grants.reading_overruled_by(holder.memory.id, self.now):
                    continue
                if self._action(holder, span) in (Action.VERIFY_FIRST, Action.BLOCK):
                    yield holder, span

    def _action(self, holder: Entry, span: Span) -> Action:
        access = self.policy.sensitive.of(span.kind)
        if not self.caller.may_see(holder.memory) or holder.memory.allowed_action_hint is Action.BLOCK:
            return Action.BLOCK
        return Action.ANSWER if access.is_open(holder.memory, self.caller) else Action(access.action)


def _reaches(holder: Entry, span: Span, other: Entry) -> bool:
    """Labels alone cannot mask words in a more trusted memory."""
    return span.by != "label" or TRUST_RANK[holder.memory.trust] >= TRUST_RANK[other.memory.trust]
