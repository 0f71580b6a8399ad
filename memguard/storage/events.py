"""Appends to and reads the ledger's events."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from memguard.errors import StoreError
from memguard.storage import chain, packs
from memguard.storage.database import Queryable, Row, Transaction, listed, paged

STORE_WIDE = ""  # The namespace of events that belong to no namespace.
SEQ, KIND, BODY, VECTORS, READER, READING, PASSAGE_VECTORS = 0, 2, 4, 8, 9, 10, 11
_PAGE = 1_000  # Other threads wait for the connection while one is read.
_IDS_A_QUERY = 500
_GENERATION = "coalesce((SELECT value FROM settings WHERE name = 'generation'), '')"


class Kind(StrEnum):
    ADD = "add"
    RETRACT = "retract"
    ERASE = "erase"
    VERIFY = "verify"
    SPEND = "spend"
    OVERRULE = "overrule"
    POLICY = "policy"
    UNDO = "undo"
    REFUSE = "refuse"
    ACCEPT = "accept"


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


@dataclass(frozen=True, slots=True)
class ErasedLink:
    """All that the ledger's chain still knows of an erased memory that superseded another."""

    seq: int
    replaces: int
    recorded_at: datetime
    retracted: bool


def timestamp(moment: datetime | None = None) -> str:
    """A fixed-width UTC time, so that text order is time order."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def as_body(**fields: Any) -> str:
    return json.dumps(fields, ensure_ascii=False, default=timestamp)


def position(database: Queryable) -> int:
    return int(database.read("SELECT max(seq) FROM events")[0][0] or 0)


def latest_time(database: Queryable) -> str:
    """It reads the whole ledger."""
    return str(database.read("SELECT max(at) FROM events")[0][0] or "")


def append(transaction: Transaction, events: Sequence[NewEvent]) -> list[int]:
    head = transaction.read("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")
    last, previous = head[0] if head else (0, chain.START)
    now = timestamp(datetime.now(UTC) + transaction.skew)
    earliest = _just_after_latest(transaction, {event.namespace for event in events if event.memory_id})
    chained, bodies = [], []
    for seq, event in enumerate(events, start=last + 1):
        salt, at = chain.new_salt(), max(now, earliest.get(event.namespace, now))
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


def _just_after_latest(database: Queryable, namespaces: set[str]) -> dict[str, str]:
    """A memory is stamped after the last one in its namespace, or a clock that stepped back would make it the older."""
    query = """WITH names (name) AS (VALUES {}) SELECT name, (
                   SELECT e.at FROM event_bodies b JOIN events e ON e.seq = b.seq
                   WHERE b.namespace = name AND b.memory_id IS NOT NULL ORDER BY b.seq DESC LIMIT 1) FROM names"""
    found = (row for marks, own in listed(list(namespaces), "(?)") for row in database.read(query.format(marks), own))
    return {name: timestamp(datetime.fromisoformat(at) + timedelta.resolution) for name, at in found if at}


def pages(database: Queryable, namespace: str, after: int, upto: int) -> Iterator[list[Event]]:
    """A namespace's events in order, a bounded page at a time. Erased ones are absent."""
    return ([parsed(row) for row in page] for page in rows(database, namespace, after, upto))


def rows(database: Queryable, namespace: str, after: int, upto: int) -> Iterator[list[Row]]:
    """`pages`, unchecked and unparsed. The columns that are named above can be looked at as they are."""
    while after < upto:
        page = database.read(
            """SELECT e.seq, e.at, e.kind, e.subject, b.body, b.salt, e.digest,
                      d.chunks, d.chunk_vectors, d.reader, d.reading, d.passage_vectors
               FROM event_bodies b JOIN events e ON e.seq = b.seq LEFT JOIN derived d ON d.seq = b.seq
               WHERE b.namespace = ? AND b.seq > ? AND b.seq <= ? ORDER BY b.seq LIMIT ?""",
            (namespace, after, upto, _PAGE),
        )
        yield page
        after = page[-1][SEQ] if len(page) == _PAGE else upto


def parsed(row: Row) -> Event:
    seq, at, kind, subject, body, salt, digest, chunks, *_ = row
    if chain.digest(salt, body) != digest:  # A changed byte can leave a rule readable, and looser.
        raise StoreError(f"The ledger's event {seq} is damaged. Restore a backup.")
    return Event(seq, datetime.fromisoformat(at), Kind(kind), subject, body, derived_in(row) if chunks else None)


def derived_in(row: Row) -> Derived:
    return Derived(*row[-5:])


def store_wide(database: Queryable, after: int, upto: int = 2**62) -> list[Event]:
    """What every process must know of: policies, their undoing, and the notices of erasures."""
    query = """SELECT e.seq, e.at, e.kind, e.subject, b.body, b.salt, e.digest, NULL
               FROM event_bodies b JOIN events e ON e.seq = b.seq
               WHERE b.namespace = '' AND b.seq > ? AND b.seq <= ? AND (e.kind != 'erase' OR e.subject IS NULL)
               ORDER BY b.seq"""
    return [parsed(row) for row in database.read(query, (after, upto))]


def subjects(database: Queryable, kind: Kind, after: int) -> set[int]:
    """What the events of one kind after a position are about."""
    rows = database.read("SELECT subject FROM events WHERE seq > ? AND kind = ?", (after, str(kind)))
    return {subject for (subject,) in rows}


def find_memory(database: Queryable, namespace: str, memory_id: str) -> tuple[int, str] | None:
    query = "SELECT seq, body FROM event_bodies WHERE namespace = ? AND memory_id = ?"
    rows = database.read(query, (namespace, memory_id))
    return (rows[0][0], rows[0][1]) if rows else None


def find_memories(database: Queryable, keys: Iterable[tuple[str, str]]) -> dict[tuple[str, str], tuple[int, str]]:
    """`find_memory` for many pairs of a namespace and an id, in few queries."""
    found: dict[tuple[str, str], tuple[int, str]] = {}
    for namespace, pairs in groupby(sorted(keys), itemgetter(0)):
        while ids := [memory_id for _, memory_id in islice(pairs, _IDS_A_QUERY)]:
            query = "SELECT memory_id, seq, body FROM event_bodies WHERE namespace = ? AND memory_id IN "
            rows = database.read(f"{query}({', '.join('?' * len(ids))})", [namespace, *ids])
            found |= {(namespace, memory_id): (seq, body) for memory_id, seq, body in rows}
    return found


def namespaces(database: Queryable, prefix: str = "") -> list[str]:
    """Those that hold a memory and start with the prefix. It steps from name to name, however much each holds."""
    step = """(SELECT namespace FROM event_bodies WHERE namespace {} AND memory_id IS NOT NULL
               ORDER BY namespace LIMIT 1)"""
    query = f"""WITH RECURSIVE found (name) AS (
                    SELECT {step.format(">= ?")}
                    UNION ALL SELECT {step.format("> found.name")} FROM found WHERE substr(name, 1, length(?)) = ?)
                SELECT name FROM found WHERE name IS NOT NULL"""  # noqa: S608  # nothing of the caller's
    rows = database.read(query, [prefix or "\x01", prefix, prefix])  # Past the store-wide events.
    return sorted(name for (name,) in rows if name.startswith(prefix))


def written_since(database: Queryable, namespace: str, position: int, audit_position: int) -> bool:
    """Whether a namespace has an event or an audit record after those positions."""
    query = """SELECT EXISTS (SELECT 1 FROM event_bodies WHERE namespace = ? AND seq > ?)
               OR EXISTS (SELECT 1 FROM audit_tags WHERE name = 'namespace' AND value = ? AND seq > ?)"""
    return bool(database.read(query, (namespace, position, namespace, audit_position))[0][0])


def generation(database: Queryable) -> str:
    """It changes with every reindex."""
    return str(database.read(f"SELECT {_GENERATION}")[0][0])


def state(database: Queryable, known: int) -> Row:
    """The last position, its hash, the hash at a `known` position, and the generation. Each recall asks."""
    query = f"""SELECT coalesce((SELECT max(seq) FROM events), 0), (SELECT hash FROM events ORDER BY seq DESC LIMIT 1),
                       (SELECT hash FROM events WHERE seq = ?), {_GENERATION}"""  # noqa: S608
    return database.read(query, [known])[0]


def counts(database: Queryable) -> Row:
    """Of memories, and of the namespaces that hold any."""
    return database.read("SELECT count(*), count(DISTINCT namespace) FROM event_bodies WHERE memory_id IS NOT NULL")[0]


def memory_ids(database: Queryable, namespace: str, upto: int) -> dict[int | None, str]:
    query = "SELECT seq, memory_id FROM event_bodies WHERE namespace = ? AND memory_id IS NOT NULL AND seq <= ?"
    return dict(database.read(query, (namespace, upto)))


def erased_links(database: Queryable) -> list[ErasedLink]:
    rows = database.read(
        """SELECT e.seq, e.subject, e.at, EXISTS (SELECT 1 FROM events r WHERE r.subject = e.seq AND r.kind = 'retract')
           FROM events e WHERE e.subject > 0 AND e.kind = 'add'
           AND NOT EXISTS (SELECT 1 FROM event_bodies b WHERE b.seq = e.seq)"""
    )
    return [ErasedLink(seq, older, datetime.fromisoformat(at), bool(retracted)) for seq, older, at, retracted in rows]


def bodies_about(database: Queryable, subject: int, kind: Kind) -> list[str]:
    query = "SELECT b.body FROM events e JOIN event_bodies b ON b.seq = e.seq WHERE e.subject = ? AND e.kind = ?"
    return [body for (body,) in database.read(query, (subject, str(kind)))]


def changes(database: Queryable, kind: Kind) -> list[Row]:
    """The position, time, namespace and body of each event of a kind, and whether it was undone."""
    query = """SELECT e.seq, e.at, b.namespace, b.body,
                      EXISTS (SELECT 1 FROM events u WHERE u.subject = e.seq AND u.kind = 'undo')
               FROM events e JOIN event_bodies b ON b.seq = e.seq WHERE e.kind = ? ORDER BY e.seq"""
    return database.read(query, [str(kind)])


def decided_by_people(database: Queryable, after: int) -> list[Row]:
    """The position, time, kind, subject, namespace and body of each change after a position, and of what ended it."""
    query = """SELECT e.seq, e.at, e.kind, e.subject, b.namespace, b.body
               FROM events e JOIN event_bodies b ON b.seq = e.seq
               WHERE e.seq > ? AND e.kind IN ('verify', 'refuse', 'overrule', 'accept', 'spend', 'undo')
               ORDER BY e.seq"""
    return database.read(query, [after])


def kind_and_subject(database: Queryable, seq: int) -> tuple[Kind, int | None]:
    [(kind, subject)] = database.read("SELECT kind, subject FROM events WHERE seq = ?", [seq])
    return Kind(kind), subject


def namespace_of_standing_change(database: Queryable, seq: int) -> str | None:
    """None unless the event is a change that a person made, and is neither undone nor used."""
    rows = database.read(
        """SELECT b.namespace FROM events e JOIN event_bodies b ON b.seq = e.seq
           WHERE e.seq = ? AND e.kind IN ('overrule', 'policy', 'verify', 'refuse', 'accept')
           AND NOT EXISTS (SELECT 1 FROM events u WHERE u.subject = e.seq AND u.kind IN ('undo', 'spend'))""",
        [seq],
    )
    return rows[0][0] if rows else None


def scan(database: Queryable, namespace: str | None, *, memories: bool, after: int, upto: int) -> Iterator[Row]:
    """The position, namespace, kind, subject and body of each memory, or else of each other event in a namespace."""
    query = f"""SELECT b.seq, b.namespace, e.kind, e.subject, b.body FROM event_bodies b JOIN events e ON e.seq = b.seq
                WHERE b.namespace {"!=" if namespace is None else "="} ?
                AND b.memory_id IS {"NOT NULL" if memories else "NULL"}
                AND b.seq > ? AND b.seq <= ? ORDER BY b.seq LIMIT ?"""  # noqa: S608  # nothing of the caller's
    return paged(database, query, [namespace or STORE_WIDE], after, upto)


def linked_memories(database: Queryable, seq: int) -> list[Row]:
    """The position and body of the memory that this one supersedes, and of those that supersede it."""
    query = """SELECT seq, body FROM event_bodies WHERE memory_id IS NOT NULL
               AND seq IN (SELECT subject FROM events WHERE seq = ? UNION SELECT seq FROM events WHERE subject = ?)"""
    return database.read(query, (seq, seq))


def erase(transaction: Transaction, seqs: Mapping[int, str]) -> None:
    """Deletes the content of events, and says so in the ledger, with the given body for each."""
    packs.drop(transaction, seqs)
    for table in ("event_bodies", "derived"):
        transaction.run_many(f"DELETE FROM {table} WHERE seq = ?", [(seq,) for seq in seqs])  # noqa: S608
    append(transaction, [NewEvent(Kind.ERASE, STORE_WIDE, body, seq) for seq, body in seqs.items()])


def mark_outdated(transaction: Transaction, namespace: str, seq: int) -> None:
    """Appends what an erasure leaves of a replacement of that memory: its link in the chain, and no content."""
    [link] = append(transaction, [NewEvent(Kind.ADD, namespace, "{}", seq)])
    erase(transaction, {link: "{}"})


def backdate(transaction: Transaction, start: int, times: Sequence[datetime]) -> None:
    """Gives the events of this transaction their first times: `as_of` and the order of changes rest on them."""
    head = transaction.read("SELECT hash FROM events WHERE seq = ?", [start])
    previous, rows = head[0][0] if head else chain.START, []
    appended = transaction.read("SELECT seq, kind, subject, digest FROM events WHERE seq > ? ORDER BY seq", [start])
    for (seq, *columns), at in zip(appended, map(timestamp, times), strict=True):
        previous = chain.link(previous, seq, at, *columns)
        rows.append((at, previous, seq))
    transaction.run_many("UPDATE events SET at = ?, hash = ? WHERE seq = ?", rows)
