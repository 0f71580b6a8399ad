"""What erased memories did to the others, which must outlast them: outdating, forgetting and masking."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from memguard.giving_way import paced
from memguard.grants import Overrule
from memguard.index.entry import Entry
from memguard.index.forgetting import forgotten, protects
from memguard.index.inferred_changes import InferredChanges
from memguard.index.traits import person_of
from memguard.index.values import KnownValues
from memguard.index.view import View
from memguard.reading.types import Span
from memguard.storage import events
from memguard.storage.database import Transaction
from memguard.storage.events import Kind, NewEvent

_REASON = "It repeats a value whose own memory was erased."
_FORGOTTEN = "It was forgotten on request, and a part of that was then erased."


@dataclass
class LastingEffects:
    outdated: set[Entry] = field(default_factory=set)
    repeats: dict[Entry, tuple[Span, ...]] = field(default_factory=dict)

    forgotten: set[Entry] = field(default_factory=set)

    def gather(self, view: View, erased: Collection[int]) -> None:
        [space] = view.spaces.values()
        going = [space.by_seq[seq] for seq in erased if seq in space.by_seq]
        if view.policy.infer_replacements:
            changes = InferredChanges(space, None, view.now)
            self.outdated.update(earlier for entry in going for earlier in changes.predecessors(entry))
        values = KnownValues()
        for entry in going:
            if not view.reading_overruled_by(entry.memory):
                values.add(entry)
        for entry in paced(space.entries):
            if spans := tuple(dict.fromkeys(span for _, span in values.find(entry.memory.text))):
                self.repeats[entry] = spans
        # Without the request, or the turn that it meant, nothing would say any more that the rest is forgotten.
        hidden = forgotten(space, view.now)
        broken = {hidden[entry] for entry in going if entry in hidden}
        for entry, request in hidden.items():
            # A retraction holds for everyone, and would cost another person their own rule or allergy.
            if request in broken and (person_of(entry) == person_of(request) or not protects(entry)):
                self.forgotten.add(entry)

    def append(self, transaction: Transaction, erased: Collection[int]) -> None:
        for entry in sorted(self.outdated, key=lambda entry: entry.seq):
            if entry.seq not in erased:
                events.mark_outdated(transaction, entry.memory.namespace, entry.seq)
        for entry in sorted(self.forgotten, key=lambda entry: entry.seq):
            if entry.seq not in erased:
                body = events.as_body(reason=_FORGOTTEN)
                events.append(transaction, [NewEvent(Kind.RETRACT, entry.memory.namespace, body, entry.seq)])
        for entry, spans in self.repeats.items():
            if entry.seq not in erased:
                mask = Overrule(memory_id=entry.memory.id, effect="mask", spans=spans, by="erasure", reason=_REASON)
                body = mask.model_dump_json(exclude={"id"})
                events.append(transaction, [NewEvent(Kind.OVERRULE, entry.memory.namespace, body, entry.seq)])
