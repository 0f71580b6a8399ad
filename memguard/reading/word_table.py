"""The reader's word embeddings, stored at four bits a value."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


class WordTable:
    def __init__(self, levels: NDArray[Any], scales: NDArray[Any]) -> None:
        self._levels = levels
        self._scales = scales

    def lookup(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        packed = self._levels[ids]
        scales = self._scales[ids].astype(np.float32)[..., None]
        levels = np.stack([packed & 15, packed >> 4], axis=-1).reshape(*scales.shape[:-1], -1)
        values: NDArray[np.float32] = (levels.astype(np.float32) - 7.5) * scales
        return values.reshape(*ids.shape, -1)
