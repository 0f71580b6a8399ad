"""Appends to the audit log, and deletes from it what erasure must."""

from __future__ import annotations

from collections.abc import Iterable

from memguard.audit.record import Record
from memguard.errors import NotFoundError
from memguard.ledger import chain
from memguard.ledger.database import Reading, Transaction
from memguard.ledger.events import timestamp
from memguard.policy import Policy

Tag = tuple[str, str]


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
    transaction.run(insert, (policy.version, policy.model_dump_json()))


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
    return Record.model_validate_json(rows[0][0])


def erase_tagged(transaction: Transaction, wanted: Iterable[Tag]) -> int:
    """Deletes the content of every record with one of the tags, and returns how many there were."""
    query = "SELECT seq FROM audit_tags WHERE name = ? AND value = ?"
    return erase_records(transaction, {seq for tag in wanted for (seq,) in transaction.read(query, tag)})


def erase_records(transaction: Transaction, seqs: Iterable[int]) -> int:
    count = 0
    for seq in seqs:
        for (body,) in transaction.read("SELECT body FROM audit_bodies WHERE seq = ?", [seq]):
            own = ((*tag, seq) for tag in tags(Record.model_validate_json(body)))
            transaction.run_many("DELETE FROM audit_tags WHERE name = ? AND value = ? AND seq = ?", own)
            transaction.run("DELETE FROM audit_bodies WHERE seq = ?", [seq])
            count += 1
    return count
