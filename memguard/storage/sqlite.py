"""The SQLite database behind a store in a folder or in memory."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from memguard.errors import StoreError
from memguard.forking import ForkSafeLock, Rank
from memguard.storage import schema
from memguard.storage.database import Row, Transaction
from memguard.storage.waiting import Outage, patience

FILE_NAME = "memguard.sqlite3"
APPLICATION_ID = 0x4D475244  # "MGRD"
# A new store may be made beside these.
_IGNORABLE = (".", FILE_NAME, "policy.", "lost+found", "Thumbs.db", "desktop.ini")

_ADVICE = {
    "SQLITE_FULL": "The disk is full: free some space and try again.",
    "SQLITE_READONLY": "The store is read-only, and every recall writes a record: make it writable.",
    "SQLITE_CANTOPEN": "Check that the folder exists and is writable.",
    "SQLITE_BUSY": "Another process held the store for too long: try again.",
    "SQLITE_IOERR": "The disk is full or failing: check it and try again.",
    "SQLITE_CORRUPT": "The file is damaged: restore a backup.",
    "SQLITE_NOTADB": "The file is damaged or is not a memguard store: restore a backup, or name another folder.",
}


class SqliteDatabase:
    skew = timedelta()

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._patience = patience()
        self._lock = ForkSafeLock(Rank.CONNECTION, self._disconnect)
        self._long_read = ForkSafeLock(Rank.STORE)
        self._outage = Outage()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        if folder is not None:
            _prepare(folder)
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

    def hold_audit_log(self) -> None:
        """SQLite has one writer at a time, whatever it writes."""

    @contextmanager
    def write(self, *, ledger: bool = True) -> Iterator[Transaction]:  # noqa: ARG002
        with self._held() as connection:
            self._outage.check()
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield self
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    def scrub(self) -> str | None:
        # secure_delete has zeroed the rows; their earlier images are still in the write-ahead log.
        deadline = time.monotonic() + self._patience
        while self.folder is not None and self.read("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() >= deadline:
                raise StoreError("Erased, but a long read in another process keeps the old log alive. Erase again.")
            time.sleep(0.01)  # The pragma waits for readers and writers, but not for another process's checkpoint.
        return None

    def compact(self) -> None:
        # SQLite zeroes a deleted row, but not the copies left where it stood before its page was split or merged.
        if self.folder is not None:
            self.run("VACUUM")

    def size(self) -> int:
        return int(self.read("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def check_pages(self) -> None:
        with self._apart() as connection:
            if connection.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                raise StoreError(f"Cannot use the store in {self.folder}. {_ADVICE['SQLITE_CORRUPT']}")

    def copy_to(self, folder: Path) -> None:
        _prepare(folder)
        with self._apart() as source, _errors(folder), closing(sqlite3.connect(folder / FILE_NAME)) as copy:
            source.backup(copy)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def _connect(self) -> sqlite3.Connection:
        # mode=rw: a file that has been removed must be an error, not a new and empty store.
        target = ":memory:" if self.folder is None else f"{(self.folder / FILE_NAME).absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(target, self._patience, isolation_level=None, check_same_thread=False, uri=True)
        for pragma in ("synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _disconnect(self) -> None:
        """Also runs before a fork: a connection to a file must not cross one, not even to be closed."""
        if self._connection is not None and (self.folder is not None or self._closed):
            self._connection.close()
            self._connection = None

    @contextmanager
    def _held(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _errors(self.folder, self._outage):
            if self._closed:
                raise StoreError("The store is closed. Open it again with MemGuard(...).")
            if self._connection is None:
                self._connection = self._connect()
            yield self._connection

    @contextmanager
    def _apart(self) -> Iterator[sqlite3.Connection]:
        """A connection for a long read, which other threads need not wait for."""
        if self.folder is None or self._closed:
            with self._held() as connection:
                yield connection
        else:
            with self._long_read, _errors(self.folder), closing(self._connect()) as connection:
                yield connection

    def _format(self) -> int:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        [(version, application, tables)] = self.read(query)
        if application != APPLICATION_ID and tables:
            raise StoreError(f"{self.folder} holds another program's database. Name another folder.")
        return schema.readable(version, self.folder)

    def _migrate(self) -> None:
        if self._format() == len(schema.MIGRATIONS):
            return
        self.use_write_ahead_log()
        with self.write():
            # Read again under the lock: another process may have migrated meanwhile.
            schema.migrate(self, self._format())
            self.run(f"PRAGMA application_id = {APPLICATION_ID}")
            self.run(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")

    def use_write_ahead_log(self) -> None:
        # This pragma ignores the busy timeout when two processes create a store at once.
        with self._held() as connection:
            for _ in range(100):
                with suppress(sqlite3.OperationalError):
                    connection.execute("PRAGMA journal_mode = WAL")
                    return
                time.sleep(0.05)
            connection.execute("PRAGMA journal_mode = WAL")


@contextmanager
def _errors(folder: Path | None, outage: Outage | None = None) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        family = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        what = str(error)
        if what.startswith("Could not decode"):  # The driver would quote the damaged text.
            family, what = "SQLITE_CORRUPT", "a record is not UTF-8"
        advice = _ADVICE.get(family, "Check the disk and the folder's permissions.")
        message = f"Cannot use the store in {folder or 'memory'} ({what}). {advice}"
        if outage and family == "SQLITE_BUSY":
            raise outage.begin(message) from None
        raise StoreError(message) from None


def has_wal_race(version: tuple[int, int, int]) -> bool:
    """The "WAL-reset bug" in SQLite's documentation: fixed in 3.51.3, and in two older series."""
    return version < {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(version[:2], (3, 51, 3))


def is_store(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def _prepare(folder: Path) -> None:
    try:
        if is_store(folder):
            return
        if folder.exists() and not folder.is_dir():
            raise StoreError(f"{folder} is a file. A store is a folder: name a new or empty one.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(not child.name.startswith(_IGNORABLE) for child in folder.iterdir()) and not is_store(folder):
            raise StoreError(f"{folder} holds other files and is not a memguard store. Name a new or empty folder.")
        (folder / FILE_NAME).touch(mode=0o600)
    except OSError as error:
        raise StoreError(f"Cannot create a store in {folder}: {error.strerror}. Name a writable folder.") from None
