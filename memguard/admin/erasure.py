"""Erasure: the one operation that removes text."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from memguard.admin import change_log, quotations, tombstones
from memguard.admin.erased_effects import LastingEffects
from memguard.admin.quotations import Phrases, Test
from memguard.errors import InputError, NotFoundError, StoreError
from memguard.giving_way import paced
from memguard.index.documents import SYNCED
from memguard.storage import audit_log, erasure_notices, events, scrubbing, settings, traffic
from memguard.storage.database import Queryable, Row, Transaction
from memguard.storage.events import Kind, NewEvent
from memguard.store import Store
from memguard.validation import Frozen, checked_name

Pacing = Callable[[Iterable[Row]], Iterator[Row]]
_UNFINISHED = "unfinished-erasure-"  # A setting that stands from an erasure's commit until its files are clean.
_NOT_REACHED = (
    "backups, exports and file-system snapshots made before now",
    "chat histories, checkpoints and traces kept by the application",
    "a collection or file that the memories were imported or synced from",
    "other memories that repeat the text, though its sensitive values stay masked in them",
    "published policies and the reasons given for them",
    "a database server's own logs and replicas, and disk blocks that the system has not yet reused",
)
_interrupted: WeakKeyDictionary[Store, set[int]] = WeakKeyDictionary()
"""The memories whose interrupted erasure an open store has finished."""


class Receipt(Frozen):
    """What an erasure removed, or for a preview what it would remove."""

    erased: bool = True
    """False for a preview."""
    files_cleaned: bool = False
    """Whether the database also gave up the deleted rows. Where it did not, `not_reached` says what to do."""
    memories: int
    audit_records: int
    """Records whose content was deleted. Each keeps its place in the chain."""
    other_events: int = 0
    """Overrules, verifications and reasons that were about the memories or quoted them."""
    memory_ids: dict[str, tuple[str, ...]]
    """By namespace."""
    not_reached: tuple[str, ...]


@dataclass
class _Plan:
    """What to erase. It is gathered without holding up writers, then completed in the transaction that erases."""

    namespace: str | None
    everything: bool = False
    caller: str | None = None
    document: str | None = None
    """The id of a wrapped retriever's document, which only audit records hold."""
    people: frozenset[str] = frozenset()
    matching: Phrases | None = None
    memories: dict[int, tuple[str, dict[str, Any]]] = field(default_factory=dict)
    others: dict[int, tuple[str, Kind, int | None]] = field(default_factory=dict)
    records: set[int] = field(default_factory=set)
    _quotes: defaultdict[str, Phrases] = field(default_factory=lambda: defaultdict(Phrases))
    _ledger_seen: int = 0
    _audit_seen: int = 0

    def add_memory(self, seq: int, namespace: str, memory: dict[str, Any]) -> None:
        self.memories[seq] = (namespace, memory)
        if not self.everything:
            self._quotes[namespace].add(quotations.telltales(memory["text"]))

    def _add_copies(self, database: Queryable) -> None:
        waiting = [] if self.everything else list(self.memories)
        for seq in waiting:
            namespace, memory = self.memories[seq]
            for linked, body in events.linked_memories(database, seq):
                if linked not in self.memories and _is_copy(other := json.loads(body), memory):
                    self.add_memory(linked, namespace, other)
                    waiting.append(linked)

    def complete(self, transaction: Transaction) -> None:
        """Every turn waits for the transaction, so it does not look again where nothing has happened."""
        if not self.namespace or events.written_since(transaction, self.namespace, self._ledger_seen, self._audit_seen):
            self.gather(transaction, iter)

    def gather(self, database: Queryable, pace: Pacing) -> None:
        """Looks through all that was written since the last call."""
        ledger_end = events.position(database)
        audit_end = audit_log.last_position(database)
        span = {"after": self._ledger_seen, "upto": ledger_end}
        if self.everything or self.people or self.matching:
            for seq, namespace, _, _, body in pace(events.scan(database, self.namespace, memories=True, **span)):
                if self._is_theirs(memory := json.loads(body)):
                    self.add_memory(seq, namespace, memory)
        self._add_copies(database)
        self._gather_records(database, audit_end, pace)
        # From the start each time: these are few, and one may be about a record that was found only now.
        span["after"] = 0
        changes = events.scan(database, self.namespace, memories=False, **span)
        for seq, namespace, kind, subject, body in pace(changes):
            about_erased = subject in self.memories or (kind == Kind.UNDO and subject in self.others)
            if self.everything or about_erased or self._mentions(database, namespace, json.loads(body)):
                self.others[seq] = (namespace, Kind(kind), subject)
        self._ledger_seen, self._audit_seen = ledger_end, audit_end

    @property
    def changed(self) -> set[str]:
        """The namespaces that lose events."""
        return {name for name, _ in self.memories.values()} | {name for name, _, _ in self.others.values()}

    def gather_late_records(self, transaction: Transaction) -> set[int]:
        """On a server, turns are recorded while the ledger is held. They wait only from here to the commit."""
        transaction.hold_audit_log()
        known = set(self.records)
        self._gather_records(transaction, audit_log.last_position(transaction), iter, self._audit_seen)
        return self.records - known

    def receipt(self, *, erased: bool, left: str | None = None) -> Receipt:
        """`left` says what the database did not give up."""
        ids = defaultdict(list)
        for namespace, memory in self.memories.values():
            ids[namespace].append(memory["id"])
        counts = {"memories": len(self.memories), "audit_records": len(self.records), "other_events": len(self.others)}
        places = (left, *_NOT_REACHED) if left else _NOT_REACHED
        state = {"erased": erased, "files_cleaned": erased and not left, "not_reached": places}
        return Receipt.model_validate({"memory_ids": ids, **state, **counts})

    def _is_theirs(self, memory: dict[str, Any]) -> bool:
        named = not self.people.isdisjoint(map(memory.get, ("speaker", "about", "private_to")))
        return self.everything or named or bool(self.matching and self.matching.anywhere_in(memory))

    def _gather_records(self, database: Queryable, upto: int, pace: Pacing, after: int = 0) -> None:
        tagged = partial(audit_log.tagged, database, after=after)
        if self.everything:
            self.records |= tagged("namespace", str(self.namespace))
            return
        self.records |= tagged("seq", *map(str, self.memories))
        tags = [("caller", self.caller), ("document", self.document), *(("person", name) for name in self.people)]
        named = {seq for name, value in tags if value for seq in tagged(name, value)}
        if named and self.namespace:
            named &= tagged("namespace", self.namespace)
        self.records |= named
        tests: list[tuple[str | None, Test]] = [(name, quotes.quoted_by) for name, quotes in self._quotes.items()]
        tests += [(self.namespace, self.matching.anywhere_in)] if self.matching else []
        for namespace, test in tests:
            bodies = pace(audit_log.bodies(database, namespace, self._audit_seen, upto))
            self.records.update(seq for seq, body in bodies if quotations.passes(body, test))

    def _mentions(self, database: Queryable, namespace: str, body: dict[str, Any]) -> bool:
        if namespace in self._quotes and self._quotes[namespace].quoted_by(body):
            return True
        if self.matching and self.matching.anywhere_in(body):
            return True
        if self.caller is None:
            return False
        # An overrule keeps a copy of the request that it spares.
        copied = body.get("request") and audit_log.was_asked_by(database, body["decision_id"], self.caller)
        return body.get("caller") == self.caller or bool(copied)


def erase(store: Store, memory_id: str, namespace: str) -> Receipt:
    plan = _Plan(namespace)
    if found := events.find_memory(store.database, namespace, checked_name(memory_id, "memory_id")):
        plan.add_memory(found[0], namespace, json.loads(found[1]))
        return _carry_out(store, plan)
    in_turns = audit_log.tagged(store.database, "document", memory_id)
    if in_turns and in_turns & audit_log.tagged(store.database, "namespace", namespace):
        return _carry_out(store, _Plan(namespace, document=memory_id))
    left = finish_interrupted(store)
    if repeated := {seq for seq in _interrupted.get(store, ()) if tombstones.had_id(store, seq, namespace, memory_id)}:
        _interrupted[store] -= repeated
        return plan.receipt(erased=True, left=left)  # An earlier call erased it, and failed to clean up.
    raise NotFoundError(f"No memory {memory_id!r} is in the namespace {namespace!r}. Check both names.")


def erase_namespace(store: Store, namespace: str, *, confirm: bool = True) -> Receipt:
    return _carry_out(store, _Plan(namespace, everything=True), confirm=confirm)


def erase_person(
    store: Store, *, caller: str | None, speaker: str | None, matching: str | None, namespace: str | None, confirm: bool
) -> Receipt:
    """Whatever fits any one of `caller`, `speaker` and `matching`."""
    given = {"caller": caller, "speaker": speaker, "matching": matching, "namespace": namespace}
    for name, value in given.items():
        if value is not None:
            checked_name(value, name)
    if caller is None and speaker is None and matching is None:
        raise InputError("Say whom to erase, with at least one of `caller`, `speaker` and `matching`.")
    if matching is not None and not quotations.words(matching):
        raise InputError("`matching` needs letters or digits: it is plain text, not a pattern.")
    if not isinstance(confirm, bool):
        raise InputError("`confirm` must be True or False.")
    phrases = None if matching is None else Phrases([quotations.words(matching)])
    people = frozenset(name for name in (caller, speaker) if name)
    return _carry_out(store, _Plan(namespace, caller=caller, people=people, matching=phrases), confirm=confirm)


def _carry_out(store: Store, plan: _Plan, *, confirm: bool = True) -> Receipt:
    plan.gather(store.database, paced)
    if not confirm:
        return plan.receipt(erased=False)
    own = [plan.namespace] if plan.namespace else plan.changed
    if (plan.memories or plan.others or plan.records) and traffic.await_turn_to_erase(store.database, own):
        plan.gather(store.database, paced)
    effects = _lasting_effects(store, plan)
    with store.database.write() as transaction:
        began = time.monotonic()
        plan.complete(transaction)
        if plan.memories or plan.others or plan.records:
            _delete(transaction, plan, store.key, effects)
        audit_log.erase_records(transaction, plan.gather_late_records(transaction))
        if plan.memories or plan.others or plan.records:
            settings.put(transaction, {f"{_UNFINISHED}{events.position(transaction)}": json.dumps(list(plan.memories))})
    try:
        left = _clean_up(store, _unfinished(store), plan.changed, held=time.monotonic() - began)
    except StoreError as error:
        raise StoreError(f"The erasure is saved, and `memguard doctor` will finish its clean-up. {error}") from None
    return plan.receipt(erased=True, left=left)


def _is_copy(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Of two memories that `supersedes` links: the same text relabelled, or two texts of one synced document."""
    return one["text"] == other["text"] or all(SYNCED in memory.get("metadata", {}) for memory in (one, other))


def _lasting_effects(store: Store, plan: _Plan) -> LastingEffects:
    effects = LastingEffects()
    for name in [] if plan.everything else sorted({namespace for namespace, _ in plan.memories.values()}):
        with suppress(StoreError), store.view([name], store.policy()) as view:  # Damage must not stop an erasure.
            effects.gather(view, plan.memories)
    return effects


def _delete(transaction: Transaction, plan: _Plan, key: bytes, effects: LastingEffects) -> None:
    effects.append(transaction, plan.memories)
    audit_log.erase_records(transaction, plan.records)
    refusals = list(_restated_refusals(transaction, plan))
    left = {seq: tombstones.tombstone(key, *memory) for seq, memory in plan.memories.items()}
    events.erase(transaction, left | dict.fromkeys(plan.others, "{}"))
    erasure_notices.announce(transaction, key, plan.changed, plan.namespace)
    # Losing its reason must not bring back a retracted memory, an undone overrule or a used verification.
    restated = [
        NewEvent(kind, namespace, events.as_body(by="erasure", reason=""), subject)
        for namespace, kind, subject in plan.others.values()
        if kind in (Kind.RETRACT, Kind.UNDO, Kind.SPEND) and subject not in plan.memories and subject not in plan.others
    ]
    events.append(transaction, [*restated, *refusals])


def _restated_refusals(database: Queryable, plan: _Plan) -> Iterator[NewEvent]:
    """A refusal that loses its words still stands, as long as its decision is on record and could be approved."""
    refused = [seq for seq, (_, kind, _) in plan.others.items() if kind is Kind.REFUSE]
    for change in change_log.changes(database, min(refused) - 1) if refused else ():
        if change.id in refused and change.stands and audit_log.is_kept(database, str(change.decision_id)):
            kept = change.model_dump(include={"decision_id", "memory_id", "led_to"})
            body = events.as_body(**kept, by=change.by and "erasure", reason="")
            yield NewEvent(Kind.REFUSE, change.namespace, body, plan.others[change.id][2])


def finish_interrupted(store: Store) -> str | None:
    """Cleans up after erasures that a kill or a fault cut short, and says what the database did not give up."""
    unfinished = _unfinished(store)
    left = _clean_up(store, unfinished)
    if unfinished:
        _interrupted.setdefault(store, set()).update(*unfinished.values())
    return left


def was_interrupted(store: Store) -> bool:
    return store in _interrupted


def _unfinished(store: Store) -> dict[str, list[int]]:
    stored = settings.read(store.database)
    return {name: json.loads(seqs) for name, seqs in stored.items() if name.startswith(_UNFINISHED)}


def _clean_up(
    store: Store, unfinished: dict[str, list[int]], changed: Collection[str] = (), held: float = 0
) -> str | None:
    """Removes what committed erasures left in this process, in the files and in Chroma.

    `held` is how long their transaction held up other writers.
    """
    if changed or unfinished:  # Another eraser may have cleaned the files already, but not this process.
        store.let_go_of(changed)
    if not unfinished:
        return None
    began = time.monotonic()
    try:
        store.database.compact()
        left = scrubbing.scrub(store.database)
        if store.database.folder:  # Nobody can write while a file is rewritten.
            held += time.monotonic() - began
    finally:
        store.vectors.forget([seq for seqs in unfinished.values() for seq in seqs])
    with store.database.write() as transaction:
        settings.remove(transaction, unfinished)
        traffic.note_hold(transaction, held)
    return left
