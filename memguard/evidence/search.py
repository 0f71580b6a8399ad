"""Searches by lexical and dense scores, fused."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memguard.arrays import Flags, best
from memguard.evidence.hit import Hit
from memguard.evidence.question import Question
from memguard.evidence.turn_scores import closeness, nearby_words, turn_scores
from memguard.index.columns import NOBODY
from memguard.index.forgetting import forgotten
from memguard.index.namespace import Namespace
from memguard.models import Vectors
from memguard.request import Request
from memguard.storage.vectors import Wanted
from memguard.words import terms

_POOL = 16
_LEAST_NOTES = 6  # However many turns match better, these few notes are still asked whether they answer.
_HINTED = 10
_RELATED = 0.2  # Below this cosine, a memory that shares no word with the request is not evidence.


class _Search:
    """One request's scores for every memory of the namespaces, which stand end to end in each array."""

    def __init__(self, spaces: Sequence[Namespace], request: Request, question: Question, vector: Vectors) -> None:
        self._spaces, self._request, self._question = spaces, request, question
        self._starts = [0, *accumulate(len(space.entries) for space in spaces)]
        words = terms(request.text)
        self._hits = [space.lexical.hits(words) for space in spaces]
        wanted = [
            Wanted(request.k + _POOL, hits.total(), _visible(space, request))
            for space, hits in zip(spaces, self._hits, strict=True)
        ]
        self._scanned = [space.dense.scores(vector, own) for space, own in zip(spaces, wanted, strict=True)]
        self._dense = _joined([by_slot for by_slot, _ in self._scanned])
        self._lexical = _joined([own.lexical for own in wanted])
        self._visible = _joined([own.visible for own in wanted])
        self._standard_dense = _standardised(self._dense, 0.08)
        self._fused = self._standard_dense + _standardised(self._lexical, 1.0)

    def candidates(self) -> list[Hit]:
        """The plain fusion decides which places go to notes and which to turns. Turns then compete among themselves."""
        pool = self._request.k + _POOL
        related = self._visible & ((self._dense >= _RELATED) | (self._lexical > 0))
        spoken = _joined([space.conversations.speakers.view != NOBODY for space in self._spaces])
        places = best(self._fused, related, pool)
        if not spoken.any():
            return self._found([*places, *self._hinted(self._fused, places)], self._fused)
        scores, in_context = self._as_turns()
        notes = np.flatnonzero(~spoken)
        scores[notes] = self._fused[notes]
        turns = best(scores, spoken & self._visible & (related | in_context), pool)
        rows = [turns.pop(0) if spoken[row] else row for row in places]
        rows += turns[: pool - len(rows)]
        rows += [row for row in notes[best(scores[notes], related[notes], _LEAST_NOTES)].tolist() if row not in rows]
        return self._found([*rows, *self._hinted(scores, rows)], scores)

    def _as_turns(self) -> tuple[Vectors, Flags]:
        """Each memory's score as a turn, and whether its neighbours or its date alone make it evidence."""
        question, own, spread = self._question, [], []
        seen = self._split(self._visible)
        for space, hits, visible in zip(self._spaces, self._hits, seen, strict=True):
            about = hits.only(question.terms)
            own.append(about.total())
            spread.append(nearby_words(space.conversations, about, visible))
        nearby = _joined(spread)
        in_context = nearby > 0
        timely = np.zeros(0, dtype=np.float32)
        if question.period:
            timely = _joined([closeness(question.period, space.clock_times.view) for space in self._spaces])
            in_context |= timely > 1
        standard = (self._standard_dense, _standardised(_joined(own), 1.0), _standardised(nearby, 1.0), timely)
        parts = zip(self._spaces, *map(self._split, standard), seen, strict=True)
        return _joined([turn_scores(space, question, *arrays) for space, *arrays in parts]), in_context

    def _hinted(self, scores: Vectors, taken: list[int]) -> list[int]:
        """Memories that speak of the attribute in other words than the request's: the likeliest, and the latest."""
        if (attribute := self._question.attribute) is None:
            return []
        hints = _joined([space.lexical.scores(sorted(attribute.hint_terms)) for space in self._spaces])
        allowed = self._visible.copy()
        if names := self._question.speakers[:1]:
            talks = [space.conversations for space in self._spaces]
            allowed &= _joined([t.speakers.view == t.speaker_numbers.get(names[0], -2) for t in talks])
        allowed[taken] = False
        likeliest = best(scores + _standardised(hints, 1.0), allowed & (hints > 0), _HINTED)
        allowed[likeliest] = False
        times = _joined([space.times.view for space in self._spaces])
        latest = best(times, allowed & (hints > 0) & (self._dense >= _RELATED), _HINTED // 2)
        allowed[latest] = False
        landmarks = _joined([space.lexical.scores(self._question.landmark) for space in self._spaces])
        return [*likeliest, *latest, *best(landmarks, allowed & (landmarks > 0), _HINTED // 2)]

    def _split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        if len(self._spaces) == 1:
            return [values]
        return [values[start:end] for start, end in pairwise(self._starts)]

    def _found(self, rows: list[int], scores: Vectors) -> list[Hit]:
        found = []
        columns = (own.take(rows).tolist() for own in (self._lexical, self._dense, scores))
        for row, lexical, dense, fused in zip(rows, *columns, strict=True):
            which = bisect(self._starts, row) - 1
            space = self._spaces[which]
            entry, focus = space.entries[row - self._starts[which]], None
            if len(entry.chunks) > 1:
                focus = entry.chunks[space.dense.best_chunk(entry.slot, self._scanned[which][1])]
            found.append(Hit(entry, lexical, dense, fused, focus))
        return found


def search(spaces: Sequence[Namespace], request: Request, question: Question, vector: Vectors) -> list[Hit]:
    """More candidates than `k`, best first, for the later steps to reorder."""
    spaces = [space for space in spaces if space.entries]
    return _Search(spaces, request, question, vector).candidates() if spaces else []


def _visible(space: Namespace, request: Request) -> Flags:
    visible = space.visible(request.caller, request.as_of)
    visible[[entry.slot for entry in forgotten(space, request.now, request.caller)]] = False
    return visible


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _standardised(scores: Vectors, least_spread: float) -> Vectors:
    """The floor on the spread keeps a store of two memories from blowing a small difference up."""
    standard: Vectors = scores - float(scores.sum()) / len(scores)
    standard /= max(math.sqrt(np.einsum("n,n->", standard, standard) / len(scores)), least_spread)
    return standard
