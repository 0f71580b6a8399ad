"""Fetches and runs pretrained models. Nothing is loaded until it is first needed."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from memguard.errors import ModelError

Vectors = NDArray[np.float32]
Loaded = TypeVar("Loaded")
_TOKENS_A_BATCH = 1024


class Lazy(Generic[Loaded]):
    """Loads once for each process: a runtime's worker threads do not survive a fork."""

    def __init__(self, load: Callable[[], Loaded]) -> None:
        self._load = load
        self._loaded: dict[int, Loaded] = {}
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> Loaded:
        process = os.getpid()
        if process not in self._loaded:
            with self._locks.setdefault(process, threading.Lock()):
                if process not in self._loaded:
                    self._loaded[process] = self._load()
        return self._loaded[process]


def hub_file(repository: str, name: str) -> str:
    """A file from the local Hugging Face cache, downloaded with a progress bar only if it is not there."""
    from huggingface_hub import try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return cached
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(repository, name))
    except Exception as error:
        raise download_error(repository, error) from error


def download_error(name: str, error: Exception) -> ModelError:
    return ModelError(
        f"Cannot load the model {name} ({type(error).__name__}). Check its name and the connection to "
        "huggingface.co, or copy the Hugging Face cache (HF_HOME) from a machine that has it."
    )


def onnx_session(path: str | Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    options.intra_op_num_threads = min(cores, 4)
    # Two models take turns on the same cores, so neither's workers may spin once it has finished.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise ModelError(f"Cannot load {path}. The file is missing or damaged: fetch it again.") from error


def load_tokenizer(path: str | Path, window: int) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.enable_truncation(window)
    return tokenizer


def padded_batches(token_ids: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], NDArray[np.int64]]]:
    """Texts of like length together, as (their indexes, their ids padded with 0)."""
    order = sorted(range(len(token_ids)), key=lambda index: -len(token_ids[index]))
    while order:
        width = len(token_ids[order[0]])
        size = max(1, _TOKENS_A_BATCH // width)
        batch = order[:size]
        del order[:size]
        ids = np.zeros((len(batch), width), dtype=np.int64)
        for row, index in enumerate(batch):
            ids[row, : len(token_ids[index])] = token_ids[index]
        yield batch, ids


def unit(vectors: NDArray[Any]) -> Vectors:
    scaled: Vectors = (vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)).astype(np.float32)
    return scaled
