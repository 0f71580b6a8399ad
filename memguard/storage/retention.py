"""Deletes the content of old audit records. Their rows stay, so the chain can still be verified."""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta

from memguard.policy import Policy
from memguard.storage import audit_log
from memguard.storage.database import Database
from memguard.storage.events import timestamp

_BATCH = 200  # Each batch holds up other writers, and may run inside someone's recall.
_EVERY_SECONDS = 3_600
_LONGEST_DAYS = 365_000
_KEPT = "FROM audit_bodies b JOIN audit a ON a.seq = b.seq"


def prune(database: Database, days: int) -> int:
    """Deletes all that is older than `days`, and returns how many records that was."""
    total, end = 0, audit_log.last_position(database)
    while due := _due(database, days, end):
        total += _delete(database, due)
    if total:
        database.scrub()
    return total


class Retention:
    """Applies `audit.retention_days` as a store is used."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._days: int | None = None
        self._due = 0.0

    def tick(self, policy: Policy) -> None:
        """Looks once an hour. A backlog is worked off one batch a call."""
        days = policy.audit.retention_days
        if days is None or (days == self._days and time.monotonic() < self._due):
            return
        due = _due(self._database, days, _worth_searching(self._database, days))
        _delete(self._database, due)
        if len(due) < _BATCH:
            self._days, self._due = days, time.monotonic() + _EVERY_SECONDS


def _cutoff(database: Database, days: int) -> str:
    """By the server's clock, so that a worker whose own is a year ahead does not empty the log."""
    return timestamp(datetime.now(UTC) + database.skew - timedelta(days=min(days, _LONGEST_DAYS)))


def _worth_searching(database: Database, days: int) -> int:
    """The position up to which old records may be, from samples at doubling distances, as times have no index.

    The first record that is young enough does not end the search: a wrong clock may have stamped it.
    """
    [(first, last)] = database.read("SELECT (SELECT min(seq) FROM audit_bodies), (SELECT max(seq) FROM audit)")
    if first is None:
        return 0
    samples = [min(last, first + (_BATCH << step)) for step in range(((last - first) // _BATCH).bit_length() + 1)]
    query = f"SELECT max(seq) FROM audit WHERE seq IN ({', '.join('?' * len(samples))}) AND at < ?"  # noqa: S608
    [(old,)] = database.read(query, [*samples, _cutoff(database, days)])
    return int(next((seq for seq in samples if seq > (old or 0)), last))


def _due(database: Database, days: int, upto: int) -> list[int]:
    query = f"SELECT b.seq {_KEPT} WHERE b.seq <= ? AND a.at < ? ORDER BY b.seq LIMIT ?"
    old = [seq for (seq,) in database.read(query, [upto, _cutoff(database, days), _BATCH])]
    if not old:
        return []
    # A time in the future is wrong, and a record that came before an old one is at least as old.
    query = f"SELECT b.seq {_KEPT} WHERE b.seq < ? AND a.at > ? ORDER BY b.seq LIMIT ?"
    misdated = [seq for (seq,) in database.read(query, [old[-1], _cutoff(database, 0), _BATCH])]
    return sorted([*old, *misdated])[:_BATCH]


def _delete(database: Database, seqs: list[int]) -> int:
    if not seqs:
        return 0
    with database.write() as transaction:
        return audit_log.erase_records(transaction, seqs, "retention")
