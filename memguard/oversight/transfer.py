"""Writes a store to a file of JSON lines, and restores one into any store. docs/importing.md gives the format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from memguard.audit import log
from memguard.errors import InputError
from memguard.index.grants import Overrule
from memguard.ledger import chain, events
from memguard.ledger.database import Reading, Transaction
from memguard.ledger.events import Kind, NewEvent
from memguard.memory import Memory
from memguard.oversight.saving import replacing
from memguard.policy import Policy
from memguard.store import writing
from memguard.store.deriving import Progress, derive
from memguard.store.history import erased_links
from memguard.store.store import Store
from memguard.validation import Frozen, Moment, Name, checked_name

FORMAT = 1
MARK = "memguard_export"


class Header(Frozen):
    memguard_export: int
    preset: Literal["default", "multilingual"]


class Added(Frozen):
    event: Literal["add"]
    at: Moment
    memory: Memory
    replaces: Name | None = None
    """It differs from `supersedes` where that names a memory that has been erased."""


class Outdated(Frozen):
    """A memory whose replacement was erased, and which must not become current again."""

    event: Literal["outdated"]
    at: Moment
    namespace: Name
    memory_id: Name


class Retracted(Frozen):
    event: Literal["retract"]
    at: Moment
    namespace: Name
    memory_id: Name
    reason: str | None = None


class Overruled(Frozen):
    event: Literal["overrule"]
    at: Moment
    namespace: Name
    overrule: Overrule


class Published(Frozen):
    event: Literal["policy"]
    at: Moment
    policy: Policy
    by: Name
    reason: str = ""


class End(Frozen):
    """Shows that the file was not cut short, which could lose a retraction or a rule."""

    event: Literal["end"]
    events: int


AboutMemory = Retracted | Outdated | Overruled
Change = AboutMemory | Published


@dataclass(frozen=True)
class History:
    """What an export holds besides its memories."""

    preset: Literal["default", "multilingual"]
    added: dict[tuple[str, str], Added]
    changes: tuple[Change, ...]


def export(store: Store, path: str | os.PathLike[str], namespace: str | None) -> int:
    """Returns the number of memories. The file appears whole or not at all, and only its owner can read it."""
    names = events.namespaces(store.database)
    if namespace is not None and checked_name(namespace, "namespace") not in names:
        raise InputError(f"The namespace {namespace!r} holds no memories. Check its name.")
    target = Path(path).expanduser()
    _refuse_to_overwrite(target)
    lines = _lines(store.database, [*names, events.STORE_WIDE] if namespace is None else [namespace])
    memories = count = 0
    with replacing(target) as file:
        print(json.dumps({MARK: FORMAT, "preset": events.settings(store.database).get("preset", "default")}), file=file)
        for line in lines:
            print(events.as_body(**line), file=file)
            memories, count = memories + (line["event"] == Kind.ADD), count + 1
        print(json.dumps({"event": "end", "events": count}), file=file, flush=True)
        os.fsync(file.fileno())
    return memories


def _refuse_to_overwrite(target: Path) -> None:
    """Only an earlier export or an empty file is replaced: the path could be the store's own database."""
    start = f'{{"{MARK}"'.encode()
    try:
        if not target.exists():
            return
        if target.is_file():
            with target.open("rb") as file:
                if file.read(len(start)) in (start, b""):
                    return
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Name another file.") from None
    raise InputError(f"{target} exists and is not an earlier export. Name another file.")


def _lines(database: Reading, names: Sequence[str]) -> Iterator[dict[str, object]]:
    upto, now = events.position(database), datetime.now(UTC)
    undone = events.subjects(database, Kind.UNDO, 0)
    erased = {link.seq: link for link in erased_links(database)}

    def surviving(seq: int | None) -> int | None:
        while seq in erased:
            seq = erased[seq].replaces
        return seq

    ended = {surviving(link.seq): link.recorded_at for link in reversed(erased.values()) if not link.retracted}
    policy: list[dict[str, object]] = []
    for name in names:
        query = "SELECT seq, memory_id FROM event_bodies WHERE namespace = ? AND memory_id IS NOT NULL AND seq <= ?"
        ids: dict[int | None, str] = dict(database.read(query, (name, upto)))
        for event in (event for page in events.pages(database, name, 0, upto) for event in page):
            body, line = json.loads(event.body), {"event": event.kind, "at": event.at}
            if event.kind is Kind.ADD:
                yield {**line, "memory": {**body, "namespace": name}, "replaces": ids.get(surviving(event.subject))}
                if event.seq in ended:
                    yield {"event": "outdated", "at": ended[event.seq], "namespace": name, "memory_id": body["id"]}
            elif event.kind is Kind.RETRACT and event.subject in ids:
                yield {**line, "namespace": name, "memory_id": ids[event.subject], "reason": body.get("reason")}
            elif event.kind is Kind.OVERRULE and event.subject in ids and event.seq not in undone:
                if (Overrule(**body).expires_at or datetime.max.replace(tzinfo=UTC)) > now:
                    yield {**line, "namespace": name, "overrule": body}
            elif event.kind is Kind.POLICY and event.seq not in undone:
                policy = [{**line, **body}]
    yield from policy


def restore(store: Store, memories: Sequence[Memory], history: History, progress: Progress | None) -> list[Change]:
    """Adds `memories` and the changes that the store lacks, in one transaction. Returns those changes."""
    derived = derive(memories, store.embedder, store.reader, progress)
    added = [history.added[memory.namespace, memory.id] for memory in memories]
    links = [memory.model_copy(update={"supersedes": a.replaces}) for memory, a in zip(memories, added, strict=True)]
    with store.database.write() as transaction:
        start, times = events.position(transaction), [line.at for line in added]
        writing.append(store, transaction, memories, derived, links=links)
        changes = missing_changes(transaction, history)
        for change in changes:
            times += [change.at] * _append(transaction, change)
        _backdate(transaction, start, times)
    with store.reading(sorted({change.namespace for change in changes if isinstance(change, Outdated)})) as spaces:
        for space in spaces:
            space.linked_at = None  # A store that was empty does not look for erasures by itself.
    return changes


def missing_changes(database: Reading, history: History) -> list[Change]:
    """The changes that a store has never had. One that it has undone stays undone, and its own policy stands."""
    return [change for change in history.changes if not _has(database, change)]


def _has(database: Reading, change: Change) -> bool:
    if isinstance(change, Published):
        return bool(database.read("SELECT 1 FROM events WHERE kind = 'policy' LIMIT 1"))
    if isinstance(change, Outdated):
        gone = """SELECT 1 FROM events e WHERE e.subject = ? AND e.kind = 'add'
                  AND NOT EXISTS (SELECT 1 FROM event_bodies b WHERE b.seq = e.seq)"""
        return bool(database.read(gone, [_subject(database, change) or -1]))
    query = "SELECT b.body FROM events e JOIN event_bodies b ON b.seq = e.seq WHERE e.subject = ? AND e.kind = ?"
    bodies = [body for (body,) in database.read(query, (_subject(database, change) or -1, change.event))]
    if isinstance(change, Retracted):
        return bool(bodies)
    return change.overrule in map(Overrule.model_validate_json, bodies)


def subject_of(change: AboutMemory) -> tuple[str, str]:
    """The namespace and id of the memory that a change is about."""
    return change.namespace, change.overrule.memory_id if isinstance(change, Overruled) else change.memory_id


def _subject(database: Reading, change: AboutMemory) -> int | None:
    found = events.find_memory(database, *subject_of(change))
    return found[0] if found else None


def _append(transaction: Transaction, change: Change) -> int:
    """Returns the number of events that it took."""
    if isinstance(change, Published):
        log.keep_policy(transaction, change.policy)
        body = events.as_body(policy=change.policy.model_dump(mode="json"), by=change.by, reason=change.reason)
        return len(events.append(transaction, [NewEvent(Kind.POLICY, events.STORE_WIDE, body)]))
    if (subject := _subject(transaction, change)) is None:
        raise InputError(f"{subject_of(change)[1]!r} was erased during the import. Run it again.")
    if isinstance(change, Outdated):
        # What an erasure leaves of a replacement: its link in the chain, and no content.
        [seq] = events.append(transaction, [NewEvent(Kind.ADD, change.namespace, "{}", subject)])
        transaction.run("DELETE FROM event_bodies WHERE seq = ?", [seq])
        return 1 + len(events.append(transaction, [NewEvent(Kind.ERASE, events.STORE_WIDE, "{}", seq)]))
    if isinstance(change, Retracted):
        body = events.as_body(reason=change.reason)
    else:
        body = change.overrule.model_dump_json(exclude={"id"})
    return len(events.append(transaction, [NewEvent(Kind(change.event), change.namespace, body, subject)]))


def _backdate(transaction: Transaction, start: int, times: Sequence[datetime]) -> None:
    """Gives the events of this transaction their first times: `as_of` and the order of changes rest on them."""
    head = transaction.read("SELECT hash FROM events WHERE seq = ?", [start])
    previous, rows = head[0][0] if head else chain.START, []
    appended = transaction.read("SELECT seq, kind, subject, digest FROM events WHERE seq > ? ORDER BY seq", [start])
    for (seq, *columns), at in zip(appended, map(events.timestamp, times), strict=True):
        previous = chain.link(previous, seq, at, *columns)
        rows.append((at, previous, seq))
    transaction.run_many("UPDATE events SET at = ?, hash = ? WHERE seq = ?", rows)
