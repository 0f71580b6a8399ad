"""Redoes all that the models made of a store, and rebuilds its vector indexes."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable

import numpy as np

from memguard.errors import StoreError
from memguard.index.deriving import chunk_vectors, derive
from memguard.memory import Memory
from memguard.storage import derived, events, settings
from memguard.storage.chroma.clients import InUseError
from memguard.storage.chroma.index import ChromaIndex
from memguard.storage.chroma.mirror import Mirror
from memguard.storage.database import Queryable
from memguard.storage.events import Derived, Kind
from memguard.store import Store
from memguard.validation import Frozen

_PAGE = 512


class Reindexed(Frozen):
    """What a reindex did."""

    memories: int
    embedder: str
    indexes: tuple[str, ...]
    """Each Chroma that was rebuilt."""
    abandoned: tuple[str, ...]
    """Each Chroma that is no longer used and could not be emptied, so it still holds vectors."""


def reindex(store: Store, progress: Callable[[int, int], object] | None = None) -> Reindexed:
    """Uses the models that `store` was opened with. If it was opened with `vectors=`, only that index is kept."""
    abandoned = [address for address in store.vectors.addresses() if _is_gone(store, address)]
    count, generation = _embed_again(store, progress)
    for address in store.vectors.addresses():
        if address not in abandoned:
            with store.vectors.reaching(address) as mirror:
                mirror.clear()
                mirror.forget()  # Nothing is left to remove, and the ledger is told so.
                if store.vectors.keeps(address):
                    _fill(mirror, generation)
        if not store.vectors.keeps(address):
            store.vectors.abandon(address)
    indexes = tuple(store.vectors.addresses())
    return Reindexed(memories=count, embedder=store.embedder.name, indexes=indexes, abandoned=tuple(abandoned))


def _is_gone(store: Store, address: str) -> bool:
    """Raises, before the slow part, if an index that is needed is out of reach."""
    try:
        with store.vectors.reaching(address) as mirror:
            mirror.client.ping()
    except StoreError as error:
        if store.vectors.keeps(address) or isinstance(error, InUseError):
            raise
        return True
    return False


def _embed_again(store: Store, progress: Callable[[int, int], object] | None) -> tuple[int, str]:
    """Others go on with the old vectors meanwhile. One transaction swaps them all, so a crash mixes nothing."""
    (total, _), models = events.counts(store.database), store.model_settings()
    fresh: dict[int, Derived] = {}

    def catch_up(database: Queryable) -> None:
        while rows := derived.memories_after(database, next(reversed(fresh), 0), _PAGE):
            memories = [_memory(seq, body) for seq, body, _ in rows]
            redone = derive(memories, store.embedder, store.reader, earlier=[stored for _, _, stored in rows])
            fresh.update(zip((seq for seq, _, _ in rows), redone, strict=True))
            if progress:
                progress(len(fresh), max(total, len(fresh)))

    catch_up(store.database)
    generation = secrets.token_hex(8)
    with store.database.write() as transaction:
        catch_up(transaction)
        settings.put(transaction, {**models, "generation": generation})
        return derived.replace_all(transaction, fresh), generation


def _memory(seq: int, body: str) -> Memory:
    try:
        return Memory.model_validate_json(body)
    except ValueError:
        raise StoreError(f"The ledger's event {seq} is damaged. Restore a backup.") from None


def _fill(mirror: Mirror, generation: str) -> None:
    database = mirror.database
    for name in events.namespaces(database):
        index = ChromaIndex(mirror, name, generation)
        for page in events.pages(database, name, 0, events.position(database)):
            if added := {event.seq: event.derived for event in page if event.kind is Kind.ADD and event.derived}:
                chunks = np.array([len(json.loads(own.chunks)) for own in added.values()])
                index.extend([*added], chunks, chunk_vectors([d.chunk_vectors for d in added.values()], chunks.sum()))
        index.catch_up()
