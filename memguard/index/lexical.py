"""An incremental BM25 index (Robertson and Zaragoza, 2009), with an IDF that stays positive in tiny stores."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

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
        self._postings: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))  # slot, count, slot, ...
        self._lengths = Growing(np.float32)
        self._total_length = 0
        self._marks: dict[frozenset[str], Growing] = {}

    def __contains__(self, term: str) -> bool:
        return term in self._postings

    def extend(self, documents: Sequence[Sequence[str]]) -> None:
        for slot, terms in enumerate(documents, start=len(self._lengths)):
            for term in terms:
                posting = self._postings[term]
                if posting and posting[-2] == slot:
                    posting[-1] += 1
                else:
                    posting.append(slot)
                    posting.append(1)
        lengths = [len(terms) for terms in documents]
        self._lengths.extend(lengths)
        self._total_length += sum(lengths)
        for marked, marks in self._marks.items():
            marks.extend([not marked.isdisjoint(terms) for terms in documents])

    def idf(self, term: str) -> float:
        holders = len(self._postings.get(term, ())) // 2
        return math.log(1 + (len(self._lengths) - holders + 0.5) / (holders + 0.5))

    def holding(self, term: str) -> Slots:
        return self._posting(term)[:, 0].astype(np.intp)

    def holding_all(self, terms: Iterable[str], among: Slots | None = None) -> Slots:
        for term in sorted(terms, key=lambda term: len(self._postings.get(term, ()))):
            if among is None or term not in self:
                among = self.holding(term)
            elif len(among):
                holders = self.holding(term)
                among = among[holders.take(holders.searchsorted(among), mode="clip") == among]
        return np.arange(len(self._lengths)) if among is None else among

    def marks(self, terms: frozenset[str]) -> NDArray[np.bool_]:
        """For each slot, whether it holds any of the terms. The answer is kept up, so ask only of fixed sets."""
        if terms not in self._marks:
            marks = Growing(np.bool_)
            marks.extend(self.scores(list(terms)) > 0)
            self._marks[terms] = marks
        return self._marks[terms].view

    def hits(self, term: str) -> Hits:
        slots, counts = self.holding(term), self._posting(term)[:, 1].astype(np.float32)
        lengths = self._lengths.view
        damping = lengths.take(slots) * (K1 * B * len(lengths) / max(1, self._total_length)) + K1 * (1 - B)
        return slots, self.idf(term) * (K1 + 1) * counts / (counts + damping)

    def scores(self, terms: Sequence[str]) -> Vectors:
        """One score for each slot; zero where no term matches."""
        return self.total(self.hits(term) for term in dict.fromkeys(terms) if term in self)

    def total(self, hits: Iterable[Hits]) -> Vectors:
        scores = np.zeros(len(self._lengths), dtype=np.float32)
        for slots, gains in hits:
            np.add.at(scores, slots, gains)
        return scores

    def _posting(self, term: str) -> NDArray[np.intc]:
        """A copy: an array that is lent out, even to a traceback, cannot grow."""
        return np.array(self._postings.get(term, ()), dtype=np.intc).reshape(-1, 2)
