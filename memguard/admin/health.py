"""Checks a store, its indexes and its models, and says what to do about each fault."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Literal

from memguard.admin import erasure
from memguard.errors import MemGuardError, StoreError
from memguard.index.embedder_check import PROBE, compare_with_memory
from memguard.memory import Action, Memory
from memguard.storage import audit_stats, derived, events, integrity, scrubbing, settings
from memguard.storage.chroma.clients import EMBEDDED, InUseError
from memguard.storage.chroma.mirror import unreached
from memguard.storage.sqlite import has_wal_race
from memguard.store import Store
from memguard.validation import Frozen

Status = Literal["ok", "warning", "failed"]
Outcome = tuple[Status, str]

_LITTLE_SPACE = 200_000_000
_LITTLE_TIME = timedelta(minutes=1)


class Check(Frozen):
    """One line of a health report."""

    name: str
    status: Status
    detail: str
    """What was found, and where something is wrong, what to do."""


class Health(Frozen):
    """True where no check failed. It holds no memory text. Counts are zero where the store cannot be read."""

    ok: bool
    checks: tuple[Check, ...]
    errors: dict[str, int]
    """The turns that raised in this process, by the error's class."""
    actions: dict[Action, int]
    """The decisions of the last 24 hours, by every process."""
    memories: int = 0
    namespaces: int = 0
    audit_records: int = 0
    audit_records_last_day: int = 0
    audit_bytes_last_day: int = 0
    store_bytes: int = 0
    cached_namespaces: int = 0
    cached_memories: int = 0
    cached_bytes: int = 0

    def __bool__(self) -> bool:
        return self.ok


def check(store: Store, errors: Mapping[str, int], *, thorough: bool = False, embedder: bool = True) -> Health:
    """`thorough` also reads every page, hash and record. `embedder` is False where the caller cannot load it."""
    counts: dict[str, Any] = {"actions": dict.fromkeys(Action, 0)}
    checks = [_run("ledger", partial(_ledger, store, counts))]
    steps: dict[str, Callable[[Store], Outcome]] = {"disk": _disk} if store.database.folder else {}
    if "memories" in counts:  # Or else each of these would wait for the same fault.
        steps |= {"erasure": _erasure}
        steps |= {"clock": _clock} if thorough or store.database.skew else {}
        steps |= {"sqlite": _sqlite} if thorough and store.database.folder else {}
        steps |= {"pages": _pages, "chains": _chains, "records": _records} if thorough else {}
        steps |= {"vectors": _vectors, "embedder": _embedder if embedder else _unchecked, "chroma": _chroma}
    checks += [_run(name, partial(step, store)) for name, step in {**steps, "reader": _reader}.items()]
    ok = all(one.status != "failed" for one in checks)
    return Health(ok=ok, checks=tuple(checks), errors=dict(errors), **counts)


def _run(name: str, step: Callable[[], Outcome]) -> Check:
    try:
        status, detail = step()
    except MemGuardError as error:
        status, detail = "failed", str(error)
    except Exception as error:  # noqa: BLE001  # A health check reports. The message could quote a damaged record.
        advice = "Install memguard again." if name == "reader" else "Run `memguard reindex`, or restore a backup."
        status, detail = "failed", f"The check met damaged data ({type(error).__name__}). {advice}"
    return Check(name=name, status=status, detail=detail)


def _ledger(store: Store, counts: dict[str, Any]) -> Outcome:
    database = store.database
    counts["memories"], counts["namespaces"] = events.counts(database)
    counts |= {"store_bytes": database.size(), **audit_stats.growth(database)}
    counts["cached_namespaces"], counts["cached_memories"] = store.cached()
    counts["cached_bytes"] = store.cached_bytes()
    with database.write() as transaction:
        settings.put(transaction, {"checked": events.timestamp()})
    return "ok", "It can be read and written."


def _disk(store: Store) -> Outcome:
    try:
        free = shutil.disk_usage(store.database.folder or ".").free
    except OSError as error:
        return "failed", f"Cannot reach the store's folder: {error.strerror}. Put it back, or restore a backup."
    if free < _LITTLE_SPACE:
        return "warning", f"Only {free / 1e6:,.0f} MB are free, and recalls fail on a full disk. Free some space."
    return "ok", f"{free / 1e9:,.1f} GB are free."


def _erasure(store: Store) -> Outcome:
    try:
        left = erasure.finish_interrupted(store) or scrubbing.try_again(store.database)
    except StoreError as error:
        return "failed", f"An erasure was interrupted, and its text may still be in the files. {error}"
    if left:
        return "warning", f"An erasure did not reach {left}."
    if erasure.was_interrupted(store):
        return "warning", "An erasure had been interrupted, and is now finished. Take backups made meanwhile again."
    return "ok", "Every erasure is finished."


def _clock(store: Store) -> Outcome:
    if skew := store.database.skew:
        apart = f"{abs(skew).total_seconds():,.0f} seconds {'behind' if skew > timedelta() else 'ahead of'}"
        return "warning", f"This machine's clock is {apart} the server's, which memguard goes by. Set the wrong one."
    if (latest := events.latest_time(store.database)) > events.timestamp(datetime.now(UTC) + _LITTLE_TIME):
        return "warning", (
            f"The ledger holds a time in the future, {latest[:16]} UTC. Check the clock. Until then, memories that are "
            "added to the same namespace are stamped later still, to keep their order."
        )
    return "ok", "No clock is known to be wrong."


def _sqlite(_: Store) -> Outcome:
    if has_wal_race(sqlite3.sqlite_version_info):
        return "warning", (
            f"SQLite {sqlite3.sqlite_version} has a rare race that can damage a store which is open more than once, as "
            "in two processes. Use a Python with SQLite 3.51.3 or later, or PostgreSQL, and keep backups."
        )
    return "ok", f"SQLite {sqlite3.sqlite_version} has the fix for the race in its write-ahead log."


def _pages(store: Store) -> Outcome:
    store.database.check_pages()
    return "ok", "No damaged page was met."


def _chains(store: Store) -> Outcome:
    result = integrity.verify(store.database)
    if result.fault:
        return "failed", f"{result.fault} Keep this copy as evidence, and restore a backup."
    return "ok", f"{result.events:,} events and {result.records:,} audit records match their hashes."


def _records(store: Store) -> Outcome:
    for name in events.namespaces(store.database):
        with store.locked([name], passing=True):
            pass
    return "ok", "Every namespace loads."


def _vectors(store: Store) -> Outcome:
    if missing := derived.missing(store.database):
        return "failed", f"Memories without their vectors: {missing:,}. Run `memguard reindex`."
    return "ok", "Every memory has its vectors."


def _embedder(store: Store) -> Outcome:
    store.catch_up()
    store.check_embedder()
    compare_with_memory(store.database, store.embedder)
    return "ok", f"{store.embedder.name} runs, and gives the vectors that the store holds."


def _unchecked(_: Store) -> Outcome:
    return "warning", "It is a Python object, so only `guard.health()` in the application can check it."


def _reader(store: Store) -> Outcome:
    store.reader.read(Memory(text=PROBE))
    return "ok", f"{store.reader.version} runs."


def _chroma(store: Store) -> Outcome:
    found = []
    status: Status = "ok"
    for address in store.vectors.addresses():
        name = "The embedded index" if address == EMBEDDED else address
        try:
            with store.vectors.reaching(address) as mirror:
                found.append(f"{name} holds {mirror.count():,} vectors.")
        except InUseError:
            found.append(f"{name} is in use by another process, and was not opened.")
        if waiting := len(unreached(store.database, address)):
            found.append(f"Erased memories still in it: {waiting:,}. Recall through it, or run `memguard reindex`.")
            status = "warning"
    return status, " ".join(found) or "It is not used."
