"""Checks the audit log and the ledger against their hashes. docs/audit.md says what that proves."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from memguard.errors import InputError
from memguard.record import Record
from memguard.storage import audit_log, chain, events
from memguard.storage.database import Queryable, Row
from memguard.validation import Frozen

Part = Literal["audit", "ledger", "policies"]

_PAGE = 1_000
_HEAD = re.compile(r"audit:(\d{1,18}):([0-9a-f]{64}),ledger:(\d{1,18}):([0-9a-f]{64})")
_AUDIT_ROWS = """SELECT a.seq, a.id, a.at, a.kind, a.action, a.digest, a.hash, b.salt, b.body
                 FROM audit a LEFT JOIN audit_bodies b ON b.seq = a.seq
                 WHERE a.seq > ? AND a.seq <= ? ORDER BY a.seq LIMIT ?"""
_LEDGER_ROWS = """SELECT e.seq, e.at, e.kind, e.subject, e.digest, e.hash, b.salt, b.body, b.namespace, b.memory_id
                  FROM events e LEFT JOIN event_bodies b ON b.seq = e.seq
                  WHERE e.seq > ? AND e.seq <= ? ORDER BY e.seq LIMIT ?"""


class Fault(Frozen):
    part: Part
    seq: int | None = None
    id: str | None = None
    problem: str

    def __str__(self) -> str:
        noun = {"audit": "Audit record", "ledger": "Ledger event", "policies": "Policy"}[self.part]
        name = f"{self.id} (number {self.seq})" if self.id and self.seq else self.id or f"number {self.seq}"
        return f"{noun} {name} {self.problem}."


class Integrity(Frozen):
    """The result of checking a store. It is true where nothing is wrong."""

    ok: bool
    fault: Fault | None = None
    """The first thing found wrong. The counts then cover only what came before it."""
    head: str
    """Keep it where the store's writers cannot reach, and give it to a later check."""
    records: int = 0
    records_erased: int = 0
    records_expired: int = 0
    events: int = 0
    events_erased: int = 0

    def __bool__(self) -> bool:
        return self.ok


class _BrokenError(Exception):
    def __init__(self, part: Part, seq: int | None, problem: str, name: object = None) -> None:
        self.fault = Fault(part=part, seq=seq, id=None if name is None else str(name), problem=problem)


def head(database: Queryable) -> str:
    return _written(*_ends(database))


def verify(database: Queryable, earlier_head: str | None = None) -> Integrity:
    earlier = None if earlier_head is None else _HEAD.fullmatch(str(earlier_head).strip())
    if earlier_head is not None and earlier is None:
        raise InputError("That is not a head. Give the whole line that `memguard audit head` printed.")
    audit_end, ledger_end = _ends(database)
    counts: Counter[str] = Counter()
    fault = None
    try:
        _check_ledger(database, ledger_end[0], counts)
        _check_audit(database, audit_end[0], ledger_end[0], counts)
        if earlier:
            _check_head(database, "audit", int(earlier[1]), earlier[2])
            _check_head(database, "ledger", int(earlier[3]), earlier[4])
    except _BrokenError as broken:
        fault = broken.fault
    return Integrity(ok=fault is None, fault=fault, head=_written(audit_end, ledger_end), **counts)


def _ends(database: Queryable) -> tuple[Row, Row]:
    # The audit log first: a record may name any ledger position that came before it.
    audit = database.read("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1")
    ledger = database.read("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")
    return audit[0] if audit else (0, chain.START), ledger[0] if ledger else (0, chain.START)


def _written(audit: Row, ledger: Row) -> str:
    return f"audit:{audit[0]}:{audit[1]},ledger:{ledger[0]}:{ledger[1]}"


def _chained(database: Queryable, part: Part, upto: int) -> Iterator[Row]:
    """Each row, once its place, its hash and its body's digest have been checked."""
    query, width = (_AUDIT_ROWS, 6) if part == "audit" else (_LEDGER_ROWS, 5)
    last, previous = 0, chain.START
    while rows := database.read(query, (last, upto, _PAGE)):
        for row in rows:
            seq, name = row[0], row[1] if part == "audit" else None
            digest, link, salt, body = row[width - 1 : width + 3]
            if seq != last + 1:
                raise _BrokenError(part, last + 1, f"is missing, before {name or f'number {seq}'}")
            if chain.link(previous, *row[:width]) != link:
                raise _BrokenError(part, seq, "does not match its hash: it was changed, moved or put in", name)
            if body is not None and chain.digest(salt, body) != digest:
                raise _BrokenError(part, seq, "has content that does not match its digest: it was changed", name)
            last, previous = seq, link
            yield row


def _check_ledger(database: Queryable, upto: int, counts: Counter[str]) -> None:
    missing: list[int] = []
    for seq, _, kind, *_, body, namespace, memory_id in _chained(database, "ledger", upto):
        counts["events"] += 1
        if body is None:
            missing.append(seq)
        elif kind == events.Kind.ADD:
            memory = json.loads(body)
            if (memory.get("namespace", "default"), memory.get("id", memory_id)) != (namespace, memory_id):
                raise _BrokenError("ledger", seq, "is filed under another namespace or id than its content names")
    # Read after the rows, so that an erasure made during the check is known too.
    erased = events.subjects(database, events.Kind.ERASE, 0)
    for seq in missing:
        if seq not in erased:
            raise _BrokenError("ledger", seq, "has lost its content, and no erasure accounts for that")
        counts["events_erased"] += 1


def _check_audit(database: Queryable, upto: int, ledger_end: int, counts: Counter[str]) -> None:
    policies, filed = _checked_policies(database), _filed_tags(database)
    missing: dict[int, str] = {}
    try:
        for seq, name, *_, body in _chained(database, "audit", upto):
            counts["records"] += 1
            if body is None:
                missing[seq] = name
                continue
            record = _parsed(seq, name, body)
            if sum(map(hash, audit_log.tags(record))) != filed[seq]:
                raise _BrokenError("audit", seq, "is filed wrongly, so filters and erasure could miss it", name)
            if record.policy and record.policy not in policies:
                raise _BrokenError("audit", seq, f"names the policy {record.policy}, which is gone", name)
            if record.position > ledger_end:
                raise _BrokenError("ledger", ledger_end + 1, f"is missing, though the audit record {name} saw it")
    finally:
        # Also after another fault: a body lost before that one is the first bad record.
        _account_for(database, missing, counts)


def _account_for(database: Queryable, missing: dict[int, str], counts: Counter[str]) -> None:
    for cause, first, last in audit_log.removals(database) if missing else ():
        for seq in range(first, last + 1):
            if missing.pop(seq, None):
                counts["records_expired" if cause == "retention" else "records_erased"] += 1
    for seq, name in missing.items():
        raise _BrokenError("audit", seq, "has lost its content, and no erasure or retention accounts for that", name)


def _parsed(seq: int, name: str, body: str) -> Record:
    try:
        return Record.model_validate_json(body)
    except ValueError:
        raise _BrokenError("audit", seq, "has content that is not a record", name) from None


def _checked_policies(database: Queryable) -> set[str]:
    rows = database.read("SELECT version, body FROM policies")
    for version, body in rows:
        if not hashlib.sha256(str(body).encode()).hexdigest().startswith(version):
            raise _BrokenError("policies", None, "does not match its version: it was changed", version)
    return {version for version, _ in rows}


def _filed_tags(database: Queryable) -> Counter[int]:
    """For each record, a checksum of the tags that it is filed under. They have no index by record."""
    query = """SELECT name, value, seq FROM audit_tags WHERE (name, value, seq) > (?, ?, ?)
               ORDER BY name, value, seq LIMIT 20000"""
    sums: Counter[int] = Counter()
    last: tuple[Any, ...] = ("", "", 0)
    while rows := database.read(query, last):
        for name, value, seq in rows:
            sums[seq] += hash((name, value))
        last = rows[-1]
    return sums


def _check_head(database: Queryable, part: Part, seq: int, expected: str) -> None:
    query = "SELECT hash FROM audit WHERE seq = ?" if part == "audit" else "SELECT hash FROM events WHERE seq = ?"
    rows = database.read(query, [seq]) if seq else [(chain.START,)]
    if not rows:
        raise _BrokenError(part, seq, "is in the head that was given, but not in the store: its end was cut off")
    if rows[0][0] != expected:
        raise _BrokenError(part, seq, "differs from the head that was given: it or an earlier one was rewritten")
