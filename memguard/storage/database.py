"""What the ledger and the audit log need from a SQL database."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

Row = tuple[Any, ...]


def paged(database: Queryable, query: str, scope: Sequence[Any], after: int, upto: int) -> Iterator[Row]:
    """For a query whose rows start with a position, and which ends in `seq > ? AND seq <= ? ORDER BY seq LIMIT ?`."""
    while rows := database.read(query, [*scope, after, upto, 2_000]):
        yield from rows
        after = rows[-1][0]


class Queryable(Protocol):
    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Runs one query, with `?` for each parameter."""


class Transaction(Queryable, Protocol):
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...


class Database(Queryable, Protocol):
    """Safe to share between threads. Every failure is a StoreError. SQL must suit both SQLite and PostgreSQL."""

    @property
    def folder(self) -> Path | None:
        """Where its files are, unless it is in memory or on a server."""

    def write(self) -> AbstractContextManager[Transaction]:
        """All or nothing, durable on exit, and one at a time across every process.

        Writers take turns, so sequence numbers become visible in order and without gaps.
        """

    def scrub(self) -> bool:
        """Removes what deleted rows left behind in free pages and logs. False where this user may not."""

    def compact(self) -> None:
        """Rewrites the file, where that is what removes old copies of rows. It is slow, so only erasure asks."""

    def size(self) -> int:
        """The bytes that it takes up."""

    def check_pages(self) -> None:
        """Reads every page, and raises if one is damaged."""

    def copy_to(self, folder: Path) -> None:
        """Writes one moment's state into an empty folder, as a SQLite store, while others go on writing."""

    def close(self) -> None: ...
