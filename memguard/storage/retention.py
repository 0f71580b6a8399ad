"""Deletes the content of old audit records. Their rows stay, so the chain can still be verified."""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from memguard.policy import Policy
from memguard.storage import audit_log
from memguard.storage.database import Database
from memguard.storage.events import timestamp

_BATCH = 200  # Each batch holds up other writers, and may run inside someone's recall.
_EVERY_SECONDS = 3_600
_LONGEST_DAYS = 365_000
_OLDEST = "SELECT b.seq, a.at FROM audit_bodies b JOIN audit a ON a.seq = b.seq ORDER BY b.seq LIMIT ?"


def prune(database: Database, days: int) -> int:
    """Deletes all that is older than `days`, and returns how many records that was."""
    total = 0
    while removed := _prune_batch(database, days):
        total += removed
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
        if _prune_batch(self._database, days) < _BATCH:
            self._days, self._due = days, time.monotonic() + _EVERY_SECONDS


def _prune_batch(database: Database, days: int) -> int:
    cutoff = timestamp(datetime.now(UTC) - timedelta(days=min(days, _LONGEST_DAYS)))
    old = [seq for seq, _ in takewhile(lambda row: row[1] < cutoff, database.read(_OLDEST, [_BATCH]))]
    if not old:
        return 0
    with database.write() as transaction:
        return audit_log.erase_records(transaction, old, "retention")
