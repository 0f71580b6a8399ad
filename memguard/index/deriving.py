"""Runs the models over new memories, and converts the results to and from their stored form."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from memguard.errors import StoreError
from memguard.index.chunks import chunk_text, chunks
from memguard.index.entry import Entry
from memguard.index.sketches import sketch, vector_of
from memguard.memory import Memory
from memguard.models import Vectors, across_cores
from memguard.reading.change.claims import claims_as_json
from memguard.reading.embedding import Embedder, default_embedder
from memguard.reading.reader import Reader
from memguard.reading.talk.turns import with_purport
from memguard.reading.talk.weights import weights_version
from memguard.reading.types import Reading
from memguard.storage import events
from memguard.storage.database import Row
from memguard.storage.events import Derived, Event

Progress = Callable[[int], object]
"""Called with the number of memories that have just been read."""

NO_READING = "{}"
LOST_READING = ""
"""Stands for one that may have withheld something."""
_STEP = 512
_HALF = np.dtype("<f2")
_NOTHING_READ = Reading()


def derive(
    memories: Sequence[Memory],
    embedder: Embedder,
    reader: Reader,
    progress: Progress | None = None,
    *,
    earlier: Sequence[str] = (),
) -> list[Derived]:
    """`earlier` holds the stored readings of memories that are not new, or `LOST_READING`."""
    earlier = earlier or [NO_READING] * len(memories)
    derived: list[Derived] = []
    for start in range(0, len(memories), _STEP):
        batch = memories[start : start + _STEP]
        ranges = [chunks(memory) for memory in batch]
        vectors = embedder.embed(
            [chunk_text(m, part) for m, parts in zip(batch, ranges, strict=True) for part in parts]
        )
        pieces = np.split(vectors.astype(_HALF), np.cumsum([len(parts) for parts in ranges])[:-1])
        unread = [
            Derived(json.dumps(parts), own.tobytes(), "", stored, b"")
            for parts, own, stored in zip(ranges, pieces, earlier[start : start + _STEP], strict=True)
        ]
        derived += across_cores(
            lambda pair: with_reading(*pair, embedder, reader), list(zip(unread, batch, strict=True))
        )
        if progress:
            progress(len(batch))
    return derived


def with_reading(derived: Derived, memory: Memory, embedder: Embedder, reader: Reader) -> Derived:
    """What an earlier reading withheld is read in full: the prefilter alone must not release it."""
    reading, vectors = reader.read(memory, thorough=may_have_withheld(derived.reading))
    gist = vector_of(gist_of(derived)) if embedder is default_embedder() else None
    reading, vectors = with_purport(memory, reading, vectors, reader, gist)
    examples = [reader.encoder.encode([text])[0].vector for text in _examples(memory)]
    return replace(
        derived,
        reader="" if reading.unread else reading_version(reader),  # No version, so that each load tries again.
        reading=f"{reading.model_dump_json(exclude_defaults=True)}\n{claims_as_json(memory.text)}",
        passage_vectors=(np.vstack([vectors, *examples]) if examples else vectors).astype(_HALF).tobytes(),
    )


def preview(memory: Memory, embedder: Embedder, reader: Reader) -> Reading:
    """What writing would read. Only a person's turn is worth embedding for that."""
    vector = None
    if memory.said_by and embedder is default_embedder():
        vector = vector_of(sketch(embedder.embed_query(chunk_text(memory, chunks(memory)[0])).astype(_HALF).tobytes()))
    return with_purport(memory, *reader.read(memory), reader, vector)[0]


def reading_version(reader: Reader) -> str:
    """A stored reading of any other version is redone."""
    return f"{reader.version}+{weights_version()}"


def may_have_withheld(stored: str) -> bool:
    try:
        return bool(Reading.model_validate_json(stored.partition("\n")[0]).spans)
    except (ValueError, TypeError):  # Lost or damaged.
        return True


def entry_from(event: Event, memory: Memory, derived: Derived) -> Entry:
    stored, claims, changes, *_ = *derived.reading.split("\n"), "", ""
    reading = _NOTHING_READ if stored == NO_READING else Reading.model_validate_json(stored)
    parts = tuple((start, end) for start, end in json.loads(derived.chunks))
    entry = Entry(event.seq, memory, event.at, reading, None, parts, replaces=event.subject, gist=gist_of(derived))
    if reading.instructions:
        entry.rule_vectors = _vectors(derived.passage_vectors, len(reading.instructions))
    elif examples := _examples(memory):
        vectors = _vectors(derived.passage_vectors, len(reading.passages) + len(examples))
        entry.passage_vectors, entry.example_vectors = np.split(vectors, [len(reading.passages)])
    elif derived.passage_vectors:
        entry.passage_vectors = _vectors(derived.passage_vectors, len(reading.passages))
    entry.claims = () if claims == "[]" else claims
    entry.changes = changes
    if len(parts) == 1:
        entry.sketch = entry.gist
    return entry


def _examples(memory: Memory) -> tuple[str, ...]:
    """Their vectors are stored after those of a note's passages."""
    return (*memory.examples.covers, *memory.examples.not_covers) if memory.examples and not memory.is_turn else ()


def parsed_entry(row: Row) -> Entry:
    """From one of `events.rows`."""
    try:
        event = events.parsed(row)
        return entry_from(event, Memory.model_validate_json(event.body), events.derived_in(row))
    except (ValueError, TypeError):
        raise StoreError(f"The ledger's event {row[events.SEQ]} is damaged. Restore a backup.") from None


def chunk_vectors(stored: Sequence[bytes], chunks: int) -> Vectors:
    """Those of several memories, end to end."""
    return _vectors(b"".join(stored), chunks)


def gist_of(derived: Derived) -> bytes:
    return sketch(derived.chunk_vectors[: len(derived.chunk_vectors) // (derived.chunks.count("[") - 1)])


def _vectors(blob: bytes, rows: int) -> Vectors:
    return np.frombuffer(blob, dtype=_HALF).reshape(rows, -1).astype(np.float32)
