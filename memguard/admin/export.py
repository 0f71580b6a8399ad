"""Writes a store to a file of JSON lines, and restores one into any store. docs/importing.md gives the format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from memguard import writing
from memguard.admin.files import replacing
from memguard.errors import InputError
from memguard.export_format import (
    FORMAT,
    MARK,
    AboutMemory,
    Change,
    History,
    Outdated,
    Published,
    Retracted,
    subject_of,
)
from memguard.grants import Overrule
from memguard.index.deriving import LOST_READING, NO_READING, Progress, derive, may_have_withheld
from memguard.memory import Memory
from memguard.storage import erasure_notices, events, policies, settings
from memguard.storage.database import Queryable, Transaction
from memguard.storage.events import Kind, NewEvent
from memguard.store import Store
from memguard.validation import checked_name
from memguard.working_ahead import work_ahead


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
        print(json.dumps({MARK: FORMAT, "preset": settings.read(store.database).get("preset", "default")}), file=file)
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


def _lines(database: Queryable, names: Sequence[str]) -> Iterator[dict[str, object]]:
    upto, now = events.position(database), datetime.now(UTC)
    undone = events.subjects(database, Kind.UNDO, 0)
    erased = {link.seq: link for link in events.erased_links(database)}

    def surviving(seq: int | None) -> int | None:
        while seq in erased:
            seq = erased[seq].replaces
        return seq

    ended = {surviving(link.seq): link.recorded_at for link in reversed(erased.values()) if not link.retracted}
    policy: list[dict[str, object]] = []
    for name in names:
        ids = events.memory_ids(database, name, upto)
        for event in (event for page in events.pages(database, name, 0, upto) for event in page):
            body, line = json.loads(event.body), {"event": event.kind, "at": event.at}
            if event.kind is Kind.ADD:
                line |= {"memory": {**body, "namespace": name}, "replaces": ids.get(surviving(event.subject))}
                yield {**line, "withheld": may_have_withheld(event.derived.reading if event.derived else LOST_READING)}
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
    store.check_embedder()
    added = [history.added[memory.key] for memory in memories]
    earlier = [LOST_READING if line.withheld else NO_READING for line in added]
    derived = derive(memories, store.embedder, store.reader, progress, earlier=earlier)
    links = [memory.model_copy(update={"supersedes": a.replaces}) for memory, a in zip(memories, added, strict=True)]
    with store.database.write() as transaction:
        start, times = events.position(transaction), [line.at for line in added]
        writing.append(store, transaction, memories, derived, links=links)
        changes = missing_changes(transaction, history)
        for change in changes:
            _append(transaction, change, store.key)
            times += [change.at] * (events.position(transaction) - start - len(times))
        events.backdate(transaction, start, times)
    work_ahead(store, memories)
    return changes


def missing_changes(database: Queryable, history: History) -> list[Change]:
    """The changes that a store has never had. One that it has undone stays undone, and its own policy stands."""
    return [change for change in history.changes if not _has(database, change)]


def _has(database: Queryable, change: Change) -> bool:
    if isinstance(change, Published):
        return bool(events.changes(database, Kind.POLICY))
    subject = _subject(database, change) or -1
    if isinstance(change, Outdated):
        return any(link.replaces == subject for link in events.erased_links(database))
    bodies = events.bodies_about(database, subject, Kind(change.event))
    return (
        bool(bodies) if isinstance(change, Retracted) else change.overrule in map(Overrule.model_validate_json, bodies)
    )


def _subject(database: Queryable, change: AboutMemory) -> int | None:
    found = events.find_memory(database, *subject_of(change))
    return found[0] if found else None


def _append(transaction: Transaction, change: Change, key: bytes) -> None:
    if isinstance(change, Published):
        policies.keep(transaction, change.policy)
        body = events.as_body(policy=change.policy.model_dump(mode="json"), by=change.by, reason=change.reason)
        events.append(transaction, [NewEvent(Kind.POLICY, events.STORE_WIDE, body)])
    elif (subject := _subject(transaction, change)) is None:
        raise InputError(f"{subject_of(change)[1]!r} was erased during the import. Run it again.")
    elif isinstance(change, Outdated):
        events.mark_outdated(transaction, change.namespace, subject)
        erasure_notices.announce(transaction, key, [change.namespace], change.namespace)
    else:
        body = (
            events.as_body(reason=change.reason)
            if isinstance(change, Retracted)
            else change.overrule.model_dump_json(exclude={"id"})
        )
        events.append(transaction, [NewEvent(Kind(change.event), change.namespace, body, subject)])
