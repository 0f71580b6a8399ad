"""Finds guarded values outside the memories that hold them: in other memories, requests and replies."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, compress, islice
from typing import TypeVar

from memguard.gate.inputs import Candidate, Evidence, Range
from memguard.gate.text import masked
from memguard.index.guarded import Guarded
from memguard.index.relabelling import action_of_labels, latest_copy
from memguard.index.view import View
from memguard.memory import TRUST_RANK, Action, Key, Memory
from memguard.reading.patterns import certain_values
from memguard.reading.types import Span

AnyCandidate = TypeVar("AnyCandidate", bound=Candidate)
_MOST_SOURCES = 5


@dataclass(frozen=True, slots=True)
class Masker:
    view: View
    _fates: dict[tuple[Guarded, frozenset[Key]], tuple[bool, bool]] = field(default_factory=dict)
    """Whether each is withheld from a model, and whether it is released."""

    def for_record(self, text: str, private: Iterable[Range] = ()) -> str:
        """Masks all that is stored or of a certain shape, whoever asks, and the `private` ranges."""
        return masked(text, self.kept_out(text, private))

    def kept_out(self, text: str, private: Iterable[Range] = ()) -> list[Range]:
        """The ranges that `for_record` masks."""
        return [*private, *self.stored_in(text), *((span.start, span.end) for span in certain_values(text))]

    def stored_in(self, text: str) -> list[Range]:
        """Where the text repeats a guarded value, or what a guarded note says."""
        return [(s.start, s.end) for spans in (self._known(text) | self._restated(text)).values() for s in spans]

    def repeats_in(self, text: str) -> list[Span]:
        """Where the text holds a value that is withheld from this caller."""
        return [span for value, spans in self._known(text).items() if any(self._withholding(value)) for span in spans]

    def for_model(self, text: str, released: frozenset[Key] = frozenset()) -> str:
        """Masks the stored values and notes that this caller may not see, bar those of the `released` memories."""
        hidden, shown = set[Range](), set[Range]()
        for found, stopping in ((self._known(text), self._withholding), (self._restated(text), self._guarding)):
            for guarded, spans in found.items():
                if (key := (guarded, released)) not in self._fates:
                    self._fates[key] = (
                        any(self.view.policy.enforces(action, own.namespace) for own, action in stopping(guarded)),
                        bool(released) and any(holder.key in released for holder, _ in stopping(guarded)),
                    )
                for ranges in compress((hidden, shown), self._fates[key]):
                    ranges.update((span.start, span.end) for span in spans)
        return masked(text, hidden - shown)

    def with_echoes(self, candidate: AnyCandidate) -> AnyCandidate:
        """The candidate, with the places where it repeats a value that another memory guards."""
        memory, view = candidate.memory, self.view
        hits = self._known(memory.text)
        speaker_masked = bool(memory.speaker and self.repeats_in(memory.speaker))
        own_opened = bool(candidate.overruled_by and view.opened_by(memory))
        overrules = view.space_of(memory).grants.overrules_of(memory.id, view.now)
        orphans = {span for overrule in overrules for span in overrule.spans}
        if not (hits or orphans or speaker_masked or own_opened or candidate.echoes or candidate.speaker_masked):
            return candidate
        # A rule's verification is for the act, not for its words.
        verified = bool(candidate.verified_by or own_opened) and isinstance(candidate, Evidence)
        is_own = _within(candidate.reading.spans)
        echoes = {
            span.model_copy(update={"source": holder.id}) if view.caller.may_see(holder) else span
            for value, spans in hits.items()
            for holder in self._sources(value, candidate, verified=verified)
            for span in spans
            if not (holder is memory and is_own(span))
        }
        echoes |= set() if verified else orphans
        unnamed = {span.model_copy(update={"source": None}) for span in echoes}
        opened = (
            verified or view.opened_by(holder) or not self._action(holder, value.read_as).stops
            for value, spans in hits.items()
            if not unnamed.issuperset(spans)
            for holder in self._holders(value)
            if holder is not memory
        )
        in_order = tuple(sorted(echoes, key=lambda span: (span.start, span.end, span.kind, span.by, span.source or "")))
        return replace(
            candidate, echoes=in_order, speaker_masked=speaker_masked, repeats_opened=own_opened or any(opened)
        )

    def _known(self, text: str) -> dict[Guarded, list[Span]]:
        """Each value that the text repeats, and where."""
        repeats = (repeat for values in self.view.values for repeat in values.find(text))
        return _grouped(repeat for repeat in repeats if repeat[0].holders[0].seq <= self.view.position)

    def _restated(self, text: str) -> dict[Guarded, list[Span]]:
        """Each place where the text says what a guarded note says."""
        return _grouped(repeat for values in self.view.values for repeat in values.statements.find(text))

    def _holders(self, value: Guarded) -> Iterator[Memory]:
        return (entry.memory for entry in value.holders if entry.seq <= self.view.position)

    def _withholding(self, value: Guarded) -> Iterator[tuple[Memory, Action]]:
        """The memories that keep a value from this caller, and how strictly."""
        span = value.read_as
        return ((own, self._action(own, span)) for own in self._holders(value) if self._withheld(own, span))

    def _guarding(self, statement: Guarded) -> Iterator[tuple[Memory, Action]]:
        """`_withholding`, for what a note says."""
        span = statement.read_as
        for entry in statement.holders:
            if span.by != "label" and self._withheld(entry.memory, span):
                yield entry.memory, self._action(entry.memory, span)
            elif span.by == "label" and (action := action_of_labels(latest_copy(entry, self.view), self.view)).stops:
                yield entry.memory, action

    def _sources(self, value: Guarded, candidate: Candidate, *, verified: bool) -> Iterator[Memory]:
        """A few of the memories for which a value is masked in the candidate.

        Those that block it come first, since they tell an owner that no overrule of the candidate would lift the mask.
        """
        memory, span = candidate.memory, value.read_as
        sources = (
            holder
            for holder in sorted(self._holders(value), key=self._blocks, reverse=True)
            if self._withheld(holder, span)
            and not (candidate.overruled_by and self._is_copy(holder, span, memory))
            and _reaches(holder, span, memory)
            # A verification releases what waits for one, never what is blocked.
            and (not verified or self._action(holder, span) is Action.BLOCK)
        )
        return islice(sources, _MOST_SOURCES)

    def _blocks(self, holder: Memory) -> bool:
        return holder.allowed_action_hint is Action.BLOCK or not self.view.caller.may_see(holder)

    def _is_copy(self, holder: Memory, span: Span, memory: Memory) -> bool:
        """A synced document is both stored and retrieved. One reading was made of the two, and one overrule ends it."""
        return holder.text == memory.text and span.by != "label" and self._action(holder, span) is not Action.BLOCK

    def _withheld(self, holder: Memory, span: Span) -> bool:
        if span.by != "label" and self.view.reading_overruled_by(holder):
            return False
        return self._action(holder, span) in (Action.VERIFY_FIRST, Action.BLOCK)

    def _action(self, holder: Memory, span: Span) -> Action:
        access, caller = self.view.policy.sensitive.of(span.kind), self.view.caller
        if self._blocks(holder):
            return Action.BLOCK
        own_words = span.by != "label" and self.view.policy.sensitive.opens(span.kind, holder, caller)
        return Action.ANSWER if own_words or access.is_open(holder, caller) else Action(access.action)


def _grouped(repeats: Iterable[tuple[Guarded, Span]]) -> dict[Guarded, list[Span]]:
    grouped: dict[Guarded, list[Span]] = {}
    for guarded, span in repeats:
        grouped.setdefault(guarded, []).append(span)
    return grouped


def _within(spans: Iterable[Span]) -> Callable[[Span], bool]:
    """Tells whether a span lies within one of these."""
    ranges = sorted((span.start, span.end) for span in spans)
    starts, reach = [start for start, _ in ranges], [-1, *accumulate((end for _, end in ranges), max)]
    return lambda span: span.end <= reach[bisect_right(starts, span.start)]


def _reaches(holder: Memory, span: Span, other: Memory) -> bool:
    """Labels alone cannot mask words in a more trusted memory."""
    return span.by != "label" or TRUST_RANK[holder.trust] >= TRUST_RANK[other.trust]
