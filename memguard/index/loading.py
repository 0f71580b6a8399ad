"""Fills a namespace from storage."""

from __future__ import annotations

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from memguard.errors import MemGuardError, StoreError
from memguard.grants import Overrule, Verification
from memguard.index.deriving import entry_from, reading_version, with_reading
from memguard.index.documents import SYNCED, document_id
from memguard.index.namespace import Namespace
from memguard.memory import Memory
from memguard.models import across_cores
from memguard.reading.embedding import Embedder
from memguard.reading.reader import Reader
from memguard.storage import derived, events
from memguard.storage.database import Database
from memguard.storage.events import Derived, Event, Kind


@dataclass(frozen=True, slots=True)
class Source:
    """What a namespace is filled from. `key` is the store's own."""

    database: Database
    embedder: Embedder
    reader: Reader
    key: bytes


def fill(space: Namespace, source: Source, upto: int, generation: str) -> None:
    """Applies the namespace's events after `space.position`, up to `upto`. The caller then moves its position."""
    try:
        for page in events.pages(source.database, space.name, space.position, upto):
            if page and events.position_and_generation(source.database)[1] != generation:
                raise StoreError("The store was reindexed during this call. Try again.")
            _apply(space, source, page)
    except MemGuardError:
        raise
    except (ValueError, TypeError):
        raise StoreError(f"The namespace {space.name!r} holds a damaged record. Restore a backup.") from None


def _apply(space: Namespace, source: Source, page: list[Event]) -> None:
    with collector_paused():
        added = [(event, Memory.model_validate_json(event.body)) for event in page if event.kind is Kind.ADD]
    readings = _current_readings(source, added)
    with collector_paused():
        built = [entry_from(event, memory, own) for (event, memory), own in zip(added, readings, strict=True)]
        space.extend([entry for entry, _ in built], [vectors for _, vectors in built])
    space.grants.documents |= {m.id: document_id(source.key, m.text) for _, m in added if SYNCED in m.metadata}
    for event in page:
        match event.kind:
            case Kind.RETRACT:
                space.retract(event.subject or 0)
            case Kind.VERIFY:
                space.grants.verifications[event.seq] = Verification(**json.loads(event.body), id=event.seq)
            case Kind.OVERRULE:
                space.grants.overrules[event.seq] = Overrule(**json.loads(event.body), id=event.seq)
            case Kind.SPEND | Kind.UNDO:
                space.grants.drop(event.subject or 0)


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
