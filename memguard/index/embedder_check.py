"""Keeps the vectors of two embedders from mixing. A name proves little: a model can change and keep it."""

from __future__ import annotations

import json
from collections.abc import Mapping

import numpy as np

from memguard.errors import StoreError
from memguard.index.chunks import chunk_text
from memguard.memory import Memory
from memguard.models import Vectors
from memguard.reading.embedding import Embedder
from memguard.storage import derived
from memguard.storage.database import Queryable

PROBE = "The library by the harbour opens at nine, except on public holidays."
_SAME_MODEL = 0.95  # A quantised model's vectors differ a little between processors.


def describe(embedder: Embedder, probe: Vectors) -> dict[str, str]:
    """What a store remembers of its embedder. `probe` is its vector of PROBE."""
    return {
        "embedder": embedder.name,
        "embedder_loads_by_name": "yes" if embedder.loads_by_name else "no",
        "width": str(len(probe)),
        "probe": probe.astype("<f2").tobytes().hex(),
    }


def compare_with_settings(stored: Mapping[str, str], embedder: Embedder, probe: Vectors) -> None:
    if "embedder" in stored and (stored["embedder"], stored["width"]) != (embedder.name, str(len(probe))):
        raise StoreError(
            f"This store's vectors come from {stored['embedder']} ({stored['width']} wide), "
            f"not {embedder.name} ({len(probe)}). Open it with that embedder, or run `memguard reindex`."
        )
    if "probe" in stored:
        _compare(bytes.fromhex(stored["probe"]), probe, embedder)


def compare_with_memory(database: Queryable, embedder: Embedder) -> None:
    """Embeds the oldest memory again."""
    if oldest := derived.first(database):
        body, own = oldest
        [vector] = embedder.embed([chunk_text(Memory.model_validate_json(body), json.loads(own.chunks)[0])])
        _compare(own.chunk_vectors, vector, embedder)


def _compare(stored: bytes, vector: Vectors, embedder: Embedder) -> None:
    if np.frombuffer(stored, "<f2", len(vector)) @ vector < _SAME_MODEL:
        raise StoreError(
            f"{embedder.name} no longer gives the vectors that the store holds. "
            "Open the store with the model that wrote it, or run `memguard reindex`."
        )
