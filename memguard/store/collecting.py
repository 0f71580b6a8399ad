"""Keeps the garbage collector out of bulk loads."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A load makes no garbage, but each collection that it sets off stops every thread to look for some."""
    if not gc.isenabled():  # Whoever turned it off, another thread perhaps, turns it on again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
