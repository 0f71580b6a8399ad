"""Copies a store that is in use."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from memguard.errors import InputError, StoreError
from memguard.storage import settings
from memguard.storage.chroma.mirror import SETTING
from memguard.storage.sqlite import SqliteDatabase
from memguard.store import Store


def backup(store: Store, destination: str | os.PathLike[str]) -> None:
    """The copy is a store in a folder, as of one moment. It appears whole or not at all."""
    if not isinstance(destination, str | os.PathLike) or not os.fspath(destination).strip():
        raise InputError("Name a new folder for the backup.")
    if "://" in os.fspath(destination) or "\x00" in os.fspath(destination):
        raise InputError("A backup goes into a folder. To move a store to PostgreSQL, use `memguard export`.")
    target = Path(destination).expanduser().resolve()
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} is already there, and a backup overwrites nothing. Name a new folder.")
        # Made inside the target, which may be a mount point, and moved up once it is whole.
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=target))
        try:
            _copy(store, draft)
            for file in draft.iterdir():
                file.rename(target / file.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        _make_durable(target)
    except OSError as error:
        raise StoreError(f"Cannot write a backup to {target}: {error.strerror}. Name a writable folder.") from None


def _copy(store: Store, folder: Path) -> None:
    store.database.copy_to(folder)
    with closing(SqliteDatabase(folder)) as copy:
        with copy.write() as transaction:
            # An erasure in the copy must not reach into the original's Chroma.
            settings.remove(transaction, [name for name in settings.read(transaction) if name.startswith(SETTING)])
        copy.use_write_ahead_log()  # A store that was in memory had none.
        copy.check_pages()


def _make_durable(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
