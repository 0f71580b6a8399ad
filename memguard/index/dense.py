"""The vector index of a namespace, as an exact scan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from memguard.index.growing import Growing
from memguard.models import Vectors


class VectorIndex(Protocol):
    def extend(self, seqs: Sequence[int], vectors: Sequence[Vectors]) -> None:
        """Fills the next slots: for each, its ledger position and the vectors of its chunks."""

    def scores(self, query: Vectors) -> tuple[Vectors, NDArray[np.float32]]:
        """The cosine of each slot's best chunk, and the cosine of every chunk."""

    def best_chunk(self, slot: int, chunk_scores: NDArray[np.float32]) -> int: ...


class ExactIndex:
    def __init__(self) -> None:
        self._rows = Growing(np.float32)
        self._first_row = Growing(np.int64)

    def extend(self, seqs: Sequence[int], vectors: Sequence[Vectors]) -> None:  # noqa: ARG002
        if vectors:
            counts = [len(chunks) for chunks in vectors]
            self._first_row.extend(len(self._rows) + np.cumsum([0, *counts[:-1]]))
            self._rows.extend(np.concatenate(vectors))

    def scores(self, query: Vectors) -> tuple[Vectors, NDArray[np.float32]]:
        # Not `@`: BLAS wakes threads that then spin against the models' own.
        by_chunk = np.einsum("nd,d->n", self._rows.view, query)
        if len(self._rows) == len(self._first_row):
            return by_chunk, by_chunk
        return np.maximum.reduceat(by_chunk, self._first_row.view), by_chunk

    def best_chunk(self, slot: int, chunk_scores: NDArray[np.float32]) -> int:
        first = self._first_row.view
        end = first[slot + 1] if slot + 1 < len(first) else len(chunk_scores)
        return int(chunk_scores[first[slot] : end].argmax())
