"""Reads what a turn does, from its words and the vector that the search needs anyway.

The reader's encoder runs only on the few turns that may bind, forget or matter to someone's safety.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memguard.models import Vectors
from memguard.reading import wordpieces
from memguard.reading.encoder import Encoded, sigmoid
from memguard.reading.talk.weights import layer, weights
from memguard.reading.word_vectors import piece_vectors
from memguard.words import sentences

KINDS = ("fact", "note", "rule", "lift", "forget", "wipe", "safety", "change", "quote", "bodily", "private")
"""`Purport` explains each."""
BUCKETS = 2**14
WIDTH = 384
_MOST_SENTENCES = 24
_WINDOW = 96
_WORTH_A_LOOK = {"rule": 0.1, "lift": 0.1, "forget": 0.1, "wipe": 0.2, "safety": 0.1}
_BARS = np.array([_WORTH_A_LOOK.get(kind, np.inf) for kind in KINDS])


@dataclass(frozen=True, slots=True)
class Pieces:
    """A text's word pieces, with its sentences end to end."""

    ranges: list[tuple[int, int]]
    ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    """Where each sentence begins in `ids`."""

    @classmethod
    def of(cls, text: str) -> Pieces:
        ranges = sentences(text) or [(0, len(text))]
        if len(ranges) > _MOST_SENTENCES:  # What is pasted has its sender's own words before or after it.
            ranges = ranges[: _MOST_SENTENCES // 2] + ranges[-_MOST_SENTENCES // 2 :]
        each = [wordpieces.encode(text[start:end].replace("’", "'"), _WINDOW)[0] for start, end in ranges]
        return cls(ranges, np.concatenate(each), np.cumsum([0, *map(len, each[:-1])]))

    def grams(self) -> NDArray[np.int64]:
        """For each piece, the buckets of itself, of it with the next, and of it with the one after that."""
        ids, padded = self.ids, np.append(self.ids, [0, 0])
        grams: NDArray[np.int64] = np.stack(
            [ids, ids * 7_919 + padded[1:-1] * 31 + 1, ids * 104_729 + padded[2:] * 17 + 2]
        )
        return grams % BUCKETS


def read_features(encoded: Encoded) -> Vectors:
    chances = np.array([*encoded.kinds.values(), *encoded.intents.values()], dtype=np.float32)
    return np.concatenate([8 * encoded.vector, np.log(chances + 1e-3) / 3])


def kind_chances(pieces: Pieces, vector: Vectors | None, second_look: Callable[[int], Encoded] | None) -> Vectors:
    """A row for each sentence and a column for each of KINDS.

    `vector` is the default embedder's, of the whole text. `second_look` runs the reader's encoder, and is given the
    number of the sentence that calls for it.
    """
    lengths = np.diff(pieces.starts, append=len(pieces.ids))[:, None]
    listed = np.add.reduceat(weights()["grams.weight"][pieces.grams()].sum(axis=0), pieces.starts) / np.sqrt(lengths)
    tokens = np.pad(layer("token", piece_vectors(pieces.ids)), ((1, 1), (0, 0)))
    runs = np.maximum(layer("run", np.concatenate([tokens[:-2], tokens[1:-1], tokens[2:]], axis=1)), 0)
    whole = weights()["no_vector"] if vector is None else layer("whole", vector)
    logits = listed + layer("kinds", np.maximum.reduceat(runs, pieces.starts)) + whole
    slope, offset = weights()["calibration"]
    chances: Vectors = sigmoid(slope * (logits + weights()["no_read"]) + offset)
    if second_look and (weighty := (chances / _BARS).max(axis=1)).max() >= 1:
        read = layer("read", read_features(second_look(int(weighty.argmax()))))
        chances = sigmoid(slope * (logits + read) + offset)
    return chances
