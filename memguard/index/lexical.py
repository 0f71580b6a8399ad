"""An incremental BM25 index (Robertson and Zaragoza, 2009), with an IDF that stays positive in tiny stores."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from memguard.index.growing import Growing
from memguard.models import Vectors

K1 = 1.2
B = 0.6


class LexicalIndex:
    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # slot, count, slot, count, ...
        self._lengths = Growing(np.float32)
        self._total_length = 0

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

    def scores(self, terms: Sequence[str]) -> Vectors:
        """One score for each slot; zero where no term matches."""
        lengths = self._lengths.view
        scores = np.zeros(len(lengths), dtype=np.float32)
        for term in dict.fromkeys(terms):
            if term in self._postings:
                slots, counts = np.array(self._postings[term]).reshape(-1, 2).T
                damping = K1 * (1 - B + B * lengths[slots] * (len(lengths) / self._total_length))
                scores[slots] += self.idf(term) * counts * (K1 + 1) / (counts + damping)
        return scores
