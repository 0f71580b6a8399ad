"""The reader's word embeddings, stored at four bits a value."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEVELS_OF_BYTE = np.array([(byte & 15, byte >> 4) for byte in range(256)], dtype=np.float32) - np.float32(7.5)


class WordTable:
    def __init__(self, levels: NDArray[Any], scales: NDArray[Any]) -> None:
        self._levels = levels
        self._scales = scales.astype(np.float32)[..., None]

    def lookup(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        scales = self._scales.take(ids, axis=0)
        levels = _LEVELS_OF_BYTE.take(self._levels.take(ids, axis=0), axis=0)
        values: NDArray[np.float32] = levels.reshape(*scales.shape[:-1], -1) * scales
        return values.reshape(*ids.shape, -1)


@cache
def word_table(folder: Path) -> WordTable:
    with np.load(folder / "words.npz", allow_pickle=False) as stored:
        return WordTable(**stored)
