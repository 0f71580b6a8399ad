"""Reaches a server, and reaches it again after a restart or a failover."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from memguard.errors import InputError, StoreError
from memguard.forking import ForkSafeLock, Rank
from memguard.storage.database import Row
from memguard.storage.postgres.connection import Connection, Statement
from memguard.storage.postgres.errors import explained, may_pass
from memguard.storage.waiting import Outage, patience, retrying

_BEGIN: Statement = ("BEGIN ISOLATION LEVEL READ COMMITTED", ())
# Each setting ends with its transaction.
_SETTINGS = """SELECT extract(epoch FROM clock_timestamp())::float8, current_setting('transaction_read_only')::bool,
    set_config('search_path', 'memguard', true), set_config('lock_timeout', ?, true),
    set_config('idle_in_transaction_session_timeout', ?, true),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"""
_SAME_CLOCK = timedelta(seconds=1)


class Server:
    """What all of one store's connections share."""

    def __init__(self, url: str) -> None:
        self.patience = patience()
        self.outage = Outage()
        self.skew = timedelta()
        self.closed = False
        given = _parsed(url)
        defaults = {"connect_timeout": math.ceil(self.patience), "application_name": "memguard"}
        if "," in given.get("host", ""):  # Of several servers, the first to answer may be a standby.
            defaults["target_session_attrs"] = "read-write"
        self._options = {**defaults, **given, "client_encoding": "UTF8"}

    def connect(self) -> Connection:
        return Connection(self._options, self.patience)

    @contextmanager
    def errors(self) -> Iterator[None]:
        if self.closed:
            raise StoreError("The store is closed. Open it again with MemGuard(...).")
        self.outage.check()
        try:
            yield
        except psycopg.Error as error:
            raise explained(error, self.outage, self.patience) from None


class Line:
    """A connection that is made when it is needed, and the lock by which threads take turns on it."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.lock = ForkSafeLock(Rank.CONNECTION, self.disconnect)
        self._connection: Connection | None = None
        self._retrying = retrying(may_pass, server.patience)
        # The server ends a worker that froze while it had the turn to write.
        limits = (server.patience, max(60, 2 * server.patience))
        self._settings = (_SETTINGS, [f"{seconds * 1000:.0f}ms" for seconds in limits])

    def start(self, statements: Sequence[Statement], *, writing: bool = False) -> tuple[Connection, list[Row]]:
        """A query, or a transaction's first round trip. It commits no write, so it can go again on a new connection."""
        return self._retrying(self._attempt, statements, writing)

    def roll_back(self) -> None:
        if self._connection is not None and self._connection.in_transaction:
            try:
                self._connection.send([("ROLLBACK", ())])
            except psycopg.Error:
                self.disconnect()

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _attempt(self, statements: Sequence[Statement], writing: bool) -> tuple[Connection, list[Row]]:
        if self._connection is None or self._connection.closed:
            self._connection = self.server.connect()
        opening, sent = [_BEGIN, self._settings] if writing else [self._settings], datetime.now(UTC)
        try:
            rows = self._connection.send([*opening, *statements])
            [(clock, read_only, *_)] = rows[len(opening) - 1]
            if writing and read_only:
                raise psycopg.errors.ReadOnlySqlTransaction
        except psycopg.Error as error:
            if may_pass(error):  # A session can stay read-only, or stay with a standby, after the failover is over.
                self.disconnect()
            raise
        self.server.skew = _skew(sent, datetime.fromtimestamp(clock, UTC), datetime.now(UTC))
        return self._connection, rows[-1]


def _skew(sent: datetime, servers: datetime, answered: datetime) -> timedelta:
    """With one clock, the server would have read a time between the other two."""
    apart = servers - min(max(servers, sent), answered)
    return apart if abs(apart) > _SAME_CLOCK else timedelta()


def _parsed(url: str) -> dict[str, Any]:
    # With a bare @, / or ? in it, a piece of the password could be looked up as a host's name.
    if re.fullmatch(r"\w+://([^@/?]*@)?[^@]*", url):
        with suppress(psycopg.Error, ValueError):
            return conninfo_to_dict(url)
    raise InputError(
        "The PostgreSQL URL is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "and percent-encode any of @ / ? # % in the password."
    )
