"""An incremental BM25 index (Robertson and Zaragoza, 2009), with an IDF that stays positive in tiny stores."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from memguard.index.growing import Growing
from memguard.models import Vectors

K1 = 1.2
B = 0.6
Slots = NDArray[np.intp]
Hits = tuple[Slots, Vectors]
"""The slots that hold one term, and what it adds to the score of each."""


class LexicalIndex:
    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # slot, count, slot, count, ...
        self._lengths = Growing(np.float32)
        self._total_length = 0

    def __contains__(self, term: str) -> bool:
        return term in self._postings

    def extend(self, documents: Iterable[Sequence[str]]) -> None:
        lengths = []
        for slot, terms in enumerate(documents, start=len(self._lengths)):
            for term, count in Counter(terms).items():
                if (posting := self._postings.get(term)) is None:
                    posting = self._postings[term] = array("i")
                posting.extend((slot, count))
            lengths.append(len(terms))
        self._lengths.extend(lengths)
        self._total_length += sum(lengths)

    def idf(self, term: str) -> float:
        holders = len(self._postings.get(term, ())) // 2
        return math.log(1 + (len(self._lengths) - holders + 0.5) / (holders + 0.5))

    def holding_any(self, terms: Iterable[str], among: Slots | None = None) -> Slots:
        if among is not None and not len(among):
            return among
        found = np.zeros(len(self._lengths), dtype=np.bool_)
        for term in terms:
            if term in self._postings:
                found[np.frombuffer(self._postings[term], dtype=np.intc)[::2]] = True
        return np.flatnonzero(found) if among is None else among[found[among]]

    def holding_all(self, terms: Iterable[str], among: Slots | None = None) -> Slots:
        for term in sorted(terms, key=lambda term: len(self._postings.get(term, ()))):
            among = self.holding_any([term], among)
        return np.arange(len(self._lengths)) if among is None else among

    def hits(self, term: str) -> Hits:
        slots, counts = np.array(self._postings.get(term, ()), dtype=np.intp).reshape(-1, 2).T
        lengths = self._lengths.view
        damping = K1 * (1 - B + B * lengths[slots] * (len(lengths) / max(1, self._total_length)))
        return slots, (self.idf(term) * counts * (K1 + 1) / (counts + damping)).astype(np.float32)

    def scores(self, terms: Sequence[str]) -> Vectors:
        """One score for each slot; zero where no term matches."""
        return self.total(self.hits(term) for term in dict.fromkeys(terms) if term in self)

    def total(self, hits: Iterable[Hits]) -> Vectors:
        scores = np.zeros(len(self._lengths), dtype=np.float32)
        for slots, gains in hits:
            scores[slots] += gains
        return scores
