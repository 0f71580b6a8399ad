"""An incremental BM25 index (Robertson and Zaragoza, 2009), with an IDF that stays positive in tiny stores."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memguard.arrays import Growing, Slots
from memguard.models import Vectors

K1 = 1.2
B = 0.6


@dataclass(frozen=True, slots=True)
class Occurrences:
    """Where some terms occur, end to end, the rarest term first."""

    terms: list[str]
    term_numbers: Slots
    slots: Slots
    gains: Vectors
    """What the term adds to that slot's score."""
    size: int

    def total(self) -> Vectors:
        scores = np.zeros(self.size, dtype=np.float32)
        np.add.at(scores, self.slots, self.gains)
        return scores

    def only(self, terms: Collection[str]) -> Occurrences:
        if all(wanted := [term in terms for term in self.terms]):
            return self
        kept = np.array(wanted).take(self.term_numbers)
        numbers = np.array([0, *accumulate(wanted)]).take(self.term_numbers[kept])
        return Occurrences(list(compress(self.terms, wanted)), numbers, self.slots[kept], self.gains[kept], self.size)


@dataclass(frozen=True, slots=True)
class Postings:
    """The terms of a run of documents, ready to be added to an index."""

    terms: list[str]
    ends: list[int]
    """Where each term's pairs end."""
    pairs: NDArray[np.intc]
    """A document's place in the run, and how often it holds the term."""
    lengths: NDArray[np.intc]

    @classmethod
    def of(cls, documents: Sequence[Sequence[str]]) -> Postings:
        found: defaultdict[str, list[int]] = defaultdict(list)
        for place, terms in enumerate(documents):
            for term in terms:
                own = found[term]
                if own and own[-2] == place:
                    own[-1] += 1
                else:
                    own += place, 1
        ends = [*accumulate(len(own) // 2 for own in found.values())]
        pairs = np.fromiter(chain.from_iterable(found.values()), np.intc).reshape(-1, 2)
        return cls([*found], ends, pairs, np.array([*map(len, documents)], np.intc))

    def holding_any(self, terms: frozenset[str]) -> NDArray[np.bool_]:
        holds = np.zeros(len(self.lengths), dtype=np.bool_)
        for start, end in compress(pairwise([0, *self.ends]), map(terms.__contains__, self.terms)):
            holds[self.pairs[start:end, 0]] = True
        return holds


class LexicalIndex:
    def __init__(self) -> None:
        self._postings: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))  # slot, count, slot, ...
        self._lengths = Growing(np.float32)
        self._total_length = 0
        self._marks: dict[frozenset[str], Growing] = {}

    def __contains__(self, term: str) -> bool:
        return term in self._postings

    def extend(self, new: Postings) -> None:
        shifted = (new.pairs + np.array([len(self._lengths), 0])).astype(np.intc)
        pairs, postings, start = shifted.tobytes(), self._postings, 0
        for term, end in zip(new.terms, (np.array(new.ends) * 2 * shifted.itemsize).tolist(), strict=True):
            postings[term].frombytes(pairs[start:end])
            start = end
        self._lengths.extend(new.lengths)
        self._total_length += int(new.lengths.sum())
        for marked, marks in self._marks.items():
            marks.extend(new.holding_any(marked))

    def idf(self, term: str) -> float:
        holders = len(self._postings.get(term, ())) // 2
        return math.log(1 + (len(self._lengths) - holders + 0.5) / (holders + 0.5))

    def holding(self, term: str) -> Slots:
        slots: Slots = self._posted([term])[0].astype(np.intp)
        return slots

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

    def hits(self, terms: Iterable[str]) -> Occurrences:
        postings, lengths = self._postings, self._lengths.view
        known = sorted((term for term in dict.fromkeys(terms) if term in postings), key=lambda t: len(postings[t]))
        holders, counts = self._posted(known)
        slots, sizes = holders.astype(np.intp), [len(postings[term]) // 2 for term in known]
        counts = counts.astype(np.float32)
        damping = lengths.take(slots) * (K1 * B * len(lengths) / max(1, self._total_length)) + K1 * (1 - B)
        weights = np.array([self.idf(term) * (K1 + 1) for term in known], dtype=np.float32).repeat(sizes)
        gains = weights * counts / (counts + damping)
        return Occurrences(known, np.arange(len(known)).repeat(sizes), slots, gains, len(lengths))

    def scores(self, terms: Sequence[str]) -> Vectors:
        """One score for each slot; zero where no term matches."""
        return self.hits(terms).total()

    def _posted(self, terms: list[str]) -> NDArray[Any]:
        """A row of slots and a row of counts. They are copies: an array that is lent out cannot grow."""
        joined = b"".join([self._postings.get(term, b"") for term in terms])
        return np.frombuffer(joined, dtype=np.intc).reshape(-1, 2).T
