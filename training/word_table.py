"""Packs the frozen word embeddings into four bits a value, to keep the shipped weights small."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

BLOCK = 64


def pack(table: NDArray[np.float32]) -> dict[str, NDArray[np.generic]]:
    blocks = table.reshape(len(table), -1, BLOCK)
    scales = (np.abs(blocks).max(-1, keepdims=True) / 7.9).astype(np.float16)
    levels = np.clip(np.round(blocks / scales + 7.5), 0, 15).astype(np.uint8).reshape(len(table), -1)
    return {"levels": levels[:, 0::2] | (levels[:, 1::2] << 4), "scales": scales[:, :, 0]}
