"""Small trained networks that turn a handful of measurements into a probability."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memguard.reading.encoder import sigmoid


class Scorer:
    def __init__(self, layers: Sequence[dict[str, list[float] | list[list[float]]]]) -> None:
        self._layers = [(np.array(layer["weights"]), np.array(layer["bias"])) for layer in layers]

    def logits(self, rows: Sequence[Sequence[float] | NDArray[np.float64]]) -> list[float]:
        if not rows:
            return []
        values = np.array(rows, dtype=np.float64)
        for weights, bias in self._layers[:-1]:
            values = np.tanh(np.einsum("nd,dh->nh", values, weights) + bias)  # Not `@`: see `cosines`.
        weights, bias = self._layers[-1]
        logits: list[float] = (values @ weights + bias)[:, 0].tolist()
        return logits

    def chances(self, rows: Sequence[Sequence[float]]) -> list[float]:
        chances: list[float] = sigmoid(np.array(self.logits(rows))).tolist()
        return chances


@cache
def scorer(folder: Path, name: str) -> Scorer:
    return Scorer(json.loads((folder / "scorers.json").read_text(encoding="utf-8"))[name])
