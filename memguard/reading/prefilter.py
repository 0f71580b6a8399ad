"""A tiny network that says whether a turn of conversation is worth the encoder's time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memguard.models import Vectors

SPAN = 5
"""It scores each run of this many tokens, and a text by its highest run, so no chatter can drown a secret."""


class Prefilter:
    def __init__(self, **weights: NDArray[Any]) -> None:
        self._weights = {name: values.astype(np.float32) for name, values in weights.items()}

    def score(self, words: Vectors) -> float:
        """From a text's word embeddings. Zero or more means that it should be read."""
        own = self._weights
        # Not `@`: BLAS wakes threads that then spin against the models' own.
        tokens = np.maximum(np.einsum("td,fd->tf", words, own["token"]) + own["token_bias"], 0)
        padded = np.pad(tokens, ((SPAN // 2, SPAN // 2), (0, 0)))
        runs = np.concatenate([padded[start : start + len(tokens)] for start in range(SPAN)], axis=1)
        features = np.maximum(np.einsum("td,fd->tf", runs, own["run"]) + own["run_bias"], 0)
        return float((features * own["score"]).sum(axis=1).max() - own["bar"])
