"""Reads a turn beside an earlier one, and says whether it changes, forgets or lifts that one."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from memguard.arrays import Scores
from memguard.models import Vectors, unit
from memguard.reading.encoder import sigmoid
from memguard.reading.talk.weights import layer, weights
from memguard.reading.types import Purport
from memguard.reading.word_vectors import pieces_and_vectors
from memguard.words import STOP_WORDS, terms

LINKS = ("change", "forget", "lift")
_LOOKED_AT = 1_000
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+")


@dataclass(frozen=True, slots=True)
class Wording:
    """One text in the forms that are compared."""

    words: Vectors
    rarity: Vectors
    terms: frozenset[str]
    phrases: frozenset[tuple[str, str]]
    numbers: frozenset[str]
    names: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Wording:
        text = text[:_LOOKED_AT]
        distinct = [word for word in dict.fromkeys(_WORD.findall(text.lower())) if word not in STOP_WORDS]
        pieces, starts, vectors = pieces_and_vectors([word for word in distinct if word.isascii() and word.isalpha()])
        return cls(
            vectors,
            np.maximum.reduceat(weights()["rarity"][pieces], starts),
            frozenset(own := terms(text)),
            frozenset(pairwise(own)),
            frozenset(word for word in distinct if not word.isalpha()),
            frozenset(_NAME.findall(text)),
        )

    def alike(self, other: Wording) -> Vectors:
        table: Vectors = np.einsum("ad,bd->ab", self.words, other.words)
        return table


@dataclass(frozen=True, slots=True)
class Side:
    """One turn of a pair."""

    wording: Wording
    purport: Purport
    vector: Vectors | None


def link_features(later: Side, earlier: Sequence[Side], *, adjacent: Sequence[bool]) -> Vectors:
    """A row for each earlier turn. Changing this means fitting again.

    `adjacent` says of each that it was the speaker's last, a moment ago.
    """
    new, olds = later.wording, [side.wording for side in earlier]
    # Each text's words take one row, padded with words that weigh nothing and are like nothing.
    lengths = np.array([len(old.rarity) for old in olds])
    real = np.arange(lengths.max()) < lengths[:, None]
    words, rarity = np.concatenate([old.words for old in olds]), np.zeros(real.shape, np.float32)
    rarity[real] = np.concatenate([old.rarity for old in olds])
    alike = np.full((*real.shape, len(new.words)), -1, np.float32)
    alike[real] = np.einsum("ad,bd->ab", words, new.words)
    means = unit(np.array([np.einsum("a,ad->d", own.rarity, own.words) for own in (new, *olds)]))
    measured = [
        *_cosines(later.vector, [side.vector for side in earlier]),
        3 * (means[1:] * means[0]).sum(axis=1),
        *_coverage(alike.max(axis=1), new.rarity[None]),
        *_coverage(alike.max(axis=2), rarity),
        np.log1p((rarity * (alike.max(axis=2) >= 0.95)).sum(axis=1)),
        2 * np.where(alike < 0.95, alike, 0).max(axis=(1, 2)),
    ]
    counted = [_counted(later, side, adjacent=beside) for side, beside in zip(earlier, adjacent, strict=True)]
    return np.concatenate([np.array(measured).T, counted], axis=1, dtype=np.float32)


def link_chances(link: str, rows: Vectors) -> list[float]:
    """For each row of `link_features`, the chance of that one of LINKS."""
    logits = layer("links", np.tanh(layer("pair", rows))) + layer("direct", rows)
    chances: list[float] = sigmoid(logits[:, LINKS.index(link)]).tolist()
    return chances


def _cosines(new: Vectors | None, olds: Sequence[Vectors | None]) -> list[Scores]:
    """As they are, and without the directions that tell only the manner of speaking."""
    if new is None:
        return [np.full(len(olds), value, np.float32) for value in (0, 0, 1)]
    both, manners = np.array([new, *olds]), weights()["manners"]
    subjects = unit(both - np.einsum("tm,md->td", np.einsum("td,md->tm", both, manners), manners))
    return [3 * (both[1:] * new).sum(axis=1), 4 * (subjects[1:] * subjects[0]).sum(axis=1), np.zeros(len(olds))]


def _coverage(best: Vectors, rarity: Vectors) -> list[Scores]:
    """For each row: how well one text's words are met in the other, and how much of it is met by nothing."""
    met = np.sort(np.concatenate([np.maximum(best - 0.2, 0) * rarity, np.zeros((len(best), 1))], axis=1))
    unmet = (rarity * (best < 0.35)).sum(axis=1)
    return [3 * met[:, -1], 3 * met[:, -2], 3 * (best * rarity).sum(axis=1) / rarity.sum(axis=1), np.log1p(unmet)]


def _counted(later: Side, earlier: Side, *, adjacent: bool) -> list[float]:
    new, old = later.wording, earlier.wording
    shared = len(new.terms & old.terms)
    return [
        min(shared, 4) / 2,
        min(len(new.phrases & old.phrases), 3) / 2,
        *(2 * shared / max(1, len(own.terms)) for own in (new, old)),
        *(math.log1p(len(own.terms)) / 2 for own in (new, old)),
        *_overlap(new.numbers, old.numbers),
        *_overlap(new.names, old.names),
        adjacent,
        later.purport.change,
        later.purport.quote,
        earlier.purport.fact,
        earlier.purport.change,
        earlier.purport.private,
    ]


def _overlap(new: frozenset[str], old: frozenset[str]) -> list[float]:
    return [bool(new - old), bool(old - new), bool(new & old), bool(new - old and old - new)]
