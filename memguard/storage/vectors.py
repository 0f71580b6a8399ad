"""The vector index of a namespace, and its exact form."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import simsimd
from numpy.typing import NDArray

from memguard.arrays import Growing
from memguard.models import Vectors


@dataclass(frozen=True, slots=True)
class Wanted:
    """Which scores matter to a search. An approximate index gets those right, and estimates the rest."""

    count: int
    lexical: Vectors
    """For each slot, how well its words match."""
    visible: NDArray[np.bool_]


class VectorIndex(ABC):
    """A slot is a memory, and a row is one of its chunks."""

    def __init__(self) -> None:
        self._first_row = Growing(np.int64)
        self._later_rows = Growing(np.int64)
        self._later_slots = Growing(np.int64)
        self._row_count = 0

    def extend(self, seqs: Sequence[int], chunks: NDArray[np.integer], rows: Vectors) -> None:
        """Fills the next slots. Each has a ledger position, and as many of the rows as it has chunks."""
        starts = self._row_count + np.cumsum(chunks) - chunks
        self._add(seqs, rows)
        for place in np.flatnonzero(chunks > 1).tolist():
            self._later_rows.extend(range(starts[place] + 1, starts[place] + chunks[place]))
            self._later_slots.extend([len(self._first_row) + place] * (chunks[place] - 1))
        self._first_row.extend(starts)
        self._row_count += len(rows)

    def scores(self, query: Vectors, wanted: Wanted | None = None) -> tuple[Vectors, Vectors]:
        """The cosine of each slot's best chunk, and the cosine of every chunk."""
        by_chunk = self._row_scores(query, wanted)
        if self._row_count == len(self._first_row):
            return by_chunk, by_chunk
        by_slot = by_chunk.take(self._first_row.view)
        np.maximum.at(by_slot, self._later_slots.view, by_chunk.take(self._later_rows.view))
        return by_slot, by_chunk

    def best_chunk(self, slot: int, chunk_scores: Vectors) -> int:
        first = self._first_row.view
        end = first[slot + 1] if slot + 1 < len(first) else len(chunk_scores)
        return int(chunk_scores[first[slot] : end].argmax())

    @abstractmethod
    def _add(self, seqs: Sequence[int], rows: Vectors) -> None: ...

    @abstractmethod
    def _row_scores(self, query: Vectors, wanted: Wanted | None) -> Vectors: ...


class ExactIndex(VectorIndex):
    """Scans every vector. A scan waits on memory, so values take one byte each, which moves a cosine by about 0.001."""

    def __init__(self) -> None:
        super().__init__()
        self._rows = Growing(np.int8)
        self._scales = Growing(np.float32)

    def _add(self, seqs: Sequence[int], rows: Vectors) -> None:  # noqa: ARG002
        levels, scales = _as_bytes(rows)
        self._rows.extend(levels)
        self._scales.extend(scales)

    def _row_scores(self, query: Vectors, wanted: Wanted | None) -> Vectors:  # noqa: ARG002
        levels, scale = _as_bytes(query[None])
        # Not `cdist`, which sets the number of threads for every OpenMP library in the process.
        scores = np.array(simsimd.dot(self._rows.view, levels), dtype=np.float32, ndmin=1)
        scores *= self._scales.view
        scores *= scale
        return scores


def _as_bytes(rows: Vectors) -> tuple[NDArray[np.int8], Vectors]:
    scales = np.maximum(np.maximum(rows.max(axis=1), -rows.min(axis=1)), 1e-12) / 127
    levels = rows / scales[:, None]
    return np.rint(levels, out=levels).astype(np.int8), scales


def cosines(rows: Vectors, query: Vectors) -> Vectors:
    # Not `@`: BLAS wakes threads that then spin against the models' own.
    scores: Vectors = np.einsum("nd,d->n", rows, query)
    return scores
