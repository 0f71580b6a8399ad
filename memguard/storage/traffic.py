"""Tells from the audit log whether other tenants are at work, in any process, and spaces out erasures if so."""

from __future__ import annotations

import json
import threading
import time
from collections import deque
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from memguard.storage import settings
from memguard.storage.database import Database, Transaction
from memguard.storage.events import timestamp
from memguard.storage.waiting import patience

_LATELY = timedelta(seconds=1)
_LATEST_RECORDS = 50
_REST = "rest after erasure"
_REST_FOR_HOLD = 60
_LOOK_EVERY_SECONDS = 0.25


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.records: deque[str] = deque(maxlen=_LATEST_RECORDS)


_this_thread = _ThisThread()


def note_decision(record_id: str) -> None:
    """A thread that decides and then erases or imports keeps nobody waiting but itself."""
    _this_thread.records.append(record_id)


def others_at_work(database: Database, own: Collection[str]) -> bool:
    """Whether another thread or process just recorded a decision that drew on none of the `own` namespaces."""
    names = list(own)[:_LATEST_RECORDS] or [""]
    query = f"""SELECT a.id FROM audit a WHERE a.seq > (SELECT max(seq) FROM audit) - ? AND a.at > ?
                AND EXISTS (SELECT 1 FROM audit_bodies b WHERE b.seq = a.seq)
                AND NOT EXISTS (SELECT 1 FROM audit_tags t WHERE t.name = 'namespace'
                                AND t.value IN ({", ".join("?" * len(names))}) AND t.seq = a.seq)"""  # noqa: S608  # only marks
    rows = database.read(query, [_LATEST_RECORDS, timestamp(datetime.now(UTC) + database.skew - _LATELY), *names])
    return any(record_id not in _this_thread.records for (record_id,) in rows)


def note_hold(transaction: Transaction, seconds: float) -> None:
    """An erasure has just held up every writer for that long."""
    settings.put(transaction, {_REST: json.dumps([time.time(), seconds * _REST_FOR_HOLD])})


def await_turn_to_erase(database: Database, own: Collection[str]) -> bool:
    """While others are at work, erasures get a small share of the one writer that all turns need. True if it waited."""
    began, rest = json.loads(settings.read(database).get(_REST, "[0, 0]"))
    # No longer than the whole rest, whatever the clock of the last eraser said.
    left = min(began + rest - time.time(), rest, patience())
    waited = False
    while left > 0 and others_at_work(database, own):
        time.sleep(min(left, _LOOK_EVERY_SECONDS))
        left, waited = left - _LOOK_EVERY_SECONDS, True
    return waited
