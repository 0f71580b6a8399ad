"""Appends to the audit log, and deletes from it what erasure must."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from memguard.errors import NotFoundError, StoreError
from memguard.record import Record
from memguard.storage import audit_words, chain, events
from memguard.storage.database import Queryable, Row, Transaction, listed, paged
from memguard.storage.events import Kind, NewEvent, timestamp
from memguard.validation import checked_id

Tag = tuple[str, str]
Cause = Literal["erasure", "retention"]

AUDIT_LOG = 0
"""The subject of an `erase` event that is about audit records. No event has this position."""

_NO_POSITION = 2**62
_HEAD = """SELECT (SELECT max(seq) FROM audit), (SELECT hash FROM audit ORDER BY seq DESC LIMIT 1),
                  (SELECT count(*) FROM events WHERE seq > ? AND kind IN ('erase', 'spend', 'undo'))"""


def append(transaction: Transaction, record: Record, recheck: Callable[[], None] | None = None) -> None:
    """`recheck` runs before any write, if something was erased, used up or undone after the record's position."""
    # All that can be is worked out first, since every process's turn waits while the log is held.
    record = record.model_copy(update={"at": record.at + transaction.skew}) if transaction.skew else record
    salt, body, filed = chain.new_salt(), record.model_dump_json(exclude_defaults=True), tags(record)
    own = (record.id, timestamp(record.at), record.kind, str(record.action), chain.digest(salt, body))
    transaction.hold_audit_log()
    [(last, previous, doubtful)] = transaction.read(_HEAD, [record.position if recheck else _NO_POSITION])
    if recheck and doubtful:
        recheck()
    seq = (last or 0) + 1
    link = chain.link(previous or chain.START, seq, *own)
    transaction.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?)", (seq, *own, link))
    transaction.run("INSERT INTO audit_bodies VALUES (?, ?, ?)", (seq, salt, body))
    transaction.run_many("INSERT INTO audit_tags VALUES (?, ?, ?)", ((*tag, seq) for tag in filed))
    audit_words.add(transaction, seq, record)


def tags(record: Record) -> set[Tag]:
    """What a record can be looked up by, and so erased by."""
    found = {("namespace", name) for name in record.namespaces}
    found |= {(name, value) for name in ("caller", "thread", "turn") if (value := getattr(record, name))}
    for item in (*record.evidence, *record.rules):
        found.add(("seq", str(item.seq)) if item.seq else ("document", item.memory_id))
    for document in record.documents:
        found |= {("person", who) for name in ("speaker", "about", "private_to") if (who := document.labels.get(name))}
    return found


def find(database: Queryable, decision_id: str) -> Record:
    decision_id = checked_id(decision_id, "decision_id")
    query = "SELECT b.body FROM audit a LEFT JOIN audit_bodies b ON b.seq = a.seq WHERE a.id = ?"
    rows = database.read(query, [decision_id])
    if not rows:
        raise NotFoundError(f"No decision has the id {decision_id!r}. `memguard audit list` shows the ids.")
    if rows[0][0] is None:
        raise NotFoundError(f"The record of the decision {decision_id} was erased or has passed its retention.")
    return parse(decision_id, rows[0][0])


def is_kept(database: Queryable, decision_id: str) -> bool:
    query = "SELECT 1 FROM audit a JOIN audit_bodies b ON b.seq = a.seq WHERE a.id = ?"
    return bool(database.read(query, [decision_id]))


def parse(record_id: str, body: str) -> Record:
    try:
        return Record.model_validate_json(body)
    except ValueError:
        pass  # Raised outside the handler, so that the damaged text is not attached to the error.
    raise StoreError(f"The audit record {record_id} is damaged. Run `memguard audit verify`.")


def last_position(database: Queryable) -> int:
    return int(database.read("SELECT max(seq) FROM audit")[0][0] or 0)


def tagged(database: Queryable, name: str, *values: str, after: int = 0) -> set[int]:
    """The records that are filed under any of the values."""
    query = "SELECT seq FROM audit_tags WHERE name = ? AND value IN ({}) AND seq > ?"
    return {seq for marks, own in listed(values) for (seq,) in database.read(query.format(marks), [name, *own, after])}


def was_asked_by(database: Queryable, decision_id: str, caller: str) -> bool:
    query = (
        "SELECT 1 FROM audit a JOIN audit_tags t ON t.seq = a.seq WHERE a.id = ? AND t.name = 'caller' AND t.value = ?"
    )
    return bool(database.read(query, [decision_id, caller]))


def bodies(database: Queryable, namespace: str | None, after: int, upto: int) -> Iterator[Row]:
    """The position and unparsed content of each record, in one namespace or in all."""
    if namespace is None:
        query = "SELECT seq, body FROM audit_bodies WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
        return paged(database, query, [], after, upto)
    query = """SELECT t.seq, b.body FROM audit_tags t JOIN audit_bodies b ON b.seq = t.seq
               WHERE t.name = 'namespace' AND t.value = ? AND t.seq > ? AND t.seq <= ? ORDER BY t.seq LIMIT ?"""
    return paged(database, query, [namespace], after, upto)


def erase_records(transaction: Transaction, seqs: Iterable[int], cause: Cause = "erasure") -> int:
    """Deletes records' content, and says so in the ledger, so that `verify` can tell it from tampering."""
    removed = []
    for marks, batch in listed(sorted(seqs)):
        query = f"SELECT seq, body FROM audit_bodies WHERE seq IN ({marks}) ORDER BY seq"  # noqa: S608
        for seq, body in transaction.read(query, batch):
            _unfile(transaction, seq, body)
            removed.append(seq)
        for table in ("audit_bodies", "audit_words"):
            transaction.run(f"DELETE FROM {table} WHERE seq IN ({marks})", batch)  # noqa: S608
    if removed:
        note = events.as_body(cause=cause, records=_as_ranges(removed))
        events.append(transaction, [NewEvent(Kind.ERASE, events.STORE_WIDE, note, AUDIT_LOG)])
    return len(removed)


def removals(database: Queryable) -> Iterator[tuple[Cause, int, int]]:
    """Each run of records whose content was deleted on purpose: why, the first and the last."""
    for body in events.bodies_about(database, AUDIT_LOG, Kind.ERASE):
        note = json.loads(body)
        yield from ((note["cause"], first, last) for first, last in note.get("records", ()))


def _unfile(transaction: Transaction, seq: int, body: str) -> None:
    try:
        own = [(*tag, seq) for tag in tags(Record.model_validate_json(body))]
    except ValueError:
        transaction.run("DELETE FROM audit_tags WHERE seq = ?", [seq])  # Slow, but damage must not stop an erasure.
    else:
        transaction.run_many("DELETE FROM audit_tags WHERE name = ? AND value = ? AND seq = ?", own)


def _as_ranges(seqs: Sequence[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for seq in seqs:
        if ranges and ranges[-1][1] == seq - 1:
            ranges[-1][1] = seq
        else:
            ranges.append([seq, seq])
    return ranges
