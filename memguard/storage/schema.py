"""The store's format, as numbered migrations. Never edit a released one: add the next.

Chained tables (`events`, `audit`) hold only positions, kinds, times and salted digests. Text, names,
vectors and salts sit in the tables beside them, whose rows erasure can delete.

The statements are SQLite's; postgres/database.py translates the types.
"""

from collections.abc import Callable

from memguard.errors import StoreError
from memguard.storage import audit_words
from memguard.storage.database import Transaction

FORMAT_1 = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY, at TEXT NOT NULL, kind TEXT NOT NULL, subject INTEGER,
        digest TEXT NOT NULL, hash TEXT NOT NULL)""",
    """CREATE TABLE event_bodies (
        seq INTEGER PRIMARY KEY, namespace TEXT NOT NULL, memory_id TEXT,
        salt TEXT NOT NULL, body TEXT NOT NULL)""",
    "CREATE INDEX event_bodies_by_namespace ON event_bodies (namespace, seq)",
    "CREATE UNIQUE INDEX event_bodies_by_memory ON event_bodies (namespace, memory_id)",
    "CREATE INDEX events_by_subject ON events (subject) WHERE subject IS NOT NULL",
    """CREATE TABLE derived (
        seq INTEGER PRIMARY KEY, chunks TEXT NOT NULL, chunk_vectors BLOB NOT NULL,
        reader TEXT NOT NULL, reading TEXT NOT NULL, passage_vectors BLOB NOT NULL)""",
    "CREATE TABLE policies (version TEXT PRIMARY KEY, body TEXT NOT NULL)",
    """CREATE TABLE audit (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, at TEXT NOT NULL, kind TEXT NOT NULL,
        action TEXT NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL)""",
    "CREATE TABLE audit_bodies (seq INTEGER PRIMARY KEY, salt TEXT NOT NULL, body TEXT NOT NULL)",
    """CREATE TABLE audit_tags (
        name TEXT NOT NULL, value TEXT NOT NULL, seq INTEGER NOT NULL,
        PRIMARY KEY (name, value, seq)) WITHOUT ROWID""",
)

# It also marks the ledger's `refuse` and `accept` events, which earlier releases cannot read.
FORMAT_2 = ("CREATE TABLE audit_words (seq INTEGER PRIMARY KEY, words TEXT NOT NULL)", audit_words.add_all)

FORMAT_3 = (
    """CREATE TABLE packs (
        namespace TEXT NOT NULL, first_seq INTEGER NOT NULL, last_seq INTEGER NOT NULL, stamp TEXT NOT NULL,
        checksum INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (namespace, last_seq, first_seq))""",
)

MIGRATIONS: tuple[tuple[str | Callable[[Transaction], None], ...], ...] = (FORMAT_1, FORMAT_2, FORMAT_3)


def migrate(transaction: Transaction, version: int, translated: Callable[[str], str] = str) -> None:
    for steps in MIGRATIONS[version:]:
        for step in steps:
            if isinstance(step, str):
                transaction.run(translated(step))
            else:
                step(transaction)


def readable(version: int, place: object) -> int:
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The store in {place} has format {version}, and this memguard reads up to {len(MIGRATIONS)}. "
            "Upgrade memguard; the store was not changed."
        )
    return version
