"""Keeps what the indexes made of runs of memories. A pack is outside the chain, and a load can do without it."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence

from memguard.storage.database import Queryable, Transaction


def within(database: Queryable, namespace: str, stamp: str, first: int, last: int) -> dict[int, bytes]:
    """By the position of its first memory, each undamaged pack that lies between two positions."""
    query = """SELECT first_seq, checksum, body FROM packs
               WHERE namespace = ? AND first_seq >= ? AND last_seq <= ? AND stamp = ?"""
    rows = database.read(query, (namespace, first, last, stamp))
    return {start: body for start, checksum, body in rows if zlib.crc32(body) == checksum}


def unpacked(database: Queryable, namespace: str, most: int) -> list[int]:
    """The positions of the memories that follow a namespace's last pack, or the first `most` of them."""
    query = """SELECT seq FROM event_bodies WHERE namespace = ? AND memory_id IS NOT NULL
               AND seq > (SELECT coalesce(max(last_seq), 0) FROM packs WHERE namespace = ?)
               ORDER BY seq LIMIT ?"""
    return [seq for (seq,) in database.read(query, (namespace, namespace, most))]


def save(transaction: Transaction, namespace: str, stamp: str, seqs: Sequence[int], body: bytes) -> None:
    """Saves nothing if one of the memories has been erased meanwhile, since the pack holds their words."""
    span = (namespace, seqs[0], seqs[-1])
    query = "SELECT count(memory_id) FROM event_bodies WHERE namespace = ? AND seq >= ? AND seq <= ?"
    if transaction.read(query, span)[0][0] == len(seqs):
        transaction.run("DELETE FROM packs WHERE namespace = ? AND last_seq >= ? AND first_seq <= ?", span)
        transaction.run("INSERT INTO packs VALUES (?, ?, ?, ?, ?, ?)", (*span, stamp, zlib.crc32(body), body))


def drop(transaction: Transaction, seqs: Iterable[int]) -> None:
    """Deletes the packs that hold any of these memories, which must still be stored."""
    transaction.run_many(
        """DELETE FROM packs WHERE namespace = (SELECT namespace FROM event_bodies WHERE seq = ?)
           AND last_seq >= ? AND first_seq <= ?""",
        [(seq, seq, seq) for seq in seqs],
    )
