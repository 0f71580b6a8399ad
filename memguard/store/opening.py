"""Opens a store with the models that it was written with, unless the caller names others."""

from __future__ import annotations

from memguard.ledger import events
from memguard.ledger.location import Location, is_postgres, open_database
from memguard.reading.reader import reader_for
from memguard.retrieval.embedding import EmbeddingsLike, choose_embedder
from memguard.store.store import Store
from memguard.store.vectors import check_choice


def open_store(location: Location, *, preset: str | None, embeddings: EmbeddingsLike, vectors: str | None) -> Store:
    # Checked before the folder is made, so that a bad argument leaves nothing behind.
    check_choice(vectors, shared=is_postgres(location))
    reader_for(preset or "default")
    choose_embedder(embeddings, preset or "default")
    database = open_database(location)
    try:
        settings = events.settings(database)
        written_with = settings.get("preset", "default")
        preset = preset or written_with
        if embeddings is None and preset == written_with and settings.get("embedder_loads_by_name") == "yes":
            embeddings = settings["embedder"]
        return Store(database, choose_embedder(embeddings, preset), reader_for(preset), vectors)
    except BaseException:
        database.close()
        raise
