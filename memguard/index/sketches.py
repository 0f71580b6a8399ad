"""Coarse vectors of one byte a value, small enough to keep for every memory whatever the vector index is."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from memguard.models import Vectors, unit

_VALUE_OF_BYTE = (np.arange(256, dtype=np.uint16) << 8).view(np.float16).astype(np.float32)


def sketch(half_floats: bytes) -> bytes:
    """The high byte of each little-endian half float: its sign, its exponent and two bits more."""
    return half_floats[1::2]


def vector_of(sketched: bytes) -> Vectors:
    return unit(_VALUE_OF_BYTE.take(np.frombuffer(sketched, dtype=np.uint8)))


def vectors_of(sketches: Sequence[bytes]) -> Vectors:
    return unit(_VALUE_OF_BYTE.take(np.frombuffer(b"".join(sketches), dtype=np.uint8).reshape(len(sketches), -1)))


def cosines(sketches: Sequence[bytes]) -> Vectors:
    """Between each pair, to about 0.01."""
    high = np.frombuffer(b"".join(sketches), dtype=np.uint8).reshape(len(sketches), -1)
    vectors = _VALUE_OF_BYTE.take(high)
    products = vectors @ vectors.T
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-24))
    table: Vectors = products / lengths / lengths[:, None]
    return table
