"""Writes a store to a file of JSON lines, and restores one into any store. docs/importing.md gives the format."""

from __future__ import annotations

import json
import os
import tempfile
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
from memguard.policy import Policy
from memguard.store import writing
from memguard.store.deriving import Progress, derive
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


Change = Retracted | Overruled | Published


@dataclass(frozen=True)
class History:
    """What an export holds besides its memories."""

    preset: Literal["default", "multilingual"]
    recorded: dict[tuple[str, str], datetime]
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
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".memguard-") as folder:
            draft = Path(folder, "export")
            draft.touch(mode=0o600)
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                preset = events.settings(store.database).get("preset", "default")
                print(json.dumps({MARK: FORMAT, "preset": preset}), file=file)
                for line in lines:
                    print(events.as_body(**line), file=file)
                    memories, count = memories + (line["event"] == Kind.ADD), count + 1
                print(json.dumps({"event": "end", "events": count}), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Name a file in a writable folder.") from None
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
    policy: list[dict[str, object]] = []
    for name in names:
        ids: dict[int | None, str] = {}
        for event in (event for page in events.pages(database, name, 0, upto) for event in page):
            body, line = json.loads(event.body), {"event": event.kind, "at": event.at}
            if event.kind is Kind.ADD:
                ids[event.seq] = body["id"]
                yield {**line, "memory": {**body, "namespace": name}}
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
    with store.database.write() as transaction:
        start = events.position(transaction)
        writing.append(store, transaction, memories, derived, after_erasure=True)
        changes = missing_changes(transaction, history)
        for change in changes:
            if isinstance(change, Published):
                log.keep_policy(transaction, change.policy)
        events.append(transaction, [_event(transaction, change) for change in changes])
        times = [history.recorded[memory.namespace, memory.id] for memory in memories]
        _backdate(transaction, start, [*times, *(change.at for change in changes)])
    return changes


def missing_changes(database: Reading, history: History) -> list[Change]:
    """The changes that a store has never had. One that it has undone stays undone, and its own policy stands."""
    return [change for change in history.changes if not _has(database, change)]


def _has(database: Reading, change: Change) -> bool:
    if isinstance(change, Published):
        return bool(database.read("SELECT 1 FROM events WHERE kind = 'policy' LIMIT 1"))
    query = "SELECT b.body FROM events e JOIN event_bodies b ON b.seq = e.seq WHERE e.subject = ? AND e.kind = ?"
    bodies = [body for (body,) in database.read(query, (_subject(database, change) or -1, change.event))]
    if isinstance(change, Retracted):
        return bool(bodies)
    return change.overrule in map(Overrule.model_validate_json, bodies)


def subject_of(change: Retracted | Overruled) -> tuple[str, str]:
    """The namespace and id of the memory that a change is about."""
    return change.namespace, change.memory_id if isinstance(change, Retracted) else change.overrule.memory_id


def _subject(database: Reading, change: Retracted | Overruled) -> int | None:
    found = events.find_memory(database, *subject_of(change))
    return found[0] if found else None


def _event(database: Reading, change: Change) -> NewEvent:
    if isinstance(change, Published):
        body = events.as_body(policy=change.policy.model_dump(mode="json"), by=change.by, reason=change.reason)
        return NewEvent(Kind.POLICY, events.STORE_WIDE, body)
    if (subject := _subject(database, change)) is None:
        raise InputError(f"{subject_of(change)[1]!r} was erased during the import. Run it again.")
    if isinstance(change, Retracted):
        return NewEvent(Kind.RETRACT, change.namespace, events.as_body(reason=change.reason), subject)
    return NewEvent(Kind.OVERRULE, change.namespace, change.overrule.model_dump_json(exclude={"id"}), subject)


def _backdate(transaction: Transaction, start: int, times: Sequence[datetime]) -> None:
    """Gives the events of this transaction their first times: `as_of` and the order of changes rest on them."""
    head = transaction.read("SELECT hash FROM events WHERE seq = ?", [start])
    previous, rows = head[0][0] if head else chain.START, []
    appended = transaction.read("SELECT seq, kind, subject, digest FROM events WHERE seq > ? ORDER BY seq", [start])
    for (seq, *columns), at in zip(appended, map(events.timestamp, times), strict=True):
        previous = chain.link(previous, seq, at, *columns)
        rows.append((at, previous, seq))
    transaction.run_many("UPDATE events SET at = ?, hash = ? WHERE seq = ?", rows)
