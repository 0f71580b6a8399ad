"""A write to PostgreSQL. Its statements wait for the next query or the commit, and travel with it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

import psycopg

from memguard.errors import StoreError
from memguard.storage.database import Row
from memguard.storage.postgres.connection import Connection, Statement
from memguard.storage.postgres.errors import is_outage
from memguard.storage.postgres.server import Line
from memguard.storage.sqlite import APPLICATION_ID

# A lock for each chain. It is held until the commit is visible, so no position appears before an earlier one has.
_HOLD_LEDGER = f"SELECT pg_advisory_xact_lock({APPLICATION_ID})"
_HOLD_AUDIT_LOG = f"SELECT pg_advisory_xact_lock({APPLICATION_ID}, 1)"
_MOST_UNSENT = 1_000


class PostgresTransaction:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._connection: Connection | None = None
        self._unsent: list[Statement] = []
        self._holds_audit_log = self._failed = False

    @property
    def skew(self) -> timedelta:
        return self._line.server.skew

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        self._unsent.append((sql, parameters))
        with self._line.server.errors():
            return self._send()

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        if len(self._unsent) < _MOST_UNSENT:
            self._unsent.append((sql, parameters))
        else:
            self.read(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.run(sql, row)

    def hold_ledger(self) -> None:
        self.read(_HOLD_LEDGER)

    def hold_audit_log(self) -> None:
        if not self._holds_audit_log:
            self.run(_HOLD_AUDIT_LOG)
            self._holds_audit_log = True

    def commit(self) -> None:
        with self._line.server.errors():
            if self._connection is None:  # The first round trip may be repeated, and a commit may not.
                self._send()
            self._unsent.append(("COMMIT", ()))
            try:
                self._send()
            except psycopg.Error as error:
                if not is_outage(error):
                    raise
                raise self._line.server.outage.begin(
                    "Cannot use PostgreSQL: it went away during a commit, so the write was saved whole or not at all. "
                    "Check which before repeating it."
                ) from None

    def _send(self) -> list[Row]:
        if self._failed:  # Even if the caller swallowed the error.
            raise StoreError("Cannot use PostgreSQL: a statement failed, so nothing was written. Try again.")
        statements, self._unsent, self._failed = self._unsent, [], True
        if self._connection is None:
            self._connection, rows = self._line.start(statements, writing=True)
        else:
            rows = self._connection.send(statements)[-1]
        self._failed = False
        return rows
