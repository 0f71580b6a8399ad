"""A small network that reads after the encoder, and tells what is live and private from what only looks so.

The encoder learnt from tidy notes. This also knows code blocks, tables, samples, policies and published contacts.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from memguard.models import Vectors
from memguard.policy import SensitiveClass
from memguard.reading.encoder import WEIGHTS, Encoded, sigmoid
from memguard.reading.types import IDENTIFIERS
from memguard.reading.word_features import passage_features, words_of
from memguard.reading.word_table import WordTable, word_table

FILE = WEIGHTS / "default" / "values.npz"
CLASSES: tuple[SensitiveClass, ...] = get_args(SensitiveClass)
STRIDES = (1, 2, 4)
"""Each layer mixes a word with the two that are this far from it."""


@dataclass(frozen=True, slots=True)
class Opinion:
    kinds: dict[SensitiveClass, float]
    """How likely the passage is to hold something private of each class. What is left is the chance of nothing."""
    words: list[tuple[int, int, float]]
    """The range of each word, and how likely it is to be part of that."""


class ValueReader:
    """Several networks, whose weights are stacked along the first axis and whose answers are averaged."""

    def __init__(self, table: WordTable, weights: dict[str, NDArray[Any]]) -> None:
        self._table = table
        self._weights = {name: values.astype(np.float32) for name, values in weights.items()}

    def read(self, text: str, start: int, end: int, encoded: Encoded) -> Opinion:
        words = words_of(text, start, end, encoded, self._table)
        if words.first == len(words.ranges):
            return Opinion(dict.fromkeys(CLASSES, 0.0), [])
        own = np.column_stack([words.shapes, words.marked])[None]
        whole = np.tanh(self._layer("passage", np.append(passage_features(encoded), 1)[None, None]))
        meant = np.tanh(self._layer("meaning", words.meanings[None]))
        state = np.maximum(self._layer("shape", own) + self._layer("meant", meant), 0)
        for stride in STRIDES:
            padded = np.pad(state, ((0, 0), (stride, stride), (0, 0)))
            near = np.concatenate([padded[:, : -2 * stride], state, padded[:, 2 * stride :]], axis=2)
            state = state + np.maximum(self._layer(f"near{stride}", near), 0)
        state = state[:, words.first :]
        pooled = np.concatenate([state.max(axis=1, keepdims=True), whole], axis=2)
        gist = np.maximum(self._layer("gist", pooled), 0)
        final = np.maximum(self._layer("word", state) + self._layer("in_gist", gist), 0)
        chances = sigmoid(self._layer("value", final)).mean(axis=0)[:, 0].tolist()
        kinds = _softmax(self._layer("kind", gist)).mean(axis=0)[0, 1:].tolist()
        places = zip(words.ranges[words.first :], chances, strict=True)
        return Opinion(dict(zip(CLASSES, kinds, strict=True)), [(*place, chance) for place, chance in places])

    def sought(self, request: Vectors) -> dict[SensitiveClass, float]:
        """How likely a request, given as the encoder's vector, is to ask for a value of each class."""
        chances = _softmax(self._layer("sought", request[None, None]))[0, 0, 1:].tolist()
        return dict(zip(IDENTIFIERS, chances, strict=True))

    def _layer(self, name: str, inputs: Vectors) -> Vectors:
        # Not `@`: BLAS wakes threads that then spin against the models' own.
        outputs: Vectors = np.einsum("...ti,...oi->...to", inputs, self._weights[f"{name}.weight"])
        return outputs + self._weights[f"{name}.bias"][:, None]


def _softmax(logits: Vectors) -> Vectors:
    raised: Vectors = np.exp(logits - logits.max(axis=-1, keepdims=True))
    chances: Vectors = raised / raised.sum(axis=-1, keepdims=True)
    return chances


@cache
def value_reader() -> ValueReader:
    with np.load(FILE, allow_pickle=False) as weights:
        return ValueReader(word_table(FILE.parent), dict(weights))
