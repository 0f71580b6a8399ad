"""Helpers over numpy arrays: one that grows, and picking the best rows without sorting."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Slots = NDArray[np.intp]
Flags = NDArray[np.bool_]
Scores = NDArray[np.floating]
_STRIDE = 17  # A prime, so that the sample does not fall in step with speakers who take turns.
_FEW = 2_000


class Growing:
    """An array that can be appended to in amortised constant time."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._array: NDArray[Any] = np.zeros(0, dtype=dtype)
        self._size = 0
        self.view = self._array

    def __len__(self) -> int:
        return self._size

    def extend(self, rows: Any) -> None:
        needed = self._size + len(rows)
        if needed > len(self._array):
            grown = np.empty((needed + needed // 2, *np.shape(rows)[1:]), dtype=self._array.dtype)
            if self._size:
                grown[: self._size] = self.view
            self._array = grown
        if len(rows):
            self._array[self._size : needed] = rows
        self._size = needed
        self.view = self._array[:needed]


def best(scores: Scores, allowed: Flags, count: int) -> list[int]:
    """The `count` allowed rows that score highest, best first. Of equals, the earlier comes first."""
    if len(scores) > _FEW:
        allowed = allowed & (scores >= _sampled(scores, allowed, count))
    [rows] = allowed.nonzero()
    if len(rows) > count:
        rows = rows[scores[rows] >= _at_rank(scores[rows], count)]
    found: list[int] = rows[(-scores[rows]).argsort(kind="stable")[:count]].tolist()
    return found


def leading(scores: Scores, allowed: Flags, count: int) -> Slots:
    """Roughly the best `count` allowed rows, in no order; all of them where there are no more than that."""
    if len(scores) > count:
        allowed = allowed & (scores >= _sampled(scores, allowed, count // _STRIDE + 1))
    return allowed.nonzero()[0]


def _sampled(scores: Scores, allowed: Flags, rank: int) -> float:
    """The score at a rank within a sample. At least that many rows reach it, and about _STRIDE times as many."""
    sample = scores[::_STRIDE][allowed[::_STRIDE]]
    return _at_rank(sample, rank) if len(sample) > rank else -np.inf


def _at_rank(copy: Scores, rank: int) -> float:
    copy.partition(-rank)
    return float(copy[-rank])
