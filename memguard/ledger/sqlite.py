"""The SQLite database behind a store in a folder or in memory."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from memguard.errors import StoreError
from memguard.ledger import schema
from memguard.ledger.database import Row, Transaction

FILE_NAME = "memguard.sqlite3"
APPLICATION_ID = 0x4D475244  # "MGRD"
BUSY_SECONDS = 30

_ADVICE = {
    "SQLITE_FULL": "The disk is full: free some space and try again.",
    "SQLITE_READONLY": "The store is read-only, and every recall writes a record: make it writable.",
    "SQLITE_CANTOPEN": "Check that the folder exists and is writable.",
    "SQLITE_BUSY": f"Another process held the store for over {BUSY_SECONDS} seconds: try again.",
    "SQLITE_CORRUPT": "The file is damaged: restore a backup.",
    "SQLITE_NOTADB": "The file is damaged or is not a memguard store: restore a backup, or name another folder.",
}


class SqliteDatabase:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._closed = False
        if folder is not None:
            _prepare(folder)
        with self._errors():
            self._connection = self._connect()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._held() as connection:
            return connection.execute(sql, parameters).fetchall()

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self.read(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._held() as connection:
            connection.executemany(sql, rows)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._held() as connection:
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield self
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    def scrub(self) -> None:
        # secure_delete has zeroed the rows; their earlier images are still in the write-ahead log.
        if self.folder is not None and self.read("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreError("Erased, but a long read in another process keeps the old log alive. Erase again.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._connection.close()

    def _connect(self) -> sqlite3.Connection:
        self._process = os.getpid()
        target = ":memory:" if self.folder is None else self.folder / FILE_NAME
        connection = sqlite3.connect(target, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in ("synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _held(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._errors():
            if self._closed:
                raise StoreError("The store is closed. Open it again with MemGuard(...).")
            if self._process != os.getpid() and self.folder is not None:
                self._connection.close()  # A connection must not cross a fork.
                self._connection = self._connect()
            yield self._connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            family = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            advice = _ADVICE.get(family, "Check the disk and the folder's permissions.")
            raise StoreError(f"Cannot use the store in {self.folder or 'memory'} ({error}). {advice}") from None

    def _format(self) -> int:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        [(version, application, tables)] = self.read(query)
        if application != APPLICATION_ID and tables:
            raise StoreError(f"{self.folder} holds another program's database. Name another folder.")
        if version > len(schema.MIGRATIONS):
            raise StoreError(
                f"The store in {self.folder} has format {version}, and this memguard reads up to "
                f"{len(schema.MIGRATIONS)}. Upgrade memguard; the store was not changed."
            )
        return int(version)

    def _migrate(self) -> None:
        if self._format() == len(schema.MIGRATIONS):
            return
        self._use_write_ahead_log()
        with self.write():
            # Read again under the lock: another process may have migrated meanwhile.
            for statements in schema.MIGRATIONS[self._format() :]:
                for statement in statements:
                    self.run(statement)
            self.run(f"PRAGMA application_id = {APPLICATION_ID}")
            self.run(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")

    def _use_write_ahead_log(self) -> None:
        # This pragma ignores the busy timeout when two processes create a store at once.
        for _ in range(100):
            try:
                self.run("PRAGMA journal_mode = WAL")
            except StoreError as error:
                if "locked" not in str(error):
                    raise
                time.sleep(0.05)
            else:
                return
        self.run("PRAGMA journal_mode = WAL")


def is_store(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def _prepare(folder: Path) -> None:
    try:
        if is_store(folder):
            return
        if folder.exists() and not folder.is_dir():
            raise StoreError(f"{folder} is a file. A store is a folder: name a new or empty one.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        ignorable = (".", FILE_NAME, "lost+found", "Thumbs.db", "desktop.ini")
        if any(not child.name.startswith(ignorable) for child in folder.iterdir()) and not is_store(folder):
            raise StoreError(f"{folder} holds other files and is not a memguard store. Name a new or empty folder.")
        (folder / FILE_NAME).touch(mode=0o600)
    except OSError as error:
        raise StoreError(f"Cannot create a store in {folder}: {error.strerror}. Name a writable folder.") from None
