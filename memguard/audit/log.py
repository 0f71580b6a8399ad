"""Appends to the audit log, and deletes from it what erasure must."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from memguard.audit.record import Record
from memguard.errors import NotFoundError, StoreError
from memguard.ledger import chain, events
from memguard.ledger.database import Reading, Transaction
from memguard.ledger.events import Kind, NewEvent, timestamp
from memguard.policy import Policy, serialised

Tag = tuple[str, str]
Cause = Literal["erasure", "retention"]

AUDIT_LOG = 0
"""The subject of an `erase` event that is about audit records. No event has this position."""


def append(transaction: Transaction, record: Record) -> None:
    head = transaction.read("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1")
    last, previous = head[0] if head else (0, chain.START)
    seq, salt, body = last + 1, chain.new_salt(), record.model_dump_json(exclude_defaults=True)
    columns = (
        seq,
        record.id,
        timestamp(record.at),
        record.kind,
        str(record.action),
        chain.digest(salt, body),
    )
    transaction.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?)", (*columns, chain.link(previous, *columns)))
    transaction.run("INSERT INTO audit_bodies VALUES (?, ?, ?)", (seq, salt, body))
    transaction.run_many("INSERT INTO audit_tags VALUES (?, ?, ?)", ((*tag, seq) for tag in tags(record)))


def keep_policy(transaction: Transaction, policy: Policy) -> None:
    insert = "INSERT INTO policies VALUES (?, ?) ON CONFLICT DO NOTHING"
    transaction.run(insert, serialised(policy))


def tags(record: Record) -> set[Tag]:
    """What a record can be looked up by, and so erased by."""
    found = {("namespace", name) for name in record.namespaces}
    found |= {(name, value) for name in ("caller", "thread", "turn") if (value := getattr(record, name))}
    for item in (*record.evidence, *record.rules):
        found.add(("seq", str(item.seq)) if item.seq else ("document", item.memory_id))
    return found


def find(database: Reading, decision_id: str) -> Record:
    query = "SELECT b.body FROM audit a LEFT JOIN audit_bodies b ON b.seq = a.seq WHERE a.id = ?"
    rows = database.read(query, [decision_id])
    if not rows:
        raise NotFoundError(f"No decision has the id {decision_id!r}. `memguard audit list` shows the ids.")
    if rows[0][0] is None:
        raise NotFoundError(f"The record of the decision {decision_id} was erased or has passed its retention.")
    return parse(decision_id, rows[0][0])


def parse(record_id: str, body: str) -> Record:
    try:
        return Record.model_validate_json(body)
    except ValueError:
        pass  # Raised outside the handler, so that the damaged text is not attached to the error.
    raise StoreError(f"The audit record {record_id} is damaged. Run `memguard audit verify`.")


def erase_tagged(transaction: Transaction, wanted: Iterable[Tag]) -> int:
    """Deletes the content of every record with one of the tags, and returns how many there were."""
    query = "SELECT seq FROM audit_tags WHERE name = ? AND value = ?"
    return erase_records(transaction, {seq for tag in wanted for (seq,) in transaction.read(query, tag)})


def erase_records(transaction: Transaction, seqs: Iterable[int], cause: Cause = "erasure") -> int:
    """Deletes records' content, and says so in the ledger, so that `verify` can tell it from tampering."""
    removed = []
    for seq in sorted(seqs):
        for (body,) in transaction.read("SELECT body FROM audit_bodies WHERE seq = ?", [seq]):
            _unfile(transaction, seq, body)
            transaction.run("DELETE FROM audit_bodies WHERE seq = ?", [seq])
            removed.append(seq)
    if removed:
        note = events.as_body(cause=cause, records=_as_ranges(removed))
        events.append(transaction, [NewEvent(Kind.ERASE, events.STORE_WIDE, note, AUDIT_LOG)])
    return len(removed)


def removals(database: Reading) -> Iterator[tuple[Cause, int, int]]:
    """Each run of records whose content was deleted on purpose: why, the first and the last."""
    query = "SELECT b.body FROM events e JOIN event_bodies b ON b.seq = e.seq WHERE e.subject = ? AND e.kind = 'erase'"
    for (body,) in database.read(query, [AUDIT_LOG]):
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
