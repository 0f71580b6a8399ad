"""A vector for each word of a text, from the English encoder's word table. No model runs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

import numpy as np
from numpy.typing import NDArray

from memguard.models import Vectors, unit
from memguard.reading import wordpieces
from memguard.reading.encoder import WEIGHTS
from memguard.reading.word_table import word_table
from memguard.words import STOP_WORDS

_MOST_WORDS = 60
_LOOKED_AT = 2_000
_FOLDER = WEIGHTS / "default"


def piece_vectors(ids: NDArray[np.int64]) -> Vectors:
    return word_table(_FOLDER).lookup(ids)


def pieces_and_vectors(words: Sequence[str]) -> tuple[NDArray[np.int64], list[int], Vectors]:
    """For words in lower case: the pieces, where each word's begin, and each word's unit vector."""
    each = wordpieces.of_words(words or ["the"])
    ids, edges = np.array([*chain.from_iterable(each)]), [0, *accumulate(map(len, each))]
    pieces = piece_vectors(ids)
    vectors = pieces[edges[:-1]]
    for place, (start, end) in enumerate(pairwise(edges)):
        if end - start > 1:
            vectors[place] = pieces[start:end].sum(axis=0)
    return ids, edges[:-1], unit(vectors)


def word_vectors(text: str) -> Vectors:
    """At least one row, each of unit length."""
    distinct = dict.fromkeys(re.findall(r"[a-z]{2,}", text[:_LOOKED_AT].lower()))
    return pieces_and_vectors([word for word in distinct if word not in STOP_WORDS][:_MOST_WORDS])[2]
