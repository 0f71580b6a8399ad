"""Runs pretrained models. Nothing is loaded until it is first needed."""

from __future__ import annotations

import ctypes
import gzip
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from memguard import giving_way
from memguard.errors import ModelError

Vectors = NDArray[np.float32]
Loaded = TypeVar("Loaded")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Lazy(Generic[Loaded]):
    """Loads once for each process: a runtime's worker threads do not survive a fork."""

    def __init__(self, load: Callable[[], Loaded]) -> None:
        self._load = load
        self._loaded: dict[int, Loaded] = {}
        self._locks: dict[int, threading.Lock] = {}
        _lazies.add(self)

    def __call__(self) -> Loaded:
        process = os.getpid()
        if process not in self._loaded:
            with self._locks.setdefault(process, threading.Lock()):
                if process not in self._loaded:
                    self._loaded[process] = self._load()
        return self._loaded[process]


_lazies: weakref.WeakSet[Lazy[Any]] = weakref.WeakSet()


def _never_free_inherited() -> None:
    """Freeing a parent's model would wait for threads that this process does not have, and hang its exit."""
    for lazy in _lazies:
        for loaded in lazy._loaded.values():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(loaded))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_inherited)


def _threads() -> int:
    """OMP_NUM_THREADS binds here as it does for torch: processes that share cores slow each other many times over."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(chosen):
        return int(chosen)
    return min(4, len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)


_background = Lazy(lambda: ThreadPoolExecutor(_threads(), thread_name_prefix="memguard"))


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """For a model's run on one request, while the caller gets on with another."""
    return _background().submit(work)


def across_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For bulk work. It has threads of its own, so that no recall queues behind it, and it gives way to recalls."""
    if len(items) < 2:
        return [work(item) for item in items]
    is_bulk = len(items) >= giving_way.BULK
    threads, pace = giving_way.share_for_bulk(_threads()) if is_bulk else (_threads(), None)

    def step(item: Item) -> Result:
        if pace:
            pace()
        return work(item)

    with giving_way.standing_aside(), ThreadPoolExecutor(threads, thread_name_prefix="memguard") as pool:
        return list(pool.map(step, items))


def onnx_session(path: str | Path) -> Any:
    # Read at import. The uploader that starts otherwise sends usage data, and hangs the exit of a forked child.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Short texts gain little from a second thread, so cores are given whole texts instead: see `across_cores`.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    try:
        # That fused operator is slower on a CPU than the two that it replaces.
        return onnxruntime.InferenceSession(
            str(path), options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
    except Exception as error:
        raise ModelError(f"Cannot load {path}. The file is missing or damaged: fetch it again.") from error


def load_tokenizer(description: bytes, window: int) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_buffer(description)
    tokenizer.no_padding()
    tokenizer.enable_truncation(window)
    return tokenizer


def packed_tokenizer(file: Path, window: int) -> Any:
    try:
        return load_tokenizer(gzip.decompress(file.read_bytes()), window)
    except Exception as error:
        raise ModelError(f"Cannot load {file}. The file is missing or damaged: install memguard again.") from error


def unit(vectors: NDArray[Any]) -> Vectors:
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    scaled: Vectors = (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)
    return scaled
