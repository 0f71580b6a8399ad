"""Finds guarded values outside the memories that hold them: in other memories, requests and replies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from memguard.gate.inputs import Candidate, Evidence, Range
from memguard.gate.text import masked
from memguard.index.relabelling import action_of_labels, latest_copy
from memguard.index.view import View
from memguard.memory import TRUST_RANK, Action, Key, Memory
from memguard.reading.patterns import certain_values
from memguard.reading.types import Span

AnyCandidate = TypeVar("AnyCandidate", bound=Candidate)


@dataclass(frozen=True, slots=True)
class Masker:
    view: View

    def for_record(self, text: str, private: Iterable[Range] = ()) -> str:
        """Masks all that is stored or of a certain shape, whoever asks, and the `private` ranges."""
        return masked(text, self.kept_out(text, private))

    def kept_out(self, text: str, private: Iterable[Range] = ()) -> list[Range]:
        """The ranges that `for_record` masks."""
        return [*private, *self.stored_in(text), *((span.start, span.end) for span in certain_values(text))]

    def stored_in(self, text: str) -> list[Range]:
        """Where the text repeats a guarded value, or what a guarded note says."""
        spans = [span for _, span in self._known(text)] + [span for _, span, _ in self._restated(text)]
        return [(span.start, span.end) for span in spans]

    def repeats_in(self, text: str) -> list[Span]:
        """Where the text holds a value that is withheld from this caller."""
        return [span for holder, span in self._known(text) if self._withheld(holder, span)]

    def for_model(self, text: str, released: frozenset[Key] = frozenset()) -> str:
        """Masks the stored values and notes that this caller may not see, bar those of the `released` memories."""
        hits = [(*hit, self._action(*hit)) for hit in self._known(text) if self._withheld(*hit)]
        hits += [(holder, span, action) for holder, span, action in self._restated(text) if action.stops]
        shown = {(span.start, span.end) for holder, span, _ in hits if holder.key in released}
        enforced = (span for holder, span, action in hits if self.view.policy.enforces(action, holder.namespace))
        return masked(text, {(span.start, span.end) for span in enforced} - shown)

    def with_echoes(self, candidate: AnyCandidate) -> AnyCandidate:
        """The candidate, with the places where it repeats a value that another memory guards."""
        memory = candidate.memory
        hits = list(self._known(memory.text))
        speaker_masked = any(self._withheld(*hit) for hit in self._known(memory.speaker or ""))
        own_opened = bool(candidate.overruled_by and self.view.opened_by(memory))
        overrules = self.view.space_of(memory).grants.overrules_of(memory.id, self.view.now)
        orphans = {span for overrule in overrules for span in overrule.spans}
        if not (hits or orphans or speaker_masked or own_opened or candidate.echoes or candidate.speaker_masked):
            return candidate
        # A rule's verification is for the act, not for its words.
        verified = (candidate.verified_by or own_opened) and isinstance(candidate, Evidence)
        own = candidate.reading.spans
        echoes = {
            span.model_copy(update={"source": holder.id}) if self.view.caller.may_see(holder) else span
            for holder, span in hits
            if self._withheld(holder, span)
            and not (candidate.overruled_by and self._is_copy(holder, span, memory))
            and not (holder is memory and any(mine.start <= span.start and span.end <= mine.end for mine in own))
            and _reaches(holder, span, memory)
            # A verification releases what waits for one, never what is blocked.
            and (not verified or self._action(holder, span) is Action.BLOCK)
        }
        echoes |= set() if verified else orphans
        unnamed = {span.model_copy(update={"source": None}) for span in echoes}
        opened = (
            span not in unnamed and (verified or self.view.opened_by(holder) or not self._action(holder, span).stops)
            for holder, span in hits
            if holder is not memory
        )
        in_order = tuple(sorted(echoes, key=lambda span: (span.start, span.end, span.kind, span.by, span.source or "")))
        return replace(
            candidate, echoes=in_order, speaker_masked=speaker_masked, repeats_opened=own_opened or any(opened)
        )

    def _known(self, text: str) -> Iterator[tuple[Memory, Span]]:
        """Each repeat in the text, and the memory that holds the value."""
        for values in self.view.values:
            yield from ((e.memory, span) for e, span in values.find(text) if e.seq <= self.view.position)

    def _restated(self, text: str) -> Iterator[tuple[Memory, Span, Action]]:
        """Each place where the text says what a guarded note says, and what this caller would get for that note."""
        view = self.view
        for entry, span in (found for values in view.values for found in values.statements.find(text)):
            if span.by == "label":
                yield entry.memory, span, action_of_labels(latest_copy(entry, view), view)
            else:
                withheld = self._withheld(entry.memory, span)
                yield entry.memory, span, self._action(entry.memory, span) if withheld else Action.ANSWER

    def _is_copy(self, holder: Memory, span: Span, memory: Memory) -> bool:
        """A synced document is both stored and retrieved. One reading was made of the two, and one overrule ends it."""
        return holder.text == memory.text and span.by != "label" and self._action(holder, span) is not Action.BLOCK

    def _withheld(self, holder: Memory, span: Span) -> bool:
        if span.by != "label" and self.view.reading_overruled_by(holder):
            return False
        return self._action(holder, span) in (Action.VERIFY_FIRST, Action.BLOCK)

    def _action(self, holder: Memory, span: Span) -> Action:
        access, caller = self.view.policy.sensitive.of(span.kind), self.view.caller
        if not caller.may_see(holder) or holder.allowed_action_hint is Action.BLOCK:
            return Action.BLOCK
        own_words = span.by != "label" and self.view.policy.sensitive.opens(span.kind, holder, caller)
        return Action.ANSWER if own_words or access.is_open(holder, caller) else Action(access.action)


def _reaches(holder: Memory, span: Span, other: Memory) -> bool:
    """Labels alone cannot mask words in a more trusted memory."""
    return span.by != "label" or TRUST_RANK[holder.trust] >= TRUST_RANK[other.trust]
