"""A numpy array that can be appended to in amortised constant time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Growing:
    def __init__(self, dtype: DTypeLike) -> None:
        self._array: NDArray[Any] = np.zeros(0, dtype=dtype)
        self._size = 0
        self.view = self._array

    def __len__(self) -> int:
        return self._size

    def extend(self, rows: Any) -> None:
        needed = self._size + len(rows)
        if needed > len(self._array):
            grown = np.empty((needed + needed // 2, *np.shape(rows)[1:]), dtype=self._array.dtype)
            if self._size:
                grown[: self._size] = self.view
            self._array = grown
        if len(rows):
            self._array[self._size : needed] = rows
        self._size = needed
        self.view = self._array[:needed]
