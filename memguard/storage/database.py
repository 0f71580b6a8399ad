"""What the ledger and the audit log need from a SQL database."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol

Row = tuple[Any, ...]


def paged(database: Queryable, query: str, scope: Sequence[Any], after: int, upto: int) -> Iterator[Row]:
    """For a query whose rows start with a position, and which ends in `seq > ? AND seq <= ? ORDER BY seq LIMIT ?`."""
    while rows := database.read(query, [*scope, after, upto, 2_000]):
        yield from rows
        after = rows[-1][0]


def listed(values: Sequence[Any], mark: str = "?") -> Iterator[tuple[str, Sequence[Any]]]:
    """The values in batches, each with its placeholders, so that a server is not asked about them one by one."""
    for start in range(0, len(values), 500):
        batch = values[start : start + 500]
        yield ", ".join([mark] * len(batch)), batch


class Queryable(Protocol):
    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Runs one query, with `?` for each parameter."""


class Clocked(Protocol):
    @property
    def skew(self) -> timedelta:
        """How far the server's clock was ahead of this process's at the last query. Zero within a second."""


class Transaction(Queryable, Clocked, Protocol):
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """A failure may come to light only at the next query, or at the commit."""

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def hold_audit_log(self) -> None:
        """From here to its end, no other transaction appends an audit record."""


class Database(Queryable, Clocked, Protocol):
    """Safe to share between threads. Every failure is a StoreError. SQL must suit both SQLite and PostgreSQL."""

    @property
    def folder(self) -> Path | None:
        """Where its files are, unless it is in memory or on a server."""

    def write(self, *, ledger: bool = True) -> AbstractContextManager[Transaction]:
        """All or nothing, durable on exit, and one at a time across every process.

        Writers take turns, so sequence numbers become visible in order and without gaps. One that only appends to the
        audit log says `ledger=False`. On a server it then waits only for those that hold the audit log.
        """

    def scrub(self) -> str | None:
        """Removes what deleted rows left behind in free pages and logs. If it cannot, says why and what to do."""

    def compact(self) -> None:
        """Rewrites the file, where that is what removes old copies of rows. It is slow, so only erasure asks."""

    def size(self) -> int:
        """The bytes that it takes up."""

    def check_pages(self) -> None:
        """Reads every page, and raises if one is damaged."""

    def copy_to(self, folder: Path) -> None:
        """Writes one moment's state into an empty folder, as a SQLite store, while others go on writing."""

    def close(self) -> None: ...
