"""A vector for each word of a text, from the English encoder's word table. No model runs."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from memguard.models import Lazy, Vectors, unit
from memguard.reading import wordpieces
from memguard.reading.encoder import WEIGHTS
from memguard.reading.word_table import WordTable
from memguard.words import STOP_WORDS

_MOST_WORDS = 60
_LOOKED_AT = 2_000
_table = Lazy(lambda: WordTable(**np.load(WEIGHTS / "default" / "words.npz", allow_pickle=False)))


def piece_vectors(ids: NDArray[np.int64]) -> Vectors:
    return _table().lookup(ids)


def word_vectors(text: str) -> Vectors:
    """At least one row, each of unit length."""
    distinct = dict.fromkeys(re.findall(r"[a-z]{2,}", text[:_LOOKED_AT].lower()))
    joined = " ".join([word for word in distinct if word not in STOP_WORDS][:_MOST_WORDS]) or "the"
    ids, offsets = wordpieces.encode(joined)
    starts = [place for place, (start, _) in enumerate(offsets[1:-1]) if not start or joined[start - 1] == " "]
    return unit(np.add.reduceat(_table().lookup(np.array(ids[1:-1])), starts))
