"""The evidence lane: lexical and dense scores, fused."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from memguard.gate.inputs import Signals
from memguard.index.namespace import Namespace
from memguard.models import Vectors
from memguard.retrieval.query import Found, Query
from memguard.words import terms

_POOL = 16
_RELATED = 0.2  # Below this cosine, a memory that shares no word with the request is not evidence.


def find_evidence(spaces: Sequence[Namespace], query: Query, vector: Vectors) -> list[Found]:
    """More candidates than `k`, best first, for the later steps to reorder."""
    spaces = [space for space in spaces if space.entries]
    if not spaces:
        return []
    words = terms(query.text)
    scanned = [space.dense.scores(vector) for space in spaces]
    dense = np.concatenate([by_slot for by_slot, _ in scanned])
    lexical = np.concatenate([space.lexical.scores(words) for space in spaces])
    visible = np.concatenate([space.visible(query.caller, query.as_of) for space in spaces])
    fused = _standardised(dense, 0.08) + _standardised(lexical, 1.0)
    eligible = np.flatnonzero(visible & ((dense >= _RELATED) | (lexical > 0)))
    if len(eligible) > (pool := query.k + _POOL):
        eligible = eligible[np.argpartition(-fused[eligible], pool)[:pool]]

    starts = np.cumsum([0, *(len(space.entries) for space in spaces)])
    found = []
    for row in sorted(eligible, key=lambda row: (-fused[row], row)):
        which = int(np.searchsorted(starts, row, side="right")) - 1
        space = spaces[which]
        entry = space.entries[row - starts[which]]
        signals = Signals(lexical=float(lexical[row]), dense=float(dense[row]), fused=float(fused[row]))
        if len(entry.chunks) > 1:
            signals.focus = entry.chunks[space.dense.best_chunk(entry.slot, scanned[which][1])]
        found.append(Found(space, entry, signals))
    return found


def _standardised(scores: Vectors, least_spread: float) -> Vectors:
    """The floor on the spread keeps a store of two memories from blowing a small difference up."""
    standard: Vectors = (scores - scores.mean()) / max(float(scores.std()), least_spread)
    return standard
