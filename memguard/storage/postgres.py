"""The PostgreSQL database behind a store that many machines share.

No error repeats the URL or a message from the driver: the first holds a password, and the second can hold pieces of
a mistyped one, or of a row.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict

from memguard.errors import InputError, StoreError
from memguard.forking import ForkSafeLock, Rank
from memguard.storage import schema
from memguard.storage.database import Row, Transaction
from memguard.storage.sqlite import APPLICATION_ID, SqliteDatabase
from memguard.storage.waiting import Outage, patience, retrying

# Held until the commit is visible, so no position can appear before an earlier one has.
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({APPLICATION_ID})"
_SESSION = """SELECT set_config('search_path', 'memguard', false), set_config('lock_timeout', $1, false),
    set_config('idle_in_transaction_session_timeout', $2, false), current_setting('server_encoding'),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END"""
_TYPES = {"INTEGER": "BIGINT", "BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"', "WITHOUT ROWID": ""}
# Planner statistics keep sample values, where erasure would not find them.
_COLUMNS = """SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = 'memguard' AND data_type IN ('text', 'bytea')"""

_REFUSALS = {
    "password": "the login was refused. Check the user and the password.",
    "pg_hba.conf": "the login was refused. Check the server's pg_hba.conf.",
    "does not exist": "the database or the user does not exist. Create it, or check the URL.",
    "invalid ": "an option in the URL is not valid. Check it.",
    "too many": "the server has no connection left. Raise its max_connections.",
    "ssl": "TLS failed. Check `sslmode` and the certificates.",
}
_ADVICE = {
    "53100": "The server's disk is full: free some space and try again.",
    "55P03": "Another worker held the store for too long: try again.",
    "25006": "The server is read-only, and every recall writes a record: name the primary.",
    "42501": "Let this user create the schema `memguard` in the database, or use the one that is there.",
    "54000": "A namespace and an id are together too long for its index: keep them under 2,600 bytes.",
    "XX001": "Its files are damaged: restore a backup.",
}


class _SilenceError(psycopg.OperationalError):
    pass


class _Connection(psycopg.Connection[Row]):
    """libpq has no timeout for a server that holds the connection open and says nothing."""

    patience = math.inf

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._bounded(gen), *args, **options)

    def _bounded(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.pgconn.finish()
                    raise _SilenceError
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value


class _NumberLoader(Loader):
    """Sums and averages, as the int or float that SQLite gives."""

    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)


class PostgresDatabase:
    folder = None

    def __init__(self, url: str) -> None:
        self._patience = patience()
        defaults = {"connect_timeout": math.ceil(self._patience), "application_name": "memguard"}
        self._options: dict[str, Any] = {**defaults, **_parsed(url), "client_encoding": "UTF8"}
        self._lock = ForkSafeLock(Rank.CONNECTION, self._disconnect)
        self._outage = Outage()
        self._connection: _Connection | None = None
        self._writing = self._closed = False
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._held():
            # Outside a transaction, a statement that met a dead connection can safely go again on a new one.
            send = self._send if self._writing else retrying(_is_outage, self._patience).wraps(self._send)
            return send(sql, parameters)

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self.read(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._held():
            if listed := list(rows):
                self._connected().cursor().executemany(_numbered(sql), listed)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._lock:
            if self._writing:
                raise StoreError("A transaction cannot begin inside another.")
            try:
                self.run(_BEGIN)
                self._writing = True
                yield self
                self._commit()
            except BaseException:
                self._roll_back()
                raise
            finally:
                self._writing = False

    def scrub(self) -> bool:
        with self._held():
            connection, warnings = self._connected(), list[str | None]()

            def note(notice: psycopg.errors.Diagnostic) -> None:
                warnings.append(notice.severity_nonlocalized)

            # For a role that does not own a table, the server skips it with only a warning.
            connection.add_notice_handler(note)
            try:
                connection.execute("SET client_min_messages = warning")
                connection.execute(
                    "VACUUM (TRUNCATE false) event_bodies, derived, packs, audit_bodies, audit_tags, audit_words"
                )
            finally:
                connection.remove_notice_handler(note)
        return "WARNING" not in warnings

    def compact(self) -> None:
        """The server reuses the space that `scrub` frees."""

    def size(self) -> int:
        query = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = "
        return int(self.read(query + "'memguard'::regnamespace")[0][0])

    def check_pages(self) -> None:
        """The server checks its own pages as it reads them."""

    def copy_to(self, folder: Path) -> None:
        # On a connection of its own, so that recalls go on meanwhile.
        with self._errors(), closing(self._connect()) as source, closing(SqliteDatabase(folder)) as copy:
            source.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            source.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            with copy.write() as transaction:
                for (table,) in transaction.read("SELECT name FROM sqlite_master WHERE type = 'table'"):
                    with source.cursor(table) as cursor:
                        cursor.execute(f"SELECT * FROM {table}")  # noqa: S608  # the schema's own names
                        while rows := cursor.fetchmany(2_000):
                            marks = ", ".join("?" * len(rows[0]))
                            transaction.run_many(f"INSERT INTO {table} VALUES ({marks})", rows)  # noqa: S608

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def _send(self, sql: str, parameters: Sequence[Any]) -> list[Row]:
        cursor = self._connected().execute(_numbered(sql), parameters or None)
        return cursor.fetchall() if cursor.description else []

    def _commit(self) -> None:
        try:
            cursor = self._connected().execute("COMMIT")
        except psycopg.Error as error:
            if _is_outage(error):
                raise self._outage.begin(
                    "Cannot use PostgreSQL: it went away during a commit, so the write was saved whole or not at all. "
                    "Check which before repeating it."
                ) from None
            raise self._explained(error) from None
        if cursor.statusmessage != "COMMIT":
            raise StoreError("Cannot use PostgreSQL: a statement failed, so nothing was written. Try again.")

    def _roll_back(self) -> None:
        if self._connection is not None:
            try:
                self._connection.rollback()
            except psycopg.Error:
                self._disconnect()

    def _connected(self) -> _Connection:
        if self._connection is None or self._connection.closed:
            if self._writing:
                raise psycopg.OperationalError  # The rest of a transaction must not run without its beginning.
            self._connection = self._connect()
        return self._connection

    def _connect(self) -> _Connection:
        connection = _Connection.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **self._options)
        # A little longer than the wait for a lock, whose own error says more.
        connection.patience = self._patience + 1
        connection.adapters.register_loader("numeric", _NumberLoader)
        # The server ends a worker that froze while it had the turn to write.
        limits = [f"{seconds * 1000:.0f}ms" for seconds in (self._patience, max(60, 2 * self._patience))]
        if connection.execute(_SESSION, limits).fetchall()[0][3] != "UTF8":
            connection.close()
            raise StoreError("Cannot use PostgreSQL: the database is not in UTF-8. Create one with ENCODING 'UTF8'.")
        return connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _held(self) -> Iterator[None]:
        with self._lock, self._errors():
            if self._closed:
                raise StoreError("The store is closed. Open it again with MemGuard(...).")
            self._outage.check()
            yield

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: psycopg.Error) -> StoreError:
        if refusal := _refusal(error):
            return StoreError(f"Cannot use PostgreSQL: {refusal}")
        if isinstance(error, _SilenceError | psycopg.errors.ConnectionTimeout):
            what = f"it did not answer within {self._patience:g} seconds"
        elif _is_outage(error):
            what = "the connection failed"
        else:
            advice = _ADVICE.get(error.sqlstate or "", "The server's log says more.")
            return StoreError(f"Cannot use PostgreSQL ({type(error).__name__}). {advice}")
        return self._outage.begin(f"Cannot use PostgreSQL: {what}. Check the server and the URL, then try again.")

    def _format(self) -> int:
        tables = self.read("SELECT tablename FROM pg_tables WHERE schemaname = 'memguard'")
        if not tables:
            return 0
        if ("store_format",) not in tables:
            raise StoreError("The schema `memguard` holds another program's tables. Name another database.")
        return schema.readable(self.read("SELECT version FROM store_format")[0][0], "PostgreSQL")

    def _migrate(self) -> None:
        if self._format() == len(schema.MIGRATIONS):
            return
        with self.write():
            # Read again under the lock: another worker may have migrated meanwhile.
            if (version := self._format()) == 0:
                if not self.read("SELECT 1 FROM pg_namespace WHERE nspname = 'memguard'"):
                    self.run("CREATE SCHEMA memguard")
                self.run("CREATE TABLE store_format AS SELECT 0 AS version")
            schema.migrate(self, version, _translated)
            for table, column in self.read(_COLUMNS):
                self.run(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
            self.run("UPDATE store_format SET version = ?", [len(schema.MIGRATIONS)])


def _translated(statement: str) -> str:
    return re.sub(rf"\b({'|'.join(_TYPES)})\b", lambda match: _TYPES[match[0]], statement)


def _parsed(url: str) -> dict[str, Any]:
    # With a bare @, / or ? in it, a piece of the password could be looked up as a host's name.
    if re.fullmatch(r"\w+://([^@/?]*@)?[^@]*", url):
        with suppress(psycopg.Error, ValueError):
            return conninfo_to_dict(url)
    raise InputError(
        "The PostgreSQL URL is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "and percent-encode any of @ / ? # % in the password."
    )


def _refusal(error: psycopg.Error) -> str | None:
    """libpq gives a failed login no code, only words."""
    words = str(error).lower()
    if error.sqlstate or not words.startswith(("connection failed", "connection is bad")) or "closed" in words:
        return None
    return next((advice for sign, advice in _REFUSALS.items() if sign in words), None)


def _is_outage(error: BaseException) -> bool:
    if not isinstance(error, psycopg.Error) or _refusal(error):
        return False
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(("08", "57P", "25P03"))


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    """Each `?` outside quotes as $1, $2 and so on."""
    numbers = count(1)
    return re.sub(r"'[^']*'|\?", lambda match: f"${next(numbers)}" if match[0] == "?" else match[0], sql)
