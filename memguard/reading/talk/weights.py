"""The weights of the two small networks that read conversation."""

from __future__ import annotations

import zlib
from functools import cache
from pathlib import Path

import numpy as np

from memguard.models import Vectors

FILE = Path(__file__).parents[1] / "weights" / "talk.npz"


@cache
def weights() -> dict[str, Vectors]:
    with np.load(FILE, allow_pickle=False) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}


@cache
def weights_version() -> str:
    return f"{zlib.crc32(FILE.read_bytes()):08x}"


def layer(name: str, inputs: Vectors) -> Vectors:
    # Not `@`: BLAS wakes threads that then spin against the models' own.
    outputs: Vectors = np.einsum("...d,hd->...h", inputs, weights()[f"{name}.weight"]) + weights()[f"{name}.bias"]
    return outputs
