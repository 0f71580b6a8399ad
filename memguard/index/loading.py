"""Fills a namespace from storage."""

from __future__ import annotations

import gc
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby, takewhile

from memguard.errors import MemGuardError, StoreError
from memguard.giving_way import Pace, paced
from memguard.grants import Overrule, Verification
from memguard.index.columns import VERSION, Columns
from memguard.index.deriving import chunk_vectors, entry_from, reading_version, with_reading
from memguard.index.documents import SYNCED, document_id
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.memory import Memory
from memguard.models import across_cores
from memguard.reading.embedding import Embedder
from memguard.reading.reader import Reader
from memguard.storage import derived, events, packs
from memguard.storage.database import Database, Row
from memguard.storage.events import KIND, READER, SEQ, VECTORS, Derived, Event, Kind

FEWEST_PACKED, MOST_PACKED = 512, 1_024


@dataclass(frozen=True, slots=True)
class Source:
    """What a namespace is filled from. `key` is the store's own."""

    database: Database
    embedder: Embedder
    reader: Reader
    key: bytes


def fill(space: Namespace, source: Source, upto: int, generation: str) -> None:
    """Applies the namespace's events after `space.position`, up to `upto`. The caller then moves its position."""
    rows: list[Row] = []
    pace = Pace()
    with collector_paused():
        for page in events.rows(source.database, space.name, space.position, upto):
            if rows:
                pace()
            if page and events.generation(source.database) != generation:
                raise StoreError("The store was reindexed during this call. Try again.")
            rows += page
    try:
        _add(space, source, [row for row in rows if row[KIND] == "add"], _stamp(source, generation))
        for row in rows:
            if row[KIND] != "add":
                _apply(space, events.parsed(row))
    except MemGuardError:
        raise
    except (ValueError, TypeError):
        raise StoreError(f"The namespace {space.name!r} holds a damaged record. Restore a backup.") from None


def pack(space: Namespace, source: Source, seqs: Sequence[int], generation: str) -> None:
    """Stores the columns of a run of memories that came in too few at a time for `fill` to do so."""
    held = (space.by_seq[seq] for seq in seqs if seq in space.by_seq)
    # No pack holds an unread memory. One that follows it keeps each later write from trying the same run again.
    runs = [list(run) for unread, run in groupby(held, lambda entry: entry.reading.unread) if not unread]
    for entries in runs[-1:]:
        columns = Columns.of(entries, space.conversations.speakers_called)
        _save(space, source, entries, columns, _stamp(source, generation))


def _stamp(source: Source, generation: str) -> str:
    """A pack with any other was made by other code, or from other readings."""
    return f"{VERSION} {reading_version(source.reader)} {generation}"


def _add(space: Namespace, source: Source, rows: list[Row], stamp: str) -> None:
    stored: dict[int, bytes] = {}
    if len(rows) >= FEWEST_PACKED:
        stored = packs.within(source.database, space.name, stamp, rows[0][SEQ], rows[-1][SEQ])
    start, version, pace = 0, reading_version(source.reader), Pace()
    while start < len(rows):
        if start:
            pace()
        with collector_paused():
            columns = Columns.from_bytes(body) if (body := stored.pop(rows[start][SEQ], None)) else None
            run = rows[start : start + (len(columns) if columns else MOST_PACKED)]
            if columns and columns.rows["seq"].tolist() == [row[SEQ] for row in run if row[READER] == version]:
                _extend(space, source, columns, run, run)
                start += len(run)
                continue
        run = list(takewhile(lambda row: row[SEQ] not in stored, run))
        entries = _entries(source, run)
        with collector_paused():
            columns = Columns.of(entries, space.conversations.speakers_called)
            _extend(space, source, columns, entries, run)
        if len(run) >= FEWEST_PACKED:
            _save(space, source, entries, columns, stamp)
        start += len(run)


def _extend(space: Namespace, source: Source, columns: Columns, held: list[Entry] | list[Row], rows: list[Row]) -> None:
    vectors = chunk_vectors([row[VECTORS] for row in rows], columns.rows["chunks"].sum())
    memories = [entry.memory for entry in space.extend(columns, held, vectors)]
    space.grants.documents |= {m.id: document_id(source.key, m.text) for m in memories if SYNCED in m.metadata}


def _save(space: Namespace, source: Source, entries: Sequence[Entry], columns: Columns, stamp: str) -> None:
    if any(entry.reading.unread for entry in entries):  # The next load reads it again.
        return
    # A pack only saves time, so a store that cannot be written to just now is still loaded.
    with suppress(StoreError), source.database.write() as transaction:
        packs.save(transaction, space.name, stamp, [entry.seq for entry in entries], columns.as_bytes())


def _apply(space: Namespace, event: Event) -> None:
    match event.kind:
        case Kind.RETRACT:
            space.retract(event.subject or 0)
        case Kind.VERIFY:
            space.grants.verifications[event.seq] = Verification(**json.loads(event.body), id=event.seq)
        case Kind.OVERRULE:
            space.grants.overrules[event.seq] = Overrule(**json.loads(event.body), id=event.seq)
        case Kind.SPEND | Kind.UNDO:
            space.grants.drop(event.subject or 0)


def _entries(source: Source, rows: list[Row]) -> list[Entry]:
    with collector_paused():
        added = [(event, Memory.model_validate_json(event.body)) for event in map(events.parsed, paced(rows))]
    readings = _current_readings(source, added)
    with collector_paused():
        return [entry_from(event, memory, own) for (event, memory), own in paced(zip(added, readings, strict=True))]


def _current_readings(source: Source, added: list[tuple[Event, Memory]]) -> list[Derived]:
    """Readings made by another version of the reader are redone and saved."""
    current = []
    for event, memory in added:
        if event.derived is None:
            raise StoreError(f"The memory {memory.id!r} has lost its vectors. Run `memguard reindex`.")
        current.append(event.derived)
    version = reading_version(source.reader)
    if old := [place for place, own in enumerate(current) if own.reader != version]:
        models = source.embedder, source.reader
        redone = across_cores(lambda place: with_reading(current[place], added[place][1], *models), old)
        for place, own in zip(old, redone, strict=True):
            current[place] = own
        with source.database.write() as transaction:
            derived.save_readings(transaction, {added[place][0].seq: current[place] for place in old})
    return current


@contextmanager
def collector_paused() -> Iterator[None]:
    """A load makes no garbage, but each collection that it sets off stops every thread to look for some."""
    if not gc.isenabled():  # Whoever turned it off, another thread perhaps, turns it on again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
