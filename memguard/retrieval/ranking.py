"""Picks the best rows of an array of scores without sorting it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from memguard.index.lexical import Slots

Mask = NDArray[np.bool_]
Scores = NDArray[np.floating]
_STRIDE = 17  # A prime, so that the sample does not fall in step with speakers who take turns.
_FEW = 2_000


def best(scores: Scores, allowed: Mask, count: int) -> list[int]:
    """The `count` allowed rows that score highest, best first. Of equals, the earlier comes first."""
    if len(scores) > _FEW:
        allowed = allowed & (scores >= _sampled(scores, allowed, count))
    [rows] = allowed.nonzero()
    if len(rows) > count:
        rows = rows[scores[rows] >= _at_rank(scores[rows], count)]
    found: list[int] = rows[(-scores[rows]).argsort(kind="stable")[:count]].tolist()
    return found


def leading(scores: Scores, allowed: Mask, count: int) -> Slots:
    """Roughly the best `count` allowed rows, in no order; all of them where there are no more than that."""
    if len(scores) > count:
        allowed = allowed & (scores >= _sampled(scores, allowed, count // _STRIDE + 1))
    return allowed.nonzero()[0]


def _sampled(scores: Scores, allowed: Mask, rank: int) -> float:
    """The score at a rank within a sample. At least that many rows reach it, and about _STRIDE times as many."""
    sample = scores[::_STRIDE][allowed[::_STRIDE]]
    return _at_rank(sample, rank) if len(sample) > rank else -np.inf


def _at_rank(copy: Scores, rank: int) -> float:
    copy.partition(-rank)
    return float(copy[-rank])
