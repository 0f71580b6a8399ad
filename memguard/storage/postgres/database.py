"""The PostgreSQL database behind a store that many machines share."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from memguard.errors import StoreError
from memguard.storage import schema
from memguard.storage.database import Row, Transaction
from memguard.storage.postgres.errors import ForbiddenError
from memguard.storage.postgres.server import Line, Server
from memguard.storage.postgres.transaction import PostgresTransaction
from memguard.storage.postgres.vacuum import vacuum
from memguard.storage.sqlite import SqliteDatabase

_TYPES = {"INTEGER": "BIGINT", "BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"', "WITHOUT ROWID": ""}
# Planner statistics keep sample values, where erasure would not find them.
_COLUMNS = """SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = 'memguard' AND data_type IN ('text', 'bytea')"""


class PostgresDatabase:
    folder = None

    def __init__(self, url: str) -> None:
        self._server = Server(url)
        # Two connections, so that one thread's import does not hold up another's turn.
        self._for_turns, self._for_ledger = Line(self._server), Line(self._server)
        self._thread = _ThreadState()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @property
    def skew(self) -> timedelta:
        return self._server.skew

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if self._thread.transaction:
            return self._thread.transaction.read(sql, parameters)
        with self._for_turns.lock, self._server.errors():
            return self._for_turns.start([(sql, parameters)])[1]

    @contextmanager
    def write(self, *, ledger: bool = True) -> Iterator[Transaction]:
        if self._thread.transaction:
            raise StoreError("A transaction cannot begin inside another.")
        line = self._for_ledger if ledger else self._for_turns
        with line.lock:
            transaction = PostgresTransaction(line)
            try:
                self._thread.transaction = transaction
                if ledger:
                    transaction.hold_ledger()
                else:
                    transaction.hold_audit_log()
                yield transaction
                transaction.commit()
            finally:
                self._thread.transaction = None
                line.roll_back()

    def scrub(self) -> str | None:
        with self._server.errors(), closing(self._server.connect()) as own:
            return vacuum(self, own)

    def compact(self) -> None:
        """The server reuses the space that `scrub` frees."""

    def size(self) -> int:
        query = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = "
        return int(self.read(query + "'memguard'::regnamespace")[0][0])

    def check_pages(self) -> None:
        """The server checks its own pages as it reads them."""

    def copy_to(self, folder: Path) -> None:
        # On a connection of its own, so that recalls go on meanwhile.
        with self._server.errors(), closing(self._server.connect()) as source, closing(SqliteDatabase(folder)) as copy:
            opening = ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "SET LOCAL search_path = memguard"]
            source.send([(sql, ()) for sql in (*opening, "SET LOCAL idle_in_transaction_session_timeout = 0")])
            with copy.write() as transaction:
                for (table,) in transaction.read("SELECT name FROM sqlite_master WHERE type = 'table'"):
                    source.send([(f"DECLARE {table} CURSOR FOR TABLE {table}", ())])
                    while rows := source.send([(f"FETCH 2000 FROM {table}", ())])[0]:
                        marks = ", ".join("?" * len(rows[0]))
                        transaction.run_many(f"INSERT INTO {table} VALUES ({marks})", rows)  # noqa: S608  # our names
            source.send([("COMMIT", ())])

    def close(self) -> None:
        self._server.closed = True
        for line in (self._for_turns, self._for_ledger):
            with line.lock:
                line.disconnect()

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
        try:
            with self.write() as transaction:
                transaction.hold_audit_log()
                # Read again under the lock: another worker may have migrated meanwhile.
                if (version := self._format()) == 0:
                    if not transaction.read("SELECT 1 FROM pg_namespace WHERE nspname = 'memguard'"):
                        transaction.run("CREATE SCHEMA memguard")
                    transaction.run("CREATE TABLE memguard.store_format AS SELECT 0 AS version")
                schema.migrate(transaction, version, _translated)
                for table, column in transaction.read(_COLUMNS):
                    transaction.run(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
                transaction.run("UPDATE store_format SET version = ?", [len(schema.MIGRATIONS)])
        except ForbiddenError:
            raise StoreError(
                "Cannot use PostgreSQL: this role may not create or upgrade the store's tables, and nothing was "
                "changed. Run `memguard doctor` once as the role that owns the schema `memguard`, or may create it."
            ) from None


class _ThreadState(threading.local):
    transaction: PostgresTransaction | None = None


def _translated(statement: str) -> str:
    return re.sub(rf"\b({'|'.join(_TYPES)})\b", lambda match: _TYPES[match[0]], statement)
