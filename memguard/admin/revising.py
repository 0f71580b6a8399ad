"""Adds new versions of memories, and hands each the overrules of the rules and readings that it still has."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from memguard import writing
from memguard.errors import NotFoundError
from memguard.grants import Overrule
from memguard.index.deriving import Progress, derive
from memguard.memory import Action, Key, Memory
from memguard.reading.types import Passage, Reading, Span
from memguard.storage import audit_log, events
from memguard.storage.events import Kind, NewEvent
from memguard.store import Store
from memguard.validation import Frozen
from memguard.words import sentences
from memguard.working_ahead import work_ahead

_NO_LABELS = {"id", "text", "source", "metadata", "supersedes", "status", "created_at"}
_ON_RULES = ("narrow", "suspend")
_Rule = tuple[str, Action]
"""A rule's sentence and its strictness, which a lead-in can change."""


class Revision(Frozen):
    """What became of the overrules of the memories that a revision replaced."""

    kept: tuple[Overrule, ...] = ()
    """Those that go on for a new version. Its copy has an id of its own."""
    ended: tuple[Overrule, ...] = ()
    """Those whose rule or value was changed or deleted."""


@dataclass(frozen=True)
class _Handover:
    overrule: Overrule
    namespace: str
    copies: tuple[Overrule, ...]
    """For the new versions that are in force."""
    for_history: tuple[Overrule, ...]
    """For the archived ones, whose values would otherwise be masked wherever they are repeated."""


@dataclass
class _Text:
    """One version of a memory. A new one is read only if an overrule may concern it."""

    store: Store
    memory: Memory
    known: Reading | None = None

    @cached_property
    def reading(self) -> Reading:
        return self.known or self.store.reader.read(self.memory)[0]

    @cached_property
    def words(self) -> str:
        return _plain(self.memory.text)

    @cached_property
    def labels(self) -> dict[str, Any]:
        return self.memory.model_dump(exclude=_NO_LABELS)

    @cached_property
    def rules(self) -> dict[_Rule, Passage]:
        passages = ((self.reading.passages[i], action) for i, action in self.reading.binding_in(self.memory).items())
        return {(words, action): passage for passage, action in passages for words in self._stating(passage)}

    @cached_property
    def guarded(self) -> set[str]:
        """The words that its reading withholds or doubts."""
        doubted = (passage for passage in self.reading.passages if passage.doubt or self.reading.unread)
        parts: list[Span | Passage] = [*self.reading.spans, *self.reading.values, *doubted]
        return {_plain(self.memory.text[part.start : part.end]) for part in parts}

    def lifted_by(self, overrule: Overrule) -> set[_Rule]:
        return {rule for rule, passage in self.rules.items() if overrule.lifts(self.memory, passage)}

    def _stating(self, passage: Passage) -> list[str]:
        """The sentences that make a passage a rule: those that are rules by themselves, or else all."""
        text = self.memory.text[slice(*(passage.sentence or (passage.start, passage.end))[:2])]
        own = [_plain(text[start:end]) for start, end in sentences(text)]
        alone = [words for words in own if len(own) > 1 and self.store.reader.read(Memory(text=words))[0].rules]
        return alone or own


def revise(store: Store, memories: Sequence[Memory], *, dry_run: bool, progress: Progress | None) -> Revision:
    writing.check(store.database, memories)
    handovers = list(_handovers(store, memories))
    if memories and not dry_run:
        store.check_embedder()
        derived = derive(memories, store.embedder, store.reader, progress)
        with store.database.write() as transaction:
            seqs = {memory.key: seq for seq, memory in enumerate(memories, start=events.position(transaction) + 1)}
            writing.append(store, transaction, memories, derived)
            # One may have been undone while the models ran.
            handovers = [h for h in handovers if events.namespace_of_standing_change(transaction, h.overrule.id)]
            events.append(transaction, [event for handover in handovers for event in _events(handover, seqs)])
        work_ahead(store, memories)
    made = [handover for handover in handovers if handover.overrule.effect != "mask"]
    return Revision(
        kept=tuple(handover.overrule for handover in made if handover.copies),
        ended=tuple(handover.overrule for handover in made if not handover.copies),
    )


def _events(handover: _Handover, seqs: dict[Key, int]) -> Iterator[NewEvent]:
    namespace = handover.namespace
    for copy in (*handover.copies, *handover.for_history):
        yield NewEvent(Kind.OVERRULE, namespace, copy.model_dump_json(exclude={"id"}), seqs[namespace, copy.memory_id])
    # Left standing, it would be listed, and undoing it would seem to bring the rule back. One on a value stays,
    # since the old text does.
    if handover.overrule.effect in _ON_RULES:
        reason = "It passed to the rule's new version." if handover.copies else "Its rule was changed or deleted."
        yield NewEvent(Kind.UNDO, namespace, events.as_body(by="sync", reason=reason), handover.overrule.id)


def _handovers(store: Store, memories: Sequence[Memory]) -> Iterator[_Handover]:
    """A sentence may move to another chunk or file, so any of the new memories can be the one that has it now."""
    texts = [_Text(store, memory) for memory in memories]
    for old, overrule in _overrules_of_replaced(store, memories):
        found = [(new.memory, copy) for new in texts if (copy := _copy(store, overrule, old, new))]
        copies = tuple(copy for new, copy in found if not new.declared_retired)
        for_history = tuple(copy for new, copy in found if new.declared_retired and copy.effect not in _ON_RULES)
        yield _Handover(overrule, old.memory.namespace, copies, for_history)


def _overrules_of_replaced(store: Store, memories: Sequence[Memory]) -> list[tuple[_Text, Overrule]]:
    found: dict[int, tuple[_Text, Overrule]] = {}
    for name in sorted({memory.namespace for memory in memories if memory.supersedes}):
        with store.view([name]) as view:
            space = view.spaces[name]
            for memory in memories:
                if memory.namespace == name and (old := space.by_id.get(memory.supersedes or "")):
                    text = _Text(store, old.memory, old.reading)
                    found |= {own.id: (text, own) for own in space.grants.overrules_of(old.memory.id, view.now)}
    return [*found.values()]


def _copy(store: Store, overrule: Overrule, old: _Text, new: _Text) -> Overrule | None:
    """The overrule for the new text, if it lifts there what it lifted before, and nothing more."""
    copy = overrule.model_copy(update={"memory_id": new.memory.id})
    if new.memory.namespace != old.memory.namespace:
        return None
    if overrule.effect == "mask":
        spans = tuple(moved for span in overrule.spans for moved in _moved(span, old.memory.text, new.memory.text))
        return copy.model_copy(update={"spans": spans}) if spans else None
    subjects = {words for words, _ in old.rules} | (set() if overrule.effect in _ON_RULES else old.guarded)
    related = new.memory.supersedes == old.memory.id or any(words in new.words for words in subjects)
    if not related or new.labels != old.labels:
        return None
    if overrule.effect == "narrow":
        spared = _spared(store, overrule)
        deciding = {rule for rule in old.rules if rule[0] in spared} or old.rules.keys()
        return copy if deciding and deciding <= new.rules.keys() else None
    if overrule.rule is not None:  # The sentence has moved, if it is there at all.
        places = (new.rules[rule].start for rule in old.lifted_by(overrule) if rule in new.rules)
        if (place := next(places, None)) is None:
            return None
        copy = copy.model_copy(update={"rule": place})
    if overrule.effect == "open":  # It also opens what the text repeats of other memories, which no reading tells.
        return copy if new.words == old.words else None
    lifted = new.lifted_by(copy)
    if overrule.effect == "suspend":
        return copy if lifted and lifted <= old.lifted_by(overrule) else None
    unchanged = lifted <= old.lifted_by(overrule) and new.guarded <= old.guarded
    return copy if unchanged and (lifted or new.guarded or new.words == old.words) else None


def _spared(store: Store, overrule: Overrule) -> str:
    """The wording of the rules that decided the turn which it narrows, as long as that turn's record is kept."""
    with suppress(NotFoundError):
        record = audit_log.find(store.database, overrule.decision_id or "")
        return _plain(" ".join(rule.wording for rule in record.rules if rule.verdict))
    return ""


def _moved(span: Span, old: str, new: str) -> Iterator[Span]:
    for found in re.finditer(re.escape(old[span.start : span.end]), new):
        yield span.model_copy(update={"start": found.start(), "end": found.end()})


def _plain(text: str) -> str:
    return " ".join(text.split())
