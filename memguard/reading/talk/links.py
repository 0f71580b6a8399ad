"""Reads a turn beside an earlier one, and says whether it changes, forgets or lifts that one."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memguard.models import Vectors, unit
from memguard.reading import wordpieces
from memguard.reading.encoder import sigmoid
from memguard.reading.talk.weights import layer, weights
from memguard.reading.types import Purport
from memguard.reading.word_vectors import piece_vectors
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
    numbers: frozenset[str]
    names: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Wording:
        text = text[:_LOOKED_AT]
        distinct = [word for word in dict.fromkeys(_WORD.findall(text.lower())) if word not in STOP_WORDS]
        joined = " ".join(word for word in distinct if word.isascii() and word.isalpha()) or "the"
        ids, offsets = wordpieces.encode(joined)
        starts = [place for place, (start, _) in enumerate(offsets[1:-1]) if not start or joined[start - 1] == " "]
        pieces = np.array(ids[1:-1])
        return cls(
            unit(np.add.reduceat(piece_vectors(pieces), starts)),
            np.maximum.reduceat(weights()["rarity"][pieces], starts),
            frozenset(terms(text)),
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


def link_features(later: Side, earlier: Side, *, adjacent: bool) -> list[float]:
    """`adjacent` says that the earlier turn was the speaker's last, a moment ago. Changing this means fitting again."""
    new, old = later.wording, earlier.wording
    alike, shared = new.alike(old), new.terms & old.terms
    means = [unit((own.words * own.rarity[:, None]).sum(axis=0)) for own in (new, old)]
    return [
        *_cosines(later.vector, earlier.vector),
        3 * float((means[0] * means[1]).sum()),
        *_coverage(alike.max(axis=1), new.rarity),
        *_coverage(alike.max(axis=0), old.rarity),
        2 * float(np.where(alike < 0.95, alike, 0).max()),
        min(len(shared), 4) / 2,
        *(2 * len(shared) / max(1, len(own.terms)) for own in (new, old)),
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


def link_chances(link: str, rows: Sequence[Sequence[float]]) -> list[float]:
    """For each row of `link_features`, the chance of that one of LINKS."""
    if not rows:
        return []
    inputs = np.array(rows, dtype=np.float32)
    logits = layer("links", np.tanh(layer("pair", inputs))) + layer("direct", inputs)
    chances: list[float] = sigmoid(logits[:, LINKS.index(link)]).tolist()
    return chances


def _cosines(new: Vectors | None, old: Vectors | None) -> list[float]:
    """As they are, and without the directions that tell only the manner of speaking."""
    if new is None or old is None:
        return [0, 0, 1]
    both, manners = np.stack([new, old]), weights()["manners"]
    subjects = unit(both - np.einsum("tm,md->td", np.einsum("td,md->tm", both, manners), manners))
    return [3 * float((new * old).sum()), 4 * float(subjects.prod(axis=0).sum()), 0]


def _coverage(best: Vectors, rarity: Vectors) -> list[float]:
    """How well one text's words are met in the other, and how much of it is met by nothing."""
    second, first = np.sort(np.append(np.maximum(best - 0.2, 0) * rarity, 0))[-2:].tolist()
    unmet = float(rarity[best < 0.35].sum())
    return [3 * first, 3 * second, 3 * float((best * rarity).sum() / rarity.sum()), math.log1p(unmet)]


def _overlap(new: frozenset[str], old: frozenset[str]) -> list[float]:
    return [bool(new - old), bool(old - new), bool(new & old), bool(new - old and old - new)]
