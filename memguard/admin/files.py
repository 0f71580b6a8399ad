"""Replaces a file whole, or not at all."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from memguard.errors import InputError
from memguard.storage.sqlite import FILE_NAME


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A new file is private to its owner. An existing one keeps its permissions."""
    target = path.resolve()
    if target.name.startswith(FILE_NAME) or (target.exists() and not target.is_file()):
        raise InputError(f"Cannot write {path}: it is a folder, a device or a store. Name an ordinary file.")
    try:
        with tempfile.TemporaryDirectory(prefix=".memguard-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with draft.open("w", encoding=encoding, newline="") as stream:
                yield stream
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name a file in a writable folder.") from None
