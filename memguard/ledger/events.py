"""Appends to and reads the ledger's events."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from memguard.errors import StoreError
from memguard.ledger import chain
from memguard.ledger.database import Reading, Transaction

STORE_WIDE = ""  # The namespace of events that belong to no namespace.
_PAGE = 5_000


class Kind(StrEnum):
    ADD = "add"
    RETRACT = "retract"
    ERASE = "erase"
    VERIFY = "verify"
    SPEND = "spend"
    OVERRULE = "overrule"
    POLICY = "policy"
    UNDO = "undo"


@dataclass(frozen=True, slots=True)
class Derived:
    """What the models made of a memory. It is outside the chain, and can be redone."""

    chunks: str
    chunk_vectors: bytes
    reader: str
    reading: str
    passage_vectors: bytes


@dataclass(frozen=True, slots=True)
class NewEvent:
    kind: Kind
    namespace: str
    body: str
    subject: int | None = None
    """The position of the earlier event that this one is about."""
    memory_id: str | None = None
    """Set on `add` events alone, where it is unique within the namespace."""
    derived: Derived | None = None


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    at: datetime
    kind: Kind
    subject: int | None
    body: str
    derived: Derived | None


def timestamp(moment: datetime | None = None) -> str:
    """A fixed-width UTC time, so that text order is time order."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def as_body(**fields: Any) -> str:
    return json.dumps(fields, ensure_ascii=False, default=timestamp)


def position(database: Reading) -> int:
    return int(database.read("SELECT max(seq) FROM events")[0][0] or 0)


def append(transaction: Transaction, events: Sequence[NewEvent]) -> list[int]:
    head = transaction.read("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")
    last, previous = head[0] if head else (0, chain.START)
    at = timestamp()
    chained, bodies = [], []
    for seq, event in enumerate(events, start=last + 1):
        salt = chain.new_salt()
        columns = (seq, at, str(event.kind), event.subject, chain.digest(salt, event.body))
        previous = chain.link(previous, *columns)
        chained.append((*columns, previous))
        bodies.append((seq, event.namespace, event.memory_id, salt, event.body))
    transaction.run_many("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", chained)
    transaction.run_many("INSERT INTO event_bodies VALUES (?, ?, ?, ?, ?)", bodies)
    transaction.run_many(
        "INSERT INTO derived VALUES (?, ?, ?, ?, ?, ?)",
        (
            (seq, d.chunks, d.chunk_vectors, d.reader, d.reading, d.passage_vectors)
            for seq, event in enumerate(events, start=last + 1)
            if (d := event.derived)
        ),
    )
    return list(range(last + 1, last + 1 + len(events)))


def pages(database: Reading, namespace: str, after: int, upto: int) -> Iterator[list[Event]]:
    """A namespace's events in order, a bounded page at a time. Erased ones are absent."""
    while after < upto:
        rows = database.read(
            """SELECT e.seq, e.at, e.kind, e.subject, b.body, b.salt, e.digest,
                      d.chunks, d.chunk_vectors, d.reader, d.reading, d.passage_vectors
               FROM event_bodies b JOIN events e ON e.seq = b.seq LEFT JOIN derived d ON d.seq = b.seq
               WHERE b.namespace = ? AND b.seq > ? AND b.seq <= ? ORDER BY b.seq LIMIT ?""",
            (namespace, after, upto, _PAGE),
        )
        # A changed byte can leave a rule readable, and looser.
        for seq, _, _, _, body, salt, digest, *_ in rows:
            if chain.digest(salt, body) != digest:
                raise StoreError(f"The ledger's event {seq} is damaged. Restore a backup.")
        yield [
            Event(
                seq,
                datetime.fromisoformat(at),
                Kind(kind),
                subject,
                body,
                Derived(*rest) if rest[0] else None,
            )
            for seq, at, kind, subject, body, _, _, *rest in rows
        ]
        after = rows[-1][0] if len(rows) == _PAGE else upto


def subjects(database: Reading, kind: Kind, after: int) -> set[int]:
    """What the events of one kind after a position are about."""
    rows = database.read("SELECT subject FROM events WHERE seq > ? AND kind = ?", (after, str(kind)))
    return {subject for (subject,) in rows}


def find_memory(database: Reading, namespace: str, memory_id: str) -> tuple[int, str] | None:
    query = "SELECT seq, body FROM event_bodies WHERE namespace = ? AND memory_id = ?"
    rows = database.read(query, (namespace, memory_id))
    return (rows[0][0], rows[0][1]) if rows else None


def namespaces(database: Reading) -> list[str]:
    query = "SELECT DISTINCT namespace FROM event_bodies WHERE memory_id IS NOT NULL ORDER BY namespace"
    return [name for (name,) in database.read(query)]


def settings(database: Reading) -> dict[str, str]:
    return dict(database.read("SELECT name, value FROM settings"))
