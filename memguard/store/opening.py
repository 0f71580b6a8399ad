"""Opens a store with the models that it was written with, unless the caller names others."""

from __future__ import annotations

from memguard.errors import InputError
from memguard.ledger import events
from memguard.ledger.location import Location, open_database
from memguard.reading.reader import reader_for
from memguard.retrieval.embedding import EmbeddingsLike, choose_embedder
from memguard.store.store import Store


def open_store(location: Location, *, preset: str | None, embeddings: EmbeddingsLike, vectors: str | None) -> Store:
    if vectors not in (None, "exact"):
        raise InputError('`vectors` must be "exact".')
    # Checked before the folder is made, so that a bad argument leaves nothing behind.
    reader_for(preset or "default")
    choose_embedder(embeddings, preset or "default")
    database = open_database(location)
    try:
        preset = preset or events.settings(database).get("preset", "default")
        return Store(database, choose_embedder(embeddings, preset), reader_for(preset))
    except BaseException:
        database.close()
        raise
